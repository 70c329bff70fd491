"""`read_log`: join a table's columns into a `Log`."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import checks
from ...core.bins import Bins
from ...core.codes import GOES_ON, TERMINATED
from ...core.errors import TabrlError
from ...core.layout import Labels
from ...core.policies import HasPolicy
from ..categorical import Categorical, Integers, union_categories
from ..log import Log
from ..parsing import find_label, normalise_label
from . import cells, header, labels
from .episodes import EpisodeOptions, TableRows, Transitions, bandit_steps, episode_steps
from .footer import count_data_rows
from .formats import open_table
from .states import BinSpec, States, read_states
from .table import Column, ColumnKind, InputTable, Mask
from .times import read_times

type Name = str | int | bool | None
type Names = Name | Sequence[str]
type Columns = dict[str, list[Column]]

_KINDS: dict[str, ColumnKind] = {
    **dict.fromkeys(["state", "action", "next_state", "episode", "unit"], "label"),
    **dict.fromkeys(["reward", "cost", "probability"], "number"),
    **dict.fromkeys(["terminated", "truncated", "done"], "flag"),
    "time": "time",
}
_SEQUENTIAL = ("next_state", "episode", "terminated", "truncated", "done")


def read_log(
    source: Any,
    *,
    state: Names = None,
    action: Names = None,
    reward: Names = None,
    cost: Names = None,
    next_state: Names = None,
    episode: Names = None,
    time: Name = None,
    terminated: Name = None,
    truncated: Name = None,
    probability: Name = None,
    probability_of: object = None,
    unit: Names = None,
    bandit: bool = False,
    continuing: bool = False,
    ends: str | None = None,
    terminal: Iterable[Hashable] | None = None,
    reward_on: str = "action",
    bins: int | Sequence[float] | Mapping[str, int | Sequence[float]] | HasPolicy | Bins | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    exact_labels: bool = False,
) -> Log:
    """Read a log. A column that is not named is looked for under its usual names, and False means there is none.

    Args:
        source: a CSV, TSV, Parquet, JSON or Excel file; a pandas, Polars or Arrow table; a dict; a Minari dataset.
        state: its column. Several form a tuple. With `bandit` or `bins`, they may hold raw measurements.
        action: its column, or several.
        next_state: its column, or several. Without it, that is the state of the episode's next row.
        reward: the column to maximise. Several are summed.
        cost: the column to minimise, or several. It is taken from the reward.
        episode: the column that tells episodes apart.
        unit: the column that tells apart groups of them that were assigned together, such as one user's.
        time: the column that orders an episode's rows, and that shows whether the logging policy drifted.
        terminated: the column that flags termination.
        truncated: the column that flags truncation.
        probability: the column with the logging policy's probability of the action taken.
        probability_of: one of two actions, if that column holds its probability on every row.
        bandit: each row is a whole episode.
        continuing: the rows are one unbroken run.
        ends: "terminated" or "truncated", for the episodes whose end no flag explains.
        terminal: the states in which an episode terminates.
        reward_on: "arrival" if a row's reward was earned by the action of the row before.
        bins: groups numbers for the policy: a number of bins, their edges, a dict of either by column, or a result.
        decimal: "." or ",", where the numbers are ambiguous.
        sheet: the sheet of a workbook, where several would do.
        exact_labels: keep labels apart even where they look like typos or measurements.

    Example:
        log = tabrl.read_log("visits.csv", state=["age", "stage"], action="treatment", reward="recovered")
    """
    arguments = dict(locals())
    checks.choice("ends", ends, (None, "terminated", "truncated"))
    checks.choice("reward_on", reward_on, ("action", "arrival"))
    checks.choice("decimal", decimal, (None, ".", ","))
    names = {role: _column_names(role, arguments.get(role)) for role in _KINDS}
    names |= {"done": None if terminated is None else [], "cost": names["cost"] or []}
    if names["cost"]:
        names["reward"] = names["reward"] or []
    if names["action"] == [] or names["reward"] == names["cost"] == []:
        raise TabrlError("A log cannot do without its action column, nor without a reward or a cost.")
    if checks.choice("bandit", bandit, (False, True)):
        sequential = {"continuing": continuing, "ends": ends, "terminal": terminal, "reward_on": reward_on != "action"}
        if clash := [name for name in (*sequential, *_SEQUENTIAL) if (names | sequential)[name]]:
            raise TabrlError(f"With bandit=True each row is a whole episode, so {clash[0]}= has no meaning.")
        names |= {role: [] for role in _SEQUENTIAL}
    required = ("action",) + (() if names["cost"] else ("reward",)) + (() if bandit else ("state",))
    with open_table(source, header.ColumnSpec(names, required), decimal, sheet) as table:
        measured = (bandit or bins is not None) and not exact_labels
        kinds: dict[str, ColumnKind] = dict.fromkeys(["state", "next_state"] if measured else [], "covariate")
        columns, filled, notes = _fetch(table, _KINDS | kinds)
    # Otherwise the time may be a step number that restarts with each episode.
    orders_rows = time is not None or "episode" in columns or continuing
    times = read_times(table, columns["time"][0], filled, time is not None, orders_rows) if "time" in columns else []
    titles = {role: "+".join(c.title for c in found) for role, found in columns.items() if times or role != "time"}
    notes.insert(0, "columns: " + ", ".join(role if t == role else f'{role} "{t}"' for role, t in titles.items()))
    guessed_time_title = (
        titles["time"] if times and time is None and not header.default_columns("time", [titles["time"]]) else None
    )

    bins = bins.as_policy().pair_probabilities()[0].states.bins if isinstance(bins, HasPolicy) else bins
    coded = _read_states(table, columns, filled, bins, exact_labels, bandit, notes)
    states, actions, rows = _read_rows(table, columns, filled, coded.sides, exact_labels)
    covariates = coded.covariates
    lists_states = coded.listed
    del coded
    terminal_mask = _terminal_mask(table, terminal, states)
    unpaid = np.logical_and.reduce([c.blank for role in ("reward", "cost") for c in columns.get(role, ())])
    options = EpisodeOptions(
        continuing,
        ends,
        terminal_mask,
        reward_on == "arrival",
        times if orders_rows else [],
        guessed_time_title,
        unpaid,
    )
    steps = bandit_steps(rows) if bandit else episode_steps(table, rows, options, states)
    del rows
    if not len(steps.table_row):
        raise TabrlError(f"{table.name} has no complete transition: every episode is one row with no next state.")
    for column in columns["action"]:
        table.require(~(column.blank & _mask_of(steps.table_row[steps.action < 0], len(filled))), "action", column)
    signs = {"reward": 1, "cost": -1}
    rewards = sum(
        signs[role] * _read_rewards(table, role, c, steps, notes) for role in signs for c in columns.get(role, ())
    )
    probabilities = _read_probabilities(table, columns, steps, actions, probability_of)
    units = labels.read_groups(table, "unit", columns["unit"])[steps.table_row] if "unit" in columns else None
    del columns
    log = Log.from_positions(
        *(states, actions, steps.state, steps.action, np.asarray(rewards), steps.next_state, steps.end, probabilities),
        time=times[0][steps.table_row] if times else None,
        unit=units,
        covariates=[covariate[steps.table_row] for covariate in covariates],
        lists_states=lists_states,
        name=table.name,
        notes=notes + steps.notes,
    )
    log.reread = None if bins is None and not covariates else partial(read_log, **arguments)
    return log


def _column_names(role: str, name: object) -> list[str] | None:
    """Validate a column argument. Return its names as a list, or None to use the default names."""
    if name is None:
        return None
    names = [] if name is False else list(name) if isinstance(name, list | tuple) else [name]
    several = _KINDS[role] == "label" or role in ("reward", "cost")
    if not all(type(each) in (str, int) for each in names) or (len(names) > 1 and not several):
        expected = "the name of a column, or a list of names" if several else "the name of a column"
        raise TabrlError(f"{role} must be {expected}, not {name!r:.80}.")
    return [str(each) for each in names]


def _fetch(table: InputTable, kinds: dict[str, ColumnKind]) -> tuple[Columns, Mask, list[str]]:
    """Return the columns without the footer, a mask of the non-empty rows, and notes on what was skipped."""
    roles = table.header.columns
    notes = []
    if "next_state" in roles and len(roles["next_state"]) != len(roles.get("state", ())):
        raise TabrlError(
            f"{table.name}: the state has {len(roles.get('state', ()))} columns and the next state "
            f"{len(roles['next_state'])}. Name one next_state column for each, or give next_state=False."
        )
    present = [role for role in _KINDS if role in roles]
    fetched = iter(table.fetch([(position, kinds[role]) for role in present for position in roles[role]]))
    columns = {role: [next(fetched) for _ in roles[role]] for role in present}
    filled = ~np.logical_and.reduce([column.blank for role in roles.keys() - {"time"} for column in columns[role]])
    if (n := count_data_rows(table, columns)) < len(filled):
        notes.append(f"the totals or notes from {table.describe_row(n)} on are not data")
        columns = {role: [column.head(n) for column in found] for role, found in columns.items()}
        filled = filled[:n]
    if not filled.any():
        raise TabrlError(f"{table.name} has no rows below its header.")
    if not filled.all():
        notes.append(f"{np.count_nonzero(~filled):,} rows with nothing in these columns were skipped")
    return columns, filled, notes


def _mask_of(rows: Integers | list[int], n_rows: int) -> Mask:
    mask = np.zeros(n_rows, bool)
    mask[rows] = True
    return mask


def _read_states(
    table: InputTable, columns: Columns, filled: Mask, bins: BinSpec | None, exact: bool, bandit: bool, notes: list[str]
) -> States:
    sides = [columns[role] for role in ("state", "next_state") if role in columns]
    if not sides:
        return States.single(len(filled))
    states, remarks = read_states(table, sides, filled, bins, exact, bandit)
    notes += remarks
    return states


def _read_rows(
    table: InputTable, columns: Columns, filled: Mask, coded: list[Categorical], exact: bool
) -> tuple[Labels, Labels, TableRows]:
    for role in ("episode", "unit"):
        for column in columns.get(role, ()):
            table.require(~(column.blank & filled), role, column)
    states, (state, *next_state) = union_categories(coded)
    parts = [labels.read_labels(table, "action", column) for column in columns["action"]]
    for column, part in () if exact else zip(columns["action"], parts, strict=True):
        labels.check_near_duplicates(table, "action", column, part)
    actions, (action,) = union_categories([Categorical.from_columns(parts)])
    terminated, truncated, done = (
        cells.read_flags(table, role, columns[role][0], filled & (action >= 0)) if role in columns else None
        for role in ("terminated", "truncated", "done")
    )
    if done is not None and terminated is None:  # older Gym's flag covers both kinds of end
        terminated = done if truncated is None else done & ~truncated
    elif done is not None and terminated is not None and truncated is None:
        truncated = done & ~terminated
    episode = labels.read_groups(table, "episode", columns["episode"]) if "episode" in columns else None
    table_row = np.arange(len(filled), dtype=np.int32)
    rows = TableRows(table_row, state, action, next(iter(next_state), None), episode, terminated, truncated)
    return states, actions, rows if filled.all() else rows[filled]


def _terminal_mask(table: InputTable, terminal: object, states: Labels) -> Mask | None:
    if terminal is None:
        return None
    listed = [terminal] if isinstance(terminal, str) or not isinstance(terminal, Iterable) else list(terminal)
    found = [find_label(states, label) for label in listed]
    # A log need not reach every terminal state, but text that matches no state is probably a typo.
    absent = [label for label, at in zip(listed, found, strict=True) if at < 0]
    if absent and (len(absent) == len(listed) or any(isinstance(normalise_label(label), str) for label in absent)):
        raise TabrlError(f"terminal lists {absent[0]!r}, which is no state of {table.name}.")
    return _mask_of([at for at in found if at >= 0], len(states))


def _read_rewards(
    table: InputTable, role: str, column: Column, steps: Transitions, notes: list[str]
) -> NDArray[np.float64]:
    """Return each step's amount from one reward or cost column."""
    used = _mask_of(steps.reward_row, len(column.is_raw))
    non_final = steps.reward_row[steps.end == GOES_ON]
    needed = used
    if len(non_final) and column.blank[non_final].all():  # rewards are recorded only at the ends of episodes
        needed = used & (~column.blank | _mask_of(steps.reward_row[steps.end == TERMINATED], len(used)))
    amounts = cells.read_numbers(table, role, column, needed)
    misplaced = _mask_of(steps.actionless, len(used)) & ~used & (np.abs(amounts) > 0)
    advice = 'stands where no action was taken. If each reward belongs to the row before, give reward_on="arrival".'
    table.require(~misplaced, role, column, advice)
    if unused := np.count_nonzero(np.abs(amounts[~used]) > 0):
        notes.append(f"{unused:,} {role}s belong to no complete transition and are not used")
    return np.nan_to_num(amounts[steps.reward_row], copy=False)


def _read_probabilities(
    table: InputTable, columns: Columns, steps: Transitions, actions: Labels, of: object
) -> NDArray[np.float64] | None:
    if of is not None and ("probability" not in columns or len(actions) != 2 or find_label(actions, of) < 0):
        found = ", ".join(map(repr, actions[:10]))
        raise TabrlError(f"probability_of needs a probability column and one of two actions. {table.name} has {found}.")
    if "probability" not in columns:
        return None
    (column,) = columns["probability"]
    used = _mask_of(steps.table_row, len(columns["action"][0].is_raw))
    probabilities = cells.read_numbers(table, "probability", column, used)[steps.table_row]
    if of is not None:
        probabilities = np.where(steps.action == find_label(actions, of), probabilities, (1 - probabilities).round(15))
    impossible = _mask_of(steps.table_row[(probabilities <= 0) | (probabilities > 1)], len(used))
    table.require(~impossible, "probability", column, "must give the action taken a chance above 0 and at most 1.")
    return probabilities
