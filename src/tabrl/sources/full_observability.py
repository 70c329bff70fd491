"""Wrappers that expose more than a learner sees: the full state to a heuristic, or whose turn it is."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from .action_functions import itself, legal_by_label
from .dynamics.python_env import DeclaredRowFinder, PythonEnvDynamics
from .dynamics.table import TableDynamics, table_task
from .simulator import Simulator
from .state_spaces import DeclaredStates
from .task import Task

Heuristic = Callable[[Any], Any]


def for_heuristic(task: Task, heuristic: Heuristic) -> tuple[Task, Any]:
    """A task and a policy that do what `heuristic` would, on seeing the full state of a partially observable task."""
    dynamics = task.dynamics
    max_steps = task.clock.max_steps
    if task.table is not None:
        return table_task(task.name, TableDynamics(task.table), max_steps), heuristic
    if dynamics.simulator is not None:
        return _following(dynamics.simulator, heuristic).task().renamed(task.name, max_steps), "uniform"
    assert isinstance(dynamics, PythonEnvDynamics)
    one = Labels(range(1))
    env = _Following(task, dynamics, heuristic)
    dynamics = replace(dynamics, env=env, actions=[0], read_mask=None, row_finder=DeclaredRowFinder(task.name, one))
    return Task(task.name, dynamics, DeclaredStates(Layout.full(one, one)), task.clock), "uniform"


class _Refusal(TabrlError):
    def __str__(self) -> str:
        return f"In state {self.args[0]!r} the baseline gives {self.args[1]!r}. It must give one legal action."


def _following(simulator: Simulator, heuristic: Heuristic) -> Simulator:
    """The whole state may never repeat, so the heuristic acts inside the simulator, where it needs no table."""
    step = simulator.step
    observe = simulator.observe or itself
    is_legal = legal_by_label(simulator)

    def follow(state: Any, _: int, rng: Any) -> Any:
        action = heuristic(state)
        if not is_legal(observe(state), action):
            raise _Refusal(state, action)
        return step(state, action, rng)

    return Simulator(simulator.reset, follow, 1, 1, lambda state: 0, player=simulator.player, name=simulator.name)


class _Following:
    """An environment in bins, in which the heuristic acts on the observation before it is binned."""

    def __init__(self, task: Task, dynamics: PythonEnvDynamics, heuristic: Heuristic) -> None:
        self.task = task
        self.dynamics = dynamics
        self.heuristic = heuristic
        self.unwrapped = dynamics.env.unwrapped
        self.bins = dynamics.env
        while not hasattr(self.bins, "unbinned"):
            self.bins = self.bins.env

    def reset(self, seed: int | None = None) -> tuple[int, None]:
        self.seen, self.info = self.dynamics.env.reset(seed=seed)
        return 0, None

    def step(self, _: int) -> tuple[Any, ...]:
        state = (self.seen[0], self.bins.unbinned) if self.task.clock.horizon else self.bins.unbinned
        position = self.task.layout.actions.find(action := self.heuristic(state))
        if position not in self.dynamics.allowed(self.info):
            raise _Refusal(state, action)
        self.seen, *outcome = self.dynamics.env.step(self.dynamics.actions[position])
        self.info = outcome[-1]
        return 0, *outcome


def with_player_in_observation(game: Task) -> Task:
    """Its states are `(player, what the learner sees)`."""
    simulator = game.dynamics.simulator
    player = simulator.player
    observe = simulator.observe or itself
    legal = simulator.legal
    shown = Simulator(
        simulator.reset,
        simulator.step,
        observe=lambda state: (player(state), observe(state)),
        legal=legal and (lambda seen, action: legal(seen[1], action)),
        player=player,
        actions=simulator.actions_for_pairs(),
    )
    return shown.task().renamed(game.name, game.clock.max_steps)


def in_python(task: Task) -> Task:
    """A simulator's task, stepped from Python."""
    if task.in_python:
        return task
    stepped = task.dynamics.simulator.python_task("to match another", task.layout if task.states.is_declared else None)
    return stepped.renamed(task.name, task.clock.max_steps)
