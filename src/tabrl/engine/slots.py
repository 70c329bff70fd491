"""Hands continuous states from Python to the loop."""

from typing import Any

import numpy as np

from ..core.codes import NONE
from ..core.errors import TabrlError
from ..core.records import as_numbers
from ..jit.entry import entry_point
from ..sources.stepped import Locator
from .catalogue import ask_policies
from .driven import cut_episode
from .memory import RunMemory


def _enter(run: Any, first: bool) -> int:
    return run.world.enter(first)


def _look(run: Any, spare: int) -> None:
    run.values.encode(spare, run.world.observation)


class SlotLocator(Locator):
    def __init__(self, memory: RunMemory, run: int) -> None:
        self.memory, self.run, self.rows, self.address = memory, run, {}, memory.address(run)
        self.record, self.observation = memory.records[run], memory["world.observation"][run]
        self._enter = entry_point(memory.composition, _enter, bool)

    def _numbers(self, state: Any) -> Any:
        numbers = as_numbers(state)
        if numbers.shape != self.observation.shape or not abs(sum(numbers.tolist())) < np.inf:
            raise TabrlError(f"A state here is {len(self.observation)} finite numbers, and {state!r} is not.")
        return numbers

    def enter(self, state: Any, first: bool) -> int:
        self.observation[:] = self._numbers(state)
        ask_policies(self.memory, self.run, slot := self._enter(self.address, first), state)
        return slot

    def row_of(self, observation: Any, info: Any, terminated: bool = False) -> int:
        return NONE if terminated else self.enter(observation, self.record["run.state"] == NONE)

    def is_at(self, row: int, observation: Any, info: Any, terminated: bool) -> bool:
        return row == NONE if terminated else self._is_latest(observation)

    def _is_latest(self, state: Any) -> bool:
        return self._numbers(state).tolist() == self.observation.tolist()

    # For an Agent, whose user may ask about any state at any time.

    def row(self, state: Any) -> int:
        if self.record["run.state"] != NONE and self._is_latest(state):
            return int(self.record["run.state"])
        latest, spare = self.observation.copy(), self.memory.job.sizes["state"] - 1
        self.observation[:] = self._numbers(state)
        entry_point(self.memory.composition, _look, int)(self.address, spare)
        self.observation[:] = latest
        ask_policies(self.memory, self.run, spare, state)
        return spare

    def rows_of_step(self, state: Any, next_state: Any, terminated: bool) -> tuple[int, int]:
        """A step that does not start where the last one ended begins a new episode."""
        row = int(self.record["run.state"])
        if not terminated:
            self._numbers(next_state)
        if row == NONE or not self._is_latest(state):
            entry_point(self.memory.composition, cut_episode)(self.address)
            row = self.enter(state, True)
        return row, NONE if terminated else self.enter(next_state, False)
