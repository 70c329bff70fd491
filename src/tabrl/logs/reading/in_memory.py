"""Tables that are already in memory, or small enough to be: frames, workbooks and Minari datasets."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.errors import TabrlError
from ..coding import Coded
from .delimited import TITLE_ROWS
from .header import Wanted
from .table import Column, Kind, Table


class FrameTable(Table):
    """A pandas, Polars or Arrow table, or a dict of columns."""

    def __init__(self, frame: Any, wanted: Wanted, decimal: str | None, name: str = "table") -> None:
        self.frame, self.name, self.decimal = frame, name, decimal
        self.keys = list(frame if isinstance(frame, Mapping) else getattr(frame, "column_names", frame.columns))
        _, self.header = wanted.first_header(name, [(None, self.keys)])

    def fetch(self, requests: Sequence[tuple[int, Kind]]) -> list[Column]:
        columns = [self._column(position, kind) for position, kind in requests]
        if len({len(column.is_odd) for column in columns}) > 1:
            lengths = ", ".join(f'"{column.title}" has {len(column.is_odd):,}' for column in columns)
            raise TabrlError(f"The columns of the {self.name} differ in length: {lengths}.")
        return columns

    def place(self, row: int) -> str:
        return f"row {row} (counting from 0)"

    def _column(self, position: int, kind: Kind) -> Column:
        title, cells = self.header.titles[position], self.frame[self.keys[position]]
        if hasattr(cells, "__array__"):
            cells = np.asarray(cells)
            if kind == "time" and cells.dtype.kind in "mM":
                cells = (cells - cells[:1]) / np.timedelta64(1, "s")
            plain_types = {"label": "iu", "text": "", "flag": "b"}.get(kind, "biuf")
            if cells.ndim == 1 and cells.dtype.kind in plain_types:
                odd = cells != cells
                return Column(title, cells[~odd], odd, Coded([None], np.zeros(np.count_nonzero(odd), np.int32)))
        try:
            return Column.all_odd(title, Coded.of(cells))
        except TypeError as error:
            raise TabrlError(f'Column "{title}" must hold numbers, text or tuples ({error}).') from None


class WorkbookTable(Table):
    """The sheet of an Excel workbook that holds the columns needed."""

    def __init__(self, path: Path, wanted: Wanted, decimal: str | None, sheet: str | None) -> None:
        self.name, self.decimal = path.name, decimal
        sheets = _sheets(path)
        if sheet is not None and sheet not in sheets:
            raise TabrlError(f"{self.name} has no sheet {sheet!r}. Its sheets are {', '.join(map(repr, sheets))}.")

        def search(names: list[str]) -> Any:
            tops = (((name, at + 1), row) for name in names for at, row in enumerate(sheets[name][:TITLE_ROWS]))
            return wanted.first_header(self.name, tops)

        (self.sheet, self.skipped), self.header = search(list(sheets) if sheet is None else [sheet])
        self.rows = sheets[self.sheet][self.skipped :]
        if sheet is None:
            try:
                (other, _), _ = search([name for name in sheets if name != self.sheet])
            except TabrlError:
                return
            raise TabrlError(f"{self.name}: sheets {self.sheet!r} and {other!r} both fit. Choose one with sheet=.")

    def fetch(self, requests: Sequence[tuple[int, Kind]]) -> list[Column]:
        columns = []
        for position, kind in requests:
            cells = [row[position] for row in self.rows]
            if kind in ("label", "text"):  # as they would be in the same sheet saved as CSV
                cells = [str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell) for cell in cells]
            columns.append(Column.all_odd(self.header.titles[position], Coded.of(cells)))
        return columns

    def place(self, row: int) -> str:
        return f"sheet {self.sheet!r}, row {self.skipped + row + 1}"


def _sheets(path: Path) -> dict[str, list[list[Any]]]:
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise TabrlError(f"To read {path.name}, run: pip install python-calamine") from None
    try:
        with open(path, "rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
            return {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except CalamineError as error:
        raise TabrlError(f"{path.name} is not a workbook, or it is damaged ({error}).") from None


def minari_table(dataset: Any, wanted: Wanted) -> FrameTable:
    """A Minari dataset, which keeps one more observation than steps in each episode."""
    episodes = []
    for number, episode in enumerate(dataset.iterate_episodes()):
        columns = {"episode": np.full(len(episode.rewards), number), "reward": episode.rewards}
        columns |= {"terminated": episode.terminations, "truncated": episode.truncations}
        columns |= {f"action_{at}": part for at, part in enumerate(_parts(episode.actions))}
        for at, part in enumerate(_parts(episode.observations)):
            columns |= {f"state_{at}": part[:-1], f"next_state_{at}": part[1:]}
        episodes.append(columns)
    if not episodes:
        raise TabrlError("The Minari dataset has no episodes.")
    frame = {title: np.concatenate([columns[title] for columns in episodes]) for title in episodes[0]}
    names = {role: [title for title in frame if title.startswith(role)] for role in ("state", "action", "next_state")}
    given = {role: titles for role, titles in wanted.names.items() if titles is not None}
    return FrameTable(frame, Wanted({**wanted.names, **names, **given}, wanted.required), None, "Minari dataset")


def _parts(values: Any) -> list[NDArray[Any]]:
    """One column for each number in a (possibly nested) observation or action."""
    if isinstance(values, Mapping | tuple):
        parts = values.values() if isinstance(values, Mapping) else values
        return [column for part in parts for column in _parts(part)]
    return list(np.asarray(values).reshape(len(values), -1).T)
