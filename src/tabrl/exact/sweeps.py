"""Sweeps of value iteration, which carry one round's improvements far before the next costly evaluation."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..core.codes import Floats
from . import backups
from .precise import Positions, arrays_of
from .system import is_scattered, move_lengths
from .table import TransitionTable

WIDEST = 16  # the longest moves whose echo a sweep sums, at a cost that goes with its square


class Sweeps:
    def __init__(self, table: TransitionTable, epsilon: float) -> None:
        self.table, self.epsilon, self._rounds = table, epsilon, 0

    def improved(self, policy: Positions, margin: Floats, gamma: float) -> tuple[Positions, Floats]:
        """A better policy, and at least how much it adds to each value.

        With each pair's `margin` over `policy` as its reward, the table has the same best policy, and its values are
        what is left to gain. Each round sweeps for longer than the last.
        """
        better, rise = policy.copy(), np.zeros(len(policy))
        self._rounds += 1
        order, width = self._lined_up if self._rounds > 1 else (np.arange(len(policy)), 0)
        both_ways = [(states, np.argsort(states)) for states in (order, order[::-1].copy())]
        idle = 0
        for sweep in range(2 ** min(self._rounds + 1, 7)):
            idle = 0 if self._sweep(margin, gamma, rise, better, *both_ways[sweep % 2], width) else idle + 1
            if idle == 2:
                break
        return better, rise

    def head_start(self, policy: Positions, gamma: float) -> tuple[Positions, Floats | None]:
        """A nearly best policy and its rough values, if the table is large and well mixed.

        There, exact values cost ten times what rough ones do, and most changes need none.
        """
        table, v, last_changes = self.table, np.zeros(len(policy)), np.inf
        if len(policy) < 5000 or not is_scattered(self._links):
            return policy, None
        while True:
            v = self._roughly(policy, gamma, v, 8)
            policy, last = table.layout.best_pair(table.mean_reward + table.moves @ (gamma * v)), policy
            if not 0 < (changes := int(np.count_nonzero(policy != last))) < 0.9 * last_changes:
                return policy, self._roughly(policy, gamma, v, 32)
            last_changes = changes

    def _roughly(self, policy: Positions, gamma: float, v: Floats, steps: int) -> Floats:
        """`v` after so many steps toward the values of `policy`."""
        table, acting = self.table, policy >= 0
        moves, reward = table.moves[policy], np.where(acting, table.mean_reward[policy], 0)
        moves.data *= np.repeat(gamma * acting, np.diff(moves.indptr))
        for _ in range(steps):
            last, v = v, moves @ v
            v += reward
        # What mixing leaves of the error is the same in all states, and fades only as episodes end (MacQueen).
        fading = 1 - gamma + gamma * np.where(acting, table.ending[policy], 1).mean()
        return v + acting * ((v - last).mean() * (1 - fading) / fading)

    def _sweep(
        self, reward: Floats, gamma: float, v: Floats, policy: Positions, order: Positions, place: Positions, width: int
    ) -> int:
        problem = *arrays_of(self.table.moves), self.table.layout.indptr, reward, gamma, self.epsilon
        rise, band = np.empty(len(v)), (np.zeros((len(v), width)), np.zeros((width + 1, width + 1)))
        changed = backups.improve(*problem, v.copy(), policy, order, place, rise, *band)
        v += rise[place]
        return changed

    @cached_property
    def _links(self) -> sparse.csr_array:
        """The moves of all of a state's pairs, as one row."""
        moves, layout = self.table.moves, self.table.layout
        return sparse.csr_array((moves.data, moves.indices, moves.indptr[layout.indptr]), (len(layout.states),) * 2)

    @cached_property
    def _lined_up(self) -> tuple[Positions, int]:
        """An order in which moves are short, if there is one, and the length of the short moves."""
        links, order = self._links, np.arange(len(self.table.layout.states))
        if not (width := _width(move_lengths(links, order))):
            banded = csgraph.reverse_cuthill_mckee(links.copy()).astype(np.int64)
            if width := _width(move_lengths(links, np.argsort(banded))):
                order = banded
        return order, width


def _width(lengths: Positions) -> int:
    """The length of the short moves, or 0 if few are short."""
    short = lengths[lengths <= WIDEST]
    return int(short.max()) if len(short) > len(lengths) / 4 else 0
