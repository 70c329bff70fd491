"""What a study asked for: all that decides its numbers."""

from dataclasses import dataclass, fields
from typing import Any, Self

from .. import algorithms
from ..algorithms import Algorithm


@dataclass(frozen=True)
class Design:
    source: str
    how: str
    labels: list[str]
    algorithms: list[Algorithm]
    gamma: float | str
    unit: str  # of the budget and the checkpoints: "episodes", "steps" or "passes"
    budget: int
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

    def difference_from(self, stored: "Design") -> str | None:
        """In words, the first thing that `stored` has otherwise."""
        mine, theirs = self.pack(), stored.pack()
        if len(self.algorithms) == len(stored.algorithms) and all(
            map(algorithms.same, self.algorithms, stored.algorithms)
        ):
            del mine["algorithms"], mine["labels"]
        for name in (name for name in mine if mine[name] != theirs[name]):
            if name == "fingerprint":
                return "its table, simulator, policy or measure was not the same as this one"
            if isinstance(mine[name], list):
                return f"it has other {'settings' if name == 'labels' else name}"
            return f"it has {name}={theirs[name]!r}, not {mine[name]!r}"
        return None
