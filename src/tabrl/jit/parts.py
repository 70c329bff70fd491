"""Lets a learner be written as small Python mixins, and compiled into one flat loop.

A `Part` declares fields by annotation and behaviour by methods. Several parts are composed by ordinary inheritance.
In compiled code `self` is a pointer to one record of those fields, and every method call is resolved and inlined at
compile time, so composition costs nothing when the loop runs. Parts may not use `super()` or keyword arguments.

This file is the Numba extension that does so. It holds no reinforcement learning.
"""

import functools
import inspect
import operator
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, compiler, types
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, Signature, infer_getattr, infer_global
from numba.extending import NativeValue, intrinsic, models, register_model, unbox
from numpy.typing import NDArray

from .compiling import compiled

Floats = Annotated[NDArray[np.float64], np.dtype(np.float64)]
Counts = Annotated[NDArray[np.int64], np.dtype(np.int64)]
Positions = Annotated[NDArray[np.int32], np.dtype(np.int32)]
Parts = tuple[Any, ...]  # subclasses of Part
SPAN = np.dtype([("address", np.int64), ("length", np.int64)])


@dataclass(frozen=True)
class Own:
    """Marks an array that each run has to itself. Arrays without it are handed in, and shared."""

    size: str
    fill: float | str
    width: int


def per(size: str, fill: float | str = 0, width: int = 1) -> Any:
    """An array with `width` items for each "state", "pair", "entry" or "word". A text `fill` names a value given."""
    return Own(size, fill, width)


class Part:
    def __init_subclass__(cls) -> None:
        for name, member in vars(cls).items():
            if inspect.isfunction(member):
                _register_method(name)


@dataclass(frozen=True)
class Composition:
    """The class made of some parts, and the memory that it needs."""

    cls: type
    record: np.dtype[Any]
    arrays: dict[str, np.dtype[Any]]
    own: dict[str, Own]
    scalars: dict[str, float]  # with their starting values


@functools.cache
def compose(parts: Parts) -> Composition:
    """Earlier parts override later ones."""
    cls = type("Composed", parts, {})
    hints = typing.get_type_hints(cls, include_extras=True)
    arrays = {name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")}
    record = np.dtype([(name, SPAN if name in arrays else hint) for name, hint in hints.items()], align=True)
    own = {name: getattr(cls, name) for name in arrays if hasattr(cls, name)}
    return Composition(cls, record, arrays, own, {name: getattr(cls, name, 0) for name in hints if name not in arrays})


class Composed(types.Type):
    """Numba's type for `self`. From Python it is passed as the record's address."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        super().__init__("_".join(part.__name__ for part in parts))

    def field(self, name: str) -> Any:
        composition = compose(self.parts)
        if name in composition.arrays:
            return Column(numba.from_dtype(composition.arrays[name]))
        return numba.from_dtype(composition.record[name])


class Column(types.Type):
    """Numba's type for an array field. Unlike an array, it never tests for a negative index."""

    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"Column({item})")


register_model(Composed)(models.OpaqueModel)


@register_model(Column)
class _ColumnModel(models.StructModel):
    def __init__(self, manager: Any, column: Column) -> None:
        super().__init__(manager, column, [("data", types.CPointer(column.item)), ("length", types.int64)])


@unbox(Composed)
def _from_address(composed: Composed, address: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.long_as_voidptr(address))


def _widened(kind: Any) -> Any:
    """One compilation serves every size of signed integer, and every literal."""
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) and kind != types.uint64 else kind


@functools.cache
def _compile_method(name: str, arguments: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
    flags.error_model, flags.nrt = "numpy", False
    method = getattr(compose(arguments[0].parts).cls, name)
    return compiler.compile_extra(
        cpu_target.typing_context, cpu_target.target_context, method, arguments, None, flags, {}
    )


@functools.cache
def _register_method(name: str) -> type:
    @lower_builtin((Composed, name), Composed, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        method = _compile_method(name, signature.args)
        context.add_linking_libs([method.library])
        return context.call_internal(builder, method.fndesc, method.signature, arguments)

    class Method(AbstractTemplate):
        key = (Composed, name)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            composed, arguments = self.this, tuple(map(_widened, arguments))
            returned = _compile_method(name, (composed, *arguments)).signature.return_type
            return Signature(returned, arguments, recvr=composed)

    return Method


@infer_getattr
class _Attributes(AttributeTemplate):
    key = Composed

    def generic_resolve(self, composed: Composed, name: str) -> Any:
        if name in (compose(composed.parts).record.names or ()):
            return composed.field(name)
        return types.BoundFunction(_register_method(name), composed)


def _field_pointer(context: Any, builder: Any, composed: Composed, record: Any, name: str) -> Any:
    offset = compose(composed.parts).record.fields[name][1]  # type: ignore[index]
    pointer = builder.gep(record, [context.get_constant(types.int64, offset)], inbounds=True)
    return builder.bitcast(pointer, context.get_value_type(composed.field(name)).as_pointer())


@lower_getattr_generic(Composed)
def _get_field(context: Any, builder: Any, composed: Composed, record: Any, name: str) -> Any:
    return builder.load(_field_pointer(context, builder, composed, record, name))


@lower_setattr_generic(Composed)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    composed = signature.args[0]
    value = context.cast(builder, arguments[1], signature.args[1], composed.field(name))
    builder.store(value, _field_pointer(context, builder, composed, arguments[0], name))


@infer_global(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        column = arguments[0]
        return _widened(column.item)(column, types.int64) if isinstance(column, Column) else None


@infer_global(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        column = arguments[0]
        return types.none(column, types.int64, column.item) if isinstance(column, Column) else None


@infer_global(len)
class _Length(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        return types.int64(*arguments) if isinstance(arguments[0], Column) else None


def _item_pointer(context: Any, builder: Any, column: Any, index: Any) -> Any:
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, builder.extract_value(column, 1))
    return builder.gep(builder.extract_value(column, 0), [index], inbounds=True)


@lower_builtin(operator.getitem, Column, types.Integer)
def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    item = signature.args[0].item
    value = context.unpack_value(builder, item, _item_pointer(context, builder, *arguments))
    return context.cast(builder, value, item, signature.return_type)


@lower_builtin(operator.setitem, Column, types.Integer, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    context.pack_value(builder, signature.args[0].item, arguments[2], _item_pointer(context, builder, *arguments[:2]))
    return context.get_dummy_value()


@lower_builtin(len, Column)
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


@intrinsic
def prefetch(typing_context: Any, column: Any, index: Any) -> Any:
    """Start to fetch an item into the cache. It reads nothing, so any index is safe."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = builder.bitcast(builder.gep(builder.extract_value(arguments[0], 0), [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [item, *(cgutils.int32_t(flag) for flag in (0, 3, 1))])  # to read, keep close, data
        return context.get_dummy_value()

    return types.none(column, types.int64), build


def _words(builder: Any, composed: Composed, record: Any) -> Any:
    words = ir.ArrayType(ir.IntType(64), compose(composed.parts).record.itemsize // 8)
    return builder.bitcast(record, words.as_pointer())


def _copy(context: Any, builder: Any, composed: Composed, target: Any, source: Any) -> None:
    size = context.get_constant(types.intp, compose(composed.parts).record.itemsize)
    cgutils.raw_memcpy(builder, target, source, size, 1)


@intrinsic
def neighbour(typing_context: Any, composed: Any, distance: Any) -> Any:
    """The record `distance` places on, in an array of them."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        record = builder.gep(_words(builder, composed, arguments[0]), [arguments[1]])
        return builder.bitcast(record, cgutils.voidptr_t)

    return composed(composed, types.int64), build


@intrinsic
def working_copy(typing_context: Any, composed: Any) -> Any:
    """A copy on the stack. Nothing else can point into it, so the compiler keeps its fields in registers."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            space = builder.alloca(_words(builder, composed, ir.Constant(cgutils.voidptr_t, None)).type.pointee)
        copy = builder.bitcast(space, cgutils.voidptr_t)
        _copy(context, builder, composed, copy, arguments[0])
        return copy

    return composed(composed), build


@intrinsic
def write_back(typing_context: Any, composed: Any, copy: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _copy(context, builder, composed, *arguments)
        return context.get_dummy_value()

    return types.none(composed, copy), build


_NUMBA_TYPES = {int: numba.int64, float: numba.float64, bool: numba.boolean}


def entry_point(parts: Parts, function: Any, *kinds: type, nogil: bool = False) -> Callable[..., Any]:
    """`function(run, *arguments)` compiled for these parts. Python passes a run as its address."""
    return compiled(function, (Composed(parts), *(_NUMBA_TYPES[kind] for kind in kinds)), nogil=nogil, _nrt=False)
