"""Values to about 45 digits, and how far each row of the Bellman equation is from holding for them.

A loop that pays 1e-15 may decide between states that are worth 1e15, and one float cannot tell those states apart.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..core.codes import Floats
from ..core.errors import TabrlError
from ..jit.compiling import inlined, kernel
from . import backups

Flags = NDArray[np.bool_]
Positions = NDArray[np.int64]

UNDERFLOW = 1e-290  # sizes below this count as this, since floats lose their digits there


class PrecisionError(TabrlError):
    """Floats cannot hold what this table needs."""


def arrays_of(matrix: sparse.csr_array) -> tuple[Positions, NDArray[np.int32], Floats]:
    """In the types that the kernels are compiled for."""
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int32, copy=False), matrix.data


@dataclass(frozen=True)
class Precise:
    words: Floats  # (states, 3): each value is the sum of a row, largest first
    grain: float = 1e-30  # a difference between values counts as at least this share of them

    @classmethod
    def of(cls, v: Floats, grain: float = 1e-30) -> Self:
        words = np.zeros((len(v), 3))
        words[:, 0] = v
        return cls(words, grain)

    @property
    def rounded(self) -> Floats:
        return self.words[:, 0].copy()

    def plus(self, change: Floats) -> Precise:
        words = self.words.copy()
        _add(words, change)
        return Precise(words, self.grain)

    def advantages(
        self, moves: sparse.csr_array, state: NDArray[np.int32], reward: Floats, ending: Floats, gamma: float = 1.0
    ) -> tuple[Floats, Floats]:
        """r + γ E[v(s')] − v(s) for each row of `moves`, and the size of its terms, by which to judge it.

        An advantage that is a share x of its size would be 0 if the row's own numbers were off by a share x.
        """
        advantage, size = reward.copy(), np.abs(reward)
        size += (self.grain * np.abs(self.words[:, 0]) + UNDERFLOW)[state]
        backups.advantages(*arrays_of(moves), state, ending, gamma, self.words, advantage, size)
        return advantage, size


@kernel
def _add(words: Any, change: Any) -> None:
    for s in range(len(change)):
        high, carry = _two_sum(words[s, 0], change[s])
        middle, carry = _two_sum(words[s, 1], carry)
        middle, low = _two_sum(middle, words[s, 2] + carry)
        words[s, 0], middle = _two_sum(high, middle)
        words[s, 1], words[s, 2] = _two_sum(middle, low)


@inlined
def _two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum, and exactly what the rounding lost (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)
