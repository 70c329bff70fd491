"""The part of a greedy table that is trusted, and a policy that acts by it where it can."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algorithms.rollout import ActorRollout
from ..core.codes import NONE, Floats
from ..core.policies import Choice, likeliest
from ..core.records import as_numbers
from ..rules.interfaces import Learner
from ..sources.parts.actors import LogitActor
from ..sources.task import Task
from .actor_policy import ActorPolicy
from .best_action import Legality
from .stored_policies import GreedyOnTable
from .value_functions import ValueTable

LARGEST_KEY = 2**53  # beyond which floats cannot tell whole numbers apart


def numbers_of(states: list[Any]) -> Floats | None:
    """`(states, numbers)`, or None unless each state is made of as many numbers."""
    try:
        numbers = np.array(list(map(as_numbers, states)), float, ndmin=2)
    except ValueError, OverflowError:
        return None
    return numbers if (np.abs(numbers) < LARGEST_KEY).all() else None


def support(values: ValueTable) -> Floats:
    """Of each state: the visits of its greedy action, or the mean of its actions' if that is less."""
    assert values.visits is not None
    layout = values.layout
    mean_visits = layout.reduce(np.add, values.visits) / np.maximum(layout.counts, 1)
    return np.minimum(mean_visits, np.take_along_axis(values.visits, GreedyOnTable(values).chosen, axis=-1))


class TrustedTable:
    """Of one run."""

    def __init__(self, values: ValueTable, is_trusted: NDArray[np.bool_]) -> None:
        self.values = values
        self.layout = layout = values.layout
        self.greedy = GreedyOnTable(values)
        self.is_trusted = is_trusted
        self.rows = np.flatnonzero(self.is_trusted)
        self.other_rows = np.flatnonzero(~self.is_trusted & (layout.counts > 0))

    def position(self, state: object) -> int:
        """That of its action, or NONE unless the state is trusted."""
        row = self.layout.states.find(state)
        return int(self.layout.action[self.greedy.chosen[row]]) if row >= 0 and self.is_trusted[row] else NONE

    def numbers_of(self, rows: NDArray[np.int64]) -> Floats | None:
        return numbers_of([self.layout.states[row] for row in rows.tolist()])

    @cached_property
    def numbers(self) -> Floats | None:
        """Of the trusted states."""
        return self.numbers_of(self.rows)

    @cached_property
    def lookup_settings(self) -> dict[str, Any]:
        """Those of a `TableLookup`."""
        assert self.numbers is not None
        order = np.lexsort(self.numbers.T[::-1]) if len(self.rows) else self.rows
        actions = self.layout.action_of(self.greedy.chosen[self.rows[order]])
        whole_actions = LogitActor.action_settings((len(self.layout.actions),))
        return {"keys": self.numbers[order].ravel(), "listed_actions": actions, "logits_at": 0, **whole_actions}


class TableFirst(ActorPolicy):
    """Acts by the table in the states that it trusts."""

    def __init__(self, table: TrustedTable) -> None:
        self.table = table
        self.actions = table.layout.actions

    @abstractmethod
    def other_choice(self, state: object, legal: Sequence[Any]) -> Choice: ...

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        position = self.table.position(state)
        if position == NONE or self.actions[position] not in legal:  # a mask may change between visits
            return self.other_choice(state, legal)
        return {self.actions[position]: 1.0}

    def position(self, state: object, legality: Legality) -> int:
        legal = legality.legal_actions(state, self.actions)
        return self.actions.find(likeliest(self.choice(state, legal), legal)) if legal else NONE

    def rollout_on(self, task: Task, recorder: Learner) -> tuple[Task, ActorRollout] | None:
        key = task.dynamics.key
        numbers = self.table.numbers
        if key is None or numbers is None or (len(self.table.rows) and numbers.shape[1] != len(key.numbers())):
            return None
        return super().rollout_on(task, recorder)

    def definition(self) -> Any:
        return self.table.greedy.for_acting().definition(), self.table.is_trusted
