"""Carries out some runs of one setting, and boils them down to a few numbers."""

import itertools
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core.codes import Floats
from ..core.errors import DivergedError, RateError, TabrlError
from ..engine import diagnostics
from ..engine.runner import Runs
from ..results.history import History
from .aggregation import BatchOutcome, Moments, RunStatistics
from .plan import MAX_UNREAD, Plan
from .trackers import Measurements, read_column

SLICE = 2**30  # of work between pauses, where a step costs as much as 32 table entries
REPEATED_RUNS = 3


class Share(NamedTuple):
    row: int  # of the stats
    setting: int
    numbers: range  # of its runs
    first: int  # how many runs of the row come before it
    keep: int  # how many of its runs' own curves are wanted
    measures: list[int]  # their positions in the plan


@dataclass
class Watch:
    """Lets the caller follow and stop the batches of its own process."""

    stop: threading.Event = field(default_factory=threading.Event)
    under_way: dict[tuple[int, int], float] = field(default_factory=dict)  # runs' worth of work, by row and first
    _busy: set[int] = field(default_factory=set)  # threads

    def __reduce__(self) -> tuple[object, ...]:
        """Another process gets one of its own."""
        return Watch, ()

    @contextmanager
    def working(self) -> Iterator[None]:
        self._busy.add(threading.get_ident())
        try:
            self.check()
            yield
        finally:
            self._busy.discard(threading.get_ident())

    def check(self) -> None:
        if self.stop.is_set():
            raise Abandoned

    def stop_all(self) -> None:
        """Waits, since a thread that is still in a kernel when Python exits would have its memory freed under it."""
        self.stop.set()
        while self._busy - {threading.get_ident()}:
            time.sleep(0.01)


class Abandoned(Exception):
    """The sweep was stopped, and no one waits for this batch."""


def run(plan: Plan, batch: Share, watch: Watch) -> list[BatchOutcome]:
    """One for each of the batch's measures."""
    with watch.working():
        measure = _measure_online if plan.is_online(batch.setting) else _measure_results
        try:
            return list(measure(plan, batch, watch))
        except RateError as error:  # a sweep is how one finds out which step sizes are too large
            failure: dict[str, Any] = {"failure": str(error), "diverged": True}
            return [BatchOutcome(position, batch.row, batch.first, 0, **failure) for position in batch.measures]


def repeats_stored_runs(plan: Plan, measure: int, stats: RunStatistics) -> bool:
    """Whether each setting's first few runs score again what they did. It checks code that no fingerprint can."""
    for setting in np.flatnonzero(stats.done[:-1]).tolist():
        numbers = range(min(REPEATED_RUNS, stats.done[setting]))
        (outcome,) = run(plan, Share(setting, setting, numbers, 0, 0, [measure]), Watch())
        stored = stats.scores[setting, : len(numbers)]
        if outcome.failure is not None or not np.allclose(outcome.scores, stored, rtol=1e-9, atol=0, equal_nan=True):
            return False
    return True


def _measure_results(plan: Plan, batch: Share, watch: Watch) -> Iterator[BatchOutcome]:
    """A trainer cannot be paused for a reading, so each checkpoint is a run of its own with that budget."""
    measures = {position: plan.measures[position] for position in batch.measures}
    readings: dict[int, list[Floats]] = {position: [] for position in measures}
    steps = 0
    for number in batch.numbers:
        for mark in sorted({mark for measure in measures.values() for mark in measure.checkpoints}):
            try:
                result = plan.learn(batch.setting, number, mark, lambda so_far: watch.stop.is_set())
            except DivergedError as error:
                note = f"In run {number:,}: {error}"
                for position in measures:
                    yield BatchOutcome(position, batch.row, batch.first, steps, failure=note, diverged=True)
                return
            watch.check()
            steps += int(result.steps.sum())
            for position, measure in measures.items():
                if mark in measure.checkpoints:
                    readings[position].append(read_column(measure.function, result))
    for position, columns in readings.items():
        curves = np.reshape(columns, (len(batch.numbers), -1))
        with np.errstate(all="ignore"):
            outcome = _outcome(batch, position, steps, Measurements(curves.mean(axis=1), curves))
        yield outcome


def _measure_online(plan: Plan, batch: Share, watch: Watch) -> Iterator[BatchOutcome]:
    job = plan.job(batch.setting)
    n_runs = len(batch.numbers)
    runs = Runs(job, plan.request.seed, batch.numbers)
    trackers = {position: plan.measures[position].tracker(runs) for position in batch.measures}
    stops = sorted({stop for tracker in trackers.values() for stop in tracker.stops})
    stretch = max(1, MAX_UNREAD[job.budget.counter] // n_runs)
    pause = max(1, SLICE // (n_runs * job.algorithm.cost * (32 + len(job.task.layout.actions))))
    for goal in _goals(stops, stretch):
        while runs.spent().min() < goal:
            _advance(runs, goal, pause, watch.stop)
            watch.check()
            watch.under_way[batch.row, batch.first] = runs.spent().sum() / stops[-1]
            # A run that has diverged may take the longest episodes allowed, so it is not left to finish.
            if runs.spent().min() < goal and diagnostics.diverged(runs.flushed()).any():
                yield from _refusals(batch, runs, trackers)
                return
        ending = [position for position, tracker in trackers.items() if tracker.stops[-1] == goal]
        if ending and (refusals := _refusals(batch, runs, trackers)):
            yield from refusals
            return
        history = History(n_runs, runs.chunks)
        runs.chunks = []
        with np.errstate(all="ignore"):
            for tracker in trackers.values():
                tracker.update(history, goal)
            steps = int(runs.steps.sum())
            outcomes = [_outcome(batch, position, steps, trackers.pop(position).measurements()) for position in ending]
        yield from outcomes


def _goals(stops: list[int], stretch: int) -> Iterator[int]:
    for spent, stop in itertools.pairwise([0, *stops]):
        yield from range(spent + stretch, stop, stretch)
        yield stop


def _advance(runs: Runs, goal: int, most_steps: int, stop: threading.Event) -> None:
    runs.set_budget(goal, most_steps)
    # Only the main thread sees Ctrl-C for itself.
    runs.advance(stop=None if threading.current_thread() is threading.main_thread() else stop)


def _outcome(batch: Share, measure: int, steps: int, measurements: Measurements) -> BatchOutcome:
    scores, curves, present = measurements
    moments = Moments.of(curves, present)
    kept = curves[: batch.keep].copy()
    return BatchOutcome(measure, batch.row, batch.first, steps, scores, moments, kept)


def _refusals(batch: Share, runs: Runs, measures: Iterable[int]) -> list[BatchOutcome]:
    """With the reason that `train` would give for refusing these runs' values, if there is one."""
    try:
        diagnostics.check(runs.flushed())
    except TabrlError as error:
        note = f"Among runs {batch.numbers[0]:,} to {batch.numbers[-1]:,}: {error}"
        steps = int(runs.steps.sum())
        diverged = isinstance(error, DivergedError)
        return [
            BatchOutcome(measure, batch.row, batch.first, steps, failure=note, diverged=diverged)
            for measure in measures
        ]
    return []
