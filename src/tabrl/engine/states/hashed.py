"""State indices for states that get their rows as they are reached. Each run numbers its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...algorithms.problem import LazyPolicies
from ...core.errors import TabrlError
from ...core.layout import Labels
from ...results.checkpoint import ROWS
from ...results.result import Result
from ...sources.dynamics.simulator import SimulatorDynamics
from ...sources.parts.indexers import HashIndexer
from ...sources.parts.samplers import NEEDS_POLICY, NO_FAULT, TABLE_FULL, SimulatorSampler
from ..memory import RunMemory
from .index import StateIndex
from .keys import unique_keys
from .lazy_policies import fill_in_policies, listed_actions
from .masks import legal_actions
from .result_index import HashedResultIndex, Positions, in_order
from .state_table import EnvStateTable, StateTable, check_states_repeat, grow

_CAPACITY = "rows.n_legal"  # a checkpoint's array with an item for each row
# A table's actions are listed for the loop once Python has been asked about so many states, and this share of them.
FEWEST_ASKED = 256
ASKED_SHARE = 1 / 128


class HashIndex(StateIndex):
    @property
    def known(self) -> Labels | None:
        """The states that a result lists, if not just those that were reached."""
        return self.task.states.known

    @property
    def lists_reached_only(self) -> bool:  # type: ignore[override]
        return self.known is None

    def result_index(self, runs: Sequence[int] | None = None) -> HashedResultIndex:
        runs = range(len(self.memory.records)) if runs is None else runs
        if (known := self.known) is None:
            return HashedResultIndex(self.memory, runs, *self._reached(runs))
        return HashedResultIndex(self.memory, runs, known, (known.find_all(Labels(self.states(run))) for run in runs))

    def _reached(self, runs: Sequence[int]) -> tuple[Labels, Positions]:
        """The states that any of the runs has reached, in order, and where each run's are among them."""
        return in_order([Labels(self.states(run)) for run in runs])

    def matches(self, result: Result) -> bool:
        return ROWS in result.checkpoint and result.layout.actions == self.task.layout.actions

    def restore(self, result: Result) -> None:
        capacity = result.checkpoint[_CAPACITY].shape[-1]
        if capacity.bit_count() != 1:
            raise TabrlError("This run cannot go on: its checkpoint is damaged. Its values can still be read.")
        grow(self.memory, capacity)
        super().restore(result)


class CompiledHashIndex(HashIndex):
    """The loop's `HashIndexer` finds the rows, and stops only when it needs Python."""

    def __init__(self, memory: RunMemory) -> None:
        super().__init__(memory)
        assert isinstance(self.task.dynamics, SimulatorDynamics)
        self.dynamics = self.task.dynamics
        self.indexer = memory.of(HashIndexer)
        self.faults = memory.of(SimulatorSampler).fault
        key = self.dynamics.code.memory_layout.key
        assert key is not None
        self.key_type = key.dtype
        self._listed: dict[int, NDArray[Any]] = {}  # keeps alive what each run points to
        self._latest: tuple[object, HashedResultIndex] | None = None

    def states(self, run: int) -> Sequence[Any]:
        return self.dynamics.states_of_keys(self._keys(run))

    def _keys(self, run: int) -> NDArray[np.int64]:
        return self.indexer.keys[run, : self.indexer.n_found[run]]

    def _reached(self, runs: Sequence[int]) -> tuple[Labels, Positions]:
        by_run = list(map(self._keys, runs))
        keys, positions = unique_keys(np.concatenate(by_run), self.key_type)
        return Labels(self.dynamics.states_of_keys(keys)), np.split(
            positions, np.cumsum(list(map(len, by_run[:-1])), dtype=int)
        )

    def n_found(self) -> int:
        return int(self.indexer.n_found.max())

    def result_index(self, runs: Sequence[int] | None = None) -> HashedResultIndex:
        """Listing a million states takes a second, so the latest index is kept until more are found."""
        runs = range(len(self.memory.records)) if runs is None else runs
        key = list(runs), self.indexer.n_found.tolist(), self.memory.job.sizes["state"]
        if self._latest is None or self._latest[0] != key:
            self._latest = key, super().result_index(runs)
        return self._latest[1]

    def handle_stop(self, run: int) -> bool:
        memory = self.memory
        if self.faults[run] == NEEDS_POLICY:
            row = int(self.indexer.n_with_policy[run])
            state = self.dynamics.current_state(memory, run)
            fill_in_policies(memory, run, row, state, legal_actions(memory, run, row))
            self.indexer.n_with_policy[run] = row + 1
            self._list_table(run, row + 1, state)
        elif self.faults[run] == TABLE_FULL:
            check_states_repeat(self.task.name, lambda: self.states(run), self.indexer.found_at[run])
            if self.indexer.n_found[run] < self.max_states:
                return False
            memory.run.step_budget[run] = memory.run.steps[run]
            self.over_limit.add(run)
        else:
            return super().handle_stop(run)
        self.faults[run] = NO_FAULT
        return True

    def _list_table(self, run: int, n_asked: int, state: object) -> None:
        """Listing costs about as much as the questions that came before it, and changes no result."""
        policies = self.memory.job.problem.policies
        if run in self._listed or not isinstance(policies, LazyPolicies) or policies.differ:
            return
        table = policies.target
        if table.n_listed() and n_asked >= max(FEWEST_ASKED, ASKED_SHARE * table.n_listed()):
            others = list(self._listed.values())
            actions = self.task.layout.actions
            self._listed[run] = others[0] if others else listed_actions(table, state, actions, self.key_type)
            self.memory.point("policy.listed", self._listed[run], slice(run, run + 1))

    def grow_if_full(self) -> bool:
        full = self.faults == TABLE_FULL
        if not full.any():
            return False
        self.faults[full] = NO_FAULT
        grow(self.memory, 2 * self.memory.job.sizes["state"])
        return True


class PythonHashIndex(HashIndex):
    """For an environment that is stepped from Python."""

    def __init__(self, memory: RunMemory) -> None:
        super().__init__(memory)
        self.tables: dict[int, EnvStateTable] = {}

    def row_finder(self, run: int) -> EnvStateTable:
        if run not in self.tables:
            self.tables[run] = EnvStateTable(self.memory, run, self.known)
        return self.tables[run]

    def states(self, run: int) -> Sequence[Any]:
        return self.row_finder(run).states

    def restore(self, result: Result) -> None:
        super().restore(result)
        for run, rows in enumerate(result.checkpoint[ROWS]):
            states = [result.layout.states[at] for at in rows[rows >= 0].tolist()]
            self.tables[run] = EnvStateTable(self.memory, run, self.known, states)


class AgentIndex(HashIndex):
    """An Agent gives it a `table`. A result lists the states in the order of their rows."""

    table: StateTable

    def states(self, run: int) -> Sequence[Any]:
        return self.table.states

    @property
    def known(self) -> Labels:
        return Labels(self.table.states[:])
