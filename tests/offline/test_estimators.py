"""Each estimator against its plain twin, and against values worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabrl
from tabrl import Log, TabrlError
from tabrl.offline import METHODS
from tabrl.offline.alignment import align_policy
from tabrl.offline.data.episodes import LoggedEpisodes
from tabrl.offline.estimation import estimators

from helpers import Experience, examples, fractions, seeds
from reference import estimators as plain


def weights_of(log, policy, gamma):
    behavior = log.behavior()
    return align_policy(log.layout, behavior, policy).weights(LoggedEpisodes.of(log, behavior, gamma), behavior)


@examples
@given(seeds, fractions)
def test_importance_sampling_matches_the_plain_sums(seed, gamma):
    data = Experience(seed)
    found = tabrl.evaluate(data.log, data.pi, gamma=gamma, method="all")
    episodes = plain.uncensored(data.episodes, gamma)
    expected = {
        "is": plain.ordinary(episodes, data.pi, 1),
        "wis": plain.weighted(episodes, data.pi, 1),
        "pdis": plain.doubly_robust(episodes, data.pi, 1, normalised=False),
        "wpdis": plain.doubly_robust(episodes, data.pi, 1, normalised=True),
    }
    assert {method: found.methods[method].value for method in expected} == pytest.approx(expected)
    assert found.ess == pytest.approx(plain.effective_size(data.episodes, data.pi))
    assert found.logged == pytest.approx(np.mean([plain.discounted(episode, 1) for episode in episodes]))
    assert all(each.low <= each.value <= each.high for each in [found, found.gain, *found.methods.values()])


@examples
@given(seeds, fractions, st.booleans())
def test_doubly_robust_matches_the_plain_sum_for_any_control_variates(seed, gamma, normalised):
    data = Experience(seed)
    log = data.log
    v, q = np.random.default_rng(seed).normal(size=(2, log.n_steps))
    guesses = (lambda i, t: v[log.starts[i] + t]), (lambda i, t: q[log.starts[i] + t])
    found = estimators.doubly_robust(weights_of(log, data.pi, gamma), (v, q), normalised)
    assert found == pytest.approx(plain.doubly_robust(data.episodes, data.pi, gamma, normalised, *guesses))


def test_no_episode_shapes_its_own_control_variates():
    data = Experience(0)
    log = data.log
    v, q = estimators.cross_fitted_values(weights_of(log, data.pi, 0.9), seed=0)
    own = slice(0, log.lengths[0])
    log.reward[own] += 100
    changed_v, changed_q = estimators.cross_fitted_values(weights_of(log, data.pi, 0.9), seed=0)
    np.testing.assert_array_equal([changed_v[own], changed_q[own]], [v[own], q[own]])
    assert np.abs(changed_v - v).max() > 1


@examples
@given(seeds, st.floats(0, 0.9))
def test_the_model_is_where_replay_converges(seed, gamma):
    data = Experience(seed, cut=0)
    q = plain.model_q(data.episodes, lambda state, q: data.pi[state], gamma, sweeps=200)
    starts = [sum(p * q[e[0].state, a] for a, p in data.pi[e[0].state].items()) for e in data.episodes]
    assert tabrl.evaluate(data.log, data.pi, gamma=gamma, method="model").value == pytest.approx(np.mean(starts))


@pytest.mark.parametrize(("length", "gamma"), [(3, 0.9), (3, 1), (500, 0.999), (500, 1)])
def test_the_value_stops_where_the_episodes_are_cut(length, gamma):
    """Action 1 pays 1 and action 0 pays nothing, so every guess is exact and doubly robust has no error."""
    action = np.random.default_rng(0).integers(2, size=20 * length)
    zeros = np.zeros_like(action)
    cut = np.arange(len(action)) % length == length - 1
    found = tabrl.evaluate(Log(zeros, action, action, zeros, zeros, cut), {0: [0.3, 0.7]}, gamma=gamma, method="all")
    for method in ("dr", "wdr", "model"):
        assert found.methods[method].value == pytest.approx(0.7 * sum(gamma**t for t in range(length)))


def test_episodes_cut_at_different_times_all_count_up_to_the_last_cut():
    log = Log([0] * 4, [0] * 4, [1] * 4, [0] * 4, [0] * 4, truncated=[1, 0, 0, 1])
    assert tabrl.evaluate(log, None, gamma=1, method="model", return_range=(0, 3)).value == pytest.approx(3)


def bandit(actions, rewards, states=None, **columns):
    n = len(actions)
    return Log(states or [0] * n, list(actions), rewards, [None] * n, [True] * n, **columns)


@pytest.mark.parametrize("method", [None, *METHODS])
def test_with_no_probabilities_the_counts_are_used(method):
    found = tabrl.evaluate(bandit("aaab", [1, 1, 1, 0]), {0: "a"}, method=method)
    assert (found.value, found.ess, found.logged, found.gain.value) == pytest.approx((1, 3, 0.75, 0.25))
    assert "counts" in found.behavior


def test_a_given_behavior_comes_before_the_column():
    log = bandit("aaab", [1, 1, 1, 0], probability=[0.6, 0.6, 0.6, 0.4])
    assert tabrl.evaluate(log, {0: "a"}, method="is").value == pytest.approx(0.75 / 0.6)
    assert tabrl.evaluate(log, {0: "a"}, method="is", behavior="uniform").value == pytest.approx(0.75 / 0.5)


def test_unsupported_is_the_share_on_actions_never_logged_in_a_state():
    log = bandit("abaa", [1, 0, 1, 0], states=["x", "x", "y", "y"])
    assert tabrl.evaluate(log, "uniform").unsupported == pytest.approx((0 + 1 / 2) / 2)
    assert tabrl.evaluate(log, "uniform", actions="abcd").unsupported == pytest.approx((2 / 4 + 3 / 4) / 2)


def test_the_logging_policy_earns_the_logged_mean_and_gains_nothing():
    data = Experience(1, cut=0)
    for policy in (None, data.mu):
        found = tabrl.evaluate(data.log, policy, gamma=1)
        assert found.value == pytest.approx(data.log.returns.mean())
        assert (found.gain.low, found.gain.high) == (0, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "exact"}, "method must be one of 'is'"),
        ({"confidence": 95}, "confidence must be"),
        ({"confidence": 1}, "confidence must be below 1"),
        ({"return_range": (0, 0.5)}, "logged returns run from 0 to 1"),
        ({"return_range": (1, 0)}, "high end of return_range"),
        ({"return_range": 1}, "two numbers"),
        ({"episodes": 10}, "episodes= has no meaning for a log"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(TabrlError, match=message):
        tabrl.evaluate(bandit("ab", [1, 0]), "uniform", **options)


def test_equal_returns_need_a_range():
    with pytest.raises(TabrlError, match="return_range="):
        tabrl.evaluate(bandit("ab", [0, 0]), "uniform")
    found = tabrl.evaluate(bandit("ab" * 500, [0] * 1000), "uniform", return_range=(0, 1))
    assert found.low == 0
    assert 0.002 < found.high < 0.004  # about the rule of three


def test_rewards_that_would_overflow_are_refused():
    with pytest.raises(TabrlError, match="Rescale"):
        tabrl.evaluate(bandit("ab", [0, -1e200]), "uniform")
