"""What a cell means as a number, a time or a flag. A cell with two meanings has none."""

import math
import numbers
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .table import Column, Table, is_blank

_SPACES = " \u00a0\u202f'"
_NUMBER = {
    mark: re.compile(rf"[+-]?([1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+|\d+|(?=[{mark}]\d))([{mark}]\d*)?(e[+-]?\d+)?")
    for mark, other in (".,", ",.")
}
_FLAGS = dict.fromkeys(["true", "t", "yes", "y"], 1) | dict.fromkeys(["false", "f", "no", "n"], 0)
_BLANK, _UNREADABLE = 2, 3


def _readings(text: str) -> dict[str, float]:
    """The number that `text` spells under each decimal mark that fits it."""
    text = text.strip().lower().replace("−", "-")
    if text in ("true", "false"):
        return dict.fromkeys(_NUMBER, float(text == "true"))
    return {
        mark: float(re.sub(rf"[^\de+{mark}-]", "", text).replace(mark, "."))
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(text)
    }


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The mark shown by the first cell that can be read in one way only: 0,5 can, and 1,234 cannot."""
    fitting = (_readings(cell) for cell in cells if isinstance(cell, str))
    return next((next(iter(readings)) for readings in fitting if len(readings) == 1), None)


def number(cell: Any, decimal: str | None) -> float:
    """NaN if the cell is not plainly one number."""
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, numbers.Number) and not isinstance(cell, complex) else math.nan  # type: ignore[arg-type]
    readings = _readings(cell)
    if decimal is not None:
        return readings.get(decimal, math.nan)
    return readings["."] if len(readings) == 2 and readings["."] == readings[","] else math.nan


def read_numbers(table: Table, role: str, column: Column, needed: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Finite numbers. A row that is not `needed` may hold NaN."""
    decimal = table.decimal or decimal_mark(column.odd.values)
    values = column.read(lambda cell: number(cell, decimal), np.float64)
    fine = np.isfinite(values) | ~needed
    cell = None if fine.all() else column.cell(int(np.argmin(fine)))
    if isinstance(cell, str) and _readings(cell):
        table.require(fine, role, column, 'leaves the decimal mark in doubt. Give decimal="." or decimal=",".')
    table.require(fine, role, column, "is not a finite number. Fill it in, or remove the episode.")
    return values


def read_times(table: Table, column: Column, needed: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Numbers that sort as the times do."""
    decimal = table.decimal or decimal_mark(column.odd.values)

    def seconds(cell: Any) -> float:
        if not math.isnan(value := number(cell, decimal)):
            return value
        if isinstance(cell, timedelta):
            return cell.total_seconds()
        try:
            moment = datetime.fromisoformat(cell.isoformat() if isinstance(cell, date) else cell.strip())
        except (AttributeError, ValueError):
            return math.nan
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    times = column.read(seconds, np.float64)
    advice = "is not a number or an ISO date (2024-01-31 09:30). To keep the rows in their order, give time=False."
    table.require(np.isfinite(times) | ~needed, "time", column, advice)
    return times


def read_flags(table: Table, role: str, column: Column, needed: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    """None for an empty column. A blank is false only in a column that never spells false out."""
    flags = column.read(_flag, np.int8)
    table.require(flags != _UNREADABLE, role, column, "is not a flag. Write true or false, yes or no, 1 or 0.")
    if (flags == 0).any():
        table.require((flags != _BLANK) | ~needed, f"{role} flag", column, "")
    return None if (flags == _BLANK).all() else flags == 1


def _flag(cell: Any) -> int:
    if is_blank(cell):
        return _BLANK
    value = _FLAGS.get(str(cell).strip().lower(), number(str(cell).replace(",", "."), "."))
    return int(value) if value in (0, 1) else _UNREADABLE
