"""The intervals hold the exact value. benchmarks/log_coverage.py measures this at length."""

import numpy as np
import pandas
import pytest
from scipy.optimize import brentq
from simulated_logs import bus_engines, hidden_debt, layered, time_limited, win_or_lose

import tabrl
from tabrl.offline.estimation import intervals
from tabrl.offline.stats.empirical_likelihood import EmpiricalLikelihood

from reference import estimators as plain


@pytest.mark.parametrize("seed", range(6))
def test_the_dual_finds_the_bound_that_a_direct_search_finds(seed):
    rng = np.random.default_rng(seed)
    weights = rng.exponential([0.5, 1, 2][seed % 3], 12)
    returns = rng.random(12)
    max_weight = weights.max() * [1.5, 10][seed % 2]
    found = EmpiricalLikelihood(weights, np.ones(12), max_weight, slack=0).lower_bound(
        weights * returns, 0, 0, max_loss=1.9
    )
    assert found == pytest.approx(plain.likelihood_bound(weights, returns, max_weight, 1.9), abs=1e-4)


def test_with_equal_weights_the_bound_is_the_binomial_likelihood_ratio():
    found = EmpiricalLikelihood(np.ones(2), np.array([70.0, 30]), 1 + 1e-6, slack=0).lower_bound(
        np.array([0.0, 1]), 0, 0, max_loss=2
    )
    expected = brentq(lambda p: 30 * np.log(0.3 / p) + 70 * np.log(0.7 / (1 - p)) - 2, 0.01, 0.3)
    assert found == pytest.approx(expected, abs=1e-4)


def test_binning_near_equal_episodes_keeps_the_interval(monkeypatch):
    mdp = layered(3)
    log = mdp.log(mdp.epsilon_greedy(1), 8000, np.random.default_rng(0))
    pooled = tabrl.evaluate(log, mdp.epsilon_greedy(0.6), gamma=1)
    monkeypatch.setattr(intervals, "MAX_UNBINNED", 8000)
    whole = tabrl.evaluate(log, mdp.epsilon_greedy(0.6), gamma=1)
    for ours, theirs in ((pooled, whole), (pooled.gain, whole.gain)):
        assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high), abs=0.003 * (theirs.high - theirs.low))


SHORT = layered(3)
LONG = layered(25)
GAME = win_or_lose(4)
COSTS = time_limited(10, 0.9)
SHUNS_THE_BEST = (1 - SHORT.epsilon_greedy(0)) / 2
SETTINGS = {
    "good overlap": (SHORT, SHORT.epsilon_greedy(1), SHORT.epsilon_greedy(0.8)),
    "good overlap, cut": (COSTS, COSTS.epsilon_greedy(1), COSTS.epsilon_greedy(0.85)),
    "poor overlap": (GAME, GAME.epsilon_greedy(0.1), GAME.epsilon_greedy(1)),
    "better than any logged episode": (LONG, LONG.epsilon_greedy(1), LONG.epsilon_greedy(0)),
    "never logged": (SHORT, SHUNS_THE_BEST, SHORT.epsilon_greedy(1)),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_the_value_and_the_gain_are_covered(name):
    mdp, behavior, target = SETTINGS[name]
    rng = np.random.default_rng(0)
    value = mdp.value(target)
    gain = mdp.value(target) - mdp.value(behavior)
    logs = (mdp.log(behavior, 200, rng, known=trial % 2) for trial in range(50))
    found = [tabrl.evaluate(log, target, gamma=mdp.gamma) for log in logs]
    assert sum(each.low <= value <= each.high for each in found) >= 45
    assert sum(each.gain.low <= gain <= each.gain.high for each in found) >= 45


@pytest.mark.parametrize(("mdp", "epsilon"), [(SHORT, 0.8), (LONG, 0.925), (GAME, 0.87), (COSTS, 0.88)])
@pytest.mark.parametrize("known", [True, False])
def test_good_overlap_is_not_wasted(mdp, epsilon, known):
    from log_coverage import bootstrap

    rng = np.random.default_rng(0)
    log = mdp.log(mdp.epsilon_greedy(1), 2000, rng, known)
    found = tabrl.evaluate(log, mdp.epsilon_greedy(epsilon), gamma=mdp.gamma)
    assert found.high - found.low <= 1.75 * np.ptp(bootstrap(log, mdp.epsilon_greedy(epsilon), mdp.gamma, rng))


def test_a_policy_that_the_log_never_follows_may_earn_anything():
    log = tabrl.Log([0] * 100, ["a"] * 100, [0, 1] * 50, [None] * 100, [1] * 100)
    found = tabrl.evaluate(log, {0: "b"}, return_range=(-5, 5))
    assert (found.low, found.high, found.ess, found.unsupported) == pytest.approx((-5, 5, 0, 1), abs=1e-6)


def test_a_counted_logging_policy_leaves_its_own_error_in_the_gain():
    """Always taking a is worth exactly 1, but 50 a in 100 could come from any logger from about 0.4 to 0.6."""
    gain = tabrl.evaluate(tabrl.Log([0] * 100, ["a", "b"] * 50, [1, 0] * 50, [None] * 100, [1] * 100), {0: "a"}).gain
    assert (gain.low, gain.high) == pytest.approx((0.4, 0.6), abs=0.04)


def test_a_higher_confidence_widens_the_interval():
    log = SHORT.log(SHORT.epsilon_greedy(1), 500, np.random.default_rng(0))
    narrow, wide = (tabrl.evaluate(log, SHORT.epsilon_greedy(0.7), confidence=level) for level in (0.8, 0.99))
    assert wide.low < narrow.low < narrow.high < wide.high


def test_trusting_the_states_narrows_long_episodes_and_still_covers():
    rng = np.random.default_rng(0)
    target = LONG.epsilon_greedy(0)
    found = [
        tabrl.evaluate(LONG.log(LONG.epsilon_greedy(1), 300, rng), target, gamma=1, markov=True) for _ in range(20)
    ]
    assert sum(each.low <= LONG.value(target) <= each.high for each in found) >= 18
    assert max(each.high - each.low for each in found) < (LONG.value(target) - LONG.value(LONG.epsilon_greedy(1))) / 2


def test_states_that_are_not_markov_are_not_trusted():
    mdp = hidden_debt(4)
    target = np.tile([0.2, 0.8], (8, 1))
    log = mdp.log(mdp.epsilon_greedy(1), 1000, np.random.default_rng(0))
    found = tabrl.evaluate(log, target[:4], gamma=1, markov=True, method="all")
    assert found.method == "wdr"
    assert found.low <= mdp.value(target) <= found.high < found.methods["model"].value


def test_a_logger_that_saw_more_than_the_state_is_corrected_by_its_probabilities():
    """The sick are treated more and do worse. Treatment does nothing, so treating all is worth 1/2."""
    rng = np.random.default_rng(0)
    sick = rng.random(4000) < 0.5
    treated = rng.random(4000) < np.where(sick, 0.9, 0.1)
    chance = np.where(treated == sick, 0.9, 0.1)
    found = tabrl.evaluate(tabrl.Log([0] * 4000, treated * 1, ~sick, [None] * 4000, [1] * 4000, None, chance), {0: 1})
    assert found.low < 0.5 < found.high
    assert found.value == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("markov", [False, True])
@pytest.mark.parametrize("name", ["good overlap", "good overlap, cut", "never logged"])
def test_a_gain_over_a_baseline_is_covered(name, markov):
    mdp, behavior, target = SETTINGS[name]
    rng = np.random.default_rng(0)
    other = mdp.epsilon_greedy(0.9)
    gains = []
    for trial in range(20):
        log = mdp.log(behavior, 400, rng, known=trial % 2)
        gains.append(tabrl.evaluate(log, target, baseline=other, gamma=mdp.gamma, markov=markov).gain)
    assert sum(gain.low <= mdp.value(target) - mdp.value(other) <= gain.high for gain in gains) >= 18


@pytest.mark.parametrize("markov", [False, True])
def test_what_two_policies_share_cancels(markov):
    log = SHORT.log(SHORT.epsilon_greedy(1), 2000, np.random.default_rng(0))
    found = tabrl.evaluate(log, SHORT.epsilon_greedy(0.7), baseline=SHORT.epsilon_greedy(0.72), gamma=1, markov=markov)
    assert 0 < found.gain.low < found.gain.high < found.gain.low + (found.high - found.low) / 5
    assert found.baseline == pytest.approx(tabrl.evaluate(log, SHORT.epsilon_greedy(0.72), gamma=1).value)


def test_copies_of_an_episode_in_one_unit_count_once():
    frame = SHORT.log(SHORT.epsilon_greedy(1), 500, np.random.default_rng(0)).to_frame()
    copies = pandas.concat([frame.assign(copy=copy) for copy in range(4)])
    once, again = (
        tabrl.evaluate(log, SHORT.epsilon_greedy(0.7), gamma=1)
        for log in (tabrl.read_log(frame), tabrl.read_log(copies, episode=["episode", "copy"], unit="episode"))
    )
    assert again.high - again.low == pytest.approx(once.high - once.low, rel=0.2)


def test_a_replacement_does_the_same_at_any_wear():
    """The policy replaces at a wear at which the log seldom does, so many logs never show that pair."""
    mdp, behavior = bus_engines()
    rng = np.random.default_rng(0)
    target = np.eye(2)[(np.arange(90) >= 30) * 1]
    found = [tabrl.evaluate(mdp.log(behavior, 37, rng, False), target, gamma=0.99, markov=True) for _ in range(20)]
    assert sum(each.low <= mdp.value(target) <= each.high for each in found) >= 18
    assert max((each.high - each.low) / np.ptp(each.return_range) for each in found) < 0.2


def test_but_running_on_past_any_logged_wear_is_unknown():
    mdp, behavior = bus_engines()
    never = np.tile([1.0, 0], (90, 1))
    behavior[40:] = 0, 1
    found = tabrl.evaluate(mdp.log(behavior, 37, np.random.default_rng(0)), never, gamma=0.99, markov=True)
    assert found.high - found.low > np.ptp(found.return_range) / 2
