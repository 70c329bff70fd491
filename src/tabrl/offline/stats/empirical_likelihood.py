"""Confidence bounds on an importance-weighted mean, by empirical likelihood.

Karampatziakis, Langford and Mineiro, "Empirical Likelihood for Contextual Bandits" (2020). The bound is the lowest mean
over the distributions of (weight, outcome) that have mean weight 1 and a likelihood near the maximum. They may put mass
on unobserved extremes, which keeps the bound valid under poor overlap. Both searches solve the dual problem, so
stopping early can only widen the interval.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize_scalar

from ...core.codes import Floats


@dataclass(frozen=True)
class EmpiricalLikelihood:
    """The empirical likelihood of a sample of importance weights, constrained to have mean 1."""

    weight: Floats
    count: Floats  # how many episodes each entry stands for
    max_weight: float  # the largest weight that an episode could have, at least 1
    slack: float  # how far the mean weight may fall short of 1

    @cached_property
    def _share(self) -> Floats:
        return self.count / self.count.sum()

    @cached_property
    def constraint_cost(self) -> float:
        """The log-likelihood that is lost by constraining the mean weight to 1."""
        mean = float(self._share @ self.weight)
        target = min(max(mean, 1 - self.slack), 1.0)
        if target == mean:
            return 0.0
        excess = self.weight - target
        max_multiplier = 1 / target if mean > target else -1 / (self.max_weight - target)
        return _maximise(lambda part: float(self.count @ np.log1p(part * max_multiplier * excess)), 0, 1)

    def lower_bound(self, outcome: Floats, at_zero: float, at_max_weight: float, max_loss: float) -> float:
        """Return the lowest mean of `outcome` whose log-likelihood is within `max_loss` of the constrained maximum.

        An unobserved episode's outcome is at least `at_zero` if its weight is 0, and `at_max_weight` if it has the
        largest weight. Any shortfall in the mean weight has outcome 0.
        """
        if not self.slack and self.max_weight - self.weight.min() < 1e-5:  # on-policy, so the constraint is idle
            return mean_lower_bound(outcome, self.count, at_max_weight, max_loss)
        log_scale = -(self.constraint_cost + max_loss) / self.count.sum()

        def dual(multiplier: float) -> float:
            lagrangian = outcome + multiplier * self.weight
            floor = min(at_zero, at_max_weight + multiplier * self.max_weight, float(lagrangian.min()))
            return (
                floor
                + _dual_bound(lagrangian - floor, self._share, log_scale)
                - max(multiplier, multiplier * (1 - self.slack))
            )

        # The best Lagrange multiplier may be tiny or large, so search on a sinh scale.
        return _maximise(lambda angle: dual(1e-3 * math.sinh(angle)), -20, 20)


def mean_lower_bound(outcome: Floats, count: Floats, floor: float, max_loss: float) -> float:
    """Return the empirical likelihood lower bound on an unweighted mean. An unobserved outcome is at least `floor`."""
    floor = min(floor, float(outcome.min()))
    return floor + _dual_bound(outcome - floor, count / count.sum(), -max_loss / count.sum())


def _dual_bound(excess: Floats, share: Floats, log_scale: float) -> float:
    """Maximise exp(log_scale) × geometric_mean(excess + s) - s over s > 0, by Newton's method on log s."""
    mean = float(share.dot(excess))
    if mean <= 0:
        return 0.0
    spread = math.sqrt(share.dot((excess - mean) ** 2))
    low = math.log(mean) - 30
    high = math.log(mean + spread) + 15
    at = math.log(max(spread / math.sqrt(-2 * log_scale) - mean, 1e-9 * mean))
    for _ in range(50):
        shift = math.exp(at)
        scaled = excess / shift
        inverse = 1 / (1 + scaled)
        log_mean = log_scale + float(share.dot(np.log1p(scaled)))
        harmonic = float(share.dot(inverse))
        slope = log_mean + math.log(harmonic)
        low, high = (at, high) if slope > 0 else (low, at)
        step = slope * harmonic / max(float(share.dot((inverse - harmonic) ** 2)), 1e-300)
        if abs(step) < 1e-3 or high - low < 1e-3 or (slope < 0 and shift < 1e-8 * mean):
            break
        at = at + step if low < at + step < high else (low + high) / 2
    return shift * math.expm1(log_mean)


def _maximise(function: Callable[[float], float], low: float, high: float) -> float:
    """Return the maximum of a unimodal function on an interval."""
    found = minimize_scalar(lambda x: -function(x), bounds=(low, high), method="bounded", options={"xatol": 1e-7})
    return -float(found.fun)
