"""Tile coding on a warped scale, in which each tiling has a resolution of its own."""

from typing import Any

import numpy as np

from ..jit.compiling import inlined, kernel
from ..jit.parts import per, setting, shared, variable
from ..jit.rng import STRIDE, mix, uniform
from .features import RingBufferValues

FAR = 1000.0  # ranges beyond the edges, past which all positions are one
SAMPLE_SIZE = 2**15  # states


@inlined
def position_of(x: float, edges: Any, first: int, last: int) -> float:
    """0 at `edges[first]` and 1 at `edges[last]`, with the edges between evenly spaced. It goes on past both ends."""
    if not edges[first] < x < edges[last]:
        return min(max((x - edges[first]) / (edges[last] - edges[first]), -FAR), FAR)
    below = first
    n = last - first
    while n > 1:
        half = n >> 1
        below += half * (edges[below + half] <= x)
        n -= half
    return (below - first + (x - edges[below]) / (edges[below + 1] - edges[below])) / (last - first)


@inlined
def tile_of(positions: Any, dimensions: int, tiling: int, counts: Any, shifts: Any, bits: int) -> int:
    """The active feature of one tiling. `counts` and `shifts` have an item for each tiling and dimension."""
    code = np.uint64(tiling)
    for d in range(dimensions):
        at = tiling * dimensions + d
        code = code * STRIDE + np.uint64(np.int64(np.floor(positions[d] * counts[at] + shifts[at])))
    return (tiling << bits) + np.int64(mix(code) >> np.uint64(64 - bits))  # type: ignore[return-value]


@kernel
def tiles_of(points: Any, tilings: int, edges: Any, indptr: Any, counts: Any, shifts: Any, bits: int) -> Any:
    """`(points, tilings)`."""
    features = np.empty((len(points), tilings), np.int64)
    positions = np.empty(points.shape[1])
    for point in range(len(points)):
        for d in range(len(positions)):
            positions[d] = position_of(points[point, d], edges, indptr[d], indptr[d + 1] - 1)
        for tiling in range(tilings):
            features[point, tiling] = tile_of(positions, len(positions), tiling, counts, shifts, bits)
    return features


class QuantileTileCoding(RingBufferValues):
    """It also keeps a uniform sample of the states that it has met, from which the next edges are taken."""

    edges = shared()  # dimension d has `edges[indptr[d]:indptr[d + 1]]`
    indptr = shared(int)
    counts = shared()  # of the tiles between the first and the last edge
    shifts = shared()  # in tiles
    bits = setting(int)  # each tiling has 2**bits features
    positions = per("dimension", cache=True)
    sample = per("dimension", width=SAMPLE_SIZE)
    n_met = variable(0, count_of="step")

    def encode(self, state: int, observation: Any) -> bool:
        for d in range(self.dimensions):
            self.positions[d] = position_of(observation[d], self.edges, self.indptr[d], self.indptr[d + 1] - 1)
        for tiling in range(self.tilings):
            feature = tile_of(self.positions, self.dimensions, tiling, self.counts, self.shifts, self.bits)
            self.first_weight[state, tiling] = feature * self.columns
        self.add_to_sample(observation)
        return True

    def add_to_sample(self, observation: Any) -> None:
        """Reservoir sampling (Vitter's algorithm R)."""
        place = self.n_met
        self.n_met += 1
        if place >= SAMPLE_SIZE:
            place = int(uniform(mix(np.uint64(place) * STRIDE)) * self.n_met)
        if place < SAMPLE_SIZE:
            for d in range(self.dimensions):
                self.sample[d, place] = observation[d]
