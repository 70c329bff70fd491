"""Where a table's pairs can lead, whatever the probabilities: to an ending, or round a loop for ever."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from . import graph
from .precise import Flags, Positions, arrays_of
from .table import TransitionTable


class Routes:
    def __init__(self, table: TransitionTable) -> None:
        self.table, self.layout = table, table.layout

    @cached_property
    def before(self) -> tuple[Positions, NDArray[np.int32]]:
        """The states that may lead to each state, as the rows of a sparse matrix."""
        state, indptr, pair = self._into
        return indptr, state[pair]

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
        table, layout, goals = self.table, self.layout, resting | self.may_stop
        while True:
            distance = np.where(layout.reduce(np.logical_or, usable & goals, empty=True), 0, -1)
            graph.search_back(*self._into, usable, distance)
            lost = usable & (distance < 0)[layout.state]
            if np.array_equal(still_usable := self.closed(usable & ~lost), usable):
                break
            usable = still_usable
        # Of the pairs that may get nearer, take the one that does best on average: a mere chance is too slow.
        next_distance = np.where(table.terminated, -1, np.where(layout.counts > 0, distance, -1)[table.next_state])
        least = np.minimum.reduceat(np.where(table.probability > 0, next_distance, len(distance)), table.indptr[:-1])
        merit = np.where(usable & (least < distance[layout.state]), -table.per_pair(next_distance), -np.inf)
        return layout.best_pair(np.where(resting, np.inf, merit)), distance >= 0

    @cached_property
    def _into(self) -> tuple[NDArray[np.int32], Positions, NDArray[np.int32]]:
        """Each pair's state, and the pairs that may lead to each state."""
        indptr, pair, _ = arrays_of(self.table.moves.T.tocsr())
        return self.layout.state, indptr, pair
