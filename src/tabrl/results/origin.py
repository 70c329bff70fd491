"""How a result came about."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

from .. import algorithms
from ..core.backend import Backend


@dataclass(frozen=True, kw_only=True)
class Origin:
    """`source`, `how` and `notes` are for display, and nothing depends on their wording."""

    source: str
    how: str
    backend: Backend
    algorithm: Any
    gamma: float | str
    seed: int
    runs: int | None = None
    first_run: int = 0
    unit: str = "steps"  # of the budget: "steps", "episodes" or "passes"
    schedule_length: tuple[int, str] | None = None  # the count and the unit over which `Linear(over=None)` decays
    max_steps: int | None = None
    horizon: int | None = None
    seconds: float = 0.0
    is_prediction: bool = False  # whether its policy was given, and not learned
    from_log: bool = False
    identity: str = ""  # of the task and the policies, which a resumed run must share
    sketch: str = ""  # by which a log that overlaps the one learned from is recognised
    stopped_early: bool = False  # by Ctrl-C, an error or the callback, with some of its budget left
    logs_iid_episodes_only: bool = False  # whether later episodes only explored, and so were not logged
    reached_only: bool = False  # whether it lists only the states that were reached
    semi_markov: bool = False  # whether steps differed in their durations
    state_columns: list[str] | None = None
    grid: Any = None
    endings: Any = ()
    notes: dict[str, str] = field(default_factory=dict)  # more lines for the summary

    def pack(self) -> dict[str, Any]:
        packed = {one.name: getattr(self, one.name) for one in fields(self)}
        return packed | {"algorithm": algorithms.pack(self.algorithm)}

    @classmethod
    def unpack(cls, metadata: dict[str, Any]) -> Self:
        packed = {one.name: metadata[one.name] for one in fields(cls)}
        packed["algorithm"] = algorithms.unpack(packed["algorithm"])
        packed["backend"] = Backend(packed["backend"])
        return cls(**packed)
