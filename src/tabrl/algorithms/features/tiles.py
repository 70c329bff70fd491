"""Tile coding."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import checks
from ...core.codes import Floats
from ...core.errors import TabrlError
from ...jit.rng import stream_starts
from ...rules import features
from ..problem import ProblemSpec
from .base import Active
from .bounded import Bounded, shown

MOST_DIMENSIONS = 32


@dataclass(frozen=True, repr=False)
class Tiles(Bounded):
    """Hashed tile coding: some grids over the observations, each a little shifted, with one active feature in each.

    The grids go on past the bounds, which only set the size of a tile.

    Args:
        tilings: how many grids, from 1 to 64. A power of 2 that is four times the dimensions or more is best.
        tiles: how many tiles span the bounds: one number, or one for each dimension.
        low: the lower bounds: one number, or one for each dimension. None, or an infinite one, is taken from the
            environment's space, or else estimated from random steps.
        high: the upper bounds.
        size: the most features, in all. If the grids have more tiles, those share features by hashing.

    Example:
        tabrl.Sarsa(alpha=0.5 / 8, lam=0.9, features=tabrl.Tiles(8, 8))
    """

    tilings: int = 8
    tiles: Any = 8
    low: Any = None
    high: Any = None
    size: int = 2**20

    def __post_init__(self) -> None:
        checks.count("size", self.size, 2 * checks.count("tilings", self.tilings, 1, 64), 2**26)
        self.check_each("tiles", partial(checks.count, low=1, high=10**6))
        self.check_bounds()

    def __repr__(self) -> str:
        return f"Tiles({self.tilings}, {shown(self.tiles)}{self.options_text('low', 'high', 'size')})"

    def with_defaults(self, problem: ProblemSpec) -> Tiles:
        box = problem.box()
        if box.dimensions > MOST_DIMENSIONS:
            raise too_many_dimensions(box.dimensions, MOST_DIMENSIONS)
        self.each("tiles", box.dimensions)
        return self.with_bounds(box)

    def cost(self, dimensions: int) -> int:
        return self.tilings

    # The rest is for tiles that have all their bounds.

    @cached_property
    def grid_settings(self) -> dict[str, Any]:
        low = np.array(self.low)
        tiles = self.each("tiles", len(self.low))
        sides = [2 * (n + 1) for n in tiles]  # room for a whole range beyond the bounds
        most_bits = (self.size // self.tilings).bit_length() - 1
        if math.prod(sides) > 2**most_bits:
            sides = [n + 1 for n in tiles]
        bits = min(most_bits, (math.prod(sides) - 1).bit_length())
        if math.prod(sides) <= 2**bits:  # each tile has a feature of its own
            multipliers = np.array([math.prod(sides[:d]) << (64 - bits) for d in range(len(low))], np.uint64)
        else:
            multipliers = stream_starts(0, range(len(low)), 1)[0] | np.uint64(1)
        scale = np.array(tiles) * self.tilings / (np.array(self.high) - low)
        return {"low": low, "scale": scale, "multipliers": multipliers, "bits": bits}

    @property
    def n_features(self) -> int:
        return self.tilings << self.grid_settings["bits"]

    @property
    def squared_length(self) -> float:
        return self.tilings

    def active(self, points: Floats) -> NDArray[np.int64]:
        """The features of each row of `points`: `(points, tilings)`."""
        grid = self.grid_settings
        points = np.array(points, float, order="C")
        return features.tiles_of(points, grid["low"], grid["scale"], self.tilings, grid["multipliers"], grid["bits"])

    def encode(self, points: Floats) -> Active:
        active = self.active(points)
        return active, np.ones(active.shape)

    def part(self, columns: int, dimensions: int) -> tuple[type, dict[str, Any]]:
        kind = features.unrolled(features.TileCoding, self.tilings, dimensions)
        return kind, self.grid_settings | {"columns": columns, "width": self.tilings}

    def constant_weights(self, value: float) -> float:
        return value / self.tilings


def too_many_dimensions(dimensions: int, most: int) -> TabrlError:
    return TabrlError(
        f"These observations have {dimensions:,} numbers, and tiles here take up to {most}: the tiles to fill "
        "multiply with each dimension, so nothing would be learned. Pick out the few that matter with a wrapper or "
        "observe=. Images need a neural network."
    )
