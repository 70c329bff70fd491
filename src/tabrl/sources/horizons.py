"""The same task with a horizon: episodes end after so many steps, and a state is `(t, state)`."""

import itertools
from typing import Any

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout, check_size
from ..exact.table import TransitionTable
from ..jit.simulators.step_outputs import row_of
from .checked_functions import itself
from .simulator import Simulator
from .stepped import FindingSteppedTask, SteppedTask
from .table import HiddenTableTask, TableTask
from .task import Task


def with_horizon(source: Task | Simulator, horizon: int) -> Task:
    simulator = source if isinstance(source, Simulator) else source.simulator
    if simulator is not None:
        shown = _by_positions(simulator) if isinstance(source, Task) and source.by_positions else simulator
        task = _counting(shown, horizon).task()
    elif isinstance(source, TableTask):
        task = _unrolled(source, horizon)
    elif isinstance(source, SteppedTask):
        env, labels = _Counting(source.env, horizon), source.layout.actions
        task = stepped = FindingSteppedTask(source.name, source.how, env, labels, source.actions, source.max_steps)
        stepped.masks = isinstance(source, FindingSteppedTask) and source.masks
    else:
        raise TabrlError("A log's episodes end where it says, so it takes no horizon. Put the time into its state.")
    if isinstance(source, Task):
        task.hides_state, task.remarks = source.hides_state, source.remarks
        task.bounds = None if source.bounds is None else np.column_stack([[0, horizon], source.bounds])
    task.horizon = horizon
    return task


def _by_positions(simulator: Simulator) -> Simulator:
    """As its exported environment shows it."""
    step, observe, legal = simulator.step, simulator.observe or itself, simulator.legal
    shape, states, actions = simulator.n_states, simulator.states, simulator.actions
    return Simulator(
        simulator.reset,
        lambda state, action, rng: step(state, actions[action], rng),
        observe=lambda state: row_of(observe(state), shape),
        legal=legal and (lambda row, action: legal(states[row], actions[action])),
        n_actions=len(actions),
        name=simulator.name,
    )


def _counting(simulator: Simulator, horizon: int) -> Simulator:
    reset, step, observe = simulator.reset, simulator.step, simulator.observe or itself
    legal, player = simulator.legal, simulator.player

    def count(timed: Any, action: Any, rng: Any) -> Any:
        outcome, t = step(timed[1], action, rng), timed[0] + 1
        return ((t, outcome[0]), outcome[1], outcome[2] or t == horizon) + tuple(outcome[3:])  # noqa: RUF005

    return Simulator(
        lambda rng: (0, reset(rng)),
        count,
        observe=simulator.observe and (lambda timed: (timed[0], observe(timed[1]))),
        legal=legal and (lambda timed, action: legal(timed[1], action)),
        player=player and (lambda timed: player(timed[1])),
        actions=simulator.actions,
        name=simulator.name,
    )


def _unrolled(task: TableTask, horizon: int) -> TableTask:
    table, n_states = task.table, len(task.table.layout.states)
    check_size(horizon * n_states, len(task.layout.actions))
    checks.fits_in_memory(
        f"A table for each of {horizon:,} steps", horizon * (80.0 * len(table.reward) + 200 * n_states)
    )
    t = np.repeat(np.arange(horizon), len(table.reward))
    next_state = np.tile(table.next_state, horizon) + np.minimum(t + 1, horizon - 1) * n_states
    unrolled = TransitionTable(
        _at_each_time(table.layout, horizon),
        _end_to_end(table.indptr, horizon),
        np.tile(table.probability, horizon),
        next_state.astype(np.int32),
        np.tile(table.reward, horizon),
        np.tile(table.terminated, horizon) | (t == horizon - 1),
        np.pad(table.start, (0, (horizon - 1) * n_states)),
        None if table.duration is None else np.tile(table.duration, horizon),
    )
    if not isinstance(task, HiddenTableTask):
        return TableTask(task.name, unrolled, None)
    observed = (np.arange(horizon)[:, None] * len(task.layout.states) + task.observed).ravel()
    return HiddenTableTask(task.name, unrolled, None, _at_each_time(task.layout, horizon), observed)


def _at_each_time(layout: Layout, horizon: int) -> Layout:
    states = Labels(list(itertools.product(range(horizon), layout.states)))
    return Layout(states, layout.actions, _end_to_end(layout.indptr, horizon), np.tile(layout.action, horizon))


def _end_to_end(indptr: Any, copies: int) -> Any:
    return np.append(0, np.cumsum(np.tile(np.diff(indptr), copies)))


class _Counting:
    def __init__(self, env: Any, horizon: int) -> None:
        self.env, self.unwrapped, self.horizon, self.t = env, env.unwrapped, horizon, 0

    def reset(self, seed: int | None = None) -> tuple[Any, Any]:
        (observation, info), self.t = self.env.reset(seed=seed), 0
        return (0, observation), info

    def step(self, action: Any) -> tuple[Any, ...]:
        (observation, reward, terminated, truncated, info), self.t = self.env.step(action), self.t + 1
        return (self.t, observation), reward, terminated or self.t == self.horizon, truncated, info
