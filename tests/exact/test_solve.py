from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from solving import river, table_of

import tabrl
from tabrl import MDP, solve
from tabrl.evaluation import exact as solving
from tabrl.exact.chain import visit_weights
from tabrl.exact.optimal import best_policy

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
    if np.abs((r + p @ expected).max(axis=1) - expected).max() > 1e-6:  # one more sweep still changes it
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


@pytest.mark.interpreted
def test_the_error_of_a_prediction_counts_each_hidden_state():
    task = MDP({"x1": [[(1, "x1", 1, True)]], "x2": [[(1, "x2", -1, True)]]}, [0.5, 0.5], observe=lambda s: s[0])
    study = tabrl.sweep(task, tabrl.TD(alpha=1e-3), policy="uniform", measure="rms", episodes=1000, runs=4, seed=0)
    np.testing.assert_allclose(study.scores, 1, atol=0.002)


def test_a_small_loss_from_hidden_states_is_still_a_loss():
    rows = {"x1": [[(1, "x1", 4e-12, True)], [(1, "x1", 0, True)]], "x2": [[(1, "x2", r, True)] for r in (0, 1e-12)]}
    with pytest.raises(tabrl.TabrlError, match="more than what is observed"):
        solve(MDP(rows, [0.5, 0.5], observe=lambda state: state[0]))


def step(to, reward=0, ends=False):
    return [(1, to, reward, ends)]


@pytest.mark.parametrize("n, gamma", [(2000, 0.99), (6000, 0.9)])
def test_a_huge_penalty_hides_nothing_elsewhere(n, gamma):
    rng = np.random.default_rng(0)
    after, r = rng.integers(n, size=(n + 1, 4, 3)), rng.random((n + 1, 4))
    after[:, 3], after[n], r[n] = n, n, -1e10
    p = sparse.csr_array((np.full(after.size, 1 / 3), after.ravel(), np.arange(r.size + 1) * 3), (r.size, n + 1))
    expected = np.zeros(n + 1)
    for _ in range(int(30 / (1 - gamma))):
        expected = (r + gamma * (p @ expected).reshape(r.shape)).max(axis=1)
    task = MDP.from_arrays(p, r)
    best = solve(task, gamma=gamma)
    np.testing.assert_allclose([best.v, solve(task, policy=best).v], [expected] * 2, rtol=1e-10)


def test_values_far_from_a_reward_keep_their_digits():
    side = 150
    grid = tabrl.envs.gridworld(
        ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"], step_reward=0, rewards={"G": 1}
    )
    assert solve(grid, gamma=0.5).start_value == pytest.approx(0.5 ** (2 * side - 3), rel=1e-12, abs=0)


def test_an_episode_of_1e47_steps():
    """A walk pulled away from its only exit: from the bottom, the k-th step up takes 2 (3ᵏ − 1) steps."""
    n = 99
    rows = [[[(0.25, min(s + 1, n - 1), -1, s == n - 1), (0.75, max(s - 1, 0), -1, False)]] for s in range(n)]
    assert solve(MDP(rows), gamma=1).start_value == pytest.approx(-sum(2 * (3**k - 1) for k in range(1, n + 1)))


def test_a_paying_loop_that_the_start_cannot_reach():
    assert solve(MDP([[step(0, 3, True)], [step(1, 1), step(0)]]), gamma=1).v.tolist() == [3, np.inf]


@pytest.mark.parametrize("there, back, value", [(2, -1, np.inf), (1, -2, -np.inf), (1, -1, np.nan)])
def test_a_loop_of_gains_and_losses_goes_by_their_sum(there, back, value):
    task = MDP([[step(0, 0, True)], [step(2, there)], [step(1, back)]])
    for policy in (None, "uniform"):
        np.testing.assert_array_equal(solve(task, gamma=1, policy=policy).v, [0, value, value])


def test_a_loop_whose_rewards_cancel_is_left():
    task = MDP([[step(1, 0.1), step(0, 5, True)], [step(2, 0.2)], [step(0, -0.3)]])
    assert solve(task, gamma=1).v == pytest.approx([5, 4.9, 4.7])


def test_the_smallest_loop_is_found_beside_the_largest_prize():
    with pytest.raises(tabrl.InfiniteValueError, match="for ever"):
        solve(MDP([[step(0, 1e15, True), step(1, 2e-15)], [step(0, 1e15, True), step(0, -1e-15)]]), gamma=1)


def test_average_reward_with_several_closed_classes():
    best = solve(MDP([[step(1, 100), step(0, 1)], [step(1)]]), gamma="average")
    assert (best.gain, best.action(0), best.q[0].tolist()) == (1, 1, [-np.inf, 0])
    forked = MDP([[[(0.25, 1, 0, False), (0.75, 2, 0, False)]], [step(1, 8)], [step(3, 4)], [step(2)]])
    solution = solve(forked, gamma="average")
    assert solution.gain == pytest.approx(0.25 * 8 + 0.75 * 2)
    assert solution.v == pytest.approx([-3.5 + 0.75, 0, 1, -1])
    table, every = forked.task().table, np.ones(4)
    assert visit_weights(table, every, "average") == pytest.approx([0, 0.25, 0.375, 0.375])
    assert visit_weights(table, every, 0.5) == pytest.approx([1, 0.25, 0.5, 0.25])


def test_the_river():
    """Swimming up, each state is visited 7 times as often as the one below, so the top has 6/7 of the steps."""
    assert solve(MDP.from_arrays(*river(20_000)), gamma="average").gain == pytest.approx(6 / 7, rel=1e-12)
    # Acting at random one time in ten, it goes up with 0.95·0.35 and down with 0.95·0.05 + 0.05.
    soft = solve(MDP.from_arrays(*river(20_000)), gamma="average", epsilon=0.1)
    assert soft.gain == pytest.approx(0.95 * (1 - 0.0975 / 0.3325), rel=1e-12)
    p, r, *_ = river(20_000)
    v = solve(MDP.from_arrays(p, r), gamma=0.9999).v
    np.testing.assert_allclose((r + 0.9999 * (p @ v).reshape(r.shape)).max(axis=1), v, rtol=1e-12)


@pytest.mark.parametrize("n", [40, 200, 3000])
def test_two_distant_places_with_the_same_gain(n):
    """Pushing against either end keeps 5/6 of the steps there, and the other end is then all but never reached."""
    r = np.zeros((n, 2))
    r[0, 0] = r[-1, 1] = 1
    after = np.clip(np.arange(n)[:, None, None] + np.array([[-1, 0, 1]] * 2), 0, n - 1)
    task = MDP.from_arrays(*table_of(after, [[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]], r))
    assert solve(task, gamma="average").gain == pytest.approx(5 / 6, rel=1e-11)


def test_no_reward_is_worth_the_least_chance_of_a_lower_gain():
    """A walk between a class that pays 0 and one that pays 1. To drift down pays, but only for a while."""
    n = 40
    walks = [
        [[(1 - up, s - 1, pay, False), (up, s + 1, pay, False)] for up, pay in [(0.4, 5), (0.9, 0)]]
        for s in range(1, n)
    ]
    best = solve(MDP([[step(0)], *walks, [step(n, 1)]], start=2), gamma="average")
    assert best.gain == pytest.approx(1 - 1 / 81, rel=1e-12)


@pytest.mark.parametrize("horizon", [None, 3])
def test_values_past_a_float_are_refused(horizon):
    with pytest.raises(tabrl.TabrlError, match="1e308"):
        solve(MDP([[step(0, 1e308)]]), gamma=0.9, horizon=horizon)


def test_a_soft_policy_does_not_linger_for_a_reward_that_lowers_its_gain():
    task = MDP([[step(0, 100), [(0.5, 1, 0, False), (0.5, 2, 0, False)], step(2)], [step(1, 1)], [step(2)]])
    best = solve(task, gamma="average", epsilon=0.3)
    assert (best.action(0), best.gain) == (1, pytest.approx(0.8 * 0.5 / 0.9))


def test_a_learned_policy_has_a_gain_even_if_its_differential_values_overflow():
    """The upper half swims up, and takes 7⁵⁰⁰ steps to slip into the lower half, which rests at the bottom."""
    upstream = np.arange(1000) >= 500
    policy = np.column_stack([1.0 - upstream, upstream]).ravel()
    assert solving.start_values(MDP.from_arrays(*river(1000)).task(), "average", policy) == pytest.approx([0.005])


@pytest.mark.parametrize("gamma, horizon", [(0.5, None), (0.5, 5), (1, 5)])
def test_of_actions_that_tie_to_rounding_the_first_wins(gamma, horizon):
    task = MDP([[step(0, 0.25, True), step(0, 0.3, True), step(0, 0.1 + 0.2, True)]])
    assert solve(task, gamma=gamma, horizon=horizon).action(0) == 1


def test_undiscounted_the_quickest_of_the_actions_that_tie_wins():
    slowly = [(0.1, 0, 1, True), (0.9, 0, 0, False)]
    assert solve(MDP([[step(0), slowly, step(1), step(1)], [step(1, 1, True)]]), gamma=1).action(0) == 2
    assert solve(MDP([[step(0), step(0, 0, True)]]), gamma=1).action(0) == 1


def test_the_gambler_never_stakes_nothing():
    """Sutton and Barto, example 4.3. Bold play is best, and from 25, 50 and 75 it wins 0.4², 0.4 and 0.4 + 0.6·0.4."""
    rows = {
        s: [[(0.4, s + a, s + a == 100, s + a == 100), (0.6, s - a, 0, s == a)] for a in range(min(s, 100 - s) + 1)]
        for s in range(1, 100)
    }
    best = solve(MDP(rows, 50), gamma=1)
    assert [best.value(s) for s in (25, 50, 75)] == pytest.approx([0.16, 0.4, 0.64])
    assert [best.action(s) for s in range(1, 100)] == [min(s, 100 - s) for s in range(1, 100)]


@pytest.mark.parametrize("gamma", [0.9, 1, "average"])
@pytest.mark.parametrize("fault", ["policy", "value"])
def test_a_wrong_answer_is_caught_before_it_is_returned(monkeypatch, gamma, fault):
    ends = gamma == 1
    task = MDP([[step(0, 1e-9, ends), step(0, 2e-9, ends)], [step(1, -1e15, ends)]])

    def faulty(table, gamma, epsilon):
        best = best_policy(table, gamma)
        halved = {name: value * [0.5, 1] for name in ("v", "gain") if (value := getattr(best, name)) is not None}
        return best._replace(**halved, chosen=np.array([0, 2]) if fault == "policy" else best.chosen)

    monkeypatch.setattr(solving, "best_policy", faulty)
    with pytest.raises(tabrl.TabrlError, match="Bellman equation in state 0"):
        solve(task, gamma=gamma)


@pytest.mark.parametrize("gamma", [0.5, 1, "average"])
def test_a_planner_may_lead_to_a_state_with_no_pairs(gamma):
    table = MDP({0: [step(0, -1), step(1, 2, True)]}).task().table
    best = best_policy(replace(table, terminated=np.zeros(2, bool)), gamma, start=np.array([0, -1]))
    assert (best.chosen.tolist(), best.v.tolist()) == ([1, -1], [2, 0])
