"""The Fourier basis."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import checks
from ...core.box import Box, rounded_outwards
from ...core.codes import Floats
from ...core.errors import TabrlError
from ...rules.features import FourierCoding
from ..problem import ProblemSpec
from .base import Active
from .bounded import Bounded

MOST_FEATURES = 2**16


def cosines(points: Floats, low: Floats, high: Floats, order: int) -> Floats:
    """`(points, features)`."""
    frequencies = np.indices([order + 1] * len(low)).reshape(len(low), -1)
    return np.cos(np.pi * np.clip((points - low) / (high - low), 0, 1) @ frequencies)


@dataclass(frozen=True, repr=False)
class Fourier(Bounded):
    """The Fourier cosine basis: cos(π c·s) for each c in {0, …, order}ᵈ, with the state s scaled to the unit cube.

    A state beyond the bounds counts as the nearest one within them. In `weights`, the last item of c changes fastest.

    Args:
        order: the highest frequency in each dimension. There are (order + 1)ᵈ features, and the limit is 65,536.
        low: the lower bounds: one number, or one for each dimension. None, or an infinite one, is taken from the
            environment's space, from the listed states, or else from random steps.
        high: the upper bounds.

    Example:
        tabrl.Sarsa(lam=0.9, features=tabrl.Fourier(5))
    """

    order: int = 3
    low: Any = None
    high: Any = None

    def __post_init__(self) -> None:
        checks.count("order", self.order, 1, MOST_FEATURES - 1)
        self.check_bounds()

    def __repr__(self) -> str:
        return f"Fourier({self.order}{self.options_text('low', 'high')})"

    def with_defaults(self, problem: ProblemSpec) -> Fourier:
        box = problem.box()
        if self.cost(box.dimensions) > MOST_FEATURES:
            raise TabrlError(
                f"Fourier({self.order}) on {box.dimensions} dimensions has {self.order + 1}^{box.dimensions} features, "
                f"and the limit is {MOST_FEATURES:,}. Lower the order, or use Tiles."
            )
        return self.with_bounds(box)

    def estimated_bounds(self, box: Box) -> Floats:
        """They hold the whole sample, since the states beyond them cannot be told apart."""
        return rounded_outwards(np.quantile(box.sample(), [0, 1], axis=0))

    def cost(self, dimensions: int) -> int:
        return (self.order + 1) ** dimensions

    @property
    def n_features(self) -> int:
        return self.cost(np.size(self.low))

    @property
    def squared_length(self) -> float:
        return self.n_features

    def encode(self, points: Floats) -> Active:
        low, high = self.bounds()
        sizes = cosines(points, low, high, self.order)
        return np.broadcast_to(np.arange(self.n_features), sizes.shape), sizes

    def part(self, columns: int, dimensions: int) -> tuple[type, dict[str, Any]]:
        box = {"low": self.low, "scale": 1 / np.subtract(self.high, self.low)}
        return FourierCoding, box | {"columns": columns, "order": self.order, "width": self.n_features}

    def constant_weights(self, value: float) -> Floats:
        return value * (np.arange(self.n_features) == 0)
