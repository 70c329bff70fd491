"""The values of one policy: those of the Markov chain that it makes of a table."""

from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..core.codes import Floats
from .graph import leading_to
from .precise import Flags, Positions, Precise
from .system import SETTLED, System
from .table import TransitionTable, unless_cancelled

Gamma = float | Literal["average"]


class PolicyValues(NamedTuple):
    v: Floats  # for "average", the differential values: the expected sum of each reward less the gain
    gain: Floats | None  # for "average", each state's reward per step in the long run


def policy_values(table: TransitionTable, probability: Floats, gamma: Gamma) -> PolicyValues:
    """The values of the policy that takes each pair with its `probability`. See `Chain.values` for infinite ones."""
    chain = Chain.of(table, probability)
    if gamma == "average":
        gain = chain.gain.rounded
        return PolicyValues(chain.bias(gain).rounded, gain)
    return PolicyValues(chain.values(gamma), None)


def visit_weights(table: TransitionTable, probability: Floats, gamma: Gamma) -> Floats:
    """Each state's discounted number of visits from the start, or for "average" its share of the steps."""
    chain = Chain.of(table, probability)
    return chain.stationary(table.start) if gamma == "average" else chain.visits(table.start, gamma)


class Chain:
    """From each state, a step pays `reward`, and goes on by `moves` or ends with the chance `ending`.

    `moves` stores no zero, and no entry twice. With `ending`, each of its rows sums to 1.
    """

    def __init__(self, moves: sparse.csr_array, reward: Floats, ending: Floats) -> None:
        self.moves, self.reward, self.ending = moves, reward, ending

    @classmethod
    def of(cls, table: TransitionTable, probability: Floats) -> Self:
        """A state in which no pair is taken ends the episode."""
        layout, moves, reward, ending = table.layout, table.moves, table.mean_reward, table.ending
        used, n = np.flatnonzero(probability > 0), len(layout.states)
        state, share, rows = layout.state[used], probability[used], moves[used]

        def mean(per_used_pair: Floats) -> Floats:
            return np.bincount(state, share * per_used_pair, n).astype(float, copy=False)

        # A state's pairs lie side by side, so their rows only need scaling to be one row.
        n_used = np.bincount(state, minlength=n)
        rows.data *= np.repeat(share, np.diff(rows.indptr))
        merged = sparse.csr_array((rows.data, rows.indices, rows.indptr[np.append(0, np.cumsum(n_used))]), (n, n))
        merged.sum_duplicates()
        paid = reward[used]
        return cls(merged, unless_cancelled(mean(paid), mean(np.abs(paid))), np.where(n_used, mean(ending[used]), 1.0))

    def values(self, gamma: float, guess: Floats | None = None) -> Floats:
        """Where rewards may never stop at γ = 1: infinite, with the sign of the gain, or NaN if that is 0."""
        v = self.finite_values(gamma, guess).rounded
        if gamma == 1 and self.unbounded.any():
            gain = self.gain.rounded[self.unbounded]
            v[self.unbounded] = np.where(gain == 0, np.nan, np.copysign(np.inf, gain))
        return v

    def finite_values(self, gamma: float, guess: Floats | None = None) -> Precise:
        """The values, with 0 for those that are not finite."""
        if gamma < 1:
            return self.discounted(gamma).solve(self.reward, guess)
        stops = self.endless | self.unbounded
        return self._stopped(stops).solve(np.where(stops, 0, self.reward), guess)

    def discounted(self, gamma: float) -> System:
        moves = self.moves
        scaled = sparse.csr_array((gamma * moves.data, moves.indices, moves.indptr), moves.shape)
        return System(scaled, 1 - gamma + gamma * self.ending)

    def visits(self, start: Floats, gamma: float) -> Floats:
        """Each state's discounted number of visits. Where that would be infinite, γ is taken as 1 − 1e-12."""
        return self.discounted(1 - 1e-12 if gamma == 1 and self.endless.any() else gamma).visits(start)

    # The long run. Each closed class has a hub, and its steps fall into tours from the hub back to the hub.

    @cached_property
    def closed_class(self) -> Positions:
        """The number of each state's closed class, in which an episode stays for ever, or -1."""
        n_groups, group = csgraph.connected_components(self.moves, connection="strong")
        source = np.repeat(group, np.diff(self.moves.indptr))
        closed = np.ones(n_groups, bool)
        closed[source[source != group[self.moves.indices]]] = False
        closed[group[self.ending > 0]] = False
        return np.where(closed, np.cumsum(closed) - 1, -1)[group]

    @cached_property
    def endless(self) -> Flags:
        return np.zeros(len(self.ending), bool) if self.ending.all() else self.closed_class >= 0

    @cached_property
    def unbounded(self) -> Flags:
        """The states from which rewards may never stop."""
        return leading_to(self.moves, self.endless & (self.reward != 0))

    @cached_property
    def gain(self) -> Precise:
        """Each state's reward per step in the long run. After an ending, that is 0."""
        levels, level = np.unique(self._long_run_mean(self.reward), return_inverse=True)
        # Gains that differ only by rounding must be equal, or states would have a reason to go from one to the other.
        distinct = np.diff(levels, append=np.inf) > SETTLED * np.abs(levels)
        return self._of_hubs(levels[distinct][np.cumsum(distinct) - distinct][level])

    def bias(self, gain: Floats) -> Precise:
        """The expected sum of each reward less the `gain`. Its long-run mean is 0 in each closed class."""
        bias = self._to_hubs.solve(np.where(self._is_hub, 0, self.reward - gain))
        for word in self._of_hubs(-self._long_run_mean(bias.rounded)).words.T:
            bias = bias.plus(word)
        return bias

    def stationary(self, start: Floats) -> Floats:
        """Each state's share of the steps in the long run."""
        tours = self._to_hubs.visits(start)[self.hubs] / self._tour_length
        return self._to_hubs.visits(tours @ self.moves[self.hubs])

    @cached_property
    def hubs(self) -> Positions:
        """A much-visited state of each closed class. Tours from a rare one could last for more than 1e308 steps."""
        members = np.flatnonzero(self.endless)
        group, visits = self.closed_class[members], np.zeros(len(members))
        if len(members) > group.max(initial=-1) + 1:
            visits = self.visits(self.endless.astype(float), 1 - 1e-7)[members]
        order = np.lexsort((-visits, group))
        return members[order[np.diff(group[order], prepend=-1) > 0]]

    @cached_property
    def _is_hub(self) -> Flags:
        return np.bincount(self.hubs, minlength=len(self.ending)) > 0

    @cached_property
    def _to_hubs(self) -> System:
        return self._stopped(self._is_hub)

    @cached_property
    def _tour_length(self) -> Floats:
        return self._per_tour(np.ones(len(self.ending)))

    def _per_tour(self, per_state: Floats) -> Floats:
        on_the_way = self._to_hubs.solve(np.where(self.endless & ~self._is_hub, per_state, 0))
        return per_state[self.hubs] + self.moves[self.hubs] @ on_the_way.rounded

    def _long_run_mean(self, per_state: Floats) -> Floats:
        total = self._per_tour(per_state)
        if per_state.min() < 0 < per_state.max():
            total = unless_cancelled(total, self._per_tour(np.abs(per_state)))
        return total / self._tour_length

    def _of_hubs(self, per_class: Floats) -> Precise:
        """For each state, the mean of `per_class` over the classes in which it may end up."""
        if len(per_class) and (per_class == per_class[0]).all() and not self.ending.any():
            return Precise.of(np.full(len(self.ending), per_class[0]))
        in_class = np.append(per_class, 0)[self.closed_class]
        return self._stopped(self.endless).solve(in_class)

    def _stopped(self, stops: Flags) -> System:
        """The system in which a step from one of `stops` ends the episode."""
        if not stops.any():
            return System(self.moves, self.ending)
        kept = sparse.diags_array((~stops).astype(float), format="csr") @ self.moves
        return System(kept, np.where(stops, 1.0, self.ending))
