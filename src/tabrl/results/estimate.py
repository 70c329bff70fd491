"""One number with its interval: what `evaluate` returns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from ..core import checks
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.text import significant


@dataclass(frozen=True, repr=False, kw_only=True)
class Estimate:
    """A policy's expected return lies from `low` to `high`, at the stated `confidence`.

    Attributes:
        value: the estimate.
        low: the interval's lower end.
        high: its upper end.
        method: how it was made.
        episodes: how many it rests on.
        gain: an `Estimate` of the lead over the baseline given, or else over a log's own policy.
        baseline: the value of the baseline given.
        metrics: an `Estimate` of each metric that `step` names, summed or averaged as the reward is.
        at_most: of a constrained metric: its upper bound.
        at_least: of a constrained metric: its lower bound.
        shadow_price: of a constrained metric: the value gained for each unit by which its bound is relaxed.
        level: of a quantile: the share of returns that are at or below it.
        ess: from a log: the effective number of episodes, (Σw)² / Σw².
        unsupported: from a log: the policy's share, over logged states, on actions never logged there.
        logged: from a log: its own mean return.
        return_range: from a log: the returns that the interval allows for.
        behavior: from a log: where the logging policy's probabilities came from.
        methods: from a log, with `method="all"`: every method's estimate.
        notes: what else there is to know.

    Example:
        estimate = tabrl.evaluate("Taxi-v4", result, baseline="uniform")
        print(estimate.low, estimate.high, estimate.gain.value)
    """

    value: float
    low: float
    high: float
    confidence: float = 0.95
    method: str
    gamma: float | str
    episodes: int | None = None
    gain: Estimate | None = None
    baseline: float | None = None
    metrics: Mapping[str, Estimate] = field(default_factory=dict, hash=False)
    at_most: float | None = None
    at_least: float | None = None
    shadow_price: float | None = None
    level: float | None = None
    ess: float | None = None
    unsupported: float | None = None
    logged: float | None = None
    return_range: tuple[float, float] | None = None
    behavior: str | None = None
    methods: Mapping[str, Estimate] | None = None
    notes: tuple[str, ...] = ()
    sample: Floats | None = field(default=None, compare=False)  # each episode's return. No file holds it.

    def __float__(self) -> float:
        return float(self.value)

    def quantile(self, level: float) -> Estimate:
        """A quantile of an episode's return: with `level=0.05`, the return that 1 episode in 20 does not exceed.

        Its interval lies between two order statistics, so it holds for any distribution. An end is infinite if there
        are too few episodes to bound it.

        Returns:
            An `Estimate` of the quantile.

        Raises:
            TabrlError: if `level` is not between 0 and 1, or the estimate holds no sampled returns. It holds none if it
                is exact, came from a log, was loaded from a file, or has `gamma="average"`.
        """
        from scipy.stats import binom

        check_quantile(level, self.gamma)
        if self.sample is None or not len(self.sample):
            raise TabrlError(f"A quantile needs sampled returns. {self._why_no_sample()}")
        n = len(self.sample)
        tail = (1 - self.confidence) / 2
        ranks = np.array([math.ceil(n * level * (1 - 1e-12)), binom.ppf(tail, n, level), binom.isf(tail, n, level) + 1])
        value, low, high = np.concatenate([[-math.inf], np.sort(self.sample), [math.inf]])[ranks.astype(int)].tolist()
        settings: dict[str, Any] = {"confidence": self.confidence, "method": self.method, "gamma": self.gamma}
        return Estimate(value=value, low=low, high=high, episodes=n, level=level, **settings)

    def _why_no_sample(self) -> str:
        if self.method == "exact":
            return 'This value is exact, so no episode was played. Call evaluate with method="rollouts".'
        if self.method != "rollouts":
            return "An estimate from a log has none, since the log's episodes are not those of the policy."
        if self.sample is not None:
            return "No episode ended. Call evaluate, with max_steps if episodes are long."
        return (
            "A saved estimate keeps none, and nor does a gain or a quantile. Call evaluate for each policy, and take "
            "the quantile of what it gives."
        )

    def with_interval(self) -> str:
        if self.method == "exact":
            return f"{self.value:.6g}"
        ends = f"{significant(self.low)} to {significant(self.high)}"
        return f"{significant(self.value)} ({100 * self.confidence:g}% interval {ends})"

    def summary(self) -> str:
        basis = "" if self.episodes is None else f", {self.episodes:,} episodes"
        gamma = self.gamma if isinstance(self.gamma, str) else f"{self.gamma:g}"
        what = "Value" if self.level is None else f"{self.level:g} quantile"
        lines = [f"{what} {self.with_interval()}", f"method {self.method}{basis}, gamma {gamma}"]
        if self.gain is not None and self.baseline is None and self.logged is not None:
            lines.append(f"the log's own mean return is {significant(self.logged)}; gain {self.gain.with_interval()}")
        elif self.gain is not None:
            baseline = significant(self.value - self.gain.value)
            lines.append(f"the baseline is worth {baseline}; gain {self.gain.with_interval()}")
        lines += filter(None, [self._constraint()])
        lines += [f"{name}: {metric.as_metric()}" for name, metric in self.metrics.items()]
        if self.ess is not None and self.unsupported is not None:
            lines.append(f"effective sample size {self.ess:,.1f}; {self.unsupported:.1%} of the policy is unsupported")
        if self.behavior is not None:
            lines.append(f"logging probabilities from {self.behavior}")
        if self.return_range is not None:
            lines.append(f"returns taken to lie from {self.return_range[0]:.6g} to {self.return_range[1]:.6g}")
        lines += [f"{name:<6}{other.with_interval()}" for name, other in (self.methods or {}).items()]
        return "\n  ".join([*lines, *self.notes])

    __repr__ = summary

    def as_metric(self) -> str:
        """One line, with its paired difference from a baseline and its constraint."""
        parts = [self.with_interval()]
        if self.gain is not None:
            parts.append(f"the baseline's is {significant(self.value - self.gain.value)}")
            parts.append(f"difference {self.gain.with_interval()}")
        if math.isinf(self.low) != math.isinf(self.high):
            parts.append("it had not settled")
        return "; ".join(filter(None, [*parts, self._constraint()]))

    def _constraint(self) -> str:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        text = " and ".join(f"{side} {bound:g}" for side, bound in bounds.items() if bound is not None)
        return text if self.shadow_price is None else f"{text}, with a shadow price of {self.shadow_price:.3g}"

    def to_dict(self) -> dict[str, Any]:
        """The fields that are set, ready for JSON."""
        given = {one.name: getattr(self, one.name) for one in fields(self) if one.name != "sample"}
        given["metrics"] = self.metrics or None
        return {name: _for_json(value) for name, value in given.items() if value is not None}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Estimate:
        """The inverse of `to_dict`."""
        restored: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
        }
        if "gain" in fields:
            restored["gain"] = cls.from_dict(fields["gain"])
        for group in fields.keys() & {"methods", "metrics"}:
            restored[group] = {name: cls.from_dict(other) for name, other in fields[group].items()}
        unbounded = {"value": math.nan, "low": -math.inf, "high": math.inf}
        restored |= {name: bound for name, bound in unbounded.items() if restored[name] is None}
        return cls(**restored)


def check_quantile(level: object, gamma: object) -> None:
    if checks.number("A quantile's level", level, 0, 1, above=True) == 1:
        raise TabrlError("A quantile's level must be below 1.")
    if gamma == "average":
        raise TabrlError(
            'Under gamma="average" an episode has no return, so there is no quantile of one. For that of the total '
            "over a number of steps, evaluate with gamma=1 and max_steps."
        )


def _for_json(value: object) -> Any:
    """JSON has no infinity, so an unbounded end is null."""
    if isinstance(value, Estimate):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {name: _for_json(item) for name, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
