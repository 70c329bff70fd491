"""The state index of states that have features, and take turns in a ring buffer of rows."""

from collections.abc import Sequence
from typing import Any

from ...algorithms.problem import Learned
from ...core.backend import Backend
from ...core.codes import NONE, Floats
from ...core.layout import Labels, Layout
from ...jit.entry import entry_point
from ...results.checkpoint import Checkpoint
from ...results.feature_policies import GreedyOnFeatures, SoftmaxOnFeatures
from ...results.feature_values import FeatureValues
from ...results.result import Result
from ...results.stored_policies import NoPolicy, StoredPolicy
from ...sources.dynamics.python_env import PythonEnvDynamics, RowFinder
from ...sources.dynamics.simulator import SimulatorDynamics
from ...sources.parts.indexers import SimulatorRingBufferIndexer
from ...sources.parts.samplers import NEEDS_POLICY, NO_FAULT, SimulatorSampler
from ..memory import RunMemory
from ..single_steps import truncate_episode
from .encoding import Encoder
from .index import StateIndex
from .lazy_policies import fill_in_policies
from .masks import legal_actions, set_legal
from .own_tables import own_tables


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
        row = int(indexer.latest[run])
        is_masked = self.task.states.restricts_actions
        legal = legal_actions(memory, run, row) if is_masked else range(memory.job.sizes["action"])
        fill_in_policies(memory, run, row, self.task.dynamics.current_state(memory, run), legal)
        indexer.has_policy[run] = 1
        faults[run] = NO_FAULT
        return True

    def read(self, memory: RunMemory, learned: Learned) -> tuple[StoredPolicy, Checkpoint]:
        job = memory.job
        task = job.task
        features = job.algorithm.representation.features
        assert learned.weights is not None and features is not None
        inputs = task.states.inputs
        # Only an Agent's user knows whether its task has illegal actions.
        restricts_actions = task.states.restricts_actions and task.dynamics.backend is not Backend.AGENT
        values = FeatureValues(
            layout=Layout.full(Labels([]), task.layout.actions),
            runs=len(learned.weights),
            weights=learned.weights,
            tables=own_tables(memory, {}),
            features=features,
            is_optimal=not job.entries.v and not job.problem.predicting,
            has_preferences=job.algorithm.learns == "policy",
            restricts_actions=restricts_actions,
            of_afterstates=inputs.simulator is not None,
            takes_arrays=inputs.takes_arrays,
            simulator=task.dynamics.simulator if restricts_actions else inputs.simulator,
        )
        if job.problem.predicting:
            return NoPolicy(values), {}
        return SoftmaxOnFeatures(values) if values.has_preferences else GreedyOnFeatures(values), {}

    def matches(self, result: Result) -> bool:
        values = result.value_function
        is_alike = isinstance(values, FeatureValues) and values.of_afterstates == bool(self.task.states.afterstates)
        return is_alike and result.layout.actions == self.task.layout.actions


def _advance(run: Any, is_first: bool) -> int:
    return run.state_index.advance(is_first)


class RingBufferRows(RowFinder):
    """Hands states from Python to one run."""

    def __init__(self, memory: RunMemory, run: int) -> None:
        self.memory = memory
        self.run = run
        self.rows = {}
        self.encoder = Encoder(memory, run)
        self.spare = memory.job.sizes["state"] - 1
        self._address = memory.address(run)
        self._current_rows = memory.run.state
        self._observation = self.encoder.observation()
        self._all_actions = range(memory.job.sizes["action"])
        self._is_masked = memory.job.task.states.restricts_actions
        self._advance = entry_point(memory.composition, _advance, bool)

    def _legal(self, observation: object, info: object) -> Sequence[int]:
        dynamics = self.memory.job.task.dynamics
        assert isinstance(dynamics, PythonEnvDynamics)
        return dynamics.legal(observation, info) if self._is_masked else self._all_actions

    def row_of(self, observation: object, info: object, terminated: bool = False) -> int:
        if terminated:
            return NONE
        legal = self._legal(observation, info)
        points = self.encoder.points(observation, legal)
        row = self._advance(self._address, self._current_rows[self.run] == NONE)
        if self._is_masked:
            set_legal(self.memory, self.run, row, observation, legal)
        self._fill(row, observation, points, legal)
        return row

    def _fill(self, row: int, state: object, points: list[Floats], legal: Sequence[int]) -> None:
        self.encoder.store(row, points, legal)
        fill_in_policies(self.memory, self.run, row, state, legal)

    def is_at(self, row: int, observation: object, info: object, terminated: bool) -> bool:
        if terminated:
            return row == NONE
        return self._is_latest(self.encoder.points(observation, self._legal(observation, info)))

    def _is_latest(self, points: list[Floats]) -> bool:
        return bool(points) and points[-1].tobytes() == self._observation.tobytes()

    # For an Agent, whose user may ask about any state at any time.

    def key(self, state: object) -> bytes:
        return self.encoder.points(state, self._all_actions)[0].tobytes()

    def row(self, state: object) -> int:
        points = self.encoder.points(state, self._all_actions)
        if self._current_rows[self.run] != NONE and self._is_latest(points):
            return int(self._current_rows[self.run])
        latest = self._observation.copy()
        self._fill(self.spare, state, points, self._all_actions)
        self._observation[:] = latest
        return self.spare

    def rows_of_step(self, state: object, next_state: object, terminated: bool) -> tuple[int, int]:
        """A step that does not start where the last one ended begins a new episode."""
        row = int(self._current_rows[self.run])
        points = self.encoder.points(state, self._all_actions)
        next_points = [] if terminated else self.encoder.points(next_state, self._all_actions)
        if row == NONE or not self._is_latest(points):
            entry_point(self.memory.composition, truncate_episode)(self._address)
            row = self._enter(state, points, is_first=True)
        return row, NONE if terminated else self._enter(next_state, next_points, is_first=False)

    def _enter(self, state: object, points: list[Floats], is_first: bool) -> int:
        row = self._advance(self._address, is_first)
        self._fill(row, state, points, self._all_actions)
        return row
