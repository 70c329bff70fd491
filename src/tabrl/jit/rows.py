"""From what a simulator shows to a row of the table, in Python and in compiled code alike."""

import numbers
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import overload


def row_of(seen: Any, shape: Any) -> int:
    """The row of a number below `shape`, or of a tuple of numbers below a tuple. -1 for anything else."""
    if isinstance(shape, tuple):
        fits = (isinstance(seen, tuple | list) or np.ndim(seen) == 1) and len(seen) == len(shape)
        return -1 if not fits else _of_tuple(seen, shape) if len(shape) > 1 else _of_single(seen, shape)
    return _of_number(seen, shape) if type(seen) is int or isinstance(seen, numbers.Real | np.bool_) else -1


@overload(row_of, strict=False)
def _compiled_row_of(seen: Any, shape: Any) -> Any:
    if isinstance(shape, types.BaseTuple):
        fits = isinstance(seen, types.BaseTuple) and len(seen) == len(shape)
        return _of_nothing if not fits else _of_tuple if len(shape) > 1 else _of_single
    return _of_number if isinstance(seen, types.Number | types.Boolean) else _of_nothing


def _of_number(seen: Any, shape: Any) -> int:
    return int(seen * 1) if 0 <= seen < shape and seen == int(seen * 1) else -1


def _of_single(seen: Any, shape: Any) -> int:
    return row_of(seen[0], shape[0])


def _of_tuple(seen: Any, shape: Any) -> int:
    outer, inner = row_of(seen[:-1], shape[:-1]), row_of(seen[-1], shape[-1])
    return outer * shape[-1] + inner if outer >= 0 and inner >= 0 else -1


def _of_nothing(seen: Any, shape: Any) -> int:
    return -1
