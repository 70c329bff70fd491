"""Which reader opens which source."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...core.errors import TabrlError
from .delimited import DelimitedTable
from .header import Wanted
from .in_memory import FrameTable, WorkbookTable, minari_table
from .queried import JsonLinesTable, ParquetTable
from .table import Table


def open_table(source: Any, wanted: Wanted, decimal: str | None = None, sheet: str | None = None) -> Table:
    if hasattr(source, "iterate_episodes"):
        return minari_table(source, wanted)
    if isinstance(source, Mapping) or hasattr(source, "columns"):
        return FrameTable(source, wanted, decimal)
    if not isinstance(source, str | os.PathLike):
        raise TabrlError(
            "A log is read from a path, a pandas, Polars or Arrow table, a dict of columns or a Minari dataset, "
            f"not from a {type(source).__name__}."
        )
    path = Path(source).expanduser()
    if not path.is_file():
        raise TabrlError(f"{path} is not a regular file." if path.exists() else f"There is no file {path}.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        return WorkbookTable(path, wanted, decimal, sheet)
    if suffix in (".parquet", ".pq"):
        return ParquetTable(path, wanted, decimal)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return JsonLinesTable(path, wanted, decimal)
    return DelimitedTable(path, wanted, decimal)
