"""A compiled simulator's steps, taken in Python on the same memory and the same random numbers."""

import collections
import contextlib
import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.codes import NONE
from .foreign import REPORTED, RESET, REWARD, STATE, STREAM
from .generator import COUNTER, PlainGenerator


@dataclass(frozen=True)
class StateFormat:
    name: str  # of Numba's type
    dtype: np.dtype[Any]


class PlainSteps:
    def __init__(self, begin: Any, move: Any, state: StateFormat) -> None:
        self.begin, self.move, self._dtype = begin, move, state.dtype
        self.words = STATE + (state.dtype.itemsize + 7) // 8
        self.steps_taken = 0  # on behalf of compiled code

    def step(self, memory: NDArray[np.float64], action: int, key: int = 0, k: int = 0) -> int:
        """As the C function does, except that it raises."""
        return self.step_from(self.read(memory), memory, action, key, k)[1]

    def step_from(
        self, state: Any, memory: NDArray[np.float64], action: int, key: int = 0, k: int = 0
    ) -> tuple[Any, int]:
        """The next state as Python made it, and its row."""
        words = memory.view(np.uint64)
        rng = PlainGenerator(key if k else int(words[STREAM]), k)
        if action == RESET:
            state, row = self.begin(rng)
            self._write(state, memory)
        else:
            state, row, reward, terminated = self.move(state, action, rng)
            if not terminated:
                self._write(state, memory)
            memory[REWARD], memory[REPORTED] = reward, row
            if terminated:
                row = NONE
        if not k:
            words[STREAM] = rng.words[COUNTER]
        return state, row

    def read(self, memory: NDArray[np.float64]) -> Any:
        return _with_names(np.frombuffer(memory, self._dtype, 1, 8 * STATE).item(), self._dtype)

    def _write(self, state: Any, memory: NDArray[np.float64]) -> None:
        with contextlib.suppress(OverflowError, TypeError, ValueError):
            record = np.array([as_tuples(state)], self._dtype)
            if agree(record.item(), state):
                np.frombuffer(memory, self._dtype, 1, 8 * STATE)[:] = record
                return
        raise StateOverflow(state)


class StateOverflow(OverflowError):
    def __str__(self) -> str:
        return (
            f"The state {self.args[0]!r} does not fit the compiled simulator, whose whole numbers have 64 bits. "
            "Keep the state within bounds, or make that number a float."
        )


def agree(one: Any, other: Any) -> bool:
    """Whether two states or rewards are the same, but for rounding, which may be a float32's."""
    one, other = as_tuples(one), as_tuples(other)
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(agree, one, other))
    if isinstance(one, float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=1e-5, abs_tol=1e-12) or (math.isnan(one) and math.isnan(other))
    return bool(one == other)


def as_tuples(state: Any) -> Any:
    if isinstance(state, np.ndarray | np.generic):
        state = state.tolist()
    return tuple(map(as_tuples, state)) if isinstance(state, tuple | list) else state


def _with_names(state: Any, dtype: np.dtype[Any]) -> Any:
    if dtype.names is None:
        return state
    parts = [_with_names(part, dtype[position]) for position, part in enumerate(state)]
    return _named_tuple(dtype.names)(*parts) if dtype.names[0].isidentifier() else tuple(parts)


@functools.cache
def _named_tuple(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("State", fields, rename=True)
