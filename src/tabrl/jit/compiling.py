"""Compiling with Numba, through a disk cache that cannot go stale."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from ..core.errors import TabrlError
from . import cache

_PACKAGE = Path(__file__).parents[1]
_KEPT: list[Any] = []  # an entry point does not keep its own code alive
_ARRAY_TYPES: dict[Any, Any] = {}


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A helper that compiled code calls."""
    return register_jitable(forceinline=True, error_model="numpy", no_cfunc_wrapper=True)(function)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """A function of arrays and numbers that Python calls. It may allocate, and it releases the GIL."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled(function, tuple(map(_type_of, arguments)), nogil=True)(*arguments)

    return cast(F, call)


def _type_of(argument: Any) -> Any:
    """Remembered for arrays, since Numba takes longer over it than a small kernel does over its work."""
    if type(argument) is not np.ndarray:
        return numba.typeof(argument)
    key = argument.dtype, argument.ndim, argument.flags.num
    if key not in _ARRAY_TYPES:
        _ARRAY_TYPES[key] = numba.typeof(argument)
    return _ARRAY_TYPES[key]


@functools.cache
def source_digest(file: str | None = None) -> str:
    """Of one file and of all that compiled code may call besides its own file: `jit/`, `rules/` and the codes."""
    if file is not None:
        return hashlib.sha256(source_digest().encode() + Path(file).read_bytes()).hexdigest()
    shared = sorted([*_PACKAGE.glob("jit/*.py"), *_PACKAGE.glob("rules/*.py"), _PACKAGE / "core" / "codes.py"])
    return hashlib.sha256(b"".join(path.read_bytes() for path in shared)).hexdigest()


@functools.cache
@global_compiler_lock
def compiled(function: Any, signature: tuple[Any, ...], **options: bool) -> Callable[..., Any]:
    """The machine code's own entry point. It skips Numba's dispatch, so arguments must match `signature`."""
    if numba.config.DISABLE_JIT:
        raise TabrlError("tabrl's kernels run only compiled. Unset NUMBA_DISABLE_JIT.")
    name = cache.name_of(source_digest(function.__globals__["__file__"]), function.__name__, signature, options)
    if (found := cache.load_function(name)) is None:
        twin = FunctionType(function.__code__, function.__globals__)
        twin.__qualname__ = f"{function.__name__}_{name}"  # code from several processes must not share a symbol
        dispatcher = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(twin)
        dispatcher.compile(signature)
        cache.store_function(name, found := dispatcher.overloads[signature])
    _KEPT.append(found)
    return found.entry_point
