"""The dense layers of a small network, in single precision. A block of outputs stays in SIMD registers throughout.

Sums are taken in order and never fused, so every processor gives the numbers that Python does.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from .numba_internals import Builder, Context, Definition, Signature, Value, Values, cgutils, lowers
from .spans import check_position


def in_blocks(matrix: NDArray[Any], bias: NDArray[Any], lanes: int) -> NDArray[np.float32]:
    """A layer as `affine` reads it. Each block of `lanes` outputs has a row of biases, then a row for each input."""
    rows = np.pad(np.vstack([bias, matrix]), ((0, 0), (0, -len(bias) % lanes)))
    return rows.reshape(len(rows), -1, lanes).swapaxes(0, 1).astype(np.float32).ravel()


def affine(units: Any, target: int, source: int, n_inputs: int, weights: Any, block: int, lanes: int) -> None:
    """Sets `lanes` units from `target` on, from the units at `source` and the block that starts at `weights[block]`."""
    values = np.frombuffer(units, np.float32)
    rows = np.frombuffer(weights, np.float32)[block : block + (1 + n_inputs) * lanes].reshape(-1, lanes)
    terms = rows * np.append(np.float32(1), values[source : source + n_inputs])[:, None]
    values[target : target + lanes] = terms.cumsum(axis=0)[-1]


def squareplus(units: Any, start: int, lanes: int) -> None:
    """Replaces each z of `lanes` units by (z + √(z² + 1)) / 2."""
    z = np.frombuffer(units, np.float32)[start : start + lanes]
    z[:] = (z + np.sqrt(z * z + 1)) / 2


def _vector_at(context: Context, builder: Builder, span: Value, start: Value, kind: ir.VectorType) -> Value:
    check_position(context, builder, builder.add(start, start.type(kind.count - 1)), builder.extract_value(span, 1))
    return builder.bitcast(builder.gep(builder.extract_value(span, 0), [start]), kind.as_pointer())


@lowers(affine, prefer_literal=True)
def _affine(
    units: types.Type,
    target: types.Type,
    source: types.Type,
    n_inputs: types.Type,
    weights: types.Type,
    block: types.Type,
    lanes: types.Literal,
) -> Definition:
    n = lanes.literal_value
    singles = ir.VectorType(ir.FloatType(), n)
    first_lanes = ir.VectorType(cgutils.int32_t, n)(None)

    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        units, target, source, n_inputs, weights, block, lanes = arguments

        def row(number: Value) -> Value:
            start = builder.add(block, builder.mul(number, lanes))
            return builder.load(_vector_at(context, builder, weights, start, singles), align=4)

        sums = cgutils.alloca_once_value(builder, row(block.type(0)))
        with cgutils.for_range(builder, n_inputs) as loop:
            unit = builder.load(builder.gep(builder.extract_value(units, 0), [builder.add(source, loop.index)]))
            in_one_lane = builder.insert_element(singles(None), unit, cgutils.int32_t(0))
            in_all_lanes = builder.shuffle_vector(in_one_lane, in_one_lane, first_lanes)
            terms = builder.fmul(row(builder.add(loop.index, block.type(1))), in_all_lanes)
            builder.store(builder.fadd(builder.load(sums), terms), sums)
        builder.store(builder.load(sums), _vector_at(context, builder, units, target, singles), align=4)
        return context.get_dummy_value()

    return types.none(units, types.int64, types.int64, types.int64, weights, types.int64, lanes), build


@lowers(squareplus, prefer_literal=True)
def _squareplus(units: types.Type, start: types.Type, lanes: types.Literal) -> Definition:
    n = lanes.literal_value
    singles = ir.VectorType(ir.FloatType(), n)

    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        sqrt = cgutils.get_or_insert_function(builder.module, ir.FunctionType(singles, [singles]), f"llvm.sqrt.v{n}f32")
        place = _vector_at(context, builder, arguments[0], arguments[1], singles)
        z = builder.load(place, align=4)
        root = builder.call(sqrt, [builder.fadd(builder.fmul(z, z), singles([1.0] * n))])
        builder.store(builder.fmul(builder.fadd(z, root), singles([0.5] * n)), place, align=4)
        return context.get_dummy_value()

    return types.none(units, types.int64, lanes), build
