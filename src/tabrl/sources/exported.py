"""tabrl's own tasks, handed out as Gymnasium environments."""

import base64
import copy
import math
import operator
import zlib
from contextlib import suppress
from dataclasses import replace
from pickle import PicklingError
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Discrete

from ..core.errors import TabrlError
from ..core.grids import with_grid_names
from ..core.layout import Labels, Layout
from ..jit.hashing.dependencies import DependencyHash
from . import pickling
from .dynamics.python_simulator import PythonSimulator
from .task import Task

EXPORTED_ID = "tabrl/Task-v0"
_NO_CLOCK = "Gymnasium has no durations and no turns. Give this task to train or evaluate as it is."


class Exported(gymnasium.Env[Any, Any]):
    """Observations and actions are positions in the source's `states` and `actions`.

    Gymnasium has no illegal actions, so one is replaced by the nearest legal action. `info` has the `action_mask` of
    the new state, and the `action` that was taken, which after a reset is -1. A step adds a simulator's metrics.
    """

    layout: Layout

    def __init__(self, source: Any) -> None:
        self.source = source
        self._made_from: EnvSpec | None = None
        self._row: int | None = None
        self._age = 0
        self._attributes: list[object] = []
        self._legal_rule = ""
        self.follow_source()

    def follow_source(self, thorough: bool = True) -> None:
        """Read the source again if it has changed. Only a `thorough` look sees a new constant behind `legal`."""
        attributes = [self.source, *vars(self.source).values()]
        rules = [getattr(self.source, name, None) for name in ("legal", "legal_choice")]
        rule = DependencyHash(rules).key if thorough else self._legal_rule
        unchanged = len(attributes) == len(self._attributes) and all(
            map(operator.is_, attributes, self._attributes, strict=True)
        )
        if unchanged and rule == self._legal_rule:
            return
        before = self.spaces_of_source() if self._attributes else None
        self.read_source()
        if self.spaces_of_source() != before:
            self.observation_space, self.action_space = self.spaces_of_source()
        self._attributes = attributes
        self._legal_rule = rule
        self._row = None

    def spaces_of_source(self) -> tuple[Discrete[Any], Discrete[Any]]:
        return Discrete(len(self.layout.states)), Discrete(len(self.layout.actions))

    @property
    def spec(self) -> EnvSpec:
        """It holds the whole source as text, so that `gymnasium.make` can build the task anywhere, also from JSON."""
        if self._made_from is not None:
            return self._made_from
        spec = EnvSpec(EXPORTED_ID, max_episode_steps=self.source.max_steps)
        with suppress(TypeError, PicklingError):  # a source that holds a lock or a file cannot be made again
            spec.kwargs = {"source": base64.b64encode(zlib.compress(pickling.dumps(self.source), 1)).decode()}
            spec.entry_point = f"{__name__}:{from_spec.__name__}"
        return spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._made_from = spec

    def __getstate__(self) -> bytes:
        """Through cloudpickle, since a simulator is often made of lambdas."""
        return pickling.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickling.loads(state))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Not through `__getstate__`, which would cut the functions off from their globals."""
        twin = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def reset(self, *, seed: int | None = None, options: object = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.follow_source(thorough=seed is not None)
        self._row = self.begin()
        self._age = 0
        return self._row, {"action_mask": self._mask(self._row), "action": -1}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._row is None:
            raise gymnasium.error.ResetNeeded("Call reset before the first step of each episode.")
        if not self.action_space.contains(action):
            raise TabrlError(f"The action {action!r} is not in {self.action_space}.")
        legal = self._legal(self._row)
        place = int(np.argmin(np.abs(legal - action)))
        row, reward, terminated = self.move(place, int(legal[place]))
        row = self._row if row < 0 else row  # a simulator may end in a state that has no row
        self._row = None if terminated else row
        self._age = self._age + 1
        info = {"action_mask": self._mask(row), "action": int(legal[place])}
        metrics = self.metrics()
        if taken := info.keys() & metrics:
            raise TabrlError(f"info has its own {min(taken)!r}, so give that metric another name.")
        return row, reward, terminated, self._age >= (self.source.max_steps or math.inf), info | metrics

    def as_task(self, limit: int | None) -> Task:
        """The source itself, which runs compiled, under the labels that this environment shows."""
        task = self.source.task()
        shortest = min((steps for steps in (limit, task.clock.max_steps) if steps), default=None)
        states, actions = (Labels(range(len(labels))) for labels in (task.layout.states, task.layout.actions))
        layout = with_grid_names(replace(task.layout, states=states, actions=actions), task.grid)
        return replace(
            task.renamed(task.name, shortest),
            dynamics=task.dynamics.with_positions(layout),
            states=replace(task.states, layout=layout),
        )

    def read_source(self) -> None:
        """Set `layout`, and whatever `begin` and `move` need."""
        raise NotImplementedError

    def begin(self) -> int:
        raise NotImplementedError

    def move(self, place: int, action: int) -> tuple[int, float, bool]:
        """Take the `action` that is at `place` among the legal ones."""
        raise NotImplementedError

    def metrics(self) -> dict[str, float]:
        """Of the latest move."""
        return {}

    def _legal(self, row: int) -> Any:
        return self.layout.action[self.layout.indptr[row] : self.layout.indptr[row + 1]]

    def _mask(self, row: int) -> Any:
        return np.bincount(self._legal(row), minlength=len(self.layout.actions)).astype(np.int8)


class TableEnv(Exported):
    def read_source(self) -> None:
        task = self.source.task()
        if task.table.duration is not None:
            raise TabrlError(_NO_CLOCK)
        self.layout = task.layout
        self._table = task.table
        self._state = 0
        self._observed = task.dynamics.rows_of(np.arange(len(task.table.layout.states)))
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
    def read_source(self) -> None:
        self.layout = self.source.layout()
        self._functions = PythonSimulator(self.source, self.layout)

    def begin(self) -> int:
        self._functions.np_random = self.np_random
        return self._functions.reset()[0]

    def move(self, place: int, action: int) -> tuple[int, float, bool]:
        row, reward, terminated, _, clock = self._functions.step(action)
        if clock:
            raise TabrlError(_NO_CLOCK)
        return row, reward, terminated

    def metrics(self) -> dict[str, float]:
        metrics = self._functions.metrics
        return dict(zip(metrics.names(), metrics.latest.tolist(), strict=True))


def from_spec(source: str) -> gymnasium.Env[Any, Any]:
    """The entry point in an exported environment's spec."""
    return pickling.loads(zlib.decompress(base64.b64decode(source))).to_gymnasium()
