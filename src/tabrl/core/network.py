"""A small multilayer perceptron on the numbers in a state, as it is stored."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .codes import Floats

type Singles = NDArray[np.float32]

WIDTH = 64  # of each of the two hidden layers


class Encoding(NamedTuple):
    """A piecewise linear encoding (Gorishniy, Rubachev and Babenko, 2022). Each array has an item for each input.

    An input is one of the state's numbers, clipped to an interval whose ends may be infinite, and then standardised.
    """

    column: NDArray[np.int64]
    low: Floats
    high: Floats
    center: Floats
    scale: Floats


class Network(NamedTuple):
    """Its hidden layers use squareplus, (z + √(z² + 1)) / 2. Each matrix is `(inputs, outputs)`."""

    encoding: Encoding
    first: Singles
    first_bias: Singles
    second: Singles
    second_bias: Singles
    last: Singles
    last_bias: Singles

    def __call__(self, numbers: Floats) -> Singles:
        """`(states, outputs)`, from `(states, numbers)`."""
        column, low, high, center, scale = self.encoding
        inputs = ((np.clip(numbers[:, column], low, high) - center) / scale).astype(np.float32)
        hidden = _squareplus(inputs @ self.first + self.first_bias)
        return _squareplus(hidden @ self.second + self.second_bias) @ self.last + self.last_bias


def _squareplus(z: Singles) -> Singles:
    return np.float32(0.5) * (z + np.sqrt(z * z + np.float32(1)))
