"""What a study asked for: all that decides its numbers."""

from dataclasses import dataclass, fields
from typing import Any, Self

from .. import algorithms
from ..algorithms import Algorithm
from ..jit.hashing.fingerprint import Match, compare

OTHER_CODE = "its table, simulator, policy or measure was not the same as this one"


@dataclass(frozen=True)
class Design:
    source: str
    how: str
    labels: list[str]
    algorithms: list[Algorithm]
    gamma: float | str
    unit: str  # of the budget and the checkpoints: "episodes", "steps" or "passes"
    budget: int  # 0 if each setting stops by itself
    max_steps: int | None
    runs: int
    seed: int
    measure: str  # in words
    minimize: bool
    checkpoints: list[int]
    keep: int
    fingerprint: str = ""  # of the task, the policies and the measure; taken only for `out`

    def pack(self) -> dict[str, Any]:
        packed = {field.name: getattr(self, field.name) for field in fields(self)}
        return packed | {"algorithms": [algorithms.pack(one) for one in self.algorithms]}

    @classmethod
    def unpack(cls, metadata: dict[str, Any]) -> Self:
        packed = {field.name: metadata[field.name] for field in fields(cls)}
        packed["algorithms"] = [algorithms.unpack(one) for one in packed["algorithms"]]
        return cls(**packed)

    def difference_from(self, stored: Design) -> str | None:
        """In words, the first thing that `stored` has otherwise."""
        for name in (field.name for field in fields(self) if field.name not in ("labels", "algorithms", "fingerprint")):
            mine, theirs = getattr(self, name), getattr(stored, name)
            if mine != theirs:
                return f"it has other {name}" if isinstance(mine, list) else f"it has {name}={theirs!r}, not {mine!r}"
        if self._compare_algorithms(stored) is Match.CHANGED:
            return "it has other algorithms" if self.labels == stored.labels else "it has other settings"
        if compare(self.fingerprint, stored.fingerprint) is Match.CHANGED:
            return OTHER_CODE
        return None

    def compare_code(self, stored: Design) -> Match:
        return max(self._compare_algorithms(stored), compare(self.fingerprint, stored.fingerprint))

    def _compare_algorithms(self, stored: Design) -> Match:
        if len(self.algorithms) != len(stored.algorithms):
            return Match.CHANGED
        return max(map(algorithms.compare, self.algorithms, stored.algorithms, strict=True))
