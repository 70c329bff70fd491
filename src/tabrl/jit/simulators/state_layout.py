"""Stores a simulator's state in a fixed block of memory. It may be a number, or tuples, lists and arrays of numbers."""

import collections
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, lower_cast

from ..numba_internals import (
    LEAN_CALLEE,
    Builder,
    Context,
    Definition,
    Signature,
    Value,
    Values,
    as_dtype,
    emit_list,
    unified,
)
from ..user_code.c_functions import pointer_to
from ..user_code.unsupported import Unsupported

type Reader = Callable[[int], Any]
type Writer = Callable[[int, Any, bool], None]

LONGEST = 4096  # of a list or an array
inline_jit = numba.njit(forceinline=True, **LEAN_CALLEE)


@dataclass(frozen=True)
class StateLayout:
    """How a state, or a part of one, lies in memory.

    Attributes:
        dtype: a number's type, or a record with a field for each of the `parts`.
        container: tuple, list or np.ndarray, or None for a number.
        parts: the layout of each item.
    """

    dtype: np.dtype[Any]
    container: type | None = None
    parts: tuple[StateLayout, ...] = ()

    @classmethod
    def of(cls, kind: types.Type, example: Any) -> StateLayout:
        """Numba's type says what the items are, and the `example` how many."""
        if isinstance(kind, types.Integer | types.Float | types.Boolean):
            return cls(as_dtype(kind))
        container: type
        if isinstance(kind, types.BaseTuple):
            container = tuple
            parts = tuple(map(cls.of, kind, [None] * len(kind) if example is None else example, strict=True))
        elif example is None or not 0 < len(example) <= LONGEST:
            raise Unsupported(f"its first state does not show a fixed length, from 1 to {LONGEST}, for {kind}")
        else:
            container = list if isinstance(kind, types.List) else np.ndarray
            item = _item_type(kind)
            parts = (cls.of(item, example[0]),) * len(example)
        names = getattr(kind, "fields", None) or map(str, range(len(parts)))
        dtype = np.dtype([(name, part.dtype) for name, part in zip(names, parts, strict=True)], align=True)
        return cls(dtype, container, parts)

    @property
    def words(self) -> int:
        return (self.dtype.itemsize + 7) // 8

    @property
    def allocates(self) -> bool:
        return self.container in (list, np.ndarray) or any(part.allocates for part in self.parts)

    @property
    def is_plain_data(self) -> bool:
        """Whether compiled code can load and store it as it is. It cannot a flag, a list or an array."""
        return all(part.is_plain_data for part in self.parts) and self.container in (tuple, None) and self.dtype != bool

    @functools.cached_property
    def is_named(self) -> bool:
        return self.dtype.names is not None and self.dtype.names[0].isidentifier()

    @functools.cached_property
    def has_names(self) -> bool:
        return self.is_named or self._has_named_parts

    @functools.cached_property
    def _has_named_parts(self) -> bool:
        return any(part.has_names for part in self.parts)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape, if it is an array."""
        return (len(self.parts), *self.parts[0].shape) if self.parts else ()

    @property
    def number(self) -> np.dtype[Any]:
        """The dtype of the items, if it is an array."""
        return self.parts[0].number if self.parts else self.dtype

    def as_label(self, tuples: Any) -> Any:
        """Restores the named tuples in a value that was read as nested plain tuples."""
        if self._has_named_parts:
            tuples = tuple(part.as_label(item) for part, item in zip(self.parts, tuples, strict=True))
        return _named_tuple(self.dtype.names)._make(tuples) if self.is_named else tuples

    def numbers(self, offset: int = 0) -> list[tuple[np.dtype[Any], int]]:
        """The dtype and the byte offset of every number in it."""
        if self.container is None:
            return [(self.dtype, offset)]
        return [number for part, start in _with_offsets(self) for number in part.numbers(offset + start)]

    def as_written(self, tuples: Any) -> Any:
        """Restores the lists, arrays and named tuples in a value that was read as nested plain tuples."""
        if self.container is np.ndarray:
            return np.array(tuples, self.number)
        if self.container is None:
            return tuples
        parts = [part.as_written(item) for part, item in zip(self.parts, tuples, strict=True)]
        return _named_tuple(self.dtype.names)(*parts) if self.is_named else self.container(parts)


@functools.cache
def _named_tuple(fields: tuple[str, ...]) -> Any:
    """No module holds the class, so its instances say how to make it again."""
    kind = cast(Any, collections.namedtuple)("State", fields, rename=True)
    kind.__reduce__ = lambda state: (_named_state, (fields, tuple(state)))
    return kind


def _named_state(fields: tuple[str, ...], items: tuple[Any, ...]) -> Any:
    return _named_tuple(fields)._make(items)


def widened(kind: types.Type, other: types.Type | None = None) -> types.Type:
    """The narrowest type that holds a state of either type, since reset may give 0 where step gives 0.5."""
    kind, other = types.unliteral(kind), types.unliteral(kind if other is None else other)
    for one in (kind, other):
        if not isinstance(
            one, types.Integer | types.Float | types.Boolean | types.BaseTuple | types.List | types.Array
        ):
            raise Unsupported(f"its state holds {one}, not only numbers")
    if isinstance(kind, types.BaseTuple) and isinstance(other, types.BaseTuple) and len(kind) == len(other):
        named = getattr(kind, "instance_class", None)
        if named is getattr(other, "instance_class", None):
            return types.BaseTuple.from_types(list(map(widened, kind, other, strict=True)), named)
    elif isinstance(kind, types.List) and isinstance(other, types.List):
        return types.List(widened(kind.dtype, other.dtype))
    elif isinstance(kind, types.Array) and isinstance(other, types.Array) and kind.ndim == other.ndim:
        return types.Array(widened(kind.dtype, other.dtype), kind.ndim, "C")
    elif isinstance(kind, types.Number | types.Boolean) and isinstance(other, types.Number | types.Boolean):
        return unified(kind, other)
    raise Unsupported("reset and step give states of different shapes")


@lower_cast(types.BaseNamedTuple, types.BaseNamedTuple)
def _widen_named_tuple(
    context: Context, builder: Builder, given: types.Type, wanted: types.Type, value: Value
) -> Value:
    """Numba converts the items of a plain tuple only. A named one has the same layout."""
    return context.cast(builder, value, types.Tuple(list(given)), types.Tuple(list(wanted)))


def _unify_named_tuples(one: types.Type, context: Any, other: types.Type) -> types.Type | None:
    """Lets one `return` give 0 where another gives 0.5. Numba allows that in a plain tuple only."""
    if getattr(other, "instance_class", None) is not one.instance_class or not isinstance(other, types.BaseNamedTuple):
        return None
    items = context.unify_pairs(types.Tuple(list(one)), types.Tuple(list(other)))
    return None if items is None else types.BaseTuple.from_types(list(items), one.instance_class)


types.BaseNamedTuple.unify = _unify_named_tuples


@functools.lru_cache(maxsize=256)
def reader(kind: types.Type, layout: StateLayout) -> Reader:
    """A compiled function, `read(address)`, that gives the state stored there."""
    if layout.is_plain_data:
        return inline_jit(lambda address: pointer_to(address, kind)[0])
    if layout.container is None:
        return inline_jit(lambda address: pointer_to(address, types.uint8)[0] != 0)
    length = len(layout.parts)
    size = layout.parts[0].dtype.itemsize
    if isinstance(kind, types.Array):
        shape = layout.shape
        number = kind.dtype
        return inline_jit(lambda address: numba.carray(pointer_to(address, number), shape).copy())
    if isinstance(kind, types.List) and isinstance(kind.dtype, types.Integer | types.Float):
        return _copying(kind, length)
    if isinstance(kind, types.List):
        return _reading_each(reader(kind.dtype, layout.parts[0]), length, size)
    read = inline_jit(lambda address: ())
    for part, (inner, offset) in zip(kind, _with_offsets(layout), strict=True):
        read = _also_reading(read, reader(part, inner), offset)
    named = getattr(kind, "instance_class", None)
    return read if named is None else inline_jit(lambda address: named(*read(address)))


def _copying(kind: types.Type, length: int) -> Reader:
    """The `reader` of a list of numbers."""

    @intrinsic
    def copy(typing_context: object, address: types.Type) -> Definition:
        def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
            return emit_list(context, builder, kind, arguments[0], length)

        return kind(types.int64), build

    return copy


def _reading_each(item: Reader, length: int, size: int) -> Reader:
    """The `reader` of a list. A comprehension would make it grow item by item."""

    def read_each(address: int) -> list[Any]:
        items = [item(address)] * length
        for k in range(1, length):
            items[k] = item(address + k * size)
        return items

    return inline_jit(read_each)


def _also_reading(before: Reader, last: Reader, offset: int) -> Reader:
    return inline_jit(lambda address: before(address) + (last(address + offset),))  # noqa: RUF005


@functools.lru_cache(maxsize=256)
def writer(kind: types.Type, layout: StateLayout, key: bool = False) -> Writer:
    """A compiled function, `write(address, value, commit)`. Without `commit`, it only raises for a wrong length.

    Equal values give a `key` the same bytes, so its padding is never touched, and it holds neither -0.0 nor NaN.
    """
    if layout.container is None or (layout.is_plain_data and not key):
        kind = types.uint8 if isinstance(kind, types.Boolean) else kind
        canonical = inline_jit(_canonical if key and isinstance(kind, types.Float) else lambda value: value)

        def write_whole(address: int, value: Any, commit: bool) -> None:
            if commit:
                pointer_to(address, kind)[0] = canonical(value)

        return inline_jit(write_whole)
    if isinstance(kind, types.BaseTuple):
        write = inline_jit(lambda address, value, commit: None)
        for at, (part, (inner, offset)) in enumerate(zip(kind, _with_offsets(layout), strict=True)):
            write = _also_writing(write, writer(part, inner, key), at, offset)
        return write
    return _writing_each(kind, layout, key)


def _writing_each(kind: types.Type, layout: StateLayout, key: bool) -> Writer:
    """The `writer` of a list or an array."""
    inner = _item_type(kind)
    length = len(layout.parts)
    size = layout.parts[0].dtype.itemsize
    item = writer(inner, layout.parts[0], key)

    def write_each(address: int, value: Any, commit: bool) -> None:
        if len(value) != length:
            raise ValueError
        for k in range(length):
            item(address + k * size, value[k], commit)

    return inline_jit(write_each)


def _also_writing(before: Writer, last: Writer, at: int, offset: int) -> Writer:
    def write(address: int, value: Any, commit: bool) -> None:
        before(address, value, commit)
        last(address + offset, value[at], commit)

    return inline_jit(write)


def _canonical(value: float) -> float:
    if math.isnan(value):
        raise ValueError
    return value + 0.0  # turns -0.0 into 0.0


def _with_offsets(layout: StateLayout) -> list[tuple[StateLayout, int]]:
    fields: Any = layout.dtype.fields
    return [(part, fields[name][1]) for name, part in zip(layout.dtype.names or (), layout.parts, strict=True)]


def _item_type(kind: types.Type) -> types.Type:
    """The type of an item of a list, or of a row of an array."""
    return kind.copy(ndim=kind.ndim - 1) if getattr(kind, "ndim", 1) > 1 else kind.dtype
