"""The space of some observations that are made of numbers."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .codes import Floats


class Box(NamedTuple):
    bounds: Floats  # (2, dimensions): the low and the high ones, which are infinite where none is known
    sample: Callable[[], Floats]  # some observations, one in each row

    @classmethod
    def around(cls, points: Floats) -> Box:
        return cls(np.tile([[-np.inf], [np.inf]], points.shape[1]), lambda: points)

    @property
    def dimensions(self) -> int:
        return self.bounds.shape[1]

    def estimated(self) -> Floats:
        """Bounds that hold the sample, rounded outwards to a hundredth or so of their span."""
        points = self.sample()
        low, high = points.min(axis=0), points.max(axis=0)
        low, high = low - (low == high), high + (low == high)
        digits = [1 - math.floor(math.log10(span)) for span in (high - low).tolist()]
        return np.array(
            [
                [round(rounded(x * 10.0**n) / 10.0**n, n) for x, n in zip(side.tolist(), digits, strict=True)]
                for rounded, side in [(math.floor, low), (math.ceil, high)]
            ]
        )
