"""Linear representations: a value is the sum of its active features times their weights (Sutton and Barto, 9.4).

Each action has its own weights. Those of one feature lie side by side, so a row's values share their cache lines.
"""

import functools
import math
from typing import Any, ClassVar

import numpy as np

from ..jit.compiling import inlined, kernel
from ..jit.parts import per, setting, shared
from .argmax import Argmax
from .interfaces import ValuesPart

FAR = 2**31  # cells from the lower bound, past which all are one


class LinearValues(Argmax, ValuesPart):
    state_of = shared(np.int32)  # of each entry
    column_of = shared(np.int32)  # of each entry: its action, or the last column for V

    def value(self, entry: int) -> float:
        total = 0.0
        for k in range(self.n_active(entry)):
            weight, x = self.active(entry, k)
            total += self.learner.with_pending_update(weight, self.weights[weight]) * x
        return total

    def add(self, state: int, entry: int, change: float) -> None:
        for k in range(self.n_active(entry)):
            weight, x = self.active(entry, k)
            self.weights[weight] += change * x

    def add_to_weight(self, state: int, weight: int, change: float) -> None:
        self.weights[weight] += change

    def may_change_unseen(self, state: int) -> bool:
        return True


class Matrix(LinearValues):
    """A state's features are its row of a sparse matrix."""

    indptr = shared(int)
    first_weight = shared(int)  # of each feature in the matrix
    size = shared()

    def n_active(self, entry: int) -> int:
        return self.indptr[self.state_of[entry] + 1] - self.indptr[self.state_of[entry]]

    def active(self, entry: int, k: int) -> tuple[int, float]:
        at = self.indptr[self.state_of[entry]] + k
        return self.first_weight[at] + self.column_of[entry], self.size[at]


@inlined
def cell_of(x: float, low: float, scale: float, tilings: int) -> int:
    """In a grid so fine that a tile is `tilings` cells wide. It goes on past the bounds, and is never negative."""
    return math.floor(min(max((x - low) * scale, -FAR), FAR)) + FAR * tilings


@inlined
def tile_of(cells: Any, dimensions: int, tiling: int, tilings: int, multipliers: Any, bits: int) -> int:
    """The active feature of one tiling, which is shifted by 1, 3, 5, ... cells in the dimensions in turn (9.5.4)."""
    code = np.uint64(0)
    for d in range(dimensions):
        code += np.uint64(cells[d] + tiling * (2 * d + 1) % tilings) // np.uint64(tilings) * multipliers[d]
    return (tiling << bits) + np.int64(code >> np.uint64(64 - bits))  # type: ignore[return-value]


@kernel
def tiles_of(points: Any, low: Any, scale: Any, tilings: int, multipliers: Any, bits: int) -> Any:
    """`(points, tilings)`."""
    features = np.empty((len(points), tilings), np.int64)
    cells = np.empty(len(low), np.int64)
    for point in range(len(points)):
        for d in range(len(low)):
            cells[d] = cell_of(points[point, d], low[d], scale[d], tilings)
        for tiling in range(tilings):
            features[point, tiling] = tile_of(cells, len(low), tiling, tilings, multipliers, bits)
    return features


class RingBufferValues(LinearValues):
    """For tiles over continuous states. Active features are kept in a ring buffer of rows, for the last few steps."""

    tilings: ClassVar[int]
    dimensions: ClassVar[int]
    columns = setting(int)
    first_weight = per("state", np.int32, width="width", position="first weight")  # of each active feature

    def n_active(self, entry: int) -> int:
        return self.tilings

    def active(self, entry: int, k: int) -> tuple[int, float]:
        return self.first_weight[self.state_of[entry], k] + self.column_of[entry], 1.0


class TileCoding(RingBufferValues):
    low = shared()
    scale = shared()
    multipliers = shared(np.uint64)
    bits = setting(int)  # each tiling has 2**bits features
    cells = per("dimension", int, cache=True)

    def encode(self, state: int, observation: Any) -> None:
        for d in range(self.dimensions):
            self.cells[d] = cell_of(observation[d], self.low[d], self.scale[d], self.tilings)
        for tiling in range(self.tilings):
            feature = tile_of(self.cells, self.dimensions, tiling, self.tilings, self.multipliers, self.bits)
            self.first_weight[state, tiling] = feature * self.columns


@functools.cache
def unrolled[P: RingBufferValues](kind: type[P], tilings: int, dimensions: int) -> type[P]:
    """With these two as constants, so that the compiler unrolls the loops over them."""
    constants = {"tilings": tilings, "dimensions": dimensions, "__module__": kind.__module__}
    return type(f"{kind.__name__}{tilings}x{dimensions}", (kind,), constants)
