"""The tabular representation: each entry has one feature, and one weight of its own."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.codes import NONE
from ..jit import simd
from ..jit.branches import rarely
from ..jit.parts import per, variable
from ..jit.rng import below
from ..jit.spans import prefetch
from .argmax import Argmax
from .interfaces import ValuesPart
from .rows import FixedWidthRows

STEPS_TO_STABLE_ARGMAX = 256  # steps for each pair. It bears only on speed.


class Table(Argmax, ValuesPart):
    def value(self, entry: int) -> float:
        return self.learner.with_pending_update(entry, self.weights[entry])

    def assign(self, state: int, entry: int, value: float) -> None:
        self.weights[entry] = value

    def add(self, state: int, entry: int, change: float) -> None:
        self.assign(state, entry, self.weights[entry] + change)

    add_to_weight = add

    def n_active(self, entry: int) -> int:
        return 1

    def active(self, entry: int, k: int) -> tuple[int, float]:
        return entry, 1.0


class UncachedTable(Table):
    """It tells the policy of no change, so the policy reads each row afresh."""

    def may_change_unseen(self, state: int) -> bool:
        return True


class CachedMaxTable(Table):
    """Caches each row's maximum and argmax, and scans a row only when those may have changed."""

    row_max = per("state", fill="initial_value", cache=True)
    second_max = per("state", fill="initial_value", cache=True)  # no lower than the second-best value
    argmax = per("state", np.int32, fill="all_tied", cache=True)

    def max_and_argmax(self, state: int) -> tuple[float, int]:
        return self.row_max[state], self.argmax[state]

    def prefetch_row(self, state: int, first_pair: int) -> None:
        prefetch(self.weights, first_pair)
        prefetch(self.visits, first_pair)
        prefetch(self.second_max, state)

    def refresh(self, state: int) -> None:
        self.row_max[state], self.second_max[state], self.argmax[state] = self.scan(state)

    def assign(self, state: int, entry: int, value: float) -> None:
        old = self.weights[entry]
        best = self.row_max[state]
        second_max = self.second_max[state]
        argmax = self.argmax[state]
        self.weights[entry] = value
        if value != old:
            self.policy.entry_changed(state, entry)
        if entry == argmax and value > second_max:
            self.row_max[state] = value
        elif old < best and value < best:
            self.second_max[state] = value if value > second_max else second_max
        elif argmax < -2 and value < best and self.rows.allows(state, entry):
            self.argmax[state] = argmax + 1
        elif value != old:
            self.refresh(state)


class SimdTable(Table):
    """For `FixedWidthRows`. A row fits in one register, where its argmax costs less to find than to cache."""

    if TYPE_CHECKING:
        rows: FixedWidthRows

    row_max = per("state", fill="initial_value", cache=True)
    argmax_bits = per("state", np.uint8, fill="all_tied", cache=True)  # a bit for each pair that has the highest value

    def max_and_argmax(self, state: int) -> tuple[float, int]:
        argmax_bits = self.argmax_bits[state]
        is_tied = argmax_bits & (argmax_bits - 1)
        return self.row_max[state], -simd.count(argmax_bits) if is_tied else self.rows.pair(
            state, simd.first(argmax_bits)
        )

    def greedy(self, state: int, bits: Any) -> int:
        argmax_bits = self.argmax_bits[state]
        if argmax_bits & (argmax_bits - 1):
            return self.rows.pair(state, simd.member(argmax_bits, below(bits, simd.count(argmax_bits))))
        return self.rows.pair(state, simd.first(argmax_bits))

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
        start = self.rows.start(state)
        self.row_max[state], argmax_bits = simd.set_and_rank(self.weights, start, self.rows.width, k, value)
        # Once the argmax seldom changes, a predicted branch lets the next choice here start before this update ends.
        is_early = self.run.steps < STEPS_TO_STABLE_ARGMAX * len(self.weights)
        if is_early or rarely(argmax_bits != self.argmax_bits[state]):
            self.argmax_bits[state] = argmax_bits


class TracedTable(CachedMaxTable):
    """A row that has a trace changes on every step, so it is scanned when read, and cached again once it has none."""

    n_traces = per("state", np.int32, cache=True)  # how many of each row's entries have a live trace
    scanned = variable(NONE, cache=True)  # the row with traces whose argmax is up to date

    def max_and_argmax(self, state: int) -> tuple[float, int]:
        if self.n_traces[state] and state != self.scanned:
            self.row_max[state], _, self.argmax[state] = self.scan(state)
            self.scanned = state
        return self.row_max[state], self.argmax[state]

    def on_trace_added(self, state: int, is_new: bool) -> None:
        self.n_traces[state] += is_new
        self.scanned = NONE
        self.policy.row_changed(state)

    def may_change_unseen(self, state: int) -> bool:
        return self.n_traces[state] > 0

    def on_trace_dropped(self, state: int) -> None:
        self.n_traces[state] -= 1
        if self.n_traces[state] == 0:
            self.refresh(state)
