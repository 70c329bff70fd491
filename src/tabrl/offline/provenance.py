"""A record of how a policy was trained, which keeps its training data out of its evaluation."""

import json
from dataclasses import asdict, dataclass

from .. import algorithms
from ..results.decision_tree import DecisionTree, LeafValues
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
    tree: str = ""  # if the policy's states are the leaves of a tree

    @classmethod
    def of(cls, policy: object) -> TrainingRecord | None:
        """Return the policy's record, or None if it was not learned from a log, as a prediction's was not."""
        if not isinstance(policy, Result):
            return getattr(policy, "training", None) if isinstance(policy, dict) else None
        if policy.origin.is_prediction or not policy.origin.from_log:
            return None
        steps = int(policy.counters["steps"].max())
        values = policy.value_function
        tree = values.tree.to_text() if isinstance(values, LeafValues) and values.tree else ""
        origin = policy.origin
        return cls(origin.identity, policy.algorithm, policy.gamma, policy.seed, steps, origin.sketch, tree)

    def to_text(self) -> str:
        return json.dumps(asdict(self) | {"algorithm": algorithms.pack(self.algorithm)})

    @classmethod
    def from_text(cls, text: str) -> TrainingRecord:
        fields = json.loads(text)
        if fields.get("tree"):
            DecisionTree.from_text(fields["tree"])  # which checks it
        return cls(**fields | {"algorithm": algorithms.unpack(fields["algorithm"])})
