"""What a cell means as the name of a state, an action or an episode."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import checks
from ...core.bins import Bins, bin_edges, bin_names
from ...core.errors import TabrlError
from ..categorical import Coded, crossed, distinct, shared_labels
from ..spelling import tidy, trimmed
from .cells import decimal_mark, number
from .table import Cells, InputTable

_WORDS = re.compile(r"[^\W\d_]{3,}([ _][^\W\d_]+)*")
_ERRORS = {"#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
FEWEST_TO_JUDGE = 30  # in fewer rows, any column may be all new
NEARLY_ALL = 0.8


def read_labels(table: InputTable, role: str, column: Cells, like: Coded | None = None) -> Coded:
    """Numbers and flags are read from text only if the column (or the one that it is `like`) holds no other text."""
    wholes, codes = distinct(column.plain)
    texts = [trimmed(cell) for cell in column.odd.values]
    if not _ERRORS.isdisjoint(texts):
        broken = column.where(lambda cell: trimmed(cell) in _ERRORS)
        table.require(~broken, role, column, "is a spreadsheet's error. Mend the formula, or remove the episode.")
    written = wholes.tolist() + texts
    values = written if table.typed else wholes.tolist() + list(map(tidy, texts))
    if not any(isinstance(value, str) for value in (values if like is None else like.values)):
        values = values if like is None else wholes.tolist() + list(map(tidy, texts))
    elif not table.typed or like is not None:
        pairs = zip(written, values, strict=True)
        values = [cell if type(value) is bool else str(value) if type(value) is int else value for cell, value in pairs]
    return Coded(values, column.merged(codes, column.odd.codes + np.int32(len(wholes))))


def read_groups(table: InputTable, role: str, columns: Sequence[Cells]) -> NDArray[np.int32]:
    """Each row's rank among the distinct labels, or tuples of them."""
    keys = (shared_labels([read_labels(table, role, c)])[1][0] if c.is_odd.any() else c.plain for c in columns)
    return reduce(lambda first, second: crossed(first, second)[2], (distinct(key)[1] for key in keys))


def read_states(table: InputTable, sides: list[list[Cells]], bins: Any, exact: bool, notes: list[str]) -> list[Coded]:
    """From the columns of the state, and of the next state if there is one."""
    titles = [column.title for column in sides[0]]
    parts = []
    if isinstance(bins, Mapping) and (unknown := [title for title in bins if title not in titles]):
        raise TabrlError(f"bins names {unknown[0]!r}, and the state's columns are {', '.join(map(repr, titles))}.")
    for at, (column, *twin) in enumerate(zip(*sides, strict=True)):
        now = read_labels(table, "state", column)
        part = [now, *(read_labels(table, "next state", other, now) for other in twin)]
        cuts = bins.get(column.title) if isinstance(bins, Mapping) else bins
        if isinstance(bins, Bins):
            cuts = bins.edges.get(at) if _holds_numbers(table, now) else None
        elif np.isscalar(bins) and (len(now.values) <= checks.count("bins", bins, 2) or not _holds_numbers(table, now)):
            cuts = None
        if cuts is not None:
            part = _binned(table, column, part, cuts, notes)
        elif not exact:
            _check_continuity(table, column, now, notes)
            refuse_lookalikes(table, "state", column, now)
        parts.append(part)
    return [Coded.combined(each) for each in zip(*parts, strict=True)]


def refuse_lookalikes(table: InputTable, role: str, column: Cells, labels: Coded) -> None:
    """Stop at a word that is written in two ways, which would split its evidence between two labels."""
    spellings: dict[str, str] = {}
    for code, label in enumerate(labels.values):
        if not isinstance(label, str):
            continue
        word = unicodedata.normalize("NFKC", label).removesuffix(".")
        if _WORDS.fullmatch(word) and word in (word.lower(), word.upper(), word.title(), word.capitalize()):
            other = spellings.setdefault(word.lower(), label)
            if other != label:
                rows = labels.codes == code, labels.codes == labels.values.index(other)
                rare, usual = (rows[0], other) if rows[0].sum() <= rows[1].sum() else (rows[1], label)
                advice = f'looks like "{usual}". Spell them alike, or give exact_labels=True if they differ.'
                table.require(~rare, role, column, advice)


def _check_continuity(table: InputTable, column: Cells, labels: Coded, notes: list[str]) -> None:
    """Refuse a column of fractions in which nearly every value is new, and remark on any other such column."""
    if len(labels) < FEWEST_TO_JUDGE or len(labels.values) <= NEARLY_ALL * len(labels):
        return
    finding = f'nearly every value in column "{column.title}" is new ({len(labels.values):,} in {len(labels):,} rows)'
    if np.mean(_as_numbers(table, labels.values[:1000]) % 1 > 0) >= 0.5:
        raise TabrlError(
            f"{table.name}: {finding}, so it is a continuous measurement, and a table can learn nothing from it. "
            f'Group it with bins=10 or bins={{"{column.title}": [edges]}}, or keep every value with exact_labels=True.'
        )
    notes.append(f"{finding}: if it is a continuous measurement, group it with bins=")


def _binned(table: InputTable, column: Cells, labels: list[Coded], bins: Any, notes: list[str]) -> list[Coded]:
    """A state column and its next-state twin, cut at the same edges."""
    measured = [_as_numbers(table, coded.values) for coded in labels]
    now = measured[0][labels[0].codes]
    table.require(~np.isnan(now) | column.blank, "state", column, "is not a number, so it has no bin.")
    edges = bin_edges(bins, now)
    names = bin_names(edges)
    cut = []
    for coded, values in zip(labels, measured, strict=True):
        found = zip(coded.values, np.isnan(values).tolist(), np.searchsorted(edges, values, "right"), strict=True)
        cut.append(Coded([label if is_word else names[at] for label, is_word, at in found], coded.codes))
    notes.append(f'column "{column.title}" is cut at {", ".join(f"{edge:.15g}" for edge in edges)}')
    return cut


def _holds_numbers(table: InputTable, labels: Coded) -> bool:
    return np.isnan(_as_numbers(table, labels.values[:1000])).mean() < 0.5


def _as_numbers(table: InputTable, values: list[Any]) -> NDArray[np.float64]:
    decimal = decimal_mark(values) or table.decimal
    return np.array([number(value, decimal) for value in values])
