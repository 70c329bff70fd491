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

from ..compiling import inlined
from ..numba_internals import CALLEE, Implementation, as_dtype
from .unsupported import Unsupported

_LONGEST_LIST = 64  # of numbers, that becomes a tuple
_LARGEST_TUPLE = 256  # counting nested items; the time to compile one grows faster than its size
_LARGEST_RAGGED = 1000  # the same, for a tuple whose items differ too much to make an array


class FrozenList(np.ndarray):
    """A list, kept as an array of numbers or of tuples."""

    item_type: types.Type


class ListArray(types.Array):
    """Numba's type for a `FrozenList`. It is told apart because `+`, `*` and `==` mean something else for a list."""

    def __init__(self, item: types.Type, ndim: int, layout: str = "C", readonly: bool = True) -> None:
        super().__init__(item, ndim, layout, readonly, f"list({item}, {ndim}d, {layout}, {readonly})")

    def copy(self, *arguments: Any, **changes: Any) -> ListArray:
        array = super().copy(*arguments, **changes)
        return ListArray(array.dtype, array.ndim, array.layout, not array.mutable)


class FrozenMapping:
    """A dict as a constant. Its `labels` and `contents` are made only if compiled code looks up a variable key."""

    def __init__(self, items: dict[Any, Any], key: str) -> None:
        self.items = items
        self.key = key

    @functools.cached_property
    def labels(self) -> Any:
        """The keys. If they make an array they are sorted, for binary search."""
        labels = _packed(_of_one_type(list(self.items)))
        return _packed(_of_one_type(sorted(self.items))) if isinstance(labels, FrozenList) else labels

    @functools.cached_property
    def contents(self) -> Any:
        """The values, in the order of `labels`."""
        order = sorted(self.items) if isinstance(self.labels, FrozenList) else self.items
        return _packed(_of_one_type([self.items[label] for label in order]))


class DictConstant(types.Dummy):
    """Numba's type for one `FrozenMapping`."""

    def __init__(self, mapping: FrozenMapping) -> None:
        self.mapping = mapping
        super().__init__(f"dict_{mapping.key[:16]}")  # the name goes into symbols, which processes must not share

    @property
    def key(self) -> FrozenMapping:
        return self.mapping


register_model(ListArray)(models.ArrayModel)
register_model(DictConstant)(models.OpaqueModel)
typeof_impl.register(FrozenList)(lambda items, context: ListArray(items.item_type, items.ndim))
typeof_impl.register(FrozenMapping)(lambda mapping, context: DictConstant(mapping))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def frozen_sequence(items: Any, freeze: Callable[[Any], Any]) -> Any:
    """A list, tuple or range as a constant. `freeze` makes one of each item."""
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


def frozen_set(items: list[Any], key: str) -> Any:
    """A set as a constant. A large one is found by binary search, and cannot be iterated over."""
    return FrozenMapping(dict.fromkeys(items), key) if len(items) > _LARGEST_RAGGED else _packed(_of_one_type(items))


def dtype_of(kind: types.Type) -> np.dtype[Any]:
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
    """Makes floats of integers that are mixed with floats. Only a tuple of one type can be indexed by a variable."""
    if {type(item) for item in items} == {int, float}:
        return tuple(map(float, items))
    if all(type(item) is tuple and item for item in items) and len(set(map(len, items))) == 1:
        return tuple(zip(*(_of_one_type(list(column)) for column in zip(*items, strict=True)), strict=True))
    return tuple(items)


def _packed(items: tuple[Any, ...]) -> Any:
    """A small tuple as it is, and a large one as an array."""
    size = _size(items)
    if size <= _LARGEST_TUPLE:
        return items
    if len(set(map(_types_in, items))) == 1 and _is_numeric(kind := numba.typeof(items[0])):
        return _frozen_list(np.array(list(items), dtype_of(kind)), kind)
    if size > _LARGEST_RAGGED:
        raise Unsupported(f"it uses a collection of {len(items):,} items that are not all numbers in one shape")
    return items


def _frozen_list(array: NDArray[Any], item_type: types.Type) -> FrozenList:
    frozen = read_only(array).view(FrozenList)
    frozen.item_type = item_type
    return frozen


def _size(item: object) -> int:
    return sum(map(_size, item)) if isinstance(item, tuple) else 1


def _types_in(item: object) -> object:
    return (type(item), *map(_types_in, item)) if isinstance(item, tuple) else type(item)


def _is_numeric(kind: types.Type) -> bool:
    if isinstance(kind, types.BaseTuple):
        return all(map(_is_numeric, kind))
    return isinstance(kind, types.Integer | types.Float | types.Boolean)


@inlined
def _linear_search(items: Any, item: Any) -> int:
    for position, known in enumerate(items):
        if known == item:
            return position
    return -1


def _find(mapping: Any, label: Any) -> int:
    """The position of `label`, or -1."""
    raise NotImplementedError("for compiled code only")


@overload(_find, jit_options=CALLEE, strict=False)
def _compiled_find(mapping: types.Type, label: types.Type) -> Implementation:
    labels = mapping.mapping.labels

    def binary_search(mapping: Any, label: Any) -> int:
        low = 0
        count = len(labels)
        while count > 1:
            half = count // 2
            low = low + half if labels[low + half] <= label else low
            count = count - half
        return low if labels[low] == label else -1

    return binary_search if isinstance(labels, FrozenList) else lambda mapping, label: _linear_search(labels, label)


@overload(operator.getitem, jit_options=CALLEE, strict=False, prefer_literal=True)
def _look_up(mapping: types.Type, label: types.Type) -> Implementation:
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
def _contains(items: types.Type, item: types.Type) -> Implementation:
    if isinstance(items, DictConstant):
        return lambda items, item: _find(items, item) >= 0
    if isinstance(items, ListArray) and isinstance(items.dtype, types.BaseTuple):
        return lambda items, item: _linear_search(items, item) >= 0
    return None


@overload(len, jit_options=CALLEE, strict=False)
def _length(mapping: types.Type) -> Implementation:
    if not isinstance(mapping, DictConstant):
        return None
    size = len(mapping.mapping.items)
    return lambda mapping: size


@overload_method(DictConstant, "get", jit_options=CALLEE, strict=False)
def _get(mapping: types.Type, label: types.Type, default: types.Type = None) -> Implementation:
    return lambda mapping, label, default=None: mapping[label] if label in mapping else default
