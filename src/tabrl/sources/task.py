"""What every source hands over: a frozen task, made of dynamics, a state space and a clock."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..algorithms.problem import LazyPolicies, Memory, Policies, RewardRange
from ..core.backend import Backend
from ..core.box import Box
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..core.records import as_numbers, parts_of
from ..exact.table import TransitionTable
from ..rules.interfaces import Sampler
from .clock import Clock
from .inputs import Inputs
from .probing import distinct_values, has_continuous_part
from .state_spaces import (
    ContinuousStates,
    DeclaredStates,
    HashedAfterstates,
    KeyLayout,
    MaskedContinuousStates,
    StateSpace,
)

SAMPLED_STEPS = 5000  # random ones, from which the bounds of continuous states are estimated
SAMPLED_INPUTS = 2000  # the same where Python must call a function on each state
LONGEST_SAMPLED = 500  # of those, in one episode
FEW_STATES = 20_000  # which a table learns better than tiles, even if they are floats
SLOW_STEPS = 300_000  # a budget on continuous states, where each step goes through Python


class Dynamics:
    """Where a task's steps come from. Its `sampler` is the part that the loop runs."""

    backend: Backend
    how: str  # the backend, in words for a summary
    usual_steps: int  # a budget for when none is given
    step_cost = 4  # of a compiled step, against one of a small table
    identity = ""  # a run can be resumed on a task with the same layout, backend and identity
    table: TransitionTable | None = None  # the exact dynamics, if they are known
    simulator: Any = None  # the `Simulator` that it runs, if any
    by_positions = False  # whether positions stand in for the labels that the simulator has
    key: KeyLayout | None = None  # of a compiled simulator whose states are not declared
    logged_steps: int | None = None  # if it replays a log, which then chooses the actions
    sketch = ""  # of a log, by which another that shares its rows is recognised
    terminates = False  # whether some episode is known to terminate

    def sampler(self, states: StateSpace) -> Sampler:
        raise NotImplementedError

    def sizes(self) -> dict[str, int]:
        """Those that the fields of its `sampler` name."""
        return {}

    def metric_names(self) -> tuple[str, ...]:
        """Those of the numbers that each step reports beside its reward."""
        return ()

    def state_columns(self) -> list[str] | None:
        """The names of a state's parts, where the states themselves do not show them."""
        return None

    def known_rewards(self) -> RewardRange | None:
        return None

    def notes(self) -> dict[str, str]:
        """More lines for a summary."""
        return {}

    def with_exploring_starts(self, sampler: Sampler, name: str) -> Sampler:
        """Its `sampler`, changed to start each episode in a uniformly drawn live state."""
        raise TabrlError(
            f"exploring_starts must be able to start anywhere, which needs a known table, and {name} has none. "
            "Use MonteCarlo(epsilon=...) instead."
        )

    def restorable(self, sampler: Sampler) -> Sampler:
        """Its `sampler`, changed to keep what it needs to go back to a state, if it can."""
        return sampler

    def restorable_rows(self, memory: Memory, run: int) -> NDArray[np.bool_] | bool:
        """What that sampler's `can_restore` says of each row."""
        return True

    def with_positions(self, layout: Layout) -> Self:
        """The same dynamics, for a task whose states and actions are labelled by their positions in `layout`."""
        raise NotImplementedError

    def random_states(self, steps: int, max_steps: int) -> Iterator[Any]:
        """The states of some random steps, which are the same on every call."""
        raise NotImplementedError

    def as_written(self, state: Any) -> Any:
        """One of the `random_states`, with the lists and arrays that a user's function would be given."""
        return state

    def error_of(self, memory: Memory, run: int) -> Exception:
        """Why its sampler failed in this run. The run can then try the step again."""
        raise NotImplementedError

    def defining_arrays(self) -> list[NDArray[Any]] | None:
        """For a fingerprint: the arrays that define it, or None if `defining_code` does."""
        return None

    def defining_code(self) -> object:
        return self.simulator


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    dynamics: Dynamics
    states: StateSpace
    clock: Clock = field(default_factory=Clock)
    partially_observable: bool = False  # whether the learner is known to see only a part of the state
    grid: Any = None  # (rows, columns, moves), if the states are the cells of a grid
    endings: Any = ()  # of a grid: the cells in which no one acts, each with its mark. See core/grids.py.
    notes: Mapping[str, str] = field(default_factory=dict)  # more lines for a summary

    @property
    def layout(self) -> Layout:
        return self.states.layout

    @property
    def actions(self) -> Labels:
        return self.layout.actions if self.states.is_declared else self.states.actions

    @property
    def table(self) -> TransitionTable | None:
        return self.dynamics.table

    @property
    def in_python(self) -> bool:
        """Whether Python takes the steps, and hands each to the loop."""
        return self.dynamics.backend in (Backend.PYTHON, Backend.AGENT)

    @property
    def can_look_ahead(self) -> bool:
        """Whether it is a simulator of one player, in which several actions can be tried from one state."""
        return self.dynamics.simulator is not None and not (self.clock.two_player or self.dynamics.by_positions)

    @property
    def has_afterstates(self) -> bool:
        simulator = self.dynamics.simulator
        return simulator is not None and simulator.afterstate is not None and not self.dynamics.by_positions

    def renamed(self, name: str, max_steps: int | None) -> Task:
        return replace(self, name=name, clock=replace(self.clock, max_steps=max_steps))

    def check_endless(self, seen_to_terminate: bool = False) -> None:
        if self.clock.two_player or self.clock.horizon:
            what = "A game" if self.clock.two_player else "A task with a horizon"
            raise TabrlError(f'{what} has no gamma="average". Use gamma=1 for the total reward.')
        if seen_to_terminate or self.dynamics.terminates:
            raise TabrlError(f'gamma="average" is for tasks that never end, and {self.name} has episodes that do.')

    def usual_steps(self, policies: Policies | None = None) -> int:
        """A budget for when none is given."""
        if not self.states.uses_ring_buffer:
            return self.dynamics.usual_steps
        if self.in_python or isinstance(policies, LazyPolicies):
            return SLOW_STEPS
        return 40_000_000 // max(4, self.box().dimensions)  # a step costs more with each dimension

    def steps_in_time_of(self, steps: int) -> int:
        """So many of a plain simulator's compiled steps, or fewer of steps that cost more."""
        return steps * 4 // max(4, self.dynamics.step_cost)

    @cached_property
    def is_continuous(self) -> bool:
        """Whether its states never repeat."""
        if self.states.uses_ring_buffer or self.states.bounds is not None:
            return True
        simulator = self.dynamics.simulator
        if self.states.is_declared or self.states.restricts_actions or simulator is None:
            return False
        with contextlib.suppress(Exception):  # the run will meet it again, and explain it
            parts = (part for state in self._random_states(3) for _, part in parts_of(state))
            if any(isinstance(part, float | np.floating) for part in parts):
                return self._sample_hardly_repeats() or has_continuous_part(simulator, self.clock.max_steps)
        return False

    def _sample_hardly_repeats(self) -> bool:
        sample = self._sample
        floats = sample[:, (sample % 1 != 0).any(axis=0)]
        has_varied_float = any(len(np.unique(column)) > len(column) / 4 for column in floats.T)
        return has_varied_float and distinct_values(map(tuple, sample.tolist())) > FEW_STATES

    def box(self) -> Box:
        """What features are computed from: its states or their afterstates, taken as numbers."""
        states = self.states
        if states.box is not None:
            return states.box
        if not states.is_declared:
            return self._box_of_states()
        listed = states.afterstates and states.afterstates.listed
        return Box.around(np.array(list(map(as_numbers, listed or states.layout.states))))

    def _box_of_states(self) -> Box:
        states = self.states
        if states.box is not None and states.inputs.are_plain:
            return states.box
        return Box.around(self._sample) if states.bounds is None else Box(states.bounds, lambda: self._sample)

    def _box_of(self, inputs: Inputs) -> Box:
        if inputs.are_plain:
            return self._box_of_states()
        return inputs.box_of(map(self.dynamics.as_written, self._random_states(SAMPLED_INPUTS)))

    def with_ring_buffer(self, lookback: int, inputs: Inputs | None = None) -> Task:
        """The same task, with states that have features in place of rows of their own."""
        inputs = inputs or Inputs()
        kind = MaskedContinuousStates if self.states.restricts_actions else ContinuousStates
        return replace(self, states=kind(self.layout.actions, self._box_of(inputs), lookback, inputs))

    def with_afterstates(self) -> Task:
        """The same task, for a learner that values its simulator's afterstates in a table, or lists their features."""
        states = self.states
        if states.is_declared:
            listed = Inputs(simulator=self.dynamics.simulator).listed(self.layout)
            return replace(self, states=DeclaredStates(self.layout, afterstates=listed))
        inputs = Inputs(simulator=self.dynamics.simulator, by_digest=self.in_python)
        restricts = states.restricts_actions
        hashed = HashedAfterstates(states.actions, restricts_actions=restricts, inputs=inputs, box=self._box_of(inputs))
        return replace(self, states=hashed)

    def _random_states(self, steps: int) -> Iterator[Any]:
        return self.dynamics.random_states(steps, min(self.clock.max_steps or LONGEST_SAMPLED, LONGEST_SAMPLED))

    @cached_property
    def _sample(self) -> Floats:
        points = [as_numbers(state) for state in self._random_states(SAMPLED_STEPS)]
        if len(set(map(len, points))) != 1 or not np.isfinite(points).all():
            raise TabrlError(
                f"These features need states of finite numbers, all of one length, and {self.name}'s are not."
            )
        return np.array(points)


class Source:
    """One of tabrl's own sources."""

    def task(self) -> Task:
        raise NotImplementedError

    def to_gymnasium(self) -> Any:
        """This task as a Gymnasium environment. Observations and actions are positions in `states` and `actions`."""
        raise NotImplementedError


def usual_steps(layout: Layout) -> int:
    """Enough to learn a compiled task of this size, within a second or so where the table fits in the cache."""
    small = min(layout.n_pairs * 200_000, 40_000_000)
    large = min(layout.n_pairs * 16_000, 70_000_000)
    return max(4_000_000, small, large)
