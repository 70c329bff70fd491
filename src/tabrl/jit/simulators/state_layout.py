"""A simulator's state in a fixed stretch of memory: numbers, and tuples, lists and arrays of them."""

import collections
import functools
import math
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import lower_cast

from ..compiling import CALLEE
from ..numba_internals import as_dtype, unified
from ..user_code.c_functions import pointer_to
from ..user_code.unsupported import Unsupported

LONGEST = 4096  # of a list or an array
inline_jit = numba.njit(forceinline=True, **CALLEE)


@dataclass(frozen=True)
class StateLayout:
    """All that Python needs to read and write one. Whatever holds its `parts`, they lie side by side in `dtype`."""

    dtype: np.dtype[Any]
    holder: type | None = None  # tuple, list or np.ndarray; None for a number
    parts: tuple[StateLayout, ...] = ()

    @classmethod
    def of(cls, kind: Any, example: Any) -> StateLayout:
        """Numba's type says what the items are, and the `example` how many."""
        if isinstance(kind, types.Integer | types.Float | types.Boolean):
            return cls(as_dtype(kind))
        if isinstance(kind, types.BaseTuple):
            holder, parts = (
                tuple,
                tuple(map(cls.of, kind, [None] * len(kind) if example is None else example, strict=True)),
            )
        elif example is None or not 0 < len(example) <= LONGEST:
            raise Unsupported(f"its first state does not show a fixed length, from 1 to {LONGEST}, for {kind}")
        else:
            holder = list if isinstance(kind, types.List) else np.ndarray  # type: ignore[assignment]
            item = _item_type(kind)
            parts = (cls.of(item, example[0]),) * len(example)
        names = getattr(kind, "fields", None) or map(str, range(len(parts)))
        return cls(
            np.dtype([(name, part.dtype) for name, part in zip(names, parts, strict=True)], align=True), holder, parts
        )

    @property
    def words(self) -> int:
        return (self.dtype.itemsize + 7) // 8

    @property
    def allocates(self) -> bool:
        return self.holder in (list, np.ndarray) or any(part.allocates for part in self.parts)

    @property
    def moves_whole(self) -> bool:
        """Whether compiled code holds it just as it lies in memory, which is not so of a flag."""
        return all(part.moves_whole for part in self.parts) and self.holder in (tuple, None) and self.dtype != bool

    @functools.cached_property
    def is_named(self) -> bool:
        return self.dtype.names is not None and self.dtype.names[0].isidentifier()

    @functools.cached_property
    def has_names(self) -> bool:
        return self.is_named or any(part.has_names for part in self.parts)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of an array."""
        return (len(self.parts), *self.parts[0].shape) if self.parts else ()

    @property
    def number(self) -> np.dtype[Any]:
        """What an array holds."""
        return self.parts[0].number if self.parts else self.dtype

    def as_label(self, tuples: Any) -> Any:
        """From an item of `dtype`, to the same with its named tuples."""
        if any(part.has_names for part in self.parts):
            tuples = tuple(part.as_label(item) for part, item in zip(self.parts, tuples, strict=True))
        return _named_tuple(self.dtype.names)(*tuples) if self.is_named else tuples

    def numbers(self, offset: int = 0) -> list[tuple[np.dtype[Any], int]]:
        """The type of each, and the byte at which it starts."""
        if self.holder is None:
            return [(self.dtype, offset)]
        return [number for part, start in _placed(self) for number in part.numbers(offset + start)]

    def as_written(self, tuples: Any) -> Any:
        """From an item of `dtype`, to the lists, arrays and named tuples that the user's functions take."""
        if self.holder is np.ndarray:
            return np.array(tuples, self.number)
        if self.holder is None:
            return tuples
        parts = [part.as_written(item) for part, item in zip(self.parts, tuples, strict=True)]
        return _named_tuple(self.dtype.names)(*parts) if self.is_named else self.holder(parts)


@functools.cache
def _named_tuple(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("State", fields, rename=True)


def widened(kind: Any, other: Any = None) -> Any:
    """The type in which a state is kept. It holds the `other` too, since reset may give 0 where step gives 0.5."""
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
def _widen_named_tuple(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    """Numba converts the items of a plain tuple only. A named one has the same layout."""
    return context.cast(builder, value, types.Tuple(list(given)), types.Tuple(list(wanted)))


def reader(kind: Any, form: StateLayout) -> Any:
    """`read(address)`, for compiled code."""
    if form.moves_whole:
        return inline_jit(lambda address: pointer_to(address, kind)[0])
    if form.holder is None:
        return inline_jit(lambda address: pointer_to(address, types.uint8)[0] != 0)
    length, size = len(form.parts), form.parts[0].dtype.itemsize
    if isinstance(kind, types.Array):
        shape, number = form.shape, kind.dtype
        return inline_jit(lambda address: numba.carray(pointer_to(address, number), shape).copy())
    if isinstance(kind, types.List):
        item = reader(kind.dtype, form.parts[0])
        return inline_jit(lambda address: [item(address + k * size) for k in range(length)])
    read = inline_jit(lambda address: ())
    for part, (inner, offset) in zip(kind, _placed(form), strict=True):
        read = _reading_on(read, reader(part, inner), offset)
    named = getattr(kind, "instance_class", None)
    return read if named is None else inline_jit(lambda address: named(*read(address)))


def _reading_on(before: Any, last: Any, offset: int) -> Any:
    return inline_jit(lambda address: before(address) + (last(address + offset),))  # noqa: RUF005


def writer(kind: Any, form: StateLayout, key: bool = False) -> Any:
    """`write(address, value, really)`, compiled. A wrong length raises, even if it is not `really` written.

    Equal values give a `key` the same bytes, so its padding is never touched, and it holds neither -0.0 nor NaN.
    """
    if form.holder is None or (form.moves_whole and not key):
        kind = types.uint8 if isinstance(kind, types.Boolean) else kind
        canonical = inline_jit(_canonical if key and isinstance(kind, types.Float) else lambda value: value)

        def write_whole(address: int, value: Any, really: bool) -> None:
            if really:
                pointer_to(address, kind)[0] = canonical(value)

        return inline_jit(write_whole)
    if isinstance(kind, types.BaseTuple):
        write = inline_jit(lambda address, value, really: None)
        for at, (part, (inner, offset)) in enumerate(zip(kind, _placed(form), strict=True)):
            write = _writing_on(write, writer(part, inner, key), at, offset)
        return write
    return _writing_each(kind, form, key)


def _writing_each(kind: Any, form: StateLayout, key: bool) -> Any:
    """Of a list or an array."""
    inner = _item_type(kind)
    length, size, item = len(form.parts), form.parts[0].dtype.itemsize, writer(inner, form.parts[0], key)

    def write_each(address: int, value: Any, really: bool) -> None:
        if len(value) != length:
            raise ValueError
        for k in range(length):
            item(address + k * size, value[k], really)

    return inline_jit(write_each)


def _writing_on(before: Any, last: Any, at: int, offset: int) -> Any:
    def write(address: int, value: Any, really: bool) -> None:
        before(address, value, really)
        last(address + offset, value[at], really)

    return inline_jit(write)


def _canonical(value: Any) -> Any:
    if math.isnan(value):
        raise ValueError
    return value + 0.0


def _placed(form: StateLayout) -> list[tuple[StateLayout, int]]:
    fields: Any = form.dtype.fields
    return [(part, fields[name][1]) for name, part in zip(form.dtype.names or (), form.parts, strict=True)]


def _item_type(kind: Any) -> Any:
    """Of a list or an array."""
    return kind.copy(ndim=kind.ndim - 1) if getattr(kind, "ndim", 1) > 1 else kind.dtype
