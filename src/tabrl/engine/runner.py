"""Carries out a job: some runs, which can be advanced, read and resumed."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algorithms.purpose import Learned
from ..core import checks, progress
from ..core.errors import TabrlError
from ..core.records import column_names
from ..jit.hashing.fingerprint import Match, compare, warn_unchecked
from ..jit.rng import stream_starts
from ..results.checkpoint import BOOKMARK
from ..results.history import History, Piece
from ..results.result import Origin, Result
from ..rules.interfaces import UNLIMITED
from . import diagnostics, loop
from .job import Job
from .memory import RunMemory, bytes_per_run
from .states import states_of
from .stepper import Stepper
from .threads import Threads
from .workspace import Workspace, in_open_episodes


class Runs:
    """The runs numbered `numbers` of a job. They can be advanced, read, and advanced again without changing a bit."""

    def __init__(self, job: Job, seed: int, numbers: range) -> None:
        self.seed, self.numbers, self.seconds, sizes = seed, numbers, 0.0, job.sizes
        # The runs' own memory, a copy on which to close their episodes, and the result's arrays.
        own = bytes_per_run(job) * (2.0 if job.defers_updates else 1.0)
        needed = len(numbers) * (own + 16 * max(sizes["entry"], sizes["weight"]) + 16 * sizes["state"])
        checks.fits_in_memory(f"{len(numbers):,} runs with {sizes['entry']:,} table entries each", needed)
        self.memory = RunMemory(job, seed, numbers)
        self.states = states_of(self.memory)
        self._take_known_rewards()
        if job.algorithm.level is None:
            self.memory.refresh()
        self.pieces: list[Piece] = []
        self.notes = dict(job.notes)
        self.earnings: list[Any] = []  # each run's steps and reward so far, at some points in its first episode
        self.intact = True  # False once a rule has raised in the middle of a step
        self._bookmarks: dict[int, bytes] = {}
        self._in_place: int | None = None  # the run at whose bookmark a stepped environment stands

    @property
    def job(self) -> Job:
        return self.memory.job

    @property
    def steps(self) -> NDArray[np.int64]:
        return self.memory["run.steps"]

    def _take_known_rewards(self) -> None:
        for name, size in self.job.task.known_rewards().items():
            np.maximum(self.memory[f"run.{name}"], size, out=self.memory[f"run.{name}"])

    def restore(self, result: Result) -> None:
        """Go on from `result`, under this job's settings."""
        job, origin = self.job, result.origin
        match = compare(job.identity, origin.identity)
        alike = self.states.matches(result) and match is not Match.CHANGED and origin.horizon == job.task.horizon
        alike = alike and origin.how.partition(":")[0] == job.task.how.partition(":")[0]
        if not alike or set(job.composition.saved) - set(result.checkpoint):
            raise TabrlError(
                f"This result cannot be resumed here: it came from another source or policy, {origin.source}."
            )
        if match is Match.UNKNOWN:
            warn_unchecked("the policy")
        self.states.restore(result)
        self._take_known_rewards()
        self._bookmarks = dict(enumerate(result.checkpoint.get(BOOKMARK, ())))
        self.earnings = list(result.arrays.get("earnings", np.zeros((0, 0))).swapaxes(0, 1))
        self.pieces, self.seconds = list(result.history.pieces), result.seconds

    def mark_earnings(self, mark: int, runs: NDArray[np.bool_]) -> None:
        if self.job.may_never_end and not self.memory["run.episodes"].any():
            now = np.column_stack([self.steps, self.memory["run.total"]])
            self.earnings[mark : mark + 1] = [np.where(runs[:, None], now, *self.earnings[mark : mark + 1] or [now])]

    def spent(self) -> NDArray[np.int64]:
        """How much each run has done, in what the budget counts: episodes, or else steps."""
        return self.memory[f"run.{self.job.budget.clock}s"]

    def allow(self, total: Any, more_steps: int = UNLIMITED) -> None:
        """Let each run go on until it has `spent` this much, or has taken `more_steps`."""
        budgets = {"step": UNLIMITED, "episode": UNLIMITED, self.job.budget.clock: total}
        self.memory["run.episode_budget"][:] = budgets["episode"]
        self.memory["run.step_budget"][:] = np.minimum(budgets["step"], self.steps + more_steps)

    def advance(self, workers: int | None = 1, show_progress: bool | None = False, stop: Any = None) -> None:
        """Do all that is allowed, unless the event `stop` is set. If this raises, what was learned can be read."""
        job, before = self.job, self.spent().sum(dtype=float)
        to_do = max(1.0, self.memory[f"run.{job.budget.clock}_budget"].sum(dtype=float) - before)
        if job.task.in_python:
            Stepper.compile(job.composition)
        threads = None if job.task.in_python else Threads(self.memory, self.states, self.pieces, to_do)
        began, n_pieces = time.perf_counter(), len(self.pieces)
        if not n_pieces:  # a study takes the pages away as it goes
            self.memory.logged = 0
        try:
            with progress.bar(job.task.name, lambda: (self.spent().sum(dtype=float) - before) / to_do, show_progress):
                if threads is None:
                    self._step_from_python()
                else:
                    threads.run(workers, stop)
        finally:
            self.intact &= threads is None or threads.intact
            self.seconds += time.perf_counter() - began
            self.pieces[n_pieces:] = sorted(self.pieces[n_pieces:], key=lambda piece: piece[0])

    def _step_from_python(self) -> None:
        seeds = stream_starts(self.seed, self.numbers, 1)[0] >> np.uint64(33)
        for run in np.flatnonzero(~self.memory.finished()).tolist():
            workspace = Workspace(self.memory, range(run, run + 1))
            workspace.seat(run)
            stepper = Stepper(workspace, self.states.locator(run), int(seeds[run]), self._bookmarks.get(run, b""))
            try:
                if self._in_place != run:
                    stepper.rewind()
                self._in_place = None
                stepper.run()
                self._in_place = run
            finally:
                workspace.park()
                self.pieces.append(workspace.episode_log())
                self._bookmarks[run] = stepper.bookmark()
                if not stepper.exact:
                    self.notes["resumed"] = "with a new episode: the environment does not repeat itself from its seed"

    def closed(self) -> RunMemory:
        """The runs with their pending updates made, on a copy if there are any."""
        return in_open_episodes(self.memory, loop.close)

    def result(
        self, *, single: bool = False, check: bool = True, read: RunMemory | None = None, learned: Learned | None = None
    ) -> Result:
        """What has been learned, from `read` or else with episodes closed. Values worked out already are `learned`.

        Its checkpoint is this object's own memory, so copy that before advancing and resuming both.
        """
        job, read = self.job, self.closed() if read is None else read
        if check:
            diagnostics.check(read)
        listing = self.states.listing()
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
            from_log=job.purpose.replaying,
            identity=job.identity,
            sketch="" if job.purpose.predicting else job.task.sketch,
            grid=job.task.grid,
            endings=job.task.endings,
            notes=dict(self.notes),
            found=job.task.finds_states and job.task.known is None,
            horizon=job.task.horizon,
            timed=job.purpose.timed and bool((self.memory["world.elapsed"] != self.steps).any()),
            parts=column_names(listing.layout.states, job.task.horizon),
        )
        checkpoint = self.memory.checkpoint() | self.states.checkpoint(listing)
        if self._bookmarks:
            checkpoint[BOOKMARK] = np.array([self._bookmarks.get(run, b"") for run in range(len(self.numbers))], bytes)
        history = History(len(self.numbers), list(self.pieces))
        arrays = diagnostics.read(read, learned or job.algorithm.read(read, job.purpose), listing)
        if self.earnings and not self.memory["run.episodes"].any():
            arrays["earnings"] = np.stack(self.earnings, axis=1)
        return self.states.result_kind(listing.layout, origin, arrays, history, listing.target, checkpoint)
