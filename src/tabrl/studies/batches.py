"""Carries out some runs of one setting, and boils them down to a few numbers."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..core.errors import DivergedError, TabrlError
from ..engine import diagnostics
from ..engine.runner import Runs
from ..results.history import History
from .plan import MOST_UNREAD, Plan
from .tally import Moments, Outcome

SLICE = 2**30  # of work between pauses, where a step costs as much as 32 table entries


class Share(NamedTuple):
    row: int  # of the tally
    setting: int
    numbers: range  # of its runs
    first: int  # how many runs of the row come before it
    keep: int  # how many of its runs' own curves are wanted


@dataclass
class Watch:
    """Lets the caller follow and stop the batches of its own process."""

    stop: threading.Event = field(default_factory=threading.Event)
    under_way: dict[tuple[int, int], float] = field(default_factory=dict)  # runs' worth of work, by row and first
    _busy: set[int] = field(default_factory=set)  # threads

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


def run(plan: Plan, batch: Share, watch: Watch) -> Outcome:
    with watch.working():
        return _measure(plan, batch, watch)


def _measure(plan: Plan, batch: Share, watch: Watch) -> Outcome:
    job = plan.job(batch.setting)
    runs = Runs(job, plan.request.seed, batch.numbers)
    meter, n_runs, spent = plan.measure.meter(runs), len(batch.numbers), 0
    stretch = max(1, MOST_UNREAD[job.budget.clock] // n_runs)
    pause = max(1, SLICE // (n_runs * job.algorithm.cost * (32 + len(job.task.layout.actions))))
    for stop in meter.stops:
        for goal in [*range(spent + stretch, stop, stretch), stop]:
            while runs.spent().min() < goal:
                _advance(runs, goal, pause, watch.stop)
                watch.check()
                watch.under_way[batch.row, batch.first] = runs.spent().sum() / meter.stops[-1]
                # A run that has diverged may take the longest episodes allowed, so it is not left to finish.
                if runs.spent().min() < goal and diagnostics.diverged(runs.closed()).any():
                    return _refusal(batch, runs)  # type: ignore[return-value]
            if goal == meter.stops[-1] and (refusal := _refusal(batch, runs)):
                return refusal
            history, runs.pieces = History(n_runs, runs.pieces), []
            with np.errstate(all="ignore"):
                meter.read(history, goal)
        spent = stop
    with np.errstate(all="ignore"):
        scores, curves, present = meter.readings()
        return Outcome(
            batch.row, batch.first, _steps(runs), scores, Moments.of(curves, present), curves[: batch.keep].copy()
        )


def _advance(runs: Runs, goal: int, most_steps: int, stop: threading.Event) -> None:
    runs.allow(goal, most_steps)
    # Only the main thread sees Ctrl-C for itself.
    runs.advance(stop=None if threading.current_thread() is threading.main_thread() else stop)


def _refusal(batch: Share, runs: Runs) -> Outcome | None:
    """The reason that `train` would give for refusing these runs' values, if there is one."""
    try:
        diagnostics.check(runs.closed())
    except TabrlError as error:
        note = f"Among runs {batch.numbers[0]:,} to {batch.numbers[-1]:,}: {error}"
        return Outcome(batch.row, batch.first, _steps(runs), note=note, diverged=isinstance(error, DivergedError))
    return None


def _steps(runs: Runs) -> int:
    return int(runs.steps.sum())
