"""What a trainer reports about its own result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from ..core.statistics import describe
from .estimate import Estimate

GO_ON = "Go on with resume=, or give a larger budget of steps"
_ENDS = ("value", "low", "high")


@dataclass(frozen=True, kw_only=True)
class ConvergenceReport:
    """Of one run."""

    converged: bool | None = None  # None if the policy was only measured
    reason: str = ""  # for display: why it has not converged, and how to go on
    estimate: Estimate  # of the policy's value, from fresh episodes or a known table
    gap: float = math.inf  # the likely shortfall from the best policy or, in prediction, the likely error
    model_value: float | None = None  # what the learned model predicts for `estimate`, if there is a model
    step_limit: int | None = None  # at which both of those were cut, if that matters
    uncut_value: float | None = None  # the model's value past the task's own time limit, if that is far from the same
    fewest_visits: int | None = None  # of any state-action pair in the model
    hides_state: bool = False  # whether the learner sees only a part of the state

    def best_known_gain(self, in_model: float) -> float:
        """The average reward. A model that has not converged may be far off, so a measurement can overrule it."""
        estimate = self.estimate
        is_overruled = self.step_limit is None and (in_model < estimate.low or in_model > estimate.high)
        return estimate.value if is_overruled and not self.converged else in_model

    def pack(self) -> dict[str, Any]:
        numbers = {"gap": self.gap, "model_value": self.model_value, "uncut_value": self.uncut_value}
        numbers |= {name: getattr(self.estimate, name) for name in _ENDS}
        as_text = {name: None if x is None else str(x) for name, x in numbers.items()}  # JSON has no infinity
        others = {"converged": self.converged, "reason": self.reason, "step_limit": self.step_limit}
        others |= {"fewest_visits": self.fewest_visits, "hides_state": self.hides_state}
        return as_text | others | {"estimate": self.estimate.to_dict()}

    @classmethod
    def unpack(cls, packed: dict[str, Any]) -> Self:
        ends = {name: float(packed[name]) for name in _ENDS if name in packed}
        return cls(
            converged=packed["converged"],
            reason=packed["reason"],
            estimate=Estimate.from_dict(packed["estimate"] | ends),
            gap=float(packed["gap"]),
            model_value=None if packed["model_value"] is None else float(packed["model_value"]),
            step_limit=packed["step_limit"],
            uncut_value=None if packed["uncut_value"] is None else float(packed["uncut_value"]),
            fewest_visits=packed["fewest_visits"],
            hides_state=packed["hides_state"],
        )


def summary_lines(reports: Sequence[ConvergenceReport], predicting: bool) -> dict[str, str]:
    if not reports:
        return {}
    lines = _convergence_lines(reports, predicting)
    estimate = reports[0].estimate
    measured = {"measured": lines.pop("measured")}
    if estimate.gain is not None:
        gains = [report.estimate.gain.value for report in reports if report.estimate.gain is not None]
        gain = describe(gains) if len(reports) > 1 else estimate.gain.with_interval()
        measured["baseline"] = f"the paired gain over it is {gain}"
    for name, metric in estimate.metrics.items():
        values = [report.estimate.metrics[name].value for report in reports]
        measured[f"metric {name}"] = describe(values) if len(reports) > 1 else metric.as_metric()
    return measured | lines


def _convergence_lines(reports: Sequence[ConvergenceReport], predicting: bool) -> dict[str, str]:
    first = reports[0]
    if first.converged is None:
        return {"measured": _measured(reports)}
    model_values = [report.model_value for report in reports if report.model_value is not None]
    if not model_values:
        caveat = ": it was no longer improving. It cannot know how far that is from the best policy."
        all_converged = all(report.converged for report in reports)
        return {"measured": _measured(reports), "verdict": _verdict(reports) + (caveat if all_converged else "")}
    limit = "" if first.step_limit is None else f"; both within {first.step_limit:,} steps"
    gap = max(report.gap for report in reports)
    size = min(map(abs, model_values))
    share = f" ({gap / size:.2%})" if gap < size else ""
    distance = f"probably within {gap:.2g}{share} of the {'true value' if predicting else 'best policy'}"
    if first.hides_state and not predicting:
        distance = distance.replace("best policy", "best among policies that see only this part of the state")
    lines = {"measured": f"{_measured(reports)}, against {describe(model_values)} in the learned model{limit}"}
    if first.uncut_value is not None:
        lines["limit"] = (
            f"without the time limit, the value would be {first.uncut_value:.6g}. "
            "If the limit is a real deadline, give it as horizon=."
        )
    if first.fewest_visits:
        lines["unseen"] = _unseen(min(report.fewest_visits or 0 for report in reports))
    return lines | {"gap": distance if math.isfinite(gap) else "unknown", "verdict": _verdict(reports)}


def _unseen(visits: int) -> str:
    """By the rule of three: an outcome with a probability of 3 / n is missed in n trials once in twenty times."""
    if visits < 6:
        return "some state-action pairs were hardly tried, so even a common outcome could have been missed there"
    return f"an outcome rarer than 1 in {visits // 3:,} could have been missed in a pair with only {visits:,} visits"


def _measured(reports: Sequence[ConvergenceReport]) -> str:
    first = reports[0].estimate
    if math.isnan(first.value):
        return "unknown (too few fresh episodes ended)"
    value = describe([report.estimate.value for report in reports]) if len(reports) > 1 else first.with_interval()
    return f"{value} ({'exact' if first.method == 'exact' else 'by fresh episodes'})"


def _verdict(reports: Sequence[ConvergenceReport]) -> str:
    reasons = [report.reason for report in reports if not report.converged]
    if len(reports) == 1:
        return f"not converged: {reasons[0]}" if reasons else "converged"
    if not reasons:
        return "all runs converged"
    return f"{len(reasons):,} of {len(reports):,} runs have not converged: {reasons[0]}"
