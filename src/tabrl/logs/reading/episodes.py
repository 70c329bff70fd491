"""Assembly of rows into transitions: their order, the episode boundaries, and termination or truncation."""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from ...core.codes import GOES_ON, TERMINATED, TRUNCATED
from ...core.errors import TabrlError
from ...core.layout import Labels
from ..categorical import Indices, Integers
from .table import InputTable, Mask


@dataclass(frozen=True)
class TableRows:
    """A table's rows, with labels as indices and -1 for a blank."""

    table_row: Integers  # each row's position in the table
    state: Indices
    action: Indices
    next_state: Indices | None = None
    episode: Indices | None = None
    terminated: Mask | None = None
    truncated: Mask | None = None

    def __getitem__(self, chosen: Integers | Mask) -> TableRows:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: column[chosen] for name, column in columns.items() if column is not None})


@dataclass(frozen=True)
class EpisodeOptions:
    """The arguments of `read_log` that determine how rows form episodes."""

    continuing: bool
    ends: str | None
    terminal: Mask | None  # whether each state is terminal
    on_arrival: bool
    times: list[NDArray[np.number]]  # each possible interpretation of the time column
    guessed_time_title: str | None  # its title, if it was guessed to be the time from its name
    unpaid: Mask  # whether each row of the table has no reward written in it


@dataclass(frozen=True)
class Transitions:
    """The steps of a log, with the table rows that each came from."""

    table_row: Integers  # the table's row for the step's state, action and probability
    reward_row: Integers  # the table's row for the step's reward
    state: Indices
    action: Indices
    next_state: Indices
    end: NDArray[np.uint8]
    actionless: Integers  # the table's rows in which no action can have been taken
    notes: list[str]


def bandit_steps(rows: TableRows) -> Transitions:
    no_state = np.full(len(rows.state), -1, np.int32)
    end = np.full(len(rows.state), TERMINATED, np.uint8)
    return Transitions(
        rows.table_row,
        rows.table_row,
        rows.state,
        rows.action,
        no_state,
        end,
        rows.table_row[:0],
        ["each row is an episode"],
    )


def episode_steps(table: InputTable, rows: TableRows, options: EpisodeOptions, states: Labels) -> Transitions:
    rows = _in_time_order(table, rows, options)
    reached = rows.state if rows.next_state is None else rows.next_state
    at_terminal = None if options.terminal is None else np.append(options.terminal, False)[reached]
    last, boundary_note = _last_rows(table, rows, options, at_terminal, states)
    terminated, ending_note = _terminated(table, rows, options, last, at_terminal, states)

    # A last row that is not a complete transition only supplies the next state of the row before it.
    following = np.where(last, -1, np.roll(rows.state, -1)) if rows.next_state is None else rows.next_state
    actionless = last & (rows.action < 0)
    if rows.next_state is None and at_terminal is not None:
        actionless |= at_terminal
    unpaid = options.unpaid[rows.table_row]
    only_ends_pay = not last.all() and unpaid[~last].all()
    pending = unpaid & ~terminated & (following < 0) & (not only_ends_pay)  # its outcome is not yet known
    arrival = actionless | (last & (options.on_arrival | pending))
    end = np.where(terminated, TERMINATED, np.where(last, TRUNCATED, GOES_ON)).astype(np.uint8)
    notes = [f"{boundary_note}; {ending_note}"]
    steps: slice | Mask = slice(None)
    if arrival.any():
        before = np.flatnonzero(arrival[1:] & ~last[:-1])
        end[before] = end[before + 1]
        steps = ~arrival
        notes.append(f"{np.count_nonzero(arrival):,} last rows only give the state that the row before them reached")
        if n_single := np.count_nonzero(arrival) - len(before):
            notes.append(f"{n_single:,} episodes of one such row hold no step")
    reward_row = np.roll(rows.table_row, -1) if options.on_arrival else rows.table_row
    table_row = rows.table_row[steps]
    state = rows.state[steps]
    action = rows.action[steps]
    return Transitions(
        table_row, reward_row[steps], state, action, following[steps], end[steps], rows.table_row[actionless], notes
    )


def _in_time_order(table: InputTable, rows: TableRows, options: EpisodeOptions) -> TableRows:
    """Group the rows by episode and sort them by time. Raise an error if the order is ambiguous."""
    group = np.zeros(len(rows.state), np.int32) if rows.episode is None else rows.episode
    changes = group[1:] != group[:-1]
    if np.count_nonzero(changes) + 1 != np.count_nonzero(np.bincount(group)):
        rows = rows[np.argsort(group, kind="stable")]
        changes = np.diff(np.sort(group)) > 0
    times = [time[rows.table_row] for time in options.times]
    if all((changes | (time[1:] >= time[:-1])).all() for time in times):
        return rows
    group = np.append(0, np.cumsum(changes))
    order, *others = (np.lexsort((time, group)) for time in times)
    tied = ~changes & (times[0][order][1:] == times[0][order][:-1])
    backwards = (changes | (times[0][1:] <= times[0][:-1])).all()
    if others and (ambiguous := (order != others).any(axis=0)).any():
        problem = "its time can be read as a date in two ways, which order the rows differently. Write it as 2024-01-31"
    elif options.guessed_time_title is not None:
        ambiguous = order != np.arange(len(order))
        title = options.guessed_time_title
        problem = f'the rows are not in the order of "{title}". To sort them, give time="{title}"'
    elif (ambiguous := tied).any() and (rows.episode is None or backwards):
        problem = "its time occurs twice, so the order is ambiguous. Name the episode column or a finer time"
    else:
        return rows[order]
    raise table.error(rows.table_row[order[np.argmax(ambiguous)]], f"{problem}, or keep their order with time=False.")


def _last_rows(
    table: InputTable, rows: TableRows, options: EpisodeOptions, at_terminal: Mask | None, states: Labels
) -> tuple[Mask, str]:
    """Return which rows end an episode, and a note on how that was decided."""
    marks = [mark for mark in (rows.terminated, rows.truncated, at_terminal) if mark is not None]
    marked = np.logical_or.reduce([np.zeros(len(rows.state), bool), *marks])
    gap = np.zeros(len(rows.state), bool)
    if rows.next_state is not None:
        gap[:-1] = rows.next_state[:-1] != rows.state[1:]

    if rows.episode is not None:
        last = np.append(rows.episode[1:] != rows.episode[:-1], True)
        if rows.next_state is not None and (broken := gap & ~last & ~marked).any():
            at = np.argmax(broken)
            arrived = "blank" if rows.next_state[at] < 0 else repr(states[rows.next_state[at]])
            raise table.error(
                rows.table_row[at],
                f"its next state is {arrived}, but the episode's next row starts from {states[rows.state[at + 1]]!r}. "
                "Rows may be missing or out of order (see time=). To use the next row's state, give next_state=False.",
            )
        if (early := marked & ~last).any():
            closing = np.flatnonzero(last)
            if (unfinished := early & ~marked[closing[np.searchsorted(closing, np.arange(len(last)))]]).any():
                problem = "its episode ends here, yet has later rows. Check the flags, and the order of the rows."
                raise table.error(rows.table_row[np.argmax(unfinished)], problem)
            return last | marked, f"episodes by their column, {np.count_nonzero(early):,} times split at an earlier end"
        return last, "episodes by their column"

    if not marks and rows.next_state is None and not options.continuing:
        raise TabrlError(
            f"{table.name} does not say where episodes end. Name a column with episode=, terminated= or next_state=. "
            "Or give bandit=True if each row is a whole episode, or continuing=True if all rows are one unbroken run."
        )
    last = marked | gap
    last[-1] = True
    causes = {"at a flag or terminal state": marks, "where the next row does not follow on": (gap & ~marked).any()}
    found = " and ".join(cause for cause, applies in causes.items() if applies)
    return last, f"episodes end {found}" if found else "one unbroken run"


def _terminated(
    table: InputTable, rows: TableRows, options: EpisodeOptions, last: Mask, at_terminal: Mask | None, states: Labels
) -> tuple[Mask, str]:
    """Return which rows terminate their episode, rather than truncate it, and a note on how that was decided."""
    unexplained = last if rows.truncated is None else last & ~rows.truncated
    marks = [mark for mark in (rows.terminated, at_terminal) if mark is not None]
    marked = np.logical_or.reduce([np.zeros(len(last), bool), *marks])
    if options.ends is not None:
        return marked | (unexplained & (options.ends == "terminated")), f"unmarked ends are {options.ends}, as given"
    if marks or options.continuing or not unexplained.any():
        return marked, "an end that is not marked as terminal is a cut"

    final = (rows.state if rows.next_state is None else rows.next_state)[unexplained]
    acted = np.zeros(len(states) + 1, bool)  # the extra entry is for a blank
    acted[rows.state[rows.action >= 0]] = True
    if rows.next_state is not None and not acted[final].any():
        return unexplained, "they terminated, since each ends in a state that is never acted in"
    if rows.next_state is not None and acted[final].all():
        return marked, "they were truncated, since each ends in a state that is acted in elsewhere"
    candidates = np.unique(final[~acted[final] & (final >= 0)])
    which = "Final states that are never acted in" if len(candidates) else "Final states"
    candidates = candidates if len(candidates) else np.unique(final[final >= 0])
    listed = ", ".join(repr(states[at]) for at in candidates[:12]) + (", ..." if len(candidates) > 12 else "")
    raise TabrlError(
        f"{table.name} does not say whether its episodes terminated or were truncated, and that changes every value. "
        f'Give ends="terminated" or ends="truncated", or list the terminal states with terminal=. {which}: {listed}.'
    )
