"""What is measured in a run, and when. A measure makes a `Meter` for each batch of runs."""

import itertools
import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..core.errors import TabrlError
from ..engine.job import Job
from ..engine.runner import Runs
from ..results.history import History, Piece
from ..results.result import Result
from ..sources.replay import ReplayTask

MOST_CHECKPOINTS = 100_000
MOST_KEPT_EPISODES = 2**21  # of a batch, for a function to read. Only a batch of one run can have more.
RETURN = "return per episode"
Floats = NDArray[np.float64]


class Readings(NamedTuple):
    scores: Floats  # of each run
    curves: Floats  # (runs, checkpoints)
    present: NDArray[np.bool_] | None = None  # where the curves have a number, if not everywhere


@dataclass(frozen=True)
class Measure:
    name: str
    minimize: bool
    checkpoints: list[int]
    function: Callable[[Result], Any] | None = None  # None for the return, which is read from the episodes

    def meter(self, runs: Runs) -> "ReturnMeter | TableMeter":
        marks = np.array(self.checkpoints) * runs.job.budget.scale
        return ReturnMeter(runs, marks) if self.function is None else TableMeter(runs, marks, self.function)


def choose(measure: Any, checkpoints: Any, minimize: bool | None, job: Job, policy: Any) -> Measure:
    """The measure that was asked for, if it has a meaning for jobs like `job`."""
    task, budget, predicting = job.task, job.budget, job.purpose.predicting
    if callable(measure):
        name, function = getattr(measure, "__name__", "<").replace("_", " "), measure
        name = "measure" if name.startswith("<") else name
    else:
        measure = ("rms" if predicting else "return") if measure is None else measure
        checks.choice("measure", measure, ("return", "value", "rms"))
        if isinstance(task, ReplayTask):
            raise TabrlError(
                "A log has no exact values, and its returns are the same whatever learns from it. "
                "Give measure a function of the result, or use train and evaluate."
            )
        if predicting and measure != "rms":
            raise TabrlError(f'A given policy\'s {measure} is the same whatever learns about it. Use measure="rms".')
        name, function = {"return": _return, "value": _value, "rms": _rms}[measure](job, policy)
    minimize = measure == "rms" if minimize is None else checks.choice("minimize", minimize, (False, True))
    if function is not None:
        return Measure(name, minimize, _marks(1 if checkpoints is None else checkpoints, budget.amount, 0), function)
    usual = 1000 if budget.unit == "episodes" else 100
    marks = _marks(usual if checkpoints is None else checkpoints, budget.amount, 1)
    return Measure(name, minimize, marks + [budget.amount] * (marks[-1] < budget.amount))


def _return(job: Job, policy: Any) -> tuple[str, None]:
    endless = job.gamma == "average" or (job.task.table is not None and not job.task.terminates)
    if endless and job.budget.unit == "steps" and (job.max_steps is None or job.max_steps > job.budget.amount):
        raise TabrlError(
            f'{job.task.name} never ends, so it has no return per episode. Use measure="value", or give max_steps.'
        )
    return RETURN, None


def _value(job: Job, policy: Any) -> tuple[str, Any]:
    from ..api.solving import known_table, start_values

    known_table(job.task)
    return "value of the greedy policy", partial(start_values, job.task)


def _rms(job: Job, policy: Any) -> tuple[str, Any]:
    from ..api.comparing import rms_errors
    from ..api.solving import true_values

    if not job.purpose.predicting:
        raise TabrlError('measure="rms" is the error of a prediction. Give policy, or use measure="value".')
    if job.gamma == "average":
        raise TabrlError('With gamma="average", values are fixed only up to a constant, so they have no RMS error.')
    return "RMS error", partial(rms_errors, job.task, exact_v=true_values(job.task, job.gamma, policy).v)


def _marks(checkpoints: Any, budget: int, lowest: int) -> list[int]:
    """A number of evenly spaced checkpoints, or a list of them."""
    if isinstance(checkpoints, numbers.Real | str) or not isinstance(checkpoints, Iterable):
        points = min(checks.count("checkpoints", checkpoints, 1, MOST_CHECKPOINTS), budget)
        return [-(-k * budget // points) for k in range(1, points + 1)]
    listed = list(itertools.islice(checkpoints, MOST_CHECKPOINTS + 1))
    checks.count("The number of checkpoints", len(listed), 1, MOST_CHECKPOINTS)
    return sorted({checks.count("Each checkpoint", mark, lowest, budget) for mark in listed})


class ReturnMeter:
    """A run's score is its mean return. Its curve has the mean of the episodes that end between two checkpoints."""

    def __init__(self, runs: Runs, marks: NDArray[np.int64]) -> None:
        self.runs, self.marks, self.stops = runs, marks, [int(marks[-1])]
        self.sums: Any = 0.0
        self.counts: Any = 0
        self._read_up_to: Any = 0  # on the budget's clock: where the last episode that was read ended

    def read(self, history: History, spent: int) -> None:
        """Take in the episodes since the last reading."""
        if self.runs.job.budget.unit == "episodes":
            sums, counts = self._by_episode(history, spent)
        else:
            sums, counts = self._by_step(history)
        self.sums, self.counts = sums if np.ndim(self.sums) == 0 else self.sums + sums, self.counts + counts

    def _by_episode(self, history: History, spent: int) -> tuple[Floats, Any]:
        returns = history.episodes["total"].reshape(history.n_runs, -1)
        counts: Any = np.diff(np.clip(self.marks, self._read_up_to, spent), prepend=self._read_up_to)
        self._read_up_to = spent
        return np.ascontiguousarray(returns) if (counts == 1).all() else _sums(returns, counts), counts

    def _by_step(self, history: History) -> tuple[Floats, Any]:
        episodes, stop = history.episodes, np.cumsum(history.counts)
        elapsed, start = np.append(0, np.cumsum(episodes["length"])), stop - history.counts
        ended = np.searchsorted(elapsed, (elapsed[start] - self._read_up_to)[:, None] + self.marks, "right") - 1
        counts = np.diff(np.clip(ended, start[:, None], stop[:, None]), prepend=start[:, None])
        self._read_up_to += elapsed[stop] - elapsed[start]
        return _sums(episodes["total"], counts.ravel()).reshape(counts.shape), counts

    def readings(self) -> Readings:
        scores = self.sums.sum(axis=1) / self.counts.sum(axis=-1)
        curves = self.sums if (self.counts == 1).all() else self.sums / self.counts
        return Readings(scores, curves, None if self.counts.all() else self.counts > 0)


def _sums(values: Floats, counts: NDArray[np.int64]) -> Floats:
    """Along the last axis, the sums of one stretch after another, of these lengths."""
    sums, filled = np.zeros((*values.shape[:-1], len(counts))), counts > 0
    if filled.any():
        sums[..., filled] = np.add.reduceat(values, (np.cumsum(counts) - counts)[filled], axis=-1)
    return sums


class _HistorySoFar(History):
    """The pieces that a growing list has now, or None if they were let go. Most measures never look at them."""

    def __init__(self, n_runs: int, growing: list[Piece] | None) -> None:
        self.n_runs, self._growing, self._n_pieces = n_runs, growing, len(growing or ())

    @cached_property
    def pieces(self) -> list[Piece]:  # type: ignore[override]
        if self._growing is None:
            raise TabrlError(
                f"A measure can read the episodes of runs that have up to {MOST_KEPT_EPISODES:,}, and this one has "
                'more. Use measure="return" with checkpoints, or a smaller budget.'
            )
        return self._growing[: self._n_pieces]


class TableMeter:
    """A run's curve is a function of what it has learned by each checkpoint, and its score is the mean of those."""

    def __init__(self, runs: Runs, marks: NDArray[np.int64], function: Callable[[Result], Any]) -> None:
        self.runs, self.stops, self.function = runs, marks.tolist(), function
        self.columns: list[Floats] = []
        self._pieces: list[Piece] | None = []
        self._n_episodes = 0

    def read(self, history: History, spent: int) -> None:
        self._n_episodes += len(history.episodes)
        if self._pieces is None or self._n_episodes > MOST_KEPT_EPISODES:
            self._pieces = None
        else:
            self._pieces += history.pieces
        if spent < self.stops[len(self.columns)]:
            return
        result = self.runs.result(check=False)
        result.history = _HistorySoFar(history.n_runs, self._pieces)
        column = np.array(self.function(result))
        if column.shape != (history.n_runs,) or column.dtype.kind not in "biuf":
            raise TabrlError(
                f"measure must give one number for each run of the result that it gets, here {history.n_runs}, "
                f"not {column.dtype} of the shape {column.shape}."
            )
        self.columns.append(column.astype(float))

    def readings(self) -> Readings:
        curves = np.column_stack(self.columns)
        return Readings(curves.mean(axis=1), curves)
