"""Tables that DuckDB scans: only numbers cross into Python, so that millions of rows take seconds."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from ...core.errors import TabrlError
from ..coding import Coded, Positions
from .header import Wanted
from .table import Column, Kind, Table

SAMPLE_ROWS = 1000
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "enable_external_file_cache": False,
    "temp_directory": "",
}

# Each gives NULL unless the text in {0} has only one meaning.
_PLAIN = {
    "label": "CASE WHEN whole_{0}::VARCHAR = {0} THEN whole_{0} END",
    "text": "NULL::INTEGER",
    "flag": "TRY_CAST({0} AS BOOLEAN)",
}
_PLAIN_NUMBER = {
    ".": "CASE WHEN NOT contains({0}, '_') THEN TRY_CAST({0} AS DOUBLE) END",
    ",": "CASE WHEN NOT (contains({0}, '_') OR contains({0}, '.')) THEN TRY_CAST(replace({0}, ',', '.') AS DOUBLE) END",
    None: "CASE WHEN NOT (contains({0}, '_') OR contains({0}, '.')) THEN TRY_CAST({0} AS DOUBLE) END",
}
_PLAIN_DATE = (
    "CASE WHEN {0} LIKE '____-__-__%' AND length({0}) <= 19 THEN epoch(TRY_CAST({0} AS TIMESTAMP)) ELSE {1} END"
)


def literal(text: str) -> str:
    """`text` as a string in a query. It is the only way in which a user's text enters one."""
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    return literal(glob.escape(str(path.resolve())))


class QueriedTable(Table):
    """`relation` is a query whose columns are text, named c0, c1 and so on."""

    relation: str

    @contextmanager
    def connected(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            with duckdb.connect(config=_SETTINGS) as connection:
                connection.execute("SET enable_progress_bar = false")
                yield connection
        except duckdb.Error as error:
            raise TabrlError(f"Cannot read {self.name}: {str(error).splitlines()[0]}") from error

    def fetch(self, requests: Sequence[tuple[int, Kind]]) -> list[Column]:
        cells = [f"c{position}" for position, _ in requests]
        plain = [self._plain(cell, kind) for cell, (_, kind) in zip(cells, requests, strict=True)]
        wholes = ", ".join(f"TRY_CAST({cell} AS INTEGER) AS whole_{cell}" for cell in dict.fromkeys(cells))
        source = f"SELECT *, {wholes} FROM ({self.relation})"
        with self.connected() as connection:

            def select(expressions: list[str], rest: str = "") -> list[Any]:
                named = ", ".join(f"{expression} AS x{at}" for at, expression in enumerate(expressions))
                return list(connection.sql(f"SELECT {named} FROM ({source}) {rest}").fetchnumpy().values())

            # A column of text crosses as hashes, with each distinct text once beside them.
            sampled = select(plain, f"LIMIT {SAMPLE_ROWS}")
            hashed = [at for at, sample in enumerate(sampled) if 2 * np.ma.count(sample) < len(sample)]
            texts = {at: f"coalesce({cells[at]}, '')" for at in hashed}
            fetched = select([f"hash({texts[at]})" if at in texts else plain[at] for at in range(len(cells))])
            columns = {}
            if hashed:
                groups = ", ".join(dict.fromkeys(texts.values()))
                found = select(
                    [f"coalesce({groups})", f"hash(coalesce({groups}))"], f"GROUP BY GROUPING SETS ({groups})"
                )
                words = _Dictionary(*found)
                columns = {at: Column.all_odd(self._title(requests[at]), words.decode(fetched[at])) for at in hashed}

            odd = {at: np.ma.getmaskarray(column) for at, column in enumerate(fetched) if at not in columns}
            leftovers = dict.fromkeys(odd, Coded.of([]))
            if mixed := [at for at in odd if odd[at].any()]:
                rows = np.logical_or.reduce([odd[at] for at in mixed])
                condition = " OR ".join(f"{plain[at]} IS NULL" for at in mixed)
                written = select([f"coalesce({cells[at]}, '')" for at in mixed], f"WHERE {condition}")
                leftovers |= {at: Coded.of(text[odd[at][rows]]) for at, text in zip(mixed, written, strict=True)}
        for at in odd:
            columns[at] = Column(self._title(requests[at]), np.ma.compressed(fetched[at]), odd[at], leftovers[at])
        return [columns[at] for at in range(len(requests))]

    def place(self, row: int) -> str:
        return f"record {row + 1}"

    def _title(self, request: tuple[int, Kind]) -> str:
        return self.header.titles[request[0]]

    def _plain(self, cell: str, kind: Kind) -> str:
        number = _PLAIN_NUMBER[self.decimal].format(cell)
        if kind == "time":
            return _PLAIN_DATE.format(cell, number)
        return number if kind == "number" else _PLAIN[kind].format(cell)


class _Dictionary:
    """The way back from a hash to its text."""

    def __init__(self, texts: NDArray[Any], hashes: NDArray[np.uint64]) -> None:
        self.hashes, first, again = np.unique(hashes, return_index=True, return_inverse=True)
        self.texts = texts[first]
        if (self.texts[again] != texts).any():
            raise TabrlError("Two different cells share a 64-bit hash. Read the file with pandas, and pass the frame.")

    def decode(self, hashes: NDArray[np.uint64]) -> Coded:
        # The low bits find nearly every hash in one lookup; a binary search finds the rest.
        mask = np.uint64(2 ** (4 * len(self.hashes)).bit_length() - 1)
        slots = np.zeros(int(mask) + 1, np.int32)
        slots[self.hashes & mask] = np.arange(len(self.hashes))
        codes: Positions = slots[(hashes & mask).view(np.int64)]
        missed = self.hashes[codes] != hashes
        codes[missed] = np.searchsorted(self.hashes, hashes[missed])
        used = np.zeros(len(self.hashes), bool)
        used[codes] = True
        return Coded(self.texts[used].tolist(), (np.cumsum(used, dtype=np.int32) - 1)[codes])


class ParquetTable(QueriedTable):
    def __init__(self, path: Path, wanted: Wanted, decimal: str | None) -> None:
        self.name, self.decimal = path.name, decimal or "."
        scan = f"read_parquet({path_literal(path)}, hive_partitioning = false)"
        with self.connected() as connection:
            titles = connection.sql(f"FROM {scan}").columns
        _, self.header = wanted.first_header(self.name, [(None, titles)])
        self.relation = _as_text(scan, len(titles))


class JsonLinesTable(QueriedTable):
    def __init__(self, path: Path, wanted: Wanted, decimal: str | None) -> None:
        self.name, self.decimal = path.name, decimal or "."
        file = f"{path_literal(path)}, format = 'newline_delimited', hive_partitioning = false"
        with self.connected() as connection:
            keys = connection.sql(f"SELECT DISTINCT unnest(json_keys(json)) FROM read_json_objects({file})").fetchall()
        titles = sorted(key for (key,) in keys)
        _, self.header = wanted.first_header(self.name, [(None, titles)])
        types = ", ".join(f"{literal(title)}: 'VARCHAR'" for title in titles)
        self.relation = _as_text(f"read_json({file}, columns = {{{types}}})", len(titles))


def _as_text(scan: str, width: int) -> str:
    return f"SELECT {', '.join(f'#{at + 1}::VARCHAR AS c{at}' for at in range(width))} FROM {scan}"
