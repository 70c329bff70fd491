"""The tabular representation: each entry has one feature, and one weight of its own."""

import numpy as np

from ..core.codes import NONE
from ..jit.parts import per, variable
from ..jit.spans import prefetch
from .interfaces import Representation
from .ranking import Ranking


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
