"""Everything that tabrl takes from Numba's private API.

Other modules import only `numba`, `numba.types` and `numba.extending`, and touch no attribute of Numba's that starts
with an underscore. tests/jit/test_numba_assumptions.py enforces that, and checks each assumption that is made here.
Run it first after upgrading Numba.
"""

import contextlib
import gc
import graphlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any, ClassVar, Self

import numba
from llvmlite import binding
from llvmlite import ir as llvm
from numba import _dynfunc, types
from numba.core import analysis, cgutils, codegen, compiler, ir, ir_utils, serialize, typed_passes, untyped_passes
from numba.core.base import BaseContext as Context
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.errors import UnsupportedBytecodeError
from numba.core.lowering import Lower
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.target_extension import jit_registry
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, Signature, builtin_registry, infer_global
from numba.core.unsafe import eh
from numba.cpython.listobj import ListInstance, ListPayloadAccessor
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import infer_getattr, lower_builtin
from numba.np.numpy_support import as_dtype
from numba.np.random.generator_core import NumPyRandomGeneratorTypeModel, next_uint32, next_uint64
from numba.np.random.random_methods import bounded_lemire_uint64, buffered_bounded_lemire_uint32

from . import list_runtime

# What other modules use just as Numba defines it.
__all__ = [
    "Context",
    "NumPyRandomGeneratorTypeModel",
    "Signature",
    "UnsupportedBytecodeError",
    "as_dtype",
    "bounded_lemire_uint64",
    "buffered_bounded_lemire_uint32",
    "cgutils",
    "ir",
    "next_uint32",
    "next_uint64",
    "tuple_setitem",
]

type Builder = llvm.IRBuilder
type Value = llvm.Value
type Values = Sequence[llvm.Value]
type Lowering = Callable[[Context, Builder, Signature, Values], Value]  # emits the LLVM code for one call
type Definition = tuple[Signature, Lowering]
type Implementation = Callable[..., Any] | None  # from an `overload`: the function to compile, if the types fit

_GC_THRESHOLD = 100_000


@contextlib.contextmanager
def compiler_lock() -> Iterator[None]:
    """Holds Numba's lock. Garbage is collected less often meanwhile, since compiling makes millions of objects."""
    with global_compiler_lock:
        thresholds = gc.get_threshold()
        gc.set_threshold(thresholds[0] and max(thresholds[0], _GC_THRESHOLD))  # 0 means that it is switched off
        try:
            with _overloads_as_callees():
                yield
        finally:
            gc.set_threshold(*thresholds)


# Teaching Numba new functions, attributes and methods.


def declare_function(function: object, typer: Callable[..., Signature | None], prefer_literal: bool = False) -> None:
    """`typer` takes the types of the arguments, and gives the signature, or None if they do not fit."""

    class Template(AbstractTemplate):
        def generic(self, arguments: tuple[types.Type, ...], keywords: dict[str, types.Type]) -> Signature | None:
            return None if keywords else typer(*arguments)

    Template.prefer_literal = prefer_literal
    infer_global(function)(Template)


def is_declared(function: object) -> bool:
    """Whether Numba has been given a compiled meaning for `function`, by `declare_function` or by `overload`."""
    return any(function is known for known, _ in builtin_registry.globals)


def lowers[D: Callable[..., Definition]](function: object, prefer_literal: bool = False) -> Callable[[D], D]:
    """Like Numba's `intrinsic`, but gives a compiled meaning to a `function` that Python can also call."""

    def register(define: D) -> D:
        @lower_builtin(function, types.VarArg(types.Any))
        def lower(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
            return define(*signature.args)[1](context, builder, signature, arguments)

        declare_function(function, lambda *kinds: define(*kinds)[0], prefer_literal)
        return define

    return register


def compile_as(function: Callable[..., object], builtin: Callable[..., object]) -> None:
    """Makes compiled code call `builtin` wherever its source calls `function`."""

    @lowers(function)
    def define(*kinds: types.Type) -> Definition:
        def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
            return context.get_function(builtin, signature)(builder, arguments)

        return cpu_target.typing_context.resolve_function_type(builtin, kinds, {}), build


def declare_attributes(owner: type[types.Type], typer: Callable[[Any, str], types.Type]) -> None:
    """`typer(instance, name)` gives the type of any attribute."""

    @infer_getattr
    class Template(AttributeTemplate):
        key = owner

        def generic_resolve(self, instance: types.Type, name: str) -> types.Type:
            return typer(instance, name)


def declare_method(
    owner: type[types.Type], name: str, typer: Callable[..., Signature], lowering: Lowering
) -> Callable[[types.Type], types.Type]:
    """Gives a function from an instance to the type of its bound method. It may be called while Numba is compiling.

    `typer(instance, arguments, keywords)` gives a signature whose first argument is the instance.
    """

    class Template(AbstractTemplate):
        key = (owner, name)

        def generic(self, arguments: tuple[types.Type, ...], keywords: dict[str, types.Type]) -> Signature:
            signature = typer(self.this, arguments, keywords)
            return Signature(signature.return_type, signature.args[1:], recvr=self.this)

    lower_builtin((owner, name), owner, types.VarArg(types.Any))(lowering)
    cpu_target.target_context.refresh()  # Numba looks for new lowerings only when it starts on a function
    return lambda instance: types.BoundFunction(Template, instance)


def unified(one: types.Type, other: types.Type) -> types.Type:
    """The type of a variable that may hold a number of either type."""
    return cpu_target.typing_context.unify_pairs(one, other)


def raise_unless_below(
    context: Context, builder: Builder, index: Value, size: Value, error: type[Exception], text: str
) -> None:
    """Emits a bounds check, if the function is compiled with them. A negative index fails it."""
    if context.enable_boundscheck:
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, size)):
            context.call_conv.return_user_exc(builder, error, (text,))


def emit_generator(
    context: Context, builder: Builder, kind: types.Type, state: Value, sources: Mapping[str, Any]
) -> Value:
    """Emits a `Generator` that draws by calling `sources` on `state`. Each is a `cfunc`, named as in `bitgen_t`."""
    bits = cgutils.create_struct_proxy(types.NumPyRandomBitGeneratorType("bit_generator"))(context, builder)
    bits.state = builder.ptrtoint(state, cgutils.intp_t)
    for name, source in sources.items():  # linked by symbol, since an address would tie the code to this process
        context.add_linking_libs([source._library])
        function_type = llvm.FunctionType(context.get_value_type(source._sig.return_type), [state.type])
        function = cgutils.get_or_insert_function(builder.module, function_type, source.native_name)
        setattr(bits, f"fnptr_{name}", builder.ptrtoint(function, cgutils.intp_t))
    generator = cgutils.create_struct_proxy(kind)(context, builder)
    generator.bit_generator = bits._getvalue()
    return generator._getvalue()


def emit_list(context: Context, builder: Builder, kind: types.Type, source: Value, length: int) -> Value:
    """Emits a new list, whose items are copied from memory. They must need no reference counts."""
    items = ListInstance.allocate(context, builder, kind, length)
    items.size = size = cgutils.intp_t(length)
    item_bytes = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    cgutils.raw_memcpy(builder, items.data, builder.inttoptr(source, items.data.type), size, item_bytes)
    return items.value


def list_payload_address(context: Context, builder: Builder, kind: types.Type, items: Value) -> Value:
    """A pointer to the `data` field of a list's header, which `list_runtime.py` describes."""
    header = builder.bitcast(context.make_helper(builder, kind, items).meminfo, cgutils.voidptr_t.as_pointer())
    return builder.gep(header, [cgutils.int32_t(3)], inbounds=True)


def list_payload(context: Context, builder: Builder, kind: types.Type, address: Value) -> Any:
    """Its `size` loads the list's length, and its `data` points to the first item."""
    return ListPayloadAccessor(context, builder, kind, address)


# Callees: functions that only compiled code calls.


class _ModulePassesLibrary(codegen.JITCodeLibrary):
    """Skips LLVM's function passes. Numba would optimise each function apart, and then the whole module again."""

    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout


class _CalleeLibrary(_ModulePassesLibrary):
    """LLVM code that is linked, optimised and made into machine code only as a part of its outermost caller.

    Numba would do all three for each function, and then again for each of its callers in turn.
    """

    _shared_module: binding.ModuleRef

    def finalize(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                function.linkage = "linkonce_odr"  # several callers may bring it along
        self._finalized = True

    def _get_module_for_linking(self) -> binding.ModuleRef:
        self._ensure_finalized()
        if self._shared_module is None:
            self._shared_module = self._final_module.clone()
            for library in self._callers_first()[1:]:  # the linker leaves out whatever is not called yet
                is_deferred = isinstance(library, _CalleeLibrary)
                module = library._final_module if is_deferred else library._get_module_for_linking()
                self._shared_module.link_in(module, preserve=True)
        return self._shared_module

    def _callers_first(self) -> list[codegen.CodeLibrary]:
        """This library and all that it needs, each one ahead of those that it calls."""
        callees: dict[codegen.CodeLibrary, list[codegen.CodeLibrary]] = {}
        waiting = [self]
        while waiting:
            if isinstance(library := waiting.pop(), _CalleeLibrary) and library not in callees:
                callees[library] = [callee for callee in library._linking_libraries if callee is not library]
                waiting += callees[library]
        return list(graphlib.TopologicalSorter(callees).static_order())[::-1]


class _Passes(PassManager):
    """Runs passes without Numba's events, timers and self-checks, which cost as much as a small function's passes."""

    def _runPass(self, index: int, compiler_pass: FunctionPass, state: Any) -> None:
        compiler_pass.analysis = self._analysis
        compiler_pass.run_pass(state)


class CalleeCompiler(compiler.CompilerBase):
    """A `pipeline_class` for a function that Python never calls."""

    _pipelines: ClassVar[dict[tuple[object, ...], PassManager]] = {}

    def edit_passes(self, passes: list[type]) -> None:
        """A subclass may change the list. It does so with `index` or `remove`, which raise if a pass has gone."""

    def needs_own_machine_code(self) -> bool:
        return False

    def define_pipelines(self) -> list[PassManager]:
        state = self.state
        if not self.needs_own_machine_code():
            state.library = _CalleeLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
            state.targetctx.get_executable = _entry_point_of  # the context is this function's own copy
        is_from_bytecode = state.func_ir is None  # under a `with` statement, Numba starts again from the IR
        key = type(self), is_from_bytecode, state.flags.nrt, types.none in state.args
        if key not in self._pipelines:
            usual = compiler.DefaultPassBuilder.define_nopython_pipeline(state).passes
            passes = [kind for kind, _ in usual]
            descriptions = dict(usual)
            self.edit_passes(passes)
            pipeline = _Passes("nopython")
            pipeline.passes = [(kind, descriptions.get(kind, kind.name())) for kind in passes]
            pipeline.finalize()
            self._pipelines[key] = pipeline
        return [self._pipelines[key]]


def _entry_point_of(library: codegen.CodeLibrary, description: Any, environment: object) -> object:
    """A callee's has no code, as under `no_cpython_wrapper`. Its dispatcher uses it only as a key."""
    if not isinstance(library, _CalleeLibrary):  # an `objmode` block inherits the context
        return cpu_target.target_context.get_executable(library, description, environment)
    return _dynfunc.make_function(description.lookup_module(), description.qualname, "", 0, environment, (library,))


# Numba's options for a function that only compiled code calls. They spare it two wrappers and its own machine code.
CALLEE = {"pipeline_class": CalleeCompiler, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


@contextlib.contextmanager
def _overloads_as_callees() -> Iterator[None]:
    """Numba's own overloads, such as `max` and `rng.poisson`, get no machine code of their own meanwhile.

    Numba compiles an overload with the decorator that is registered for "generic", if there is one. It keeps overloads
    by their caller's options, and ours always have `no_cfunc_wrapper`, so ordinary users of Numba get their own.
    """

    def jit(**options: object) -> Callable[[FunctionType], object]:
        def decorate(function: FunctionType) -> object:
            is_numbas = function.__globals__.get("__name__", "").startswith("numba.")
            return numba.jit(**(CALLEE | options if is_numbas else options))(function)

        return decorate

    if "generic" in jit_registry:  # the lock is re-entrant
        yield
        return
    jit_registry["generic"] = jit
    try:
        yield
    finally:
        del jit_registry["generic"]


class LeanCompiler(CalleeCompiler):
    """Only the passes that plain loops need. tabrl's own code has no closure, generator or `with` statement."""

    def edit_passes(self, passes: list[type]) -> None:
        needed = [
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ]
        if types.none in self.state.args:
            needed.append(untyped_passes.DeadBranchPrune)  # for `if argument is None`
        if self.state.flags.nrt:
            needed.append(typed_passes.IRLegalization)  # it marks where each reference is released
        passes[:] = sorted(needed, key=passes.index)


LEAN_CALLEE = CALLEE | {"pipeline_class": LeanCompiler}


class _OutermostCompiler(LeanCompiler):
    """For a function of tabrl's own that Python calls."""

    def needs_own_machine_code(self) -> bool:
        return True

    def define_pipelines(self) -> list[PassManager]:
        self.state.library = _ModulePassesLibrary(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


@dataclass(frozen=True)
class CalleeOptions:
    inline: bool
    allocates: bool
    boundscheck: bool
    error_model: str  # "python" raises on division by zero, and "numpy" gives an infinity or NaN
    pipeline: type[CalleeCompiler] = CalleeCompiler


class Callee:
    """A function that is compiled for one signature, to be called from a `Lowering`."""

    def __init__(
        self,
        function: Callable[..., object],
        arguments: tuple[types.Type, ...],
        options: CalleeOptions,
        result: types.Type | None = None,
    ) -> None:
        flags = _flags(options.allocates)
        flags.no_cfunc_wrapper = True
        flags.forceinline = options.inline
        flags.boundscheck = options.boundscheck
        flags.error_model = options.error_model
        self._result = _compile(function, arguments, result, flags, pipeline_class=options.pipeline)
        self.signature: Signature = self._result.signature

    def emit_call(self, context: Context, builder: Builder, arguments: Values) -> Value:
        context.add_linking_libs([self._result.library])
        return context.call_internal(builder, self._result.fndesc, self.signature, arguments)


def _flags(allocates: bool) -> compiler.Flags:
    flags = compiler.Flags()
    flags.no_compile = True
    flags.no_cpython_wrapper = True
    flags.nrt = allocates
    return flags


def _compile(
    function: Callable[..., object],
    arguments: tuple[types.Type, ...],
    result: types.Type | None,
    flags: compiler.Flags,
    **options: object,
) -> compiler.CompileResult:
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(
        *contexts, function, args=arguments, return_type=result, flags=flags, locals={}, **options
    )


# Compiler passes of our own, for users' code.


class FunctionLowering(Lower):
    """Numba's translation of one typed function to LLVM. A subclass overrides its `lower_*` methods."""

    def raise_past_handlers(self, error: type[Exception], message: str) -> None:
        """Emits a `raise` that no `except` in this function catches."""
        handler = self.builder.__dict__.pop("_in_try_block", None)
        self.return_exception(error, (message,), self.loc)
        if handler:
            self.builder._in_try_block = handler

    def lower_print(self, statement: ir.Print) -> None:
        """Numba's `print` aborts the process if its function has no `Environment`, which numbers and text never use."""
        self.context.get_env_manager = lambda builder: None
        try:
            super().lower_print(statement)
        finally:
            del self.context.get_env_manager

    def replace_addresses(self, replacement: Callable[[Builder, int], Value | None]) -> None:
        """Wherever Numba would embed an address, `replacement` may give another pointer."""
        embed = self.context.add_dynamic_addr

        def add_address(builder: Builder, address: int, info: str) -> Value:
            pointer = replacement(builder, address)
            return embed(builder, address, info) if pointer is None else pointer

        self.context.add_dynamic_addr = add_address  # the context is this function's own copy


def custom_compiler(
    rewrite: Callable[[ir.FunctionIR], None],
    lowering: type[FunctionLowering],
    is_recursive: Callable[[FunctionType], bool],
) -> type[CalleeCompiler]:
    """A `pipeline_class` that calls `rewrite` before type inference, and uses `lowering` in place of Numba's own."""

    @register_pass(mutates_CFG=False, analysis_only=False)
    class RewritingPass(FunctionPass):
        _name = f"tabrl_rewriting_for_{lowering.__name__}"

        def __init__(self) -> None:  # it is abstract in the base class
            FunctionPass.__init__(self)

        def run_pass(self, state: Any) -> bool:
            code = state.func_ir
            code._definitions = ir_utils.build_definitions(code.blocks)
            rewrite(code)
            code._definitions = ir_utils.build_definitions(code.blocks)
            return True

    @register_pass(mutates_CFG=True, analysis_only=False)
    class LoweringPass(typed_passes.BaseNativeLowering):
        _name = f"tabrl_{lowering.__name__}"
        lowering_class = lowering

    class Compiler(CalleeCompiler):
        def edit_passes(self, passes: list[type]) -> None:
            passes.insert(passes.index(untyped_passes.InlineClosureLikes) + 1, RewritingPass)
            passes[passes.index(typed_passes.NativeLowering)] = LoweringPass

        def needs_own_machine_code(self) -> bool:
            return is_recursive(self.state.func_id.func)  # Numba resolves such a call by the address of the code

    return Compiler


def definition_of(code: ir.FunctionIR, variable: ir.Var) -> Any:
    """The expression, constant or global that `variable` holds. None if it is assigned more than once."""
    return ir_utils.guard(ir_utils.get_definition, code, variable)


def exception_checks_after_calls(code: ir.FunctionIR) -> list[ir.Expr]:
    """The expressions by which a `try` asks whether a function that it has just called raised."""
    found = []
    for block in code.blocks.values():
        calls = [(call, getattr(definition_of(code, call.func), "value", None)) for call in block.find_exprs("call")]
        if any(getattr(function, "__module__", None) != eh.__name__ for _, function in calls):
            found += [call for call, function in calls if function is eh.exception_check]
    return found


def assignments_to(code: ir.FunctionIR, name: str) -> list[Any]:
    """The right-hand side of each assignment to a variable."""
    return code._definitions.get(name, [])


def reads_and_writes(blocks: Mapping[int, ir.Block]) -> tuple[dict[int, set[str]], dict[int, set[str]]]:
    """For each block, the variables that it reads before setting them, and those that it sets."""
    return analysis.compute_use_defs(blocks)


# Machine code that Python calls, and that is cached on disk.


class MachineCode:
    """A function that is compiled for one signature. `call` skips Numba's dispatch, and is valid while this lives."""

    def __init__(self, result: compiler.CompileResult) -> None:
        self._result = result
        self.call: Callable[..., Any] = result.entry_point

    @classmethod
    def compile(
        cls, function: Callable[..., object], arguments: tuple[types.Type, ...], nogil: bool, allocates: bool
    ) -> Self:
        options = {"error_model": "numpy", "no_cfunc_wrapper": True, "nogil": nogil, "_nrt": allocates}
        dispatcher = numba.njit(pipeline_class=_OutermostCompiler, **options)(function)
        dispatcher.compile(arguments)
        return cls(dispatcher.overloads[arguments])

    @classmethod
    def deserialize(cls, state: tuple[object, ...]) -> Self:
        rtsys.initialize(cpu_target.target_context)
        return cls(compiler.CompileResult._rebuild(cpu_target.target_context, *state))

    def serialize(self) -> tuple[object, ...] | None:
        """None for code that holds addresses of this process."""
        return None if self._result.library.has_dynamic_globals else self._result._reduce()


class CFunction:
    """A function with C's calling convention, whose arguments and result are 64-bit integers."""

    def __init__(self, library: codegen.CodeLibrary, symbol: str, source: FunctionType | None = None) -> None:
        self._library = library
        self._symbol = symbol
        self._source = source  # keeps alive whatever the code holds the address of
        self.address: int = library.get_pointer_to_function(symbol)

    @classmethod
    def compile(cls, function: FunctionType) -> Self:
        """`function` must catch its own exceptions."""
        library = _SealedLibrary(cpu_target.target_context.codegen(), function.__qualname__)
        library.enable_object_caching()
        arguments = (types.int64,) * function.__code__.co_argcount
        result = _compile(function, arguments, types.int64, _flags(allocates=True), library=library)
        library.entry = result.fndesc.llvm_cfunc_wrapper_name
        return cls(library, library.entry, function)

    @classmethod
    def deserialize(cls, state: tuple[object, str]) -> Self:
        rtsys.initialize(cpu_target.target_context)
        return cls(cpu_target.target_context.codegen().unserialize_library(state[0]), state[1])

    def serialize(self) -> tuple[object, str] | None:
        """None for code that holds addresses of this process, as it does for a recursive call or a huge dict."""
        return (self._library.serialize_using_object_code(), self._symbol) if self._library.is_portable else None


class _SealedLibrary(codegen.JITCodeLibrary):
    """Exports only its `entry`, so no namesake from another process can be linked in place of its helpers."""

    ADDRESS_PREFIXES = "numba.dynamic", ".numba.unresolved"  # of the symbols in which Numba keeps an address
    entry: str
    is_portable: bool

    def _optimize_final_module(self) -> None:
        if list_runtime.suits(symbol.name for symbol in self._symbols()):
            self._link_list_runtime()
        for symbol in self._symbols():
            # An address stays exported, or the optimiser would fold it into the code and hide it from the search below.
            if not (
                symbol.is_declaration or symbol.name == self.entry or symbol.name.startswith(self.ADDRESS_PREFIXES)
            ):
                symbol.linkage = "internal"
        super()._optimize_final_module()
        self.is_portable = not any(symbol.name.startswith(self.ADDRESS_PREFIXES) for symbol in self._symbols())

    def _link_list_runtime(self) -> None:
        """Numba first removes the reference counts that cancel, which it can find only before ours are inlined."""
        passes, builder = self._codegen._module_pass_manager(opt=1, loop_vectorize=False, cost="cheap")
        passes.run(self._final_module, builder)
        runtime = binding.parse_assembly(list_runtime.LLVM)
        runtime.triple = self._final_module.triple
        runtime.data_layout = self._final_module.data_layout
        self._final_module.link_in(runtime)  # its definitions win, since Numba's are weak

    def _symbols(self) -> list[binding.ValueRef]:
        return [*self._final_module.functions, *self._final_module.global_variables]


def pickled(value: object) -> bytes:
    """Uses Numba's pickler, which can write what `serialize` gives."""
    return serialize.dumps(value)


def target_machine() -> tuple[str, ...]:
    """The operating system, processor and instruction sets that code is compiled for."""
    return cpu_target.target_context.codegen().magic_tuple()
