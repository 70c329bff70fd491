"""The best policy of a known table, by policy iteration with sweeps of value iteration in between."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InfiniteValueError
from ..core.layout import Layout
from . import dynamic
from .linear import Chain, Floats, continuing
from .table import TransitionTable

Pairs = NDArray[np.int64]


def soft(layout: Layout, chosen: Pairs, epsilon: float) -> Floats:
    """The probability of each pair when each state takes its `chosen` pair, or with probability ε any of its pairs."""
    probability = epsilon / layout.counts[layout.state] if epsilon else np.zeros(layout.n_pairs)
    probability[chosen[chosen >= 0]] += 1 - epsilon
    return probability


def best_policy(table: TransitionTable, gamma: float, epsilon: float = 0) -> tuple[Pairs, Floats]:
    """The best pair of each state, and the values that this policy attains."""
    search = _Search(table)
    if gamma < 1 or epsilon:
        return search.iterate(table.layout.best_pair(table.mean_reward), search.nearest_reward_first(), gamma, epsilon)
    # Undiscounted, start from a policy whose values are finite wherever any policy's are. Improving it keeps them so,
    # unless some loop pays for ever.
    policy, order = search.finite_policy()
    acting = np.flatnonzero(table.layout.counts)
    if len(order) < len(acting):
        search.iterate(np.full(len(policy), -1), acting, 1.0, 0.0)  # raises if a trap is worth +∞ and not −∞
    return search.iterate(policy, order, 1.0, 0.0)


class _Search:
    def __init__(self, table: TransitionTable) -> None:
        self.table, self.layout, self.moves = table, table.layout, continuing(table)
        into = self.moves.tocsc(copy=True)
        into.eliminate_zeros()
        self.back = self.layout.state, into.indptr.astype(np.int64), into.indices.astype(np.int32)

    def iterate(self, policy: Pairs, order: Pairs, gamma: float, epsilon: float) -> tuple[Pairs, Floats]:
        """Improve `policy` in the states of `order` until nothing changes."""
        table = self.table
        arrays = self.layout.indptr, table.indptr, table.probability, table.lands, table.mean_reward
        v = self._values(policy, gamma, epsilon, None)
        order = order[np.isfinite(v[order])]
        most_sweeps, both_ways = 4, (order, order[::-1].copy())
        while True:
            better, guess = policy.copy(), v.copy()
            noise = (1e-14 if len(v) <= 1000 else 1e-12) * np.abs(v[order]).max(initial=0)
            for sweep in range(most_sweeps):
                if not dynamic.improve(*arrays, gamma, epsilon, both_ways[sweep % 2], noise, guess, better):
                    break
            if np.array_equal(better, policy):
                return policy, v
            improved = self._values(better, gamma, epsilon, guess)
            if not (finite := np.isfinite(improved[order])).all():
                state = self.layout.states[order[np.argmin(finite)]]
                raise InfiniteValueError(
                    f"At gamma=1 the best value is infinite: from state {state!r}, rewards can be collected for ever. "
                    "Give a gamma below 1, or a horizon."
                )
            if (improved[order] - v[order]).sum() <= 0:  # only rounding told the two policies apart
                return policy, v
            policy, v, most_sweeps = better, improved, min(2 * most_sweeps, 256)

    def _values(self, policy: Pairs, gamma: float, epsilon: float, guess: Floats | None) -> Floats:
        return Chain(self.table, self.moves, soft(self.layout, policy, epsilon)).values(gamma, guess)

    def nearest_reward_first(self) -> Pairs:
        """An order of sweeping in which one sweep carries news far."""
        reward = self.table.mean_reward
        goals = reward == reward.max() if reward.max() > 0 else self.table.can_end
        distance, order = self._search_back(np.ones(self.layout.n_pairs, bool), goals)
        return np.append(order, np.flatnonzero((distance < 0) & (self.layout.counts > 0)))

    def finite_policy(self) -> tuple[Pairs, Pairs]:
        """A policy that surely ends or comes to rest with no reward, where one can; and those states, nearest first."""
        resting = self._closed(self.table.mean_reward == 0)
        goals = resting | self.table.can_end
        usable = np.ones(self.layout.n_pairs, bool)
        while True:
            distance, order = self._search_back(usable, goals)
            still_usable = self._closed(usable & (distance >= 0)[self.layout.state])
            if np.array_equal(still_usable, usable):
                break
            usable = still_usable
        # Of the pairs that may get nearer, take the one that does best on average: a mere chance is too slow.
        ahead = np.where(self.table.terminated, -1, distance[self.table.next_state])
        nearer = np.minimum.reduceat(ahead, self.table.indptr[:-1]) < distance[self.layout.state]
        merit = np.where(resting, np.inf, np.where(usable & nearer, -self.table.per_pair(ahead), -np.inf))
        return self.layout.best_pair(merit), order

    def _search_back(self, usable: NDArray[np.bool_], goals: NDArray[np.bool_]) -> tuple[Any, Pairs]:
        distance = np.where(self.layout.reduce(np.logical_or, usable & goals), 0, -1)
        order = dynamic.search_back(*self.back, usable, distance)
        # Where every state is near a goal, news travels fast in any order, and the order in memory is quickest.
        return distance, order if distance.max() > 50 else np.sort(order)

    def _closed(self, usable: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The most of `usable` that can be taken again and again without ever needing another pair."""
        dynamic.keep_closed(*self.back, usable, self.layout.reduce(np.add, usable.astype(np.int64)))
        return usable
