"""Features in place of a table: tile coding, or a matrix."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.records import as_numbers
from ..jit.parts import Part
from ..jit.rng import stream_starts
from ..rules import features
from .hash_by_content import HashByContent
from .problem import ProblemSpec

MOST_DIMENSIONS = 32
UNBOUNDED = 1e30  # some boxes spell infinity as the largest float


@dataclass(frozen=True)
class Tiles:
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
        for name in ("tiles", "low", "high"):
            given = getattr(self, name)
            listed = [_checked(name, item) for item in np.ravel(np.array(given, object)).tolist()]
            object.__setattr__(self, name, tuple(listed) if np.ndim(given) else listed[0])

    def __repr__(self) -> str:
        def shown(value: object) -> str:
            if isinstance(value, tuple):
                return f"[{', '.join(map(shown, value))}]"
            return f"{value:.6g}" if isinstance(value, float) else repr(value)

        given = {
            name: getattr(self, name) for name in ("low", "high", "size") if getattr(self, name) != getattr(Tiles, name)
        }
        return (
            f"Tiles({self.tilings}, {shown(self.tiles)}{''.join(f', {name}={shown(x)}' for name, x in given.items())})"
        )

    def with_defaults(self, problem: ProblemSpec) -> Tiles:
        """With both bounds for every dimension."""
        box = problem.box()
        if box.dimensions > MOST_DIMENSIONS:
            raise too_many_dimensions(box.dimensions, MOST_DIMENSIONS)
        each = {name: self._each(name, box.dimensions) for name in ("tiles", "low", "high")}
        bounds = np.array([each["low"], each["high"]], float)
        bounds = np.where(np.abs(bounds) < UNBOUNDED, bounds, box.bounds)
        if not (known := np.abs(bounds) < UNBOUNDED).all():
            bounds = np.where(known, bounds, box.estimated())
        if (wrong := ~(bounds[0] < bounds[1])).any():
            d = int(np.argmax(wrong))
            raise TabrlError(
                f"In dimension {d}, Tiles has low={bounds[0, d]:g} and high={bounds[1, d]:g}. Give a lower low."
            )
        return replace(self, low=bounds[0], high=bounds[1])

    def _each(self, name: str, dimensions: int) -> tuple[Any, ...]:
        given = getattr(self, name)
        if isinstance(given, tuple) and len(given) != dimensions:
            raise TabrlError(
                f"Tiles' {name} must be one number, or {dimensions}: one for each dimension. It has {len(given)}."
            )
        return given if isinstance(given, tuple) else (given,) * dimensions

    # The rest is for tiles that have all their bounds.

    @cached_property
    def grid_settings(self) -> dict[str, Any]:
        low = np.array(self.low)
        tiles = self._each("tiles", len(self.low))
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
        """The largest xᵀx."""
        return self.tilings

    def active(self, points: Floats) -> NDArray[np.int64]:
        """The features of each row of `points`: `(points, tilings)`."""
        grid = self.grid_settings
        points = np.array(points, float, order="C")
        return features.tiles_of(points, grid["low"], grid["scale"], self.tilings, grid["multipliers"], grid["bits"])

    def matrix(self, problem: ProblemSpec) -> FeatureMatrix:
        """Of states that are listed."""
        active = self.active(np.array(list(map(as_numbers, problem.layout.states))))
        return FeatureMatrix(
            np.arange(len(active) + 1) * self.tilings, active.ravel(), np.ones(active.size), self.n_features
        )

    def part(self, columns: int, **settings: Any) -> Part:
        kind = features.unrolled(features.TileCoding, self.tilings, len(self.low))
        return kind(**self.grid_settings, columns=columns, width=self.tilings, **settings)


def _checked(name: str, item: object) -> Any:
    if name == "tiles":
        return checks.count(name, item, 1, 10**6)
    return None if item is None or item in (math.inf, -math.inf) else checks.number(name, item)


def too_many_dimensions(dimensions: int, most: int) -> TabrlError:
    return TabrlError(
        f"These observations have {dimensions:,} numbers, and tiles here take up to {most}: the tiles to fill "
        "multiply with each dimension, so nothing would be learned. Pick out the few that matter with a wrapper or "
        "observe=. Images need a neural network."
    )


@dataclass(frozen=True, eq=False, repr=False)
class FeatureMatrix(HashByContent):
    """State s has the features `feature[indptr[s]:indptr[s + 1]]`, each of its `size`."""

    indptr: NDArray[np.int64]
    feature: NDArray[np.int64]
    size: Floats
    n_features: int

    @classmethod
    def of(cls, given: object) -> FeatureMatrix:
        from scipy import sparse

        try:
            matrix = sparse.csr_array(
                given if sparse.issparse(given) else np.asarray(given, float), dtype=float, copy=True
            )
        except TypeError, ValueError:
            matrix = None
        if matrix is None or matrix.ndim != 2 or not (np.isfinite(matrix.data).all() and matrix.data.any()):
            raise TabrlError(
                f"features must be Tiles(...), or a matrix of finite numbers with a row for each state, not "
                f"{given!r:.80}."
            )
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data, matrix.shape[1])

    @cached_property
    def sparse(self) -> Any:
        from scipy import sparse

        return sparse.csr_array((self.size, self.feature, self.indptr), (len(self.indptr) - 1, self.n_features))

    @cached_property
    def digest(self) -> str:
        arrays = self.indptr, self.feature, self.size, np.array(self.n_features)
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

    def __repr__(self) -> str:
        return f"<{len(self.indptr) - 1} × {self.n_features} matrix {self.digest[:6]}>"

    def with_defaults(self, problem: ProblemSpec) -> FeatureMatrix:
        if len(self.indptr) - 1 != len(problem.layout.states):
            raise TabrlError(
                f"features has {len(self.indptr) - 1:,} rows. It needs one for each of the "
                f"{len(problem.layout.states):,} "
                "states, in the order of .states."
            )
        return self

    @property
    def squared_length(self) -> float:
        return float((self.sparse**2).sum(axis=1).max())

    def matrix(self, problem: ProblemSpec) -> FeatureMatrix:
        return self

    def part(self, columns: int, **settings: Any) -> Part:
        return features.Matrix(indptr=self.indptr, first_weight=self.feature * columns, size=self.size, **settings)
