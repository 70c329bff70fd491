"""Finding the best action of a row, with ties shared equally."""

from typing import Any

import numpy as np

from ..jit.compiling import inlined
from ..jit.rng import below
from .interfaces import RunPart


@inlined
def running_max(best: float, second: float, argmax: int, value: float, pair: int) -> tuple[float, float, int]:
    """Update the maximum, the second largest value and the argmax with one more pair. It compiles to no branch."""
    lesser = best if value > best else value
    return value if value > best else best, lesser if lesser > second else second, pair if value > best else argmax


class Argmax(RunPart):
    """For any part that gives each pair a `value`."""

    value: Any

    def scan(self, state: int) -> tuple[float, float, int]:
        """The best value, the second best, and the argmax as `max_and_argmax` gives it."""
        argmax = self.rows.pair(state, 0)
        best = self.value(argmax)
        second = -np.inf
        for k in range(1, self.rows.size(state)):
            pair = self.rows.pair(state, k)
            best, second, argmax = running_max(best, second, argmax, self.value(pair), pair)
        if second == best:
            argmax = 0
            for k in range(self.rows.size(state)):
                argmax -= self.value(self.rows.pair(state, k)) == best
        return best, second, argmax

    def max_and_argmax(self, state: int) -> tuple[float, int]:
        """The row's best value, and the pair that has it, or minus the number of pairs that share it."""
        best, _, argmax = self.scan(state)
        return best, argmax

    def best(self, state: int) -> float:
        return self.max_and_argmax(state)[0]

    def greedy(self, state: int, bits: Any) -> int:
        """A best pair, with ties broken at random."""
        best, argmax = self.max_and_argmax(state)
        if argmax >= 0:
            return argmax
        skip = below(bits, -argmax)
        if -argmax == self.rows.size(state):
            return self.rows.pair(state, skip)
        seen = k = 0
        for other in range(self.rows.size(state) - 1):  # counting avoids the mispredicted exit of a search
            seen += self.value(self.rows.pair(state, other)) == best
            k += seen <= skip
        return self.rows.pair(state, k)

    def greedy_share(self, state: int, pair: int) -> float:
        """The greedy policy's probability of `pair`."""
        best, argmax = self.max_and_argmax(state)
        return (self.value(pair) == best) / max(1, -argmax)
