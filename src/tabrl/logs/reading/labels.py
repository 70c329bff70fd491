"""What a cell means as the name of a state, an action or an episode."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import checks
from ...core.errors import TabrlError
from ..coding import Coded, distinct, shared_labels
from .cells import decimal_mark, number
from .table import Column, Table

_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,99})(\.0)?")
_WORDS = re.compile(r"[^\W\d_]{3,}([ _][^\W\d_]+)*")
FEWEST_TO_JUDGE = 30  # in fewer rows, any column may be all new
NEARLY_ALL = 0.8


def tidy(cell: Any) -> Any:
    """Text trimmed, with plain whole numbers as ints. `3.0` is 3, as pandas writes it in a column with gaps."""
    if not isinstance(cell, str):
        return cell
    text = unicodedata.normalize("NFC", cell.strip())
    whole = _WHOLE.fullmatch(text)
    return int(whole[1]) if whole else text or None


def read_labels(column: Column, like: Coded | None = None) -> Coded:
    """Whole numbers stay ints only if the column (or the one that it is `like`) holds no other text."""
    plain, codes = distinct(column.plain)
    values = plain.tolist() + [tidy(cell) for cell in column.odd.values]
    written = values if like is None else like.values
    if any(isinstance(value, str) for value in written):
        values = [str(value) if type(value) is int else value for value in values]
    return Coded(values, column.merged(codes, column.odd.codes + np.int32(len(plain))))


def read_groups(column: Column) -> NDArray[np.int32]:
    """Each row's rank among the distinct labels, or -1 where it is blank."""
    if not column.is_odd.any():
        return distinct(column.plain)[1]
    return shared_labels([read_labels(column)])[1][0]


def combined(parts: Sequence[Coded]) -> Coded:
    """Several columns as one of tuples, empty where any part is."""
    whole = parts[0] if len(parts) == 1 else Coded([(value,) for value in parts[0].values], parts[0].codes)
    for part in parts[1:]:
        width = len(part.values)
        keys, codes = distinct(whole.codes.astype(np.int64) * width + part.codes)
        whole = Coded([(*whole.values[key // width], part.values[key % width]) for key in keys.tolist()], codes)
    return whole if len(parts) == 1 else Coded([None if None in v else v for v in whole.values], whole.codes)


def refuse_lookalikes(table: Table, role: str, column: Column, labels: Coded) -> None:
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


def continuity_note(table: Table, column: Column, labels: Coded) -> str | None:
    """Refuse a column of fractions in which nearly every value is new, and remark on any other such column."""
    if len(labels) < FEWEST_TO_JUDGE or len(labels.values) <= NEARLY_ALL * len(labels):
        return None
    finding = f'nearly every value in column "{column.title}" is new ({len(labels.values):,} in {len(labels):,} rows)'
    sample = _as_numbers(table, labels.values[:1000])
    if np.mean(sample % 1 > 0) < 0.5:
        return f"{finding}: if it is a continuous measurement, group it with bins="
    raise TabrlError(
        f"{table.name}: {finding}, so it is a continuous measurement, and a table can learn nothing from it. "
        f'Group it with bins=10 or bins={{"{column.title}": [edges]}}, or keep every value with exact_labels=True.'
    )


def binned(table: Table, columns: Sequence[Column], labels: Sequence[Coded], bins: Any) -> tuple[list[Coded], str]:
    """A state column and its next-state twin, cut at the same edges: given, or with equal shares of the rows."""
    measured = [_as_numbers(table, coded.values) for coded in labels]
    unreadable = np.isnan(measured[0])[labels[0].codes] & ~labels[0].is_empty()
    table.require(~unreadable, "state", columns[0], "is not a number, so it has no bin.")
    if np.ndim(bins) == 0:
        shares = np.linspace(0, 1, checks.count("bins", bins, 2, 10**6) + 1)[1:-1]
        edges = np.unique([float(f"{edge:.6g}") for edge in np.nanquantile(measured[0][labels[0].codes], shares)])
    else:
        edges = np.array([checks.number("Each edge in bins", edge) for edge in bins])
        if not len(edges) or (np.diff(edges) <= 0).any():
            raise TabrlError(f"The edges in bins must rise, and {list(bins)!r} does not.")
    written = [f"{edge:.15g}" for edge in edges]
    names = [f"[{low}, {high})" for low, high in pairwise(["-inf", *written, "inf"])]
    cut = []
    for coded, values in zip(labels, measured, strict=True):
        found = zip(coded.values, values.tolist(), np.searchsorted(edges, values, "right").tolist(), strict=True)
        cut.append(Coded([label if math.isnan(value) else names[at] for label, value, at in found], coded.codes))
    return cut, f'column "{columns[0].title}" is cut at {", ".join(written)}'


def is_measurement(table: Table, labels: Coded, bins: int) -> bool:
    """Whether `bins=n` applies: the column holds numbers, and more than n different ones."""
    return len(labels.values) > bins and np.isnan(_as_numbers(table, labels.values[:1000])).mean() < 0.5


def _as_numbers(table: Table, values: list[Any]) -> NDArray[np.float64]:
    decimal = decimal_mark(values) or table.decimal
    return np.array([number(value, decimal) for value in values])
