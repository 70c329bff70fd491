"""`read_log`: join a table's columns into a `Log`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import checks
from ...core.errors import TabrlError
from ...core.layout import Labels, plain
from ..coding import Coded, distinct, shared_labels
from ..log import Log
from . import cells, labels
from .episodes import Mask, Rows, Rules, Steps, bandit_steps, episode_steps
from .formats import open_table
from .header import Wanted
from .table import Column, Kind, Table

Name = str | int | bool | None
Names = Name | Sequence[str]
Columns = dict[str, list[Column]]

_KINDS: dict[str, Kind] = {
    "state": "label",
    "action": "label",
    "reward": "number",
    "next_state": "label",
    "episode": "label",
    "time": "time",
    "terminated": "flag",
    "truncated": "flag",
    "done": "flag",
    "probability": "number",
}
_SEQUENTIAL = ("next_state", "episode", "time", "terminated", "truncated", "done")


def read_log(
    source: Any,
    *,
    state: Names = None,
    action: Names = None,
    reward: Name = None,
    next_state: Names = None,
    episode: Names = None,
    time: Name = None,
    terminated: Name = None,
    truncated: Name = None,
    probability: Name = None,
    bandit: bool = False,
    continuing: bool = False,
    ends: str | None = None,
    terminal: Iterable[Any] | None = None,
    reward_on: str = "action",
    bins: int | Sequence[float] | Mapping[str, Any] | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    exact_labels: bool = False,
) -> Log:
    """Read a CSV, TSV, Parquet, JSON Lines or Excel file, a pandas, Polars or Arrow table, or a Minari dataset.

    `state` to `probability` name columns. One that is left out is looked for under its usual names, and False goes
    without it. Several columns form a tuple.

    Args:
        bandit: each row is a whole episode.
        continuing: the rows are one unbroken run.
        ends: "terminated" or "truncated", for the episodes whose end no flag explains.
        terminal: the states in which an episode terminates.
        reward_on: "arrival" if a row's reward was earned by the action of the row before.
        bins: groups a continuous state: a number of bins, their edges, or a dict of either by column.
        decimal: "." or ",", where the numbers leave it in doubt.
        sheet: the sheet of a workbook, where several would do.
        exact_labels: keep labels apart even where they look like typing slips or measurements.
    """
    checks.choice("ends", ends, (None, "terminated", "truncated"))
    checks.choice("reward_on", reward_on, ("action", "arrival"))
    checks.choice("decimal", decimal, (None, ".", ","))
    given = {"state": state, "action": action, "reward": reward, "next_state": next_state, "episode": episode}
    given |= {"time": time, "terminated": terminated, "truncated": truncated, "probability": probability}
    names = {role: _names(role, name) for role, name in given.items()}
    names["done"] = None if terminated is None else []
    if checks.choice("bandit", bandit, (False, True)):
        sequential = {"continuing": continuing, "ends": ends, "terminal": terminal, "reward_on": reward_on != "action"}
        if clash := [
            name for name, value in (sequential | {role: names[role] for role in _SEQUENTIAL}).items() if value
        ]:
            raise TabrlError(f"With bandit=True each row is a whole episode, so {clash[0]}= has no meaning.")
        names |= {role: [] for role in _SEQUENTIAL}

    table = open_table(source, Wanted(names, ("action", "reward") + ("state",) * (not bandit)), decimal, sheet)
    roles = dict(table.header.columns)
    if "episode" not in roles and time is None and not continuing:
        roles.pop("time", None)  # it may count the steps within each episode
    columns = _fetch(table, roles)
    notes = ["columns: " + ", ".join(_described(role, found) for role, found in columns.items())]
    filled = ~np.logical_and.reduce([column.blank for found in columns.values() for column in found])
    if not filled.any():
        raise TabrlError(f"{table.name} has no rows below its header.")
    if not filled.all():
        notes.append(f"{np.count_nonzero(~filled):,} rows with nothing in these columns were skipped")

    states, actions, rows = _rows(table, columns, filled, bins, exact_labels, notes)
    if bandit:
        steps = bandit_steps(rows)
    else:
        rules = Rules(continuing, ends, _terminal_mask(table, terminal, states), reward_on == "arrival")
        steps = episode_steps(table, rows, rules, states)
    del rows
    if not len(steps.origin):
        raise TabrlError(f"{table.name} holds no whole step: every episode is one row that leads nowhere.")
    if (steps.action < 0).any():
        row = steps.origin[np.argmax(steps.action < 0)]
        for column in columns["action"]:
            table.require(~(column.blank & _only(row, len(filled))), "action", column, "")
    rewards = _rewards(table, columns["reward"][0], steps, notes)
    chances = _probabilities(table, columns["probability"][0], steps) if "probability" in columns else None
    del columns
    return Log.from_positions(
        *(states, actions, steps.state, steps.action, rewards, steps.next_state, steps.end, chances),
        name=table.name,
        notes=notes + steps.notes,
    )


def _names(role: str, name: Any) -> list[str] | None:
    if name is None:
        return None
    names = [] if name is False else list(name) if isinstance(name, list | tuple) else [name]
    several = _KINDS[role] == "label"
    if not all(type(each) in (str, int) for each in names) or (len(names) > 1 and not several):
        raise TabrlError(f"{role} must be the name of a column{', or a list of names' * several}, not {name!r:.80}.")
    if not names and role in ("action", "reward"):
        raise TabrlError(f"A log cannot do without its {role} column.")
    return [str(each) for each in names]


def _fetch(table: Table, roles: dict[str, list[int]]) -> Columns:
    if "next_state" in roles and len(roles["next_state"]) != len(roles.get("state", ())):
        raise TabrlError(
            f"{table.name}: the state has {len(roles.get('state', ()))} columns and the next state "
            f"{len(roles['next_state'])}. Name one next_state column for each, or give next_state=False."
        )
    present = [role for role in _KINDS if role in roles]
    fetched = iter(table.fetch([(position, _KINDS[role]) for role in present for position in roles[role]]))
    return {role: [next(fetched) for _ in roles[role]] for role in present}


def _described(role: str, found: list[Column]) -> str:
    titles = "+".join(column.title for column in found)
    return role if titles == role else f'{role} "{titles}"'


def _only(rows: Any, n_rows: int) -> Mask:
    mask = np.zeros(n_rows, bool)
    mask[rows] = True
    return mask


def _rows(
    table: Table, columns: Columns, filled: Mask, bins: Any, exact: bool, notes: list[str]
) -> tuple[Labels, Labels, Rows]:
    for role in ("state", "episode"):
        for column in columns.get(role, ()):
            table.require(~(column.blank & filled), role, column, "")
    states, (state, *next_state) = shared_labels(_states(table, columns, len(filled), bins, exact, notes))
    parts = [labels.read_labels(column) for column in columns["action"]]
    for column, part in zip(columns["action"], parts, strict=True):
        if not exact:
            labels.refuse_lookalikes(table, "action", column, part)
    actions, (action,) = shared_labels([labels.combined(parts)])

    acting = filled & (action >= 0)
    flags = {
        role: cells.read_flags(table, role, found[0], acting)
        for role, found in columns.items()
        if _KINDS[role] == "flag"
    }
    terminated, truncated, done = map(flags.get, ("terminated", "truncated", "done"))
    if done is not None and terminated is None:  # older Gym's flag covers both kinds of end
        terminated = done if truncated is None else done & ~truncated
    elif done is not None and terminated is not None and truncated is None:
        truncated = done & ~terminated

    episode = None
    for group in map(labels.read_groups, columns.get("episode", ())):
        episode = group if episode is None else distinct(episode.astype(np.int64) * (group.max() + 2) + group)[1]
    time = cells.read_times(table, columns["time"][0], filled) if "time" in columns else None
    origin = np.arange(len(filled), dtype=np.int32)
    rows = Rows(origin, state, action, next(iter(next_state), None), episode, time, terminated, truncated)
    return states, actions, rows if filled.all() else rows[filled]


def _states(table: Table, columns: Columns, n_rows: int, bins: Any, exact: bool, notes: list[str]) -> list[Coded]:
    """The state, and the next state if there is one."""
    if "state" not in columns:
        return [Coded([0], np.zeros(n_rows, np.int32))]
    titles = [column.title for column in columns["state"]]
    if isinstance(bins, Mapping) and (unknown := [title for title in bins if title not in titles]):
        raise TabrlError(f"bins names {unknown[0]!r}, and the state's columns are {', '.join(map(repr, titles))}.")
    parts = []
    for twins in zip(*(columns[role] for role in ("state", "next_state") if role in columns), strict=True):
        now = labels.read_labels(twins[0])
        part = [now, *(labels.read_labels(column, like=now) for column in twins[1:])]
        cuts = bins.get(twins[0].title) if isinstance(bins, Mapping) else bins
        if np.isscalar(bins) and not labels.is_measurement(table, now, checks.count("bins", bins, 2)):
            cuts = None
        if cuts is not None:
            part, note = labels.binned(table, twins, part, cuts)
            notes.append(note)
        elif not exact:
            notes += filter(None, [labels.continuity_note(table, twins[0], now)])
            labels.refuse_lookalikes(table, "state", twins[0], now)
        parts.append(part)
    return [labels.combined(each) for each in zip(*parts, strict=True)]


def _terminal_mask(table: Table, terminal: Any, states: Labels) -> Mask | None:
    if terminal is None:
        return None
    listed = [terminal] if isinstance(terminal, str) or not isinstance(terminal, Iterable) else list(terminal)
    found = []
    for label in map(plain, listed):
        tidied = labels.tidy(label)
        found.append(max(map(states.find, (label, tidied, str(tidied)))))
    # A log need not reach every terminal state, but a text that matches nothing is likelier a slip.
    absent = [label for label, at in zip(listed, found, strict=True) if at < 0]
    if absent and (len(absent) == len(listed) or any(isinstance(labels.tidy(label), str) for label in absent)):
        raise TabrlError(f"terminal lists {absent[0]!r}, which is no state of {table.name}.")
    return _only([at for at in found if at >= 0], len(states))


def _rewards(table: Table, column: Column, steps: Steps, notes: list[str]) -> NDArray[np.float64]:
    used = _only(steps.reward_origin, len(column.is_odd))
    rewards = cells.read_numbers(table, "reward", column, used)
    stray = _only(steps.idle, len(used)) & ~used & (np.abs(rewards) > 0)
    advice = 'stands where no action was taken. If each reward belongs to the row before, give reward_on="arrival".'
    table.require(~stray, "reward", column, advice)
    if unused := np.count_nonzero(np.abs(rewards[~used]) > 0):
        notes.append(f"{unused:,} rewards belong to no whole step and are not used")
    return rewards[steps.reward_origin]


def _probabilities(table: Table, column: Column, steps: Steps) -> NDArray[np.float64]:
    used = _only(steps.origin, len(column.is_odd))
    chances = cells.read_numbers(table, "probability", column, used)
    table.require(((chances > 0) & (chances <= 1)) | ~used, "probability", column, "must be above 0 and at most 1.")
    return chances[steps.origin]
