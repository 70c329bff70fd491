"""tabrl's own tasks, handed out as Gymnasium environments."""

from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from ..core.errors import TabrlError
from ..core.layout import Layout
from .table import HiddenTableTask
from .task import Task


class Exported(gymnasium.Env[Any, Any]):
    """Observations and actions are positions in the source's `states` and `actions`.

    Gymnasium has no illegal actions, so one is replaced by the nearest legal action. `info` has the `action_mask` of
    the new state, and the `action` that was taken.
    """

    def __init__(self, source: Any, layout: Layout) -> None:
        self.source, self.layout = source, layout
        self.observation_space = gymnasium.spaces.Discrete(len(layout.states))
        self.action_space = gymnasium.spaces.Discrete(len(layout.actions))
        self.spec = EnvSpec("tabrl/Task-v0", entry_point=lambda: type(self)(source))  # type: ignore[call-arg,arg-type]
        self._row: int | None = None
        self._age = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._row, self._age = self.begin(), 0
        return self._row, {"action_mask": self._mask(self._row)}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._row is None:
            raise gymnasium.error.ResetNeeded("Call reset before the first step of each episode.")
        if not self.action_space.contains(action):
            raise TabrlError(f"The action {action!r} is not in {self.action_space}.")
        legal = self._legal(self._row)
        place = int(np.argmin(np.abs(legal - action)))
        row, reward, terminated = self.move(place, int(legal[place]))
        row = self._row if row < 0 else row  # a simulator may end in a state that has no row
        self._row, self._age = None if terminated else row, self._age + 1
        info = {"action_mask": self._mask(row), "action": int(legal[place])}
        return row, reward, terminated, self._age == self.source.max_steps, info

    def as_task(self, limit: int | None) -> Task:
        """The source itself, which runs compiled, under the labels that this environment shows."""
        task = self.source.task()
        task = task.renamed(task.name, min((steps for steps in (limit, task.max_steps) if steps), default=None))
        states, actions = (type(labels)(range(len(labels))) for labels in (task.layout.states, task.layout.actions))
        task.layout = replace(task.layout, states=states, actions=actions)
        if task.table is not None and not isinstance(task, HiddenTableTask):
            task.table = replace(task.table, layout=task.layout)
        return task

    def begin(self) -> int:
        raise NotImplementedError

    def move(self, place: int, action: int) -> tuple[int, float, bool]:
        """Take the `action` that is at `place` among the legal ones."""
        raise NotImplementedError

    def _legal(self, row: int) -> Any:
        return self.layout.action[self.layout.indptr[row] : self.layout.indptr[row + 1]]

    def _mask(self, row: int) -> Any:
        return np.bincount(self._legal(row), minlength=len(self.layout.actions)).astype(np.int8)


class TableEnv(Exported):
    def __init__(self, mdp: Any) -> None:
        task = mdp.task()
        super().__init__(mdp, task.layout)
        self._table, self._state = task.table, 0
        self._observed = task.observed if isinstance(task, HiddenTableTask) else range(len(task.layout.states))
        self._starts = np.cumsum(task.table.start)

    def begin(self) -> int:
        self._state = self._draw(self._starts)
        return int(self._observed[self._state])

    def move(self, place: int, action: int) -> tuple[int, float, bool]:
        table = self._table
        pair = table.layout.indptr[self._state] + place
        outcome = table.indptr[pair] + self._draw(
            table.probability[table.indptr[pair] : table.indptr[pair + 1]].cumsum()
        )
        self._state = table.next_state[outcome]
        return int(self._observed[self._state]), float(table.reward[outcome]), bool(table.terminated[outcome])

    def _draw(self, cumulative: Any) -> int:
        return int(cumulative.searchsorted(self.np_random.random() * cumulative[-1], "right"))


class SimulatorEnv(Exported):
    def __init__(self, simulator: Any) -> None:
        super().__init__(simulator, simulator.layout())
        self._plain = simulator.plain(self.layout)

    def begin(self) -> int:
        self._plain.np_random = self.np_random
        return self._plain.reset()[0]

    def move(self, place: int, action: int) -> tuple[int, float, bool]:
        return self._plain.step(action)[:3]
