"""Quantiles of the return, and their distribution-free intervals."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabrl
from tabrl import Estimate, TabrlError
from tabrl.evaluation.rollouts import Rollouts


def played(returns):
    n = len(returns)
    return Rollouts(
        np.array(returns, float), np.ones(n, int), np.ones(n), 0, metrics={"twice": 2.0 * np.array(returns)}
    )


def test_the_median_of_100_lies_between_the_40th_and_the_61st():
    """As in tables of the sign test."""
    estimate = played(range(100, 0, -1)).estimate(1.0)
    median = estimate.quantile(0.5)
    assert (median.low, float(median), median.high) == (40, 50, 61)
    assert str(median).startswith("0.5 quantile 50 (95% interval 40 to 61)")
    assert estimate.metrics["twice"].quantile(0.07).value == 14


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 300), st.floats(0.001, 0.999))
def test_each_end_misses_at_most_its_share_and_could_be_no_nearer(n, level):
    """The k-th of n lies at or below the quantile if k or more do, which is a binomial tail."""
    found = played(range(1, n + 1)).estimate(1.0).quantile(level)
    chances = [math.comb(n, k) * level**k * (1 - level) ** (n - k) for k in range(n + 1)]
    low, high = int(max(found.low, 0)), int(min(found.high, n + 1))
    assert sum(chances[:low]) <= 0.025 + 1e-9 and sum(chances[: low + 1]) >= 0.025 - 1e-9
    assert sum(chances[high:]) <= 0.025 + 1e-9 and sum(chances[high - 1 :]) >= 0.025 - 1e-9


@pytest.mark.parametrize(
    "estimate, level, words",
    [
        (lambda: played([1, 2]).estimate(1.0), 5, "level must be a number above 0 and at most 1"),
        (lambda: played([1, 2]).estimate(1.0), 1, "level must be below 1"),
        (lambda: played([1, 2]).estimate("average"), 0.5, "an episode has no return"),
        (lambda: played([1, 2]).minus(played([0, 0])).estimate(1.0), 0.5, "nor does a gain"),
        (lambda: Estimate.from_dict(played([1, 2]).estimate(1.0).to_dict()), 0.5, "A saved estimate keeps none"),
        (lambda: tabrl.evaluate("random_walk", "uniform"), 0.5, 'method="rollouts"'),
        (lambda: Estimate(value=0, low=0, high=0, method="wis", gamma=1), 0.5, "from a log"),
    ],
)
def test_where_there_is_none_the_error_says_why(estimate, level, words):
    with pytest.raises(TabrlError, match=words):
        estimate().quantile(level)
