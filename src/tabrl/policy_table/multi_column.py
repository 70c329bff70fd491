"""A policy read from a table that has one column for each component of the state."""

import math
import numbers
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ..core.errors import TabrlError
from ..core.policies import Choice, Policy
from ..core.records import column_names, parts_of
from ..logs.reading import cells
from ..logs.reading.header import normalise_title
from .cell_format import format_label, parse_label

type StateKey = tuple[Hashable, ...]


class KeySchema(NamedTuple):
    """The columns that hold a state's components, and which of the components are numbers."""

    columns: tuple[int, ...]
    numeric: tuple[bool, ...]


class MultiColumnPolicy(Policy):
    """Columns are matched to a state's components by title where possible, and otherwise by order.

    Cells are parsed according to the state being looked up: 1.50 is a number only if that component is one. A table
    that `was_learned` lists only the visited states, so a malformed cell raises an error rather than looking like an
    unvisited state.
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
        self._orders: dict[tuple[str, ...], tuple[int, ...]] = {}
        self._indexes: dict[KeySchema, dict[StateKey, int]] = {}

    def choice(self, state: Hashable, legal: Sequence[Hashable]) -> Choice:
        row = self.row_of(state)
        if (action := legal[0] if row is None else self.actions[row]) not in legal:  # an object, or text such as 1.5
            action = next((one for one in legal if _round_tripped(one) == _casefolded(action)), action)
        return {action: 1.0}

    def definition(self) -> object:
        return self._definition

    def row_of(self, state: Hashable) -> int | None:
        """Return the state's row, or None if the learner never visited it."""
        named = [(name, _round_tripped(part)) for name, part in parts_of(state) if part is not None]
        names = tuple(name for name, _ in named)
        key = tuple(part for _, part in named)
        if names not in self._orders:
            self._orders[names] = self._column_order(state)
        schema = KeySchema(self._orders[names], tuple(isinstance(part, numbers.Real) for part in key))
        if schema not in self._indexes:
            self._indexes[schema] = self._build_index(schema)
        if key not in (index := self._indexes[schema]) and not (self.was_learned and index):
            raise self.no_action(state)
        return index.get(key)

    def _column_order(self, state: Hashable) -> tuple[int, ...]:
        titles = list(map(normalise_title, self.titles))
        could_have_time = isinstance(state, tuple) and len(state) == 2
        for horizon in (1, None) if could_have_time else (None,):
            names = list(map(normalise_title, column_names([state], horizon) or ()))
            is_plain = names == ["state"]  # a column called "state" may be one of several components
            if not is_plain and all(titles.count(name) == names.count(name) == 1 for name in names):
                return tuple(map(titles.index, names))
        return tuple(range(len(titles)))

    def _build_index(self, schema: KeySchema) -> dict[StateKey, int]:
        """Map states to rows, for the rows whose number and types of components match `schema`."""
        index: dict[StateKey, int] = {}
        meanings: dict[tuple[str, bool], Hashable] = {}
        for row, written in enumerate(zip(*(self.columns[at] for at in schema.columns), strict=True)):
            if len(filled := [cell for cell in written if cell is not None]) != len(schema.numeric):
                continue
            read = list(zip(filled, schema.numeric, strict=True))
            meanings |= {one: self._parse_cell(*one) for one in read if one not in meanings}
            key = tuple(map(meanings.get, read))
            if (
                tuple(isinstance(part, numbers.Real) for part in key) == schema.numeric
                and index.setdefault(key, row) != row
            ):
                raise TabrlError(f"{self.file}: state {key!r} has a second action. Keep one.")
        return index

    def _parse_cell(self, cell: str, numeric: bool) -> Hashable:
        label = parse_label(cell)
        if not numeric or isinstance(label, int) or (isinstance(label, float) and self.decimal != ","):
            return _casefolded(label)
        if math.isfinite(number := cells.parse_number(cell, self.decimal)):
            return number
        if isinstance(label, str) and format_label(label) != cell.strip():  # `write_policy` would have quoted this text
            raise TabrlError(
                f'{self.file}: "{cell.strip()[:80]}" is not plainly one number, and the state has one there.'
            )
        return _casefolded(label)


def _round_tripped(label: Hashable) -> Hashable:
    """Return the label as it would compare after being written to a table and read back."""
    return label if type(label) in (int, float) else _casefolded(parse_label(format_label(label)))


def _casefolded(label: Hashable) -> Hashable:
    return label.casefold() if isinstance(label, str) else label
