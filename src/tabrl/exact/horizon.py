"""Backward induction: values when episodes end after a set number of steps."""

from collections.abc import Callable

import numpy as np

from ..core import checks
from .iteration import soft
from .precise import Floats, Positions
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
        return soft(layout, plan[step], epsilon)

    return _induct(table, gamma, horizon, choose), plan


def plan_values(table: TransitionTable, gamma: float, plan: Positions, epsilon: float) -> FirstStep:
    return _induct(table, gamma, len(plan), lambda step, _: soft(table.layout, plan[step], epsilon))


def steady_values(table: TransitionTable, gamma: float, horizon: int, probability: Floats) -> FirstStep:
    """Of a policy that is the same at every step."""
    return _induct(table, gamma, horizon, lambda *_: probability, steady=True)


def _induct(
    table: TransitionTable, gamma: float, horizon: int, policy: Callable[[int, Floats], Floats], steady: bool = False
) -> FirstStep:
    v = np.zeros(len(table.layout.states))
    for step in reversed(range(horizon)):
        q, later = table.mean_reward + gamma * (table.moves @ v), v
        probability = policy(step, q)
        v = table.layout.reduce(np.add, probability * q)
        if steady and np.array_equal(v, later):
            break
    return q, v, probability
