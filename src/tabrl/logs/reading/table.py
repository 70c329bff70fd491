"""What every format is reduced to: a header, and columns of cells."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...core.errors import TabrlError
from ..categorical import Coded
from .header import Header

Kind = Literal["label", "text", "number", "time", "flag"]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Cells:
    """A column. Cells that could be read in bulk are `plain`. The others are *odd*, and are left as written."""

    title: str
    plain: NDArray[Any]  # one entry for each row that is not odd
    is_odd: Mask
    odd: Coded  # one entry for each row that is

    @classmethod
    def of(cls, title: str, cells: Coded) -> Cells:
        return cls(title, np.empty(0, np.int32), np.ones(len(cells), bool), cells)

    def head(self, n: int) -> Cells:
        n_odd = np.count_nonzero(self.is_odd[:n])
        return Cells(self.title, self.plain[: n - n_odd], self.is_odd[:n], self.odd[:n_odd].occurring())

    def merged(self, plain: NDArray[Any], odd: NDArray[Any]) -> NDArray[Any]:
        """One entry per row, from one per plain cell and one per odd cell."""
        if not len(odd) or not len(plain):
            return odd if len(odd) else plain
        cells = np.empty(len(self.is_odd), np.result_type(plain, odd))
        cells[~self.is_odd] = plain
        cells[self.is_odd] = odd
        return cells

    def read(self, meaning: Callable[[Any], Any], dtype: Any) -> NDArray[Any]:
        """Every cell as `dtype`, with `meaning` asked about the odd ones."""
        return self.merged(self.plain.astype(dtype, copy=False), self.odd.apply(meaning, dtype))

    def where(self, holds: Callable[[Any], Any]) -> Mask:
        """The odd cells of which something holds."""
        if not any(map(holds, self.odd.values)):
            return np.zeros(len(self.is_odd), bool)
        return self.merged(np.zeros(len(self.plain), bool), self.odd.apply(holds, bool))

    @cached_property
    def blank(self) -> Mask:
        return self.where(is_blank)

    def cell(self, row: int) -> Any:
        odd_before = np.count_nonzero(self.is_odd[:row])
        return self.odd.at(odd_before) if self.is_odd[row] else self.plain[row - odd_before].item()


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


class InputTable(ABC):
    """A source whose header has been found."""

    name: str
    header: Header
    decimal: str | None = None  # the decimal mark, where it was given or the format implies one
    whole = "the episode"  # what a row is part of
    typed = True  # whether the format tells the text "7" from the number

    @abstractmethod
    def fetch(self, requests: Sequence[tuple[int, Kind]]) -> list[Cells]:
        """The columns at these positions, below the header."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a person finds the row at this position."""

    def error(self, row: Any, problem: str) -> TabrlError:
        return TabrlError(f"{self.name}, {self.place(int(row))}: {problem}")

    def require(self, fine: Mask, role: str, column: Cells, problem: str = "") -> None:
        """Name the first cell that is not `fine`."""
        if fine.all():
            return
        row = int(np.argmin(fine))
        if is_blank(cell := column.cell(row)):
            problem = f'the {role} in column "{column.title}" is missing. Fill it in, or remove {self.whole}.'
            raise self.error(row, problem)
        raise self.error(row, f'{role} "{str(cell).strip()[:80]}" in column "{column.title}" {problem}')
