"""A record of how a policy was trained, which keeps its training data out of its evaluation."""

import json
from dataclasses import asdict, dataclass

from .. import algorithms
from ..results.result import Result


@dataclass(frozen=True)
class TrainingRecord:
    """The log and the settings that produced a policy. The field names are saved in policy tables."""

    log: str  # a string that contains the log's fingerprint
    algorithm: algorithms.Algorithm
    gamma: float | str
    seed: int
    steps: int
    sketch: str = ""  # the log's sketch, or "" if the policy does not depend on its outcomes

    @classmethod
    def of(cls, policy: object) -> TrainingRecord | None:
        """Return the policy's record, or None if it was not learned from a log, as a prediction's was not."""
        if not isinstance(policy, Result):
            return getattr(policy, "training", None) if isinstance(policy, dict) else None
        if policy.origin.is_prediction or not policy.origin.from_log:
            return None
        steps = int(policy.counters["steps"].max())
        return cls(policy.origin.identity, policy.algorithm, policy.gamma, policy.seed, steps, policy.origin.sketch)

    def to_text(self) -> str:
        return json.dumps(asdict(self) | {"algorithm": algorithms.pack(self.algorithm)})

    @classmethod
    def from_text(cls, text: str) -> TrainingRecord:
        fields = json.loads(text)
        return cls(**fields | {"algorithm": algorithms.unpack(fields["algorithm"])})
