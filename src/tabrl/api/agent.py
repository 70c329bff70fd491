"""A learner for users who own the loop."""

from collections.abc import Hashable, Mapping, Set
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from ..core import checks, files
from ..core.codes import NONE
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout, check_size, plain
from ..engine import driven, loop
from ..engine.budget import Budget
from ..engine.job import Job, build, checked
from ..engine.memory import bytes_per_run
from ..engine.request import check_same_rule
from ..engine.runner import Runs
from ..engine.workspace import Workspace, in_open_episodes
from ..jit.inlining import entry_point
from ..results import storage
from ..results.history import History
from ..results.result import Result
from ..rules.rows import MaskedRows
from ..sources.driven import DrivenWorld
from ..sources.task import Task

FIRST_CAPACITY = 64  # states, of a table that grows


class _OwnLoop(Task):
    name, how, world = "Agent", "stepped by its user", DrivenWorld
    can_restart = False

    def __init__(self, n_states: int, n_actions: int) -> None:
        self.layout = Layout.full(Labels(range(n_states)), Labels(range(n_actions)))

    def values(self) -> dict[str, Any]:
        return {}

    def rows_part(self) -> MaskedRows:
        return MaskedRows(n_actions=len(self.layout.actions), actions=self.layout.action)

    def legal_pairs(self, memory: Mapping[str, NDArray[Any]], run: int) -> NDArray[np.bool_]:
        listed = self.layout.action < memory["rows.n_legal"][run][self.layout.state]
        pairs = (self.layout.indptr[self.layout.state] + memory["rows.legal"][run])[listed]
        return np.bincount(pairs, minlength=self.layout.n_pairs) > 0

    def exploring_starts(self) -> NoReturn:
        raise TabrlError("An Agent cannot choose where episodes start. Use MonteCarlo(epsilon=...) instead.")


class Agent:
    """Call `act` for an action, and `observe` with what came of it.

    Actions are 0 to `n_actions - 1`. States are 0 to `n_states - 1`, or with `n_states=None` any hashable values, in a
    table that grows. A state's legal actions are remembered until they are given again. With `policy`, or with `TD`,
    the agent predicts that policy's values, while `behavior` acts.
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
        self.gamma, self.seed = checks.gamma(gamma, policy), checks.seed(seed)
        self._rows: dict[Hashable, int] = {}
        self._legal: dict[int, tuple[int, ...]] = {}  # of the states in which some action is not
        self.algorithm = checked(algorithm)
        self._runs = Runs(self._first_job(policy, behavior), self.seed, range(1))
        self.algorithm = self._runs.job.algorithm
        self._take_seat()
        composition, self._address = self._runs.job.composition, self._runs.memory.address(0)
        self._act = entry_point(composition, driven.act, int)
        self._observe = entry_point(composition, driven.observe, int, int, float, int, bool)

    def act(self, state: Any, legal: Any = None) -> int:
        """The action to take in `state`. `legal` lists the actions allowed there, or is a mask of them."""
        try:
            row = self._rows[state]
        except (KeyError, TypeError):
            row = self._row(state)
        if legal is not None:
            self._restrict(row, state, legal)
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
        """Learn from one step. A step that does not start where the last one ended begins a new episode."""
        try:
            row, next_row = self._rows[state], NONE if terminated else self._rows[next_state]
        except (KeyError, TypeError):
            row, next_row = self._row(state), NONE if terminated else self._row(next_state)
        if type(action) is not int or not 0 <= action < self.n_actions:
            action = self._action(action)
        if next_legal is not None and not terminated:
            self._restrict(next_row, next_state, next_legal)
        try:
            status = self._observe(self._address, row, action, reward, next_row, truncated)
        except TabrlError:
            raise
        except (TypeError, ValueError):
            status = driven.BAD_REWARD
        if status == driven.NEEDS_SPACE:
            self._workspace.make_room()
        elif status == driven.BAD_REWARD:
            raise TabrlError(f"The reward {reward!r}, in state {state!r}, is not a finite number.")
        elif status:
            raise TabrlError(f"Action {action} is not legal in state {state!r}, which allows {list(self._legal[row])}.")

    def result(self) -> Result:
        """The table as it stands, without the updates that wait for the episode to go on. The agent is unchanged."""
        return self._snapshot(check=True)

    def save(self, path: files.PathLike) -> None:
        """Write a `.npz` file, from which `tabrl.load` gives an agent that goes on exactly as this one would."""
        metadata, arrays = self._snapshot(check=False, resumable=True).pack()
        if (given := self._runs.job.purpose.given) is not None:
            arrays["behavior"] = given.behavior
        storage.write(path, "agent", metadata | {"n_states": self.n_states, "capacity": self._capacity}, arrays)

    @classmethod
    def restore(cls, metadata: dict[str, Any], arrays: storage.Arrays, algorithm: Any = None) -> Self:
        """`algorithm` is needed where the agent had a rule of its user's own."""
        saved = Result.restore(metadata, arrays)
        width = len(saved.layout.actions)
        given = {"policy": arrays.get("target"), "behavior": arrays.get("behavior")}
        given = {name: probability.reshape(-1, width) for name, probability in given.items() if probability is not None}
        agent = cls(
            algorithm or saved.algorithm, metadata["n_states"], width, gamma=saved.gamma, seed=saved.seed, **given
        )
        check_same_rule(agent.algorithm, saved.algorithm)
        agent._grow(metadata["capacity"])
        agent._runs.memory.restore(saved.checkpoint)
        agent._runs.pieces = list(saved.history.pieces)
        agent._take_seat()
        if agent.n_states is None:
            agent._rows = {state: row for row, state in enumerate(saved.layout.states)}
        for row in np.flatnonzero(saved.layout.counts < width).tolist():
            agent._legal[row] = tuple(
                saved.layout.action[saved.layout.indptr[row] : saved.layout.indptr[row + 1]].tolist()
            )
        return agent

    def __reduce__(self) -> Any:
        raise TypeError("An Agent cannot be pickled or copied. Use agent.save(path) and tabrl.load(path).")

    def __repr__(self) -> str:
        steps = self._runs.steps[0]
        return f"<Agent: {self.algorithm!r}, {self.n_states or len(self._rows):,} states, {steps:,} steps>"

    @property
    def _capacity(self) -> int:
        """How many states the loop's table has room for."""
        return len(self._runs.job.task.layout.states)

    def _first_job(self, policy: Any, behavior: Any) -> Job:
        predicting = policy is not None or self.algorithm.learns == "v"
        if self.n_states is None and (predicting or self.algorithm.level is None):
            reason = "predict a policy's values" if predicting else "start from a table of values"
            raise TabrlError(f"To {reason}, an Agent needs n_states.")
        if behavior is not None and not predicting:
            raise TabrlError("behavior acts while another policy is predicted. Give policy as well.")
        task = _OwnLoop(self.n_states or FIRST_CAPACITY, self.n_actions)
        given = task.policies("uniform" if policy is None else policy, behavior) if predicting else None
        return build(task, self.algorithm, self.gamma, Budget("episodes", 0), given=given)

    def _take_seat(self) -> None:
        self._workspace = Workspace(self._runs.memory, range(1))
        self._workspace.seat(0)

    def _row(self, state: Any) -> int:
        label = plain(state)
        if self.n_states is not None:
            if (row := self._runs.job.task.layout.states.find(label)) < 0:
                advice = " For states with names, use n_states=None."
                raise TabrlError(f"The state {state!r} is not a whole number from 0 to {self.n_states - 1}.{advice}")
            self._rows[row] = row
            return row
        try:
            if label in self._rows:
                return self._rows[label]
        except TypeError:
            raise TabrlError(f"The state {state!r} is not hashable. Use a tuple, a number or text.") from None
        if label != label or (isinstance(label, tuple) and any(part != part for part in label)):
            raise TabrlError(f"The state {state!r} holds NaN, so it could never be recognised again.")
        if len(self._rows) == self._capacity:
            self._grow(2 * self._capacity)
        return self._rows.setdefault(label, len(self._rows))

    def _grow(self, capacity: int) -> None:
        if capacity == self._capacity:
            return
        check_size(capacity, self.n_actions)
        job = build(_OwnLoop(capacity, self.n_actions), self.algorithm, self.gamma, self._runs.job.budget)
        checks.fits_in_memory(f"A table of {capacity:,} states", bytes_per_run(job))
        self._runs.memory.fit(job)

    def _action(self, action: Any) -> int:
        if (position := self._runs.job.task.layout.actions.find(action)) < 0:
            raise TabrlError(f"The action {action!r} is not a whole number from 0 to {self.n_actions - 1}.")
        return position

    def _restrict(self, row: int, state: Any, legal: Any) -> None:
        listed = legal.tolist() if isinstance(legal, np.ndarray) else list(legal)
        if len(listed) == self.n_actions and _is_mask(legal, listed):
            listed = [action for action, allowed in enumerate(listed) if allowed]
        if self._legal.get(row) == tuple(listed):
            return
        actions = tuple(sorted({self._action(action) for action in listed}))
        if not actions:
            raise TabrlError(f"The state {state!r} has no legal action. Allow one, or end the episode on reaching it.")
        if self._runs.job.target is not None and len(actions) < self.n_actions:
            raise TabrlError("In prediction the policy says which actions are taken. Leave out legal.")
        memory, start = self._runs.memory, row * self.n_actions
        memory["rows.legal"][0, start : start + len(actions)], memory["rows.n_legal"][0, row] = actions, len(actions)
        self._legal[row] = actions
        entry_point(memory.composition, driven.legal_changed, int)(self._address, row)

    def _snapshot(self, check: bool, resumable: bool = False) -> Result:
        """The loop's table has room to spare and a place for every action. The result has neither."""
        self._workspace.park()
        try:
            whole = self._runs.result(single=True, check=check, read=in_open_episodes(self._runs.memory, loop.pay))
        finally:
            self._workspace.seat(0)
        states = Labels(range(self.n_states) if self.n_states else list(self._rows))
        allowed = self._runs.memory.legal_pairs(0).reshape(-1, self.n_actions)[: len(states)]
        layout, kept = Layout.of_pairs(states, whole.layout.actions, *np.nonzero(allowed)), np.flatnonzero(allowed)
        arrays = dict(whole.arrays)
        if whole.target is None:
            arrays |= {"q": arrays["q"][:, kept], "visits": arrays["visits"][:, kept]}
            arrays["v"] = layout.reduce(np.maximum, arrays["q"])
        history = History(1, [*self._runs.pieces, self._workspace.episode_log()])
        return Result(layout, whole.origin, arrays, history, whole.target, whole.checkpoint if resumable else None)


def _is_mask(legal: Any, listed: list[Any]) -> bool:
    """Booleans are a mask. So are zeros and ones that repeat, and Gymnasium's own masks, which are int8."""
    if isinstance(listed[0], bool | np.bool_):
        return True
    if not set(listed) <= {0, 1}:
        return False
    if len(set(listed)) < len(listed) or getattr(legal, "dtype", None) == np.int8:
        return True
    if listed == [1, 0] and not isinstance(legal, Set):  # a list of actions would be written [0, 1]
        raise TabrlError(
            "legal=[1, 0] could be a mask that allows only action 0, or a list of both actions. "
            "Write [True, False] for the mask, or [0, 1] for the list."
        )
    return False
