"""Columns of labels, turned into positions in a sorted list of the distinct ones."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.layout import Labels, plain

Positions = NDArray[np.int32]


@dataclass(frozen=True)
class Coded:
    """A column in which row i holds `values[codes[i]]`. None stands for an empty cell."""

    values: list[Any]
    codes: Positions

    @classmethod
    def of(cls, column: Any) -> "Coded":
        """From a sequence or an array. The rows of a 2-D array become tuples."""
        if hasattr(column, "__array__"):
            column = np.asarray(column)
            if column.ndim == 1 and column.dtype.kind in "iu":
                values, codes = distinct(column)
                return cls(values.tolist(), codes)
            column = column.tolist()
        seen: dict[Hashable, int] = {}
        cells = (cell if type(cell) in (str, int) else _label(cell) for cell in column)
        codes = np.fromiter((seen.setdefault(cell, len(seen)) for cell in cells), np.int32)
        return cls(list(seen), codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Coded":
        return Coded(self.values, self.codes[rows])

    def at(self, row: Any) -> Any:
        return self.values[self.codes[row]]

    def apply(self, function: Callable[[Any], Any], dtype: Any) -> NDArray[Any]:
        """`function` of each row, called once for each distinct value."""
        return np.fromiter(map(function, self.values), dtype, len(self.values))[self.codes]

    def is_empty(self) -> NDArray[np.bool_]:
        return self.apply(lambda value: value is None, bool)


def _label(cell: Any) -> Any:
    cell = plain(cell)
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else None if cell != cell else cell
    return None if type(cell).__name__ in ("NAType", "NaTType") else cell


def distinct(keys: NDArray[Any]) -> tuple[NDArray[Any], Positions]:
    """The sorted distinct whole numbers of `keys`, and each key's position among them."""
    if len(keys) and keys.min() >= 0 and keys.max() < 4 * len(keys):
        present = np.zeros(int(keys.max()) + 1, bool)
        present[keys] = True
        return np.flatnonzero(present), np.cumsum(present, dtype=np.int32)[keys] - 1
    keys, order = _sorted(keys)
    new = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=new[1:])
    positions = np.empty(len(keys), np.int32)
    positions[order] = np.cumsum(new, dtype=np.int32) - 1
    return keys[new], positions


def _sorted(keys: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The keys in order, and where each came from. To sort both in one number is several times faster than argsort."""
    bits = len(keys).bit_length()
    if not len(keys) or keys.min() < 0 or int(keys.max()) >> (63 - bits):
        order = np.argsort(keys)
        return keys[order], order
    both = keys.astype(np.int64)
    both <<= bits
    both |= np.arange(len(keys))
    both.sort()
    return both >> bits, np.bitwise_and(both, (1 << bits) - 1, out=both)


def shared_labels(columns: Sequence[Coded]) -> tuple[Labels, list[Positions]]:
    """The labels that occur in `columns`, sorted if they can be, and each column as positions (-1 where empty)."""
    occurring: dict[Hashable, None] = {}
    for column in columns:
        used = np.zeros(len(column.values), bool)
        used[column.codes] = True
        occurring.update(dict.fromkeys(column.values[code] for code in np.flatnonzero(used).tolist()))
    names: list[Any] = [name for name in occurring if name is not None]
    with suppress(TypeError):  # labels of several types keep the order in which they came
        names = sorted(names)
    position = {name: at for at, name in enumerate(names)}
    return Labels(names), [column.apply(lambda value: position.get(value, -1), np.int32) for column in columns]
