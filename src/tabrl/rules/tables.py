"""The tabular representation: each entry has one feature, and one weight of its own."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.codes import NONE
from ..jit import simd
from ..jit.branches import rarely
from ..jit.parts import per, variable
from ..jit.rng import below
from ..jit.spans import prefetch
from .interfaces import Representation
from .ranking import Ranking
from .rows import EvenRows

UNSETTLED = 256  # steps for each pair. It bears only on speed.


class Table(Ranking, Representation):
    def value(self, entry: int) -> float:
        return self.credit.current(entry, self.weights[entry])

    def assign(self, state: int, entry: int, value: float) -> None:
        self.weights[entry] = value

    def add(self, state: int, entry: int, change: float) -> None:
        self.assign(state, entry, self.weights[entry] + change)

    add_to_weight = add

    def n_active(self, entry: int) -> int:
        return 1

    def active(self, entry: int, k: int) -> tuple[int, float]:
        return entry, 1.0


class RankedTable(Table):
    """Remembers each row's leader, and scans a row only when the lead may have changed."""

    highest = per("state", fill="level", cache=True)
    runner_up = per("state", fill="level", cache=True)  # no lower than the second-best value
    leader = per("state", np.int32, fill="all_tied", cache=True)

    def rank(self, state: int) -> tuple[float, int]:
        return self.highest[state], self.leader[state]

    def prefetch_row(self, state: int, first_pair: int) -> None:
        prefetch(self.weights, first_pair)
        prefetch(self.visits, first_pair)
        prefetch(self.runner_up, state)

    def refresh(self, state: int) -> None:
        self.highest[state], self.runner_up[state], self.leader[state] = self.scan(state)

    def assign(self, state: int, entry: int, value: float) -> None:
        old, best, runner_up = self.weights[entry], self.highest[state], self.runner_up[state]
        leader = self.leader[state]
        self.weights[entry] = value
        if value != old:
            self.policy.entry_changed(state, entry)
        if entry == leader and value > runner_up:
            self.highest[state] = value
        elif old < best and value < best:
            self.runner_up[state] = value if value > runner_up else runner_up
        elif leader < -2 and value < best and self.rows.allows(state, entry):
            self.leader[state] = leader + 1
        elif value != old:
            self.refresh(state)


class NarrowTable(Table):
    """For `EvenRows`. A row fits in one register, where ranking it costs less than asking whether the lead changed."""

    if TYPE_CHECKING:
        rows: EvenRows

    highest = per("state", fill="level", cache=True)
    leaders = per("state", np.uint8, fill="all_tied", cache=True)  # a bit for each pair that has the highest value

    def rank(self, state: int) -> tuple[float, int]:
        leaders = self.leaders[state]
        is_tied = leaders & (leaders - 1)
        return self.highest[state], -simd.count(leaders) if is_tied else self.rows.pair(state, simd.first(leaders))

    def greedy(self, state: int, bits: Any) -> int:
        leaders = self.leaders[state]
        if leaders & (leaders - 1):
            return self.rows.pair(state, simd.member(leaders, below(bits, simd.count(leaders))))
        return self.rows.pair(state, simd.first(leaders))

    def prefetch_row(self, state: int, first_pair: int) -> None:
        prefetch(self.weights, first_pair)
        prefetch(self.visits, first_pair)

    def refresh(self, state: int) -> None:
        self.set(state, 0, self.weights[self.rows.start(state)])

    def assign(self, state: int, entry: int, value: float) -> None:
        if value != self.weights[entry]:
            self.set(state, entry - self.rows.start(state), value)
            self.policy.entry_changed(state, entry)

    def set(self, state: int, k: int, value: float) -> None:
        start, width = self.rows.start(state), self.rows.width
        self.highest[state], leaders = simd.set_and_rank(self.weights, start, width, k, value)
        # Once leads seldom change, it pays to bet on that: the next choice here need not wait for this update.
        if self.run.steps < UNSETTLED * len(self.weights) or rarely(leaders != self.leaders[state]):
            self.leaders[state] = leaders


class TracedTable(RankedTable):
    """A row that has a live trace moves on every step, so it is scanned when read, and ranked again once it stops."""

    traced = per("state", np.int32, cache=True)  # how many of each row's entries have a live trace
    scanned = variable(NONE, cache=True)  # the moving row whose rank is up to date

    def rank(self, state: int) -> tuple[float, int]:
        if self.traced[state] and state != self.scanned:
            self.highest[state], _, self.leader[state] = self.scan(state)
            self.scanned = state
        return self.highest[state], self.leader[state]

    def marked(self, state: int, is_new: bool) -> None:
        self.traced[state] += is_new
        self.scanned = NONE
        self.policy.row_changed(state)

    def is_moving(self, state: int) -> bool:
        return self.traced[state] > 0

    def dropped(self, state: int) -> None:
        self.traced[state] -= 1
        if self.traced[state] == 0:
            self.refresh(state)
