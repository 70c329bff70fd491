"""The step size, and the rate of exploration, as the run goes on."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import RateError
from ..jit.compiling import inlined
from ..jit.parts import required, setting, shared
from .interfaces import Rate

HARMONIC, POWER, LINEAR, EXPONENTIAL = range(4)
CLOCKS = ("visit", "step", "episode")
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


class Constant(Rate):
    varies = False
    constant = setting(float)

    def rate(self, visit: int, step: int, episode: int) -> float:
        return self.constant


class Checked(Rate):
    """For a schedule that a user wrote."""

    highest = setting(float)

    @required
    def value(self, visit: int, step: int, episode: int) -> float:
        raise NotImplementedError

    def rate(self, visit: int, step: int, episode: int) -> float:
        value = self.value(visit, step, episode) * 1.0
        if not 0 <= value <= self.highest:
            raise RateError("A schedule gave a rate that is NaN or negative or, for alpha or epsilon, above 1.")
        return value


class Scheduled(Rate):
    shape = setting(int)
    clock = setting(int)
    start = setting(float)
    end = setting(float)
    pace = setting(float)
    power = setting(float)
    anchors = shared()

    def rate(self, visit: int, step: int, episode: int) -> float:
        elapsed = (visit if self.clock == 0 else step if self.clock == 1 else episode) - 1
        progress = elapsed * self.pace
        if self.shape == POWER:
            return inverse_power(1 + progress, self.power, self.anchors)
        if self.shape == LINEAR:
            return self.start + (self.end - self.start) * progress if progress < 1 else self.end
        if self.shape == HARMONIC:
            return 1 / (1 + progress)
        return max(self.end, self.start * math.exp(progress))
