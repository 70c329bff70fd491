"""The result of `Batch`."""

from collections.abc import Collection, Mapping
from typing import Any, Self

from ..core.text import significant
from ..results import storage
from ..results.estimate import Estimate
from ..results.result import Result
from ..results.stored_policies import NO_DEFAULT


class BatchResult(Result):
    """`probabilities` is the policy, and `q` and `v` are its values in the log's empirical MDP.

    Those values are biased upwards, because the same rows chose the policy. The number to report is `estimate`, which
    allows for that. `improved` says whether the log showed a gain, and is None for a prediction.
    """

    kind = "batch"
    estimate: Estimate
    improved: bool | None

    def with_estimate(self, estimate: Estimate, improved: bool | None) -> Self:
        self.estimate = estimate
        self.improved = improved
        return self

    def action(self, state: object, default: object = NO_DEFAULT, *, legal: Collection[Any] | None = None) -> Any:
        """The policy's action in `state`, which may also be a dict by the log's columns."""
        return super().action(self._as_label(state), default, legal=legal)

    def value(self, state: object, action: object = None) -> Any:
        """V(state), or Q(state, action). The state may also be a dict by the log's columns."""
        return super().value(self._as_label(state), action)

    def _as_label(self, state: object) -> object:
        """The data decide between a tree and a table, so a table must take the dicts that a tree does."""
        names = self.state_columns()
        if names and isinstance(state, Mapping) and all(name in state for name in names):
            return tuple(state[name] for name in names)
        return state

    def facts(self) -> dict[str, str]:
        facts = super().facts()
        estimate = self.estimate
        facts.pop("return", None)
        facts["value"] = f"{estimate.with_interval()}, from {estimate.episodes:,} episodes by {estimate.method}"
        if estimate.gain is not None and estimate.gain.high > estimate.gain.low:
            assert estimate.logged is not None
            facts["gain"] = f"{estimate.gain.with_interval()}, over their logged mean of {significant(estimate.logged)}"
        return facts | ({"notes": "; ".join(estimate.notes)} if estimate.notes else {})

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"estimate": self.estimate.to_dict(), "improved": self.improved}

    def pack(self) -> tuple[dict[str, Any], storage.Arrays]:
        metadata, arrays = super().pack()
        return metadata | {"estimate": self.estimate.to_dict(), "improved": self.improved}, arrays

    @classmethod
    def restore(cls, metadata: dict[str, Any], arrays: storage.Arrays) -> Self:
        return (
            super()
            .restore(metadata, arrays)
            .with_estimate(Estimate.from_dict(metadata["estimate"]), metadata["improved"])
        )
