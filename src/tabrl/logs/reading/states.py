"""The columns of a state: as the labels that a table lists, and as the raw covariates that estimators adjust for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core import checks
from ...core.bins import MISSING, NO_NUMBER, Bins, bin_edges, bin_names
from ...core.codes import Floats
from ...core.errors import TabrlError
from ..categorical import Categorical, factorize_pairs, union_categories
from ..covariates import Covariate
from ..parsing import strip_cell
from .cells import infer_decimal_mark, parse_number
from .labels import check_near_duplicates, read_labels
from .table import MAX_DISCRETE, SAMPLE_ROWS, Column, InputTable, Mask, is_blank

type BinSpec = int | Sequence[float] | Mapping[str, int | Sequence[float]] | Bins

MIN_ROWS_FOR_CHECK = 30  # in fewer rows, even a discrete column may have no repeats
MAX_DISTINCT_SHARE = 0.8
MAX_LISTED = 100_000  # states of a log that has covariates
MAX_FRACTIONS = 20  # different values, above which a column of fractions is a measurement
THIN_STATE = 20  # rows, below which a state's own counts are a poor guide
MAX_THIN_SHARE = 0.02  # of the rows
_CODE = re.compile(r"\s*0\d")


@dataclass(frozen=True)
class States:
    sides: list[Categorical]  # each row's state, then its next state if the table has one
    covariates: list[Covariate]  # none where the labels say all that the columns do
    listed: bool = True  # False if there are too many states for a table, so that all rows share one label

    @classmethod
    def single(cls, n_rows: int, covariates: Sequence[Covariate] = ()) -> States:
        return cls([Categorical.of(np.zeros(n_rows, int))], list(covariates), listed=not covariates)


def read_states(
    table: InputTable, sides: list[list[Column]], filled: Mask, bins: BinSpec | None, exact: bool, bandit: bool
) -> tuple[States, list[str]]:
    """Return the states, and notes. `sides` holds the state's columns, then any of the next state."""
    columns = sides[0]
    edges = _edges(table, columns, bins)
    binned = any(found is not None for found in edges)
    if not (bandit or binned):
        table.require(~np.logical_and.reduce([filled, *(column.blank for column in columns)]), "state", columns[0])
    notes = [
        f'column "{column.title}" is cut at {", ".join(f"{edge:.15g}" for edge in found)}'
        for column, found in zip(columns, edges, strict=True)
        if found is not None
    ]
    covariates = []
    if binned or (bandit and not exact and (len(columns) > 1 or _holds_numbers(table, columns[0]))):
        covariates = [_covariate(table, *pair, filled, exact) for pair in zip(columns, edges, strict=True)]
    missing = [np.isnan(each.values) for each in covariates] or [column.blank for column in columns]
    for column, rows in zip(columns, missing, strict=True):
        if count := np.count_nonzero(rows & filled):
            notes.append(f'column "{column.title}" is missing in {count:,} rows, which counts as a value of its own')
    if covariates and bandit:
        sizes = _state_sizes(covariates)
        if not (binned or _needs_adjusting(covariates, sizes)):
            covariates = []
        elif sizes is None and not isinstance(bins, Bins):
            return States.single(len(filled), covariates), notes

    parts = []
    for found, (column, *next_columns) in zip(edges, zip(*sides, strict=True), strict=True):
        if found is not None:
            parts.append([_binned(table, each, found) for each in (column, *next_columns)])
            continue
        current = read_labels(table, "state", column)
        parts.append([current, *(read_labels(table, "next state", other, current) for other in next_columns)])
        if not exact:
            check_near_duplicates(table, "state", column, current)
            notes += [] if bandit else _check_discrete(table, column, current)
    now, *later = zip(*parts, strict=True)
    states = [_joined(now, ~filled)]
    states += [_joined(part, np.logical_and.reduce([column.blank for column in sides[1]])) for part in later]
    return States(states, covariates), notes


def _joined(parts: Sequence[Categorical], absent: Mask) -> Categorical:
    """Join the parts of a state. A blank part is a value of its own, except in the rows that have no state."""
    if not any(None in part.values for part in parts):
        return Categorical.from_columns(parts)
    whole = Categorical.from_columns(
        [replace(part, values=[MISSING if value is None else value for value in part.values]) for part in parts]
    )
    return Categorical([*whole.values, None], np.where(absent, len(whole.values), whole.codes).astype(np.int32))


def _edges(table: InputTable, columns: list[Column], bins: BinSpec | None) -> list[list[float] | None]:
    """Return the edges at which each column is cut, or None where it is not."""
    titles = [column.title for column in columns]
    if isinstance(bins, Mapping) and (unknown := [title for title in bins if title not in titles]):
        raise TabrlError(f"bins names {unknown[0]!r}, and the state's columns are {', '.join(map(repr, titles))}.")

    def of(at: int, column: Column) -> list[float] | None:
        if isinstance(bins, Bins):
            return bins.edges.get(at) if _holds_numbers(table, column) else None
        spec = bins.get(column.title) if isinstance(bins, Mapping) else bins
        if spec is None or (np.isscalar(bins) and not _holds_numbers(table, column)):
            return None
        numbers = _numbers(table, column)
        if np.isscalar(bins) and len(np.unique(numbers[~np.isnan(numbers)])) <= checks.count("bins", bins, 2):
            return None
        table.require(~_holds_word(column, numbers), "state", column, "is not a number, so it has no bin.")
        return bin_edges(spec, numbers)

    return [of(at, column) for at, column in enumerate(columns)]


def _binned(table: InputTable, column: Column, edges: list[float]) -> Categorical:
    """Replace each number by its bin. A word, such as the name of a terminal state, stays."""
    numbers = _numbers(table, column)
    names = bin_names(edges)
    words = [None if _is_no_number(cell) else strip_cell(cell) for cell in column.raw.values]
    as_word = column.merge(np.full(len(column.parsed), len(words)), column.raw.codes) + len(names)
    codes = np.where(np.isnan(numbers), as_word, np.searchsorted(edges, numbers, "right"))
    return Categorical([*names, *words, None], codes.astype(np.int32)).drop_unused()


def _covariate(table: InputTable, column: Column, edges: list[float] | None, filled: Mask, exact: bool) -> Covariate:
    """Read a column as numbers if it holds them. Flags, codes such as 007, and a few numbers among words are labels."""
    texts = [cell for cell in column.raw.values[:SAMPLE_ROWS] if not _is_no_number(cell)]
    are_labels = any(isinstance(cell, bool) or _CODE.match(str(cell)) or str(cell).strip().isalpha() for cell in texts)
    is_measurement = len(column.raw.values) + len(np.unique(column.parsed[:SAMPLE_ROWS])) > MAX_DISCRETE
    if edges is not None or (_holds_numbers(table, column) and (is_measurement or not are_labels)):
        numbers = _numbers(table, column)
        unreadable = (_holds_word(column, numbers) | np.isinf(numbers)) & filled
        if edges is not None or (numbers % 1 > 0).any(where=~unreadable):
            advice = (
                "is not a finite number, as the rest of its column is. Mend it, or leave it blank if it is unknown."
            )
            table.require(~unreadable, "state", column, advice)
        if edges is not None or not (unreadable.any() or are_labels):
            return Covariate(column.title, numbers, edges=edges)
    labels = read_labels(table, "state", column)
    if not exact:
        check_near_duplicates(table, "state", column, labels)
    levels, (codes,) = union_categories([labels])
    return Covariate(column.title, np.where(codes < 0, np.nan, codes), list(levels))


def _state_sizes(covariates: list[Covariate]) -> Floats | None:
    """Return the number of rows in each state, or None if there are too many states to list."""
    n = len(covariates[0].values)
    most = min(MAX_DISTINCT_SHARE * n, MAX_LISTED) if n >= MIN_ROWS_FOR_CHECK else n
    state = None
    for covariate in covariates:
        state = covariate.bin_codes() if state is None else factorize_pairs(state, covariate.bin_codes())[2]
        sizes = np.bincount(state)
        if np.count_nonzero(sizes) > most:
            return None
    return sizes[sizes > 0].astype(float)


def _needs_adjusting(covariates: list[Covariate], sizes: Floats | None) -> bool:
    """Whether the states are too fine for each to be judged by its own rows.

    A single column of a few numbers is exempt, as one of labels is: it has nothing in common to model.
    """
    n = len(covariates[0].values)
    numeric = [covariate for covariate in covariates if covariate.levels is None]
    if n < MIN_ROWS_FOR_CHECK or (len(covariates) == 1 and not numeric):
        return False
    if any(np.isnan(covariate.values).any() for covariate in numeric):
        return True  # so that a function gets a number in every row
    if any(not each.is_whole and len(np.unique(each.values[:SAMPLE_ROWS])) > MAX_FRACTIONS for each in numeric):
        return True
    if sizes is None:  # Too many to list, but a single column of codes may yet have enough rows for each.
        return len(covariates) > 1 or n < THIN_STATE * (int(numeric[0].codes().max()) + 1)
    is_thin = bool(sizes[sizes < THIN_STATE].sum() > MAX_THIN_SHARE * n)
    return is_thin and (len(covariates) > 1 or len(sizes) > MAX_DISCRETE)


def _check_discrete(table: InputTable, column: Column, labels: Categorical) -> list[str]:
    """Reject a column of fractions that are nearly all distinct. Return a note if other values are."""
    if len(labels) < MIN_ROWS_FOR_CHECK or len(labels.values) <= MAX_DISTINCT_SHARE * len(labels):
        return []
    finding = f'nearly every value in column "{column.title}" is new ({len(labels.values):,} in {len(labels):,} rows)'
    if np.mean(_numbers(table, column.head(SAMPLE_ROWS)) % 1 > 0) >= 0.5:
        raise TabrlError(
            f"{table.name}: {finding}, so it is a continuous measurement, and a table can learn nothing from it. "
            f'Group it with bins=10 or bins={{"{column.title}": [edges]}}, or keep every value with exact_labels=True.'
        )
    return [f"{finding}: if it is a continuous measurement, group it with bins="]


def _is_no_number(cell: object) -> bool:
    """Whether the cell is one of the usual ways to write that a number is missing."""
    return is_blank(cell) or (isinstance(cell, str) and bool(NO_NUMBER.fullmatch(cell.strip())))


def _holds_word(column: Column, numbers: Floats) -> Mask:
    failed = np.isnan(numbers) & column.is_raw
    return failed & ~column.where(_is_no_number) if failed.any() else failed


def _holds_numbers(table: InputTable, column: Column) -> bool:
    """Whether most of the distinct cells are numbers, apart from the missing ones."""
    cells = [cell for cell in column.raw.values[:SAMPLE_ROWS] if not _is_no_number(cell)]
    decimal = infer_decimal_mark(cells) or table.decimal
    n_words = sum(np.isnan(parse_number(cell, decimal)) for cell in cells)
    return bool(2 * n_words < len(cells) + len(np.unique(column.parsed[:SAMPLE_ROWS])))


def _numbers(table: InputTable, column: Column) -> Floats:
    decimal = infer_decimal_mark(column.raw.values) or table.decimal
    return column.read(lambda cell: parse_number(cell, decimal), np.float64)
