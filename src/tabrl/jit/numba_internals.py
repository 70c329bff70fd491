"""All of Numba's private API that the parts machinery uses. The compiler for users' code has its own.

tests/jit/test_numba_assumptions.py checks each assumption that is made here. Run it first after upgrading Numba.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core import cgutils, codegen, compiler, serialize, typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, Signature, infer_getattr, infer_global
from numba.extending import lower_builtin

__all__ = ["TypingError", "cgutils", "global_compiler_lock"]

type Lowering = Callable[[Any, Any, Signature, Any], Any]  # (context, builder, signature, arguments) -> LLVM value
type Definition = Callable[..., tuple[Signature, Lowering]]

# Teaching Numba new functions, attributes and methods.


def declare_function(function: object, typer: Callable[..., Signature | None], prefer_literal: bool = False) -> None:
    """`typer` takes the types of the arguments, and gives the signature, or None if they do not fit."""

    class Template(AbstractTemplate):
        def generic(self, arguments: tuple[types.Type, ...], keywords: dict[str, types.Type]) -> Signature | None:
            return None if keywords else typer(*arguments)

    Template.prefer_literal = prefer_literal
    infer_global(function)(Template)


def lowers(function: Callable[..., object], prefer_literal: bool = False) -> Callable[[Definition], Definition]:
    """Like Numba's `intrinsic`, but gives a compiled meaning to a `function` that Python can also call."""

    def register(define: Definition) -> Definition:
        @lower_builtin(function, types.VarArg(types.Any))
        def lower(context: Any, builder: Any, signature: Signature, arguments: Any) -> Any:
            return define(*signature.args)[1](context, builder, signature, arguments)

        declare_function(function, lambda *kinds: define(*kinds)[0], prefer_literal)
        return define

    return register


def compile_as(function: Callable[..., object], builtin: Callable[..., object]) -> None:
    """In compiled code, a call of `function` is one of `builtin`."""

    @lowers(function)
    def define(*kinds: types.Type) -> tuple[Signature, Lowering]:
        def build(context: Any, builder: Any, signature: Signature, arguments: Any) -> Any:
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


def raise_unless_below(context: Any, builder: Any, index: Any, size: Any, error: type[Exception], text: str) -> None:
    """Emits a bounds check, if the function is compiled with them. A negative index fails it."""
    if context.enable_boundscheck:
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, size)):
            context.call_conv.return_user_exc(builder, error, (text,))


# Methods, which are only ever inlined.


class UnoptimizedLibrary(codegen.JITCodeLibrary):
    """LLVM code that is optimised, and made into machine code, only once it is linked into its caller."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LeanCompiler(compiler.CompilerBase):
    """Without the passes for closures and array expressions, which tabrl's own parts do not use."""

    SKIPPED = untyped_passes.InlineClosureLikes, untyped_passes.DeadBranchPrune, typed_passes.NopythonRewrites

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [(kind, about) for kind, about in pipeline.passes if kind not in self.SKIPPED]
        pipeline.finalize()
        return [pipeline]


class InlineFunction:
    """A function that is compiled to be inlined. It may not allocate, and divides by zero as NumPy does."""

    def __init__(
        self, function: Callable[..., object], arguments: tuple[types.Type, ...], boundscheck: bool, pipeline: type
    ) -> None:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
        flags.error_model = "numpy"
        flags.nrt = False
        flags.boundscheck = boundscheck
        self._result = compiler.compile_extra(
            cpu_target.typing_context,
            cpu_target.target_context,
            function,
            args=arguments,
            return_type=None,
            flags=flags,
            locals={},
            library=UnoptimizedLibrary(cpu_target.target_context.codegen(), function.__name__),
            pipeline_class=pipeline,
        )
        self.signature: Signature = self._result.signature

    def emit_call(self, context: Any, builder: Any, arguments: Any) -> Any:
        context.add_linking_libs([self._result.library])
        return context.call_internal(builder, self._result.fndesc, self.signature, arguments)


# Functions that Python calls, and that are kept on disk.


class MachineCode:
    """A function that is compiled for one signature. `call` skips Numba's dispatch, and is valid while this lives."""

    def __init__(self, result: compiler.CompileResult) -> None:
        self._result = result
        self.call: Callable[..., Any] = result.entry_point

    @classmethod
    def compile(
        cls, function: Callable[..., object], arguments: tuple[types.Type, ...], nogil: bool, allocates: bool
    ) -> MachineCode:
        dispatcher = numba.njit(error_model="numpy", no_cfunc_wrapper=True, nogil=nogil, _nrt=allocates)(function)
        dispatcher.compile(arguments)
        return cls(dispatcher.overloads[arguments])

    @classmethod
    def deserialize(cls, state: tuple[object, ...]) -> MachineCode:
        rtsys.initialize(cpu_target.target_context)
        return cls(compiler.CompileResult._rebuild(cpu_target.target_context, *state))

    def serialize(self) -> tuple[object, ...] | None:
        """None for code that holds addresses of this process."""
        return None if self._result.library.has_dynamic_globals else self._result._reduce()


def pickled(value: object) -> bytes:
    """With Numba's pickler, which can write what `MachineCode.serialize` gives."""
    return serialize.dumps(value)


def target_machine() -> tuple[str, ...]:
    """The operating system, processor and instruction sets that code is compiled for."""
    return cpu_target.target_context.codegen().magic_tuple()
