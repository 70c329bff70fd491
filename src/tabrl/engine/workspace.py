"""Where one thread works on some runs, in order. They share its episode log, and take turns with its buffer."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..core.codes import EPISODE, NONE
from ..jit.entry import entry_point
from ..results.checkpoint import BUFFER
from ..results.history import Chunk
from ..rules.interfaces import UNLIMITED
from .memory import RunMemory

LARGEST_PAGE = 2**20  # episodes


class Workspace:
    def __init__(self, memory: RunMemory, runs: range) -> None:
        self.memory = memory
        self.runs = runs
        self.at = runs.start  # the current run
        self.pages: list[NDArray[Any]] = []  # the episode log's full pages
        self._logged = memory.run.logged
        self._buffered = memory.learner.buffered
        self._episodes_before = memory.run.episodes[runs.start : runs.stop].copy()
        self._page = np.empty(0, EPISODE)
        self._buffer = np.empty(0, memory.buffer_type)
        self._logged[runs.start : runs.stop] = 0

    def attach(self, run: int) -> None:
        """Make `run` the current one, and lay out its buffer."""
        self._logged[run] = self._logged[self.at]
        self.at = run
        self._allocate(growing=False)
        if (kept := self.memory.detached.pop(run, None)) is not None:
            self._buffer[: len(kept)] = kept

    def detach(self) -> None:
        """Put away the current run's buffer. It must be attached again before it goes on."""
        buffered = self._buffered[self.at]
        if 8 * buffered > len(self._buffer) > 2**16:  # too long to be worth copying
            self.memory.detached[self.at] = self._buffer[:buffered]
            self._buffer = self._buffer[:0].copy()
        elif buffered:
            self.memory.detached[self.at] = self._buffer[:buffered].copy()

    def make_room(self) -> None:
        self._allocate(growing=True)

    def _allocate(self, growing: bool) -> None:
        memory = self.memory
        waiting = slice(self.at, self.runs.stop)
        buffered = self._buffered[self.at]
        headroom = memory.learner.headroom[self.at]
        if buffered + headroom > len(self._buffer):
            size = max(256, (4 if growing else 1) * buffered + headroom)
            if growing:
                checks.fits_in_memory(f"Remembering over {buffered:,} steps", size * self._buffer.itemsize)
            buffer = np.zeros(size, self._buffer.dtype)
            buffer[: len(self._buffer)] = self._buffer
            self._buffer = buffer
            memory.point(BUFFER, buffer, waiting)
        logged = self._logged[self.at]
        if logged + 2 > len(self._page):
            memory.logged += logged
            if growing:  # stop while there is still room to sort the episodes into a result
                what = f"The returns of over {memory.logged:,} episodes"
                checks.fits_in_memory(what, 2.0 * memory.logged * EPISODE.itemsize)
            if logged:
                self.pages.append(self._page[:logged])
            self._page = np.empty(self._next_page(waiting), EPISODE)
            self._logged[self.at] = 0
            memory.point("run.episode_log", self._page, waiting)

    def _next_page(self, runs: slice) -> int:
        """Enough for all the episodes to come, if the budget counts them. Few sizes, so that memory is reused."""
        size = max(1024, 8 * len(self._page))
        budgets = self.memory.run.episode_budget[runs]
        to_come = (budgets - self.memory.run.episodes[runs]).sum(dtype=float) if budgets[0] < UNLIMITED else 0
        while size < to_come + 2:
            size *= 8
        return min(size, LARGEST_PAGE)

    def episode_log(self) -> Chunk:
        """The first run, the number of episodes that each run ended here, and those episodes in order."""
        counts = self.memory.run.episodes[self.runs.start : self.runs.stop] - self._episodes_before
        return self.runs.start, counts, [*self.pages, self._page[: self._logged[self.at]]]


def in_open_episodes(memory: RunMemory, function: Callable[..., None]) -> RunMemory:
    """The runs after `function` has been called in each unfinished episode. It works on a copy, if there are any."""
    if not memory.job.defers_updates:
        return memory
    open_runs = np.flatnonzero((memory.run.state != NONE) & (memory.run.steps > memory.run.episode_start))
    if not len(open_runs):
        return memory
    copy = memory.copy()
    call = entry_point(memory.composition, function, nogil=True)
    workspace = Workspace(copy, range(len(copy.records)))
    for run in open_runs.tolist():
        workspace.attach(run)
        call(copy.address(run))
    return copy
