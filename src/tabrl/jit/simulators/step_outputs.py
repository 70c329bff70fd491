"""Converts a simulator's observation to a table row, and reads its duration, in Python and in compiled code alike."""

import math
import numbers
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from ..numba_internals import CALLEE, Implementation


def row_of(observation: Any, shape: Any) -> int:
    """The row of a number below `shape`, or of a tuple of numbers below a tuple. -1 for anything else."""
    if isinstance(shape, tuple):
        fits = (isinstance(observation, tuple | list) or np.ndim(observation) == 1) and len(observation) == len(shape)
        return -1 if not fits else _of_tuple(observation, shape) if len(shape) > 1 else _of_single(observation, shape)
    return (
        _of_number(observation, shape)
        if type(observation) is int or isinstance(observation, numbers.Real | np.bool_)
        else -1
    )


@overload(row_of, jit_options=CALLEE, strict=False)
def _compiled_row_of(observation: types.Type, shape: types.Type) -> Implementation:
    if isinstance(shape, types.BaseTuple):
        if isinstance(observation, types.List) or (isinstance(observation, types.Array) and observation.ndim == 1):
            return _of_sequence
        fits = isinstance(observation, types.BaseTuple) and len(observation) == len(shape)
        return _of_nothing if not fits else _of_tuple if len(shape) > 1 else _of_single
    return _of_number if isinstance(observation, types.Number | types.Boolean) else _of_nothing


def _of_number(observation: Any, shape: Any) -> int:
    return int(observation * 1) if 0 <= observation < shape and observation == int(observation * 1) else -1


def _of_single(observation: Any, shape: Any) -> int:
    return row_of(observation[0], shape[0])


def _of_tuple(observation: Any, shape: Any) -> int:
    outer = row_of(observation[:-1], shape[:-1])
    inner = row_of(observation[-1], shape[-1])
    return outer * shape[-1] + inner if outer >= 0 and inner >= 0 else -1


def _of_nothing(observation: Any, shape: Any) -> int:
    return -1


def _of_sequence(observation: Any, shape: Any) -> int:
    row = 0 if len(observation) == len(shape) else -1
    for k in range(len(shape) if row == 0 else 0):
        inner = row_of(observation[k], shape[k])
        row = row * shape[k] + inner if row >= 0 and inner >= 0 else -1
    return row


def duration_in(rest: Any) -> float:
    """The duration among the items that `step` gave after its third: 1 if there are none, and NaN if they are wrong."""
    if len(rest) != 1:
        return math.nan if rest else 1.0
    return float(rest[0]) if isinstance(rest[0], numbers.Real) and not isinstance(rest[0], bool) else math.nan


@overload(duration_in, jit_options=CALLEE, strict=False)
def _compiled_duration_in(rest: types.Type) -> Implementation:
    if len(rest) == 1 and isinstance(rest[0], types.Integer | types.Float):
        return lambda rest: np.float64(rest[0])
    return (lambda rest: math.nan) if len(rest) else (lambda rest: 1.0)
