"""From the states that an `Agent`'s user gives, to the rows of its table. There is a class for each kind of state."""

from collections.abc import Hashable, Sequence, Set
from typing import Any

import numpy as np

from ..core import checks
from ..core.codes import NONE
from ..core.errors import TabrlError
from ..engine.runner import Runs
from ..engine.states.hashed import AgentIndex
from ..engine.states.masks import restricted_rows, set_legal
from ..engine.states.ring_buffer import RingBufferRows
from ..engine.states.state_table import StateTable


class AgentStates:
    rows: dict[Hashable, int]  # a shortcut, for the states that need no other check

    def __init__(self, runs: Runs) -> None:
        self.runs = runs
        self.actions = runs.job.task.layout.actions

    def row(self, state: Any) -> int:
        raise NotImplementedError

    def row_if_met(self, state: Any) -> int | None:
        return self.row(state)

    def rows_of_step(self, state: Any, action: Any, reward: Any, next_state: Any, terminated: bool) -> tuple[int, int]:
        return self.row(state), NONE if terminated else self.row(next_state)

    def position(self, action: Any) -> int:
        if (position := self.actions.find(action)) < 0:
            raise TabrlError(f"The action {action!r} is not a whole number from 0 to {len(self.actions) - 1}.")
        return position

    def legal(self, row: int) -> Sequence[int]:
        return range(len(self.actions))

    def restrict(self, row: int, state: Any, legal: Any) -> None:
        raise NotImplementedError

    def listed(self, legal: Any) -> list[Any]:
        """The actions that a list or a mask allows."""
        listed = legal.tolist() if isinstance(legal, np.ndarray) else list(legal)
        if len(listed) == len(self.actions) and _is_mask(legal, listed):
            return [action for action, allowed in enumerate(listed) if allowed]
        return listed

    def checked_positions(self, listed: list[Any]) -> tuple[int, ...]:
        actions = tuple(sorted(set(map(self.position, listed))))
        if self.runs.job.problem.predicting and 0 < len(actions) < len(self.actions):
            raise TabrlError("In prediction the policy says which actions are taken. Leave out legal.")
        return actions


class NamedStates(AgentStates):
    """Any hashable values, in a table that grows."""

    def __init__(self, runs: Runs, labels: Sequence[Hashable] = ()) -> None:
        super().__init__(runs)
        assert isinstance(runs.index, AgentIndex)
        self.table = runs.index.table = StateTable(runs.memory, 0, labels)
        self.rows = self.table.row_by_state

    def __str__(self) -> str:
        return f"{len(self.table.states):,} states"

    def row(self, state: Any) -> int:
        found = self.table.find(state)
        return self.table.add(state) if found is None else found

    def row_if_met(self, state: Any) -> int | None:
        return self.table.find(state)

    def legal(self, row: int) -> Sequence[int]:
        return self.table.legal.get(row) or super().legal(row)

    def restrict(self, row: int, state: Any, legal: Any) -> None:
        if self.table.legal.get(row) != tuple(listed := self.listed(legal)):
            self.table.restrict(row, state, self.checked_positions(listed))


class NumberedStates(NamedStates):
    """Their rows are their numbers."""

    def __init__(self, runs: Runs, n_states: int) -> None:
        super().__init__(runs)
        self.table.states = range(n_states)  # type: ignore[assignment]

    def row(self, state: Any) -> int:
        states = self.runs.job.task.layout.states
        if (row := states.find(state)) < 0:
            advice = "For states with names, use n_states=None."
            raise TabrlError(f"The state {state!r} is not a whole number from 0 to {len(states) - 1}. {advice}")
        self.rows[row] = row
        return row

    row_if_met = row


class StatesWithFeatures(AgentStates):
    """They take turns in a few rows, so legal actions are remembered only while a state has its row."""

    def __init__(self, runs: Runs) -> None:
        super().__init__(runs)
        self.ring_buffer = RingBufferRows(runs.memory, 0)
        self.rows = {}
        is_masked = runs.job.task.states.restricts_actions
        self.restricted = restricted_rows(runs.memory, 0) if is_masked else {}
        self.first: tuple[bytes, tuple[int, ...]] | None = None  # what `act` was told of a state that had no row

    def __str__(self) -> str:
        return "continuous states"

    def row(self, state: Any) -> int:
        row = self.ring_buffer.row(state)
        if row == self.ring_buffer.spare:
            self._recall_legal(row, state)
        return row

    def rows_of_step(self, state: Any, action: Any, reward: Any, next_state: Any, terminated: bool) -> tuple[int, int]:
        position = self.position(action)  # a step that is refused must take no row
        checks.number("The reward", float(reward))
        if (self.restricted or self.first) and position not in (legal := self.legal(self.row(state))):
            raise not_legal(position, state, legal)
        row, next_row = self.ring_buffer.rows_of_step(state, next_state, terminated)
        if row != self.runs.memory.run.state[0]:
            self._recall_legal(row, state)
        self._set_legal(next_row, next_state, None)
        self.first = None
        return row, next_row

    def legal(self, row: int) -> Sequence[int]:
        return self.restricted.get(row) or super().legal(row)

    def restrict(self, row: int, state: Any, legal: Any) -> None:
        actions = self.checked_positions(self.listed(legal))
        self._set_legal(row, state, actions if len(actions) < len(self.actions) else None)
        if row == self.ring_buffer.spare and row in self.restricted:
            self.first = self.ring_buffer.key(state), actions

    def _recall_legal(self, row: int, state: Any) -> None:
        is_first = self.first is not None and self.first[0] == self.ring_buffer.key(state)
        self._set_legal(row, state, self.first[1] if self.first and is_first else None)

    def _set_legal(self, row: int, state: Any, actions: tuple[int, ...] | None) -> None:
        """None stands for all."""
        if actions != self.restricted.get(row):
            set_legal(self.runs.memory, 0, row, state, range(len(self.actions)) if actions is None else actions)
            if actions is None:
                del self.restricted[row]
            else:
                self.restricted[row] = actions


def not_legal(action: int, state: Any, legal: Sequence[int]) -> TabrlError:
    return TabrlError(f"Action {action} is not legal in state {state!r}, which allows {list(legal)}.")


def _is_mask(legal: Any, listed: list[Any]) -> bool:
    """Booleans are a mask. So are zeros and ones that repeat, and Gymnasium's own masks, which are int8."""
    if isinstance(listed[0], bool | np.bool_):
        return True
    if not set(listed) <= {0, 1}:
        return False
    if len(set(listed)) < len(listed) or getattr(legal, "dtype", None) == np.int8:
        return True
    if listed == [1, 0] and not isinstance(legal, Set):  # a list of actions would be written [0, 1]
        raise TabrlError(
            "legal=[1, 0] could be a mask that allows only action 0, or a list of both actions. "
            "Write [True, False] for the mask, or [0, 1] for the list."
        )
    return False
