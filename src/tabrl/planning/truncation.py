"""What the model predicts for episodes that are cut after some steps, which is what rollouts can measure."""

from typing import NamedTuple

import numpy as np

from ..core.codes import Floats
from ..exact.chain import Chain

FEWEST_EXACT_STEPS = 1000
EXACT_WORK = 5 * 10**7  # steps times transitions
STEP_OVERHEAD = 5000  # in transitions
IMPLICIT_STEPS = 16


class Prediction(NamedTuple):
    """`low` and `high` allow for the error in computing `value`."""

    value: float
    low: float
    high: float


def value_within(chain: Chain, discount: float, start: Floats, steps: int) -> Prediction:
    """Return the expected discounted reward of so many steps.

    It backs up one step at a time while that is cheap. A chain that has not mixed by then takes the rest in a few
    implicit Euler steps, each of which stands for a geometric number of steps.
    """
    exact_steps = min(steps, max(FEWEST_EXACT_STEPS, EXACT_WORK // (chain.transitions.nnz + STEP_OVERHEAD)))
    v = np.zeros(len(start))
    increase = chain.reward
    for step in range(exact_steps):
        v += increase
        before = increase
        increase = discount * (chain.transitions @ before)
        remaining = steps - step - 1
        if remaining * np.abs(increase - before).max() <= 1e-7 * np.abs(v).max():
            value = float(start @ (v + remaining * increase))
            return Prediction(value, value, value)

    going_on = 1 - 1 / (1 + (steps - exact_steps) / IMPLICIT_STEPS)
    system = chain.discounted_system(going_on * discount)  # factorised once for all the steps
    values = []
    for _ in range(IMPLICIT_STEPS * 3 // 2):
        reward = going_on * chain.reward + (1 - going_on) * v
        v = system.solve(reward).rounded
        values.append(float(start @ v))
    nearby = values[IMPLICIT_STEPS // 2 :]
    return Prediction(values[IMPLICIT_STEPS - 1], min(nearby), max(nearby))


def rate_between(chain: Chain, start: Floats, first: int, last: int) -> Prediction:
    """Return the expected reward per step from step `first` to step `last`."""
    before, after = (value_within(chain, 1.0, start, steps) for steps in (first, last))
    rate = (after.value - before.value) / (last - first)
    if after.low == after.high:
        return Prediction(rate, rate, rate)
    error = abs(rate - before.value / first) / 2  # implicit steps blur when the rate changes
    return Prediction(rate, rate - error, rate + error)
