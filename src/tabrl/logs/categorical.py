"""Categorical encoding: a column of labels as integer codes into a list of its distinct values."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..core.layout import Labels, plain

type Indices = NDArray[np.int32]
type Integers = NDArray[np.integer]


@dataclass(frozen=True)
class Categorical:
    """A column in which row i holds `values[codes[i]]`. None stands for an empty cell."""

    values: list[Hashable]
    codes: Indices

    @classmethod
    def of(cls, column: Any) -> Categorical:
        """Encode a sequence or an array. The rows of a 2-D array become tuples."""
        if hasattr(column, "__array__"):
            column = np.asanyarray(column)
            if column.ndim == 1 and column.dtype.kind in "iu" and not np.ma.is_masked(column):
                values, codes = factorize(column)
                return cls(values.tolist(), codes)
            column = column.tolist()
        seen: dict[Hashable, int] = {}
        cells = (cell if type(cell) in (str, int) else _to_label(cell) for cell in column)
        codes = np.fromiter((seen.setdefault(cell, len(seen)) for cell in cells), np.int32)
        return cls(list(seen), codes)

    @classmethod
    def from_columns(cls, parts: Sequence[Categorical]) -> Categorical:
        """Combine columns into one column of tuples. A row is empty if any of its parts is."""
        if len(parts) == 1:
            return parts[0]
        tuples: list[tuple[Hashable, ...]] = [(value,) for value in parts[0].values]
        codes = parts[0].codes
        for part in parts[1:]:
            firsts, lasts, codes = factorize_pairs(codes, part.codes)
            tuples = [(*tuples[a], part.values[b]) for a, b in zip(firsts, lasts, strict=True)]
        return cls([None if None in value else value for value in tuples], codes)

    def drop_unused(self) -> Categorical:
        """Return the same column without the values that no row holds."""
        used, codes = factorize(self.codes)
        return Categorical([self.values[code] for code in used.tolist()], codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Integers | NDArray[np.bool_]) -> Categorical:
        return Categorical(self.values, self.codes[rows])

    def at(self, row: int | np.integer) -> Hashable:
        return self.values[self.codes[row]]

    def apply(self, function: Callable[[Hashable], object], dtype: DTypeLike) -> NDArray[Any]:
        """Return `function` of every row, calling it only once for each distinct value."""
        return np.fromiter(map(function, self.values), dtype, len(self.values)).take(self.codes)


def _to_label(cell: object) -> Hashable:
    """Convert a cell to a hashable Python value, or to None if it is missing."""
    cell = plain([cell[key] for key in sorted(cell)] if isinstance(cell, dict) and cell else cell)
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else None if cell != cell else cell
    return None if type(cell).__name__ in ("NAType", "NaTType") else cell


def factorize(keys: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """Return the sorted distinct values of `keys`, and the index of each key among them."""
    if len(keys) and keys.dtype.kind != "f" and keys.min() >= 0 and keys.max() < 4 * len(keys):
        present = np.zeros(int(keys.max()) + 1, bool)
        present[keys] = True
        if present.all():  # as most codes are, which saves a random access for each row
            return np.arange(len(present)), keys.astype(np.int32)
        return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[keys]
    keys, order = _sort_with_order(keys)
    new = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=new[1:])
    positions = np.empty(len(keys), np.int32)
    positions[order] = np.cumsum(new, dtype=np.int32) - 1
    return keys[new], positions


def _sort_with_order(keys: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return the sorted keys and their argsort.

    Where they fit, key and index are packed into one integer, which sorts several times faster than `np.argsort`.
    """
    bits = len(keys).bit_length()
    if not len(keys) or keys.dtype.kind == "f" or keys.min() < 0 or int(keys.max()) >> (63 - bits):
        order = np.argsort(keys)
        return keys[order], order
    packed = keys.astype(np.int64)
    packed <<= bits
    packed |= np.arange(len(keys))
    packed.sort()
    return packed >> bits, np.bitwise_and(packed, (1 << bits) - 1, out=packed)


def factorize_pairs(
    first: Integers | NDArray[np.bool_], second: Integers | NDArray[np.bool_]
) -> tuple[Integers, Integers, Indices]:
    """Factorize the pairs `(first[i], second[i])`.

    Return the first and the second element of each distinct pair, and the index of each row's pair.
    """
    width = int(second.max()) + 1
    keys, position = factorize(first.astype(np.int64) * width + second)
    firsts = keys // width
    return firsts, keys - firsts * width, position  # which is faster than the remainder


def sorted_pairs(first: Indices, second: Indices) -> tuple[Indices, Indices]:
    """Sort the pairs `(first[i], second[i])`, which are not negative."""
    packed = first.astype(np.int64)
    packed <<= 32
    packed |= second
    packed.sort()
    second = packed.astype(np.int32)
    packed >>= 32
    return packed.astype(np.int32), second


def time_periods(time: Indices, n: int) -> Indices:
    """Split rows by their rank in time into at most `n` periods of about equal size. Return each row's period."""
    counts = np.bincount(time)
    middle = np.cumsum(counts) - counts / 2
    return factorize((middle * n / len(time)).astype(np.int32))[1][time]


def union_categories(columns: Sequence[Categorical]) -> tuple[Labels, list[Indices]]:
    """Return the labels that occur in any of `columns`, and each column as indices into them (-1 where empty)."""
    seen: dict[Hashable, None] = {}
    for column in columns:
        used = np.zeros(len(column.values), bool)
        used[column.codes] = True
        seen.update(dict.fromkeys(column.values[code] for code in np.flatnonzero(used).tolist()))
    names: list[Any] = [name for name in seen if name is not None]
    with suppress(TypeError):  # Labels of mixed types cannot be sorted, and stay in order of appearance.
        names = sorted(names)
    position = {name: at for at, name in enumerate(names)}
    return Labels(names), [column.apply(lambda value: position.get(value, -1), np.int32) for column in columns]
