"""Backward induction, for episodes that end after a fixed number of steps (Puterman, 4.5)."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core import checks
from ..core.codes import Floats
from .arrays import Indices
from .chain import Chain
from .table import TransitionTable

TIE_RTOL = 1e-14


class Stage(NamedTuple):
    """The values and the policy at one step."""

    q: Floats
    v: Floats
    probability: Floats


def best_plan(table: TransitionTable, gamma: float, horizon: int, epsilon: float) -> tuple[Stage, Indices]:
    """Return the optimal first stage, and the best pair for each step and state. Of pairs that tie, the first wins."""
    layout = table.layout
    checks.fits_in_memory(f"A policy for each of {horizon:,} steps", 16.0 * horizon * len(layout.states))
    plan = np.empty((horizon, len(layout.states)), np.int64)

    def choose(step: int, q: Floats) -> Floats:
        best = layout.reduce(np.maximum, q)
        plan[step] = layout.best_pair(q >= (best - TIE_RTOL * np.abs(best))[layout.state])
        return layout.soft(plan[step], epsilon)

    return _backward_induction(table, gamma, horizon, choose), plan


def plan_values(table: TransitionTable, gamma: float, plan: Indices, epsilon: float) -> Stage:
    """Return the first stage of a policy that has a pair for each step and state."""
    return _backward_induction(table, gamma, len(plan), lambda step, _: table.layout.soft(plan[step], epsilon))


def steady_values(table: TransitionTable, gamma: float, horizon: int, probability: Floats) -> Stage:
    """Return the first stage of a stationary policy."""
    chain = Chain.of(table, probability)
    v = np.zeros(len(table.layout.states))
    for _ in range(horizon - 1):
        next_v = v
        v = chain.reward + gamma * (chain.transitions @ next_v)
        if np.array_equal(v, next_v):
            break
    return _backup(table, gamma, v, lambda _: probability)


def _backward_induction(
    table: TransitionTable, gamma: float, horizon: int, policy: Callable[[int, Floats], Floats]
) -> Stage:
    v = np.zeros(len(table.layout.states))
    for step in reversed(range(horizon)):
        stage = _backup(table, gamma, v, partial(policy, step))
        v = stage.v
    return stage


def _backup(table: TransitionTable, gamma: float, next_v: Floats, policy: Callable[[Floats], Floats]) -> Stage:
    q = table.mean_reward + gamma * (table.transitions @ next_v)
    probability = policy(q)
    return Stage(q, table.layout.reduce(np.add, probability * q), probability)
