"""Finding the best action of a row."""

from typing import Any

import numpy as np

from ..core.codes import NONE
from ..jit.compiling import inlined
from ..jit.parts import Floats, Positions, per, prefetch
from ..jit.rng import below
from .run import Run


@inlined
def rank_in(best: float, second: float, leader: int, value: float, pair: int) -> tuple[float, float, int]:
    """The best value so far, the second best and the leader, after one more pair. It compiles to no branch."""
    lesser = best if value > best else value
    return value if value > best else best, lesser if lesser > second else second, pair if value > best else leader


class Greedy(Run):
    def scan(self, state: int) -> tuple[float, float, int]:
        """The best value, the second best, and the leader as `rank` gives it."""
        leader = self.pair_at(state, 0)
        best, second = self.value(leader), -np.inf
        for k in range(1, self.row_size(state)):
            pair = self.pair_at(state, k)
            best, second, leader = rank_in(best, second, leader, self.value(pair), pair)
        if second == best:
            leader = 0
            for k in range(self.row_size(state)):
                leader -= self.value(self.pair_at(state, k)) == best
        return best, second, leader

    def greedy(self, state: int, bits: Any) -> int:
        """A best pair, with ties broken at random."""
        best, leader = self.rank(state)
        if leader >= 0:
            return leader
        skip, seen, k = below(bits, -leader), 0, 0
        if -leader == self.row_size(state):
            return self.pair_at(state, skip)
        for other in range(self.row_size(state) - 1):  # counting is quicker than a search, whose exit is a surprise
            seen += self.value(self.pair_at(state, other)) == best
            k += seen <= skip
        return self.pair_at(state, k)

    def greedy_share(self, state: int, pair: int) -> float:
        """The greedy policy's probability of `pair`."""
        best, leader = self.rank(state)
        return (self.value(pair) == best) / max(1, -leader)


class Ranked(Greedy):
    """Remembers each row's leader, and scans a row only when the lead may have changed."""

    best: Floats = per("state", fill="initial")
    runner_up: Floats = per("state", fill="initial")  # no lower than the second-best value
    leader: Positions = per("state", fill="all_tied")

    def rank(self, state: int) -> tuple[float, int]:
        return self.best[state], self.leader[state]

    def prefetch_row(self, state: int, first_pair: int) -> None:
        prefetch(self.table, first_pair)
        prefetch(self.visits, first_pair)
        prefetch(self.runner_up, state)
        prefetch(self.indptr, state)

    def rerank(self, state: int) -> None:
        self.best[state], self.runner_up[state], self.leader[state] = self.scan(state)

    def assign(self, state: int, entry: int, value: float) -> None:
        old, best, runner_up, leader = self.table[entry], self.best[state], self.runner_up[state], self.leader[state]
        self.table[entry] = value
        self.entry_changed(state, entry)
        if entry == leader and value > runner_up:
            self.best[state] = value
        elif old < best and value < best:
            self.runner_up[state] = value if value > runner_up else runner_up
        elif leader < -2 and value < best and self.allows(state, entry):
            self.leader[state] = leader + 1
        elif value != old:
            self.rerank(state)


class RankedWhenStill(Ranked):
    """A row that has a live trace moves on every step, so it is scanned when read, and ranked again once it stops."""

    traced: Positions = per("state")  # how many of each row's entries have a live trace
    scanned: int = NONE  # the moving row whose rank is up to date

    def rank(self, state: int) -> tuple[float, int]:
        if self.traced[state] and state != self.scanned:
            self.best[state], _, self.leader[state] = self.scan(state)
            self.scanned = state
        return self.best[state], self.leader[state]

    def marked(self, state: int, is_new: bool) -> None:
        self.traced[state] += is_new
        self.scanned = NONE
        self.row_changed(state)

    def is_moving(self, state: int) -> bool:
        return self.traced[state] > 0

    def dropped(self, state: int) -> None:
        self.traced[state] -= 1
        if self.traced[state] == 0:
            self.rerank(state)
