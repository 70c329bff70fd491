"""The choice of a reader for a source, and the readers of data frames, Parquet, JSON, Stata and workbooks."""

import json
import math
import os
import re
import shutil
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import TabrlError
from ..categorical import Categorical
from ..minari import minari_columns
from .cells import parse_number
from .delimited import DelimitedTable
from .files import TextFile, duckdb_connection, scan_sql, temporary_text_file
from .header import MAX_HEADER_ROW, ColumnSpec, Header
from .table import MAX_DISCRETE, SAMPLE_ROWS, Column, ColumnKind, InputTable, sampled


@contextmanager
def open_table(
    source: Any, spec: ColumnSpec, decimal: str | None = None, sheet: str | None = None
) -> Iterator[InputTable]:
    if hasattr(source, "iterate_episodes"):
        columns, found = minari_columns(source)
        names = {role: found.get(role) if given is None else given for role, given in spec.names.items()}
        yield FrameTable(columns, ColumnSpec(names, spec.required), None, "Minari dataset")
    elif hasattr(type(source), "collect") or isinstance(source, Mapping) or hasattr(source, "columns"):
        yield FrameTable(source.collect() if hasattr(type(source), "collect") else source, spec, decimal)
    elif not isinstance(source, str | os.PathLike):
        kinds = "a path, a pandas, Polars or Arrow table, a dict of columns or a Minari dataset"
        raise TabrlError(f"A log is read from {kinds}, not from a {type(source).__name__}.")
    elif not (path := Path(source).expanduser()).is_file():
        raise TabrlError(f"{path} is not a regular file." if path.exists() else f"There is no file {path}.")
    elif (suffix := Path(path.name.lower().removesuffix(".gz")).suffix) in (".xlsx", ".xlsm", ".xls", ".ods"):
        yield WorkbookTable(path, spec, decimal, sheet)
    elif suffix in (".parquet", ".pq"):
        with duckdb_connection(path.name, path) as connection:
            yield RelationTable(
                connection.sql(f"FROM {scan_sql('read_parquet', path)}"), spec, decimal or ".", path.name
            )
    elif suffix == ".dta":
        yield StataTable(path, spec, decimal or ".")
    elif suffix in (".jsonl", ".ndjson", ".json"):
        with (
            duckdb_connection(path.name, path) as connection,
            TextFile(path).opened() as file,
            temporary_text_file() as copy,
        ):
            shutil.copyfileobj(file, copy)
            if not copy.tell():
                raise TabrlError(f"{path.name} is empty.")
            copy.flush()
            options = "sample_size = -1, records = true, map_inference_threshold = -1, field_appearance_threshold = 0"
            guessed = connection.sql(f"FROM {scan_sql('read_json', copy.name, options)}")
            types = {name: _as_written(str(kind)) for name, kind in zip(guessed.columns, guessed.types, strict=True)}
            reader = scan_sql("read_json", copy.name, "records = true, columns = $types")
            connection.execute(f"CREATE TEMP TABLE log AS FROM {reader}", {"types": types})
            yield RelationTable(connection.table("log"), spec, decimal or ".", path.name)
    else:
        yield DelimitedTable(path, spec, decimal)


def _as_written(guessed: str) -> str:
    """Return the type that keeps a JSON column's text, where DuckDB would make dates of it and so merge labels."""
    if not re.search(r"\b(DATE|TIME\w*|UUID)\b", guessed):
        return guessed
    return "JSON" if guessed.endswith(("]", ")")) else "VARCHAR"


class FrameTable(InputTable):
    """A pandas, Polars or Arrow table, or a dict of columns."""

    def __init__(self, frame: Any, spec: ColumnSpec, decimal: str | None, name: str = "table") -> None:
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
        _, self.header = spec.find_header(name, [(None, self.keys)])

    def fetch(self, requests: Sequence[tuple[int, ColumnKind]]) -> list[Column]:
        columns = [_to_column(self.header.titles[at], self.column(at, kind), kind) for at, kind in requests]
        if len({len(column.is_raw) for column in columns}) > 1:
            lengths = ", ".join(f'"{column.title}" has {len(column.is_raw):,}' for column in columns)
            raise TabrlError(f"The columns of the {self.name} differ in length: {lengths}.")
        return columns

    def sample(self, positions: Sequence[int], stride: int) -> dict[int, Column]:
        columns = {}
        for at in positions:
            with suppress(TypeError, ValueError, TabrlError):  # An unused column may hold anything.
                cells = self.column(at, "time")
                cells = np.asanyarray(cells) if hasattr(cells, "__array__") else np.fromiter(cells, object)
                kind: ColumnKind = "time" if cells.dtype.kind in "fM" else "label"
                column = _to_column(self.header.titles[at], cells[sampled(len(cells), stride)], kind)
                columns[at] = replace(column, is_date=cells.dtype.kind == "M")
        return columns

    def column(self, position: int, kind: ColumnKind) -> Any:
        cells = self.frame[self.keys[position]]
        zoned = kind == "time" and getattr(getattr(cells, "dtype", None), "tz", None)
        return cells.dt.tz_convert(None) if zoned else cells

    def describe_row(self, row: int) -> str:
        return f"row {row} (counting from 0)"


class RelationTable(FrameTable):
    """A Parquet or JSON file read by DuckDB. Dates and similar labels become text, so that they can be saved."""

    def column(self, position: int, kind: ColumnKind) -> Any:
        stored = str(self.frame.types[position])
        cell = f"#{position + 1}"
        if nested := "JSON" in stored or stored.endswith("]") or stored.startswith("STRUCT"):
            cell = f"to_json({cell})::VARCHAR"
        elif kind in ("label", "covariate") and stored.startswith(("DATE", "TIME", "UUID", "INTERVAL")):
            cell += "::VARCHAR"
        (cells,) = self.frame.project(cell).fetchnumpy().values()
        if nested:
            texts = Categorical.of(np.ma.filled(cells, "null"))
            labels = Categorical.of([json.loads(str(text)) for text in texts.values])[texts.codes]
            return labels.apply(lambda label: label, object)
        return cells

    def describe_row(self, row: int) -> str:
        return f"record {row + 1}"


class StataTable(FrameTable):
    """A Stata file, whose numbers may have value labels. A time is its number, and a state or an action its label."""

    def __init__(self, path: Path, spec: ColumnSpec, decimal: str) -> None:
        from pandas.io.stata import StataReader

        self.path = path
        try:
            with StataReader(path, convert_categoricals=False) as reader:
                numbers = reader.read()
                self.has_labels = bool(reader.value_labels())
        except (ValueError, LookupError, EOFError, OSError, struct.error) as error:
            raise TabrlError(f"{path.name} is not a Stata file, or it is damaged ({error}).") from None
        super().__init__(numbers, spec, decimal, path.name)

    def column(self, position: int, kind: ColumnKind) -> Any:
        from pandas import read_stata

        numbers = super().column(position, kind)
        if kind == "time" or not self.has_labels:
            return numbers
        try:
            labels = read_stata(self.path, columns=[numbers.name])[numbers.name]
        except ValueError:
            raise TabrlError(
                f'{self.name}: two values of column "{numbers.name}" have one label. Recode or relabel them.'
            ) from None
        # Other codes than 0 and 1 need not be amounts: 1 may be "Yes", 2 "No" and 9 "Refused".
        is_indicator = kind in ("number", "flag") and numbers.dropna().isin([0, 1]).all()
        if is_indicator and any(math.isnan(parse_number(label, ".")) for label in labels.dropna().unique()):
            return numbers
        return labels


def _to_column(title: str, cells: object, kind: ColumnKind) -> Column:
    if hasattr(cells, "__array__"):
        cells = np.asanyarray(cells)
        if kind == "covariate":
            is_measurement = cells.dtype.kind == "f" and len(np.unique(cells[:SAMPLE_ROWS])) > MAX_DISCRETE
            kind = "number" if is_measurement else "label"
        native_kinds = {"label": "iu", "text": "", "flag": "b", "time": "iufmM"}.get(kind, "biuf")
        if cells.ndim == 1 and cells.dtype.kind in native_kinds:
            raw = np.ma.filled(cells != cells, True)
            parsed = np.asarray(cells[~raw]).view(np.int64 if cells.dtype.kind in "mM" else cells.dtype)
            return Column(title, parsed, raw, Categorical([None], np.zeros(np.count_nonzero(raw), np.int32)))
    try:
        return Column.of(title, Categorical.of(cells))
    except TypeError as error:
        raise TabrlError(f'Column "{title}" must hold numbers, text or tuples ({error}).') from None


class WorkbookTable(InputTable):
    """The sheet of an Excel workbook that holds the columns needed."""

    typed = False

    def __init__(self, path: Path, spec: ColumnSpec, decimal: str | None, sheet: str | None) -> None:
        self.name = path.name
        self.decimal = decimal
        sheets = _sheets(path)
        if sheet is not None and sheet not in sheets:
            raise TabrlError(f"{self.name} has no sheet {sheet!r}. Its sheets are {', '.join(map(repr, sheets))}.")

        def search(names: list[str]) -> tuple[tuple[str, int], Header]:
            tops = (((name, at + 1), row) for name in names for at, row in enumerate(sheets[name][:MAX_HEADER_ROW]))
            return spec.find_header(self.name, tops)

        (self.sheet, self.skipped), self.header = search(list(sheets) if sheet is None else [sheet])
        self.rows = sheets[self.sheet][self.skipped :]
        other = None
        with suppress(TabrlError):
            (other, _), _ = search([name for name in sheets if name != self.sheet and sheet is None])
        if other is not None:
            raise TabrlError(f"{self.name}: sheets {self.sheet!r} and {other!r} both fit. Choose one with sheet=.")

    def fetch(self, requests: Sequence[tuple[int, ColumnKind]]) -> list[Column]:
        columns = []
        for at, kind in requests:
            cells = [getattr(row[at], "value", row[at]) for row in self.rows]  # an error's value is "#REF!"
            if kind in ("label", "covariate", "text"):  # as they would be in the same sheet saved as CSV
                cells = [str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell) for cell in cells]
            columns.append(Column.of(self.header.titles[at], Categorical.of(cells)))
        return columns

    def describe_row(self, row: int) -> str:
        return f"sheet {self.sheet!r}, row {self.skipped + row + 1}"


def _sheets(path: Path) -> dict[str, Sequence[Sequence[object]]]:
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
