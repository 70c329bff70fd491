"""A policy as a CSV that a person can read and edit, and that reads back as the same policy."""

import csv
import functools
import io
import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .core import files
from .core.asking import Asker
from .core.errors import TabrlError
from .core.layout import Labels, Layout
from .core.policies import Choice
from .core.records import parts_of
from .logs.reading import cells
from .logs.reading.formats import open_table
from .logs.reading.header import Wanted
from .logs.reading.table import Cells, InputTable
from .logs.spelling import literal, tidy, trimmed
from .offline.provenance import Training
from .results.labels import Member, as_saved
from .results.result import Result
from .results.values import Values

# What a spreadsheet leaves alone: it would run =1+1, drop the zeros of 007, and make a date of MAR1.
_STAYS_TEXT = re.compile(
    r"(?!(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d|\.\d)([^\W\d]|[.\[])[^;]*", re.I
)


class PolicyTable(dict[Any, dict[Any, float]]):
    """`{state: {action: probability}}`, and the log that trained it if the file says."""

    training: Training | None = None


class PolicyByParts(Asker):
    """From a table with a column for each part of a state. One that tabrl wrote lists only the states visited."""

    def __init__(self, actions: dict[tuple[str, ...], Any], was_learned: bool) -> None:
        super().__init__(actions)
        self.was_learned, self.widths = was_learned, set(map(len, actions))

    def choice(self, state: Any, legal: Sequence[Any]) -> Choice:
        parts = tuple(_compared(_parsed(_spelled(part))) for _, part in parts_of(state) if part is not None)
        if parts not in self.policy and not (self.was_learned and len(parts) in self.widths):
            raise self._silent(state)
        if (action := self.policy.get(parts, legal[0])) not in legal:  # it may be an object, or text such as 1.5
            action = next((one for one in legal if _compared(_parsed(_spelled(one))) == _compared(action)), action)
        return {action: 1.0}


def _compared(label: Any) -> Any:
    return label.casefold() if isinstance(label, str) else label


def write_policy(result: Values, path: files.PathLike) -> None:
    """As `policy_frame` has it, for a plan or what `train` learned from a task. Else there is a row per pair."""
    trained = isinstance(result, Result) and result.target is None and not result.origin.from_log
    if not trained and getattr(result, "plan", None) is None:
        columns = _by_pair(result)
    else:
        frame = result.policy_frame()
        frame = (frame if trained else frame.assign(visits=None)).convert_dtypes().astype(object)
        columns = {_spelled(name): list(map(_cell, frame[name].where(frame[name].notna(), None))) for name in frame}
    texts = (cell for name, column in columns.items() for cell in (name, *column) if isinstance(cell, str))
    # Excel needs the byte-order mark to show anything but ASCII, and other programs are better off without it.
    with files.replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8" if all(map(str.isascii, texts)) else "utf-8-sig", newline="")
        csv.writer(text).writerows(itertools.chain([columns], zip(*columns.values(), strict=True)))
        text.detach()


@functools.lru_cache(maxsize=4096, typed=True)
def _cell(label: Any) -> str:
    return "" if label is None else _spelled(label)


def _by_pair(result: Values) -> dict[str, Any]:
    """Each pair's labels, its probability, and where they are known its value and how often it was seen."""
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
    return {name: column.tolist() for name, column in columns.items()}


def read_policy(path: files.PathLike, layout: Layout | None = None) -> PolicyTable | PolicyByParts:
    """From columns of state, action and, if wanted, probability. In place of the state there may be its parts.

    A cell such as 1.5 may mean a number or a text. With the `layout` that the policy is for, it is the one found there.
    """
    wanted = Wanted(dict.fromkeys(["state", "action", "probability", "learned_from", "value", "visits"]), ("action",))
    with open_table(path, wanted) as table:
        roles = dict(table.header.columns)
        notes = [at for role in ("value", "visits") for at in roles.pop(role, [])]
        parts = [at for at, title in enumerate(table.header.titles) if title and at not in (*notes, *roles["action"])]
        if "probability" not in roles and parts and (notes or "state" not in roles):
            fetched = table.fetch(
                [(at, "text") for at in (*parts, *roles["action"], *table.header.columns.get("visits", []))]
            )
            of_action, *visits = fetched[len(parts) :]
            return _by_parts(table, fetched[: len(parts)], of_action, any(not one.blank.all() for one in visits))
        if "state" not in roles:
            raise TabrlError(f'{table.name} has no column for the state. Name one "state".')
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


def _by_parts(table: InputTable, parts: list[Cells], actions: Cells, was_learned: bool) -> PolicyByParts:
    filled = ~np.logical_and.reduce([column.blank for column in (*parts, actions)])
    if not filled.any():
        raise TabrlError(f"{table.name} has no rows below its header.")
    chosen, policy = _labels(table, "action", actions, filled, None), dict[tuple[Any, ...], Any]()
    columns = [(_labels(table, "state", column, ~column.blank, None), column.blank) for column in parts]
    for row in np.flatnonzero(filled).tolist():
        state = tuple(_compared(labels[row]) for labels, blank in columns if not blank[row])
        if state in policy:
            raise table.error(row, f"state {state!r} has a second action. Keep one.")
        policy[state] = chosen[row]
    return PolicyByParts(policy, was_learned)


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
