"""Tasks whose table has a place for every action in every row, and more rows as they are needed."""

import contextlib
import copy
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..algorithms import AskedPolicies
from ..core.asking import Asker
from ..core.box import Box
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..core.records import as_numbers, parts_of
from ..rules.rows import MaskedRows
from .task import Task

FIRST_CAPACITY = 64  # states
SAMPLED_STEPS, LONGEST_SAMPLED = 5000, 500  # for bounds: in all, and in one episode
MOST_NEW_FLOATS, MOST_NEW = 2**14, 2**17  # states, at which those that never repeat are refused


class GrowingTask(Task):
    """Its `layout` numbers the rows that there is room for. Each run says which state it has put in which."""

    finds_states = True
    keeps_objects = True  # whether an object that is equal only to itself is a state of its own
    width = 0
    masks = False  # whether a state's legal actions may change from one visit to the next

    def make_room_for(self, n_states: int, actions: Labels) -> None:
        self.layout = Layout.full(Labels(range(n_states)), actions)
        for name in ("live", "terminal"):  # which were worked out from the old layout
            vars(self).pop(name, None)

    def grown(self, n_states: int) -> Self:
        task = copy.copy(self)
        task.make_room_for(n_states, self.layout.actions)
        return task

    def rows_part(self) -> MaskedRows:
        return MaskedRows(n_actions=len(self.layout.actions), actions=self.layout.action)

    def legal_pairs(self, memory: Mapping[str, NDArray[Any]], run: int) -> NDArray[np.bool_]:
        width = len(self.layout.actions)
        rows, places = np.nonzero(np.arange(width) < memory["rows.n_legal"][run][:, None])
        legal = np.zeros(self.layout.n_pairs, bool)
        legal[rows * width + memory["rows.legal"][run][rows * width + places]] = True
        return legal

    def check_repeats(self, labels: Callable[[], list[Any]], found_at: Sequence[int]) -> None:
        """Called when a run has filled its table, with the step at which it found each state."""


class FindingTask(GrowingTask):
    """A source whose states are not known until they are reached."""

    keeps_objects = False  # a simulator may make each anew, or change one in place

    def policies(self, policy: Any, behavior: Any = None, needs_ratios: bool = True) -> AskedPolicies:
        return asked_policies(policy, behavior)

    def visited(self, steps: int) -> Iterator[Any]:
        """The states of some random steps, which are the same on every call."""
        raise NotImplementedError

    @cached_property
    def _sample(self) -> NDArray[np.float64]:
        points = [as_numbers(state) for state in self.visited(SAMPLED_STEPS)]
        if len(set(map(len, points))) != 1 or not np.isfinite(points).all():
            raise TabrlError(
                f"Tiles need states of finite numbers, with the same length each time, and {self.name}'s are not."
            )
        return np.array(points)

    @property
    def _restricts(self) -> bool:
        return self.masks or getattr(self.simulator, "legal", None) is not None

    @cached_property
    def is_continuous(self) -> bool:  # type: ignore[override]
        if self.bounds is not None:
            return True
        if self.simulator is None or self._restricts:
            return False
        with contextlib.suppress(Exception):  # the run will meet it again, and explain it
            if any(isinstance(part, float | np.floating) for state in self.visited(3) for _, part in parts_of(state)):
                floats = self._sample[:, (self._sample % 1 != 0).any(axis=0)]
                return any(len(np.unique(column)) > len(column) / 4 for column in floats.T)
        return False

    def box(self) -> Box:
        if self._restricts:
            raise TabrlError(
                "Tiles go by the numbers in a state, so every action must be legal in all. In place of legal "
                "or a mask, "
                "let step replace an action that is not allowed."
            )
        return Box.around(self._sample) if self.bounds is None else Box(self.bounds, lambda: self._sample)

    def check_known(self, state: Any) -> None:
        if self.known is not None and self.known.find(state) < 0:
            raise TabrlError(f"{self.name} gave the observation {state!r}, which is outside its space.")

    def check_initial(self) -> None:
        raise TabrlError(f"{self.name} finds its states as it goes, so initial must be one number. Or give n_states.")

    def check_repeats(self, labels: Callable[[], list[Any]], found_at: Sequence[int]) -> None:
        """A task that is merely large brings new states ever more slowly, or out of parts that recur."""
        n = len(found_at)
        if n < MOST_NEW_FLOATS or found_at[-1] > 4 * n or found_at[n // 2] < 0.497 * found_at[-1]:
            return
        columns = itertools.zip_longest(*map(parts_of, labels()[-MOST_NEW_FLOATS:]), fillvalue=("", None))
        for column in columns:
            name, example = column[-1]
            if len(set(column)) > MOST_NEW_FLOATS / 4 and (isinstance(example, float) or n >= MOST_NEW):
                raise TabrlError(
                    f"The states of {self.name} never repeat: {found_at[-1] + 1:,} steps brought {n:,} new ones, since "
                    f"{name} keeps taking new values, such as {example!r}. A table learns nothing from that. Give "
                    "observe= to round or drop that part, or learn with features=Tiles() in place of a table."
                )


def asked_policies(policy: Any, behavior: Any) -> AskedPolicies:
    same = (
        behavior is None
        or behavior is policy
        or (isinstance(policy, str) and isinstance(behavior, str) and behavior == policy)
    )
    return AskedPolicies(Asker.of(policy), None if same else Asker.of(behavior, "behavior"))
