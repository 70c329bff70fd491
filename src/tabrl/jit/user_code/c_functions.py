"""Users' code as C functions, which are kept on disk."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.core import codegen, compiler, errors, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from .. import cache
from ..compiling import source_digest
from .freezing import frozen_copies
from .snapshot import Snapshot
from .unsupported import Unsupported, one_line

# The ways in which tabrl and Numba say that they cannot compile some code.
_REFUSALS = Unsupported, errors.NumbaError, errors.UnsupportedBytecodeError, NotImplementedError


@dataclass(frozen=True)
class CFunction:
    """A C function that takes whole numbers and returns one, with some `facts` from its compiling."""

    library: Any
    symbol: str
    facts: Any
    source: Any = None  # keeps alive whatever the code holds the address of

    @property
    def address(self) -> int:
        return self.library.get_pointer_to_function(self.symbol)


def name_of(snapshot: Snapshot, *facts: object) -> str:
    return cache.name_of(source_digest(), np.__version__, snapshot.key, facts)


@global_compiler_lock
def cached(name: str, snapshot: Snapshot, make: Callable[..., CFunction]) -> CFunction:
    """What `make(*twins)` gave when it first ran under this name, in any process. A refusal is kept too."""
    if (stored := cache.load(name)) is None:
        return _made(name, snapshot, make)
    if isinstance(stored, str):
        raise Unsupported(stored)
    frozen_copies(snapshot)  # links the large arrays
    rtsys.initialize(cpu_target.target_context)
    return CFunction(cpu_target.target_context.codegen().unserialize_library(stored[0]), *stored[1:])


def _made(name: str, snapshot: Snapshot, make: Callable[..., CFunction]) -> CFunction:
    try:
        with warnings.catch_warnings(action="ignore"):
            native = make(*frozen_copies(snapshot))
    except MemoryError:
        raise
    except _REFUSALS as error:
        cache.store(name, reason := one_line(error))
        raise Unsupported(reason) from None
    except Exception as error:  # not the code's fault, so the next call tries again
        reason = f"the compiler failed with {type(error).__name__}: {one_line(error)}"
        warnings.warn(f"Some code runs in Python, far more slowly, since {reason}", RuntimeWarning, stacklevel=2)
        raise Unsupported(reason) from error
    if native.library.is_portable:
        cache.store(name, (native.library.serialize_using_object_code(), native.symbol, native.facts))
    return native


def c_function(function: Any, name: str, facts: Any = None) -> CFunction:
    """`function` takes and returns whole numbers, and must catch its own exceptions."""
    function.__qualname__ = f"{function.__name__}_{name}"
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.nrt = True
    context, arguments = cpu_target.target_context, (types.int64,) * function.__code__.co_argcount
    library = _SealedLibrary(context.codegen(), name)
    library.enable_object_caching()
    compiled = compiler.compile_extra(
        cpu_target.typing_context, context, function, arguments, types.int64, flags, {}, library
    )
    library.entry = compiled.fndesc.llvm_cfunc_wrapper_name
    library.finalize()
    return CFunction(library, library.entry, facts, function)


class _SealedLibrary(codegen.JITCodeLibrary):
    """It shows only its `entry`, so no namesake from another process can be linked in place of its helpers."""

    entry: str
    is_portable: bool  # whether it holds no address of this process, as it does for a recursive call or a huge dict

    def _optimize_final_module(self) -> None:
        symbols = [*self._final_module.functions, *self._final_module.global_variables]
        self.is_portable = not any(symbol.name.startswith(("numba.dynamic", ".numba.unresolved")) for symbol in symbols)
        for symbol in symbols:
            if not symbol.is_declaration and symbol.name != self.entry:
                symbol.linkage = "internal"
        super()._optimize_final_module()


@intrinsic
def pointer_to(typing_context: Any, address: Any, kind: Any) -> Any:
    pointer = types.CPointer(kind.instance_type)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(types.int64, kind), build
