"""A record of every value that some functions would read if they ran now.

Numba compiles the globals that a function reads as constants. So machine code is made from a `Snapshot` alone, and is
used again only for a snapshot with the same `key`.
"""

import builtins
import contextlib
import dis
import enum
import functools
import inspect
import itertools
import random
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from ..hashing.dependencies import GENERATORS, DependencyHash, closed_over, library_of
from ..hashing.namespaces import FailedImport, read_globals
from ..numba_internals import is_declared
from .unsupported import Unsupported

_UNSEEDED = "it draws from a generator other than rng, so the seed does not repeat it"
_LONGEST_PATH = 40  # of attributes and calls; a property can make new objects without end


class Snapshot(DependencyHash):
    """A `DependencyHash` that follows every call, and reads only those attributes of an object that the code names.

    It raises `Unsupported` for code whose meaning freezing would change. `pure` functions may set no attribute.
    """

    def __init__(self, *functions: Callable[..., Any], pure: bool = False) -> None:
        self.functions = functions
        self.pure = pure
        self._attributes: set[str] = set()
        n_known = -1
        while n_known < len(self._attributes):  # an attribute may be a method, which reads more
            n_known = len(self._attributes)
            try:
                super().__init__(functions)
            except (LookupError, TypeError, ValueError) as error:  # from an object's own `__getattr__` or `__repr__`
                raise Unsupported(f"an object that it uses cannot be read ({error!r})") from error

    def _token(self, value: Any, path: str) -> str:
        if isinstance(value, set | frozenset):
            return "set " + super()._token(tuple(in_order(value)), path)
        if type(value) is list and set(map(type, value)) <= {int, float}:
            return repr(value)
        if path.count(".") > _LONGEST_PATH:
            raise Unsupported(f"it reads attributes of a {type(value).__name__} that have no end")
        return super()._token(value, path)

    def _parts_of(self, value: Any) -> dict[str, Any] | None:
        owner = value.__self__ if inspect.isroutine(value) and hasattr(value, "__self__") else value
        if isinstance(owner, GENERATORS) or value is random or value is np.random:
            raise Unsupported(_UNSEEDED)
        if isinstance(value, FailedImport):
            raise Unsupported(f"the lazy import of {value.name} fails")
        if value is getattr or value is hasattr:
            raise Unsupported(f"it names an attribute through {value.__name__}")
        return None if _is_inlined(value) else super()._parts_of(value)

    def _globals_of(self, function: FunctionType) -> dict[str, Any]:
        code = function.__code__
        names = [one.argval for one in _instructions(code) if one.opname == "LOAD_GLOBAL"]
        known = read_globals(vars(builtins), names) | read_globals(function.__globals__, names)
        numpy_names = {name for name, value in (known | closed_over(function)).items() if value is np}
        for before, instruction in itertools.pairwise(_instructions(code)):
            name = instruction.argval
            operation = instruction.opname
            if (
                operation == "STORE_GLOBAL"
                or (operation == "STORE_DEREF" and name in code.co_freevars)
                or (operation == "STORE_ATTR" and self.pure)
            ):
                raise Unsupported(f"{code.co_name} changes {name}, which is not part of the state")
            if operation == "LOAD_ATTR":
                self._attributes.add(name)
                if name == "random" and before.argval in numpy_names:
                    raise Unsupported(_UNSEEDED)
        return known

    def _parts_of_object(self, value: Any) -> dict[str, Any] | None:
        if hasattr(type(value), "cache_info"):  # a function under `functools.cache`
            return {"function": value.__wrapped__}
        if isinstance(value, enum.Enum):
            return {"class": type(value), "name": value.name, "value": value.value}
        if is_supported_class(value):
            return {name: repr(getattr(value, name, None)) for name in ("__members__", "_fields", "_field_defaults")}
        if library_of(value):  # compiled code reads its constants, and knows its functions by name
            constants = read_globals(vars(value), sorted(self._attributes)) if inspect.ismodule(value) else {}
            return {name: part for name, part in constants.items() if not (callable(part) or inspect.ismodule(part))}
        parts = {}
        for name in sorted(self._attributes):
            if not name.startswith("__"):
                with contextlib.suppress(Exception):  # the code may mean another object's attribute of that name
                    parts[name] = getattr(value, name)
        return parts


def is_supported_class(value: object) -> bool:
    """Whether this is a class that Numba understands as it is."""
    return isinstance(value, type) and issubclass(value, enum.Enum | tuple | BaseException)


def in_order(items: set[Any] | frozenset[Any]) -> list[Any]:
    """As Python iterates over them, unless that differs from process to process."""
    return sorted(items, key=repr) if any(isinstance(item, str | enum.Enum) for item in items) else list(items)


def _is_inlined(value: object) -> bool:
    """Whether this is one of tabrl's own helpers, which compiled code can call as it is."""
    ours = inspect.isfunction(value) and str(value.__module__).startswith("tabrl.")
    return ours and is_declared(value)


@functools.lru_cache(maxsize=256)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*dis.get_instructions(code), *(instruction for nested in inner for instruction in _instructions(nested))]
