"""Compiles parts: Numba's type for a part, with its fields and methods.

Every part of a run is the same pointer, to the run's record, under a type that names its slot. Each method call is
resolved and inlined at compile time, so composition costs nothing when the loop runs.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.extending import NativeValue, lower_getattr_generic, lower_setattr_generic, models, register_model, unbox

from ..core.errors import TabrlError
from . import method_cache
from .compiling import compiled
from .composition import BY_NAME, Composition
from .numba_internals import (
    Builder,
    Callee,
    CalleeCompiler,
    CalleeOptions,
    Context,
    LeanCompiler,
    Signature,
    Value,
    Values,
    declare_attributes,
    declare_method,
)
from .parts import Field, Literal, Role
from .spans import Span, widened

_NUMBA_TYPES = {int: types.int64, float: types.float64, bool: types.boolean}


def compile_entry_point(
    composition: Composition, function: Callable[..., Any], kinds: tuple[type, ...], nogil: bool
) -> Callable[..., Any]:
    signature = (PartType(composition.name, "run"), *(_NUMBA_TYPES[kind] for kind in kinds))
    try:
        return compiled(function, signature, nogil=nogil, allocates=False)
    except _UserCodeError as fault:
        raise TabrlError(str(fault)) from fault.__cause__


class _UserCodeError(BaseException):
    """A mistake in a user's part. Numba would bury an ordinary `Exception` under a complaint from each caller."""


class PartType(types.Type):
    """Numba's type for the part in one slot of one composition. At run time it is a pointer to the run's record."""

    def __init__(self, composition_name: str, slot: str) -> None:
        self.composition_name = composition_name
        self.slot = slot
        super().__init__(f"{slot}_{composition_name}")

    @property
    def composition(self) -> Composition:
        return BY_NAME[self.composition_name]

    @property
    def part(self) -> type:
        return self.composition.parts[self.slot]


register_model(PartType)(models.OpaqueModel)


@unbox(PartType)
def _from_address(part: PartType, address: Value, unboxing: Any) -> NativeValue:
    return NativeValue(unboxing.pyapi.long_as_voidptr(address))


@functools.lru_cache(maxsize=4096)
def _callee(composition: Composition, call: method_cache.Call) -> Callee:
    slot, name, others = call
    arguments = (PartType(composition.name, slot), *others)
    boundscheck = bool(composition.users_parts)  # a user's bad index may be used by any part
    by_user = True
    try:
        method, by_user = composition.method(slot, name)
        options = CalleeOptions(
            inline=not hasattr(method, "is_out_of_line"),
            allocates=False,
            boundscheck=boundscheck,
            error_model="numpy",
            pipeline=_pipeline(by_user),
        )
        # A user's method may hand a part to a helper, whose use of it cannot be seen, so it is never shared.
        key = method, slot, others, boundscheck, composition if by_user else None
        return method_cache.shared_or_compiled(
            key, composition, functools.partial(_callee, composition), lambda: Callee(method, arguments, options)
        )
    except Exception as error:  # Numba has no one class for "cannot compile this"
        if not by_user:
            raise
        from .user_code.unsupported import one_line

        what = f"{composition.parts[slot].__name__}.{name}"
        raise _UserCodeError(f"{what} cannot be compiled: {one_line(error)}") from error


def _called(part: PartType, name: str, others: tuple[types.Type, ...]) -> Callee:
    call = part.slot, name, others
    method_cache.note_call(call, callee := _callee(part.composition, call))
    return callee


def _pipeline(by_user: bool) -> type[CalleeCompiler]:
    if not by_user:
        return LeanCompiler
    from .user_code.checks.pipeline import CheckedCompiler

    return CheckedCompiler


@functools.cache
def _method_type(name: str) -> Callable[[PartType], types.Type]:
    """Declares the method `name` for all parts. Each part's own is compiled when a call to it is first typed."""

    def signature_of(part: PartType, arguments: tuple[types.Type, ...], keywords: dict[str, types.Type]) -> Signature:
        code = getattr(part.part, name).__code__
        if keywords or len(arguments) + 1 != code.co_argcount:
            wanted = ", ".join(code.co_varnames[1 : code.co_argcount])
            raise _UserCodeError(f"{part.part.__name__}.{name} takes ({wanted}), in that order and without keywords.")
        others = tuple(map(widened, arguments))
        return _called(part, name, others).signature.return_type(part, *others)

    def call(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        return _called(signature.args[0], name, signature.args[1:]).emit_call(context, builder, arguments)

    return declare_method(PartType, name, signature_of, call)


def _field_type(field: Field) -> types.Type:
    item = numba.from_dtype(field.dtype)
    return Span(item, field.width is not None) if field.is_array else item


def _attribute_type(part: PartType, name: str) -> types.Type:
    """The type of `part.name`: another slot's part, a field, a method or a numeric constant."""
    method_cache.note_member(part.composition, part.slot, name)
    if name in part.composition.parts:
        return PartType(part.composition_name, name)
    member = getattr(part.part, name, None)
    if isinstance(member, Field):
        return _field_type(member)
    if inspect.isfunction(member):
        return _method_type(name)(part)
    if isinstance(member, Literal):
        return types.literal(int(member))
    if type(member) in _NUMBA_TYPES:
        return _NUMBA_TYPES[type(member)]
    raise numba.TypingError(f"{part.part.__name__} has no table, variable, numeric option or method {name!r}")


declare_attributes(PartType, _attribute_type)


def _field_pointer(context: Context, builder: Builder, part: PartType, record: Value, name: str) -> Value:
    offset = part.composition.record.fields[f"{part.slot}.{name}"][1]  # type: ignore[index]
    pointer = builder.gep(record, [context.get_constant(types.int64, offset)], inbounds=True)
    return builder.bitcast(pointer, context.get_value_type(_field_type(getattr(part.part, name))).as_pointer())


@lower_getattr_generic(PartType)
def _get(context: Context, builder: Builder, part: PartType, record: Value, name: str) -> Value:
    if name in part.composition.parts:
        return record
    if isinstance(member := getattr(part.part, name), Field):
        return builder.load(_field_pointer(context, builder, part, record, name))
    return context.get_constant(_NUMBA_TYPES.get(type(member), types.int64), member)


@lower_setattr_generic(PartType)
def _set(context: Context, builder: Builder, signature: Signature, arguments: Values, name: str) -> None:
    part = signature.args[0]
    member = getattr(part.part, name, None)
    method_cache.note_member(part.composition, part.slot, name)
    if not isinstance(member, Field) or member.role is Role.SETTING or member.is_array:
        raise _UserCodeError(f"{part.part.__name__}.{name} cannot be assigned to. Declare it with tabrl.variable().")
    value = context.cast(builder, arguments[1], signature.args[1], _field_type(member))
    builder.store(value, _field_pointer(context, builder, part, arguments[0], name))
