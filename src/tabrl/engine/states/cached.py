"""The state index of a rollout whose policy acts in any state, so that a row only caches a state's action."""

from typing import Any

from ...algorithms.rollout import ActorRollout
from ...core.codes import NONE
from ...core.errors import TabrlError
from ...core.layout import plain, state_label
from ...core.records import by_value
from ...sources.dynamics.python_env import RowFinder
from ...sources.dynamics.simulator import SimulatorDynamics
from ...sources.parts.samplers import POLICY_FAILED, PythonEnvSampler, SimulatorSampler
from ..memory import RunMemory
from .index import StateIndex


class CacheIndex(StateIndex):
    """A compiled simulator needs nothing of it, since the loop's `CacheIndexer` finds the rows."""

    def __init__(self, memory: RunMemory) -> None:
        super().__init__(memory)
        self.finders: dict[int, CachedRows] = {}

    def row_finder(self, run: int) -> CachedRows:
        if run not in self.finders:
            self.finders[run] = CachedRows(self.memory, run)
        return self.finders[run]

    def handle_stop(self, run: int) -> bool:
        """Where the policy failed, it is asked again in Python, which can say why."""
        algorithm = self.memory.job.algorithm
        dynamics = self.task.dynamics
        assert isinstance(algorithm, ActorRollout) and isinstance(dynamics, SimulatorDynamics)
        if self.memory.of(SimulatorSampler).fault[run] == POLICY_FAILED:
            state = dynamics.current_state(self.memory, run)
            algorithm.act(state)
            raise TabrlError(f"The policy failed in state {plain(state)!r}, but not when it was asked again.")
        return super().handle_stop(run)

    def n_found(self) -> int:
        return max((finder.n_asked for finder in self.finders.values()), default=0)


class CachedRows(RowFinder):
    """For a task that is stepped from Python. It asks the policy about each new state, and starts afresh when full."""

    def __init__(self, memory: RunMemory, run: int) -> None:
        algorithm = memory.job.algorithm
        assert isinstance(algorithm, ActorRollout)
        self.rows = {}
        self.n_asked = 0
        self._act = algorithm.act
        self._actions = memory.of(PythonEnvSampler).action[run]

    def row_of(self, observation: Any, info: object, terminated: bool = False) -> int:
        if terminated:
            return NONE
        try:
            return self.rows[plain(observation)]
        except KeyError, TypeError:
            label = by_value(state_label(observation))
        if label not in self.rows:
            action = self._act(observation)
            self.n_asked += 1
            if len(self.rows) == len(self._actions):
                self.rows.clear()
            self._actions[len(self.rows)] = action
            self.rows[label] = len(self.rows)
        return self.rows[label]
