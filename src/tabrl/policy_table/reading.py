"""`read_policy`."""

import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from ..core import files
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..logs.parsing import normalise_label, strip_cell
from ..logs.reading import cells
from ..logs.reading.formats import open_table
from ..logs.reading.header import ColumnSpec, Header
from ..logs.reading.table import Column, InputTable, Mask
from ..offline.provenance import TrainingRecord
from .cell_format import parse_label
from .multi_column import MultiColumnPolicy


class PolicyTable(dict[Any, dict[Any, float]]):
    """`{state: {action: probability}}`, and the log that trained it if the file says."""

    training: TrainingRecord | None = None


class _PolicyColumns(ColumnSpec):
    def find_header[Location](
        self, source: str, rows: Iterable[tuple[Location, Sequence[object]]]
    ) -> tuple[Location, Header]:
        """In a header that ends as `write_policy` ends it, the rest are the state's parts, whatever their names."""
        rows = list(rows)
        for location, row in rows:
            titles = [str(cell).strip() for cell in row]
            if titles[-3:] == ["action", "value", "visits"]:
                return location, Header(titles, {titles[at]: [at] for at in range(len(titles))[-3:]})
        return super().find_header(source, rows)


def read_policy(
    path: files.PathLike, layout: Layout | None = None, *, all_states: bool = False
) -> PolicyTable | MultiColumnPolicy:
    """Read a policy from columns of state, action and, optionally, probability. The state may span several columns.

    A cell such as 1.5 may be a number or text. If `layout` is given, it is whichever of those the layout has.
    `all_states` says that the layout lists every state, as a task's does, so that a row with an unknown state is an
    error.

    Returns:
        A policy, which any function that takes one accepts.

    Raises:
        TabrlError: if the file is missing, or cannot be read as a policy.
    """
    names = ["state", "action", "probability", "learned_from", "value", "visits"]
    with open_table(path, _PolicyColumns(dict.fromkeys(names), ("action",))) as table:
        roles = dict(table.header.columns)
        table.record_name = "the row"
        notes = [at for role in ("value", "visits") for at in roles.pop(role, [])]
        parts = [at for at, title in enumerate(table.header.titles) if title and at not in (*notes, *roles["action"])]
        # With counts and no column of states, "probability" is the name of a state's part.
        by_pair = "probability" in roles and ("state" in roles or "visits" not in table.header.columns)
        if not by_pair and parts and (notes or "state" not in roles):
            return _read_multi_column(table, parts, layout.states if layout and all_states else None)
        if "state" not in roles:
            raise TabrlError(f'{table.name} has no column for the state. Name one "state".')
        fetched = table.fetch([(at, "number" if role == "probability" else "text") for role, (at,) in roles.items()])
    columns = dict(zip(roles, fetched, strict=True))
    filled = ~(columns["state"].blank & columns["action"].blank)
    if not filled.any():
        raise TabrlError(f"{table.name} has no rows below its header.")
    states = _labels(table, "state", columns["state"], filled, layout.states if layout else None)
    actions = _labels(table, "action", columns["action"], filled, layout.actions if layout else None)
    probabilities = np.ones(len(filled))
    if "probability" in columns:
        probabilities = cells.read_numbers(table, "probability", columns["probability"], filled)
        table.require(
            ((probabilities >= 0) & (probabilities <= 1)) | ~filled,
            "probability",
            columns["probability"],
            "is not from 0 to 1.",
        )

    policy = PolicyTable()
    for row in np.flatnonzero(filled).tolist():
        options = policy.setdefault(states[row], {})
        if actions[row] in options:
            raise table.error(row, f"state {states[row]!r} and action {actions[row]!r} are listed twice.")
        if options and "probability" not in columns:
            raise table.error(row, f"state {states[row]!r} has a second action. Keep one, or add a probability column.")
        options[actions[row]] = float(probabilities[row])
    if "learned_from" in columns and not (blank := columns["learned_from"].blank).all():
        row = int(np.argmin(blank))
        try:
            policy.training = TrainingRecord.from_text(str(columns["learned_from"].cell(row)))
        except KeyError, TypeError, ValueError:
            raise table.error(row, "learned_from is not as tabrl wrote it. Restore it, or remove the column.") from None
    return policy


def _read_multi_column(table: InputTable, positions: list[int], states: Labels | None) -> MultiColumnPolicy:
    roles = {role: at for role, (at,) in table.header.columns.items() if role in ("action", "value", "visits")}
    fetched = table.fetch([(at, "text") for at in (*positions, *roles.values())])
    parts = fetched[: len(positions)]
    others = dict(zip(roles, fetched[len(positions) :], strict=True))
    filled = ~np.logical_and.reduce([column.blank for column in (*parts, others["action"])])
    if not len(rows := np.flatnonzero(filled).tolist()):
        raise TabrlError(f"{table.name} has no rows below its header.")
    actions = _labels(table, "action", others["action"], filled, None)
    policy = MultiColumnPolicy(
        table.name,
        [(column.title, column.raw.apply(strip_cell, object)[rows].tolist()) for column in parts],
        [actions[row] for row in rows],
        decimal=table.decimal or cells.infer_decimal_mark(cell for column in fetched for cell in column.raw.values),
        was_learned="visits" in others and not others["visits"].blank.all(),
    )
    if states is not None and policy.was_learned and None in (used := set(map(policy.row_of, states))):
        for at, row in enumerate(rows):
            if at not in used:
                raise table.error(row, f"this is not a state of the task. Those look like {states[0]!r}.")
    return policy


def _labels(table: InputTable, role: str, column: Column, filled: Mask, known: Labels | None) -> list[Hashable]:
    table.require(~(column.blank & filled), role, column)

    def resolve(cell: str) -> Hashable:
        readings = (
            parse_label(cell),
            parse_label(unicodedata.normalize("NFC", cell)),
            str(normalise_label(cell)),
            strip_cell(cell),
        )
        return next((label for label in readings if known is not None and known.find(label) >= 0), readings[0])

    labels = [resolve(str(cell)) for cell in column.raw.values]
    return [labels[code] for code in column.raw.codes.tolist()]
