"""One number with its interval: what `evaluate` returns."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any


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
    ess: float | None = None
    unsupported: float | None = None
    logged: float | None = None
    return_range: tuple[float, float] | None = None
    behavior: str | None = None
    methods: Mapping[str, Estimate] | None = None
    notes: tuple[str, ...] = ()

    def __float__(self) -> float:
        return float(self.value)

    def with_interval(self) -> str:
        if self.method == "exact":
            return f"{self.value:.6g}"
        return f"{self.value:.4g} ({100 * self.confidence:g}% interval {self.low:.4g} to {self.high:.4g})"

    def summary(self) -> str:
        basis = "" if self.episodes is None else f", {self.episodes:,} episodes"
        gamma = self.gamma if isinstance(self.gamma, str) else f"{self.gamma:g}"
        lines = [f"Value {self.with_interval()}", f"method {self.method}{basis}, gamma {gamma}"]
        if self.gain is not None and self.baseline is None and self.logged is not None:
            lines.append(f"the log's own mean return is {self.logged:.4g}; gain {self.gain.with_interval()}")
        elif self.gain is not None:
            lines.append(f"the baseline is worth {self.value - self.gain.value:.4g}; gain {self.gain.with_interval()}")
        if self.ess is not None and self.unsupported is not None:
            lines.append(f"effective sample size {self.ess:,.1f}; {self.unsupported:.1%} of the policy is unsupported")
        if self.behavior is not None:
            lines.append(f"logging probabilities from {self.behavior}")
        if self.return_range is not None:
            lines.append(f"returns taken to lie from {self.return_range[0]:.6g} to {self.return_range[1]:.6g}")
        lines += [f"{name:<6}{other.with_interval()}" for name, other in (self.methods or {}).items()]
        return "\n  ".join([*lines, *self.notes])

    __repr__ = summary

    def to_dict(self) -> dict[str, Any]:
        """The fields that are set, ready for JSON."""
        return asdict(self, dict_factory=lambda fields: {k: _for_json(v) for k, v in fields if v is not None})

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Estimate:
        """The inverse of `to_dict`."""
        restored: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
        }
        if "gain" in fields:
            restored["gain"] = cls.from_dict(fields["gain"])
        if "methods" in fields:
            restored["methods"] = {name: cls.from_dict(other) for name, other in fields["methods"].items()}
        unbounded = {"value": math.nan, "low": -math.inf, "high": math.inf}
        restored |= {name: bound for name, bound in unbounded.items() if restored[name] is None}
        return cls(**restored)


def _for_json(value: object) -> Any:
    """JSON has no infinity, so an unbounded end is null."""
    return None if isinstance(value, float) and not math.isfinite(value) else value
