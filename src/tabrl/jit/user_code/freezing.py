"""Makes plain Python functions compilable, along with the helpers and constants that they use."""

import enum
import functools
import inspect
from types import CellType, FunctionType, ModuleType
from typing import Any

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


def compilable(function: FunctionType) -> FunctionType:
    """A plain twin of `function`, with all that it reads frozen, and with helpers that compiled code can call."""
    return frozen_copies(Snapshot(function))[0].py_func


def frozen_copies(snapshot: Snapshot) -> list[Any]:
    """The snapshot's functions, in a form that compiled code can call."""
    freezer = _Freezer(snapshot)
    return [freezer.freeze(function) for function in snapshot.functions]


class _Freezer:
    """It opens functions and objects only by the snapshot's `parts`, so the snapshot's key covers all that it uses."""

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
            return containers.sequence(value, self.freeze)
        if isinstance(value, set | frozenset):
            return containers.members([self.freeze(item) for item in in_order(value)], self._snapshot.key)
        if type(value) in PLAIN_DICTS:
            items = {self.freeze(label): self.freeze(item) for label, item in value.items()}
            return containers.FrozenDict(items, self._snapshot.key)
        parts, function = self._snapshot.parts.get(id(value)), undecorated(value)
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
        stand_in = self._made[id(value)] = ModuleType(type(value).__name__)
        vars(stand_in).update({name: self.freeze(part) for name, part in parts.items()})
        return stand_in

    def _bound(self, function: Any, first: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if "code" not in self._snapshot.parts.get(id(function), {}):
            raise Unsupported(f"it calls {function!r}, which is not a plain function")
        twin = self._function(function, keywords) if keywords else self.freeze(function)
        for argument in first:
            twin = self._jitted(_with_first(twin, self.freeze(argument)))
        return twin

    def _function(self, function: Any, keywords: dict[str, Any]) -> Any:
        parts = self._snapshot.parts[id(function)]
        code, (defaults, keyword_defaults) = parts["code"], parts["defaults"]
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        fixed = dict(zip(reversed(names[: code.co_argcount]), reversed(defaults or ()), strict=False))
        fixed |= (keyword_defaults or {}) | keywords
        trailing = names[len(names) - len(fixed) :]
        if set(trailing) != set(fixed):
            raise Unsupported(f"the arguments that are fixed for {code.co_name} are not its last ones")
        cells = {name: CellType() for name in code.co_freevars}
        twin = FunctionType(
            code.replace(co_argcount=len(names), co_kwonlyargcount=0),  # Numba has no keyword-only arguments
            {"__name__": __name__},
            argdefs=tuple(self.freeze(fixed[name]) for name in trailing),
            closure=tuple(cells.values()),
        )
        if not keywords and any(part is function for part in parts.values()):
            _add_depth(twin)
        jitted = self._jitted(twin)
        if not keywords:
            self._made[id(function)] = jitted
        for place, part in parts.items():
            kind, _, name = place.partition(" ")
            if kind == "global":
                twin.__globals__[name] = self.freeze(part)
            elif kind == "closed":
                cells[name].cell_contents = self.freeze(part)
        return jitted

    def _jitted(self, function: Any) -> Any:
        # Numba names a symbol after its function, and code from several processes must not share one.
        function.__qualname__ = f"{function.__name__}_{self._snapshot.key[:16]}"
        return numba.njit(boundscheck=True, **CHECKED_CALLEE)(function)


def _with_first(function: Any, first: Any) -> Any:
    return lambda *rest: function(first, *rest)


def _left_to_python(*arguments: Any) -> None:
    raise NotImplementedError


def _add_depth(function: Any) -> None:
    """A last parameter, in which `CheckedCompiler` counts the calls that a function makes to itself."""
    signature = inspect.signature(function)
    depth = inspect.Parameter(DEPTH, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=0)
    function.__signature__ = signature.replace(parameters=[*signature.parameters.values(), depth])
