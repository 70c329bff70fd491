"""Trackers: each reads a batch of runs at its `stops`, and ends with a score and a curve for each run."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..core.errors import TabrlError
from ..engine.runner import Runs
from ..results.history import Chunk, History
from ..results.result import Result

MAX_KEPT_EPISODES = 2**21  # of a batch, for a function to read. Only a batch of one run can have more.
BY_LABEL = (
    "This task finds its states as it goes, so each result that a measure gets lists other states, in another order. "
    "result.q_for(states) and result.v_for(states) read the values by label."
)


class Measurements(NamedTuple):
    scores: Floats  # of each run
    curves: Floats  # (runs, checkpoints)
    present: NDArray[np.bool_] | None = None  # where the curves have a number, if not everywhere


class ReturnTracker:
    """A run's score is its mean return. Its curve has the mean of the episodes that end between two checkpoints."""

    def __init__(self, runs: Runs, marks: NDArray[np.int64]) -> None:
        self.runs = runs
        self.marks = marks
        self.stops = [int(marks[-1])]
        self.sums: Any = 0.0
        self.counts: Any = 0
        self._read_up_to: Any = 0  # on the budget's clock: where the last episode that was read ended

    def update(self, history: History, spent: int) -> None:
        """Take in the episodes since the last reading."""
        if self.runs.job.budget.unit == "episodes":
            sums, counts = self._by_episode(history, spent)
        else:
            sums, counts = self._by_step(history)
        self.sums = sums if np.ndim(self.sums) == 0 else self.sums + sums
        self.counts = self.counts + counts

    def _by_episode(self, history: History, spent: int) -> tuple[Floats, Any]:
        returns = history.episodes["total"].reshape(history.n_runs, -1)
        counts: Any = np.diff(np.clip(self.marks, self._read_up_to, spent), prepend=self._read_up_to)
        self._read_up_to = spent
        return np.ascontiguousarray(returns) if (counts == 1).all() else _sums(returns, counts), counts

    def _by_step(self, history: History) -> tuple[Floats, Any]:
        episodes = history.episodes
        stop = np.cumsum(history.counts)
        elapsed = np.append(0, np.cumsum(episodes["length"]))
        start = stop - history.counts
        ended = np.searchsorted(elapsed, (elapsed[start] - self._read_up_to)[:, None] + self.marks, "right") - 1
        counts = np.diff(np.clip(ended, start[:, None], stop[:, None]), prepend=start[:, None])
        self._read_up_to += elapsed[stop] - elapsed[start]
        return _sums(episodes["total"], counts.ravel()).reshape(counts.shape), counts

    def measurements(self) -> Measurements:
        scores = self.sums.sum(axis=1) / self.counts.sum(axis=-1)
        curves = self.sums if (self.counts == 1).all() else self.sums / self.counts
        return Measurements(scores, curves, None if self.counts.all() else self.counts > 0)


def _sums(values: Floats, counts: NDArray[np.int64]) -> Floats:
    """Along the last axis, the sums of one stretch after another, of these lengths."""
    sums = np.zeros((*values.shape[:-1], len(counts)))
    filled = counts > 0
    if filled.any():
        sums[..., filled] = np.add.reduceat(values, (np.cumsum(counts) - counts)[filled], axis=-1)
    return sums


class RewardTracker:
    """A run's score is its reward per step. Its curve has the same between two checkpoints."""

    def __init__(self, runs: Runs, marks: NDArray[np.int64]) -> None:
        self.runs = runs
        self.stops = marks.tolist()
        self.returns = np.zeros(len(runs.numbers))
        self.columns: list[Floats] = []

    def update(self, history: History, spent: int) -> None:
        self.returns = self.returns + _sums(history.episodes["total"], history.counts)
        if spent == self.stops[len(self.columns)]:
            self.columns.append(self.reading())

    def reading(self) -> Floats:
        return np.array([self.returns + self.runs.memory.run.episode_return, self.runs.steps])

    def measurements(self) -> Measurements:
        earned, steps = np.stack(self.columns, axis=-1)
        return Measurements(earned[:, -1] / steps[:, -1], np.diff(earned, prepend=0) / np.diff(steps, prepend=0))


class RegretTracker(RewardTracker):
    """How much less a run has earned so far than the `best` policy would: in its finished episodes, or in its time."""

    def __init__(self, runs: Runs, marks: NDArray[np.int64], best: float, per_episode: bool) -> None:
        super().__init__(runs, marks)
        self.best = best
        self.per_episode = per_episode

    def reading(self) -> Floats:
        memory = self.runs.memory
        if self.per_episode:
            return self.best * memory.run.episodes - self.returns
        return self.best * self.runs.elapsed() - self.returns - memory.run.episode_return

    def measurements(self) -> Measurements:
        return Measurements(self.columns[-1], np.column_stack(self.columns))


class _HistorySoFar(History):
    """The chunks that a growing list has now, or None if they were let go. Most measures never look at them."""

    def __init__(self, n_runs: int, growing: list[Chunk] | None) -> None:
        self.n_runs = n_runs
        self._growing = growing
        self._n_chunks = len(growing or ())

    @cached_property
    def chunks(self) -> list[Chunk]:  # type: ignore[override]
        if self._growing is None:
            raise TabrlError(
                f"A measure can read the episodes of runs that have up to {MAX_KEPT_EPISODES:,}, and this one has "
                'more. Use measure="return" with checkpoints, or a smaller budget.'
            )
        return self._growing[: self._n_chunks]


class TableTracker:
    """A run's curve is a function of what it has learned by each checkpoint, and its score is the mean of those."""

    def __init__(self, runs: Runs, marks: NDArray[np.int64], function: Callable[[Result], Any]) -> None:
        self.runs = runs
        self.stops = marks.tolist()
        self.function = function
        self.columns: list[Floats] = []
        self._chunks: list[Chunk] | None = []
        self._n_episodes = 0

    def update(self, history: History, spent: int) -> None:
        self._n_episodes += int(history.counts.sum())
        if self._chunks is None or self._n_episodes > MAX_KEPT_EPISODES:
            self._chunks = None
        else:
            self._chunks += history.chunks
        if spent < self.stops[len(self.columns)]:
            return
        result = self.runs.result(check=False)
        result.history = _HistorySoFar(history.n_runs, self._chunks)
        self.columns.append(read_column(self.function, result))

    def measurements(self) -> Measurements:
        curves = np.column_stack(self.columns)
        return Measurements(curves.mean(axis=1), curves)


def read_column(function: Callable[[Result], Any], result: Result) -> Floats:
    try:
        column = np.array(function(result))
    except (ValueError, IndexError) as error:
        if result.origin.reached_only:
            error.add_note(BY_LABEL)
        raise
    if column.shape != (len(result),) or column.dtype.kind not in "biuf":
        raise TabrlError(
            f"measure must give one number for each run of the result that it gets, here {len(result)}, "
            f"not {column.dtype} of the shape {column.shape}."
        )
    return column.astype(float)
