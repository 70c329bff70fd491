"""What `train` and `predict` do when no algorithm is given, against exact solutions."""

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabrl
from tabrl import MDP, ConvergenceWarning, CountAndPlan
from tabrl.engine.resolve import open_task

from helpers import assert_same, examples, seeds


def shortfall(task, result):
    best = tabrl.solve(task, gamma=result.gamma).start_value
    return (best - tabrl.solve(task, gamma=result.gamma, policy=result).start_value) / abs(best)


def open_grid(size, is_corner):
    """−1 a step. A corner is an absorbing row that is not marked as an ending."""

    def outcome(state, move):
        row, column = np.clip(np.add(divmod(state, size), move), 0, size - 1).tolist()
        return [(1, state, 0, False) if is_corner(state) else (1, row * size + column, -1, False)]

    return [[outcome(state, move) for move in [(0, 1), (1, 0), (0, -1), (-1, 0)]] for state in range(size**2)]


def test_the_lake_without_a_discount():
    result = tabrl.train("FrozenLake-v1", gamma=1, seed=0)
    assert result.converged
    assert tabrl.solve("FrozenLake-v1", gamma=1, policy=result).start_value == pytest.approx(14 / 17, rel=0.01)
    assert "converged" in result.summary().splitlines()[-1]


def test_a_gambler_who_may_stake_nothing():
    def bet(capital, stake):
        stake = min(stake, capital, 100 - capital)
        won, lost = capital + stake, capital - stake
        return [(0.4, won % 100, float(won == 100), won in (0, 100)), (0.6, lost, 0, lost == 0)]

    gambler = MDP([[bet(capital, stake) for stake in range(51)] for capital in range(100)], start=50)
    result = tabrl.train(gambler, gamma=1, seed=0)
    assert tabrl.solve(gambler, gamma=1, policy=result).start_value == pytest.approx(0.4, rel=0.01)


@pytest.mark.parametrize(("gamma", "value"), [(0.99, -384.8), (0.999, -2840)])
def test_the_value_of_a_random_taxi(gamma, value):
    start = gymnasium.make("Taxi-v4").unwrapped.initial_state_distrib
    result = tabrl.predict("Taxi-v4", "uniform", gamma=gamma, seed=0)
    assert result.v[start > 0].mean() == pytest.approx(value, rel=0.01)


def test_the_value_of_a_random_taxi_stepped_from_python():
    env = gymnasium.Wrapper(gymnasium.make("Taxi-v4"))
    result = tabrl.predict(env, "uniform", seed=0)
    assert result.v[env.unwrapped.initial_state_distrib > 0].mean() == pytest.approx(-384.8, rel=0.01)


def test_an_infinite_value_is_an_error():
    with pytest.raises(tabrl.TabrlError, match=r"average.*horizon"):
        tabrl.train(MDP([[[(1, 0, 1, False)]]], max_steps=10), gamma=1, seed=0)


def test_absorbing_corners_do_not_trap_it():
    result = tabrl.train(MDP(open_grid(4, lambda state: state in (0, 15)), start=6), gamma=1, seed=0)
    assert result.value(6) == pytest.approx(-3)


def test_it_crosses_a_large_grid():
    grid = tabrl.envs.gridworld(["S" + "." * 99, *["." * 100] * 98, "." * 99 + "G"])
    result = tabrl.train(grid, gamma=1, seed=0)
    assert tabrl.solve(grid, gamma=1, policy=result).start_value == pytest.approx(-198, rel=0.01)


def test_average_reward():
    task = tabrl.envs.access_control()
    result = tabrl.train(task, gamma="average", seed=0)
    assert result.converged
    assert shortfall(task, result) < 0.01
    assert result.gain == pytest.approx(tabrl.solve(task, gamma="average").start_value, rel=0.01)


@examples
@given(seeds, st.sampled_from([0.0, 0.9, 0.99]), st.sampled_from([1e-9, -1.0, 1e9]))
def test_any_scale_or_sign_of_reward(seed, gamma, scale):
    rng = np.random.default_rng(seed)
    task = MDP.from_arrays(rng.dirichlet(np.full(8, 0.3), (8, 3)), scale * rng.random((8, 3)))
    result = tabrl.train(task, gamma=gamma, seed=seed)
    assert result.converged
    assert shortfall(task, result) < 0.01


def test_a_small_budget_does_not_claim_too_much():
    for steps in (100, 3000, 30_000, 300_000):
        results = tabrl.train("FrozenLake8x8-v1", steps=steps, runs=10, seed=0)
        assert (results.steps == steps).all()
        assert all(shortfall("FrozenLake8x8-v1", results[run]) < 0.01 for run in np.flatnonzero(results.converged))
        assert steps > 3000 or not results.converged.any()


def test_no_reward_is_said(monkeypatch):
    monkeypatch.setattr("tabrl.training.count_and_plan.STEPS_TO_GIVE_UP", 2**22)
    with pytest.warns(ConvergenceWarning, match="no reward has been seen"):
        result = tabrl.train(MDP([[[(1, 0, 0, True)], [(1, 0, 0, False)]]]), seed=0)
    assert not result.converged


def test_a_value_of_zero_does_not_stop_it_from_stopping():
    fair = MDP([[[(0.5, 0, 1, True), (0.5, 0, -1, True)], [(1, 0, -1, True)]]])
    result = tabrl.train(fair, seed=0)
    assert result.converged
    assert result.action(0) == 0


def test_hidden_state_is_said():
    """A change of action pays, and the last action is hidden. Exploring earns that, and no greedy policy can."""

    def step(last, action, rng):
        return action, float(last >= 0 and action != last), False

    task = tabrl.Simulator(lambda rng: -1, step, 1, 2, observe=lambda last: 0, max_steps=50)
    with pytest.warns(ConvergenceWarning, match="may not be Markov"):
        result = tabrl.train(task, seed=0)
    assert result.estimate.value == 0


def test_a_run_depends_on_its_seed_alone():
    one, many = (tabrl.train("FrozenLake-v1", runs=runs, workers=runs, seed=3) for runs in (1, 2))
    assert_same(many[0], one[0])


def test_it_is_saved_and_resumed(tmp_path):
    part = tabrl.train("FrozenLake-v1", steps=7001, seed=0)
    part.save(tmp_path / "part.npz")
    loaded = tabrl.load(tmp_path / "part.npz")
    assert loaded.reports == part.reports
    whole = tabrl.train("FrozenLake-v1", steps=20_000, seed=0)
    assert_same(tabrl.train("FrozenLake-v1", resume=loaded, steps=12_999), whole)


def test_in_a_sweep():
    settings = [CountAndPlan(), tabrl.QLearning()]
    study = tabrl.sweep("FrozenLake8x8-v1", settings, steps=200_000, runs=8, measure="value", seed=0)
    assert study.best().algorithm == CountAndPlan()


def test_in_your_own_loop():
    env, agent = gymnasium.make("CliffWalking-v1"), tabrl.Agent(CountAndPlan(), 48, 4, seed=0)
    state, _ = env.reset(seed=0)
    for _ in range(20_000):
        action = agent.act(state)
        after, reward, terminated, truncated, _ = env.step(action)
        agent.observe(state, action, reward, after, terminated, truncated)
        state = env.reset()[0] if terminated else after
    assert agent.result().value(36) == pytest.approx(-(1 - 0.99**13) / 0.01)


@pytest.mark.parametrize("gamma", [0.9999, "average"])
def test_luck_among_many_noisy_actions_is_not_taken_for_convergence(gamma):
    """Each pair is tried far fewer times than the horizon is long, and the luckiest action is seldom the best."""
    rng, n = np.random.default_rng(0), 1000
    means = rng.uniform(10, 11, (n, 10))

    def outcomes(mean):
        return [(0.25, int(rng.integers(n)), mean + noise, False) for noise in (-20, -5, 5, 20)]

    task = MDP([[outcomes(mean) for mean in row] for row in means])
    result = tabrl.train(task, gamma=gamma, steps=1_000_000, seed=0)
    assert shortfall(task, result) > 0.01
    assert not result.converged
    assert result.gap > 0.01 * tabrl.solve(task, gamma=gamma).start_value


@pytest.mark.interpreted  # where an index past the end raises
def test_a_new_outcome_on_every_step_stays_inside_the_buffer():
    task = MDP([[[(0.01, state, 1, False) for state in range(100)]]] * 100)
    assert tabrl.train(task, gamma=0.999, steps=5000, seed=0).value(0) == pytest.approx(1000)


def test_a_task_too_large_for_the_budget_is_said_to_be():
    """Lost sales with a lead time of 3 has 28,000 pairs, and no policy costs under 4.5987 (Zipkin, 2008)."""

    def step(state, order, rng):
        stock, first, second = state
        short = rng.poisson(5) - stock
        return (min(20, max(-short, 0) + first), second, order), -1.0 * max(-short, 4 * short), False

    task = tabrl.Simulator(lambda rng: (0, 0, 0), step, (21, 11, 11), 11)
    result = tabrl.train(task, gamma="average", steps=1500, seed=0)
    assert not result.converged
    assert result.estimate.value < -4.5987


def test_bins_count_as_hidden_state():
    assert open_task(tabrl.discretize("MountainCar-v0", 5)).partially_observable
    assert not open_task(gymnasium.Wrapper(gymnasium.make("FrozenLake-v1"))).partially_observable


def test_a_time_limit_does_not_hide_states_that_count():
    """Values run on past the limit, so the prize beyond it outweighs the penny at the start."""
    chain = [
        [[(1, state, 0.01 * (state == 0), True)], [(1, min(state + 1, 9), float(state == 9), state == 9)]]
        for state in range(10)
    ]
    result = tabrl.train(tabrl.MDP(chain, max_steps=5), seed=0)
    assert result.action(0) == 1 and result.value(0) == pytest.approx(0.99**9)


def test_an_infinite_estimate_is_saved(tmp_path):
    tabrl.train("CliffWalking-v1", gamma=1, steps=50, seed=0).save(tmp_path / "stuck.npz")
    assert tabrl.load(tmp_path / "stuck.npz").estimate.value == -np.inf


def test_it_converges_where_the_best_policy_earns_nothing():
    """Entering costs 1 and then wins 1.5 half of the time."""
    entering = [(0.5, 0, 0.5, False), (0.5, 0, -1.0, False)]
    result = tabrl.train(tabrl.MDP({0: {0: entering, 1: [(1.0, 0, 0.0, False)]}}), seed=0)
    assert result.converged and result.action(0) == 1 and result.steps < 10**7
