"""Entry points: functions of a run that Python calls, and the primitives with which they reach the runs' records."""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from . import interpreter, part_types
from .composition import Composition
from .numba_internals import Builder, Context, Definition, Signature, Value, Values, cgutils, lowers
from .part_types import PartType
from .parts import Part


@functools.lru_cache(maxsize=4096)
def entry_point(
    composition: Composition, function: Callable[..., Any], *kinds: type, nogil: bool = False
) -> Callable[..., Any]:
    """`function(run, *arguments)` for this composition. Python passes a run as its record's address.

    `kinds` are the types of the other arguments: int, float or bool.
    """
    if composition.is_interpreted:
        return interpreter.entry_point(composition, function, kinds)
    return part_types.compile_entry_point(composition, function, kinds, nogil)


def neighbour[P: Part](run: P, distance: int) -> P:
    """The run whose record is `distance` places on, in an array of records."""
    return interpreter.neighbour(run, distance)


def working_copy[P: Part](run: P) -> P:
    """Compiled, a copy on the stack. Nothing else can point into it, so the compiler keeps its fields in registers."""
    return run


def write_back[P: Part](run: P, copy: P) -> None:
    """Store a `working_copy` in the run's record."""


@lowers(neighbour)
def _neighbour(run: PartType, distance: types.Type) -> Definition:
    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        return builder.gep(arguments[0], [builder.mul(arguments[1], _record_size(context, run))])

    return run(run, types.int64), build


@lowers(working_copy)
def _working_copy(run: PartType) -> Definition:
    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        with builder.goto_entry_block():
            space = builder.alloca(ir.ArrayType(ir.IntType(64), run.composition.record.itemsize // 8))
        copy = builder.bitcast(space, cgutils.voidptr_t)
        cgutils.raw_memcpy(builder, copy, arguments[0], _record_size(context, run), 1)
        return copy

    return run(run), build


@lowers(write_back)
def _write_back(run: PartType, copy: PartType) -> Definition:
    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        cgutils.raw_memcpy(builder, *arguments, _record_size(context, run), 1)
        return context.get_dummy_value()

    return types.none(run, copy), build


def _record_size(context: Context, run: PartType) -> ir.Constant:
    return context.get_constant(types.intp, run.composition.record.itemsize)
