"""From the loop's rows and pairs to those of a result, and so from what runs have learned to a table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...algorithms.problem import Learned, ListedPolicies
from ...core.codes import Floats
from ...core.layout import Labels, Layout
from ...core.pair_policies import PairPolicy
from ...results.checkpoint import ROWS, Checkpoint
from ...results.stored_policies import FixedTable, GreedyOnTable, ListedPolicy, SoftmaxTable
from ...results.value_functions import ValueTable
from ...rules.fixed_policy import FixedPolicy
from ..memory import RunMemory
from .own_tables import own_tables

type Positions = Iterable[NDArray[np.int64]]


class ResultIndex:
    """For declared states. Arrays have a leading axis of runs."""

    def __init__(self, memory: RunMemory) -> None:
        self.memory = memory
        self.layout = memory.job.task.layout

    def terminal(self) -> NDArray[np.bool_]:
        return self.memory.job.task.states.terminal

    def target_policy(self) -> PairPolicy | None:
        """In prediction, π."""
        policies = self.memory.job.problem.policies
        return policies.policy if isinstance(policies, ListedPolicies) else None

    def by_pair(self, table: NDArray[Any], unknown: float = 0) -> NDArray[Any]:
        """A copy, in the result's order. `unknown` is for the states that a run has not reached."""
        return table[:, self.memory.job.problem.places].copy()

    def by_state(self, table: NDArray[Any], unknown: float = 0) -> NDArray[Any]:
        return table[:, : len(self.layout.states)].copy()

    def by_loop_pair(self, values: Floats) -> Floats:
        """The reverse of `by_pair`, for the first run."""
        return values

    def positions_of_rows(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Where the states in some of the first run's rows are in the result, keeping -1."""
        return rows

    def checkpoint(self) -> Checkpoint:
        return {}

    def stored_policy(self, memory: RunMemory, learned: Learned) -> ListedPolicy:
        """From runs with no update pending. It shares only `learned.weights` with them."""
        job = memory.job
        layout = self.layout
        target = self.target_policy()
        initial = job.algorithm.uniform_initial or 0
        q: Any = None
        visits = None
        weights = learned.weights
        if job.entries.q:
            q = self.by_pair(learned.values, initial)
            visits = self.by_pair(learned.visits)
            if job.algorithm.uniform_initial != 0 or weights is not None:
                q[self.terminal()[layout.state] & (visits == 0)] = 0
        if job.entries.v:
            first = job.segments["entry"][0]
            state_visits = self.by_state(learned.visits[:, first:])
            v = np.where(self.terminal() & (state_visits == 0), 0, self.by_state(learned.values[:, first:], initial))
            visits = state_visits if visits is None else visits
        elif target is None:
            v = layout.reduce(np.maximum, q)
        else:
            with np.errstate(invalid="ignore"):
                v = layout.reduce(np.add, q * target.probability) + target.unsupported_mass * initial
        missing = np.nan if job.problem.from_log else -np.inf
        tables = own_tables(memory, {"pair": self.by_pair, "state": self.by_state})
        values = ValueTable(
            layout=layout, runs=len(v), v=v, q=q, visits=visits, weights=weights, tables=tables, missing=missing
        )
        if job.algorithm.learns == "policy":
            return SoftmaxTable.of_preferences(replace(values, q=None, visits=state_visits), q)
        return GreedyOnTable(values) if target is None else FixedTable(values, target.probability)


class HashedResultIndex(ResultIndex):
    """It lists the `states`. Each of the `runs` has the position there of the state in each of its rows."""

    def __init__(self, memory: RunMemory, runs: Sequence[int], states: Labels, positions_by_run: Positions) -> None:
        self.memory = memory
        self.runs = runs
        actions = memory.job.task.layout.actions
        self.position_of_row = np.full((len(runs), memory.job.sizes["state"]), -1, np.int32)
        self.row_of_position = np.full((len(runs), len(states)), -1, np.int64)
        legal = np.zeros((len(states), len(actions)), bool)
        for k, (run, positions) in enumerate(zip(runs, positions_by_run, strict=True)):
            self.position_of_row[k, : len(positions)] = positions
            self.row_of_position[k, positions] = np.arange(len(positions))
            legal[positions] |= memory.legal_pairs(run).reshape(-1, len(actions))[: len(positions)]
        legal[~legal.any(axis=1)] = True
        self.layout = Layout.of_pairs(states, actions, *np.nonzero(legal))

    def terminal(self) -> NDArray[np.bool_]:
        return np.zeros(len(self.layout.states), bool)

    def target_policy(self) -> PairPolicy | None:
        if not self.memory.job.problem.predicting:
            return None
        layout = self.layout
        shares = self.by_pair(self.memory.of(FixedPolicy).target_probability[list(self.runs)]).max(axis=0)
        shares += (layout.reduce(np.add, shares) == 0)[layout.state]  # uniform, in a state never reached
        total = layout.reduce(np.add, shares)[layout.state]
        probability = np.where(np.abs(total - 1) < 1e-9, shares, shares / total)
        return PairPolicy(layout, probability, np.zeros(len(layout.states)), None)

    def _loop_pairs(self, k: int) -> NDArray[np.int64]:
        """Negative for a state that the run has not reached."""
        return self.row_of_position[k, self.layout.state] * len(self.layout.actions) + self.layout.action

    def by_pair(self, table: NDArray[Any], unknown: float = 0) -> NDArray[Any]:
        return np.array([_take(row, self._loop_pairs(k), unknown) for k, row in enumerate(table)], table.dtype)

    def by_state(self, table: NDArray[Any], unknown: float = 0) -> NDArray[Any]:
        by_run = zip(table, self.row_of_position, strict=True)
        return np.array([_take(values, rows, unknown) for values, rows in by_run], table.dtype)

    def by_loop_pair(self, values: Floats) -> Floats:
        table = np.zeros(self.memory.job.sizes["pair"])
        pairs = self._loop_pairs(0)
        table[pairs[pairs >= 0]] = values[pairs >= 0]
        return table

    def positions_of_rows(self, rows: NDArray[Any]) -> NDArray[Any]:
        return _take(self.position_of_row[0], rows, -1)

    def checkpoint(self) -> Checkpoint:
        return {ROWS: self.position_of_row}


def _take(values: NDArray[Any], places: NDArray[Any], unknown: float) -> NDArray[Any]:
    return np.where((places >= 0) & (places < len(values)), values.take(places, mode="clip"), unknown)


def in_order(reached: list[Labels]) -> tuple[Labels, Positions]:
    """All the states, sorted, and the positions there of each run's."""
    names: Any = reached[0].names if len(reached) == 1 else list(set().union(*reached))
    try:
        order = sorted(range(len(names)), key=names.__getitem__)
    except TypeError:
        order = sorted(range(len(names)), key=lambda at: repr(names[at]))
    states = Labels([names[at] for at in order])
    return states, [np.argsort(order)] if len(reached) == 1 else map(states.find_all, reached)
