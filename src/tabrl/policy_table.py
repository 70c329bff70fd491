"""A policy as a CSV that a person can read and edit, and that reads back as the same policy."""

import csv
import io
import re
from typing import Any

import numpy as np

from .core import files
from .core.errors import TabrlError
from .core.layout import Labels, Layout
from .logs.reading import cells
from .logs.reading.formats import open_table
from .logs.reading.header import Wanted
from .logs.reading.table import Cells, InputTable
from .logs.spelling import literal, tidy, trimmed
from .offline.provenance import Training
from .results.labels import Member, as_saved
from .results.values import Values

# What a spreadsheet leaves alone: it would run =1+1, drop the zeros of 007, and make a date of MAR1.
_STAYS_TEXT = re.compile(
    r"(?!(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d|\.\d)([^\W\d]|[.\[])[^;]*", re.I
)
_CHUNK = 100_000  # rows


class PolicyTable(dict[Any, dict[Any, float]]):
    """`{state: {action: probability}}`, and the log that trained it if the file says."""

    training: Training | None = None


def write_policy(result: Values, path: files.PathLike) -> None:
    """One row per pair: its labels, its probability, and where they are known its value and how often it was seen."""
    layout, probability = result.pair_probabilities()
    states, actions = (np.array(list(map(_spelled, labels)), object) for labels in (layout.states, layout.actions))
    visits = getattr(result, "pair_visits", None)
    columns = {"state": states[layout.state], "action": actions[layout.action], "probability": probability}
    if result.pair_values is None:
        columns["state_value"] = result.v.ravel()[layout.state]
        columns |= {} if visits is None else {"state_visits": visits.ravel()[layout.state]}
    else:
        columns["value"] = result.pair_values.ravel()
        columns |= {} if visits is None else {"visits": visits.ravel()}
    if (training := Training.of(result)) is not None:
        columns["learned_from"] = np.full(layout.n_pairs, "", object)
        columns["learned_from"][0] = training.to_text()
    # Excel needs the byte-order mark to show anything but ASCII, and other programs are better off without it.
    encoding = "utf-8" if all(map(str.isascii, [*states, *actions])) else "utf-8-sig"
    with files.replacing(path) as file:
        text = io.TextIOWrapper(file, encoding, newline="")
        writer = csv.writer(text)
        writer.writerow(columns)
        for first in range(0, layout.n_pairs, _CHUNK):
            writer.writerows(
                zip(*(column[first : first + _CHUNK].tolist() for column in columns.values()), strict=True)
            )
        text.detach()


def read_policy(path: files.PathLike, layout: Layout | None = None) -> PolicyTable:
    """From columns of state, action and, if wanted, probability.

    A cell such as 1.5 may mean a number or a text. With the `layout` that the policy is for, it is the one found there.
    """
    wanted = Wanted(dict.fromkeys(["state", "action", "probability", "learned_from"]), ("state", "action"))
    with open_table(path, wanted) as table:
        roles = table.header.columns
        fetched = table.fetch([(at, "number" if role == "probability" else "text") for role, (at,) in roles.items()])
    columns = dict(zip(roles, fetched, strict=True))
    filled = ~(columns["state"].blank & columns["action"].blank)
    if not filled.any():
        raise TabrlError(f"{table.name} has no rows below its header.")
    states = _labels(table, "state", columns["state"], filled, layout.states if layout else None)
    actions = _labels(table, "action", columns["action"], filled, layout.actions if layout else None)
    shares = np.ones(len(filled))
    if "probability" in columns:
        shares = cells.read_numbers(table, "probability", columns["probability"], filled)
        table.require(
            ((shares >= 0) & (shares <= 1)) | ~filled, "probability", columns["probability"], "is not from 0 to 1."
        )

    policy = PolicyTable()
    for row in np.flatnonzero(filled).tolist():
        options = policy.setdefault(states[row], {})
        if actions[row] in options:
            raise table.error(row, f"state {states[row]!r} and action {actions[row]!r} are listed twice.")
        if options and "probability" not in columns:
            raise table.error(row, f"state {states[row]!r} has a second action. Keep one, or add a probability column.")
        options[actions[row]] = float(shares[row])
    if "learned_from" in columns and not (blank := columns["learned_from"].blank).all():
        row = int(np.argmin(blank))
        try:
            policy.training = Training.from_text(columns["learned_from"].cell(row))
        except (KeyError, TypeError, ValueError):
            raise table.error(row, "learned_from is not as tabrl wrote it. Restore it, or remove the column.") from None
    return policy


def _labels(table: InputTable, role: str, column: Cells, filled: Any, known: Labels | None) -> list[Any]:
    table.require(~(column.blank & filled), role, column)

    def meaning(cell: str) -> Any:
        readings = _parsed(cell), str(tidy(cell)), trimmed(cell)
        return next((label for label in readings if known is not None and known.find(label) >= 0), readings[0])

    meanings = [meaning(cell) for cell in column.odd.values]
    return [meanings[code] for code in column.odd.codes.tolist()]


def _spelled(label: Any) -> str:
    """Plain text as it is. Anything else as Python writes it, so that other text is in quotes and stays text."""
    label = as_saved(label)
    if isinstance(label, str) and label.isprintable() and _STAYS_TEXT.fullmatch(label) and _parsed(label) == label:
        return label
    return repr(label).replace(";", r"\x3b")  # some spreadsheets would start a new cell there


def _parsed(cell: str) -> Any:
    text = cell.strip()
    if re.fullmatch(
        r"(\(|b?['\"]).*|frozenset\(.*|\w+\['.*|True|False|None|-?(inf|\d+(\.\d+)?(e[+-]\d+)?)", text, re.S
    ):
        label = literal(text, Member)
        if not isinstance(label, int | float) or repr(label) == text:  # 1.10 is not 1.1
            return label
    return tidy(text)
