"""Compiling with Numba, through a disk cache that cannot go stale."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from ..errors import TabrlError

F = TypeVar("F", bound=Callable[..., Any])

# Numba notices an edit only in the file of the function that it caches, not in the files of its callees.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def inlined(function: F) -> F:
    """A helper that kernels call."""
    return register_jitable(forceinline=True, error_model="numpy", no_cfunc_wrapper=True)(function)


def kernel(function: F) -> F:
    """A function of arrays and numbers that Python calls. It may allocate, and it releases the GIL."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled(function, tuple(map(numba.typeof, arguments)), nogil=True)(*arguments)

    return cast(F, call)


@functools.cache
@global_compiler_lock
def compiled(function: Any, signature: tuple[Any, ...], **options: bool) -> Callable[..., Any]:
    """The machine code's own entry point. It skips Numba's dispatch, so arguments must match `signature`."""
    if numba.config.DISABLE_JIT:
        raise TabrlError("tabrl's kernels run only compiled. Unset NUMBA_DISABLE_JIT.")
    # A cache file of its own for each variant: Numba's shared index can pair a signature with the wrong code
    # when two processes add to it at once.
    variant = repr((signature, options, numba.config.BOUNDSCHECK))
    twin = FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ = f"{function.__name__}_{hashlib.sha256(_SOURCES + variant.encode()).hexdigest()[:20]}"
    dispatcher = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(twin)
    # With nowhere to write, or a full disk, the code is still compiled. It just is not kept.
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    with contextlib.suppress(OSError):
        dispatcher.compile(signature)
    return dispatcher.get_overload(signature)
