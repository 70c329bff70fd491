"""CSV and TSV files. Python's reader finds the header and names rows; DuckDB reads the bulk."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...core.errors import TabrlError
from .cells import decimal_mark
from .header import Wanted
from .queried import SAMPLE_ROWS, QueriedTable, literal, path_literal
from .table import Column, Kind

DELIMITERS = ",;\t|"
TITLE_ROWS = 100  # how far down the header may be
_LENIENT = ", strict_mode = false, null_padding = true, parallel = false"


class DelimitedTable(QueriedTable):
    def __init__(self, path: Path, wanted: Wanted, decimal: str | None) -> None:
        self.path, self.name = path, path.name
        self.gzipped = path.suffix.lower() == ".gz"
        (self.delimiter, self.skipped), self.header = wanted.first_header(self.name, self._possible_headers())
        sample = [cells for _, cells in islice(self._body(), SAMPLE_ROWS)]
        numeric = [self.header.columns[role][0] for role in ("reward", "probability") if role in self.header.columns]
        shown = decimal_mark(cells[at] for cells in sample for at in numeric if at < len(cells))
        self.decimal = decimal or shown or ("." if self.delimiter == "," else None)

    def fetch(self, requests: Sequence[tuple[int, Kind]]) -> list[Column]:
        with suppress(TabrlError):
            self._open("")
            return super().fetch(requests)
        # DuckDB's strict mode also refuses harmless things, such as a line of spaces or mixed line ends, and its
        # lenient mode would hide real damage. So every row is checked here first.
        width = len(self.header.titles)
        for number, cells in self._body():
            if "".join(cells[width:]).strip():
                raise TabrlError(
                    f"{self.name}, row {number}: it has {len(cells)} cells, and the header has {width}. "
                    f"Put quotes round any cell that holds {self.delimiter!r}."
                )
        self._open(_LENIENT)
        return super().fetch(requests)

    def place(self, row: int) -> str:
        number, _ = next(islice(self._body(), row, None))
        return f"row {number}"

    def _open(self, leniency: str) -> None:
        self.relation = self._scan(leniency)
        if self.skipped == 1:
            return
        # A stray quote in a title can make DuckDB count the rows above the header differently, and lose data.
        first = [cells[: len(self.header.titles)] for _, cells in islice(self._body(), 1)]
        with self.connected() as connection:
            found = connection.sql(f"{self.relation} LIMIT 1").fetchall()
        ours, theirs = (
            re.sub(r"\W", "", "".join(cell or "" for row in rows for cell in row)) for rows in (first, found)
        )
        if ours != theirs:
            raise TabrlError(f"{self.name}: a quote is stray above row {self.skipped}, the header. Remove it.")

    def _scan(self, leniency: str) -> str:
        columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(len(self.header.titles)))
        return (
            f"FROM read_csv({path_literal(self.path)}, auto_detect = false, hive_partitioning = false, header = false, "
            f"skip = {self.skipped}, delim = {literal(self.delimiter)}, quote = '\"', escape = '\"', "
            f"compression = '{'gzip' if self.gzipped else 'none'}', columns = {{{columns}}}{leniency})"
        )

    def _possible_headers(self) -> Iterator[tuple[tuple[str, int], list[str]]]:
        """The top rows under each delimiter: the right one is the one that shows the columns needed."""
        for delimiter in DELIMITERS:
            for number, cells in islice(self._rows(delimiter, strict_below=TITLE_ROWS + 1), TITLE_ROWS):
                yield (delimiter, number), cells

    def _body(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that DuckDB sees, with their numbers in a spreadsheet."""
        return (
            row for row in islice(self._rows(self.delimiter, strict_below=self.skipped), self.skipped, None) if row[1]
        )

    def _rows(self, delimiter: str, strict_below: int) -> Iterator[tuple[int, list[str]]]:
        number = 0
        try:
            with (gzip.open if self.gzipped else open)(self.path, "rt", encoding="utf-8-sig", newline="") as file:
                top = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
                rest = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
                for rows in (islice(top, strict_below), rest):
                    for cells in rows:
                        number += 1
                        yield number, cells
        except UnicodeDecodeError:
            raise TabrlError(f'{self.name} is not UTF-8 text. Save it as "CSV UTF-8", or as xlsx.') from None
        except csv.Error as error:
            raise TabrlError(f"{self.name}, row {number + 1}: a quote is stray or never closed ({error}).") from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise TabrlError(f"{self.name} is cut off, or is not gzipped ({error}).") from None
