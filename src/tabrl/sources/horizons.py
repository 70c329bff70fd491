"""The same task with a horizon: episodes end after so many steps, and a state is `(t, state)`."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout, check_size
from ..exact.table import TransitionTable
from ..jit.simulators.step_outputs import row_of
from .action_functions import itself, label_by_position, legal_by_position
from .dynamics.python_env import PythonEnvDynamics
from .dynamics.table import HiddenTableDynamics, TableDynamics, table_task
from .simulator import Simulator
from .task import Task


def with_horizon(source: Task | Simulator, horizon: int) -> Task:
    task = _with_time(source, horizon).task() if isinstance(source, Simulator) else _task_with_time(source, horizon)
    return replace(task, clock=replace(task.clock, horizon=horizon))


def _task_with_time(source: Task, horizon: int) -> Task:
    dynamics = source.dynamics
    if (simulator := dynamics.simulator) is not None:
        task = _with_time(_by_positions(simulator) if dynamics.by_positions else simulator, horizon).task()
    elif isinstance(dynamics, TableDynamics):
        task = table_task(source.name, _unrolled(dynamics, horizon), None)
    elif isinstance(dynamics, PythonEnvDynamics):
        states = dynamics.hashed_states(source.layout.actions)
        dynamics = replace(dynamics, env=_TimeInObservation(dynamics.env, horizon), row_finder=None)
        task = Task(source.name, dynamics, states, source.clock)
    else:
        raise TabrlError("A log's episodes end where it says, so it takes no horizon. Put the time into its state.")
    if source.states.bounds is not None:
        bounds = np.column_stack([[0, horizon], source.states.bounds])
        task = replace(task, states=replace(task.states, bounds=bounds))  # type: ignore[type-var]
    return replace(task, partially_observable=source.partially_observable, notes=source.notes)


def _by_positions(simulator: Simulator) -> Simulator:
    """As its exported environment shows it."""
    step = simulator.step
    observe = simulator.observe or itself
    is_legal = legal_by_position(simulator)
    shape = simulator.n_states
    states = simulator.states
    label_of = label_by_position(simulator.action_labels.names)
    return Simulator(
        simulator.reset,
        lambda state, action, rng: step(state, label_of(action), rng),
        observe=lambda state: row_of(observe(state), shape),
        legal=(lambda row, action: is_legal(states[row], action)) if simulator.restricts_actions else None,
        n_actions=simulator.n_actions,
        name=simulator.name,
    )


def _with_time(simulator: Simulator, horizon: int) -> Simulator:
    reset = simulator.reset
    step = simulator.step
    observe = simulator.observe or itself
    legal = simulator.legal
    player = simulator.player
    afterstate: Any = simulator.afterstate

    def count(timed: Any, action: Any, rng: Any) -> Any:
        outcome = step(timed[1], action, rng)
        t = timed[0] + 1
        return ((t, outcome[0]), outcome[1], outcome[2] or t == horizon) + tuple(outcome[3:])  # noqa: RUF005

    def timed_afterstate(timed: Any, action: Any) -> Any:
        after, reward = afterstate(timed[1], action)
        return (timed[0], after), reward

    return Simulator(
        lambda rng: (0, reset(rng)),
        count,
        observe=simulator.observe and (lambda timed: (timed[0], observe(timed[1]))),
        legal=legal and (lambda timed, action: legal(timed[1], action)),
        player=player and (lambda timed: player(timed[1])),
        afterstate=afterstate and timed_afterstate,
        actions=simulator.actions_for_pairs(),
        name=simulator.name,
    )


def _unrolled(dynamics: TableDynamics, horizon: int) -> TableDynamics:
    table = dynamics.table
    n_states = len(table.layout.states)
    check_size(horizon * n_states, len(table.layout.actions))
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
    if not isinstance(dynamics, HiddenTableDynamics):
        return TableDynamics(unrolled)
    observed = (np.arange(horizon)[:, None] * len(dynamics.layout.states) + dynamics.observed).ravel()
    return HiddenTableDynamics(unrolled, _at_each_time(dynamics.layout, horizon), observed)


def _at_each_time(layout: Layout, horizon: int) -> Layout:
    states = Labels(list(itertools.product(range(horizon), layout.states)))
    return Layout(states, layout.actions, _end_to_end(layout.indptr, horizon), np.tile(layout.action, horizon))


def _end_to_end(indptr: Any, copies: int) -> Any:
    return np.append(0, np.cumsum(np.tile(np.diff(indptr), copies)))


class _TimeInObservation:
    def __init__(self, env: Any, horizon: int) -> None:
        self.env = env
        self.unwrapped = env.unwrapped
        self.horizon = horizon
        self.t = 0

    def reset(self, seed: int | None = None) -> tuple[Any, Any]:
        observation, info = self.env.reset(seed=seed)
        self.t = 0
        return (0, observation), info

    def step(self, action: Any) -> tuple[Any, ...]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.t += 1
        return (self.t, observation), reward, terminated or self.t == self.horizon, truncated, info
