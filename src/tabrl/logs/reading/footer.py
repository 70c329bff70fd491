"""Totals and notes below a table's data."""

import re

import numpy as np

from .cells import as_numbers
from .table import Cells, InputTable

MOST_ROWS = 30
_TOTAL = re.compile(r"((grand|sub).?)?(total[es]?|sum|summe|gesamt|average|avg|mean|median|count)( ?\(.*\))?:?", re.I)
_SENTENCE = re.compile(r".*[^\W\d]{2}.*[ :].*\w.*", re.S)


def rows_above_foot(table: InputTable, columns: dict[str, list[Cells]]) -> int:
    everything = [column for found in columns.values() for column in found]
    n = size = len(everything[0].is_odd)
    for row in range(size - 1, max(size - 1 - MOST_ROWS, 0), -1):
        filled = [(column, str(column.cell(row)).strip()) for column in everything if not column.blank[row]]
        words = [_TOTAL, _SENTENCE] if len(filled) == 1 else [_TOTAL]
        named = any(word.fullmatch(text) and _is_new(column, row) for column, text in filled for word in words)
        if (named and _is_new(columns["action"][0], row)) or _is_sum(table, columns, row):
            n = row
        elif filled:
            break
    return n


def _is_new(column: Cells, row: int) -> bool:
    cells, at = (column.odd.codes, column.is_odd) if column.is_odd[row] else (column.plain, ~column.is_odd)
    return column.blank[row] or np.count_nonzero(cells == cells[np.count_nonzero(at[:row])]) == 1


def _is_sum(table: InputTable, columns: dict[str, list[Cells]], row: int) -> bool:
    """Whether the row holds the sum of the rewards above it, and for its labels only blanks, counts or "All"."""
    labels = [column for role in ("state", "action") for column in columns.get(role, ())]
    if not all(c.blank[row] or (str(c.cell(row)) in (str(row), "All") and _is_new(c, row)) for c in labels):
        return False
    amounts = as_numbers(table, (columns.get("reward") or columns["cost"])[0])
    return bool(row > 2 and amounts[row] and np.isclose(np.nansum(amounts[:row]), amounts[row], rtol=1e-6, atol=0))
