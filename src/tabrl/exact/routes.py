"""Where a table's pairs can lead, whatever the probabilities: to an ending, or round a loop for ever."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from ..core.codes import Floats
from . import graph
from .precise import Flags, Positions, arrays_of
from .table import TransitionTable


class Routes:
    def __init__(self, table: TransitionTable) -> None:
        self.table, self.layout = table, table.layout

    @cached_property
    def may_stop(self) -> Flags:
        """The pairs that may terminate, or lead to a state with no pairs."""
        return self.table.can_end | self.leading_into(self.layout.counts == 0)

    def leading_into(self, states: Flags) -> Flags:
        """The pairs whose next state may be one of `states`."""
        return self.table.moves @ states.astype(float) > 0

    def closed(self, usable: Flags) -> Flags:
        """The most of `usable` that can be taken again and again without ever needing another pair."""
        usable = usable.copy()
        n_usable = self.layout.reduce(np.add, usable.astype(np.int64), empty=1)
        if usable.any():
            graph.keep_closed(*self._into, usable, n_usable)
        return usable

    def looping(self) -> Flags:
        """Pairs among which are all that some policy takes for ever."""
        layout, moves, usable = self.layout, self.table.moves, self.closed(~self.may_stop)
        pair = np.repeat(np.arange(layout.n_pairs), np.diff(moves.indptr))
        for _ in range(3):  # to strike out every other pair could take a pass for each state
            kept = pair[usable[pair]]
            source, target = layout.state[kept], moves.indices[usable[pair]]
            links = sparse.csr_array((np.ones(len(kept)), (source, target)), (len(layout.states),) * 2)
            group = csgraph.connected_components(links, connection="strong")[1]
            if not (leaves := group[source] != group[target]).any():
                break
            usable[kept[leaves]] = False
            usable = self.closed(usable)
        return usable

    def surely_stopping(self, usable: Flags, resting: Flags) -> tuple[Positions, Flags]:
        """A policy of `usable` pairs that surely ends or reaches `resting` pairs, and the states in which it does."""
        layout, goals = self.layout, resting | self.may_stop
        while True:
            distance = self._distance(layout.reduce(np.logical_or, usable & goals, empty=True), usable)
            if np.array_equal(still_usable := self.closed(usable & (distance >= 0)[layout.state]), usable):
                break
            usable = still_usable
        merit = self._approach(np.where(layout.counts > 0, distance, -1), usable, at_end=-1)
        return layout.best_pair(np.where(resting, np.inf, merit)), distance >= 0

    def heading_for(self, goal: int, policy: Positions) -> Positions:
        """`policy`, but making for the state `goal` from all others that can."""
        every, far = np.ones(self.layout.n_pairs, bool), len(policy)
        distance = self._distance(np.arange(len(policy)) == goal, every)
        merit = self._approach(np.where(distance < 0, far, distance), every, at_end=far)
        return np.where(distance > 0, self.layout.best_pair(merit), policy)

    def _distance(self, goals: Flags, usable: Flags) -> Positions:
        """The fewest steps that may lead to one of `goals`, or -1."""
        distance = np.where(goals, 0, -1)
        graph.search_back(*self._into, usable, distance)
        return distance

    def _approach(self, distance: Positions, usable: Flags, at_end: int) -> Floats:
        """Of the pairs that may get nearer, the best does so on average: a mere chance is too slow."""
        table = self.table
        next_distance = np.where(table.terminated, at_end, distance[table.next_state])
        least = np.minimum.reduceat(np.where(table.probability > 0, next_distance, len(distance)), table.indptr[:-1])
        least = np.where(table.can_end, np.minimum(least, at_end), least)
        return np.where(usable & (least < distance[self.layout.state]), -table.per_pair(next_distance), -np.inf)

    @cached_property
    def _into(self) -> tuple[NDArray[np.int32], Positions, NDArray[np.int32]]:
        """Each pair's state, and the pairs that may lead to each state."""
        indptr, pair, _ = arrays_of(self.table.moves.T.tocsr())
        return self.layout.state, indptr, pair
