"""Compiles users' code to C functions, through the disk cache."""

import warnings
from collections.abc import Callable
from types import FunctionType
from typing import NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from .. import cache
from ..compiling import source_digest
from ..numba_internals import (
    Builder,
    CFunction,
    Context,
    Definition,
    Signature,
    UnsupportedBytecodeError,
    Value,
    Values,
    compiler_lock,
)
from .freezing import frozen_copies
from .snapshot import Snapshot
from .unsupported import Unsupported, one_line

# The ways in which tabrl and Numba say that they cannot compile some code.
_REFUSALS = Unsupported, numba.NumbaError, UnsupportedBytecodeError, NotImplementedError


class Compilation[Metadata](NamedTuple):
    function: CFunction
    metadata: Metadata  # what compiling found out, which is cached with the machine code


def name_of(snapshot: Snapshot, *facts: object) -> str:
    """The cache key for the snapshot's code. `facts` are whatever else decides the machine code."""
    return cache.name_of(source_digest(), np.__version__, snapshot.key, facts)


@compiler_lock()
def cached[M](name: str, snapshot: Snapshot, make: Callable[..., Compilation[M]]) -> Compilation[M]:
    """Calls `make` on frozen copies of the snapshot's functions, unless some process has done so under this name.

    Raises `Unsupported` if they cannot be compiled. That verdict is cached too.
    """
    if (stored := cache.load(name)) is None:
        return _make_and_store(name, snapshot, make)
    if isinstance(stored, str):
        raise Unsupported(stored)
    frozen_copies(snapshot)  # defines the symbols of the large arrays that the code reads
    machine_code, metadata = stored
    return Compilation(CFunction.deserialize(machine_code), metadata)


def _make_and_store[M](name: str, snapshot: Snapshot, make: Callable[..., Compilation[M]]) -> Compilation[M]:
    try:
        with warnings.catch_warnings(action="ignore"):
            compilation = make(*frozen_copies(snapshot))
    except MemoryError:
        raise
    except _REFUSALS as error:
        cache.store(name, reason := one_line(error))
        raise Unsupported(reason) from None
    except Exception as error:  # not the code's fault, so the next call tries again
        reason = f"the compiler failed with {type(error).__name__}: {one_line(error)}"
        warnings.warn(f"Some code runs in Python, far more slowly, since {reason}", RuntimeWarning, stacklevel=2)
        raise Unsupported(reason) from error
    if (machine_code := compilation.function.serialize()) is not None:
        cache.store(name, (machine_code, compilation.metadata))
    return compilation


def c_function(function: Callable[..., int], name: str) -> CFunction:
    """`function` takes and returns 64-bit integers, and must catch its own exceptions."""
    assert isinstance(function, FunctionType)
    function.__qualname__ = f"{function.__name__}_{name}"  # code from several processes must not share a symbol
    return CFunction.compile(function)


@intrinsic
def pointer_to(typing_context: object, address: types.Type, kind: types.NumberClass) -> Definition:
    """In compiled code, an integer address as a pointer to the type `kind`."""
    pointer = types.CPointer(kind.instance_type)

    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(types.int64, kind), build
