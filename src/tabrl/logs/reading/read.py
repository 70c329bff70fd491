"""`read_log`: join a table's columns into a `Log`."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import checks
from ...core.bins import Bins
from ...core.codes import Floats
from ...core.errors import TabrlError
from ...core.layout import Labels
from ...core.policies import HasPolicy
from ..categorical import Categorical, union_categories
from ..log import Log
from ..parsing import find_label, normalise_label
from . import amounts, cells, header, labels
from .episodes import EpisodeOptions, TableRows, Transitions, bandit_steps, episode_steps
from .footer import count_data_rows
from .formats import open_table
from .states import BinSpec, States, read_states
from .table import Column, ColumnKind, InputTable, Mask, mask_of
from .times import read_times
from .unnamed import find_unnamed

type Name = str | int | bool | None
type Names = Name | Sequence[str]
type Columns = dict[str, list[Column]]

_KINDS: dict[str, ColumnKind] = {
    **dict.fromkeys(["state", "action", "next_state", "episode", "unit"], "label"),
    **dict.fromkeys(["reward", "cost", "probability", "weight"], "number"),
    **dict.fromkeys(["terminated", "truncated", "done"], "flag"),
    "time": "time",
}
_SIGNS = {"reward": 1, "cost": -1}
_UNNAMED = ("time", "unit", "weight", "probability")  # the roles that a column may show by its contents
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
    weight: Name = None,
    bandit: bool = False,
    continuing: bool = False,
    ends: str | None = None,
    terminal: Iterable[Hashable] | None = None,
    reward_on: str | None = None,
    missing_reward: float | str | None = None,
    bins: int | Sequence[float] | Mapping[str, int | Sequence[float]] | HasPolicy | Bins | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    exact_labels: bool = False,
) -> Log:
    """Read a log. A column that is not named is looked for under its usual names, and False means there is none.

    Args:
        source: a text, Parquet, JSON, Excel or Stata file; a pandas, Polars or Arrow table; a dict; a Minari dataset.
        state: its column. Several form a tuple. With `bandit` or `bins`, they may hold raw measurements.
        action: its column, or several.
        next_state: its column, or several. Without it, that is the state of the episode's next row.
        reward: the column to maximise. Several are summed.
        cost: the column to minimise, or several. It is taken from the reward.
        episode: the column that tells episodes apart.
        unit: the column that tells apart groups of them that were assigned together, such as one user's.
        weight: the column that counts how many times each episode occurred.
        time: the column that orders an episode's rows, and that shows whether the logging policy drifted.
        terminated: the column that flags termination.
        truncated: the column that flags truncation.
        probability: the column with the logging policy's probability of the action taken.
        probability_of: one of two actions, if that column holds its probability on every row, or else "taken".
        bandit: each row is a whole episode.
        continuing: the rows are one unbroken run.
        ends: "terminated" or "truncated", for the episodes whose end no flag explains.
        terminal: the states in which an episode terminates.
        reward_on: "arrival" if a row's reward was earned by the action of the row before, "episode" if it is the
            episode's one outcome, repeated on each row, and "action" if neither.
        missing_reward: the number that a blank reward stands for, or "drop" to leave out its episode.
        bins: groups numbers for the policy: a number of bins, their edges, a dict of either by column, or a result.
        decimal: "." or ",", where the numbers are ambiguous.
        sheet: the sheet of a workbook, where several would do.
        exact_labels: keep labels apart even where they look like typos or measurements.

    Returns:
        A `Log`, which `evaluate`, `train` and `predict` take as a source.

    Raises:
        TabrlError: if the file or a column is missing, a value cannot be read, or the rows can be read in more than one
            way. The message says which option settles it.

    Example:
        log = tabrl.read_log("visits.csv", state=["age", "stage"], action="treatment", reward="recovered")
    """
    arguments = dict(locals())
    checks.choice("ends", ends, (None, "terminated", "truncated"))
    checks.choice("reward_on", reward_on, (None, "action", "arrival", "episode"))
    checks.choice("decimal", decimal, (None, ".", ","))
    names = {role: _column_names(role, arguments.get(role)) for role in _KINDS}
    names |= {"done": None if terminated is None else [], "cost": names["cost"] or [], "weight": names["weight"] or []}
    if names["cost"]:
        names["reward"] = names["reward"] or []
    if names["action"] == [] or names["reward"] == names["cost"] == []:
        raise TabrlError("A log cannot do without its action column, nor without a reward or a cost.")
    if checks.choice("bandit", bandit, (False, True)):
        sequential = {"continuing": continuing, "ends": ends, "terminal": terminal, "reward_on": reward_on == "arrival"}
        if clash := [name for name in (*sequential, *_SEQUENTIAL) if (names | sequential)[name]]:
            raise TabrlError(f"With bandit=True each row is a whole episode, so {clash[0]}= has no meaning.")
        names |= {role: [] for role in _SEQUENTIAL}
    required = ("action",) + (() if names["cost"] else ("reward",)) + (() if bandit else ("state",))
    if missing_reward not in (None, "drop"):
        checks.number('missing_reward, unless it is "drop",', missing_reward)
    with open_table(source, header.ColumnSpec(names, required), decimal, sheet) as table:
        measured = (bandit or bins is not None) and not exact_labels
        kinds: dict[str, ColumnKind] = dict.fromkeys(["state", "next_state"] if measured else [], "covariate")
        columns, filled, notes = _fetch(table, _KINDS | kinds)
        # Otherwise the time may be a step number that restarts with each episode.
        orders_rows = time is not None or "episode" in columns or continuing
        times = (
            read_times(table, columns["time"][0], filled, time is not None, orders_rows) if "time" in columns else []
        )
        titles = {role: "+".join(c.title for c in found) for role, found in columns.items() if times or role != "time"}
        notes.insert(0, "columns: " + ", ".join(role if t == role else f'{role} "{t}"' for role, t in titles.items()))
        is_guessed = times and time is None and not header.default_columns("time", [titles["time"]])

        bins = bins.as_policy().pair_probabilities()[0].states.bins if isinstance(bins, HasPolicy) else bins
        coded = _read_states(table, columns, filled, bins, exact_labels, bandit, notes)
        states, actions, rows = _read_rows(table, columns, filled, coded.sides, exact_labels)
        coded.sides.clear()
        options = EpisodeOptions(
            continuing=continuing,
            ends=ends,
            terminal=_terminal_mask(table, terminal, states),
            on_arrival=reward_on == "arrival",
            times=times if orders_rows else [],
            guessed_time_title=titles["time"] if is_guessed else None,
            unpaid=np.logical_and.reduce([c.blank for role in _SIGNS for c in columns.get(role, ())]),
        )
        steps = bandit_steps(rows) if bandit else episode_steps(table, rows, options, states)
        del rows
        if not len(steps.table_row):
            raise TabrlError(f"{table.name} has no complete transition: every episode is one row with no next state.")
        for column in columns["action"]:
            table.require(~(column.blank & mask_of(steps.table_row[steps.action < 0], len(filled))), "action", column)
        rewards = _read_rewards(table, columns, steps, reward_on, missing_reward, notes)
        stated, counts = (next(iter(columns.get(role, ())), None) for role in ("probability", "weight"))
        probabilities = amounts.read_probabilities(table, stated, steps, actions, probability_of, bool(probability))
        kept = amounts.steps_to_keep(table, counts, steps, rewards)
        # Covariates may explain all that a propensity score does.
        wanted = {role for role in _UNNAMED if arguments[role] is None and role not in titles}
        wanted -= {"probability"} if coded.covariates else set()
        groups = _read_unnamed(table, wanted, steps, rewards, actions, probabilities is None, notes)
    if times:
        groups["time"] = times[0][steps.table_row]
    if "unit" in columns:
        groups["unit"] = labels.read_groups(table, "unit", columns["unit"])[steps.table_row]
    state_columns = [column.title for column in columns.get("state", ())]
    del columns
    log = Log.from_positions(
        states,
        actions,
        *(steps.state[kept], steps.action[kept], rewards[kept], steps.next_state[kept], steps.end[kept]),
        probability=None if probabilities is None else probabilities[kept],
        time=groups["time"][kept] if "time" in groups else None,
        unit=groups["unit"][kept] if "unit" in groups else None,
        covariates=[covariate[steps.table_row[kept]] for covariate in coded.covariates],
        lists_states=coded.listed,
        name=table.name,
        notes=notes + steps.notes,
    )
    log.state_columns = state_columns if len(state_columns) > 1 else None
    log.reread = None if bins is None and not log.covariates else partial(read_log, **arguments)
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
    return mask_of([at for at in found if at >= 0], len(states))


def _read_rewards(
    table: InputTable, columns: Columns, steps: Transitions, on: str | None, missing: Any, notes: list[str]
) -> Floats:
    def read(role: str, column: Column) -> Floats:
        found = amounts.read_rewards(table, role, column, steps, missing, notes)
        return _SIGNS[role] * amounts.paid_as_stated(table, column, found, steps, on)

    return np.asarray(sum(read(role, column) for role in _SIGNS for column in columns.get(role, ())))


def _read_unnamed(
    table: InputTable,
    wanted: set[str],
    steps: Transitions,
    rewards: Floats,
    actions: Labels,
    may_drift: bool,
    notes: list[str],
) -> dict[str, NDArray[Any]]:
    """Return each step's time and unit, where a column that was given no role turns out to hold it."""
    found = {}
    n_rows = int(steps.table_row.max()) + 1
    for role, position in find_unnamed(table, wanted, steps, rewards, actions, may_drift).items():
        column = table.fetch([(position, _KINDS[role])])[0].head(n_rows)
        if role == "unit":
            values: NDArray[Any] = labels.read_groups(table, role, [column])
            notes.append(f'each value of "{column.title}" keeps one action, so it is the unit (see unit=)')
        else:
            values = read_times(table, column, mask_of(steps.table_row, n_rows), True, False)[0]
            notes.append(f'column "{column.title}" is taken for the time, to show drift (see time=)')
        found[role] = values[steps.table_row]
    return found
