"""What the default learner says of its own answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from ..core.statistics import describe
from .estimate import Estimate

GO_ON = "Go on with resume=, or give a larger budget of steps"
_ENDS = ("value", "low", "high")


@dataclass(frozen=True)
class Verdict:
    """Of one run."""

    doubt: str  # why it has not converged, and how to go on; empty if it has
    gap: float  # the likely shortfall from the best policy or, in prediction, the likely error; at the start
    claimed: float  # the value that the counts give, within the same time limit as `estimate`
    estimate: Estimate

    def pack(self) -> dict[str, Any]:
        numbers = {"gap": str(self.gap), "claimed": str(self.claimed)}  # as text, since JSON has no infinity
        numbers |= {name: str(getattr(self.estimate, name)) for name in _ENDS}
        return {"doubt": self.doubt, "estimate": self.estimate.to_dict(), **numbers}

    @classmethod
    def unpack(cls, packed: dict[str, Any]) -> Self:
        estimate = Estimate.from_dict(
            packed["estimate"] | {name: float(packed[name]) for name in _ENDS if name in packed}
        )
        return cls(packed["doubt"], float(packed["gap"]), float(packed["claimed"]), estimate)


def in_words(verdicts: Sequence[Verdict], predicting: bool, knows_best: bool = True) -> dict[str, str]:
    """The last lines of a summary."""
    first, doubts = verdicts[0], [verdict.doubt for verdict in verdicts if verdict.doubt]
    how = "exact" if first.estimate.method == "exact" else "by fresh episodes"
    measured = describe([one.estimate.value for one in verdicts]) if verdicts[1:] else first.estimate.with_interval()
    if math.isnan(first.estimate.value):
        measured, how = "unknown", "too few fresh episodes ended"
    state = f"not converged: {doubts[0]}" if doubts else "converged"
    if verdicts[1:]:
        state = f"{len(doubts):,} of {len(verdicts):,} runs have {state}" if doubts else "all runs converged"
    if not knows_best:
        caveat = "" if doubts else ": it was no longer improving. It cannot know how far that is from the best policy."
        return {"measured": f"{measured} ({how})", "verdict": state + caveat}
    claimed = describe([verdict.claimed for verdict in verdicts])
    limit = "".join(f"; {note}" for note in first.estimate.notes if note.startswith("both"))
    gap, size = max(verdict.gap for verdict in verdicts), min(abs(verdict.claimed) for verdict in verdicts)
    share = f" ({gap / size:.2%})" if gap < size else ""
    reach = f"probably within {gap:.2g}{share} of the {'true value' if predicting else 'best policy'}"
    return {
        "measured": f"{measured} ({how}), against {claimed} claimed{limit}",
        "gap": reach if math.isfinite(gap) else "unknown",
        "verdict": state,
    }
