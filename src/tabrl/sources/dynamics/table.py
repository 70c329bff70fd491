"""Dynamics that are drawn from a transition table."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...algorithms.problem import RewardRange
from ...core.backend import Backend
from ...core.codes import Floats
from ...core.layout import Layout
from ...exact.table import TransitionTable
from ...rules.alias import alias_table
from ...rules.interfaces import Sampler
from ..clock import Clock
from ..parts import samplers
from ..state_spaces import DeclaredStates, StateSpace
from ..task import Dynamics, Task, usual_steps

LARGE_TABLE = 2**15  # pairs


def table_task(name: str, dynamics: TableDynamics, max_steps: int | None, grid: object = None) -> Task:
    table = dynamics.table
    return Task(
        name,
        dynamics,
        TableStates(dynamics.layout, dynamics),
        Clock(max_steps, semi_markov=table.duration is not None),
        partially_observable=dynamics.layout is not table.layout,
        grid=grid,
        endings=() if grid is None else _endings(table),
    )


@dataclass(frozen=True, eq=False)
class TableStates(DeclaredStates):
    dynamics: TableDynamics

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        return self.dynamics.any_by_row(self.dynamics.table.live)

    @cached_property
    def terminal(self) -> NDArray[np.bool_]:
        return ~self.dynamics.any_by_row(~self.dynamics.table.terminal)


@dataclass(frozen=True, eq=False)
class TableDynamics(Dynamics):
    table: TransitionTable = field()

    backend = Backend.TABLE
    how = "compiled from its table"
    step_cost = 1

    @property
    def layout(self) -> Layout:
        """What the learner sees."""
        return self.table.layout

    def rows_of(self, states: NDArray[Any]) -> NDArray[Any]:
        """The learner's row for each of these states of the table."""
        return states

    def any_by_row(self, by_state: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return by_state

    def by_table_pair(self, by_pair: Floats) -> Floats:
        """From the pairs that a learner sees to the table's own."""
        return by_pair

    @property
    def usual_steps(self) -> int:  # type: ignore[override]
        return usual_steps(self.table.layout)

    @cached_property
    def terminates(self) -> bool:  # type: ignore[override]
        table = self.table
        return bool(table.can_terminate[(table.live | (table.start > 0))[table.layout.state]].any())

    def sampler(self, states: StateSpace) -> Sampler:
        layout = self.table.layout
        if LARGE_TABLE < layout.n_pairs == len(layout.states) * len(layout.actions):
            return samplers.LargeTableSampler(stride=len(layout.actions), **self._alias_tables)
        return samplers.TableSampler(**self._alias_tables)

    @cached_property
    def _alias_tables(self) -> dict[str, Any]:
        table = self.table
        # Alias tables of one width are found without a lookup, which is worth some padding.
        width = int(np.diff(table.indptr).max())
        if width * table.layout.n_pairs > max(2 * len(table.probability), 2**14):
            width = 0
        aliases = alias_table(table.indptr, table.probability, width)
        outcomes = aliases["outcome"].copy()
        aliases["outcome"] = table.encoded_next_state[outcomes]
        return {
            "aliases": aliases,
            "rewards": table.reward[outcomes],
            "durations": np.zeros(0) if table.duration is None else table.duration[outcomes],
            "width": width,
            "first_bucket": table.indptr,
            "start_aliases": _start_aliases(table.start),
        }

    def known_rewards(self) -> RewardRange:
        return self._reward_range

    @cached_property
    def _reward_range(self) -> RewardRange:
        return RewardRange.of(self.table.reward, self.table.terminated)

    def with_exploring_starts(self, sampler: Sampler, name: str) -> Sampler:
        live = self.table.live
        if not live.any():
            return sampler
        return type(sampler)(**sampler.settings | {"start_aliases": _start_aliases(live / live.sum())})

    def with_positions(self, layout: Layout) -> Self:
        return replace(self, table=replace(self.table, layout=layout))

    def defining_arrays(self) -> list[NDArray[Any]]:
        table = self.table
        arrays: list[Any] = [
            table.indptr,
            table.probability,
            table.next_state,
            table.reward,
            table.terminated,
            table.start,
        ]
        return arrays if table.duration is None else [*arrays, table.duration]


@dataclass(frozen=True, eq=False)
class HiddenTableDynamics(TableDynamics):
    """The learner sees the table's states only through `observed`, which gives each a state of `observed_layout`."""

    observed_layout: Layout
    observed: NDArray[Any]

    @property
    def layout(self) -> Layout:
        return self.observed_layout

    @cached_property
    def observed_pair(self) -> NDArray[Any]:
        """For each of the table's pairs."""
        return self.layout.find(self.observed[self.table.layout.state], self.table.layout.action)

    @cached_property
    def identity(self) -> str:  # type: ignore[override]
        return str(hash(tuple(self.observed.tolist())))

    def rows_of(self, states: NDArray[Any]) -> NDArray[Any]:
        return self.observed[states]

    def any_by_row(self, by_state: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.bincount(self.observed, by_state, len(self.layout.states)) > 0

    def by_table_pair(self, by_pair: Floats) -> Floats:
        return by_pair[self.observed_pair]

    def sampler(self, states: StateSpace) -> Sampler:
        shift = self.table.layout.indptr[:-1] - self.layout.indptr[self.observed]
        return samplers.HiddenTableSampler(observed=self.observed, shift=shift, **self._alias_tables)

    def sizes(self) -> dict[str, int]:
        return {"hidden state": len(self.observed)}

    def with_positions(self, layout: Layout) -> Self:
        return replace(self, observed_layout=layout)


def _start_aliases(distribution: Floats) -> NDArray[Any]:
    possible = np.flatnonzero(distribution)
    aliases = alias_table(np.array([0, len(possible)]), distribution[possible])
    aliases["outcome"] = possible[aliases["outcome"]]
    return aliases


def _endings(table: TransitionTable) -> list[tuple[int, str]]:
    """A grid's terminal cells. Those that pay most are goals, and the others holes."""
    arrives = table.terminated & table.live[np.repeat(table.layout.state, np.diff(table.indptr))]
    paid = dict(zip(table.next_state[arrives].tolist(), table.reward[arrives].tolist(), strict=True))
    most = max(paid.values(), default=0)
    return [(cell, "G" if reward == most else "H") for cell, reward in paid.items() if not table.live[cell]]
