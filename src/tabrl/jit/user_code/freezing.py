"""Copies users' functions for compiling, with each global and closed-over value replaced by a constant."""

import enum
import functools
import inspect
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any, NoReturn

import numba
import numpy as np

from ...core.records import PLAIN_DICTS
from ..hashing.dependencies import library_of, undecorated
from . import containers
from .checks.lowering import DEPTH
from .checks.pipeline import CHECKED_CALLEE
from .linked_arrays import LARGEST_EMBEDDED, linked
from .snapshot import Snapshot, in_order, is_supported_class
from .unsupported import Unsupported


def frozen_copy(function: FunctionType) -> FunctionType:
    """A copy of `function` as plain Python, whose constants are frozen and whose helpers compiled code can call."""
    return frozen_copies(Snapshot(function))[0].py_func


def frozen_copies(snapshot: Snapshot) -> list[Any]:
    """The same for each of the snapshot's functions, as a dispatcher that compiled code can call."""
    freezer = _Freezer(snapshot)
    return [freezer.freeze(function) for function in snapshot.functions]


class _Freezer:
    """Makes the constants. It reads only the snapshot's `parts`, so the snapshot's key covers all that it uses."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._made: dict[int, Any] = {}

    def freeze(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | enum.Enum):
            return value
        if id(value) not in self._made:
            frozen = self._frozen(value)
            if self._snapshot.pure and isinstance(frozen, np.ndarray) and frozen.nbytes > LARGEST_EMBEDDED:
                frozen = linked(frozen)
            self._made[id(value)] = frozen
        return self._made[id(value)]

    def _frozen(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return containers.read_only(value.copy())
        if isinstance(value, list | tuple | range):
            return containers.frozen_sequence(value, self.freeze)
        if isinstance(value, set | frozenset):
            return containers.frozen_set([self.freeze(item) for item in in_order(value)], self._snapshot.key)
        if type(value) in PLAIN_DICTS:
            items = {self.freeze(label): self.freeze(item) for label, item in value.items()}
            return containers.FrozenMapping(items, self._snapshot.key)
        parts = self._snapshot.parts.get(id(value))
        function = undecorated(value)
        if parts is None:
            if callable(value):
                return value
            raise Unsupported(f"it uses a {type(value).__name__}")
        if inspect.isfunction(function):
            return self._function(value, {})
        if inspect.ismethod(value):
            return self._bound(parts["function"], (parts["self"],), {})
        if isinstance(value, functools.partial):
            return self._bound(parts["function"], *parts["arguments"])
        if hasattr(type(value), "cache_info"):
            return self.freeze(parts["function"])
        if value is print and self._snapshot.pure:
            return self._jitted(_left_to_python)
        if is_supported_class(value) and hasattr(value, "_field_defaults"):
            return containers.without_annotations(value)
        if is_supported_class(value) or library_of(value):
            return value
        # Numba reads a module's attributes as constants, and refuses to change them.
        namespace = self._made[id(value)] = ModuleType(type(value).__name__)
        vars(namespace).update({name: self.freeze(part) for name, part in parts.items()})
        vars(namespace)["__getattr__"] = functools.partial(_refuse_attribute, value)
        return namespace

    def _bound(self, function: Any, first: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """A method or a `functools.partial`, with its `first` arguments and its `keywords` fixed."""
        if "code" not in self._snapshot.parts.get(id(function), {}):
            raise Unsupported(f"it calls {function!r}, which is not a plain function")
        copy = self._function(function, keywords) if keywords else self.freeze(function)
        for argument in first:
            copy = self._jitted(_with_first(copy, self.freeze(argument)))
        return copy

    def _function(self, function: Any, keywords: dict[str, Any]) -> Any:
        """A copy of a function with its own globals and cells, and with `keywords` as further defaults."""
        parts = self._snapshot.parts[id(function)]
        code = parts["code"]
        (defaults, keyword_defaults) = parts["defaults"]
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        fixed = dict(zip(reversed(names[: code.co_argcount]), reversed(defaults or ()), strict=False))
        fixed |= (keyword_defaults or {}) | keywords
        trailing = names[len(names) - len(fixed) :]
        if set(trailing) != set(fixed):
            raise Unsupported(f"the arguments that are fixed for {code.co_name} are not its last ones")
        cells = {name: CellType() for name in code.co_freevars}
        copy = FunctionType(
            code.replace(co_argcount=len(names), co_kwonlyargcount=0),  # Numba has no keyword-only arguments
            {"__name__": __name__},
            argdefs=tuple(self.freeze(fixed[name]) for name in trailing),
            closure=tuple(cells.values()),
        )
        if not keywords and any(part is function for part in parts.values()):
            _add_depth(copy)
        jitted = self._jitted(copy)
        if not keywords:
            self._made[id(function)] = jitted
        for place, part in parts.items():
            kind, _, name = place.partition(" ")
            if kind == "global":
                copy.__globals__[name] = self.freeze(part)
            elif kind == "closed":
                cells[name].cell_contents = self.freeze(part)
        return jitted

    def _jitted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        # Numba names a symbol after its function, and code from several processes must not share one.
        function.__qualname__ = f"{function.__name__}_{self._snapshot.key[:16]}"
        return numba.njit(boundscheck=True, **CHECKED_CALLEE)(function)


class _MissingAttribute(Unsupported, AttributeError):
    """A refusal that `hasattr` also understands."""


def _refuse_attribute(value: object, name: str) -> NoReturn:
    what = f"the class {value.__name__}" if isinstance(value, type) else f"a {type(value).__name__}"
    raise _MissingAttribute(f"it calls {what}" if name == "__call__" else f"it reads .{name} of {what}")


def _with_first(function: Callable[..., Any], first: object) -> Callable[..., Any]:
    return lambda *rest: function(first, *rest)


def _left_to_python(*arguments: object) -> None:
    """Takes the place of `print`. Raising makes Python take the step."""
    raise NotImplementedError


def _add_depth(function: FunctionType) -> None:
    """Adds a last parameter, in which `CheckedCompiler` counts the calls that a function makes to itself."""
    signature = inspect.signature(function)
    depth = inspect.Parameter(DEPTH, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=0)
    vars(function)["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), depth])
