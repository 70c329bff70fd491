"""Detection of a footer: totals and notes below a table's data."""

import re

import numpy as np

from .cells import parse_numbers
from .table import Column, InputTable

MAX_FOOTER_ROWS = 30
_TOTAL = re.compile(r"((grand|sub).?)?(total[es]?|sum|summe|gesamt|average|avg|mean|median|count)( ?\(.*\))?:?", re.I)
_SENTENCE = re.compile(r".*[^\W\d]{2}.*[ :].*\w.*", re.S)


def count_data_rows(table: InputTable, columns: dict[str, list[Column]]) -> int:
    """Return the number of rows above the footer."""
    everything = [column for found in columns.values() for column in found]
    n = size = len(everything[0].is_raw)
    for row in range(size - 1, max(size - 1 - MAX_FOOTER_ROWS, 0), -1):
        filled = [(column, str(column.cell(row)).strip()) for column in everything if not column.blank[row]]
        patterns = [_TOTAL, _SENTENCE] if len(filled) == 1 else [_TOTAL]
        named = any(
            pattern.fullmatch(text) and _is_blank_or_unique(column, row)
            for column, text in filled
            for pattern in patterns
        )
        if (named and _is_blank_or_unique(columns["action"][0], row)) or _is_total_row(table, columns, row):
            n = row
        elif filled:
            break
    return n


def _is_blank_or_unique(column: Column, row: int) -> bool:
    """Whether the cell is blank, or its value occurs nowhere else in the column."""
    cells, at = (column.raw.codes, column.is_raw) if column.is_raw[row] else (column.parsed, ~column.is_raw)
    return column.blank[row] or np.count_nonzero(cells == cells[np.count_nonzero(at[:row])]) == 1


def _is_total_row(table: InputTable, columns: dict[str, list[Column]], row: int) -> bool:
    """Whether the row holds the sum of the rewards above it, and for its labels only blanks, counts or "All"."""
    labels = [column for role in ("state", "action") for column in columns.get(role, ())]
    if not all(c.blank[row] or (str(c.cell(row)) in (str(row), "All") and _is_blank_or_unique(c, row)) for c in labels):
        return False
    amounts = parse_numbers(table, (columns.get("reward") or columns["cost"])[0])
    return bool(row > 2 and amounts[row] and np.isclose(np.nansum(amounts[:row]), amounts[row], rtol=1e-6, atol=0))
