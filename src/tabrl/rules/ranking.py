"""Finding the best action of a row, with ties shared equally."""

from typing import Any

import numpy as np

from ..jit.compiling import inlined
from ..jit.rng import below
from .interfaces import RunPart


@inlined
def rank_in(best: float, second: float, leader: int, value: float, pair: int) -> tuple[float, float, int]:
    """The best value so far, the second best and the leader, after one more pair. It compiles to no branch."""
    lesser = best if value > best else value
    return value if value > best else best, lesser if lesser > second else second, pair if value > best else leader


class Ranking(RunPart):
    """For any part that gives each pair a `value`."""

    value: Any

    def scan(self, state: int) -> tuple[float, float, int]:
        """The best value, the second best, and the leader as `rank` gives it."""
        leader = self.rows.pair(state, 0)
        best, second = self.value(leader), -np.inf
        for k in range(1, self.rows.size(state)):
            pair = self.rows.pair(state, k)
            best, second, leader = rank_in(best, second, leader, self.value(pair), pair)
        if second == best:
            leader = 0
            for k in range(self.rows.size(state)):
                leader -= self.value(self.rows.pair(state, k)) == best
        return best, second, leader

    def rank(self, state: int) -> tuple[float, int]:
        """The row's best value, and the pair that has it, or minus the number of pairs that share it."""
        best, _, leader = self.scan(state)
        return best, leader

    def best(self, state: int) -> float:
        return self.rank(state)[0]

    def greedy(self, state: int, bits: Any) -> int:
        """A best pair, with ties broken at random."""
        best, leader = self.rank(state)
        if leader >= 0:
            return leader
        skip, seen, k = below(bits, -leader), 0, 0
        if -leader == self.rows.size(state):
            return self.rows.pair(state, skip)
        for other in range(self.rows.size(state) - 1):  # counting is quicker than a search, whose exit is a surprise
            seen += self.value(self.rows.pair(state, other)) == best
            k += seen <= skip
        return self.rows.pair(state, k)

    def greedy_share(self, state: int, pair: int) -> float:
        """The greedy policy's probability of `pair`."""
        best, leader = self.rank(state)
        return (self.value(pair) == best) / max(1, -leader)
