"""Parsing of cells as the labels of states, actions and episodes."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from ...core import checks
from ...core.bins import Bins, bin_edges, bin_names
from ...core.errors import TabrlError
from ..categorical import Categorical, factorize, factorize_pairs, union_categories
from ..parsing import normalise_label, strip_cell
from .cells import infer_decimal_mark, parse_number
from .table import Column, InputTable

type BinSpec = int | Sequence[float] | Mapping[str, int | Sequence[float]] | Bins

_WORDS = re.compile(r"[^\W\d_]{3,}([ _][^\W\d_]+)*")
_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
MIN_ROWS_FOR_CHECK = 30  # in fewer rows, even a discrete column may have no repeats
MAX_DISTINCT_SHARE = 0.8


def read_labels(table: InputTable, role: str, column: Column, like: Categorical | None = None) -> Categorical:
    """Parse a column of labels.

    Text is converted to integers and booleans only if the column holds no other text. If `like` is given, that column
    decides instead.
    """
    integers, codes = factorize(column.parsed)
    texts = [strip_cell(cell) for cell in column.raw.values]
    if not _SPREADSHEET_ERRORS.isdisjoint(texts):
        broken = column.where(lambda cell: strip_cell(cell) in _SPREADSHEET_ERRORS)
        table.require(~broken, role, column, "is a spreadsheet's error. Mend the formula, or remove the episode.")
    written = integers.tolist() + texts
    values = written if table.typed else integers.tolist() + list(map(normalise_label, texts))
    if not any(isinstance(value, str) for value in (values if like is None else like.values)):
        values = values if like is None else integers.tolist() + list(map(normalise_label, texts))
    elif not table.typed or like is not None:
        pairs = zip(written, values, strict=True)
        values = [cell if type(value) is bool else str(value) if type(value) is int else value for cell, value in pairs]
    return Categorical(values, column.merge(codes, column.raw.codes + np.int32(len(integers))))


def read_groups(table: InputTable, role: str, columns: Sequence[Column]) -> NDArray[np.int32]:
    """Return each row's group number. Rows are in one group if they agree in all of `columns`."""
    keys = (union_categories([read_labels(table, role, c)])[1][0] if c.is_raw.any() else c.parsed for c in columns)
    return reduce(lambda first, second: factorize_pairs(first, second)[2], (factorize(key)[1] for key in keys))


def read_states(
    table: InputTable, sides: list[list[Column]], bins: BinSpec | None, exact: bool, notes: list[str]
) -> list[Categorical]:
    """Parse and bin the states. `sides` holds the state's columns, then those of the next state if there are any."""
    titles = [column.title for column in sides[0]]
    parts = []
    if isinstance(bins, Mapping) and (unknown := [title for title in bins if title not in titles]):
        raise TabrlError(f"bins names {unknown[0]!r}, and the state's columns are {', '.join(map(repr, titles))}.")
    for at, (column, *next_columns) in enumerate(zip(*sides, strict=True)):
        current = read_labels(table, "state", column)
        part = [current, *(read_labels(table, "next state", other, current) for other in next_columns)]
        bin_spec = bins.get(column.title) if isinstance(bins, Mapping) else bins
        if isinstance(bins, Bins):
            bin_spec = bins.edges.get(at) if _holds_numbers(table, current) else None
        elif np.isscalar(bins) and (
            len(current.values) <= checks.count("bins", bins, 2) or not _holds_numbers(table, current)
        ):
            bin_spec = None
        if bin_spec is not None:
            part = _binned(table, column, part, bin_spec, notes)
        elif not exact:
            _check_discrete(table, column, current, notes)
            check_near_duplicates(table, "state", column, current)
        parts.append(part)
    return [Categorical.from_columns(each) for each in zip(*parts, strict=True)]


def check_near_duplicates(table: InputTable, role: str, column: Column, labels: Categorical) -> None:
    """Reject labels that differ only in case or a final full stop, which would split one label's data in two."""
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


def _check_discrete(table: InputTable, column: Column, labels: Categorical, notes: list[str]) -> None:
    """Reject a column of fractions that are nearly all distinct. Add a note if other values are nearly all distinct."""
    if len(labels) < MIN_ROWS_FOR_CHECK or len(labels.values) <= MAX_DISTINCT_SHARE * len(labels):
        return
    finding = f'nearly every value in column "{column.title}" is new ({len(labels.values):,} in {len(labels):,} rows)'
    if np.mean(_labels_as_numbers(table, labels.values[:1000]) % 1 > 0) >= 0.5:
        raise TabrlError(
            f"{table.name}: {finding}, so it is a continuous measurement, and a table can learn nothing from it. "
            f'Group it with bins=10 or bins={{"{column.title}": [edges]}}, or keep every value with exact_labels=True.'
        )
    notes.append(f"{finding}: if it is a continuous measurement, group it with bins=")


def _binned(
    table: InputTable, column: Column, labels: list[Categorical], bins: object, notes: list[str]
) -> list[Categorical]:
    """Bin a state column, and its next-state column if there is one, at the same edges."""
    measured = [_labels_as_numbers(table, coded.values) for coded in labels]
    current = measured[0][labels[0].codes]
    table.require(~np.isnan(current) | column.blank, "state", column, "is not a number, so it has no bin.")
    edges = bin_edges(bins, current)
    names = bin_names(edges)
    binned = []
    for coded, values in zip(labels, measured, strict=True):
        found = zip(coded.values, np.isnan(values).tolist(), np.searchsorted(edges, values, "right"), strict=True)
        binned.append(Categorical([label if is_word else names[at] for label, is_word, at in found], coded.codes))
    notes.append(f'column "{column.title}" is cut at {", ".join(f"{edge:.15g}" for edge in edges)}')
    return binned


def _holds_numbers(table: InputTable, labels: Categorical) -> bool:
    return bool(np.isnan(_labels_as_numbers(table, labels.values[:1000])).mean() < 0.5)


def _labels_as_numbers(table: InputTable, values: Sequence[object]) -> NDArray[np.float64]:
    decimal = infer_decimal_mark(values) or table.decimal
    return np.array([parse_number(value, decimal) for value in values])
