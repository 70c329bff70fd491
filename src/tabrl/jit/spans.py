"""An array field, as compiled code sees it. Unlike Numba's arrays it never tests for a negative index."""

import ctypes
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model

from ..core.errors import TabrlError
from .numba_internals import (
    Builder,
    Context,
    Definition,
    Signature,
    Value,
    Values,
    cgutils,
    declare_function,
    lowers,
    raise_unless_below,
)

OUT_OF_BOUNDS = (
    "A rule used an index outside its table. The usual causes: step.next_state or step.next_pair after a step that "
    "terminated, when they are -1; step.next_pair where an episode was truncated, if the rule says needs_next_action = "
    'True; a state where a pair is wanted; or step.pair in a rule with learns = "v", which goes by step.state.'
)


class BadIndex(TabrlError, IndexError):
    pass


class Span(types.Type):
    """Numba's type for an array field: a pointer and a length, and a number of columns if it is `wide`."""

    def __init__(self, item: types.Type, wide: bool) -> None:
        self.item = item
        self.wide = wide
        super().__init__(f"table({item}{', wide' if wide else ''})")

    def index_type(self, given: types.Type) -> types.Type | None:
        """The type to which an index is converted, or None if it does not suit this array."""
        wanted = types.UniTuple(types.int64, 2) if self.wide else types.int64
        parts = list(given) if isinstance(given, types.BaseTuple) else [given]
        whole = all(isinstance(part, types.Integer | types.Boolean) for part in parts)
        return wanted if whole and len(parts) == 1 + self.wide else None


@register_model(Span)
class _SpanModel(models.StructModel):
    def __init__(self, manager: object, span: Span) -> None:
        members = [("data", types.CPointer(span.item)), ("length", types.int64), ("width", types.int64)]
        super().__init__(manager, span, members[: 2 + span.wide])


def widened(kind: types.Type) -> types.Type:
    """int64 for any smaller integer or integer literal, so that one compilation of a method serves them all."""
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) and kind != types.uint64 else kind


def _type_get_item(span: types.Type, index: types.Type) -> Signature | None:
    index = span.index_type(index) if isinstance(span, Span) else None
    return None if index is None else widened(span.item)(span, index)


def _type_set_item(span: types.Type, index: types.Type, value: types.Type) -> Signature | None:
    index = span.index_type(index) if isinstance(span, Span) else None
    return None if index is None or _loses_fraction(value, span.item) else types.none(span, index, span.item)


def _loses_fraction(given: types.Type, stored: types.Type) -> bool:
    return isinstance(given, types.Float) and isinstance(stored, types.Integer | types.Boolean)


declare_function(operator.getitem, _type_get_item)
declare_function(operator.setitem, _type_set_item)
declare_function(len, lambda span: types.int64(span) if isinstance(span, Span) else None)


def check_position(context: Context, builder: Builder, position: Value, size: Value) -> None:
    """Emits a bounds check, in a run that has a user's part."""
    raise_unless_below(context, builder, position, size, BadIndex, OUT_OF_BOUNDS)


def _item_pointer(context: Context, builder: Builder, kind: Span, span: Value, index: Value) -> Value:
    indices = cgutils.unpack_tuple(builder, index) if kind.wide else [index]
    sizes = [builder.extract_value(span, 1 + axis) for axis in range(len(indices))]
    for position, size in zip(indices, sizes, strict=True):
        check_position(context, builder, position, size)
    offset = builder.add(builder.mul(indices[0], sizes[1]), indices[1]) if kind.wide else index
    return builder.gep(builder.extract_value(span, 0), [offset], inbounds=True)


@lower_builtin(operator.getitem, Span, types.Any)
def _get_item(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
    span = signature.args[0]
    value = context.unpack_value(builder, span.item, _item_pointer(context, builder, span, *arguments))
    return context.cast(builder, value, span.item, signature.return_type)


@lower_builtin(operator.setitem, Span, types.Any, types.Any)
def _set_item(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
    span = signature.args[0]
    context.pack_value(builder, span.item, arguments[2], _item_pointer(context, builder, span, *arguments[:2]))
    return context.get_dummy_value()


@lower_builtin(len, Span)
def _length(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
    return builder.extract_value(arguments[0], 1)


def address_of(span: Any) -> int:
    """For a C function that writes to it."""
    return ctypes.addressof(span)


@lowers(address_of)
def _address_of(span: Span) -> Definition:
    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        return builder.ptrtoint(builder.extract_value(arguments[0], 0), ir.IntType(64))

    return types.int64(span), build


def prefetch(span: Any, index: int) -> None:
    """Compiled, it starts to fetch an item into the processor's cache. It reads nothing, so any index is safe."""


@lowers(prefetch)
def _prefetch(span: Span, index: types.Type) -> Definition:
    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        item = builder.bitcast(builder.gep(builder.extract_value(arguments[0], 0), [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [item, *(cgutils.int32_t(flag) for flag in (0, 3, 1))])  # to read, keep close, data
        return context.get_dummy_value()

    return types.none(span, types.int64), build
