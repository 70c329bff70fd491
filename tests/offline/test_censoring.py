"""Episodes that are still running when the log ends."""

import numpy as np
import pytest
from hypothesis import given
from simulated_cohorts import churn, churn_value

import tabrl
from tabrl import Log

from helpers import examples, seeds


def offer(state):
    return "offer"


@pytest.mark.parametrize("state", ["state", "month"])
def test_the_last_month_of_those_who_stayed_counts(state):
    table = churn(np.random.default_rng(0), 20_000, (2,))
    log = tabrl.read_log(table, state=state, time="month")
    assert log.reward.sum() == table.reward.sum()
    found = tabrl.evaluate(log, offer, gamma=1, method="all")
    assert churn_value(1, 2) == pytest.approx(15.2)
    assert [each.value for each in found.methods.values()] == pytest.approx([15.2] * 7, abs=0.3)
    assert found.low < 15.2 < found.high and found.gain.low < 15.2 - 13.5 < found.gain.high
    assert "drift" not in found.behavior and "the first 2 steps" in found.summary()
    assert tabrl.train(log, gamma=1).action("active" if state == "state" else 0) == "offer"


@pytest.mark.interpreted
def test_a_cut_with_no_next_state_is_no_ending():
    """Half of the first months end in churn, and so do half of the second, so a customer is worth 1 / (1 - 0.5)."""
    table = {"episode": [0, 1, 2, 2, 3, 3], "state": [0] * 6, "action": [0] * 6, "reward": [1] * 6}
    log = tabrl.read_log(table | {"terminated": [1, 1, 0, 1, 0, 0]})
    assert tabrl.predict(log, None, gamma=1).value(0) == pytest.approx(2)
    replayed = tabrl.predict(log, None, tabrl.TD(alpha=0.01), gamma=1, passes=300)
    assert replayed.value(0) == pytest.approx(2, abs=0.05)
    assert tabrl.read_log(log.to_frame()).fingerprint == log.fingerprint


def test_staggered_follow_up_gives_the_value_at_the_longest():
    log = tabrl.read_log(churn(np.random.default_rng(0), 20_000, (1, 2, 3, 4, 5, 6)))
    found = tabrl.evaluate(log, lambda state: {"offer": 0.7, "none": 0.3}, gamma=1, method="all")
    assert [each.value for each in found.methods.values()] == pytest.approx([churn_value(0.7, 6)] * 7, rel=0.03)
    assert found.low < churn_value(0.7, 6) < found.high < found.low + 3
    assert "the first 6 steps" in found.summary() and "follow-up differs" in found.summary()


@examples
@given(seeds)
def test_the_logs_own_value_is_the_kaplan_meier_restricted_mean(seed):
    table = churn(np.random.default_rng(seed), 300, (1, 2, 3)).assign(reward=1)
    survival = np.cumprod(1 - table.groupby("month").terminated.mean().to_numpy())
    found = tabrl.evaluate(tabrl.read_log(table), None, gamma=0.9)
    assert found.value == pytest.approx(1 + 0.9 * survival[0] + 0.81 * survival[1])


def episodes(*groups):
    """Each group is a state, the reward of each step in it, a length at which it is cut, and a number of episodes."""
    rows = [(s, 0, r, s, False, t == n - 1) for s, r, n, count in groups for _ in range(count) for t in range(n)]
    return Log(*zip(*rows, strict=True))


def test_a_few_long_episodes_do_not_set_the_horizon():
    found = tabrl.evaluate(episodes(("a", 1, 2, 100), ("a", 2, 2, 99), ("a", 2, 9, 1)), None, gamma=1)
    assert (found.value, found.notes[0]) == (
        pytest.approx(3),
        "the value is for the first 2 steps, as 200 episodes were truncated",
    )


def test_cuts_that_depend_on_the_state_are_weighted_within_it():
    log = episodes(("a", 1, 1, 80), ("a", 1, 3, 20), ("b", 5, 1, 10), ("b", 5, 3, 90))
    assert tabrl.evaluate(log, None, gamma=1).value == pytest.approx((3 + 15) / 2)


def test_the_length_of_follow_up_adds_no_noise():
    log = episodes(*[("a", reward, length, 100) for reward in (0.99, 1.01) for length in (1, 2, 3, 4)])
    found = tabrl.evaluate(log, None, gamma=1, return_range=(0.9, 4.1))
    assert 3.95 < found.low < 4 < found.high < 4.05
