"""A few neighbouring values of a table, held in the lanes of one vector register, and sets of lanes as bits."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from .compiling import inlined
from .spans import check_position

MOST_LANES = 8
# For each set of lanes, its members in order and then the others.
_MEMBERS = np.argsort(~np.arange(2**MOST_LANES)[:, None] >> np.arange(MOST_LANES) & 1, kind="stable").astype(np.uint8)


@intrinsic(prefer_literal=True)
def set_and_rank(typing_context: Any, span: Any, start: Any, n_lanes: Any, lane: Any, value: Any) -> Any:
    """Sets one of the `n_lanes` values from `start` on. Gives the highest of them, and the set of lanes that have it.

    It takes no branch. The set is never empty, since a NaN is always in it.
    """
    n = n_lanes.literal_value
    floats, wholes = ir.VectorType(ir.DoubleType(), n), ir.VectorType(ir.IntType(64), n)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        span, start, size, lane, value = arguments
        check_position(context, builder, start, builder.extract_value(span, 1))
        check_position(context, builder, lane, size)

        def picked(vector: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(cgutils.int32_t, n), lanes))

        def everywhere(kind: Any, item: Any) -> Any:
            return picked(builder.insert_element(kind(None), item, cgutils.int32_t(0)), [0] * n)

        def larger(one: Any, other: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", one, other), one, other)

        place = builder.bitcast(builder.gep(builder.extract_value(span, 0), [start]), floats.as_pointer())
        is_set = builder.icmp_signed("==", everywhere(wholes, lane), wholes(list(range(n))))
        before, value = builder.load(place, align=8), everywhere(floats, value)
        row = builder.select(is_set, value, before)
        # The next load can take its lanes from a whole store, but must wait for a masked one, which LLVM would choose.
        builder.fence("release", "singlethread")
        builder.store(row, place, align=8)
        highest = builder.select(is_set, floats([-np.inf] * n), before)  # of the others, which need not wait for it
        for distance in (2**k for k in range((n - 1).bit_length())):
            partners = [k ^ distance if n.bit_count() == 1 else (k + distance) % n for k in range(n)]
            highest = larger(picked(highest, partners), highest)
        highest = larger(value, highest)
        lanes = builder.bitcast(builder.fcmp_unordered(">=", row, highest), ir.IntType(n))
        found = builder.extract_element(highest, cgutils.int32_t(0)), builder.zext(lanes, ir.IntType(64))
        return context.make_tuple(builder, signature.return_type, found)

    return types.Tuple([types.float64, types.int64])(span, types.int64, n_lanes, types.int64, types.float64), build


@intrinsic
def count(typing_context: Any, lanes: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


@intrinsic
def first(typing_context: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(*arguments, cgutils.false_bit)

    return types.int64(types.int64), build


@inlined
def member(lanes: int, k: int) -> int:
    """The k-th of a set, from 0."""
    return np.int64(_MEMBERS[np.uint64(lanes), np.uint64(k)])  # type: ignore[return-value]
