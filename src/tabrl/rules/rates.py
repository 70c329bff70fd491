"""The step size, and the rate of exploration, as the run goes on."""

import functools
import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ..jit.compiling import inlined
from ..jit.parts import Counts, Floats, per
from .run import Run

CONSTANT, HARMONIC, POWER, LINEAR, EXPONENTIAL = range(5)
CLOCKS = ("visit", "step", "episode")
SCHEDULE = np.dtype(
    [("shape", np.int64), ("clock", np.int64), ("start", float), ("end", float), ("pace", float), ("power", float)]
)
_DROPPED_BITS = 44  # of a double's 52, which leaves 256 anchors between one power of two and the next
_ANCHOR_OF_ONE = 1023 << (52 - _DROPPED_BITS)


@functools.lru_cache(maxsize=64)
def anchors(power: float) -> NDArray[np.float64]:
    """x ** -power for every x from 1 to 2**64 whose low bits are zero."""
    x = ((np.arange(64 << (52 - _DROPPED_BITS)) + _ANCHOR_OF_ONE) << _DROPPED_BITS).view(float)
    return x**-power


@inlined
def inverse_power(x: float, power: float, table: Any) -> float:
    """x ** -power, to rounding, at a fraction of the cost of `pow`: a binomial series from the anchor below x."""
    leading = np.float64(x).view(np.int64) >> _DROPPED_BITS
    anchor = np.int64(leading << _DROPPED_BITS).view(np.float64)
    gap = (anchor - x) / anchor
    second = power * (power + 1) * (1 / 2)
    third = second * (power + 2) * (1 / 3)
    fourth = third * (power + 3) * (1 / 4)
    square = gap * gap
    series = (1 + power * gap) + square * ((second + third * gap) + square * fourth * (1 + (power + 4) * (1 / 5) * gap))
    return table[leading - _ANCHOR_OF_ONE] * series


@inlined
def rate(schedule: Any, table: Any, visit: int, step: int, episode: int) -> float:
    """The schedule's value at the k-th tick of its clock, counting from 1."""
    if schedule.shape == CONSTANT:
        return schedule.start
    elapsed = (visit if schedule.clock == 0 else step if schedule.clock == 1 else episode) - 1
    progress = elapsed * schedule.pace
    if schedule.shape == POWER:
        return inverse_power(1 + progress, schedule.power, table)
    if schedule.shape == LINEAR:
        return schedule.start + (schedule.end - schedule.start) * progress if progress < 1 else schedule.end
    if schedule.shape == HARMONIC:
        return 1 / (1 + progress)
    return max(schedule.end, schedule.start * math.exp(progress))


class FixedRates(Run):
    alpha: float
    exploration: float

    def alpha_at(self, visits: int) -> float:
        return self.alpha

    def exploration_at(self, state: int) -> float:
        return self.exploration


class ScheduledRates(Run):
    schedules: Annotated[NDArray[Any], SCHEDULE]  # α's, then exploration's
    alpha_anchors: Floats
    exploration_anchors: Floats
    state_visits: Counts = per("state")

    def alpha_at(self, visits: int) -> float:
        return rate(self.schedules[0], self.alpha_anchors, visits, self.steps, self.episodes + 1)

    def exploration_at(self, state: int) -> float:
        visit = self.state_visits[state] + 1
        return rate(self.schedules[1], self.exploration_anchors, visit, self.steps + 1, self.episodes + 1)

    def count_visit(self, state: int) -> None:
        self.state_visits[state] += 1
