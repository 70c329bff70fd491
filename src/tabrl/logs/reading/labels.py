"""Parsing of cells as the labels of states, actions and episodes."""

import re
import unicodedata
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from ..categorical import Categorical, factorize, factorize_pairs, union_categories
from ..parsing import normalise_label, strip_cell
from .table import Column, InputTable

_WORDS = re.compile(r"[^\W\d_]{3,}([ _][^\W\d_]+)*")
_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}


def read_labels(table: InputTable, role: str, column: Column, like: Categorical | None = None) -> Categorical:
    """Parse a column of labels.

    Text is converted to integers and booleans only if the column holds no other text. If `like` is given, that column
    decides instead.
    """
    distinct, codes = factorize(column.parsed)
    numbers = (
        distinct.tolist() if distinct.dtype.kind != "f" else [int(x) if x % 1 == 0 else x for x in distinct.tolist()]
    )
    texts = [strip_cell(cell) for cell in column.raw.values]
    if not _SPREADSHEET_ERRORS.isdisjoint(texts):
        broken = column.where(lambda cell: strip_cell(cell) in _SPREADSHEET_ERRORS)
        table.require(~broken, role, column, "is a spreadsheet's error. Mend the formula, or remove the episode.")
    written = numbers + texts
    values = written if table.typed else numbers + list(map(normalise_label, texts))
    if not any(isinstance(value, str) for value in (values if like is None else like.values)):
        values = values if like is None else numbers + list(map(normalise_label, texts))
    elif not table.typed or like is not None:
        pairs = zip(written, values, strict=True)
        values = [cell if type(value) is bool else str(value) if type(value) is int else value for cell, value in pairs]
    return Categorical(values, column.merge(codes, column.raw.codes + np.int32(len(numbers))))


def read_groups(table: InputTable, role: str, columns: Sequence[Column]) -> NDArray[np.int32]:
    """Return each row's group number. Rows are in one group if they agree in all of `columns`."""
    keys = (union_categories([read_labels(table, role, c)])[1][0] if c.is_raw.any() else c.parsed for c in columns)
    return reduce(lambda first, second: factorize_pairs(first, second)[2], (factorize(key)[1] for key in keys))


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
