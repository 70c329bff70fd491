"""A compiled simulator's steps, taken in Python on the same memory and the same random numbers."""

import contextlib
import ctypes
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.codes import NONE
from ...core.layout import state_label
from .abi import DURATION, IS_LEGAL, RAISED, REPORTED, RESET, REWARD, STATE, STREAM
from .generator import COUNTER, PythonGenerator
from .metrics import checked_metrics
from .spec import SimulatorFunctions
from .state_layout import StateLayout


@dataclass(frozen=True)
class MemoryLayout:
    """Where things are in the memory that `abi` describes."""

    name: str  # of Numba's type for the state
    state: StateLayout
    key: StateLayout | None  # of the observation, if the states are not declared
    clocked: bool  # whether steps have a duration, or players take turns
    metrics: tuple[str, ...] = ()  # their names

    @property
    def key_at(self) -> int:
        return STATE + self.state.words

    @property
    def metrics_at(self) -> int:
        return self.key_at + (self.key.words if self.key else 0)

    @property
    def words(self) -> int:
        return self.metrics_at + 2 * len(self.metrics) + 3 * self.clocked

    def metrics_and_multipliers(self, memory: NDArray[np.float64]) -> NDArray[np.float64]:
        """Two rows, which are a view of `memory`."""
        return memory[self.metrics_at : self.metrics_at + 2 * len(self.metrics)].reshape(2, -1)


class PythonSteps:
    """The Python counterpart of a compiled simulator's C function."""

    def __init__(self, functions: SimulatorFunctions, layout: MemoryLayout) -> None:
        self.functions = functions
        self.memory_layout = layout
        self.words = layout.words
        self.steps_taken = 0  # on behalf of compiled code

    def step(self, memory: NDArray[np.float64], action: int, key: int = 0, k: int = 0) -> int:
        """Does what the C function does, except that it lets an exception out."""
        if action <= IS_LEGAL:
            return int(bool(self.functions.is_legal(self.read_key(memory), IS_LEGAL - action)))
        return self.step_from(self.read(memory), memory, action, key, k)[1]

    def step_at(self, address: int, action: int, key: int, k: int) -> int:
        """Has the C function's signature. No exception can pass through C, so the caller repeats a failed step."""
        try:
            self.steps_taken += 1
            return self.step(np.frombuffer((ctypes.c_double * self.words).from_address(address)), action, key, k)
        except BaseException:
            return RAISED

    def step_from(
        self, state: Any, memory: NDArray[np.float64], action: int, key: int = 0, k: int = 0
    ) -> tuple[Any, int]:
        """Steps from a state that Python holds. Gives the next state as Python made it, and its row."""
        words = memory.view(np.uint64)
        functions = self.functions
        rng = PythonGenerator(key if k else int(words[STREAM]), k)
        if action == RESET:
            state = functions.reset(rng)
            row = self._enter(state, memory)
        else:
            before = state
            state, reward, terminated, rest, *clock, metrics = functions.step(state, action, rng)
            if metrics or self.memory_layout.metrics:
                values, multipliers = self.memory_layout.metrics_and_multipliers(memory)
                values[:] = checked_metrics(metrics, self.memory_layout.metrics, before, action)
                reward -= sum(multipliers * values)
            if rest and not self.memory_layout.clocked:
                raise StateOverflow(state)
            row = NONE if terminated else self._enter(state, memory)
            memory[REWARD] = reward
            memory[REPORTED] = functions.last_row(state) if terminated else row
            if self.memory_layout.clocked:
                memory[DURATION:] = clock
        if not k:
            words[STREAM] = rng.words[COUNTER]
        return state, row

    def _enter(self, state: Any, memory: NDArray[np.float64]) -> int:
        """Stores a new state, and gives its row."""
        layout = self.memory_layout
        located = self.functions.locate(state)
        if layout.key is not None:
            _write(_without_minus_zero(state_label(located)), layout.key, memory, layout.key_at)
        _write(state, layout.state, memory, STATE)
        return located if layout.key is None else 0

    def read(self, memory: NDArray[np.float64]) -> Any:
        return _read(self.memory_layout.state, memory, STATE)

    def read_key(self, memory: NDArray[np.float64]) -> Any:
        return self.memory_layout.key and _read(self.memory_layout.key, memory, self.memory_layout.key_at)


def _read(layout: StateLayout, memory: NDArray[np.float64], word: int) -> Any:
    return layout.as_written(np.frombuffer(memory, layout.dtype, 1, 8 * word).item())


def _write(state: Any, layout: StateLayout, memory: NDArray[np.float64], word: int) -> None:
    """Raises `StateOverflow` if the state would not read back the same."""
    with contextlib.suppress(OverflowError, TypeError, ValueError):
        record = np.zeros(1, layout.dtype)
        record[0] = as_tuples(state)
        if agree(record.item(), state):
            np.frombuffer(memory, np.uint8, record.nbytes, 8 * word)[:] = record.view(np.uint8)
            return
    raise StateOverflow(state)


def _without_minus_zero(label: object) -> object:
    return tuple(map(_without_minus_zero, label)) if isinstance(label, tuple) else label or 0


class StateOverflow(OverflowError):
    def __str__(self) -> str:
        return (
            f"The state {self.args[0]!r} does not fit the compiled simulator, whose whole numbers have 64 bits "
            "and whose lists keep their length. Keep the state within bounds, or make that number a float."
        )


def agree(one: object, other: object) -> bool:
    """Whether two states or rewards are the same, but for rounding, which may be a float32's."""
    one = as_tuples(one)
    other = as_tuples(other)
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(agree, one, other, strict=True))
    if isinstance(one, float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=1e-5, abs_tol=1e-12) or (math.isnan(one) and math.isnan(other))
    return bool(one == other)


def as_tuples(state: object) -> Any:
    if isinstance(state, np.ndarray | np.generic):
        state = state.tolist()
    return tuple(map(as_tuples, state)) if isinstance(state, tuple | list) else state
