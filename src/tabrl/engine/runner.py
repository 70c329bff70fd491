"""Carries out a job: some runs, on some threads, in slices short enough for Ctrl-C."""

import functools
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from ..core import checks, progress
from ..core.codes import NONE
from ..core.errors import TabrlError
from ..jit.parts import compose, entry_point
from ..jit.rng import stream_starts
from ..results.history import History, Piece
from ..results.result import Origin, Result
from ..rules import loop
from ..rules.run import Run
from ..sources.replay import ReplayTask
from ..sources.stepped import SteppedTask
from . import diagnostics
from .job import UNLIMITED, Job, cost
from .memory import RunMemory, Workspace, bytes_per_run
from .stepper import Stepper

SLICE = 0.05  # seconds


@functools.cache
def all_cores() -> int:
    import joblib

    return joblib.cpu_count()


class Runs:
    """The runs numbered `numbers` of a job. They can be advanced, read, and advanced again without changing a bit."""

    def __init__(self, job: Job, seed: int, numbers: range) -> None:
        self.job, self.seed, self.numbers, self.seconds = job, seed, numbers, 0.0
        self.parts, sizes = job.recipe.parts, job.sizes
        composed: Any = compose(self.parts).cls
        self._defers_updates = composed.close is not Run.close or composed.settle is not Run.settle
        # The runs' own memory, a copy on which to close their episodes, and the result's arrays.
        own = bytes_per_run(self.parts, sizes) * (1.0 + self._defers_updates)
        needed = len(numbers) * (own + 16 * sizes["entry"] + 16 * sizes["state"])
        checks.fits_in_memory(f"{len(numbers):,} runs with {sizes['entry']:,} table entries each", needed)
        self.machine = RunMemory(self.parts, sizes, job.recipe.values, seed, numbers)
        self.machine.set({"step_budget": UNLIMITED, "episode_budget": UNLIMITED})
        self.pieces: list[Piece] = []
        self.notes = dict(job.notes)
        self._bookmarks: dict[int, bytes] = {}
        self._in_place: int | None = None  # the run at whose bookmark a stepped environment stands

    def restore(self, result: Result) -> None:
        """Go on from `result`, under this job's settings."""
        missing = {*self.machine.composition.scalars, *self.machine.own} - set(result.memory)
        if missing or result.layout != self.job.task.layout or result.origin.identity != self.job.identity:
            raise TabrlError(
                f"This result cannot be resumed here: it came from another source or policy, {result.origin.source}."
            )
        self.machine.restore(result.memory)
        values = self.job.recipe.values
        for name in ("largest_gain", "largest_loss", "largest_reward"):
            values = values | {name: np.maximum(values.get(name, 0), result.memory[name])}
        self.machine.set(values)
        self._bookmarks = dict(enumerate(result.memory["bookmark"])) if "bookmark" in result.memory else {}
        self.pieces, self.seconds = list(result.history.pieces), result.seconds

    def spent(self) -> Any:
        """How much each run has done, in what the budget counts: episodes, or else steps."""
        return self.machine.records[f"{self.job.budget.clock}s"]

    def allow(self, total: Any) -> None:
        """Let each run go on until it has `spent` this much."""
        self.machine.set(
            {"step_budget": UNLIMITED, "episode_budget": UNLIMITED, f"{self.job.budget.clock}_budget": total}
        )

    def advance(self, workers: int | None = 1, show_progress: bool | None = False, stop: Any = None) -> None:
        """Do all that is allowed, unless the event `stop` is set. If this raises, what was learned can be read."""
        before = self.spent().sum(dtype=float)
        to_do = max(1.0, self.machine.records[f"{self.job.budget.clock}_budget"].sum(dtype=float) - before)
        stepped = isinstance(self.job.task, SteppedTask)
        kernel = None if stepped else entry_point(self.parts, loop.advance, int, int, nogil=True)
        if stepped:
            Stepper.compile(self.parts)
        began, n_pieces = time.perf_counter(), len(self.pieces)
        self.machine.journaled *= n_pieces > 0  # a study takes the pages away as it goes
        try:
            with progress.bar(
                self.job.task.name, lambda: (self.spent().sum(dtype=float) - before) / to_do, show_progress
            ):
                if stepped:
                    self._step_from_python()
                else:
                    self._share_out(kernel, 1 if len(self.numbers) == 1 else workers or all_cores(), stop)
        finally:
            self.seconds += time.perf_counter() - began
            self.pieces[n_pieces:] = sorted(self.pieces[n_pieces:], key=lambda piece: piece[0])

    def _share_out(self, kernel: Any, workers: int, called_off: threading.Event | None) -> None:
        n_runs = len(self.numbers)
        with progress.deferred_interrupt() as stop:
            if workers == 1:
                self._work(kernel, range(n_runs), called_off or stop)
                return
            n_shares = min(n_runs, 16 * workers)  # more than workers, since runs differ in length
            shares = [range(k * n_runs // n_shares, (k + 1) * n_runs // n_shares) for k in range(n_shares)]
            with ThreadPoolExecutor(min(workers, n_runs)) as pool:
                work = [pool.submit(self._work, kernel, share, stop) for share in shares]
                try:
                    while not all(future.done() for future in work):  # short waits, or Windows would miss Ctrl-C
                        for future in wait(work, SLICE, "FIRST_EXCEPTION").done:
                            future.result()
                finally:
                    stop.set()
            for future in work:
                future.result()

    def _work(self, kernel: Any, runs: range, stop: threading.Event) -> None:
        machine, desk = self.machine, Workspace(self.machine, runs)
        quota = 1 + 2**22 // (len(self.job.task.layout.actions) * cost(self.job.algorithm) + 32)
        desk.seat(runs.start)
        try:
            while not stop.is_set():
                began, steps = time.perf_counter(), machine.records["steps"][desk.at]
                reached = desk.at + kernel(machine.address(desk.at), runs.stop - desk.at, quota)
                took, moved, desk.at = time.perf_counter() - began, reached > desk.at, reached
                record = machine.records[reached]
                if took > SLICE or moved or record["steps"] - steps == quota:
                    quota = max(1, min(int(quota * min(8, SLICE / max(took, 1e-9))), 2**24))
                if "fault" in machine.composition.scalars and record["fault"]:
                    record["fault"] = 0
                    raise self.job.task.explain_fault(record["last_action"], machine.own["memory"][reached])
                if record["steps"] < record["step_budget"] and record["episodes"] < record["episode_budget"]:
                    desk.make_room()
                elif reached + 1 == runs.stop:
                    return
                else:
                    desk.park()
                    desk.seat(reached + 1)
        finally:
            desk.park()
            self.pieces.append(desk.journal())

    def _step_from_python(self) -> None:
        task, seeds = self.job.task, stream_starts(self.seed, self.numbers, 1)[0] >> np.uint64(33)
        assert isinstance(task, SteppedTask)
        for run in np.flatnonzero(~self.machine.finished()).tolist():
            desk = Workspace(self.machine, range(run, run + 1))
            desk.seat(run)
            stepper = Stepper(task, desk, int(seeds[run]), self._bookmarks.get(run, b""))
            try:
                if self._in_place != run:
                    stepper.rewind()
                self._in_place = None
                stepper.run()
                self._in_place = run
            finally:
                desk.park()
                self.pieces.append(desk.journal())
                self._bookmarks[run] = stepper.bookmark()
                if not stepper.exact:
                    self.notes["resumed"] = "with a new episode: the environment does not repeat itself from its seed"

    def closed(self) -> RunMemory:
        """The runs with their pending updates made, on a copy if there are any."""
        if not self._defers_updates or (self.machine.records["state"] == NONE).all():
            return self.machine
        copy = RunMemory(self.parts, self.job.sizes, self.job.recipe.values, self.seed, self.numbers)
        copy.restore(self.machine.memory())
        copy.close_episodes()
        return copy

    def result(self, *, single: bool = False, check: bool = True) -> Result:
        """What has been learned. Its `memory` is this object's own, so copy that before advancing and resuming both."""
        job, closed = self.job, self.closed()
        if check:
            diagnostics.check(job, closed)
        origin = Origin(
            source=job.task.name,
            how=job.task.how,
            algorithm=job.algorithm,
            gamma=job.gamma,
            seed=self.seed,
            runs=None if single else len(self.numbers),
            first_run=self.numbers.start,
            unit=job.budget.unit,
            span=job.budget.span,
            max_steps=job.max_steps,
            seconds=self.seconds,
            from_log=isinstance(job.task, ReplayTask),
            identity=job.identity,
            grid=job.task.grid,
            notes=dict(self.notes),
        )
        memory = self.machine.memory()
        if isinstance(job.task, SteppedTask):
            memory["bookmark"] = np.array([self._bookmarks.get(run, b"") for run in range(len(self.numbers))], bytes)
        history = History(len(self.numbers), list(self.pieces))
        target = None if job.target is None else job.target.probability
        return Result(job.task.layout, origin, diagnostics.read(job, closed), history, target, memory)
