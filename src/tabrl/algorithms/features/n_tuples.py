"""N-tuple networks, for board games."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import checks
from ...core.codes import Floats
from ...core.errors import TabrlError
from ...core.layout import plain
from ...rules import features
from ..problem import ProblemSpec
from .base import Active, Features

MOST_FEATURES = 2**31 - 2
MOST_ACTIVE = 2**14

type Positions = tuple[int, ...]


@dataclass(frozen=True, repr=False)
class NTuples(Features):
    """An n-tuple network: each tuple of cells has a table, with a weight for every way to fill those cells.

    A value is the sum of one weight from each table, for the board and for each of its symmetric copies.

    Args:
        cells: a list of tuples of positions in the state. The numbers in a state count from 0, row by row.
        values: how many values a cell takes, from 0 up. Or those values, such as `range(-1, 2)`.
        symmetries: permutations of the positions, under which a board's value is the same. Their compositions count
            too, so a rotation and a reflection give all eight of a square.

    Example:
        tabrl.TD(features=tabrl.NTuples([(0, 1, 2), (3, 4, 5)], 3, symmetries=[(2, 1, 0, 5, 4, 3, 8, 7, 6)]))
    """

    cells: Any
    values: Any
    symmetries: Any = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "cells", _tuples_of_positions("cells", self.cells))
        symmetries = () if self.symmetries is None else self.symmetries
        object.__setattr__(self, "symmetries", _tuples_of_positions("symmetries", symmetries))
        object.__setattr__(self, "values", _checked_values(self.values))
        if not self.cells:
            raise TabrlError("cells must list at least one tuple of positions, as in [(0, 1, 2), (3, 4, 5)].")
        for symmetry in self.symmetries:
            if sorted(symmetry) != list(range(len(self.symmetries[0]))) or len(symmetry) <= max(map(max, self.cells)):
                raise TabrlError(
                    f"Each symmetry lists all the board's positions once, in a new order, and {symmetry} does not."
                )
        checks.count("The number of weights in the tuples' tables", self.n_features, 1, MOST_FEATURES)
        checks.count("The number of tuples, with their symmetric copies,", len(self._copies), 1, MOST_ACTIVE)

    def __repr__(self) -> str:
        return f"<NTuples: {len(self.cells)} tuples, {len(self._range)} values, {len(self._group)} symmetries>"

    @property
    def _range(self) -> range:
        return range(self.values) if isinstance(self.values, int) else range(self.values[0], self.values[-1] + 1)

    @cached_property
    def _group(self) -> list[Positions]:
        """All compositions of the symmetries, with the identity first."""
        group = [tuple(range(max(map(max, self.cells + self.symmetries)) + 1))]
        known = set(group)
        for member in group:  # which grows
            composed = {tuple(symmetry[at] for at in member) for symmetry in self.symmetries} - known
            group += sorted(composed)
            known |= composed
            checks.count("The number of symmetries, with their compositions,", len(group), 1, MOST_ACTIVE)
        return group

    @cached_property
    def _copies(self) -> list[tuple[int, Positions]]:
        """Each tuple under each symmetry: where its table starts, and its positions."""
        sizes = [len(self._range) ** len(cells) for cells in self.cells]
        return [
            (sum(sizes[:k]), tuple(symmetry[at] for at in cells))
            for k, cells in enumerate(self.cells)
            for symmetry in self._group
        ]

    @cached_property
    def _positions(self) -> NDArray[np.int64]:
        return np.unique([at for _, cells in self._copies for at in cells])

    @cached_property
    def _place_values(self) -> NDArray[np.int64]:
        """`(positions, copies)`. A tuple's first cell is its index's highest digit."""
        places = np.zeros((self._positions[-1] + 1, len(self._copies)), np.int64)
        for k, (_, cells) in enumerate(self._copies):
            places[cells[::-1], k] = len(self._range) ** np.arange(len(cells))
        return places[self._positions]

    @cached_property
    def _table_starts(self) -> NDArray[np.int64]:
        return np.array([start for start, _ in self._copies])

    @property
    def n_cells(self) -> int:
        """Of the smallest board that it fits."""
        return len(self._group[0])

    def with_defaults(self, problem: ProblemSpec) -> NTuples:
        self.check_dimensions(problem.box().dimensions)
        return self

    def check_dimensions(self, dimensions: int) -> None:
        if dimensions <= self._positions[-1]:
            raise TabrlError(f"NTuples reads the position {self._positions[-1]}, and a state has {dimensions} numbers.")

    def cost(self, dimensions: int) -> int:
        return len(self._copies)

    @property
    def n_features(self) -> int:
        return sum(len(self._range) ** len(cells) for cells in self.cells)

    @property
    def squared_length(self) -> float:
        """It is larger for a symmetric board, on which copies of a tuple share a weight."""
        return len(self._copies)

    def check_point(self, point: Floats, state: object) -> None:
        self.check_dimensions(len(point))
        cells = point[self._positions]
        if (wrong := cells != np.clip(cells // 1, self._range[0], self._range[-1])).any():
            raise TabrlError(
                f"NTuples takes whole numbers from {self._range[0]} to {self._range[-1]}, and position "
                f"{self._positions[wrong][0]} holds {cells[wrong][0]:g} for the state {plain(state)!r}. Raise values, "
                "or number a cell's contents from 0."
            )

    def encode(self, points: Floats) -> Active:
        digits = points[:, self._positions].astype(np.int64) - self._range[0]
        active = self._table_starts + digits @ self._place_values
        return active, np.ones(active.shape)

    def part(self, columns: int, dimensions: int) -> tuple[type, dict[str, Any]]:
        return features.unrolled(features.NTupleCoding, len(self._copies), len(self._positions)), {
            "columns": columns,
            "width": len(self._copies),
            "positions": self._positions,
            "lowest": self._range[0],
            "n_values": len(self._range),
            "table_starts": self._table_starts * columns,
            "place_values": self._place_values.ravel() * columns,
        }

    def constant_weights(self, value: float) -> float:
        return value / len(self._copies)


def _tuples_of_positions(name: str, given: Any) -> tuple[Positions, ...]:
    try:
        tuples = tuple(tuple(checks.count(f"A position in {name}", at, 0, 2**20) for at in one) for one in given)
    except TypeError:
        raise TabrlError(f"{name} must be a list of tuples of positions, not {given!r:.80}.") from None
    for one in tuples:
        if not one or len(set(one)) < len(one):
            raise TabrlError(f"Each tuple in {name} has one or more different positions, and {one} does not.")
    return tuples


def _checked_values(given: Any) -> int | tuple[int, ...]:
    if not isinstance(given, range | list | tuple | set):
        return checks.count("values", given, 2, 2**20)
    values = sorted(checks.count("Each of values", value, -(2**20), 2**20) for value in given)
    if len(values) < 2 or values != list(range(values[0], values[-1] + 1)):
        raise TabrlError(f"values must be a count, or two or more consecutive whole numbers, not {given!r:.80}.")
    return tuple(values)
