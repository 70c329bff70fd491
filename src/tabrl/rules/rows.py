"""Which state-action pairs each state has: fixed by the task, or masked as the run goes on."""

import functools
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from ..jit.parts import Literal, per, setting, shared
from ..jit.simd import MOST_LANES
from ..jit.spans import prefetch
from .interfaces import Rows

MAX_FIXED_WIDTH = MOST_LANES  # each width is compiled apart


class RaggedRows(Rows):
    indptr = shared(int)  # state s owns pairs indptr[s] to indptr[s + 1] - 1

    def start(self, state: int) -> int:
        return self.indptr[state]

    def size(self, state: int) -> int:
        return self.indptr[state + 1] - self.indptr[state]

    def pair(self, state: int, k: int) -> int:
        return self.indptr[state] + k

    def prefetch_row(self, state: int) -> None:
        prefetch(self.indptr, state)


class FixedWidthRows(Rows):
    """Every state has the same few pairs. Their number is a constant, so loops over a row compile to straight code."""

    width: ClassVar[int]

    def start(self, state: int) -> int:
        return state * self.width

    def size(self, state: int) -> int:
        return self.width

    def pair(self, state: int, k: int) -> int:
        return state * self.width + k


def fixed_width(indptr: NDArray[np.int64]) -> int:
    width = int(indptr[-1]) // (len(indptr) - 1)
    return width if width <= MAX_FIXED_WIDTH and (np.diff(indptr) == width).all() else 0


@functools.cache
def fixed_width_rows(width: int) -> type[FixedWidthRows]:
    return type(f"FixedWidthRows{width}", (FixedWidthRows,), {"width": Literal(width), "__module__": __name__})


class MaskedRows(Rows):
    """Every state has a place for every action, and Python or a simulator says as it goes which are legal."""

    n_actions = setting(int)
    n_legal = per("state", np.int32, fill="n_actions", count_of="action")
    legal = per("pair", np.int32, fill="actions", position="action")  # each state's, from its `start` on

    def start(self, state: int) -> int:
        return state * self.n_actions

    def size(self, state: int) -> int:
        return self.n_legal[state]

    def pair(self, state: int, k: int) -> int:
        return state * self.n_actions + self.legal[state * self.n_actions + k]

    def list_legal(self, state: int) -> None:
        n_legal = 0
        for action in range(self.n_actions):
            self.legal[self.start(state) + n_legal] = action
            n_legal += self.dynamics.is_legal(action)
        self.n_legal[state] = n_legal

    def allows(self, state: int, pair: int) -> bool:
        allowed = self.size(state) == self.n_actions
        for k in range(0 if allowed else self.size(state)):
            allowed |= self.pair(state, k) == pair
        return allowed
