"""The Numba extension behind parts.

Every part of a run is the same pointer, to the run's record, under a type that names its slot. Each method call is
resolved and inlined at compile time, so composition costs nothing when the loop runs.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, codegen, compiler, errors, typed_passes, types, untyped_passes
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, Signature, infer_getattr
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from ..core.errors import TabrlError
from .compiling import compiled
from .composition import BY_NAME, Composition
from .parts import Field, Literal, Role
from .spans import Span, widened

_NUMBA_TYPES = {int: types.int64, float: types.float64, bool: types.boolean}


@functools.cache
def entry_point(composition: Composition, function: Any, *kinds: type, nogil: bool = False) -> Callable[..., Any]:
    """`function(run, *arguments)`, compiled for this composition. Python passes a run as its record's address."""
    signature = (PartType(composition.name, "run"), *(_NUMBA_TYPES[kind] for kind in kinds))
    try:
        return compiled(function, signature, nogil=nogil, _nrt=False)
    except _UsersFault as fault:
        raise TabrlError(str(fault)) from fault.__cause__


class _UsersFault(BaseException):
    """Numba would bury any ordinary exception under a complaint from each caller."""


class PartType(types.Type):
    def __init__(self, composition_name: str, slot: str) -> None:
        self.composition_name, self.slot = composition_name, slot
        super().__init__(f"{slot}_{composition_name}")

    @property
    def composition(self) -> Composition:
        return BY_NAME[self.composition_name]

    @property
    def part(self) -> type:
        return self.composition.parts[self.slot]


register_model(PartType)(models.OpaqueModel)


@unbox(PartType)
def _from_address(part: PartType, address: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.long_as_voidptr(address))


@functools.lru_cache(maxsize=400)  # those of a few compositions; each holds megabytes
def _compile_method(name: str, arguments: tuple[Any, ...]) -> Any:
    flags, composition, by_user = compiler.Flags(), arguments[0].composition, True
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
    flags.error_model, flags.nrt = "numpy", False
    flags.boundscheck = bool(composition.users_parts)  # a user's bad index may be used by any part
    try:
        method, by_user = composition.method(arguments[0].slot, name)
        contexts = cpu_target.typing_context, cpu_target.target_context
        library = _ForLinking(cpu_target.target_context.codegen(), name)
        return compiler.compile_extra(*contexts, method, arguments, None, flags, {}, library, _pipeline(by_user))
    except Exception as error:  # Numba has no one class for "cannot compile this"
        if not by_user:
            raise
        from .unsupported import one_line

        raise _UsersFault(f"{arguments[0].part.__name__}.{name} cannot be compiled: {one_line(error)}") from error


class _ForLinking(codegen.JITCodeLibrary):
    """A method is only ever inlined, so it needs no machine code of its own, and is optimised with its entry point."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Lean(compiler.CompilerBase):
    """Without the passes for closures and array expressions, which tabrl's own parts do not use."""

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        unused = untyped_passes.InlineClosureLikes, untyped_passes.DeadBranchPrune, typed_passes.NopythonRewrites
        pipeline.passes = [(kind, about) for kind, about in pipeline.passes if kind not in unused]
        pipeline.finalize()
        return [pipeline]


def _pipeline(by_user: bool) -> type:
    if not by_user:
        return _Lean
    from .checking import CheckedCompiler

    return CheckedCompiler


@functools.cache
def _method_template(name: str) -> type:
    @lower_builtin((PartType, name), PartType, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        method = _compile_method(name, signature.args)
        context.add_linking_libs([method.library])
        return context.call_internal(builder, method.fndesc, method.signature, arguments)

    class Method(AbstractTemplate):
        key = (PartType, name)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            part, arguments = self.this, tuple(map(widened, arguments))
            code = getattr(part.part, name).__code__
            if keywords or len(arguments) + 1 != code.co_argcount:
                wanted = ", ".join(code.co_varnames[1 : code.co_argcount])
                raise _UsersFault(f"{part.part.__name__}.{name} takes ({wanted}), in that order and without keywords.")
            return Signature(_compile_method(name, (part, *arguments)).signature.return_type, arguments, recvr=part)

    cpu_target.target_context.refresh()  # the lowering above is new, and Numba is in the middle of compiling
    return Method


def _field_type(field: Field) -> Any:
    item = numba.from_dtype(field.dtype)
    return Span(item, field.width is not None) if field.is_array else item


@infer_getattr
class _Attributes(AttributeTemplate):
    key = PartType

    def generic_resolve(self, part: PartType, name: str) -> Any:
        if name in part.composition.parts:
            return PartType(part.composition_name, name)
        member = getattr(part.part, name, None)
        if isinstance(member, Field):
            return _field_type(member)
        if inspect.isfunction(member):
            return types.BoundFunction(_method_template(name), part)
        if isinstance(member, Literal):
            return types.literal(int(member))
        if type(member) in _NUMBA_TYPES:
            return _NUMBA_TYPES[type(member)]
        raise errors.TypingError(f"{part.part.__name__} has no table, variable, numeric option or method {name!r}")


def _field_pointer(context: Any, builder: Any, part: PartType, record: Any, name: str) -> Any:
    offset = part.composition.record.fields[f"{part.slot}.{name}"][1]  # type: ignore[index]
    pointer = builder.gep(record, [context.get_constant(types.int64, offset)], inbounds=True)
    return builder.bitcast(pointer, context.get_value_type(_field_type(getattr(part.part, name))).as_pointer())


@lower_getattr_generic(PartType)
def _get(context: Any, builder: Any, part: PartType, record: Any, name: str) -> Any:
    if name in part.composition.parts:
        return record
    if isinstance(member := getattr(part.part, name), Field):
        return builder.load(_field_pointer(context, builder, part, record, name))
    return context.get_constant(_NUMBA_TYPES.get(type(member), types.int64), member)


@lower_setattr_generic(PartType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    part, member = signature.args[0], getattr(signature.args[0].part, name, None)
    if not isinstance(member, Field) or member.role is Role.SETTING or member.is_array:
        raise _UsersFault(f"{part.part.__name__}.{name} cannot be assigned to. Declare it with tabrl.variable().")
    value = context.cast(builder, arguments[1], signature.args[1], _field_type(member))
    builder.store(value, _field_pointer(context, builder, part, arguments[0], name))


def _record_size(context: Any, run: PartType) -> Any:
    return context.get_constant(types.intp, run.composition.record.itemsize)


@intrinsic
def neighbour(typing_context: Any, run: Any, distance: Any) -> Any:
    """The record `distance` places on, in an array of them."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [builder.mul(arguments[1], _record_size(context, run))])

    return run(run, types.int64), build


@intrinsic
def working_copy(typing_context: Any, run: Any) -> Any:
    """A copy on the stack. Nothing else can point into it, so the compiler keeps its fields in registers."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            space = builder.alloca(ir.ArrayType(ir.IntType(64), run.composition.record.itemsize // 8))
        copy = builder.bitcast(space, cgutils.voidptr_t)
        cgutils.raw_memcpy(builder, copy, arguments[0], _record_size(context, run), 1)
        return copy

    return run(run), build


@intrinsic
def write_back(typing_context: Any, run: Any, copy: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cgutils.raw_memcpy(builder, *arguments, _record_size(context, run), 1)
        return context.get_dummy_value()

    return types.none(run, copy), build
