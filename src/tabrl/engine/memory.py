"""The memory of a batch of runs, and the Python end of the calls that work on it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..core.codes import EPISODE, NONE
from ..jit.parts import Parts, compose, entry_point
from ..jit.rng import stream_starts
from ..rules import loop

STREAMS = ("world_stream", "acting_stream", "learning_stream")
Memory = dict[str, NDArray[Any]]


def bytes_per_run(parts: Parts, sizes: Mapping[str, int]) -> int:
    composition = compose(parts)
    arrays = (sizes[own.size] * own.width * composition.arrays[name].itemsize for name, own in composition.own.items())
    return composition.record.itemsize + sum(arrays)


class RunMemory:
    """One record per run, and the arrays that the records point to.

    `values` gives the parts' settings, their shared arrays, and the fills that their own arrays name.
    """

    def __init__(
        self, parts: Parts, sizes: Mapping[str, int], values: Mapping[str, Any], seed: int, runs: range
    ) -> None:
        self.parts, self.composition = parts, compose(parts)
        self.records = np.zeros(len(runs), self.composition.record)
        self.own: Memory = {}
        self.parked: dict[int, NDArray[Any]] = {}  # the notes of the runs that no desk is working on
        self.journaled = 0  # roughly how many episodes are on full pages
        self._shared: Memory = {}
        self._base = self.records.ctypes.data
        for name, start in self.composition.scalars.items():
            if start:
                self.records[name] = start
        for name, counters in zip(STREAMS, stream_starts(seed, runs, len(STREAMS)), strict=True):
            self.records[name] = counters
        self.set(values)
        self.resize(sizes, values)

    def address(self, run: int) -> int:
        return self._base + run * self.records.itemsize

    def set(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            if name in self.composition.scalars:
                self.records[name] = value
            elif name in self.composition.arrays:
                self._shared[name] = np.ascontiguousarray(value, self.composition.arrays[name])
                self.point(name, self._shared[name], slice(None))

    def resize(self, sizes: Mapping[str, int], fills: Mapping[str, Any]) -> None:
        """Allocate each run's own arrays, keeping what they hold already."""
        grown = {}
        for name, own in self.composition.own.items():
            array = np.zeros((len(self.records), sizes[own.size] * own.width), self.composition.arrays[name])
            if own.fill:
                array[:] = fills[own.fill] if isinstance(own.fill, str) else own.fill
            if name in self.own:
                array[:, : self.own[name].shape[1]] = self.own[name]
            grown[name] = array
        self.own = grown
        for name, array in grown.items():
            self.records[name]["address"] = array.ctypes.data + np.arange(len(array)) * array[0].nbytes
            self.records[name]["length"] = array.shape[1]

    def point(self, name: str, array: NDArray[Any], runs: slice) -> None:
        self.records[name][runs] = (array.ctypes.data, len(array))

    def finished(self, runs: Any = slice(None)) -> Any:
        record = self.records[runs]
        return (record["steps"] >= record["step_budget"]) | (record["episodes"] >= record["episode_budget"])

    def memory(self) -> Memory:
        """Everything that the runs have become, with a leading axis of runs. It shares this machine's arrays."""
        memory = {name: self.records[name] for name in self.composition.scalars} | self.own
        if self.parked:
            notes = [self.parked[run] for run in sorted(self.parked)]
            memory["notes"] = np.concatenate(notes) if len(notes) > 1 else notes[0]
        return memory

    def restore(self, memory: Memory) -> None:
        for name in self.composition.scalars:
            self.records[name] = memory[name]
        for name, array in self.own.items():
            array[:] = memory[name]
        ends = np.cumsum(self.records["noted"])
        for run in np.flatnonzero(self.records["noted"]).tolist():
            self.parked[run] = memory["notes"][ends[run] - self.records["noted"][run] : ends[run]]

    def close_episodes(self) -> None:
        """Make the pending updates of every unfinished episode. The runs cannot go on afterwards."""
        close = entry_point(self.parts, loop.close, nogil=True)
        open_runs = (self.records["state"] != NONE) & (self.records["steps"] > self.records["began"])
        desk = Workspace(self, range(len(self.records)))
        for run in np.flatnonzero(open_runs).tolist():
            desk.seat(run)
            close(self.address(run))


class Workspace:
    """Where one thread works on some runs, in order. They share its journal, and take turns with its notes."""

    def __init__(self, machine: RunMemory, runs: range) -> None:
        self.machine, self.runs, self.at = machine, runs, runs.start
        self.pages: list[NDArray[Any]] = []  # the journal's full pages
        self._episodes_before = machine.records["episodes"][runs.start : runs.stop].copy()
        self._page = np.empty(0, EPISODE)
        self._notes = np.empty(0, machine.composition.arrays.get("notes", np.int8))
        machine.records["journaled"][runs.start : runs.stop] = 0

    def seat(self, run: int) -> None:
        """Turn to `run`, and lay out its notes."""
        records = self.machine.records
        records["journaled"][run], self.at = records["journaled"][self.at], run
        self.make_room(growing=False)
        if (parked := self.machine.parked.pop(run, None)) is not None:
            self._notes[: len(parked)] = parked

    def park(self) -> None:
        """Put away the current run's notes. It must be seated again before it goes on."""
        noted = self.machine.records["noted"][self.at]
        if 8 * noted > len(self._notes) > 2**16:  # too long to be worth copying
            self.machine.parked[self.at], self._notes = self._notes[:noted], self._notes[:0].copy()
        elif noted:
            self.machine.parked[self.at] = self._notes[:noted].copy()

    def make_room(self, growing: bool = True) -> None:
        record, waiting = self.machine.records[self.at], slice(self.at, self.runs.stop)
        if "notes" in self.machine.composition.arrays and record["noted"] + 4 > len(self._notes):
            size = max(4096, (4 if growing else 1) * record["noted"] + 4)
            if growing:
                checks.fits_in_memory(f"An episode of over {record['noted']:,} steps", size * self._notes.itemsize)
            notes = np.empty(size, self._notes.dtype)
            notes[: len(self._notes)], self._notes = self._notes, notes
            self.machine.point("notes", notes, waiting)
        if record["journaled"] + 2 > len(self._page):
            self.machine.journaled += record["journaled"]
            if growing:  # stop while there is still room to sort the episodes into a result
                what = f"The returns of over {self.machine.journaled:,} episodes"
                checks.fits_in_memory(what, 2.0 * self.machine.journaled * EPISODE.itemsize)
            self.pages.append(self._page[: record["journaled"]])
            self._page, record["journaled"] = np.empty(min(max(1024, 8 * len(self._page)), 2**20), EPISODE), 0
            self.machine.point("journal", self._page, waiting)

    def journal(self) -> tuple[int, NDArray[np.int64], list[NDArray[Any]]]:
        """The first run, the number of episodes that each run ended here, and those episodes in order."""
        records = self.machine.records
        counts = records["episodes"][self.runs.start : self.runs.stop] - self._episodes_before
        return self.runs.start, counts, [*self.pages, self._page[: records["journaled"][self.at]]]
