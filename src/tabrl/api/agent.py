"""A learner for users who own the loop."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np

from ..algorithms import as_online_algorithm
from ..algorithms.features import FeatureFunction, FeatureMatrix, Features, NTuples
from ..algorithms.features.bounded import Bounded
from ..algorithms.problem import LazyPolicies, ListedPolicies
from ..algorithms.saving import check_same_rule
from ..core import checks, files
from ..core.box import Box
from ..core.codes import NONE
from ..core.errors import TabrlError
from ..core.layout import Labels
from ..engine import loop, single_steps
from ..engine.budget import Budget
from ..engine.job import LONGEST_EPISODE, Job, learning_job
from ..engine.runner import Runs
from ..engine.states.state_table import grow
from ..engine.workspace import Workspace, in_open_episodes
from ..jit.entry import entry_point
from ..results import storage
from ..results.history import History
from ..results.result import Result
from ..results.stored_policies import FixedTable, NoPolicy
from ..sources.dynamics.agent import AgentDynamics
from ..sources.inputs import Inputs
from ..sources.state_spaces import FIRST_CAPACITY, ContinuousStates, MaskedContinuousStates, MaskedStates, StateSpace
from ..sources.task import Task
from .agent_states import AgentStates, NamedStates, NumberedStates, StatesWithFeatures, not_legal

MOST_ACTIVE = 1024  # of the indices that a function gives


class Agent:
    """A learner for your own loop. Call `act` for an action, and `observe` with what came of it.

    Args:
        algorithm: any rule, such as `QLearning()`.
        n_states: states are the whole numbers below this. With None they are any hashable values, in a table that
            grows, or whatever the algorithm's features take.
        n_actions: actions are the whole numbers below this.
        gamma: the discount, from 0 to 1, or "average" for the reward per step. By default 0.99.
        seed: a whole number. By default a fresh one.
        policy: a policy whose values to predict. With `TD`, by default "uniform".
        behavior: the policy that `act` then follows.

    Raises:
        TabrlError: if an argument is invalid, or the algorithm needs `n_states` or bounds that were not given.

    Example:
        agent = tabrl.Agent(tabrl.QLearning(alpha=0.5, epsilon=0.1), None, 2)
        action = agent.act("start")
        agent.observe("start", action, 1.0, "end", terminated=True)
    """

    def __init__(
        self,
        algorithm: Any,
        n_states: int | None,
        n_actions: int,
        *,
        gamma: float | str | None = None,
        seed: int | None = None,
        policy: Any = None,
        behavior: Any = None,
    ) -> None:
        self.n_actions = checks.count("n_actions", n_actions)
        self.n_states = None if n_states is None else checks.count("n_states", n_states)
        self.gamma = checks.gamma(gamma, policy)
        self.seed = checks.seed(seed)
        self.algorithm = as_online_algorithm(algorithm)
        self._runs = Runs(self._first_job(policy, behavior), self.seed, range(1))
        self.algorithm = self._runs.job.algorithm
        self._attach(())
        composition = self._runs.job.composition
        self._address = self._runs.memory.address(0)
        self._act = entry_point(composition, single_steps.act, int)
        self._observe = entry_point(composition, single_steps.observe, int, int, float, int, bool)

    def act(self, state: Any, legal: Any = None) -> int:
        """Choose an action, exploring as the algorithm does.

        Args:
            state: the state in which to act.
            legal: the actions allowed there, as a list or a mask of bools. They are remembered until given again.

        Returns:
            An action, which is a whole number below `n_actions`.

        Raises:
            TabrlError: if the state is out of range, or has no legal action.
        """
        try:
            row = self._rows[state]
        except KeyError, TypeError:
            row = self._states.row(state)
        if legal is not None:
            self._states.restrict(row, state, legal)
        return self._act(self._address, row)

    def observe(
        self,
        state: Any,
        action: int,
        reward: float,
        next_state: Any,
        terminated: bool,
        truncated: bool = False,
        next_legal: Any = None,
    ) -> None:
        """Learn from one step. A step that does not start where the last one ended begins a new episode.

        Args:
            state: where the step began.
            action: the one that was taken, which need not be the one offered.
            reward: a finite number.
            next_state: where it led.
            terminated: whether the task itself ended.
            truncated: whether the episode was cut, as at a time limit.
            next_legal: the actions allowed in `next_state`, as for `act`.

        Raises:
            TabrlError: if a state or the action is out of range, or the reward is not a finite number.
        """
        try:
            row = self._rows[state]
            next_row = NONE if terminated else self._rows[next_state]
        except KeyError, TypeError:
            row, next_row = self._states.rows_of_step(state, action, reward, next_state, terminated)
        if type(action) is not int or not 0 <= action < self.n_actions:
            action = self._states.position(action)
        if next_legal is not None and not terminated:
            self._states.restrict(next_row, next_state, next_legal)
        try:
            status = self._observe(self._address, row, action, reward, next_row, truncated)
        except TabrlError:
            raise
        except TypeError, ValueError:
            status = single_steps.BAD_REWARD
        if status == single_steps.NEEDS_SPACE:
            self._workspace.make_room()
        elif status == single_steps.BAD_REWARD:
            raise TabrlError(f"The reward {reward!r}, in state {state!r}, is not a finite number.")
        elif status:
            raise not_legal(action, state, self._states.legal(row))

    def value(self, state: Any, action: Any = None) -> float:
        """V(state), or Q(state, action), as the table stands. A state that has not been met has the initial value.

        It is quick, except for `CountAndPlan` and `LSTD`, which must solve first.

        Returns:
            The value, as a float.

        Raises:
            TabrlError: if the state or the action is out of range.
        """
        job = self._runs.job
        position = NONE if action is None else self._states.position(action)
        row = self._states.row_if_met(state)
        if row is None:
            return float(self.algorithm.uniform_initial or 0)
        has_q = job.entries.q and self.algorithm.learns != "policy"
        if not job.has_values or self.algorithm.solves_when_read or (position != NONE and not has_q):
            return self.result().value(state, action)
        if position == NONE and job.entries.v:
            return self._read(single_steps.value_of_entry, job.segments["entry"][0] + row)
        if position == NONE:
            return self._read(single_steps.expected_value if job.problem.predicting else single_steps.best_value, row)
        is_legal = position in self._states.legal(row)
        return self._read(single_steps.value_of_entry, row * self.n_actions + position) if is_legal else -np.inf

    def _read(self, function: Any, position: int) -> float:
        return entry_point(self._runs.job.composition, function, int)(self._address, position)

    def result(self) -> Result:
        """The table as it stands, without the updates that wait for the episode to go on. The agent is unchanged.

        Returns:
            A `Result`.
        """
        return self._snapshot(check=True)

    def save(self, path: files.PathLike) -> None:
        """Write a `.npz` file, from which `tabrl.load` gives an agent that goes on exactly as this one would.

        Raises:
            TabrlError: if the agent predicts a policy that is a function, or the file cannot be written.
        """
        metadata, arrays = self._snapshot(check=False, resumable=True).pack()
        problem = self._runs.job.problem
        if isinstance(problem.policies, LazyPolicies):
            raise TabrlError("This agent's policy is code, which a file does not hold. Save agent.result() instead.")
        if isinstance(problem.policies, ListedPolicies) and not problem.is_continuous:
            arrays["behavior"] = problem.policies.behavior
        storage.write(path, "agent", metadata | {"n_states": self.n_states, "capacity": self._capacity}, arrays)

    @classmethod
    def restore(cls, metadata: dict[str, Any], arrays: storage.Arrays, algorithm: Any = None) -> Self:
        """`algorithm` is needed where the agent had a rule of its user's own."""
        saved = Result.restore(metadata, arrays)
        width = len(saved.layout.actions)
        given: dict[str, Any] = {}
        if isinstance(saved.stored_policy, FixedTable):
            given = {"policy": arrays["target"].reshape(-1, width), "behavior": arrays["behavior"].reshape(-1, width)}
        elif isinstance(saved.stored_policy, NoPolicy):  # any other policy on continuous states is code
            given = {"policy": "uniform"}
        agent = cls(
            algorithm or saved.algorithm, metadata["n_states"], width, gamma=saved.gamma, seed=saved.seed, **given
        )
        check_same_rule(agent.algorithm, saved.algorithm)
        grow(agent._runs.memory, metadata["capacity"])
        agent._runs.memory.restore(saved.checkpoint)
        agent._runs.chunks = list(saved.history.chunks)
        agent._attach(saved.layout.states.names if agent.n_states is None else ())
        return agent

    def __reduce__(self) -> Any:
        raise TypeError("An Agent cannot be pickled or copied. Use agent.save(path) and tabrl.load(path).")

    def __repr__(self) -> str:
        return f"<Agent: {self.algorithm!r}, {self._states}, {self._runs.steps[0]:,} steps>"

    @property
    def _capacity(self) -> int:
        """How many states the loop's table has room for."""
        return len(self._runs.job.task.layout.states)

    def _first_job(self, policy: Any, behavior: Any) -> Job:
        predicting = policy is not None or self.algorithm.learns == "v"
        features = self.algorithm.representation.features
        actions = Labels(range(self.n_actions))
        states: StateSpace = MaskedStates(actions, self.n_states or FIRST_CAPACITY)
        if self.n_states is None and features is not None:
            lookback = int(min(self.algorithm.state_lookback, LONGEST_EPISODE))
            kind = ContinuousStates if predicting else MaskedContinuousStates
            states = kind(actions, _box(features), lookback, Inputs(features))
        elif self.n_states is None and (predicting or self.algorithm.uniform_initial is None):
            reason = "predict a policy's values" if predicting else "start from a table of values"
            raise TabrlError(f"To {reason}, an Agent needs n_states.")
        if behavior is not None and not predicting:
            raise TabrlError("behavior acts while another policy is predicted. Give policy as well.")
        policies = states.policies("uniform" if policy is None else policy, behavior) if predicting else None
        task = Task("Agent", AgentDynamics(), states)
        return learning_job(task, self.algorithm, self.gamma, Budget("episodes", 0), policies=policies)

    def _attach(self, states: Sequence[Hashable]) -> None:
        self._workspace = Workspace(self._runs.memory, range(1))
        self._workspace.attach(0)
        if self._runs.job.problem.is_continuous:
            self._states: AgentStates = StatesWithFeatures(self._runs)
        elif self.n_states is None:
            self._states = NamedStates(self._runs, states)
        else:
            self._states = NumberedStates(self._runs, self.n_states)
        self._rows = self._states.rows

    def _snapshot(self, check: bool, resumable: bool = False) -> Result:
        self._workspace.detach()
        try:
            memory = in_open_episodes(self._runs.memory, loop.store_pending_updates)
            result = self._runs.result(single=True, check=check, memory=memory)
        finally:
            self._workspace.attach(0)
        result.history = History(1, [*self._runs.chunks, self._workspace.episode_log()])
        result.checkpoint = result.checkpoint if resumable else {}
        return result


def _box(features: Features) -> Box:
    """An Agent has no environment to sample, so its features must say what a state is."""
    if isinstance(features, FeatureMatrix):
        raise TabrlError("With a matrix of features, an Agent needs n_states.")
    if isinstance(features, NTuples):
        return Box.around(np.zeros((0, features.n_cells)))
    if isinstance(features, FeatureFunction):
        if features.size is None or features.gives_indices is None:
            raise TabrlError(
                "An Agent has no environment to ask, so say how many features there are: "
                "tabrl.FeatureVector(function, size), or tabrl.FeatureIndices(function, size)."
            )
        length = min(features.size, MOST_ACTIVE) if features.gives_indices else features.size
        return Box.around(np.zeros((0, length)))._replace(is_ragged=features.gives_indices)
    assert isinstance(features, Bounded)
    low, high = np.array(features.low, float), np.array(features.high, float)
    if not (np.isfinite(low).all() and np.isfinite(high).all()) or (low.ndim and high.ndim and low.size != high.size):
        raise TabrlError(
            f"An Agent has no environment to ask, so give its {type(features).__name__} low and high, with a number "
            "for each dimension."
        )
    bounds = np.array(np.broadcast_arrays(low.ravel(), high.ravel()))
    return Box(bounds, lambda: bounds)
