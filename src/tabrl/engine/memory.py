"""The memory of some runs: one record each, and the arrays that the records point to."""

import math
import weakref
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ..core.errors import TabrlError
from ..jit.entry import entry_point
from ..jit.parts import Field, Part
from ..jit.rng import stream_starts
from ..results.checkpoint import BUFFER, BUFFERED, Checkpoint, buffers_of
from ..rules.interfaces import Learner
from .job import Job
from .loop import Loop, refresh

CACHE_LINE = 128  # bytes: processors fetch lines of 64 in pairs
FEW_RUNS = 64


def bytes_per_run(job: Job) -> int:
    arrays = (np.prod(_shape(job, name, one)) * one.dtype.itemsize for name, one in job.composition.own.items())
    return job.composition.record.itemsize + int(sum(arrays))


def _shape(job: Job, name: str, field: Field) -> tuple[int, ...]:
    assert field.size is not None
    size = job.sizes[field.size]
    return (size,) if field.width is None else (size, int(job.setting(name, field.width)))


def _segments(job: Job, field: Field) -> tuple[int, ...]:
    assert field.size is not None
    return job.segments.get(field.size, (job.sizes[field.size],))


def _copy_segments(
    old: NDArray[Any], old_lengths: tuple[int, ...], new: NDArray[Any], lengths: tuple[int, ...]
) -> None:
    old_start = start = 0
    for old_length, length in zip(old_lengths, lengths, strict=True):
        columns = map(slice, old.shape[2:])  # a table by pairs of weights gains columns too
        new[:, start : start + old_length, *columns] = old[:, old_start : old_start + old_length]
        old_start += old_length
        start += length


def _follow_segments(positions: NDArray[Any], old_lengths: tuple[int, ...], lengths: tuple[int, ...]) -> None:
    """Move positions in the second segment along with it."""
    positions[positions >= old_lengths[0]] += lengths[0] - old_lengths[0]


def _aligned_zeros(n_runs: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """It starts on a cache line, so that few rows lie across two. A few runs share no line, since threads would."""
    size = math.prod(shape) * dtype.itemsize
    stride = size if n_runs > FEW_RUNS else size + -size % CACHE_LINE
    space = np.zeros(n_runs * stride + CACHE_LINE, np.uint8)
    by_run = space[-space.ctypes.data % CACHE_LINE :][: n_runs * stride].reshape(n_runs, stride)
    return by_run[:, :size].view(dtype).reshape(n_runs, *shape)


class _PartFields:
    """One part's fields as attributes, each with a leading axis of runs."""

    def __init__(self, memory: RunMemory, slot: str) -> None:
        self._memory = weakref.proxy(memory)  # a cycle would keep its tables until the next collection
        self._slot = slot

    def __getattr__(self, name: str) -> NDArray[Any]:
        return self._memory.field(f"{self._slot}.{name}")


class RunMemory:
    """`memory.of(Traces).decay` is that field of every run. `memory.run` has the loop's own fields."""

    def __init__(self, job: Job, seed: int, runs: range) -> None:
        self.job = job
        self.composition = job.composition
        self.records = np.zeros(len(runs), self.composition.record)
        self.own: dict[str, NDArray[Any]] = {}
        self.detached: dict[int, NDArray[Any]] = {}  # the buffers of the runs that no workspace holds
        self.logged = 0  # roughly how many episodes are on full pages of episode logs
        self.run = self.of(Loop)
        self.learner = self.of(Learner)
        self._shared: dict[str, NDArray[Any]] = {}
        self._base = self.records.ctypes.data
        for name, field in self.composition.fields.items():
            if field.start and not field.is_array:
                self.records[name] = job.setting(name, field.start)
        streams = self.run.dynamics_stream, self.run.acting_stream, self.run.learning_stream
        for stream, counters in zip(streams, stream_starts(seed, runs, len(streams)), strict=True):
            stream[:] = counters
        self.fit(job)

    def of[P: Part](self, part: type[P]) -> P:
        """It is typed as the part, so that mypy checks the names of its fields."""
        return cast(P, _PartFields(self, part.slot))

    def field(self, name: str) -> NDArray[Any]:
        """By "slot.field". The runs share an array that is a setting."""
        if name in self._shared:
            return np.broadcast_to(self._shared[name], (len(self.records), *self._shared[name].shape))
        return self.own[name] if name in self.own else self.records[name]

    def address(self, run: int) -> int:
        return self._base + run * self.records.itemsize

    def fit(self, job: Job) -> None:
        """Take the job's settings, and allocate each run's own arrays to its sizes, keeping what they hold already."""
        before = self.job
        self.job = job
        runs = np.arange(len(self.records))
        for name, field in self.composition.own.items():
            array = _aligned_zeros(len(runs), _shape(job, name, field), field.dtype)
            if field.start:
                fill = job.setting(name, field.start)
                array[:] = fill[:, None] if field.width is not None and np.ndim(fill) else fill
            if name in self.own:
                _copy_segments(self.own[name], _segments(before, field), array, _segments(job, field))
            if name in self.own and (size := field.positions.get("")) in job.segments:
                _follow_segments(array, before.segments[size], job.segments[size])
            self.own[name] = array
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

    def finished(self, runs: object = slice(None)) -> Any:
        loop = self.run
        return (loop.steps[runs] >= loop.step_budget[runs]) | (loop.episodes[runs] >= loop.episode_budget[runs])

    def buffer(self, run: int) -> NDArray[Any]:
        """Of a run that no workspace holds."""
        return self.detached.get(run, np.zeros(0, self.buffer_type))

    def legal_pairs(self, run: int) -> NDArray[np.bool_]:
        return self.job.task.states.legal_pairs(self, run)

    def can_restore(self, run: int) -> NDArray[np.bool_]:
        return np.broadcast_to(self.job.task.dynamics.restorable_rows(self, run), self.job.sizes["state"])

    def refresh(self) -> None:
        entry_point(self.composition, refresh, int, int)(self._base, len(self.records), self.job.sizes["state"])

    def copy(self) -> RunMemory:
        """The copy's detached buffers are this one's, which a workspace only reads."""
        copy = RunMemory(self.job, 0, range(len(self.records)))
        for name, field in self.composition.fields.items():
            if name in self.own or not field.is_array:
                copy.field(name)[:] = self.field(name)
        copy.detached = dict(self.detached)
        return copy

    def checkpoint(self) -> Checkpoint:
        """What the runs have become. It shares this memory's arrays."""
        checkpoint = {name: self.field(name) for name in self.composition.saved if name != BUFFER}
        buffers = [self.detached[run] for run in sorted(self.detached)] or [np.zeros(0, self.buffer_type)]
        return checkpoint | {BUFFER: np.concatenate(buffers) if len(buffers) > 1 else buffers[0]}

    @property
    def buffer_type(self) -> np.dtype[Any]:
        return self.composition.fields[BUFFER].dtype

    def restore(self, checkpoint: Checkpoint) -> None:
        """Compiled code trusts every position and count, so each is checked first."""
        for name in self.composition.saved:
            if name != BUFFER:
                self._check(name, checkpoint[name], self.field(name).shape, checkpoint[BUFFERED].reshape(-1, 1))
                self.field(name)[:] = checkpoint[name]
        buffer = checkpoint[BUFFER]
        buffered = self.learner.buffered
        columns = list(self.buffer_type.names or ())
        if buffered.any() and not (columns and set(columns) <= set(buffer.dtype.names or ())):
            raise _damaged(BUFFER)
        for run, kept in buffers_of(checkpoint).items():
            self._check(BUFFER, kept[None], (1, buffered[run]), buffered[run])
            self.detached[run] = kept[columns].astype(self.buffer_type, copy=False)
        self.refresh()

    def _check(self, name: str, saved: NDArray[Any], shape: tuple[int, ...], buffered: Any) -> None:
        field = self.composition.fields[name]
        sizes = {**self.job.sizes, "buffer": buffered, "step": 2**62, "plan": 2}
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
