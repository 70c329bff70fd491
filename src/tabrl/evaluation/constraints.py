"""Bounds on the means of metrics: whether a policy meets them, and what each one costs."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.statistics import mean_interval
from ..results.estimate import Estimate
from .rollouts import Rollouts

CONFIDENCE = 0.975  # one-sided, so that the 95% interval which a result shows lies within the bound
ROUNDING = 1e-9  # of a bound: by how much a sum of floats may pass it
RELAXATION = 1e-6  # of a bound, in the linear programme. Of several duals, this picks the price of relaxing it.
HIGHEST_PRICE = 1e6  # in the linear programme's own scale


class Bound(NamedTuple):
    name: str
    sign: int  # 1 for at most, and -1 for at least
    limit: float

    def __str__(self) -> str:
        return f"{self.name} at {'most' if self.sign > 0 else 'least'} {self.limit:g}"

    def excess(self, played: Rollouts, confidence: float = 0.5) -> float:
        """By how much the metric's mean may be past the bound, at a one-sided `confidence`. Negative within it."""
        sample = played.metrics[self.name]
        has_margin = confidence != 0.5
        if len(sample) <= has_margin or (confidence > 0.5 and played.metric_trends.get(self.name) == self.sign):
            return math.inf
        mean = float(sample.mean())
        if has_margin:
            _, low, high = mean_interval(sample, abs(2 * confidence - 1))
            mean = high if (self.sign > 0) == (confidence > 0.5) else low
        return self.sign * (mean - self.limit) - ROUNDING * abs(self.limit)


class Mixture(NamedTuple):
    """The best way to draw one of some policies at random, and then keep to it."""

    weights: Floats  # of each policy
    value: float  # less the price of any excess
    prices: Floats  # of each bound: the duals
    is_violated: NDArray[np.bool_]  # whether each bound is passed, at its highest price


@dataclass(frozen=True)
class Constraints:
    bounds: tuple[Bound, ...] = ()

    @classmethod
    def of(cls, at_most: object = None, at_least: object = None) -> Self:
        upper = _checked("at_most", at_most)
        lower = _checked("at_least", at_least)
        for name in upper:
            if lower.get(name, -math.inf) > upper[name]:
                raise TabrlError(f"{name} cannot be both at least {lower[name]:g} and at most {upper[name]:g}.")
        sides = ((1, upper), (-1, lower))
        return cls(tuple(Bound(name, sign, limit) for sign, limits in sides for name, limit in limits.items()))

    def __bool__(self) -> bool:
        return bool(self.bounds)

    def __str__(self) -> str:
        return " and ".join(map(str, self.bounds))

    def check_known(self, names: Collection[str]) -> None:
        """`names` are those of the task's metrics."""
        for bound in self.bounds:
            if bound.name in names:
                continue
            advice = f"Its metrics are {', '.join(map(repr, names))}."
            if not names:
                advice = f"It has none. A Simulator's step names them in a last item, as in {{{bound.name!r}: ...}}."
            raise TabrlError(f"There is a constraint on {bound.name!r}, which is not a metric of this task. {advice}")

    def violation(self, played: Rollouts, confidence: float = CONFIDENCE) -> float:
        """0 if each bound is met at this one-sided `confidence`. Otherwise the excesses, as shares of their bounds.

        A confidence of 0.5 leaves no margin, and a lower one gives the policy the benefit of the doubt.
        """
        return sum(max(0.0, bound.excess(played, confidence)) / (abs(bound.limit) or 1) for bound in self.bounds)

    def shadow_prices(self, played: Sequence[Rollouts]) -> dict[str, float]:
        """The value gained for each unit by which a metric's bound is relaxed, among mixtures of these policies.

        It is 0 for a bound that is slack, and infinite for one that no mixture meets.
        """
        mixture = self.best_mixture([one for one in played if len(one.returns)])
        prices = dict.fromkeys((bound.name for bound in self.bounds), 0.0)
        for bound, price in zip(self.bounds, np.where(mixture.is_violated, np.inf, mixture.prices), strict=True):
            prices[bound.name] += float(price)  # of a metric's two bounds, only one can bind
        return prices

    def excesses(self, played: Sequence[Rollouts], confidence: float = 0.5) -> Floats:
        """`(bounds, policies)`. A metric that has not settled counts as past its bound, by a finite amount."""
        sure, means = ([[bound.excess(one, at) for one in played] for bound in self.bounds] for at in (confidence, 0.5))
        return np.where(np.isfinite(sure), sure, np.abs(means)).reshape(len(self.bounds), len(played))

    def multipliers(self, prices: Floats) -> dict[str, float]:
        """What a unit of each metric costs, given a price for each bound. Under a lower bound, that is negative."""
        multipliers = dict.fromkeys((bound.name for bound in self.bounds), 0.0)
        for bound, price in zip(self.bounds, prices.tolist(), strict=True):
            multipliers[bound.name] += bound.sign * price
        return multipliers

    def best_mixture(
        self,
        played: Sequence[Rollouts],
        confidence: float = 0.5,
        highest_prices: Floats | None = None,
        margins: Floats | float = 0.0,
    ) -> Mixture:
        """Solves the linear programme, on the metrics at this `confidence`, with each bound tightened by its margin.

        A bound may be passed at its highest price for each unit, so that there is always a solution.
        """
        from scipy.optimize import linprog

        values = np.array([one.mean() for one in played])
        excesses = self.excesses(played, confidence) + np.reshape(margins, (-1, 1))
        # The solver's tolerances are absolute, so values and metrics are scaled to about 1.
        unit = np.ptp(values) or 1.0
        units = np.abs(excesses).max(axis=1)
        units[units == 0] = 1
        n_bounds = len(units)
        highest = np.full(n_bounds, HIGHEST_PRICE) if highest_prices is None else highest_prices * units / unit
        solution = linprog(
            np.concatenate([(values.max() - values) / unit, highest]),
            A_ub=np.hstack([excesses / units[:, None], -np.eye(n_bounds)]),
            b_ub=np.full(n_bounds, RELAXATION),
            A_eq=[[1] * len(played) + [0] * n_bounds],
            b_eq=[1],
        )
        weights, passed_by = np.split(solution.x, [len(played)])
        prices = np.abs(solution.ineqlin.marginals) * unit / units
        return Mixture(weights, values.max() - solution.fun * unit, prices, passed_by > RELAXATION)

    def annotated(self, estimate: Estimate, prices: Mapping[str, float]) -> Estimate:
        """`estimate`, with the bounds and the shadow price on each metric that is constrained."""
        metrics = dict(estimate.metrics)
        for name, sign, limit in self.bounds:
            metric = replace(metrics[name], shadow_price=prices[name])
            metrics[name] = replace(metric, at_most=limit) if sign > 0 else replace(metric, at_least=limit)
        return replace(estimate, metrics=metrics)

    def none_found(self, nearest: Estimate, n_tried: int) -> TabrlError:
        """The error for when no policy was confirmed to meet them."""
        names = dict.fromkeys(bound.name for bound in self.bounds)
        found = " and ".join(f"{name} {nearest.metrics[name].with_interval()}" for name in names)
        advice = "Relax a bound."
        if nearest.gamma not in ("average", 1):
            advice += ' It is on the discounted sum: for one on the mean per step, give gamma="average".'
        return TabrlError(
            f"No policy was found that keeps {self}, with a margin for noise. The nearest of the {n_tried:,} tried "
            f"had {found}, for a value of {nearest.value:.4g}. {advice}"
        )


def _checked(side: str, limits: object) -> dict[str, float]:
    if limits is None:
        return {}
    if not isinstance(limits, Mapping) or not all(isinstance(name, str) for name in limits):
        raise TabrlError(f'{side} must map the names of metrics to bounds, as in {{"lost": 0.2}}, not be {limits!r}.')
    return {name: checks.number(f"{side}[{name!r}]", limit) for name, limit in limits.items()}
