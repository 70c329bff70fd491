"""Makes plain Python functions compilable, along with the helpers and constants that they use.

Numba freezes the globals that a function reads. So each call first takes a `Snapshot` of everything the functions can
reach, and compiled code is reused only while the snapshot's `key` stays the same.
"""

import dis
import enum
import functools
import hashlib
import inspect
import itertools
import operator
import random
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.typing.templates import builtin_registry
from numba.extending import is_jitted, overload, overload_method

_LIBRARIES = {"numpy", "numba", "scipy", *sys.stdlib_module_names}
_GENERATORS = np.random.Generator | np.random.RandomState | random.Random
_UNSEEDED = "it draws from a generator other than rng, so the seed does not repeat it"
_LONGEST_TUPLE = 64  # a longer list of numbers becomes an array, which compiles faster


class Unsupported(Exception):
    """Why some code must stay in Python."""


def compilable(function: FunctionType) -> FunctionType:
    """A plain twin of `function`, with all that it reads frozen, and with helpers that compiled code can call."""
    return Snapshot(function, may_store=True).twins[0].py_func


class Snapshot:
    """`twins` are the compilable forms of `functions`, and `key` holds all that they depend on."""

    def __init__(self, *functions: Any, may_store: bool = False) -> None:
        self._stores = ("STORE_GLOBAL",) if may_store else ("STORE_GLOBAL", "STORE_ATTR")
        self._attributes: set[str] = set()  # that any of the code may read, from an object or a module
        n_known = -1
        while n_known < len(self._attributes):  # an attribute may be a method, which reads more
            n_known, self._key, self._made = len(self._attributes), [], {}  # type: ignore[var-annotated]
            self.twins = [self._freeze(function) for function in functions]
        self.key = tuple(self._key)

    def check_powers(self) -> None:
        """After compiling: Numba makes 2 ** -1 zero, where Python makes it a half."""
        for _, twin in self._made.values():
            for compiled in twin.overloads.values() if is_jitted(twin) else ():
                for expression, signature in compiled.type_annotation.calltypes.items():
                    if getattr(expression, "op", "").endswith("binop") and expression.fn in (
                        operator.pow,
                        operator.ipow,
                    ):
                        exponent = compiled.type_annotation.typemap[expression.rhs.name]
                        if (
                            isinstance(signature.return_type, types.Integer)
                            and getattr(exponent, "literal_value", -1) < 0
                        ):
                            raise Unsupported("a whole number's power could be negative; write 2.0 ** n for 2 ** n")

    def _freeze(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float | complex | str | bytes | np.generic | enum.Enum):
            self._key.append((type(value), repr(value)))
            return value
        if isinstance(value, np.ndarray):
            self._key.append((value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()))
            return value.copy()
        if isinstance(value, list | tuple | set | frozenset | range):
            return self._collection(value)
        if (
            isinstance(value, _GENERATORS)
            or isinstance(getattr(value, "__self__", 0), _GENERATORS)
            or value is random
            or value is np.random
        ):
            raise Unsupported(_UNSEEDED)
        if id(value) in self._made:
            self._key.append(list(self._made).index(id(value)))
            return self._made[id(value)][1]
        if isinstance(value, dict):
            return self._dict(value)
        if hasattr(value, "cache_info"):  # a function under `functools.cache`
            return self._freeze(value.__wrapped__)
        if isinstance(value, functools.partial) or inspect.ismethod(value) or is_jitted(value):
            return self._bound(value)
        kept_class = isinstance(value, type) and issubclass(value, enum.Enum | tuple | BaseException)
        if kept_class or _is_inlined(value) or _from_a_library(value):
            self._key.append(value)
            return value
        return self._function(value) if inspect.isfunction(value) else self._object(value)

    def _collection(self, items: Any) -> Any:
        self._key.append((type(items), len(items)))
        if (
            isinstance(items, list | range)
            and (array := _as_numbers(items)) is not None
            and array.size > _LONGEST_TUPLE
        ):
            return self._freeze(array)
        frozen = [self._freeze(item) for item in items]
        return type(items)(*frozen) if hasattr(items, "_fields") else _of_one_type(frozen, isinstance(items, tuple))

    def _dict(self, mapping: dict[Any, Any]) -> ModuleType:
        if type(mapping) is not dict:
            raise Unsupported(f"it uses a {type(mapping).__name__}")
        twin = self._stand_in(mapping, "dict")
        self._key.append(len(mapping))
        twin.frozen_items = {self._freeze(label): self._freeze(item) for label, item in mapping.items()}  # type: ignore[attr-defined]
        return twin

    def _object(self, value: Any) -> ModuleType:
        twin = self._stand_in(value, type(value).__name__)
        for name in sorted(self._attributes):
            if not name.startswith("__") and hasattr(value, name):
                self._key.append(name)
                setattr(twin, name, self._freeze(getattr(value, name)))
        return twin

    def _stand_in(self, value: Any, name: str) -> ModuleType:
        """Numba reads a module's attributes as constants, and refuses to change them."""
        self._made[id(value)] = value, ModuleType(name)
        return self._made[id(value)][1]

    def _bound(self, value: Any) -> Any:
        if is_jitted(value):
            return self._freeze(value.py_func)
        if inspect.ismethod(value):
            function, first, keywords = value.__func__, (value.__self__,), {}
        else:
            function, first, keywords = value.func, value.args, value.keywords
        if not inspect.isfunction(function):
            raise Unsupported(f"it calls {value!r}, which is not a plain function")
        twin = self._function(function, keywords) if keywords else self._freeze(function)
        for argument in first:
            twin = _with_first(twin, self._freeze(argument))
        return twin

    def _function(self, function: Any, keywords: dict[str, Any] | None = None) -> Any:
        code = function.__code__
        code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
        cells = tuple(CellType() for _ in code.co_freevars)
        twin = FunctionType(code, {"__builtins__": function.__builtins__, "__name__": __name__}, None, None, cells)
        parameters = inspect.signature(function, follow_wrapped=False).parameters
        defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty} | (keywords or {})
        trailing = list(parameters)[len(parameters) - len(defaults) :]
        if set(trailing) != set(defaults):
            raise Unsupported(f"the arguments that are fixed for {function.__name__} are not its last ones")
        self._key.append(code)
        twin.__defaults__ = tuple(self._freeze(defaults[name]) for name in trailing)
        jitted = numba.njit(boundscheck=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)(twin)
        self._made[id(twin if keywords else function)] = function, jitted
        closed = dict(zip(code.co_freevars, (cell.cell_contents for cell in function.__closure__ or ()), strict=True))
        for name in self._names_read(code, closed, function.__globals__):
            twin.__globals__[name] = self._freeze(function.__globals__[name])
        for cell, contents in zip(cells, closed.values(), strict=True):
            cell.cell_contents = self._freeze(contents)
        return jitted

    def _names_read(self, code: CodeType, closed: dict[str, Any], known: dict[str, Any]) -> list[str]:
        """The globals that `code` reads. Notes the attributes, and refuses what Numba would silently get wrong."""
        names: dict[str, None] = {}
        for before, instruction in itertools.pairwise(_instructions(code)):
            name = instruction.argval
            if instruction.opname in self._stores or (instruction.opname == "STORE_DEREF" and name in closed):
                raise Unsupported(f"{code.co_name} changes {name}, which is not part of the state")
            if instruction.opname == "LOAD_GLOBAL" and name in known:
                names[name] = None
            if instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                self._attributes.add(name)
                if (
                    name == "random"
                    and isinstance(before.argval, str)
                    and closed.get(before.argval, known.get(before.argval)) is np
                ):
                    raise Unsupported(_UNSEEDED)
        return list(names)


@functools.lru_cache(maxsize=256)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    inner: Iterator[CodeType] = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*dis.get_instructions(code), *(instruction for nested in inner for instruction in _instructions(nested))]


def _from_a_library(value: Any) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0] in _LIBRARIES
    module = getattr(value, "__module__", None) or type(value).__module__
    return callable(value) and module.partition(".")[0] in _LIBRARIES


def _is_inlined(value: Any) -> bool:
    """Whether this is one of tabrl's own helpers, which compiled code can call as it is."""
    ours = inspect.isfunction(value) and str(value.__module__).startswith("tabrl.")
    return ours and any(value is known for known, _ in builtin_registry.globals)


def _with_first(function: Any, first: Any) -> Any:
    return numba.njit(lambda *rest: function(first, *rest))


def _as_numbers(items: Any) -> Any:
    """Nested lists of numbers as an array, if they make one."""
    inner = items
    while isinstance(inner, list | range) and len(inner):
        inner = inner[0]
    try:
        array = np.array(items) if isinstance(inner, int | float) else np.array(None)
    except ValueError:
        return None
    return array if array.dtype.kind in "bif" else None


def _of_one_type(items: list[Any], as_given: bool = False) -> Any:
    """A tuple. Compiled code can index it by a variable only if its items have one type."""
    if not as_given and {type(item) for item in items} == {int, float}:
        return tuple(map(float, items))
    if not as_given and all(type(item) is tuple for item in items) and len(set(map(len, items))) == 1:
        return tuple(zip(*(_of_one_type(list(column)) for column in zip(*items, strict=True)), strict=True)) or tuple(
            items
        )
    return tuple(items)


def _items_of(mapping: Any) -> dict[Any, Any] | None:
    return getattr(mapping.pymod, "frozen_items", None) if isinstance(mapping, types.Module) else None


def _finder(items: dict[Any, Any]) -> Any:
    labels = tuple(items)

    @numba.njit
    def find(label: Any) -> int:
        for position, known in enumerate(labels):
            if known == label:
                return position
        return -1

    return find


@overload(operator.getitem, strict=False, prefer_literal=True)
def _look_up(mapping: Any, label: Any) -> Any:
    if (items := _items_of(mapping)) is None:
        return None
    if isinstance(label, types.Literal) and label.literal_value in items:
        item = items[label.literal_value]
        return lambda mapping, label: item
    find, contents = _finder(items), _of_one_type(list(items.values()))

    def look_up(mapping: Any, label: Any) -> Any:
        position = find(label)
        if position < 0:
            raise KeyError(label)
        return contents[position]

    return look_up


@overload(operator.contains, strict=False)
def _contains(mapping: Any, label: Any) -> Any:
    if (items := _items_of(mapping)) is None:
        return None
    find = _finder(items)
    return lambda mapping, label: find(label) >= 0


@overload(float, strict=False)
def _float_of_a_flag(flag: Any) -> Any:
    return (lambda flag: 1.0 if flag else 0.0) if isinstance(flag, types.Boolean) else None


@overload(len, strict=False)
def _length(mapping: Any) -> Any:
    size = None if (items := _items_of(mapping)) is None else len(items)
    return None if size is None else lambda mapping: size


@overload_method(types.Module, "get", strict=False)
def _get(mapping: Any, label: Any, default: Any = None) -> Any:
    if _items_of(mapping) is None:
        return None
    return lambda mapping, label, default=None: mapping[label] if label in mapping else default  # noqa: SIM401
