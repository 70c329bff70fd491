"""`Constraints` on rollouts that are written by hand."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabrl import Estimate, TabrlError
from tabrl.evaluation.constraints import Constraints
from tabrl.evaluation.rollouts import Rollouts


def played(value, spread=0.0, **metrics):
    """100 episodes, in which each metric is `spread` above and below its mean by turns."""
    noise = spread * np.resize([1, -1], 100)
    metrics = {name: mean + noise for name, mean in metrics.items()}
    return Rollouts(np.full(100, float(value)), np.ones(100, int), np.ones(100), 0, metrics=metrics)


@pytest.mark.parametrize(
    "at_most, at_least, words",
    [
        (0.2, None, "at_most must map the names of metrics to bounds"),
        (None, {1: 0.2}, "at_least must map"),
        ({"lost": math.nan}, None, r"at_most\['lost'\] must be a finite number"),
        ({"lost": "0.2"}, None, "must be a finite number"),
        ({"lost": 1}, {"lost": 2}, "lost cannot be both at least 2 and at most 1"),
    ],
)
def test_bad_bounds_are_named(at_most, at_least, words):
    with pytest.raises(TabrlError, match=words):
        Constraints.of(at_most, at_least)


def test_no_bounds_are_false():
    assert not Constraints.of(None, {})
    assert Constraints.of(None, {"sold": 0})


def test_an_unknown_metric_is_listed_beside_the_known():
    with pytest.raises(TabrlError, match=r"'lots'.*Its metrics are 'lost', 'sold'"):
        Constraints.of({"lots": 1}).check_known(("lost", "sold"))


def test_a_violation_is_a_share_of_the_bound_and_allows_for_noise():
    constraints = Constraints.of({"lost": 2}, {"sold": 10})
    assert constraints.violation(played(0, lost=2, sold=10)) == 0
    assert constraints.violation(played(0, lost=3, sold=9)) == pytest.approx(0.5 + 0.1)
    noisy = played(0, 1, lost=1.9, sold=20)
    half_width = 1.984217 / math.sqrt(99)  # Student's t with 99 degrees of freedom
    assert constraints.violation(noisy) == pytest.approx((1.9 + half_width - 2) / 2, rel=1e-5)
    assert constraints.violation(noisy, confidence=0.5) == 0
    assert constraints.violation(played(0, 1, lost=2.1, sold=9.9), confidence=0.025) == 0


def test_a_metric_that_is_still_rising_meets_no_upper_bound():
    rising = played(0, lost=1)._replace(metric_trends={"lost": 1})
    assert Constraints.of({"lost": 2}).violation(rising) == math.inf
    assert Constraints.of(None, {"lost": 0}).violation(rising) == 0


@pytest.mark.parametrize("bound, price", [(0.5, 6), (1, 2), (2, 2), (3, 0), (4, 0), (-1, math.inf)])
def test_a_price_is_the_slope_of_the_frontier_as_the_bound_relaxes(bound, price):
    points = [(0, 0), (6, 1), (10, 3), (5, 2)]
    assert Constraints.of({"x": bound}).shadow_prices([played(v, x=x) for v, x in points]) == {
        "x": pytest.approx(price)
    }
    mirrored = [played(v, x=-x) for v, x in points]
    assert Constraints.of(None, {"x": -bound}).shadow_prices(mirrored) == {"x": pytest.approx(price)}


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(0.1, 10), st.floats(0.1, 10), st.integers(-8, 8), st.integers(-8, 8))
def test_prices_follow_the_units_of_the_reward_and_of_each_metric(first, second, reward_power, metric_power):
    """Two policies each buy their reward with one metric, and the third does nothing."""
    reward_unit, unit = 10.0**reward_power, 10.0**metric_power
    policies = [played(first * reward_unit, a=unit, b=0), played(second * reward_unit, a=0, b=1), played(0, a=0, b=0)]
    prices = Constraints.of({"a": 0.3 * unit, "b": 0.4}).shadow_prices(policies)
    assert prices == pytest.approx({"a": first * reward_unit / unit, "b": second * reward_unit}, rel=1e-6, abs=0)


def test_an_estimate_shows_and_keeps_its_bound_and_price():
    estimate = Constraints.of({"lost": 2}).annotated(played(5, lost=1, sold=3).estimate(1.0), {"lost": 7.5})
    assert "at most 2, with a shadow price of 7.5" in str(estimate)
    assert estimate.metrics["sold"].shadow_price is None
    assert Estimate.from_dict(estimate.to_dict()) == estimate
