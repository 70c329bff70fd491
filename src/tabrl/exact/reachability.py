"""Qualitative analysis of a table: which pairs can terminate or loop for ever, whatever their probabilities."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..core.codes import Floats
from . import graph
from .arrays import Indices, Indices32, Mask, csr_parts
from .table import TransitionTable

END_COMPONENT_PASSES = 3  # an exact decomposition could take one pass for each state


class Reachability:
    def __init__(self, table: TransitionTable) -> None:
        self.table = table
        self.layout = table.layout

    @cached_property
    def may_terminate(self) -> Mask:
        """The pairs that may terminate, or lead to a state with no pairs."""
        return self.table.can_terminate | self.pairs_into(self.layout.counts == 0)

    def pairs_into(self, states: Mask) -> Mask:
        """Return the pairs whose next state may be one of `states`."""
        return self.table.transitions @ states.astype(float) > 0

    def closed_subset(self, usable: Mask) -> Mask:
        """Return the largest subset of the `usable` pairs that a policy can follow without needing any other pair."""
        usable = usable.copy()
        n_usable = self.layout.reduce(np.add, usable.astype(np.int64), empty=1)
        if usable.any():
            graph.prune_to_closed(*self._reverse_graph, usable, n_usable)
        return usable

    def end_component_pairs(self) -> Mask:
        """Return a superset of the pairs in end components: those that some policy takes infinitely often."""
        layout = self.layout
        transitions = self.table.transitions
        usable = self.closed_subset(~self.may_terminate)
        pair_of_edge = np.repeat(np.arange(layout.n_pairs), np.diff(transitions.indptr))
        for _ in range(END_COMPONENT_PASSES):
            pair = pair_of_edge[usable[pair_of_edge]]
            source = layout.state[pair]
            target = transitions.indices[usable[pair_of_edge]]
            adjacency = sparse.csr_array((np.ones(len(pair)), (source, target)), (len(layout.states),) * 2)
            _, component = csgraph.connected_components(adjacency, connection="strong")
            leaves_component = component[source] != component[target]
            if not leaves_component.any():
                break
            usable[pair[leaves_component]] = False
            usable = self.closed_subset(usable)
        return usable

    def proper_policy(self, usable: Mask, absorbing: Mask) -> tuple[Indices, Mask]:
        """Return a policy of `usable` pairs, and the states from which it is proper.

        From those states it terminates, or reaches an `absorbing` pair, with probability 1.
        """
        layout = self.layout
        goals = absorbing | self.may_terminate
        while True:
            distance = self._distance(layout.reduce(np.logical_or, usable & goals, empty=True), usable)
            still_usable = self.closed_subset(usable & (distance >= 0)[layout.state])
            if np.array_equal(still_usable, usable):
                break
            usable = still_usable
        score = self._approach_score(np.where(layout.counts > 0, distance, -1), usable, terminal_distance=-1)
        return layout.best_pair(np.where(absorbing, np.inf, score)), distance >= 0

    def steer_toward(self, goal: int, policy: Indices) -> Indices:
        """Return `policy`, changed so that it heads for the state `goal` from every other state that can reach it."""
        all_pairs = np.ones(self.layout.n_pairs, bool)
        unreachable = len(policy)
        distance = self._distance(np.arange(len(policy)) == goal, all_pairs)
        score = self._approach_score(np.where(distance < 0, unreachable, distance), all_pairs, unreachable)
        return np.where(distance > 0, self.layout.best_pair(score), policy)

    def _distance(self, goals: Mask, usable: Mask) -> Indices:
        """Return the fewest steps in which each state may reach one of `goals`, or -1 if it cannot."""
        distance = np.where(goals, 0, -1)
        graph.backward_bfs(*self._reverse_graph, usable, distance)
        return distance

    def _approach_score(self, distance: Indices, usable: Mask, terminal_distance: int) -> Floats:
        """Score the pairs that may reduce `distance` by their expected next distance, negated. The others get −∞."""
        table = self.table
        next_distance = np.where(table.terminated, terminal_distance, distance[table.next_state])
        least = np.minimum.reduceat(np.where(table.probability > 0, next_distance, len(distance)), table.indptr[:-1])
        least = np.where(table.can_terminate, np.minimum(least, terminal_distance), least)
        return np.where(usable & (least < distance[self.layout.state]), -table.per_pair(next_distance), -np.inf)

    @cached_property
    def _reverse_graph(self) -> tuple[Indices32, Indices, Indices32]:
        """Each pair's state and, in CSR form, the pairs that may lead to each state."""
        indptr, predecessors, _ = csr_parts(self.table.transitions.T.tocsr())
        return self.layout.state, indptr, predecessors
