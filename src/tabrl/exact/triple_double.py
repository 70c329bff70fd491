"""State values in triple-double arithmetic, which has about 45 digits, and their Bellman residuals.

A loop with a reward of 1e-15 may decide between states that are worth 1e15, which one float cannot tell apart.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from ..core.codes import Floats
from ..core.errors import TabrlError
from ..jit.compiling import inlined, tiered_kernel
from .arrays import Indices32, csr_parts
from .backups import add_advantages

UNDERFLOW = 1e-290  # the least magnitude that errors are measured against, since floats lose digits near 1e-308
DEFAULT_RTOL = 1e-30


class PrecisionError(TabrlError):
    """The table cannot be solved within the range or the precision of floats."""


@dataclass(frozen=True)
class TripleDouble:
    limbs: Floats  # of shape (states, 3): each value is the sum of its row, largest part first
    rtol: float = DEFAULT_RTOL  # the share of a value that is added to the magnitude of its advantages

    @classmethod
    def of(cls, v: Floats, rtol: float = DEFAULT_RTOL) -> Self:
        limbs = np.zeros((len(v), 3))
        limbs[:, 0] = v
        return cls(limbs, rtol)

    @property
    def rounded(self) -> Floats:
        return self.limbs[:, 0].copy()

    def plus(self, change: Floats) -> Self:
        limbs = self.limbs.copy()
        _add(limbs, change)
        return replace(self, limbs=limbs)

    def advantages(
        self, transitions: sparse.csr_array, state: Indices32, reward: Floats, p_terminal: Floats, gamma: float = 1.0
    ) -> tuple[Floats, Floats]:
        """Return r + γ E[v(s')] − v(s) for each row of `transitions`, and the sum of the absolute values of its terms.

        Their ratio is the backward error: the relative change in the row's own numbers that would make the advantage 0.
        """
        advantage = reward.copy()
        magnitude = np.abs(reward)
        magnitude += (self.rtol * np.abs(self.limbs[:, 0]) + UNDERFLOW)[state]
        add_advantages(*csr_parts(transitions), state, p_terminal, gamma, self.limbs, advantage, magnitude)
        return advantage, magnitude


@tiered_kernel
def _add(limbs: Floats, change: Floats) -> None:
    for s in range(len(change)):
        high, carry = _two_sum(limbs[s, 0], change[s])
        middle, carry = _two_sum(limbs[s, 1], carry)
        middle, low = _two_sum(middle, limbs[s, 2] + carry)
        limbs[s, 0], middle = _two_sum(high, middle)
        limbs[s, 1], limbs[s, 2] = _two_sum(middle, low)


@inlined
def _two_sum(a: float, b: float) -> tuple[float, float]:
    """Return the rounded sum and its exact rounding error (Knuth's TwoSum)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)
