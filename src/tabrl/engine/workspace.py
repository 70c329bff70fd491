"""Where one thread works on some runs, in order. They share its episode log, and take turns with its buffer."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..core.codes import EPISODE, NONE
from ..jit.entry import entry_point
from ..results.checkpoint import BUFFER, BUFFERED
from ..results.history import Piece
from ..rules.interfaces import UNLIMITED
from .memory import RunMemory

LOGGED = "run.logged"
LARGEST_PAGE = 2**20  # episodes


class Workspace:
    def __init__(self, memory: RunMemory, runs: range) -> None:
        self.memory, self.runs, self.at = memory, runs, runs.start
        self.pages: list[NDArray[Any]] = []  # the episode log's full pages
        self._episodes_before = memory["run.episodes"][runs.start : runs.stop].copy()
        self._page = np.empty(0, EPISODE)
        self._buffer = np.empty(0, memory.buffer_type)
        memory[LOGGED][runs.start : runs.stop] = 0

    def seat(self, run: int) -> None:
        """Turn to `run`, and lay out its buffer."""
        logged = self.memory[LOGGED]
        logged[run], self.at = logged[self.at], run
        self._allocate(growing=False)
        if (parked := self.memory.parked.pop(run, None)) is not None:
            self._buffer[: len(parked)] = parked

    def park(self) -> None:
        """Put away the current run's buffer. It must be seated again before it goes on."""
        buffered = self.memory[BUFFERED][self.at]
        if 8 * buffered > len(self._buffer) > 2**16:  # too long to be worth copying
            self.memory.parked[self.at], self._buffer = self._buffer[:buffered], self._buffer[:0].copy()
        elif buffered:
            self.memory.parked[self.at] = self._buffer[:buffered].copy()

    def make_room(self) -> None:
        self._allocate(growing=True)

    def _allocate(self, growing: bool) -> None:
        memory, record, waiting = self.memory, self.memory.records[self.at], slice(self.at, self.runs.stop)
        buffered, headroom = record[BUFFERED], record["credit.headroom"]
        if buffered + headroom > len(self._buffer):
            size = max(256, (4 if growing else 1) * buffered + headroom)
            if growing:
                checks.fits_in_memory(f"Remembering over {buffered:,} steps", size * self._buffer.itemsize)
            buffer = np.zeros(size, self._buffer.dtype)
            buffer[: len(self._buffer)], self._buffer = self._buffer, buffer
            memory.point(BUFFER, buffer, waiting)
        if record[LOGGED] + 2 > len(self._page):
            memory.logged += record[LOGGED]
            if growing:  # stop while there is still room to sort the episodes into a result
                what = f"The returns of over {memory.logged:,} episodes"
                checks.fits_in_memory(what, 2.0 * memory.logged * EPISODE.itemsize)
            if record[LOGGED]:
                self.pages.append(self._page[: record[LOGGED]])
            self._page, record[LOGGED] = np.empty(self._next_page(waiting), EPISODE), 0
            memory.point("run.episode_log", self._page, waiting)

    def _next_page(self, runs: slice) -> int:
        """Enough for all the episodes to come, if the budget counts them. Few sizes, so that memory is reused."""
        size, budgets = max(1024, 8 * len(self._page)), self.memory["run.episode_budget"][runs]
        to_come = (budgets - self.memory["run.episodes"][runs]).sum(dtype=float) if budgets[0] < UNLIMITED else 0
        while size < to_come + 2:
            size *= 8
        return min(size, LARGEST_PAGE)

    def episode_log(self) -> Piece:
        """The first run, the number of episodes that each run ended here, and those episodes in order."""
        counts = self.memory["run.episodes"][self.runs.start : self.runs.stop] - self._episodes_before
        return self.runs.start, counts, [*self.pages, self._page[: self.memory[LOGGED][self.at]]]


def in_open_episodes(memory: RunMemory, function: Callable[..., None]) -> RunMemory:
    """The runs after `function` has been called in each unfinished episode. It works on a copy, if there are any."""
    open_runs = np.flatnonzero((memory["run.state"] != NONE) & (memory["run.steps"] > memory["run.began"]))
    if not (memory.job.defers_updates and len(open_runs)):
        return memory
    copy, call = memory.copy(), entry_point(memory.composition, function, nogil=True)
    workspace = Workspace(copy, range(len(copy.records)))
    for run in open_runs.tolist():
        workspace.seat(run)
        call(copy.address(run))
    return copy
