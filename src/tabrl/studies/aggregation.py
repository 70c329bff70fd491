"""The numbers that a study keeps. Batches are folded in as they come, but always in the order of their runs."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..results.storage import Arrays
from .design import Design


class Moments(NamedTuple):
    """Of some runs, at each checkpoint."""

    n: NDArray[Any]
    total: NDArray[np.float64]
    squares: NDArray[np.float64]  # of the deviations from their mean

    @classmethod
    def of(cls, curves: NDArray[np.float64], present: NDArray[np.bool_] | None) -> Self:
        n = np.full(curves.shape[1], len(curves)) if present is None else present.sum(axis=0)
        total = (curves if present is None else np.where(present, curves, 0)).sum(axis=0)
        deviations = curves - total / n
        if present is not None:
            deviations[~present] = 0
        return cls(n, total, np.einsum("ij,ij->j", deviations, deviations))

    def joined(self, other: Moments) -> Moments:
        """Chan, Golub and LeVeque's update."""
        n = self.n + other.n
        with np.errstate(all="ignore"):
            between = (self.total / self.n - other.total / other.n) ** 2 * self.n * other.n / n
            between[(self.n == 0) | (other.n == 0)] = 0
            return Moments(n, self.total + other.total, self.squares + other.squares + between)


@dataclass
class BatchOutcome:
    """What a batch found, or in `failure` why its values cannot be used."""

    measure: int  # its position in the plan
    row: int
    first: int
    steps: int
    scores: Any = None
    moments: Any = None
    kept: Any = None
    failure: str | None = None
    diverged: bool = False


class RunStatistics:
    """A row for each setting, and a last one for the best setting's fresh runs."""

    def __init__(self, design: Design, arrays: Arrays | None = None, failures: list[str | None] | None = None) -> None:
        rows = len(design.labels) + 1
        points = len(design.checkpoints)
        forms: dict[str, Any] = {
            "done": ((rows,), 0),
            "steps": ((rows,), 0),
            "diverged": ((rows,), False),
            "scores": ((rows, design.runs), np.nan),
            "moments": ((rows, len(Moments._fields), points), 0.0),
            "kept": ((rows, design.keep, points), np.nan),
        }
        if arrays is None:
            size = 8.0 * rows * (2 * design.runs + (3 + design.keep) * points)
            checks.fits_in_memory(f"The scores and curves of {rows - 1:,} settings with {design.runs:,} runs", size)
            arrays = {name: np.full(*form) for name, form in forms.items()}
        self.runs = design.runs
        self.arrays = arrays
        self.failures = failures or [None] * rows  # why each row's values cannot be used
        if len(self.failures) != rows or any(arrays[name].shape != shape for name, (shape, _) in forms.items()):
            raise ValueError("its arrays do not match its settings")
        self.done, self.steps, self.diverged, self.scores, self.moments, self.kept = (arrays[name] for name in forms)
        self._early: dict[tuple[int, int], BatchOutcome] = {}

    def finished(self, row: int) -> bool:
        return self.failures[row] is not None or bool(self.done[row] == self.runs)

    def add(self, outcome: BatchOutcome) -> None:
        row = outcome.row
        if not self.finished(row):
            self._early[row, outcome.first] = outcome
        while (due := self._early.pop((row, int(self.done[row])), None)) is not None:
            self._fold(due)

    def _fold(self, outcome: BatchOutcome) -> None:
        row = outcome.row
        first = outcome.first
        self.steps[row] += outcome.steps
        if outcome.failure is not None:  # the mean of the runs that got through would flatter the setting
            self.failures[row] = outcome.failure
            self.diverged[row] = outcome.diverged
            self.done[row] = 0
            self.scores[row] = np.nan
            self.moments[row] = 0
            self.kept[row] = np.nan
            return
        self.done[row] += len(outcome.scores)
        self.scores[row, first : self.done[row]] = outcome.scores
        self.kept[row, first : first + len(outcome.kept)] = outcome.kept
        self.moments[row] = Moments(*self.moments[row]).joined(outcome.moments)
