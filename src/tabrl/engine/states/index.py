"""The state index of declared states, and the base of the others."""

from collections.abc import Sequence
from typing import Any

from ...algorithms.problem import Learned
from ...results.checkpoint import Checkpoint
from ...results.result import Result
from ...results.stored_policies import StoredPolicy
from ...rules.interfaces import UNLIMITED
from ...sources.dynamics.python_env import PythonEnvDynamics, RowFinder
from ...sources.dynamics.simulator import SimulatorDynamics
from ...sources.parts.samplers import BAD_INPUT, SimulatorSampler
from ...sources.task import Task
from ..memory import RunMemory
from .encoding import Encoder
from .result_index import ResultIndex


class StateIndex:
    max_states = UNLIMITED  # past which a run stops
    lists_reached_only = False  # whether a result leaves out the states that were not reached

    def __init__(self, memory: RunMemory) -> None:
        self.memory = memory
        self.over_limit: set[int] = set()  # the runs that needed more than `max_states`

    @property
    def task(self) -> Task:
        return self.memory.job.task

    def states(self, run: int) -> Sequence[Any]:
        """The state in each of the run's rows."""
        return self.task.layout.states.names

    def row_finder(self, run: int) -> RowFinder:
        """For an environment that is stepped from Python."""
        dynamics = self.task.dynamics
        assert isinstance(dynamics, PythonEnvDynamics) and dynamics.row_finder is not None
        return dynamics.row_finder

    def handle_stop(self, run: int) -> bool:
        """See to a run that its compiled simulator has stopped. Gives whether it can go on before `grow_if_full`."""
        dynamics = self.task.dynamics
        if isinstance(dynamics, SimulatorDynamics) and self.memory.of(SimulatorSampler).fault[run] == BAD_INPUT:
            state = dynamics.current_state(self.memory, run)
            Encoder(self.memory, run).points(state, self.task.states.inputs.actions_in(state))  # which says why
        raise dynamics.error_of(self.memory, run)

    def grow_if_full(self) -> bool:
        """Called while no run is under way. Gives whether any was waiting for more rows."""
        return False

    def n_found(self) -> int:
        """The states of the run that has found most."""
        return 0

    def result_index(self, runs: Sequence[int] | None = None) -> ResultIndex:
        return ResultIndex(self.memory)

    def read(self, memory: RunMemory, learned: Learned) -> tuple[StoredPolicy, Checkpoint]:
        """A result's policy with its values, and what a checkpoint needs of this index. `memory` may be a copy."""
        index = self.result_index()
        return index.stored_policy(memory, learned), index.checkpoint()

    def matches(self, result: Result) -> bool:
        return result.layout == self.task.layout

    def restore(self, result: Result) -> None:
        self.memory.restore(result.checkpoint)
