"""Decorators that compile plain functions, through a disk cache that is keyed by the source."""

import ctypes
import functools
import hashlib
import math
from collections.abc import Callable
from pathlib import Path
from time import thread_time
from types import FunctionType
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable

from . import cache
from .mode import is_jit_disabled
from .numba_internals import LEAN_CALLEE, MachineCode, compiler_lock

MAX_ITEMS_IN_PYTHON = 40_000  # in all the arguments of a tiered kernel
MAX_SECONDS_IN_PYTHON = 0.15  # in one process
MAX_PROCESSES_IN_PYTHON = 3

_PACKAGE = Path(__file__).parents[1]
_C_FUNCTION = ctypes.CFUNCTYPE(None).__mro__[1]  # the base class of all of them
_LOADED: list[MachineCode] = []  # an entry point does not keep its own code alive


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Lets compiled code call a helper, which is inlined into each caller. Python can still call it too."""
    return register_jitable(forceinline=True, error_model="numpy", **LEAN_CALLEE)(function)


def jitable[F: Callable[..., Any]](function: F) -> F:
    """Like `inlined`, for a helper that is too long to copy into each caller."""
    return register_jitable(error_model="numpy", **LEAN_CALLEE)(function)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiles a function of arrays and numbers that Python calls. It may allocate, and it releases the GIL."""
    by_types: dict[object, Callable[..., Any]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if is_jit_disabled():
            return _run_in_python(function, arguments)
        key = _type_key(arguments)
        if key not in by_types:
            by_types[key] = compiled(function, tuple(map(numba.typeof, arguments)), nogil=True, allocates=True)
        return by_types[key](*arguments)

    return cast(F, call)


def tiered_kernel[F: Callable[..., Any]](function: F) -> F:
    """A `kernel` that runs as plain Python until it meets large arrays, or has been used enough to repay compiling.

    Its work must be linear in the size of its arrays, and Python must give exactly the same numbers.
    """
    compiled_kernel = kernel(function)
    seconds_in_python = 0.0

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal seconds_in_python
        if seconds_in_python < MAX_SECONDS_IN_PYTHON and not is_jit_disabled():
            if sum(map(np.size, arguments)) <= MAX_ITEMS_IN_PYTHON and not _is_often_used(function):
                began = thread_time()
                result = _run_in_python(function, arguments)
                seconds_in_python += thread_time() - began
                return result
            seconds_in_python = math.inf
        return compiled_kernel(*arguments)

    return cast(F, call)


@functools.cache
def _is_often_used(function: Callable[..., Any]) -> bool:
    """Counts this process among its users. Otherwise a short command would pay for Python every time."""
    name = cache.name_of(source_digest(function.__globals__["__file__"]), function.__name__, "processes")
    n_processes = cache.load(name) or 0
    if n_processes < MAX_PROCESSES_IN_PYTHON:
        cache.store(name, n_processes + 1)
    return n_processes >= MAX_PROCESSES_IN_PYTHON


def _run_in_python(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    with np.errstate(all="ignore"):
        return function(*map(_with_field_attributes, arguments))


def _with_field_attributes(argument: object) -> object:
    """Lets plain Python read a record's field as an attribute, as compiled code does."""
    return argument.view(np.recarray) if isinstance(argument, np.ndarray) and argument.dtype.names else argument


def _type_key(argument: object) -> object:
    """All that Numba's type for an argument depends on. Finding that type takes longer than a small kernel's work."""
    if type(argument) is np.ndarray:
        return argument.dtype, argument.ndim, argument.flags.num
    if isinstance(argument, tuple):
        return type(argument), *map(_type_key, argument)
    if isinstance(argument, int):
        return type(argument), argument.bit_length() < 64
    is_plain = isinstance(argument, float | np.number | _C_FUNCTION)
    return type(argument) if is_plain else numba.typeof(argument)


@functools.cache
def source_digest(file: str | None = None) -> str:
    """A hash of `file` and of the files that any compiled code may call: `jit/`, `rules/` and `core/codes.py`."""
    if file is not None:
        return hashlib.sha256(source_digest().encode() + Path(file).read_bytes()).hexdigest()
    shared = sorted([*_PACKAGE.glob("jit/**/*.py"), *_PACKAGE.glob("rules/**/*.py"), _PACKAGE / "core" / "codes.py"])
    return hashlib.sha256(b"".join(path.read_bytes() for path in shared)).hexdigest()


@functools.cache
@compiler_lock()
def compiled(
    function: Callable[..., Any], signature: tuple[types.Type, ...], nogil: bool, allocates: bool
) -> Callable[..., Any]:
    """Compiles `function`, or loads it. The result skips Numba's dispatch, so arguments must match `signature`."""
    digest = source_digest(function.__globals__["__file__"])
    name = cache.name_of(digest, function.__name__, signature, nogil, allocates)
    if (stored := cache.load(name)) is not None:
        code = MachineCode.deserialize(stored)
    else:
        renamed = FunctionType(function.__code__, function.__globals__)
        renamed.__qualname__ = f"{function.__name__}_{name}"  # code from several processes must not share a symbol
        code = MachineCode.compile(renamed, signature, nogil, allocates)
        if (state := code.serialize()) is not None:
            cache.store(name, state)
    _LOADED.append(code)
    return code.call
