"""Takes runs through the compiled loop, on some threads, in slices short enough for Ctrl-C."""

import functools
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from ..core import progress
from ..jit.entry import entry_point
from ..results.history import Chunk
from . import loop
from .memory import RunMemory
from .states import StateIndex
from .workspace import Workspace

SLICE = 0.05  # seconds
# Interleaving two runs gains only on narrow rows and early in learning, and only much work repays the compiling.
SHORT_RUN = {"episode": 1000, "step": 50_000}
WORTH_INTERLEAVING = 50_000  # episodes or steps, of all runs


@functools.cache
def all_cores() -> int:
    import joblib

    return joblib.cpu_count()


class Threads:
    """For one call of `Runs.advance`, which has `to_do` episodes or steps in all. Making it compiles the loop."""

    def __init__(self, memory: RunMemory, index: StateIndex, chunks: list[Chunk], to_do: float) -> None:
        self.memory = memory
        self.index = index
        self.chunks = chunks
        self.n_runs = len(memory.records)
        self.intact = True  # False once a rule has raised in the middle of a step
        job = memory.job
        is_simple = job.problem.width and job.task.table is not None and job.algorithm.cost == 1
        is_short = job.budget.amount <= SHORT_RUN[job.budget.counter]
        self._advance = entry_point(job.composition, loop.advance, int, int, nogil=True)
        self._interleave: Any = None
        if is_simple and is_short and to_do >= WORTH_INTERLEAVING and self.n_runs > 1:
            self._interleave = entry_point(job.composition, loop.advance_interleaved, int, int, int, int, nogil=True)

    def run(self, workers: int | None, cancelled: threading.Event | None) -> None:
        workers = 1 if self.n_runs == 1 else workers or all_cores()
        with progress.deferred_interrupt() as stop:
            while True:
                if workers == 1:
                    self._work(range(self.n_runs), cancelled or stop)
                else:
                    self._share_out(workers, stop)
                if not self.index.grow_if_full():
                    return

    def _share_out(self, workers: int, stop: threading.Event) -> None:
        n_runs = self.n_runs
        n_shares = min(n_runs, 16 * workers)  # more than workers, since runs differ in length
        shares = [range(k * n_runs // n_shares, (k + 1) * n_runs // n_shares) for k in range(n_shares)]
        with ThreadPoolExecutor(min(workers, n_runs)) as pool:
            work = [pool.submit(self._work, share, stop) for share in shares]
            try:
                while not all(future.done() for future in work):  # short waits, or Windows would miss Ctrl-C
                    for future in wait(work, SLICE, "FIRST_EXCEPTION").done:
                        future.result()
            except BaseException:
                stop.set()
                raise
        for future in work:
            future.result()

    def _work(self, runs: range, stop: threading.Event) -> None:
        job = self.memory.job
        steps = self.memory.run.steps
        half = len(runs) // 2 if self._interleave else 0
        workspaces = [Workspace(self.memory, share) for share in (runs[:half], runs[half:]) if share]
        quota = 1 + 2**22 // (len(job.task.layout.actions) * job.algorithm.cost + 32)
        for workspace in workspaces:
            workspace.attach(workspace.runs.start)
        busy = workspaces
        try:
            while busy and not stop.is_set():
                began = time.perf_counter()
                run = busy[0].at
                steps_before = steps[run]
                try:
                    self._take_steps(busy, quota)
                except Exception:
                    self.intact = False
                    raise
                seconds = time.perf_counter() - began
                if seconds > SLICE or busy[0].at > run or steps[run] - steps_before == quota:
                    quota = max(1, min(int(quota * min(8, SLICE / max(seconds, 1e-9))), 2**24))
                busy = [workspace for workspace in busy if self._handle_stop(workspace)]
        finally:
            for workspace in workspaces:
                workspace.detach()
                self.chunks.append(workspace.episode_log())

    def _take_steps(self, workspaces: list[Workspace], quota: int) -> None:
        first = workspaces[0]
        last = workspaces[-1]
        at = first.at
        address = self.memory.address(at)
        n_left = first.runs.stop - at
        if first is last:
            first.at += self._advance(address, n_left, quota)
        else:
            reached = self._interleave(address, n_left, last.at - at, last.runs.stop - at, quota)
            first.at, last.at = (at + distance for distance in reached)

    def _handle_stop(self, workspace: Workspace) -> bool:
        """Do what its run has stopped for. Gives whether it can go on."""
        if self.memory.run.needs_python[workspace.at]:
            return self.index.handle_stop(workspace.at)
        if not self.memory.finished(workspace.at):
            workspace.make_room()
        elif workspace.at + 1 == workspace.runs.stop:
            return False
        else:
            workspace.detach()
            workspace.attach(workspace.at + 1)
        return True
