"""Lists, sets and dicts as constants of compiled code. Small ones become tuples, and large ones arrays."""

import collections
import functools
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import models, overload, overload_method, register_model, typeof_impl
from numpy.typing import NDArray

from ..compiling import CALLEE, inlined
from ..numba_internals import as_dtype
from .unsupported import Unsupported

_LONGEST_LIST = 64  # of numbers, that becomes a tuple
_LARGEST_TUPLE = 256  # counting nested items; the time to compile one grows faster than its size
_LARGEST_RAGGED = 1000  # the same, for a tuple whose items differ too much to make an array


class FrozenList(np.ndarray):
    """A list, kept as an array of numbers or of tuples."""

    item_type: Any


class ListArray(types.Array):
    """Numba's type for a `FrozenList`. It is told apart because `+`, `*` and `==` mean something else for a list."""

    def __init__(self, item: Any, ndim: int, layout: str = "C", readonly: bool = True) -> None:
        super().__init__(item, ndim, layout, readonly, f"list({item}, {ndim}d, {layout}, {readonly})")

    def copy(self, *arguments: Any, **changes: Any) -> Any:
        array = super().copy(*arguments, **changes)
        return ListArray(array.dtype, array.ndim, array.layout, not array.mutable)


class FrozenDict:
    """Its `labels` and `contents` are made only if compiled code looks something up by a variable."""

    def __init__(self, items: dict[Any, Any], key: str) -> None:
        self.items, self.key = items, key

    @functools.cached_property
    def labels(self) -> Any:
        """In rising order, if they make an array."""
        labels = _packed(_of_one_type(list(self.items)))
        return _packed(_of_one_type(sorted(self.items))) if isinstance(labels, FrozenList) else labels

    @functools.cached_property
    def contents(self) -> Any:
        order = sorted(self.items) if isinstance(self.labels, FrozenList) else self.items
        return _packed(_of_one_type([self.items[label] for label in order]))


class DictConstant(types.Dummy):
    """Numba's type for one `FrozenDict`."""

    def __init__(self, mapping: FrozenDict) -> None:
        self.mapping = mapping
        super().__init__(f"dict_{mapping.key[:16]}")  # the name goes into symbols, which processes must not share

    @property
    def key(self) -> FrozenDict:
        return self.mapping


register_model(ListArray)(models.ArrayModel)
register_model(DictConstant)(models.OpaqueModel)
typeof_impl.register(FrozenList)(lambda items, context: ListArray(items.item_type, items.ndim))
typeof_impl.register(FrozenDict)(lambda mapping, context: DictConstant(mapping))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def sequence(items: Any, freeze: Callable[[Any], Any]) -> Any:
    """A list, tuple or range, whose items are yet to be frozen."""
    if (array := _as_numbers(items)) is not None and array.size > _LONGEST_LIST:
        return _frozen_list(array, numba.from_dtype(array.dtype))
    frozen = [freeze(item) for item in items]
    if hasattr(items, "_fields"):
        kind: Any = type(items)
        return without_annotations(kind)._make(frozen)
    if isinstance(items, tuple) and _size(tuple(frozen)) <= _LARGEST_TUPLE:
        return tuple(frozen)
    return _packed(_of_one_type(frozen))


@functools.lru_cache(maxsize=256)
def without_annotations(named_tuple: Any) -> Any:
    """A class with the same fields. Numba evaluates annotations, which may name what only a type checker can find."""
    defaults = list(named_tuple._field_defaults.values())
    return collections.namedtuple(named_tuple.__name__, named_tuple._fields, rename=True, defaults=defaults)


def members(items: list[Any], key: str) -> Any:
    """A set. A large one is searched by halving, and cannot be iterated over."""
    return FrozenDict(dict.fromkeys(items), key) if len(items) > _LARGEST_RAGGED else _packed(_of_one_type(items))


def dtype_of(kind: Any) -> np.dtype[Any]:
    """How compiled code lays out a number, or a tuple of numbers and tuples, in memory."""
    if not isinstance(kind, types.BaseTuple):
        return as_dtype(kind)
    names = getattr(kind, "fields", None) or [str(position) for position in range(len(kind))]
    return np.dtype([(name, dtype_of(part)) for name, part in zip(names, kind, strict=True)], align=True)


def _as_numbers(items: Any) -> NDArray[Any] | None:
    """Nested lists of numbers as an array, if they make one."""
    inner = items
    while isinstance(inner, list | range) and len(inner):
        inner = inner[0]
    if not isinstance(inner, int | float):
        return None
    try:
        array = np.array(items)
    except ValueError:
        return None
    return array if array.dtype.kind in "bif" else None


def _of_one_type(items: list[Any]) -> tuple[Any, ...]:
    """Compiled code can index a tuple by a variable only if its items have one type."""
    if {type(item) for item in items} == {int, float}:
        return tuple(map(float, items))
    if all(type(item) is tuple and item for item in items) and len(set(map(len, items))) == 1:
        return tuple(zip(*(_of_one_type(list(column)) for column in zip(*items, strict=True)), strict=True))
    return tuple(items)


def _packed(items: tuple[Any, ...]) -> Any:
    size = _size(items)
    if size <= _LARGEST_TUPLE:
        return items
    if len(set(map(_types_in, items))) == 1 and _is_numeric(kind := numba.typeof(items[0])):
        return _frozen_list(np.array(list(items), dtype_of(kind)), kind)
    if size > _LARGEST_RAGGED:
        raise Unsupported(f"it uses a collection of {len(items):,} items that are not all numbers in one shape")
    return items


def _frozen_list(array: NDArray[Any], item_type: Any) -> FrozenList:
    frozen = read_only(array).view(FrozenList)
    frozen.item_type = item_type
    return frozen


def _size(item: Any) -> int:
    return sum(map(_size, item)) if isinstance(item, tuple) else 1


def _types_in(item: Any) -> Any:
    return (type(item), *map(_types_in, item)) if isinstance(item, tuple) else type(item)


def _is_numeric(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return all(map(_is_numeric, kind))
    return isinstance(kind, types.Integer | types.Float | types.Boolean)


@inlined
def _find_in_turn(items: Any, item: Any) -> int:
    for position, known in enumerate(items):
        if known == item:
            return position
    return -1


def _find(mapping: Any, label: Any) -> int:
    """The position of `label`, or -1."""
    raise NotImplementedError("for compiled code only")


@overload(_find, jit_options=CALLEE, strict=False)
def _compiled_find(mapping: Any, label: Any) -> Any:
    labels = mapping.mapping.labels

    def by_halving(mapping: Any, label: Any) -> int:
        low, count = 0, len(labels)
        while count > 1:
            half = count // 2
            low, count = low + half if labels[low + half] <= label else low, count - half
        return low if labels[low] == label else -1

    return by_halving if isinstance(labels, FrozenList) else lambda mapping, label: _find_in_turn(labels, label)


@overload(operator.getitem, jit_options=CALLEE, strict=False, prefer_literal=True)
def _look_up(mapping: Any, label: Any) -> Any:
    if not isinstance(mapping, DictConstant):
        return None
    if isinstance(label, types.Literal) and label.literal_value in mapping.mapping.items:
        item = mapping.mapping.items[label.literal_value]
        return lambda mapping, label: item
    contents = mapping.mapping.contents

    def look_up(mapping: Any, label: Any) -> Any:
        position = _find(mapping, label)
        if position < 0:
            raise KeyError
        return contents[position]

    return look_up


@overload(operator.contains, jit_options=CALLEE, strict=False)
def _contains(items: Any, item: Any) -> Any:
    if isinstance(items, DictConstant):
        return lambda items, item: _find(items, item) >= 0
    if isinstance(items, ListArray) and isinstance(items.dtype, types.BaseTuple):
        return lambda items, item: _find_in_turn(items, item) >= 0
    return None


@overload(len, jit_options=CALLEE, strict=False)
def _length(mapping: Any) -> Any:
    if not isinstance(mapping, DictConstant):
        return None
    size = len(mapping.mapping.items)
    return lambda mapping: size


@overload_method(DictConstant, "get", jit_options=CALLEE, strict=False)
def _get(mapping: Any, label: Any, default: Any = None) -> Any:
    return lambda mapping, label, default=None: mapping[label] if label in mapping else default  # noqa: SIM401
