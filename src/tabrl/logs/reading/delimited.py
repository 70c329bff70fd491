"""CSV and TSV files. The `csv` module finds the header and numbers rows for errors; DuckDB reads the data."""

import csv
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from ...core.errors import TabrlError
from ..categorical import Categorical
from .cells import infer_decimal_mark
from .files import TextFile, duckdb_connection, scan_sql, temporary_text_file
from .header import MAX_HEADER_ROW, ColumnSpec
from .table import BLOCK_ROWS, MAX_DISCRETE, SAMPLE_ROWS, Column, ColumnKind, InputTable

DELIMITERS = ",;\t| "
MIN_HASHED_BYTES = 2**24  # below which hashing saves less time than it takes to import pandas
# DuckDB's hash often collides for texts that differ only at the ends of their 8-byte words, like site-001/bed-002
# and its neighbours. So a text of several words is also hashed with its bytes shifted by half a word.
_HASH = "CASE WHEN strlen({0}) > 8 THEN hash({0}, '....' || {0}) ELSE hash({0}) END"
# Each SQL template casts the text in {0}, and gives NULL unless that is unambiguous.
_INTEGER = "CASE WHEN whole_{0}::VARCHAR = {0} THEN whole_{0} END"
_DATE = "CASE WHEN {0} LIKE '____-__-__%' THEN epoch_us(TRY_CAST({0} AS TIMESTAMPTZ)) END"
_NUMBER = {
    ".": "CASE WHEN NOT contains({0}, '_') THEN TRY_CAST({0} AS DOUBLE) END",
    ",": "CASE WHEN NOT (contains({0}, '_') OR contains({0}, '.')) THEN TRY_CAST(replace({0}, ',', '.') AS DOUBLE) END",
    None: "CASE WHEN NOT (contains({0}, '_') OR contains({0}, '.')) THEN TRY_CAST({0} AS DOUBLE) END",
}


class DelimitedTable(InputTable):
    typed = False

    def __init__(self, path: Path, spec: ColumnSpec, decimal: str | None) -> None:
        self.file = TextFile(path)
        self.name = path.name
        (self.delimiter, self.skipped), self.header = spec.find_header(self.name, self._header_candidates())
        numeric = [at for role in ("reward", "cost", "probability") for at in self.header.columns.get(role, ())]
        sample = (cells[at] for _, cells in islice(self._body(), SAMPLE_ROWS) for at in numeric)
        self.decimal = decimal or infer_decimal_mark(sample) or ("." if self.delimiter == "," else None)

    def sample(self, positions: Sequence[int], stride: int) -> dict[int, Column]:
        return dict(zip(positions, self.fetch([(at, "covariate") for at in positions], stride), strict=True))

    def fetch(self, requests: Sequence[tuple[int, ColumnKind]], stride: int = 1) -> list[Column]:
        if self.delimiter != " ":  # DuckDB would take a run of spaces for blank cells.
            with suppress(TabrlError):
                if self.file.is_plain and self.skipped == 1:
                    return self._select(self.file.path, requests, stride, has_header=True)
                with temporary_text_file() as copy, self._open_after(self.delimiter, self.skipped) as (file, _):
                    shutil.copyfileobj(file, copy)
                    copy.flush()
                    return self._select(Path(copy.name), requests, stride)
        # DuckDB rejects harmless defects, such as a short row, and its lenient mode would hide real damage. So validate
        # and rewrite the file with the `csv` module, and try again.
        with temporary_text_file() as copy:
            csv.writer(copy, delimiter=self.delimiter, lineterminator="\n").writerows(row for _, row in self._body())
            copy.flush()
            return self._select(Path(copy.name), requests, stride)

    def describe_row(self, row: int) -> str:
        return f"row {next(islice(self._body(), row, None))[0]}"

    def _select(
        self, path: Path, requests: Sequence[tuple[int, ColumnKind]], stride: int, has_header: bool = False
    ) -> list[Column]:
        """Read columns with DuckDB. The text of a large file is passed to Python as hashes, which is much faster."""
        types = ", ".join(f"c{at}: 'VARCHAR'" for at in range(len(self.header.titles)))
        options = f"auto_detect = false, header = {has_header}, delim = '{self.delimiter}', quote = '\"', escape = '\"'"
        names = [f"c{position}" for position, _ in requests]
        sizes = dict.fromkeys(names, "INTEGER") | {f"c{at}": "BIGINT" for at, kind in requests if kind == "time"}
        integers = ", ".join(f"TRY_CAST({name} AS {size}) AS whole_{name}" for name, size in sizes.items())
        scan = scan_sql("read_csv", path, options, f"columns = {{{types}}}")
        source = f"(SELECT *, {integers} FROM {'sample' if stride > 1 else scan})"
        texts = [f"coalesce({name}, '')" for name in names]
        is_hashed = path.stat().st_size >= MIN_HASHED_BYTES
        with duckdb_connection(self.name, path) as connection:
            if stride > 1:
                blocks = f"QUALIFY (row_number() OVER () - 1) // {BLOCK_ROWS} % {stride} = 0"
                connection.execute(f"CREATE TEMP TABLE sample AS SELECT {', '.join(names)} FROM {scan} {blocks}")
            connection.execute(f"CREATE TEMP TABLE top AS FROM {source} LIMIT {SAMPLE_ROWS}")
            casts = [self._cast(connection, name, kind) for name, (_, kind) in zip(names, requests, strict=True)]
            parsed = {at: cast for at, cast in enumerate(casts) if cast}
            unparsed = {at: text for at, text in enumerate(texts) if at not in parsed}
            expressions = [parsed.get(at, _HASH.format(text) if is_hashed else text) for at, text in enumerate(texts)]
            arrays = _query(connection, expressions, source)
            if is_hashed and unparsed:
                found = _from_hashes(connection, source, list(unparsed.values()), [arrays[at] for at in unparsed])
            else:
                found = [Categorical.of(arrays[at]) for at in unparsed]
            coded = dict.fromkeys(parsed, Categorical.of([])) | dict(zip(unparsed, found, strict=True))
            raw = {at: np.ma.getmaskarray(arrays[at]) for at in parsed}
            if mixed := [at for at in parsed if raw[at].any()]:
                rows = np.logical_or.reduce([raw[at] for at in mixed])
                condition = " OR ".join(f"{parsed[at]} IS NULL" for at in mixed)
                raw_texts = _query(connection, [texts[at] for at in mixed], f"{source} WHERE {condition}")
                coded |= {at: Categorical.of(text[raw[at][rows]]) for at, text in zip(mixed, raw_texts, strict=True)}
        titles = enumerate(self.header.titles[position] for position, _ in requests)
        return [
            Column(title, np.ma.compressed(arrays[at]), raw[at], coded[at])
            if at in parsed
            else Column.of(title, coded[at])
            for at, title in titles
        ]

    def _cast(self, connection: DuckDBPyConnection, name: str, kind: ColumnKind) -> str | None:
        """Return the SQL that parses most of a column's cells in the table `top`, or None if none does."""
        number = _NUMBER[self.decimal]
        casts = {"label": [_INTEGER], "number": [number], "time": [_INTEGER, number, _DATE], "text": ["NULL"]}
        casts["covariate"] = [_INTEGER, number]
        tried = [cast.format(name) for cast in casts.get(kind, ["TRY_CAST({0} AS BOOLEAN)"])]
        counts = [f"count({cast})" for cast in tried]
        if kind == "covariate":
            counts[1] += f" * (count(DISTINCT {tried[1]}) FILTER ({tried[1]} % 1 != 0) > {MAX_DISCRETE})::INT"
        n_rows, *read = _query(connection, ["count(*)", *counts], "top")
        return tried[np.argmax(read)] if 2 * max(read) > n_rows else None

    def _header_candidates(self) -> Iterator[tuple[tuple[str, int], list[str]]]:
        """Yield the top rows under each delimiter. The right delimiter is the one that gives the required columns."""
        for delimiter in DELIMITERS:
            with self._open_after(delimiter, MAX_HEADER_ROW) as (_, top):
                yield from (((delimiter, number), cells) for number, cells in enumerate(top, 1))

    def _body(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each data row's number in a spreadsheet, and its cells, padded to the width of the header."""
        number = self.skipped
        width = len(self.header.titles)
        with self._open_after(self.delimiter, self.skipped) as (file, _):
            rows = csv.reader(file, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            try:
                for number, cells in enumerate(rows, self.skipped + 1):
                    if "".join(cells[width:]).strip():
                        raise TabrlError(
                            f"{self.name}, row {number}: it has {len(cells)} cells, and the header has {width}. "
                            f"Put quotes round any cell that holds {self.delimiter!r}."
                        )
                    if self.delimiter == " " and any(cells) and len(cells) < width - self.header.titles.count(""):
                        raise TabrlError(
                            f"{self.name}, row {number}: it has {len(cells)} cells, and spaces do not show which are "
                            'missing. Write "" for a blank.'
                        )
                    if cells:
                        yield number, (cells + [""] * width)[:width]
            except csv.Error as why:
                raise TabrlError(f"{self.name}, row {number + 1}: a quote is stray or never closed ({why}).") from None

    @contextmanager
    def _open_after(self, delimiter: str, n_rows: int) -> Iterator[tuple[IO[str], list[list[str]]]]:
        """Yield the open file, positioned after its first `n_rows` rows, and those rows."""
        limit = csv.field_size_limit(2**31 - 1)
        try:
            with self.file.opened() as file:
                yield file, list(islice(csv.reader(file, delimiter=delimiter, skipinitialspace=True), n_rows))
        finally:
            csv.field_size_limit(limit)


def _query(connection: DuckDBPyConnection, expressions: Sequence[str], rows: str) -> list[Any]:
    """Return an array for each expression. `rows` is the SQL that follows FROM."""
    named = ", ".join(f"{expression} AS x{at}" for at, expression in enumerate(expressions))
    return list(connection.sql(f"SELECT {named} FROM {rows}").fetchnumpy().values())


def _from_hashes(
    connection: DuckDBPyConnection, source: str, columns: Sequence[str], hashes: Sequence[NDArray[np.uint64]]
) -> list[Categorical]:
    """Encode columns from each cell's hash. A second scan gives the distinct texts, and shows any collision."""
    import pandas

    factorized = []
    for each in hashes:
        codes, distinct = pandas.factorize(each, size_hint=1)  # Its table then grows as needed, and stays in the cache.
        factorized.append((codes.astype(np.int32), distinct))
    listed = ", ".join(dict.fromkeys(columns))
    text = f"coalesce({listed})"
    texts, keys = _query(connection, [text, _HASH.format(text)], f"{source} GROUP BY GROUPING SETS ({listed})")
    keys, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    if (texts[first][inverse] != texts).any():
        raise TabrlError("Two different cells share a 64-bit hash. Read the file with pandas, and pass the frame.")
    return [
        Categorical(texts[first[np.searchsorted(keys, distinct)]].tolist(), codes) for codes, distinct in factorized
    ]
