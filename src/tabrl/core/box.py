"""The space of some observations that are made of numbers."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .codes import Floats


class Box(NamedTuple):
    bounds: Floats  # (2, dimensions): the low and the high ones, which are infinite where none is known
    sample: Callable[[], Floats]  # some observations, one in each row
    is_ragged: bool = False  # whether an observation may have fewer numbers, which NaN then follows

    @classmethod
    def around(cls, points: Floats) -> Box:
        return cls(np.tile([[-np.inf], [np.inf]], points.shape[1]), lambda: points)

    @property
    def dimensions(self) -> int:
        return self.bounds.shape[1]

    def estimated(self) -> Floats:
        """Bounds that hold the sample, but for its far outliers (Tukey's outer fences)."""
        least, first, third, most = np.quantile(self.sample(), [0, 0.25, 0.75, 1], axis=0)
        reach = np.where(first < third, 3 * (third - first), np.inf)
        return rounded_outwards(np.array([np.maximum(least, first - reach), np.minimum(most, third + reach)]))


def rounded_outwards(bounds: Floats) -> Floats:
    """To a hundredth or so of their span, which is never 0."""
    low, high = bounds
    low, high = low - (low == high), high + (low == high)
    digits = [1 - math.floor(math.log10(span)) for span in (high - low).tolist()]
    return np.array(
        [
            [round(rounded(x * 10.0**n) / 10.0**n, n) for x, n in zip(side.tolist(), digits, strict=True)]
            for rounded, side in [(math.floor, low), (math.ceil, high)]
        ]
    )
