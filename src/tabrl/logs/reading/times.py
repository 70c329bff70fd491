"""Parsing of a time column into numbers that sort in time order."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import header
from .cells import infer_decimal_mark, parse_number
from .table import Column, InputTable, Mask

_DAY_AND_MONTH = re.compile(r"\s*(\d\d?)[-/.](\d\d?)[-/. ]")
_QUARTER = re.compile(r"\s*(?P<year>\d{4})?[- ]?Q(?P<number>[1-4])(?(year)|[- ]?(?P<last>\d{4}))\s*", re.IGNORECASE)
_GMT = re.compile(r"(?:GMT|UTC)([+-])(\d\d?):?(\d\d)?(?: \(.*\))?")


def read_times(
    table: InputTable, column: Column, filled: Mask, named: bool, orders_rows: bool
) -> list[NDArray[np.number]]:
    """Return each interpretation of the column: two if day and month are ambiguous, and none if it is not a time."""
    cells = column.raw.values
    decimal = table.decimal or infer_decimal_mark(column.raw.values[:1000])
    if any(cells) and all(np.isnan(parse_number(_respelled(str(cell)), decimal)) for cell in cells[:1000]):
        readings, known = parse_dates([str(cell) for cell in cells])
    else:
        numbers = np.array([parse_number(cell, decimal) for cell in cells])
        readings = [np.nan_to_num(numbers)]
        known = np.isfinite(numbers)
        if not (readings[0] % 1).any():  # doubles would merge nanoseconds
            readings = [np.array([int(c if str(c).isdigit() else n) for c, n in zip(cells, *readings, strict=True)])]
    times = [column.merge(column.parsed, reading[column.raw.codes]) for reading in readings]
    readable = column.merge(np.isfinite(column.parsed), known[column.raw.codes])
    if not named and ((dated := header.DATE_TITLE.fullmatch(column.title)) or not orders_rows):
        # Unsorted numbers called "time" may be an outcome, such as a duration. Dates count in microseconds.
        is_time = dated or times[0].max() > 1e9 or (np.diff(times[0][filled]) >= 0).all()
        if not is_time or readable[filled].mean() < (0.5 if header.default_columns("time", [column.title]) else 1):
            return []
    table.require(readable | ~filled, "time", column, "is not a number or a date. To go without it, give time=False.")
    return times + _day_first_order(times[0], times[0][filled][:1000].astype(float))


def parse_dates(texts: list[str]) -> tuple[list[NDArray[np.int64]], Mask]:
    """Return microseconds under each possible order of day and month, and a mask of the texts that are dates."""
    import pandas

    texts = list(map(_respelled, texts))
    starts = np.array([found.groups() for text in texts if (found := _DAY_AND_MONTH.match(text))], int).reshape(-1, 2)
    choices = [first for first, month in ((False, 0), (True, 1)) if (starts[:, month] <= 12).all()] or [False, True]
    readings = [
        pandas.to_datetime(texts, format="mixed", dayfirst=first, utc=True, errors="coerce").as_unit("us")
        for first in (choices if len(starts) else [False])
    ]
    return [reading.asi8 for reading in readings], readings[0].notna()


def _respelled(text: str) -> str:
    """Rewrite a quarter as its first day, and JavaScript's GMT+0200 as +0200, which pandas would take for -0200."""
    if quarter := _QUARTER.fullmatch(text):
        return f"{quarter['year'] or quarter['last']}-{3 * int(quarter['number']) - 2:02}-01"
    return _GMT.sub(lambda zone: f"{zone[1]}{int(zone[2]):02}{zone[3] or '00'}", text)


def _day_first_order(times: NDArray[Any], sample: NDArray[np.float64]) -> list[NDArray[np.number]]:
    """Return sort keys for numbers that could all be day-first dates, such as 28.03 or 28032024, or else nothing."""
    month = (sample % 1 * 100).round(6)
    if ((sample >= 1) & (sample < 32) & np.isin(month, range(1, 13))).all():
        return [np.round(times % 1 * 100) * 100 + times // 1]
    if ((sample >= 1_010_000) & (sample < 31_130_000) & (abs(sample % 10_000 - 2000) < 100)).all():
        return [times % 10_000 * 10**8 + times // 10_000 % 100 * 100 + times // 10**6]
    return []
