"""Tasks that are built to fool the default learner's stopping rule. Expected values are worked out by hand."""

import warnings

import deceptive
import numpy as np
import pytest

import tabrl
from tabrl import MDP, ConvergenceWarning, Simulator
from tabrl.training import count_and_plan, validation


@pytest.fixture
def blind(monkeypatch):
    """The verdict on a table also looks at its exact optimum, which would hide a fault in the stopping rule."""
    monkeypatch.setattr(validation.Validation, "_exact_regret", lambda self: 0.0)


def patience(n, p, prize):
    """Quick pays 1 and stays. Patient pays 0.9, and moves on with probability p. The last state pays the prize."""
    rows = [[[(1, s, 1, False)], [(p, s + 1, 0.9, False), (1 - p, s, 0.9, False)]] for s in range(n)]
    return MDP([*rows, [[(1, n, prize, False)]] * 2])


def corridor(n, p=1.0, **options):
    """Stop anywhere for 1, or reach the end for 100."""

    def onward(s):
        return [(p, min(s + 1, n - 1), 100 * (s == n - 1), s == n - 1), (1 - p, s, 0, False)]

    return MDP([[[(1, s, 1, True)], onward(s)] for s in range(n)], **options)


def two_waits(p, gamma=0.99):
    leave = 1 - gamma * (1 - p)
    return (0.9 + gamma * p * (0.9 + gamma * p * 100 / (1 - gamma)) / leave) / leave


@pytest.mark.parametrize(
    "task, gamma, best",
    [
        (lambda: patience(2, 0.002, 100), 0.99, two_waits(0.002)),
        (lambda: patience(3, 0.002, 2), "average", 2),
        (lambda: patience(40, 0.02, 2), "average", 2),
        (lambda: corridor(1500), 1, 100),
        (lambda: corridor(300, 0.002), 1, 100),
        (lambda: MDP([[[(1, 0, 1, False)], [(1, 1, -1e5, False)]], [[(1, 1, 1.05, False)]] * 2]), "average", 1.05),
        (lambda: MDP([[[(1, 0, 1, True)], [(1 - 1e-7, 0, 1.1, True), (1e-7, 0, 1.1 - 1e7, True)]]]), 0.99, 1),
    ],
    ids=["slow", "slow-average", "slow-and-deep", "deep", "slow-undiscounted", "costly-entry", "rare-loss"],
)
@pytest.mark.usefixtures("blind")
def test_it_is_not_fooled(task, gamma, best):
    result = tabrl.train(task(), gamma=gamma, seed=0)
    assert result.converged
    assert result.estimate.value == pytest.approx(best, rel=1e-6)
    assert (result.gain if gamma == "average" else result.value(0)) == pytest.approx(best, rel=0.01)


@pytest.mark.usefixtures("blind")
def test_a_rare_prize_is_sought_in_the_pair_that_is_unlike_the_others():
    """An equal share would give it some 2,000 visits, and it pays once in 50,000."""
    rows = [[[(1, s, 1, True)], [(1, s + 1, 0, False)]] for s in range(2000)]
    rows.append([[(1, 0, 1, True)], [(2e-5, 0, 1e5, True), (1 - 2e-5, 0, 0.5, True)]])
    result = tabrl.train(MDP(rows), tabrl.CountAndPlan(tolerance=0.1), gamma=1, seed=0)
    assert result.estimate.value == pytest.approx(2.5, rel=1e-4)


def test_the_verdict_on_a_table_never_contradicts_its_exact_optimum(monkeypatch):
    monkeypatch.setattr(count_and_plan, "MOST_WORK", 10**7)
    task = MDP([[[(1, 0, 1, True)], [(1 - 1e-9, 0, 0, True), (1e-9, 0, 2e9, True)]]])
    with pytest.warns(ConvergenceWarning, match="disagrees"):
        result = tabrl.train(task, seed=0)
    assert (result.converged, result.gap) == (False, np.inf)


@pytest.mark.usefixtures("blind")
@pytest.mark.parametrize("steps", [20_000, 200_000, 2_000_000])
def test_a_budget_that_does_not_reach_the_end_is_said_to_be_short(steps):
    for task, gamma, best in [(corridor(5000), 1, 100), (patience(40, 0.02, 2), "average", 2)]:
        result = tabrl.train(task, gamma=gamma, steps=steps, seed=0)
        assert not result.converged or result.estimate.value == pytest.approx(best)


def test_a_time_limit_that_hides_the_prize_is_named():
    result = tabrl.train(corridor(31, max_steps=20), seed=0)
    assert (result.estimate.value, result.value(0)) == pytest.approx((0, 100 * 0.99**30))
    assert "horizon=" in result.facts()["limit"]
    assert "limit" not in tabrl.train(corridor(31, max_steps=40), seed=0).facts()


def test_the_summary_says_how_rare_an_outcome_could_have_gone_unseen(tmp_path):
    tabrl.train(MDP([[[(1, 0, 1, True)]]]), steps=30_000, seed=0).save(tmp_path / "result.npz")
    assert "rarer than 1 in 10,000" in tabrl.load(tmp_path / "result.npz").summary()


@pytest.mark.usefixtures("blind")
@pytest.mark.parametrize("generator", [deceptive.routes, deceptive.operations])
@pytest.mark.parametrize("seed", range(3))
def test_a_sample_of_generated_tasks(generator, seed, monkeypatch):
    monkeypatch.setattr(count_and_plan, "MOST_WORK", 3 * 10**7)
    monkeypatch.setattr(validation, "model_free_policies", lambda *arguments: [])  # they can only withdraw a verdict
    blueprint = generator(seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        result = tabrl.train(blueprint.table(), gamma=blueprint.gamma, seed=seed)
    assert not result.converged or blueprint.shortfall(result) < 0.01


# Simulators

PRICES = np.ones(20)


def sell(t, action, rng):
    return t + 1, action * (1 + 0.01 * t), action == 1


def timed_corridor(t, action, rng):
    return (t + 1, 100.0 * (t == 30), t == 30) if action else (t, PRICES[t], True)


def pareto(state, action, rng):
    return 0, 1 + rng.pareto(1.1) if action else 9.0, True


def test_a_long_horizon():
    result = tabrl.train(Simulator(lambda rng: 0, sell, n_actions=2), gamma=1, horizon=3000, seed=0)
    assert result.converged
    assert result.estimate.value == pytest.approx(30.99)


def test_no_step_is_taken_past_a_simulators_time_limit():
    """It would raise there, for want of a price."""
    with pytest.warns(ConvergenceWarning, match="time limit keeps.*horizon="):
        result = tabrl.train(Simulator(lambda rng: 0, timed_corridor, n_actions=2, max_steps=20), seed=0)
    assert max(result.states) == 20


def test_a_heavy_tail_keeps_the_question_open(monkeypatch):
    """Its mean is 11, but that of a few million draws is about 8."""
    monkeypatch.setattr(count_and_plan, "MOST_WORK", 2 * 10**7)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        results = tabrl.train(Simulator(lambda rng: 0, pareto, n_actions=2), runs=6, seed=0)
    takes_the_sure_reward = results.q[:, 0].argmax(axis=1) == 0
    assert takes_the_sure_reward.any()
    assert not results.converged[takes_the_sure_reward].any()


def tiger_step(state, action, rng):
    side, count = state
    if action == 0:
        return (side, count + (side if rng.random() < 0.85 else -side)), -1.0, False
    return (2 * rng.integers(2) - 1, 0), -100.0 if 2 * action - 3 == side else 10.0, False


def test_hidden_state_is_sampled_without_bias(monkeypatch):
    """The tiger problem is worth 19.37 (Kaelbling, Littman and Cassandra, 1998)."""
    monkeypatch.setattr(count_and_plan, "MOST_WORK", 2 * 10**8)
    monkeypatch.setattr(validation, "model_free_policies", lambda *arguments: [])
    tiger = Simulator(lambda rng: (2 * rng.integers(2) - 1, 0), tiger_step, n_actions=3, observe=lambda state: state[1])
    result = tabrl.train(tiger, gamma=0.95, seed=0)
    assert result.converged
    assert result.value(0) == pytest.approx(19.37, rel=0.02)
    assert "among policies that see only this" in result.facts()["gap"]


def test_an_observation_that_only_renames_the_state_hides_nothing():
    def step(t, action, rng):
        return (t + 1, 100.0 * (t == 5000), t == 5000) if action else (t, 1.0, True)

    result = tabrl.train(Simulator(lambda rng: 0, step, n_actions=2, observe=lambda t: -t), gamma=1, seed=0)
    assert result.converged
    assert result.value(0) == pytest.approx(100)
    assert "see only" not in result.summary()
