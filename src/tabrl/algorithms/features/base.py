"""What a linear representation asks of its features."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ...core.errors import TabrlError
from ...core.records import as_numbers
from ..problem import ProblemSpec

type Active = tuple[NDArray[np.int64], Floats]  # each `(points, k)`: which features, and their sizes


class Features:
    """A subclass is a frozen dataclass. Only `with_defaults` and `cost` are called before its defaults are resolved.

    A *point* is the numbers that features are computed from: those of a state or an afterstate, or those that a user's
    function gives for one.
    """

    if TYPE_CHECKING:

        @property
        def n_features(self) -> int: ...
        @property
        def squared_length(self) -> float | None:
            """The largest xᵀx, if it is known."""

    def with_defaults(self, problem: ProblemSpec) -> Features:
        raise NotImplementedError

    def cost(self, dimensions: int) -> int:
        """Roughly how many features are active, for points of so many numbers."""
        raise NotImplementedError

    def encode(self, points: Floats) -> Active:
        raise NotImplementedError

    def check_dimensions(self, dimensions: int) -> None:
        """Refuse points of so many numbers."""

    def check_point(self, point: Floats, state: object) -> None:
        """Refuse one that has no features."""
        self.check_dimensions(len(point))

    def part(self, columns: int, dimensions: int) -> tuple[type, dict[str, Any]]:
        """The class that holds the values, with the settings that are particular to these features."""
        raise NotImplementedError

    def constant_weights(self, value: float) -> float | Floats:
        """Weights that give every state this value: one number for all, or one for each feature."""
        raise no_constant_weights()

    @property
    def smallest_size(self) -> float:
        """Of any feature, where that is at its largest."""
        return 1.0

    def bounds(self) -> Floats:
        """`(2, dimensions)`: a box of states, for a picture or a table."""
        raise TabrlError(
            f"{type(self).__name__} has no bounds over which to list or draw states, as Tiles and Fourier have. "
            "Use .value(state), .action(state) or .weights."
        )

    def matrix(self, states: Iterable[Any]) -> Any:
        """A sparse CSR array, with a row for each state."""
        points = [as_numbers(state) for state in states]
        for point, state in zip(points, states, strict=True):
            self.check_point(point, state)
        return self.matrix_of(np.array(points))

    def matrix_of(self, points: Floats) -> Any:
        from scipy import sparse

        features, sizes = self.encode(points)
        is_active = sizes != 0
        indptr = np.append(0, np.cumsum(is_active.sum(axis=1)))
        return sparse.csr_array((sizes[is_active], features[is_active], indptr), (len(points), self.n_features))


def no_constant_weights() -> TabrlError:
    return TabrlError("No weights need give every state one value with these features. Give initial as weights.")
