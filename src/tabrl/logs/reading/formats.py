"""Which reader opens which source, and the readers of those that have types: frames, Parquet, JSON and workbooks."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import TabrlError
from ..categorical import Coded
from ..minari import minari_columns
from .delimited import DelimitedTable
from .files import TextFile, database, scan, scratch
from .header import TITLE_ROWS, Wanted
from .table import Cells, InputTable, Kind


@contextmanager
def open_table(
    source: Any, wanted: Wanted, decimal: str | None = None, sheet: str | None = None
) -> Iterator[InputTable]:
    if hasattr(source, "iterate_episodes"):
        columns, names = minari_columns(source)
        names = {role: names.get(role) if given is None else given for role, given in wanted.names.items()}
        yield FrameTable(columns, Wanted(names, wanted.required), None, "Minari dataset")
    elif hasattr(type(source), "collect") or isinstance(source, Mapping) or hasattr(source, "columns"):
        yield FrameTable(source.collect() if hasattr(type(source), "collect") else source, wanted, decimal)
    elif not isinstance(source, str | os.PathLike):
        kinds = "a path, a pandas, Polars or Arrow table, a dict of columns or a Minari dataset"
        raise TabrlError(f"A log is read from {kinds}, not from a {type(source).__name__}.")
    elif not (path := Path(source).expanduser()).is_file():
        raise TabrlError(f"{path} is not a regular file." if path.exists() else f"There is no file {path}.")
    elif (suffix := Path(path.name.lower().removesuffix(".gz")).suffix) in (".xlsx", ".xlsm", ".xls", ".ods"):
        yield WorkbookTable(path, wanted, decimal, sheet)
    elif suffix in (".parquet", ".pq"):
        with database(path.name) as connection:
            yield RelationTable(connection.sql(f"FROM {scan('read_parquet', path)}"), wanted, decimal or ".", path.name)
    elif suffix in (".jsonl", ".ndjson", ".json"):
        with database(path.name) as connection, TextFile(path).opened() as file, scratch() as copy:
            shutil.copyfileobj(file, copy)
            copy.flush()
            options = "sample_size = -1, records = true, map_inference_threshold = -1, field_appearance_threshold = 0"
            connection.execute(f"CREATE TABLE log AS FROM {scan('read_json', copy.name, options)}")
            yield RelationTable(connection.table("log"), wanted, decimal or ".", path.name)
    else:
        yield DelimitedTable(path, wanted, decimal)


class FrameTable(InputTable):
    """A pandas, Polars or Arrow table, or a dict of columns."""

    def __init__(self, frame: Any, wanted: Wanted, decimal: str | None, name: str = "table") -> None:
        arrow = hasattr(type(frame), "column_names")
        self.keys = list(frame if isinstance(frame, Mapping) else frame.column_names if arrow else frame.columns)
        if hasattr(type(frame), "reset_index"):
            levels = [level for level in frame.index.names if level is not None and level not in self.keys]
            frame = frame.reset_index(levels)
            self.keys = levels + self.keys
        self.frame = frame
        self.name = name
        self.decimal = decimal
        self.typed = not isinstance(frame, Mapping)
        _, self.header = wanted.first_header(name, [(None, self.keys)])

    def fetch(self, requests: Sequence[tuple[int, Kind]]) -> list[Cells]:
        columns = [_cells(self.header.titles[at], self.column(at, kind), kind) for at, kind in requests]
        if len({len(column.is_odd) for column in columns}) > 1:
            lengths = ", ".join(f'"{column.title}" has {len(column.is_odd):,}' for column in columns)
            raise TabrlError(f"The columns of the {self.name} differ in length: {lengths}.")
        return columns

    def column(self, position: int, kind: Kind) -> Any:
        cells = self.frame[self.keys[position]]
        zoned = kind == "time" and getattr(getattr(cells, "dtype", None), "tz", None)
        return cells.dt.tz_convert(None) if zoned else cells

    def place(self, row: int) -> str:
        return f"row {row} (counting from 0)"


class RelationTable(FrameTable):
    """What DuckDB reads from Parquet or JSON. Dates and the like are labels by their text, which can be saved."""

    def column(self, position: int, kind: Kind) -> Any:
        stored = str(self.frame.types[position])
        cell = f"#{position + 1}"
        if nested := "JSON" in stored or stored.endswith("]") or stored.startswith("STRUCT"):
            cell = f"to_json({cell})::VARCHAR"
        elif kind == "label" and stored.startswith(("DATE", "TIME", "UUID", "INTERVAL")):
            cell += "::VARCHAR"
        (cells,) = self.frame.project(cell).fetchnumpy().values()
        if nested:
            texts = Coded.of(np.ma.filled(cells, "null"))
            return Coded.of([json.loads(text) for text in texts.values])[texts.codes]
        return cells

    def place(self, row: int) -> str:
        return f"record {row + 1}"


def _cells(title: str, cells: Any, kind: Kind) -> Cells:
    if hasattr(cells, "__array__"):
        cells = np.asanyarray(cells)
        plain_types = {"label": "iu", "text": "", "flag": "b", "time": "iufmM"}.get(kind, "biuf")
        if cells.ndim == 1 and cells.dtype.kind in plain_types:
            odd = np.ma.filled(cells != cells, True)
            plain = np.asarray(cells[~odd]).view(np.int64 if cells.dtype.kind in "mM" else cells.dtype)
            return Cells(title, plain, odd, Coded([None], np.zeros(np.count_nonzero(odd), np.int32)))
    try:
        return Cells.of(title, cells if isinstance(cells, Coded) else Coded.of(cells))
    except TypeError as error:
        raise TabrlError(f'Column "{title}" must hold numbers, text or tuples ({error}).') from None


class WorkbookTable(InputTable):
    """The sheet of an Excel workbook that holds the columns needed."""

    typed = False

    def __init__(self, path: Path, wanted: Wanted, decimal: str | None, sheet: str | None) -> None:
        self.name = path.name
        self.decimal = decimal
        sheets = _sheets(path)
        if sheet is not None and sheet not in sheets:
            raise TabrlError(f"{self.name} has no sheet {sheet!r}. Its sheets are {', '.join(map(repr, sheets))}.")

        def search(names: list[str]) -> Any:
            tops = (((name, at + 1), row) for name in names for at, row in enumerate(sheets[name][:TITLE_ROWS]))
            return wanted.first_header(self.name, tops)

        (self.sheet, self.skipped), self.header = search(list(sheets) if sheet is None else [sheet])
        self.rows = sheets[self.sheet][self.skipped :]
        other = None
        with suppress(TabrlError):
            (other, _), _ = search([name for name in sheets if name != self.sheet and sheet is None])
        if other is not None:
            raise TabrlError(f"{self.name}: sheets {self.sheet!r} and {other!r} both fit. Choose one with sheet=.")

    def fetch(self, requests: Sequence[tuple[int, Kind]]) -> list[Cells]:
        columns = []
        for at, kind in requests:
            cells = [getattr(row[at], "value", row[at]) for row in self.rows]  # an error's value is "#REF!"
            if kind in ("label", "text"):  # as they would be in the same sheet saved as CSV
                cells = [str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell) for cell in cells]
            columns.append(Cells.of(self.header.titles[at], Coded.of(cells)))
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
            return {sheet.name: sheet.to_python(skip_empty_area=False, preserve_errors=True) for sheet in sheets}
    except CalamineError as error:
        raise TabrlError(f"{path.name} is not a workbook, or it is damaged ({error}).") from None
