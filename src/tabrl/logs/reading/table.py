"""What every format is reduced to: a header, and columns of cells."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...core.errors import TabrlError
from ..coding import Coded
from .header import Header

Kind = Literal["label", "text", "number", "time", "flag"]


@dataclass(frozen=True)
class Column:
    """Cells that could be read in bulk are in `plain`. The others are *odd*, and are left as they were written."""

    title: str
    plain: NDArray[Any]  # one entry for each row that is not odd
    is_odd: NDArray[np.bool_]
    odd: Coded  # one entry for each row that is

    @classmethod
    def all_odd(cls, title: str, cells: Coded) -> "Column":
        return cls(title, np.empty(0, np.int32), np.ones(len(cells), bool), cells)

    def merged(self, plain: NDArray[Any], odd: NDArray[Any]) -> NDArray[Any]:
        """One entry per row, from one per plain cell and one per odd cell."""
        if not len(odd) or not len(plain):
            return odd if len(odd) else plain
        cells = np.empty(len(self.is_odd), odd.dtype)
        cells[~self.is_odd], cells[self.is_odd] = plain, odd
        return cells

    def read(self, meaning: Callable[[Any], Any], dtype: Any) -> NDArray[Any]:
        """Every cell as `dtype`, with `meaning` asked about the odd ones."""
        return self.merged(self.plain.astype(dtype, copy=False), self.odd.apply(meaning, dtype))

    @cached_property
    def blank(self) -> NDArray[np.bool_]:
        return self.merged(np.zeros(len(self.plain), bool), self.odd.apply(is_blank, bool))

    def cell(self, row: int) -> Any:
        odd_before = np.count_nonzero(self.is_odd[:row])
        return self.odd.at(odd_before) if self.is_odd[row] else self.plain[row - odd_before].item()


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


class Table(ABC):
    """A source whose header has been found."""

    name: str
    header: Header
    decimal: str | None = None  # the decimal mark, where it was given or the format implies one

    @abstractmethod
    def fetch(self, requests: Sequence[tuple[int, Kind]]) -> list[Column]:
        """The columns at these positions, below the header."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a person finds the row at this position."""

    def error(self, row: Any, problem: str) -> TabrlError:
        return TabrlError(f"{self.name}, {self.place(int(row))}: {problem}")

    def require(self, fine: NDArray[np.bool_], role: str, column: Column, problem: str) -> None:
        """Name the first cell that is not `fine`."""
        if fine.all():
            return
        row = int(np.argmin(fine))
        cell = column.cell(row)
        if is_blank(cell):
            problem = f'the {role} in column "{column.title}" is missing. Fill it in, or remove the episode.'
            raise self.error(row, problem)
        raise self.error(row, f'{role} "{str(cell).strip()[:80]}" in column "{column.title}" {problem}')
