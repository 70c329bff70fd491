"""The interface that every input format implements: a header, and columns of cells."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ...core.errors import TabrlError
from ..categorical import Categorical
from .header import Header

# A covariate is read as a label, unless its top rows hold more than `MAX_DISCRETE` different numbers.
type ColumnKind = Literal["label", "covariate", "text", "number", "time", "flag"]
type Mask = NDArray[np.bool_]
SAMPLE_ROWS = 1000
MAX_DISCRETE = 100
BLOCK_ROWS = 500


@dataclass(frozen=True)
class Column:
    """A column in two parts: the cells that the format `parsed` natively, and the `raw` ones, kept as written."""

    title: str
    parsed: NDArray[Any]  # one entry for each row that is not raw
    is_raw: Mask
    raw: Categorical  # one entry for each raw row
    is_date: bool = False  # whether the parsed numbers were dates

    @classmethod
    def of(cls, title: str, cells: Categorical) -> Column:
        return cls(title, np.empty(0, np.int32), np.ones(len(cells), bool), cells)

    def head(self, n: int) -> Column:
        n_raw = np.count_nonzero(self.is_raw[:n])
        return Column(self.title, self.parsed[: n - n_raw], self.is_raw[:n], self.raw[:n_raw].drop_unused())

    def take(self, rows: Mask) -> Column:
        parsed = self.parsed[rows[~self.is_raw]]
        return Column(self.title, parsed, self.is_raw[rows], self.raw[rows[self.is_raw]].drop_unused())

    def merge(self, parsed: NDArray[Any], raw: NDArray[Any]) -> NDArray[Any]:
        """Interleave values for the parsed cells and for the raw cells into one array in row order."""
        if not len(raw) or not len(parsed):
            return raw if len(raw) else parsed
        cells = np.empty(len(self.is_raw), np.result_type(parsed, raw))
        cells[~self.is_raw] = parsed
        cells[self.is_raw] = raw
        return cells

    def read(self, parse: Callable[[Hashable], object], dtype: DTypeLike) -> NDArray[Any]:
        """Return every cell as `dtype`, calling `parse` on the raw ones."""
        return self.merge(self.parsed.astype(dtype, copy=False), self.raw.apply(parse, dtype))

    def where(self, predicate: Callable[[Hashable], bool]) -> Mask:
        """Return a mask of the raw cells that satisfy `predicate`."""
        if not any(map(predicate, self.raw.values)):
            return np.zeros(len(self.is_raw), bool)
        return self.merge(np.zeros(len(self.parsed), bool), self.raw.apply(predicate, bool))

    @cached_property
    def blank(self) -> Mask:
        return self.where(is_blank)

    def cell(self, row: int) -> Hashable:
        raw_before = np.count_nonzero(self.is_raw[:row])
        return self.raw.at(raw_before) if self.is_raw[row] else self.parsed[row - raw_before].item()


def mask_of(rows: NDArray[np.integer] | list[int], n_rows: int) -> Mask:
    mask = np.zeros(n_rows, bool)
    mask[rows] = True
    return mask


def sampled(n_rows: int, stride: int) -> Mask:
    """Mark one block of rows in each `stride`. Blocks keep together the neighbouring rows of one user."""
    return np.arange(n_rows) // BLOCK_ROWS % stride == 0


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


class InputTable(ABC):
    """A source whose header has been found."""

    name: str
    header: Header
    decimal: str | None = None  # the decimal mark, where it was given or the format implies one
    record_name = "the episode"  # what an error tells the user to remove
    typed = True  # whether the format distinguishes the text "7" from the number 7

    @abstractmethod
    def fetch(self, requests: Sequence[tuple[int, ColumnKind]]) -> list[Column]:
        """The columns at these positions, below the header."""

    def sample(self, positions: Sequence[int], stride: int) -> dict[int, Column]:
        """The `sampled` rows of those of these columns that can be read, as covariates."""
        columns = self.fetch([(at, "covariate") for at in positions])
        return {
            at: column.take(sampled(len(column.is_raw), stride)) for at, column in zip(positions, columns, strict=True)
        }

    @abstractmethod
    def describe_row(self, row: int) -> str:
        """Return the row's location for an error message, such as "row 12"."""

    def error(self, row: int | np.integer, problem: str) -> TabrlError:
        return TabrlError(f"{self.name}, {self.describe_row(int(row))}: {problem}")

    def require(self, valid: Mask, role: str, column: Column, problem: str = "", if_blank: str = "") -> None:
        """Raise an error that names the first cell that is not `valid`."""
        if valid.all():
            return
        row = int(np.argmin(valid))
        if is_blank(cell := column.cell(row)):
            advice = if_blank or f"Fill it in, or remove {self.record_name}."
            raise self.error(row, f'the {role} in column "{column.title}" is missing. {advice}')
        raise self.error(row, f'{role} "{str(cell).strip()[:80]}" in column "{column.title}" {problem}')
