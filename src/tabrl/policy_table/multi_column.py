"""A policy read from a table that has one column for each component of the state."""

import functools
import math
import numbers
import re
import unicodedata
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.errors import TabrlError
from ..core.layout import Labels
from ..core.policies import Choice, Policy
from ..core.records import column_names, parts_of
from ..logs.reading import cells
from ..logs.reading.header import normalise_title
from .cell_format import format_label, parse_label

type StateKey = tuple[Hashable, ...]


_NUMBERED_PART = re.compile(r"state(_\d+)*")


class KeySchema(NamedTuple):
    """The columns that hold a state's components, and which of the components are numbers."""

    columns: tuple[int, ...]
    numeric: tuple[bool, ...]
    absent: tuple[int, ...]  # the columns of components that only other states have


class RowIndex(NamedTuple):
    exact: dict[StateKey, int]
    folded: dict[StateKey, list[int]]  # by the key without letter case


class MultiColumnPolicy(Policy):
    """Columns are matched to a state's components by title where possible, and otherwise by order.

    Cells are parsed according to the state being looked up: 1.50 is a number only if that component is one. A table
    that `was_learned` lists only the visited states, so a malformed cell raises an error rather than looking like an
    unvisited state. A label in another letter case matches if nothing matches exactly.
    """

    def __init__(
        self,
        file: str,
        columns: list[tuple[str, list[str | None]]],
        actions: list[Hashable],
        decimal: str | None,
        was_learned: bool,
    ) -> None:
        self._definition = columns, actions
        self.file = file
        self.actions = actions
        self.decimal = decimal
        self.was_learned = was_learned
        self.titles = [title for title, _ in columns]
        self.columns = [column for _, column in columns]
        self._orders: dict[tuple[str, ...], tuple[tuple[int, ...], tuple[int, ...]]] = {}
        self._indexes: dict[KeySchema, RowIndex] = {}

    def choice(self, state: Hashable, legal: Sequence[Hashable]) -> Choice:
        row = self.row_of(state)
        if (action := legal[0] if row is None else self.actions[row]) not in legal:  # an object, or text such as 1.5
            exact = (one for one in legal if _round_tripped(one) == action)
            folded = (one for one in legal if _folded(_round_tripped(one)) == _folded(action))
            action = next(exact, next(folded, action))
        return {action: 1.0}

    def definition(self) -> object:
        return self._definition

    def n_listed(self) -> int:
        return len(self.actions)

    def listed_actions(self, example: object, actions: Labels) -> tuple[Sequence[Any], NDArray[np.int64]]:
        rows = self._key_and_index(example)[1].exact
        states = [key[0] for key in rows] if isinstance(example, numbers.Real) else list(rows)
        return states, np.array([actions.find(self.actions[row]) for row in rows.values()], np.int64)

    def row_of(self, state: Hashable) -> int | None:
        """Return the state's row, or None if the learner never visited it."""
        key, index = self._key_and_index(state)
        if key in index.exact:
            return index.exact[key]
        if len(rows := index.folded.get(tuple(map(_folded, key)), [])) == 1:
            return rows[0]
        if not (self.was_learned and index.exact):
            raise self.no_action(state)
        return None

    def _key_and_index(self, state: Hashable) -> tuple[StateKey, RowIndex]:
        named = [(name, _round_tripped(part)) for name, part in parts_of(state)]
        names = tuple(name for name, _ in named)
        key = tuple(part for _, part in named)
        if names not in self._orders:
            self._orders[names] = self._find_columns(state)
        columns, absent = self._orders[names]
        schema = KeySchema(columns, tuple(isinstance(part, numbers.Real) for part in key), absent)
        if schema not in self._indexes:
            self._indexes[schema] = self._build_index(schema)
        return key, self._indexes[schema]

    def _find_columns(self, state: Hashable) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the columns of the state's components, and those that must be blank in its row."""
        titles = list(map(normalise_title, self.titles))
        numbered = [at for at, title in enumerate(self.titles) if _NUMBERED_PART.fullmatch(title)]
        could_have_time = isinstance(state, tuple) and len(state) == 2
        for horizon in (1, None) if could_have_time else (None,):
            own = column_names([state], horizon) or []
            if len(numbered) == len(titles) and set(own) <= set(self.titles):
                columns = tuple(map(self.titles.index, own))
                return columns, tuple(at for at in numbered if at not in columns)
            names = list(map(normalise_title, own))
            is_plain = names == ["state"]  # a column called "state" may be one of several components
            if not is_plain and all(titles.count(name) == names.count(name) == 1 for name in names):
                columns = tuple(map(titles.index, names))
                return columns, tuple(at for at in numbered if at not in columns and set(numbered) & set(columns))
        return tuple(range(len(titles))), ()

    def _build_index(self, schema: KeySchema) -> RowIndex:
        """Map states to rows, for the rows whose number and types of components match `schema`."""
        rows: dict[StateKey, list[tuple[int, int]]] = {}
        parse = functools.cache(self._parse_cell)
        is_number = functools.cache(lambda part: isinstance(part, numbers.Real))
        others = [column for at, column in enumerate(self.columns) if at not in schema.columns]
        for row in range(len(self.actions)):
            written = [self.columns[at][row] for at in schema.columns]
            if len(written) != len(schema.numeric):
                written = [cell for cell in written if cell is not None]
            if len(written) != len(schema.numeric) or any(self.columns[at][row] for at in schema.absent):
                continue
            key = tuple(map(parse, written, schema.numeric, strict=True))
            if tuple(map(is_number, key)) == schema.numeric:
                # A blank may be None, as pandas writes it, or a component that another state lacks.
                doubts = written.count(None) + self.was_learned * any(column[row] for column in others)
                rows.setdefault(key, []).append((doubts, row))
        index = RowIndex({}, {})
        for key, found in rows.items():
            (doubts, row), *rest = sorted(found)
            if rest and rest[0][0] == doubts:
                raise TabrlError(f"{self.file}: state {key!r} has a second action. Keep one.")
            index.exact[key] = row
            index.folded.setdefault(tuple(map(_folded, key)), []).append(row)
        return index

    def _parse_cell(self, cell: str | None, numeric: bool) -> Hashable:
        if cell is None:
            return None
        label = parse_label(cell)
        if not numeric or isinstance(label, int) or (isinstance(label, float) and self.decimal != ","):
            return label
        if math.isfinite(number := cells.parse_number(cell, self.decimal)):
            return number
        if isinstance(label, str) and format_label(label) != cell.strip():  # `write_policy` would have quoted this text
            raise TabrlError(
                f'{self.file}: "{cell.strip()[:80]}" is not plainly one number, and the state has one there.'
            )
        return label


def _round_tripped(label: Hashable) -> Hashable:
    """Return the label as it would compare after being written to a table and read back."""
    return label if type(label) in (int, float) else parse_label(format_label(label))


def _folded(label: Hashable) -> Hashable:
    return unicodedata.normalize("NFC", label).casefold() if isinstance(label, str) else label
