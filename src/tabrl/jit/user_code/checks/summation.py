"""Sums of floats in the order, and so with the rounding, that Python and NumPy use."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload
from numpy.lib.stride_tricks import as_strided

from ...compiling import inlined, jitable
from ...numba_internals import (
    CALLEE,
    Builder,
    Context,
    Definition,
    Implementation,
    Signature,
    Value,
    Values,
    cgutils,
    tuple_setitem,
)

_BLOCK = 128  # NumPy halves a longer array
_BUFFER = 8192  # NumPy copies this many scattered items at a time
_DEEPEST = 64  # halvings


def compensated_sum(items: Any, start: Any) -> float:
    """Python's `sum` of its own floats: Neumaier's compensated summation."""
    total = start * 1.0
    error = 0.0
    for item in items:
        rounded = total + item
        error += (total - rounded) + item if abs(total) >= abs(item) else (item - rounded) + total
        total = rounded
    return total + error if math.isfinite(error) else total


@inlined
def total(array: Any) -> Any:
    return _pairwise(_flat(array), None)


@inlined
def mean(array: Any) -> Any:
    return _as_float(array, total(array) / array.size)


@inlined
def variance(array: Any) -> Any:
    return _as_float(array, _pairwise(_flat(array), mean(array)) / array.size)


def deviation(array: Any) -> Any:
    return np.sqrt(variance(array))


def average(items: Any) -> Any:
    return mean(np.asarray(items))


def weighted_average(items: Any, weights: Any) -> Any:
    array = np.asarray(items)
    scales = np.asarray(weights)
    if array.shape != scales.shape:
        raise TypeError("the weights have another shape")
    products = array * scales
    return total(products) / total(scales.astype(products.dtype))


@inlined
def nan_total(array: Any) -> Any:
    items = _flat(array).copy()
    for position in range(len(items)):
        if np.isnan(items[position]):
            items[position] = 0
    return total(items)


def nan_mean(array: Any) -> Any:
    return _as_float(array, nan_total(array) / np.count_nonzero(array == array))


def norm(array: Any) -> Any:
    items = np.ascontiguousarray(_flat(array))
    return np.sqrt(np.dot(items, items))


def totals_along(array: Any, axis: int) -> Any:
    """NumPy sums pairwise only along the axis whose items lie closest in memory."""
    is_innermost = True
    for other in range(array.ndim):
        if array.shape[other] > 1 and abs(array.strides[other]) < abs(array.strides[axis]):
            is_innermost = False
    axis %= array.ndim
    # This is `np.moveaxis(array, axis, -1)`, which takes Numba seconds to compile.
    lanes = as_strided(array, _moved_to_end(array.shape, axis), _moved_to_end(array.strides, axis))
    totals = np.zeros(lanes.shape[:-1], array.dtype)
    for index in np.ndindex(totals.shape):
        if is_innermost:
            totals[index] = total(lanes[index])
        else:
            for item in lanes[index]:
                totals[index] += item
    return totals


@inlined
def _moved_to_end(items: Any, position: int) -> Any:
    moved = tuple_setitem(items, len(items) - 1, items[position])
    for later in range(position + 1, len(items)):
        moved = tuple_setitem(moved, later - 1, items[later])
    return moved


def has_known_order(array: Any) -> bool:
    """Whether NumPy adds up this array in one pass, in the order of `_flat`."""
    if array.ndim == 1 or array.flags.c_contiguous or array.flags.f_contiguous:
        return True
    in_order = array.size <= _BUFFER
    for axis in range(1, array.ndim):
        in_order &= abs(array.strides[axis - 1]) > abs(array.strides[axis])
    return in_order


@jitable
def _pairwise(items: Any, centre: Any) -> Any:
    """NumPy's pairwise sum of the items, or of their squared distances from `centre` if that is not None.

    It keeps a stack of its own, since recursive code cannot be cached.
    """
    if len(items) <= _BLOCK:
        return _block(items, 0, len(items), centre)
    waiting = _scratch(np.int64(0))  # at each depth, the length of the right half, or 0 once that is begun
    left_sums = _scratch(_as_float(items, 0))
    start = depth = 0
    count = len(items)
    while True:
        while count > _BLOCK:
            half = count // 16 * 8
            waiting[depth] = count - half
            count = half
            depth += 1
        partial = _block(items, start, count, centre)
        start += count
        while depth and not waiting[depth - 1]:
            depth -= 1
            partial = left_sums[depth] + partial
        if not depth:
            return partial
        left_sums[depth - 1] = partial
        count = waiting[depth - 1]
        waiting[depth - 1] = 0


@jitable
def _block(items: Any, start: int, count: int, centre: Any) -> Any:
    """Eight interleaved sums, which are added in pairs, and then the items left over."""
    partial = _as_float(items, 0)
    end = start + count // 8 * 8
    if count >= 8:
        lanes = _scratch(partial)
        for lane in range(8):
            lanes[lane] = 0
        for position in range(start, end):
            lanes[position & 7] += _term(items, position, centre)
        partial = ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) + ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]))
    for position in range(end, start + count):
        partial += _term(items, position, centre)
    return partial


@inlined
def _term(items: Any, position: int, centre: Any) -> Any:
    item = _as_float(items, items[position])
    if centre is None:
        return item
    return (item - centre) * (item - centre)


@intrinsic
def _scratch(typing_context: object, like: types.Type) -> Definition:
    """Room on the stack for numbers like this one, since an update rule may not allocate."""

    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        return cgutils.alloca_once(builder, arguments[0].type, _DEEPEST)

    return types.CPointer(like)(like), build


@intrinsic
def _as_float(typing_context: object, array: types.Array, number: types.Type) -> Definition:
    """`number`, in the precision in which NumPy averages this array."""
    kind = array.dtype if isinstance(array.dtype, types.Float) else types.float64

    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        return context.cast(builder, arguments[1], number, kind)

    return kind(array, number), build


def _flat(array: Any) -> Any:
    """The items in the order in which they lie in memory."""
    raise NotImplementedError("for compiled code only")


@overload(_flat, jit_options=CALLEE, strict=False)
def _compiled_flat(array: types.Array) -> Implementation:
    if array.ndim == 1:
        return lambda array: array
    return lambda array: array.T.ravel() if array.flags.f_contiguous else array.ravel()
