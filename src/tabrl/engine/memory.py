"""The memory of some runs: one record each, and the arrays that the records point to."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import TabrlError
from ..jit.entry import entry_point
from ..jit.parts import Field
from ..jit.rng import stream_starts
from ..results.checkpoint import BUFFER, BUFFERED, Checkpoint, buffers_of
from . import loop
from .job import Job

CACHE_LINE = 128  # bytes: processors fetch lines of 64 in pairs
FEW_RUNS = 64
STREAMS = ("run.world_stream", "run.acting_stream", "run.learning_stream")


def bytes_per_run(job: Job) -> int:
    arrays = (np.prod(_shape(job, name, one)) * one.dtype.itemsize for name, one in job.composition.own.items())
    return job.composition.record.itemsize + int(sum(arrays))


def _shape(job: Job, name: str, field: Field) -> tuple[int, ...]:
    assert field.size is not None
    size = job.sizes[field.size]
    return (size,) if field.width is None else (size, int(job.setting(name, field.width)))


def _aligned_zeros(n_runs: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """It starts on a cache line, so that few rows lie across two. A few runs share no line, since threads would."""
    size = math.prod(shape) * dtype.itemsize
    stride = size if n_runs > FEW_RUNS else size + -size % CACHE_LINE
    space = np.zeros(n_runs * stride + CACHE_LINE, np.uint8)
    by_run = space[-space.ctypes.data % CACHE_LINE :][: n_runs * stride].reshape(n_runs, stride)
    return by_run[:, :size].view(dtype).reshape(n_runs, *shape)


class RunMemory(Mapping[str, NDArray[Any]]):
    """`memory["slot.field"]` is that field of every run, with a leading axis of runs."""

    def __init__(self, job: Job, seed: int, runs: range) -> None:
        self.job, self.composition = job, job.composition
        self.records = np.zeros(len(runs), self.composition.record)
        self.own: dict[str, NDArray[Any]] = {}
        self.parked: dict[int, NDArray[Any]] = {}  # the buffers of the runs that no workspace holds
        self.logged = 0  # roughly how many episodes are on full pages of episode logs
        self._shared: dict[str, NDArray[Any]] = {}
        self._base = self.records.ctypes.data
        for name, field in self.composition.fields.items():
            if field.start and not field.is_array:
                self.records[name] = job.setting(name, field.start)
        for name, counters in zip(STREAMS, stream_starts(seed, runs, len(STREAMS)), strict=True):
            self.records[name] = counters
        self.fit(job)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.own[name] if name in self.own else self.records[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.composition.fields)

    def __len__(self) -> int:
        return len(self.composition.fields)

    def of_run(self, name: str, run: int) -> NDArray[Any]:
        """An array that the run has to itself, or shares with the others."""
        return self._shared[name] if name in self._shared else self.own[name][run]

    def address(self, run: int) -> int:
        return self._base + run * self.records.itemsize

    def fit(self, job: Job) -> None:
        """Take the job's settings, and allocate each run's own arrays to its sizes, keeping what they hold already."""
        before, self.job, grown = self.job, job, {}
        for name, field in self.composition.own.items():
            grown[name] = array = _aligned_zeros(len(self.records), _shape(job, name, field), field.dtype)
            if field.start:
                fill = job.setting(name, field.start)
                array[:] = fill[:, None] if field.width is not None and np.ndim(fill) else fill
            if name in self.own:
                old = self.own.pop(name)  # let each go as soon as it is copied
                split = (
                    before.sizes["pair"] if job.entries == "qv" and field.size in ("entry", "weight") else len(old[0])
                )
                array[:, :split] = old[:, :split]
                array[:, job.sizes["pair"] :][:, : len(old[0]) - split] = old[:, split:]
        self.own = grown
        runs = np.arange(len(self.records))
        for name, array in grown.items():
            self.records[name] = 0, *array.shape[1:]
            self.records[name]["address"] = array.ctypes.data + runs * array.strides[0]
        for name, field in self.composition.settings.items():
            if field.is_array:
                self._shared[name] = np.ascontiguousarray(job.settings[name], field.dtype)
                self.point(name, self._shared[name], slice(None))
            else:
                self.records[name] = job.settings[name]

    def point(self, name: str, array: NDArray[Any], runs: slice) -> None:
        self.records[name][runs] = (array.ctypes.data, len(array))

    def finished(self, runs: Any = slice(None)) -> Any:
        record = self.records[runs]
        out_of_steps = record["run.steps"] >= record["run.step_budget"]
        return out_of_steps | (record["run.episodes"] >= record["run.episode_budget"])

    def buffer(self, run: int) -> NDArray[Any]:
        """Of a run that no workspace holds."""
        return self.parked.get(run, np.zeros(0, self.buffer_type))

    def legal_pairs(self, run: int) -> NDArray[np.bool_]:
        return self.job.task.legal_pairs(self, run)

    def refresh(self) -> None:
        entry_point(self.composition, loop.refresh, int, int)(self._base, len(self.records), self.job.sizes["state"])

    def copy(self) -> RunMemory:
        """The copy's parked buffers are this one's, which a workspace only reads."""
        copy = RunMemory(self.job, 0, range(len(self.records)))
        for name, field in self.composition.fields.items():
            if name in self.own or not field.is_array:
                copy[name][:] = self[name]
        copy.parked = dict(self.parked)
        return copy

    def checkpoint(self) -> Checkpoint:
        """What the runs have become. It shares this memory's arrays."""
        checkpoint = {name: self[name] for name in self.composition.saved if name != BUFFER}
        buffers = [self.parked[run] for run in sorted(self.parked)] or [np.zeros(0, self.buffer_type)]
        return checkpoint | {BUFFER: np.concatenate(buffers) if len(buffers) > 1 else buffers[0]}

    @property
    def buffer_type(self) -> np.dtype[Any]:
        return self.composition.fields[BUFFER].dtype

    def restore(self, checkpoint: Checkpoint) -> None:
        """Compiled code trusts every position and count, so each is checked first."""
        for name in self.composition.saved:
            if name != BUFFER:
                self._check(name, checkpoint[name], self[name].shape, checkpoint[BUFFERED].reshape(-1, 1))
                self[name][:] = checkpoint[name]
        buffer, buffered = checkpoint[BUFFER], self[BUFFERED]
        columns = list(self.buffer_type.names or ())
        if buffered.any() and not (columns and set(columns) <= set(buffer.dtype.names or ())):
            raise _damaged(BUFFER)
        for run, kept in buffers_of(checkpoint).items():
            self._check(BUFFER, kept[None], (1, buffered[run]), buffered[run])
            self.parked[run] = kept[columns].astype(self.buffer_type, copy=False)
        self.refresh()

    def _check(self, name: str, saved: NDArray[Any], shape: tuple[int, ...], buffered: Any) -> None:
        field, sizes = self.composition.fields[name], {**self.job.sizes, "buffer": buffered, "step": 2**62, "plan": 2}
        if saved.shape != shape or saved.dtype.kind != field.dtype.kind:
            raise _damaged(name)
        ranges = [(saved[column] if column else saved, -1, sizes[size] - 1) for column, size in field.positions.items()]
        if field.count_of:
            ranges.append((saved, 0, sizes[field.count_of]))
        for numbers, lowest, highest in ranges:
            by_run = numbers.reshape(len(numbers), -1)
            if ((by_run < lowest) | (by_run > highest)).any():
                raise _damaged(name)


def _damaged(name: str) -> TabrlError:
    return TabrlError(f"This run cannot go on: its checkpoint is damaged, in {name}. Its values can still be read.")
