"""How the tabular default spends its samples."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given

import tabrl
from tabrl.rules import count_based
from tabrl.training import count_and_plan

from helpers import assert_same, examples, seeds

P = 0.3
COINS = {
    "table": tabrl.MDP([[[(P, 0, 1, True), (1 - P, 0, 0, True)]]]),
    "simulator": tabrl.Simulator(lambda rng: 0, lambda state, action, rng: (0, float(rng.random() < P), True), 1, 1),
}


@pytest.mark.parametrize("name", COINS)
def test_quasi_monte_carlo_has_far_less_error_than_independent_draws(name, monkeypatch):
    monkeypatch.setattr(count_and_plan, "LOGGED_STEPS", 100)
    monkeypatch.setattr(count_and_plan, "FIRST_CHECK", 100_000)
    result = tabrl.train(COINS[name], tabrl.CountAndPlan(tolerance=0.5), runs=8, seed=0)
    independent_error = np.sqrt(P * (1 - P) / result.steps)
    assert (np.abs(result.value(0) - P) < independent_error / 5).all()
    assert (result.episodes == 100).all()


def noisy(mean):
    return [(0.5, 0, mean + 1, True), (0.5, 0, mean - 1, True)]


@pytest.mark.parametrize("best_above_mean, bonus", [(2, 3 * 2 / 10), (0.5, 0.25)])
def test_the_bonus_is_three_standard_errors_and_at_most_half_way_to_the_best_outcome(best_above_mean, bonus):
    """With 100 visits, and outcomes whose variance is 4."""
    explorer = SimpleNamespace(error_ratio=1.0)
    found = count_based.CountBasedExploration.ucb_bonus(explorer, 1 / 100, 4.0, best_above_mean, 0.0)
    assert found == pytest.approx(bonus)


def test_optimism_keeps_sampling_an_action_that_may_be_the_best():
    """The noisy action is worse by 0.02, which is one standard error at 2,500 visits. Greed would soon leave it."""
    task = tabrl.MDP([[[(1, 0, 0.5, True)], noisy(0.48), noisy(-5)]])
    safe, in_doubt, _ = tabrl.train(task, steps=6000, runs=40, seed=0).visits[:, 0].mean(axis=0)
    assert in_doubt > 1.5 * safe


def test_novelty_goes_to_the_least_visited_actions_whatever_they_pay():
    """It has 30% of the steps, and the best action has the rest."""
    task = tabrl.MDP([[[(1, 0, reward, True)] for reward in (1, 0, -1000)]])
    visits = tabrl.train(task, steps=100_000, seed=0).visits[0]
    assert visits == pytest.approx([70_000, 15_000, 15_000], rel=0.05)


@pytest.mark.interpreted
def test_an_action_is_forced_until_it_has_the_square_root_of_the_best_ones_visits(monkeypatch):
    monkeypatch.setattr(count_based, "NOVELTY_SHARE", 0.0)
    agent = tabrl.Agent(tabrl.CountAndPlan(), 1, 2, seed=0)
    for action in [0] * count_based.FIRST_SWITCH + [1]:  # which uses up the novelty plan's first turn
        agent.observe(0, action, 1.0 - 2 * action, None, True)
    for _ in range(2500):
        action = agent.act(0)
        agent.observe(0, action, 1.0 - 2 * action, None, True)
    best, worst = agent.result().visits[0]
    assert worst == pytest.approx(np.sqrt(best), abs=4)


@pytest.fixture
def early_starts(monkeypatch):
    monkeypatch.setattr(count_and_plan, "LOGGED_STEPS", 0)
    monkeypatch.setattr(count_and_plan, "FIRST_CHECK", 3000)


def stop(result):
    return True


@pytest.mark.usefixtures("early_starts")
@examples
@given(seeds)
def test_exploring_starts_give_every_pair_its_share_whatever_its_depth(seed):
    """Passes double the share. Start states get more, from the episodes that really begin there."""
    rng = np.random.default_rng(seed)
    depth = int(rng.integers(2, 30))
    rows = [[[(1, s, 1, True)], [(1, min(s + 1, depth - 1), 0, s == depth - 1)]] for s in range(depth)]
    visits = tabrl.train(tabrl.MDP(rows), gamma=1, callback=stop, seed=seed).visits[1:]
    assert visits.min() >= max(visits.max() / 2, 1000 / visits.size)


def wander(state, action, rng):
    x, parity = state
    return ((x + action + rng.integers(3)) % 40, 1 - parity), float(x == 0), False


@pytest.mark.usefixtures("early_starts")
def test_exploring_starts_are_saved_and_resumed_without_changing_a_bit(tmp_path):
    task = tabrl.Simulator(lambda rng: (0, 0), wander, n_actions=2)
    tabrl.train(task, gamma=0.9, callback=stop, seed=0).save(tmp_path / "part.npz")
    whole = tabrl.train(task, resume=tabrl.load(tmp_path / "part.npz"), steps=2001)
    tabrl.train(task, resume=tabrl.load(tmp_path / "part.npz"), steps=1000).save(tmp_path / "more.npz")
    assert_same(tabrl.train(task, resume=tabrl.load(tmp_path / "more.npz"), steps=1001), whole)
    assert whole.visits.min() >= 16


def test_a_callback_is_called_within_a_long_round(monkeypatch):
    monkeypatch.setattr(count_and_plan, "CALLBACK_STEPS", 10**6)
    seen = []
    result = tabrl.train(COINS["table"], callback=lambda so_far: seen.append(so_far.steps) or len(seen) == 2, seed=0)
    assert seen == [10**6, 2 * 10**6]
    assert result.steps == 2 * 10**6
