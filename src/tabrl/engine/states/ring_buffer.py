"""The state index of continuous states, which take turns in a ring buffer of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...algorithms.problem import Learned
from ...core.codes import NONE
from ...core.errors import TabrlError
from ...core.layout import Labels, Layout
from ...core.records import as_numbers
from ...jit.entry import entry_point
from ...results.checkpoint import Checkpoint
from ...results.result import Result
from ...results.stored_policies import GreedyOnTiles, NoPolicy, StoredPolicy
from ...results.value_functions import TileValues
from ...rules.interfaces import ValuesPart
from ...sources.dynamics.python_env import RowFinder
from ...sources.dynamics.simulator import SimulatorDynamics
from ...sources.parts.indexers import RingBufferIndexer, SimulatorRingBufferIndexer
from ...sources.parts.samplers import NEEDS_POLICY, NO_FAULT, SimulatorSampler
from ..memory import RunMemory
from ..single_steps import truncate_episode
from .index import StateIndex
from .lazy_policies import fill_in_policies


class RingBufferIndex(StateIndex):
    def states(self, run: int) -> Sequence[Any]:
        return [None] * self.memory.job.sizes["state"]

    def row_finder(self, run: int) -> RingBufferRows:
        return RingBufferRows(self.memory, run)

    def handle_stop(self, run: int) -> bool:
        memory = self.memory
        faults = memory.of(SimulatorSampler).fault
        if faults[run] != NEEDS_POLICY:
            return super().handle_stop(run)
        assert isinstance(self.task.dynamics, SimulatorDynamics)
        indexer = memory.of(SimulatorRingBufferIndexer)
        state = self.task.dynamics.current_state(memory, run)
        fill_in_policies(memory, run, int(indexer.latest[run]), state, range(memory.job.sizes["action"]))
        indexer.has_policy[run] = 1
        faults[run] = NO_FAULT
        return True

    def read(self, memory: RunMemory, learned: Learned) -> tuple[StoredPolicy, Checkpoint]:
        job = memory.job
        representation = job.algorithm.representation
        weights = representation.reported_weights(memory.of(ValuesPart).weights, job.entries, job.problem)
        assert weights is not None and representation.tiles is not None
        values = TileValues(
            layout=Layout.full(Labels([]), job.task.layout.actions),
            runs=len(weights),
            weights=weights,
            tiles=representation.tiles,
            is_optimal=not job.problem.predicting,
        )
        return NoPolicy(values) if job.problem.predicting else GreedyOnTiles(values), {}

    def matches(self, result: Result) -> bool:
        return isinstance(result.value_function, TileValues) and result.layout.actions == self.task.layout.actions


def _enter(run: Any, is_first: bool) -> int:
    return run.state_index.enter(is_first)


def _encode(run: Any, row: int) -> None:
    run.learner.on_observation(row, run.state_index.observation)


class RingBufferRows(RowFinder):
    """Hands continuous states from Python to one run."""

    def __init__(self, memory: RunMemory, run: int) -> None:
        self.memory = memory
        self.run = run
        self.rows = {}
        self._address = memory.address(run)
        self._current_rows = memory.run.state
        self._observation = memory.of(RingBufferIndexer).observation[run]
        self._all_actions = range(memory.job.sizes["action"])
        self._enter = entry_point(memory.composition, _enter, bool)

    def _numbers(self, state: object) -> NDArray[np.float64]:
        numbers = as_numbers(state)
        if numbers.shape != self._observation.shape or not abs(sum(numbers.tolist())) < np.inf:
            raise TabrlError(f"A state here is {len(self._observation)} finite numbers, and {state!r} is not.")
        return numbers

    def enter(self, state: object, is_first: bool) -> int:
        self._observation[:] = self._numbers(state)
        row = self._enter(self._address, is_first)
        fill_in_policies(self.memory, self.run, row, state, self._all_actions)
        return row

    def row_of(self, observation: object, info: object, terminated: bool = False) -> int:
        return NONE if terminated else self.enter(observation, self._current_rows[self.run] == NONE)

    def is_at(self, row: int, observation: object, info: object, terminated: bool) -> bool:
        return row == NONE if terminated else self._is_latest(observation)

    def _is_latest(self, state: object) -> bool:
        return self._numbers(state).tolist() == self._observation.tolist()

    # For an Agent, whose user may ask about any state at any time.

    def row(self, state: object) -> int:
        if self._current_rows[self.run] != NONE and self._is_latest(state):
            return int(self._current_rows[self.run])
        latest = self._observation.copy()
        spare = self.memory.job.sizes["state"] - 1
        self._observation[:] = self._numbers(state)
        entry_point(self.memory.composition, _encode, int)(self._address, spare)
        self._observation[:] = latest
        fill_in_policies(self.memory, self.run, spare, state, self._all_actions)
        return spare

    def rows_of_step(self, state: object, next_state: object, terminated: bool) -> tuple[int, int]:
        """A step that does not start where the last one ended begins a new episode."""
        row = int(self._current_rows[self.run])
        if not terminated:
            self._numbers(next_state)
        if row == NONE or not self._is_latest(state):
            entry_point(self.memory.composition, truncate_episode)(self._address)
            row = self.enter(state, True)
        return row, NONE if terminated else self.enter(next_state, False)
