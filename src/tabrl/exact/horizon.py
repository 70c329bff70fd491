"""Backward induction: values when episodes end after a set number of steps."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..core import checks
from ..core.codes import Floats
from .chain import Chain
from .precise import Positions
from .table import TransitionTable

FirstStep = tuple[Floats, Floats, Floats]  # its q, v and probability of each pair


def best_plan(table: TransitionTable, gamma: float, horizon: int, epsilon: float) -> tuple[FirstStep, Positions]:
    """Also gives the best pair at each step, in each state: the first, of those that tie to rounding."""
    layout = table.layout
    checks.fits_in_memory(f"A policy for each of {horizon:,} steps", 16.0 * horizon * len(layout.states))
    plan = np.empty((horizon, len(layout.states)), np.int64)

    def choose(step: int, q: Floats) -> Floats:
        best = layout.reduce(np.maximum, q)
        plan[step] = layout.best_pair(q >= (best - 1e-14 * np.abs(best))[layout.state])
        return layout.soft(plan[step], epsilon)

    return _induct(table, gamma, horizon, choose), plan


def plan_values(table: TransitionTable, gamma: float, plan: Positions, epsilon: float) -> FirstStep:
    return _induct(table, gamma, len(plan), lambda step, _: table.layout.soft(plan[step], epsilon))


def steady_values(table: TransitionTable, gamma: float, horizon: int, probability: Floats) -> FirstStep:
    """Of a policy that is the same at every step."""
    chain, v = Chain.of(table, probability), np.zeros(len(table.layout.states))
    for _ in range(horizon - 1):
        v, later = chain.reward + gamma * (chain.moves @ v), v
        if np.array_equal(v, later):
            break
    return _step(table, gamma, v, lambda _: probability)


def _induct(table: TransitionTable, gamma: float, horizon: int, policy: Callable[[int, Floats], Floats]) -> FirstStep:
    v = np.zeros(len(table.layout.states))
    for step in reversed(range(horizon)):
        q, v, probability = _step(table, gamma, v, partial(policy, step))
    return q, v, probability


def _step(table: TransitionTable, gamma: float, later: Floats, policy: Callable[[Floats], Floats]) -> FirstStep:
    q = table.mean_reward + gamma * (table.moves @ later)
    probability = policy(q)
    return q, table.layout.reduce(np.add, probability * q), probability
