"""Tasks that show more than a learner sees: the whole state to a heuristic, or whose turn it is."""

from collections.abc import Callable
from typing import Any

from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from .checked_functions import any_action, itself
from .simulator import Simulator
from .stepped import SteppedTask
from .table import HiddenTableTask, TableTask
from .task import Task

Heuristic = Callable[[Any], Any]


def for_heuristic(task: Task, heuristic: Heuristic) -> tuple[Task, Any]:
    """A task and a policy that do what `heuristic` would, on seeing the whole state of a task that hides a part."""
    if isinstance(task, HiddenTableTask):
        return TableTask(task.name, task.table, task.max_steps), heuristic
    if task.simulator is not None:
        return _following(task.simulator, heuristic).task().renamed(task.name, task.max_steps), "uniform"
    assert isinstance(task, SteppedTask)
    one = Labels(range(1))
    return SteppedTask(
        task.name, task.how, _Following(task, heuristic), Layout.full(one, one), [0], task.max_steps
    ), "uniform"


class _Refusal(TabrlError):
    def __str__(self) -> str:
        return f"In state {self.args[0]!r} the baseline gives {self.args[1]!r}. It must give one legal action."


def _following(simulator: Simulator, heuristic: Heuristic) -> Simulator:
    """The whole state may never repeat, so the heuristic acts inside the simulator, where it needs no table."""
    step, observe, legal = simulator.step, simulator.observe or itself, simulator.legal or any_action
    actions = simulator.actions

    def follow(state: Any, _: int, rng: Any) -> Any:
        action = heuristic(state)
        if action not in actions or not legal(observe(state), action):
            raise _Refusal(state, action)
        return step(state, action, rng)

    return Simulator(simulator.reset, follow, 1, 1, lambda state: 0, player=simulator.player, name=simulator.name)


class _Following:
    """An environment in bins, in which the heuristic acts on the observation before it is binned."""

    def __init__(self, task: SteppedTask, heuristic: Heuristic) -> None:
        self.task, self.heuristic, self.unwrapped, self.bins = task, heuristic, task.env.unwrapped, task.env
        while not hasattr(self.bins, "unbinned"):
            self.bins = self.bins.env

    def reset(self, seed: int | None = None) -> tuple[int, None]:
        self.seen = self.task.env.reset(seed=seed)[0]
        return 0, None

    def step(self, _: int) -> tuple[Any, ...]:
        state = (self.seen[0], self.bins.unbinned) if self.task.horizon else self.bins.unbinned
        if (position := self.task.layout.actions.find(action := self.heuristic(state))) < 0:
            raise _Refusal(state, action)
        self.seen, *outcome = self.task.env.step(self.task.actions[position])
        return 0, *outcome


def showing_the_player(game: Task) -> Task:
    """Its states are `(player, what the learner sees)`."""
    simulator = game.simulator
    player, observe, legal = simulator.player, simulator.observe or itself, simulator.legal
    shown = Simulator(
        simulator.reset,
        simulator.step,
        observe=lambda state: (player(state), observe(state)),
        legal=legal and (lambda seen, action: legal(seen[1], action)),
        player=player,
        actions=simulator.actions,
    )
    return shown.task().renamed(game.name, game.max_steps)


def in_python(task: Task) -> Task:
    """A simulator's task, stepped from Python."""
    if task.in_python:
        return task
    stepped = task.simulator.stepped("to match another", None if task.finds_states else task.layout)
    return stepped.renamed(task.name, task.max_steps)
