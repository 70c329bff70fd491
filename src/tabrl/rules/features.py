"""Linear representations: a value is the sum of its active features times their weights (Sutton and Barto, 9.4).

Each action has its own weights. Those of one feature lie side by side, so a row's values share their cache lines.
"""

import functools
import math
from typing import Any, ClassVar

import numpy as np

from ..jit.compiling import inlined, kernel
from ..jit.parts import per, setting, shared
from ..jit.spans import prefetch
from .argmax import Argmax
from .interfaces import RunPart, ValuesPart

FAR = 2**31  # cells from the lower bound, past which all are one


class LinearValues(Argmax, ValuesPart):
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


class FeatureRows(LinearValues):
    """Each state has a row of features, and each of its entries a column of weights."""

    state_of = shared(np.int32)  # of each entry
    column_of = shared(np.int32)  # of each entry: its action, or the last column for V


class Matrix(FeatureRows):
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


class RingBufferValues(FeatureRows):
    """Binary features of which `tilings` are active. They are kept in a ring buffer of rows, for the last few steps."""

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

    def encode(self, state: int, observation: Any) -> bool:
        for d in range(self.dimensions):
            self.cells[d] = cell_of(observation[d], self.low[d], self.scale[d], self.tilings)
        for tiling in range(self.tilings):
            feature = tile_of(self.cells, self.dimensions, tiling, self.tilings, self.multipliers, self.bits)
            self.first_weight[state, tiling] = feature * self.columns
        return True


class NTupleCoding(RingBufferValues):
    """Each tuple of cells has a table, in which the cells' values are the digits of an index (Lucas, 2008)."""

    positions = shared(int)  # in the observation, of the cells that some tuple has
    lowest = setting(int)  # of a cell's values
    n_values = setting(int)
    table_starts = shared(np.int32)  # of each tuple, and each of its symmetric copies
    place_values = shared(np.int32)  # for each cell and each of those: what the digit is multiplied by, or 0
    digits = per("dimension", np.int32, cache=True)

    def encode(self, state: int, observation: Any) -> bool:
        is_valid = True
        for d in range(self.dimensions):
            cell = observation[self.positions[d]] - self.lowest
            digit = int(min(max(cell, 0.0), self.n_values - 1.0))
            is_valid &= digit == cell
            self.digits[d] = digit
        for k in range(self.tilings):  # a matrix product, which vector instructions do faster than look-ups
            weight = self.table_starts[k]
            for d in range(self.dimensions):
                weight += self.digits[d] * self.place_values[d * self.tilings + k]
            self.first_weight[state, k] = weight
        for k in range(self.tilings):
            prefetch(self.weights, self.first_weight[state, k])
        return is_valid


class FourierCoding(FeatureRows):
    """x = cos(π cᵀs) for each c in {0, …, order}ᵈ, with s scaled to the unit cube (9.5.2)."""

    columns = setting(int)
    order = setting(int)
    low = shared()
    scale = shared()
    cosines = per("state", width="width")
    sines = per("run", width="width", cache=True)
    width = setting(int)  # the number of features

    def n_active(self, entry: int) -> int:
        return self.width

    def active(self, entry: int, k: int) -> tuple[int, float]:
        return k * self.columns + self.column_of[entry], self.cosines[self.state_of[entry], k]

    def encode(self, state: int, observation: Any) -> bool:
        """By the formulas for a sum of angles, so that each dimension takes one cosine and one sine."""
        self.cosines[state, 0] = 1.0
        self.sines[0, 0] = 0.0
        block = 1
        for d in range(len(self.low) - 1, -1, -1):
            angle = math.pi * min(max((observation[d] - self.low[d]) * self.scale[d], 0.0), 1.0)
            cosine = math.cos(angle)
            sine = math.sin(angle)
            for k in range(block * self.order):
                self.cosines[state, block + k] = self.cosines[state, k] * cosine - self.sines[0, k] * sine
                self.sines[0, block + k] = self.sines[0, k] * cosine + self.cosines[state, k] * sine
            block *= self.order + 1
        return True


class VectorCoding(FeatureRows):
    """The observation is the feature vector, which a user's function gave. Its zeros are left out."""

    columns = setting(int)
    length = setting(int)  # of the observation
    count = per("state", np.int32, count_of="input")
    first_weight = per("state", np.int32, width="length", position="first weight")
    size = per("state", width="length")

    def n_active(self, entry: int) -> int:
        return self.count[self.state_of[entry]]

    def active(self, entry: int, k: int) -> tuple[int, float]:
        row = self.state_of[entry]
        return self.first_weight[row, k] + self.column_of[entry], self.size[row, k]

    def encode(self, state: int, observation: Any) -> bool:
        count = 0
        for feature in range(self.length):
            self.first_weight[state, count] = feature * self.columns
            self.size[state, count] = observation[feature]
            count += observation[feature] != 0
        self.count[state] = count
        return True


class IndexCoding(FeatureRows):
    """The observation lists the active features, which a user's function gave, and NaN follows them."""

    columns = setting(int)
    length = setting(int)  # of the observation
    n_features = setting(int)
    count = per("state", np.int32, count_of="input")
    first_weight = per("state", np.int32, width="length", position="first weight")

    n_active = VectorCoding.n_active
    active = RingBufferValues.active

    def encode(self, state: int, observation: Any) -> bool:
        count = 0
        while count < self.length and 0 <= observation[count] < self.n_features and observation[count] % 1 == 0:
            self.first_weight[state, count] = int(observation[count]) * self.columns
            count += 1
        self.count[state] = count
        return count == self.length or math.isnan(observation[count])


class FixedWeights(RunPart):
    """A mixin for a rollout, which reads a result's weights where they lie."""

    weights = shared()


@functools.cache
def unrolled[P: RingBufferValues](kind: type[P], tilings: int, dimensions: int) -> type[P]:
    """With these two as constants, so that the compiler unrolls the loops over them."""
    constants = {"tilings": tilings, "dimensions": dimensions, "__module__": kind.__module__}
    return type(f"{kind.__name__}{tilings}x{dimensions}", (kind,), constants)
