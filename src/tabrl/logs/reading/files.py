"""File access: decompression, encoding detection, and DuckDB connections."""

import functools
import glob
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import chardet
import duckdb

from ...core.errors import TabrlError

CHUNK_BYTES = 2**20
SMALL_FILE_BYTES = 2**20
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_TEMPORARY_PATH = r' in file "[^"]*"'
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "enable_external_file_cache": False,
    "temp_directory": "",
}


class TextFile:
    """A text file, possibly gzipped, whose encoding is detected."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._open = gzip.open if path.suffix.lower() == ".gz" else open
        try:
            with self._open(path, "rb") as file:
                sample = file.read(CHUNK_BYTES) + file.readline()
                has_carriage_returns = b"\r" in sample
                while chunk := file.read(CHUNK_BYTES) + file.readline():  # to the end, where a gzip keeps its checksum
                    sample = chunk if sample.isascii() else sample
                    has_carriage_returns |= b"\r" in chunk
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise TabrlError(f"{path.name} is damaged, cut off, or not gzipped ({error}).") from None
        self.encoding = chardet.detect(sample, max_bytes=2 * CHUNK_BYTES, include_encodings=ENCODINGS)["encoding"]
        # Whether a copy in UTF-8 with Unix line endings would be the same file.
        self.is_plain = self._open is open and self.encoding == "utf-8" and not has_carriage_returns

    @contextmanager
    def opened(self) -> Iterator[IO[str]]:
        try:
            with self._open(self.path, "rt", encoding=self.encoding or "utf-8") as file:
                yield file
        except UnicodeError:
            raise TabrlError(f'{self.path.name} is not text in one encoding. Save it as "CSV UTF-8".') from None


@contextmanager
def temporary_text_file() -> Iterator[IO[str]]:
    """Yield a file for a UTF-8 copy. DuckDB neither reads every encoding nor notices a damaged gzip."""
    with TemporaryDirectory() as folder, open(Path(folder, "log"), "w", encoding="utf-8") as file:
        yield file


@functools.cache
def _shared_database() -> duckdb.DuckDBPyConnection:
    """Opening a database takes longer than reading a small file. This one starts no threads, so a process may fork."""
    return duckdb.connect(config=_SETTINGS | {"threads": 1, "async_threads": 0})


@contextmanager
def duckdb_connection(name: str, path: Path | str) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield a connection for reading `path`. Its tables must be temporary, as the database may be shared."""
    is_small = Path(path).stat().st_size < SMALL_FILE_BYTES
    try:
        with _shared_database().cursor() if is_small else duckdb.connect(config=_SETTINGS) as connection:
            yield connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    except duckdb.Error as error:
        if isinstance(error, duckdb.FatalException | duckdb.InternalException):  # The database is of no more use.
            _shared_database.cache_clear()
        raise TabrlError(f"Cannot read {name}: {re.sub(_TEMPORARY_PATH, '', str(error).splitlines()[0])}") from error


def scan_sql(function: str, path: Path | str, *options: str) -> str:
    """Return the SQL that calls one of DuckDB's readers. The escaped path is the only user input in any query."""
    quoted = glob.escape(str(Path(path).resolve())).replace("'", "''")
    return f"{function}('{quoted}', {', '.join(['hive_partitioning = false', *options])})"
