"""The tiles of the default learners: fitted to experience, at resolutions from coarse to fine."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...core import checks
from ...core.box import Box, rounded_outwards
from ...core.codes import Floats
from ...core.errors import TabrlError
from ...rules import features, quantile_tiles
from ..problem import ProblemSpec
from .tiles import MOST_DIMENSIONS, Tiles, too_many_dimensions

TAIL = 0.002  # the share of the values that lies beyond each bound
INTERVALS = 32  # between the edges of a continuous dimension
COARSEST = 4  # tiles


@dataclass(frozen=True, repr=False)
class QuantileTiles(Tiles):
    """Tiles that are narrow where states are common. `tiles` is the number in the finest tiling.

    Each dimension has `edges`, and equally many tiles lie between any two neighbours. A category's edges are its
    values, and in every second tiling each has a tile to itself. The others let neighbours share what is learned.
    """

    tilings: int = 16
    size: int = 2**18
    edges: tuple[tuple[float, ...], ...] = ()  # none until it is fitted
    categories: tuple[int, ...] = ()  # the dimensions whose values repeat

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "edges", tuple(tuple(map(float, edges)) for edges in self.edges))
        object.__setattr__(self, "categories", tuple(self.categories))
        if self.edges and (len(self.edges) != np.size(self.low) or not all(map(_are_edges, self.edges))):
            raise TabrlError("Each dimension of the tiles needs two or more edges, in rising order.")
        for d in self.categories:
            checks.count("The dimension of a category", d, 0, len(self.edges) - 1)

    def __repr__(self) -> str:
        options = self.options_text("low", "high") + f", size={self.size}" * (self.size != Tiles.size)
        categories = f", categories={list(self.categories)}" if self.categories else ""
        return f"QuantileTiles({self.tilings}, {self.tiles}{options}{categories})"

    def with_defaults(self, problem: ProblemSpec) -> Self:
        box = problem.box()
        if box.dimensions > MOST_DIMENSIONS:
            raise too_many_dimensions(box.dimensions, MOST_DIMENSIONS)
        if not self.edges:
            return self.fitted(box, problem.span[0] if problem.span else 1)
        self.each("low", box.dimensions)
        return self

    def fitted(self, box: Box, steps: int) -> Self:
        """To the box's sample, and as fine as so many steps can fill."""
        columns = box.sample().T
        categories = [d for d, column in enumerate(columns) if _repeats(column)]
        edges: list[Any] = [
            np.unique(column) if d in categories else _edges(column, box.bounds[:, d])
            for d, column in enumerate(columns)
        ]
        # The rate at which the best number of bins in a histogram grows with its sample.
        finest = max(COARSEST, round(steps ** (1 / (box.dimensions + 2))))
        low, high = ([each[end] for each in edges] for end in (0, -1))
        return replace(self, tiles=finest, low=low, high=high, edges=tuple(edges), categories=tuple(categories))

    @cached_property
    def grid_settings(self) -> dict[str, Any]:
        dimensions = len(self.edges)
        tiling = np.arange(self.tilings)[:, None]
        counts = np.tile(np.geomspace(COARSEST, self.tiles, self.tilings)[:, None], dimensions)
        # Tilings of nearly the same resolution lie side by side, so the 7 puts their shifts far apart.
        shifts = (tiling * (2 * np.arange(dimensions) + 1) * 7 % self.tilings + 0.5) / self.tilings
        for d in self.categories:
            intervals = len(self.edges[d]) - 1
            apart = (counts[:, d] > intervals) | (tiling[:, 0] % 2 == 1)
            counts[apart, d] = intervals
            shifts[apart, d] = 0.5
        most_bits = (self.size // self.tilings).bit_length() - 1
        return {
            "edges": np.concatenate(self.edges),
            "indptr": np.cumsum([0, *map(len, self.edges)]),
            "counts": counts.ravel(),
            "shifts": shifts.ravel(),
            "bits": min(most_bits, math.ceil(math.log2(16 * (counts + 1).prod(axis=1).max()))),
        }

    def active(self, points: Floats) -> NDArray[np.int64]:
        return quantile_tiles.tiles_of(np.array(points, float, order="C"), self.tilings, *self.grid_settings.values())

    def part(self, columns: int, dimensions: int) -> tuple[type, dict[str, Any]]:
        kind = features.unrolled(quantile_tiles.QuantileTileCoding, self.tilings, dimensions)
        return kind, self.grid_settings | {"columns": columns, "width": self.tilings}


def _are_edges(edges: tuple[float, ...]) -> bool:
    return len(edges) > 1 and bool(np.isfinite(edges).all() and (np.diff(edges) > 0).all())


def _repeats(column: Floats) -> bool:
    """Whether most of its values were met more than once."""
    counts = np.unique_counts(column).counts
    return len(counts) > 1 and bool(np.median(counts) > 1)


def _edges(column: Floats, declared: Floats) -> Floats:
    """Halfway between even spacing and quantiles, so that rare states still get half of their even share of tiles."""
    values = np.unique(column)  # a start or a wall, which is met again and again, is worth only one
    low, high = rounded_outwards(np.quantile(values, [[TAIL], [1 - TAIL]]))[:, 0]
    if declared[1] - declared[0] <= 2 * (high - low) and declared[0] <= values[0] <= values[-1] <= declared[1]:
        low, high = declared
    points = np.unique([low, *values[(low < values) & (values < high)], high])
    share = (np.linspace(0, 1, len(points)) + (points - low) / (high - low)) / 2
    return np.unique(np.interp(np.linspace(0, 1, INTERVALS + 1), share, points))
