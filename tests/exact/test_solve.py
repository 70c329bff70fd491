import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import tabrl
from tabrl import MDP, solve

from helpers import examples, seeds
from reference import planning


@pytest.mark.parametrize(
    "name, options, discounted, undiscounted, within_limit",
    [
        ("FrozenLake-v1", {}, 0.542026, 0.823529, 0.744190),
        ("FrozenLake8x8-v1", {}, 0.414640, 1.0, 0.913220),
        ("Taxi-v4", {}, 6.327464, 7.93, 7.93),
        ("Taxi-v4", {"is_rainy": True}, 2.247629, 3.954575, None),
        ("CliffWalking-v1", {}, -12.247898, -13, None),
        ("CliffWalkingSlippery-v1", {}, -46.352672, -64.709176, None),
    ],
)
def test_gymnasium_tasks(name, options, discounted, undiscounted, within_limit):
    env = gymnasium.make(name, **options)
    for gamma, value in [(0.99, discounted), (1, undiscounted)]:
        best = solve(env, gamma=gamma)
        assert best.start_value == pytest.approx(value, abs=1e-6)
        np.testing.assert_allclose(solve(env, gamma=gamma, policy=best.policy).v, best.v, atol=1e-9)
    if within_limit:
        timed = solve(env, gamma=1, horizon=env.spec.max_episode_steps)
        assert timed.policy.shape == (env.spec.max_episode_steps, env.observation_space.n)
        assert timed.start_value == tabrl.evaluate(env, timed).value == pytest.approx(within_limit, abs=1e-6)


def test_the_best_soft_policy_on_the_cliff():
    best = solve("CliffWalking-v1", gamma=1, epsilon=0.1)
    assert best.start_value == pytest.approx(-20.707677, abs=1e-6)
    assert solve("CliffWalking-v1", policy=best).start_value == pytest.approx(-20.707677, abs=1e-6)


def with_an_ending(p, r):
    """The MDP in which what `p` lacks of 1 goes to a terminal state."""
    n = len(p)
    full = np.zeros((n + 1, p.shape[1], n + 1))
    full[:n, :, :n], full[:n, :, n] = p, np.maximum(0, 1 - p.sum(axis=2)).round(12)
    return MDP.from_arrays(full, np.vstack([r, r[:1]]), np.append(np.full(n, 1 / n), 0), [n])


@examples
@given(seeds, st.sampled_from([0, 0.5, 0.999, 1]), st.sampled_from([0, 0.3]))
def test_against_trying_every_policy(seed, gamma, epsilon):
    rng = np.random.default_rng(seed)
    p, r = rng.dirichlet(np.full(5, 0.5), (4, 3))[..., :4] * 0.99, rng.normal(size=(4, 3))
    found = solve(with_an_ending(p, r), gamma=gamma, epsilon=epsilon).v[:4]
    np.testing.assert_allclose(found, planning.best_values(p, r, gamma, epsilon), atol=1e-8)


@settings(examples, max_examples=150)
@given(seeds, st.sampled_from([-1, 1]))
def test_undiscounted_tasks_with_loops_and_traps(seed, sign):
    """With rewards of one sign, value iteration from 0 finds the best values, or runs off to infinity."""
    rng = np.random.default_rng(seed)
    p = (
        np.eye(7)[rng.integers(7, size=(2, 6, 2))].mean(axis=0)[..., :6]
        if seed % 2
        else np.eye(7)[rng.integers(7, size=(6, 2))][..., :6]
    )
    r = sign * (rng.random((6, 2)) < 0.5) * 1.0
    expected, task = planning.value_iteration(p, r, 5000), with_an_ending(p, r)
    if np.abs(expected - planning.value_iteration(p, r, 4000)).max() > 1:
        with pytest.raises(tabrl.InfiniteValueError):
            solve(task, gamma=1)
    else:
        best = solve(task, gamma=1)
        np.testing.assert_allclose([best.v[:6], solve(task, policy=best).v[:6]], [expected] * 2, atol=1e-8)


def test_an_infinite_value_matters_only_where_episodes_go():
    task = MDP([[[(1, 0, 3, True)], [(1, 1, 0, False)]], [[(1, 1, -1, False)]]])
    assert solve(task, gamma=1).q.tolist() == [[3, -np.inf], [-np.inf, -np.inf]]
    with pytest.raises(tabrl.InfiniteValueError, match="state 0"):
        solve(task, gamma=1, policy=[1, 0])
    with pytest.raises(tabrl.InfiniteValueError, match="for ever"):
        solve(MDP([[[(1, 0, 3, True)], [(1, 1, 0, False)]], [[(1, 1, 1, False)]]]), gamma=1)


def test_a_long_walk():
    n = 20_000
    np.testing.assert_allclose(
        solve(tabrl.envs.random_walk(n, left=0), gamma=1, policy="uniform").v[1:-1],
        np.arange(1, n + 1) / (n + 1),
        atol=1e-7,
    )


@pytest.mark.parametrize("outcomes", [1, 3])
def test_a_large_table_satisfies_the_bellman_equation(outcomes):
    rng, n = np.random.default_rng(0), 8000
    p = sparse.csr_array(
        (
            np.full(3 * n * outcomes, 1 / outcomes),
            rng.integers(n, size=3 * n * outcomes),
            np.arange(3 * n + 1) * outcomes,
        ),
        (3 * n, n),
    )
    r = rng.normal(size=(n, 3))
    v = solve(MDP.from_arrays(p, r)).v
    np.testing.assert_allclose((r + 0.99 * (p @ v).reshape(n, 3)).max(axis=1), v, atol=1e-8)


def test_average_reward_of_a_periodic_task():
    task = MDP([[[(1, 1, 3, False)], [(1, 0, 1, False)]], [[(1, 0, 0, False)]]])
    assert solve(task, gamma="average").gain == pytest.approx(1.5)
    assert solve(task, gamma="average", policy=[1, 0]).gain == pytest.approx(1)


def test_hidden_states_are_averaged_by_visits():
    transitions = {
        "x1": [[(1, "x1", 4, True)], [(1, "x1", 0, True)]],
        "x2": [[(1, "x2", 0, True)], [(1, "x2", 1, True)]],
    }
    task = MDP(transitions, {"x1": 0.25, "x2": 0.75}, observe=lambda state: state[0])
    assert solve(task, policy={"x": 0}).q.tolist() == [[pytest.approx(1), pytest.approx(0.75)]]
    with pytest.raises(tabrl.TabrlError, match="more than what is observed"):
        solve(task)
