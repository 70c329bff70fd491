"""Some runs of a job, which can be advanced, read and resumed."""

import threading
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algorithms.problem import Learned, RewardRange
from ..core import checks, progress
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Layout
from ..core.records import column_names
from ..jit.hashing.fingerprint import Match, compare, warn_unchecked
from ..jit.rng import stream_starts
from ..results.checkpoint import REPLAY_STATE
from ..results.convergence import ConvergenceReport
from ..results.history import Chunk, History
from ..results.origin import Origin
from ..results.result import Result
from ..rules.interfaces import UNLIMITED
from ..sources.clock import SemiMarkovTimer
from . import diagnostics, loop
from .job import Job
from .memory import RunMemory, bytes_per_run
from .states import state_index
from .stepper import Stepper
from .threads import Threads
from .workspace import Workspace, in_open_episodes


class Runs:
    """The runs numbered `numbers` of a job. They can be advanced, read, and advanced again without changing a bit."""

    def __init__(self, job: Job, seed: int, numbers: range) -> None:
        _check_memory(job, len(numbers))
        self.seed = seed
        self.numbers = numbers
        self.seconds = 0.0
        self.memory = RunMemory(job, seed, numbers)
        self.steps: NDArray[np.int64] = self.memory.run.steps
        self.index = state_index(self.memory)
        self._take_known_rewards()
        if job.algorithm.uniform_initial is None:
            self.memory.refresh()
        self.chunks: list[Chunk] = []
        self.notes = dict(job.notes)
        self.cumulative_reward: list[Floats] = []  # each run's steps and reward, at some marks in its first episode
        self.intact = True  # False once a rule has raised in the middle of a step
        self.stopped_early = False
        self.logs_iid_episodes_only = False
        self._replay_states: dict[int, bytes] = {}
        self._env_is_at: int | None = None  # the run that a Python environment was last stepped for

    @property
    def job(self) -> Job:
        return self.memory.job

    def _take_known_rewards(self) -> None:
        known = self.job.task.dynamics.known_rewards()
        if (after := self.job.problem.afterstates) is not None and after.listed is not None:
            known = RewardRange(*[np.abs(after.reward).max()] * 3)
        if known is not None:
            loop = self.memory.run
            for seen, size in zip((loop.max_reward, loop.max_cost, loop.max_abs_reward), known, strict=True):
                np.maximum(seen, size, out=seen)

    def restore(self, result: Result) -> None:
        """Go on from `result`, under this job's settings."""
        job = self.job
        origin = result.origin
        match = compare(job.identity, origin.identity)
        same_task = origin.backend is job.task.dynamics.backend and origin.horizon == job.task.clock.horizon
        has_all_fields = result.checkpoint.keys() >= set(job.composition.saved)
        if match is Match.CHANGED or not (same_task and has_all_fields and self.index.matches(result)):
            raise TabrlError(
                f"This result cannot be resumed here: it came from another source or policy, {origin.source}."
            )
        if match is Match.UNKNOWN:
            warn_unchecked("the policy")
        self.index.restore(result)
        self._take_known_rewards()
        self._replay_states = dict(enumerate(result.checkpoint.get(REPLAY_STATE, ())))
        self.cumulative_reward = list(result.counters.get("cumulative_reward", np.zeros((0, 0))).swapaxes(0, 1))
        self.chunks = list(result.history.chunks)
        self.seconds = result.seconds

    def mark_cumulative_reward(self, mark: int, runs: NDArray[np.bool_]) -> None:
        """Note where these runs stand, as their `mark`-th point of a curve."""
        now = np.column_stack([self.steps, self.memory.run.episode_return]).astype(float)
        if mark == len(self.cumulative_reward):
            self.cumulative_reward.append(now)
        else:
            self.cumulative_reward[mark] = np.where(runs[:, None], now, self.cumulative_reward[mark])

    def note_early_stop(self, how: str) -> None:
        self.stopped_early = True
        self.notes["stopped"] = f"{how}; resume goes on from here"

    def spent(self) -> NDArray[np.int64]:
        """How much each run has done, in what the budget counts: episodes, or else steps."""
        return self.memory.run.episodes if self.job.budget.counts_episodes else self.steps

    def budget(self) -> NDArray[np.int64]:
        """How much each run may have `spent`."""
        return self.memory.run.episode_budget if self.job.budget.counts_episodes else self.memory.run.step_budget

    def set_budget(self, total: Any, more_steps: int = UNLIMITED) -> None:
        """Let each run go on until it has `spent` this much, or has taken `more_steps`."""
        counts_episodes = self.job.budget.counts_episodes
        self.memory.run.episode_budget[:] = total if counts_episodes else UNLIMITED
        self.memory.run.step_budget[:] = np.minimum(UNLIMITED if counts_episodes else total, self.steps + more_steps)

    def advance(
        self, workers: int | None = 1, show_progress: bool | None = False, stop: threading.Event | None = None
    ) -> None:
        """Spend the budget, unless `stop` is set. If this raises, what was learned can still be read."""
        job = self.job
        before = self.spent().sum(dtype=float)
        to_do = max(1.0, self.budget().sum(dtype=float) - before)
        if job.task.in_python:
            Stepper.compile(job.composition)
        threads = None if job.task.in_python else Threads(self.memory, self.index, self.chunks, to_do)
        began = time.perf_counter()
        n_chunks = len(self.chunks)
        if not n_chunks:  # a study takes the chunks away as it goes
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
            self.chunks[n_chunks:] = sorted(self.chunks[n_chunks:], key=lambda chunk: chunk[0])

    def _step_from_python(self) -> None:
        seeds = stream_starts(self.seed, self.numbers, 1)[0] >> np.uint64(33)
        for run in np.flatnonzero(~self.memory.finished()).tolist():
            workspace = Workspace(self.memory, range(run, run + 1))
            workspace.attach(run)
            stepper = Stepper(workspace, self.index.row_finder(run), int(seeds[run]), self._replay_states.get(run, b""))
            try:
                if self._env_is_at != run:
                    stepper.replay()
                self._env_is_at = None
                stepper.run()
                self._env_is_at = run
            finally:
                workspace.detach()
                self.chunks.append(workspace.episode_log())
                self._replay_states[run] = stepper.replay_state()
                if not stepper.replayed_exactly:
                    self.notes["resumed"] = "with a new episode: the environment does not repeat itself from its seed"

    def flushed(self) -> RunMemory:
        """The runs with their pending updates made, on a copy if there are any."""
        return in_open_episodes(self.memory, loop.flush_episode)

    def result(
        self,
        *,
        single: bool = False,
        check: bool = True,
        memory: RunMemory | None = None,
        learned: Learned | None = None,
        reports: Sequence[ConvergenceReport] = (),
        is_last: bool = False,
    ) -> Result:
        """What has been learned, read from `memory` or else from the `flushed` runs, unless it is given as `learned`.

        Its checkpoint is this object's own memory, so copy that before advancing and resuming both. If the runs will
        never advance again, so that it `is_last`, its weights are their memory too.
        """
        memory = self.flushed() if memory is None else memory
        if check:
            diagnostics.check(memory)
        learned = learned or self.job.algorithm.read(memory, self.job.problem)
        if learned.weights is not None and not is_last:
            learned = learned._replace(weights=learned.weights.copy())
        policy, checkpoint = self.index.read(memory, learned)
        checkpoint |= self.memory.checkpoint()
        if self._replay_states:
            by_run = [self._replay_states.get(run, b"") for run in range(len(self.numbers))]
            checkpoint[REPLAY_STATE] = np.array(by_run, bytes)
        counters = {"steps": self.steps.copy(), "truncations": self.memory.run.truncations.copy()}
        if learned.gain is not None:
            counters["gain"] = learned.gain.copy()
        if self.cumulative_reward and not self.memory.run.episodes.any():
            counters["cumulative_reward"] = np.stack(self.cumulative_reward, axis=1)
        history = History(len(self.numbers), list(self.chunks))
        return Result(self._origin(single, policy.values.layout), policy, counters, history, checkpoint, reports)

    def _origin(self, single: bool, layout: Layout) -> Origin:
        job = self.job
        task = job.task
        return Origin(
            source=task.name,
            how=task.dynamics.how,
            backend=task.dynamics.backend,
            algorithm=job.algorithm,
            gamma=job.gamma,
            seed=self.seed,
            runs=None if single else len(self.numbers),
            first_run=self.numbers.start,
            unit=job.budget.unit,
            schedule_length=job.budget.span,
            max_steps=job.max_steps,
            horizon=task.clock.horizon,
            seconds=self.seconds,
            is_prediction=job.problem.predicting,
            from_log=job.problem.from_log,
            identity=job.identity,
            sketch="" if job.problem.predicting else task.dynamics.sketch,
            stopped_early=self.stopped_early,
            logs_iid_episodes_only=self.logs_iid_episodes_only,
            reached_only=self.index.lists_reached_only,
            semi_markov=task.clock.semi_markov and self._has_seen_durations(),
            state_columns=task.dynamics.state_columns() or column_names(layout.states, task.clock.horizon),
            grid=task.grid,
            endings=task.endings,
            notes=dict(self.notes),
        )

    def _has_seen_durations(self) -> bool:
        """Short steps and long ones may happen to add up to their number."""
        return bool(((self.elapsed() != self.steps) | (self.memory.of(SemiMarkovTimer).shortest < 1)).any())

    def elapsed(self) -> NDArray[Any]:
        """The time that each run's steps have taken."""
        return self.memory.of(SemiMarkovTimer).elapsed if self.job.problem.semi_markov else self.steps


def _check_memory(job: Job, n_runs: int) -> None:
    """For the runs' own memory, a copy on which to flush their episodes, and the result's arrays."""
    sizes = job.sizes
    own = bytes_per_run(job) * (2.0 if job.defers_updates else 1.0)
    needed = n_runs * (own + 16 * max(sizes["entry"], sizes["weight"]) + 16 * sizes["state"])
    checks.fits_in_memory(f"{n_runs:,} runs with {sizes['entry']:,} table entries each", needed)
