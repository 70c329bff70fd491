"""The max and argmax of a few neighbouring values, in one SIMD register. A *mask* has a bit for each of its lanes."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from .compiling import inlined
from .numba_internals import Builder, Context, Definition, Signature, Value, Values, cgutils, lowers
from .spans import check_position

MOST_LANES = 8
# For each mask, the lanes that are set in order, and then the others.
_MEMBERS = np.argsort(~np.arange(2**MOST_LANES)[:, None] >> np.arange(MOST_LANES) & 1, kind="stable").astype(np.uint8)


def set_and_rank(span: Any, start: int, n_lanes: int, lane: int, value: float) -> tuple[float, int]:
    """Sets one of the `n_lanes` values from `start` on. Gives their maximum, and the mask of the lanes that have it.

    Compiled, it takes no branch. The mask is never empty, since a NaN is always in it.
    """
    span[start + lane] = value
    row = [span[start + k] for k in range(n_lanes)]
    highest = max(row)
    return highest, sum(1 << k for k, item in enumerate(row) if not item < highest)


def count(mask: int) -> int:
    """The number of lanes that are set."""
    return mask.bit_count()


def first(mask: int) -> int:
    """The lowest lane that is set."""
    return (mask & -mask).bit_length() - 1


@inlined
def member(mask: int, k: int) -> int:
    """The k-th lane that is set, from 0."""
    return int(np.int64(_MEMBERS[np.uint64(mask), np.uint64(k)]))


@lowers(set_and_rank, prefer_literal=True)
def _set_and_rank(
    span: types.Type, start: types.Type, n_lanes: types.Literal, lane: types.Type, value: types.Type
) -> Definition:
    n = n_lanes.literal_value
    width = 1 << (n - 1).bit_length()  # LLVM gathers the mask of any other number of lanes one by one
    floats = ir.VectorType(ir.DoubleType(), n)
    wholes = ir.VectorType(ir.IntType(64), n)

    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        span, start, size, lane, value = arguments
        check_position(context, builder, start, builder.extract_value(span, 1))
        check_position(context, builder, lane, size)

        def shuffled(vector: Value, lanes: list[int], other: Value | None = None) -> Value:
            positions = ir.Constant(ir.VectorType(cgutils.int32_t, len(lanes)), lanes)
            return builder.shuffle_vector(vector, vector if other is None else other, positions)

        def broadcast(kind: ir.VectorType, item: Value) -> Value:
            return shuffled(builder.insert_element(kind(None), item, cgutils.int32_t(0)), [0] * n)

        def padded(vector: Value) -> Value:
            return shuffled(vector, [min(k, n) for k in range(width)], lowest)

        def larger(one: Value, other: Value) -> Value:
            return builder.select(builder.fcmp_ordered(">", one, other), one, other)

        lowest = floats([-np.inf] * n)
        place = builder.bitcast(builder.gep(builder.extract_value(span, 0), [start]), floats.as_pointer())
        is_set = builder.icmp_signed("==", broadcast(wholes, lane), wholes(list(range(n))))
        before = builder.load(place, align=8)
        value = broadcast(floats, value)
        row = builder.select(is_set, value, before)
        # The next load can take its lanes from a whole store, but must wait for a masked one, which LLVM would choose.
        builder.fence("release", "singlethread")
        builder.store(row, place, align=8)
        highest = padded(builder.select(is_set, lowest, before))  # of the others, which need not wait for it
        for distance in (width >> k for k in range(1, width.bit_length())):
            highest = larger(shuffled(highest, [k ^ distance for k in range(width)]), highest)
        highest = larger(shuffled(value, [0] * width), highest)
        lanes = builder.bitcast(builder.fcmp_unordered(">=", padded(row), highest), ir.IntType(width))
        lanes = builder.and_(lanes, lanes.type(2**n - 1))
        found = builder.extract_element(highest, cgutils.int32_t(0)), builder.zext(lanes, ir.IntType(64))
        return context.make_tuple(builder, signature.return_type, found)

    return types.Tuple([types.float64, types.int64])(span, types.int64, n_lanes, types.int64, types.float64), build


@lowers(count)
def _count(mask: types.Type) -> Definition:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


@lowers(first)
def _first(mask: types.Type) -> Definition:
    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        return builder.cttz(*arguments, cgutils.false_bit)

    return types.int64(types.int64), build
