"""Policy evaluation: the values of the Markov chain that a policy induces on a table."""

from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..core.codes import Floats
from .arrays import Indices, Mask
from .graph import can_reach
from .linear_system import RESIDUAL_RTOL, LinearSystem
from .table import TransitionTable, unless_cancelled
from .triple_double import TripleDouble

type Gamma = float | Literal["average"]


class PolicyValues(NamedTuple):
    v: Floats  # for "average", the bias (differential values): the expected sum of each reward less the gain
    gain: Floats | None  # for "average", each state's long-run reward per step


def policy_values(table: TransitionTable, probability: Floats, gamma: Gamma) -> PolicyValues:
    """Evaluate the policy that takes each pair with the given probability. See `Chain.values` for infinite values."""
    chain = Chain.of(table, probability)
    if gamma == "average":
        gain = chain.gain.rounded
        return PolicyValues(chain.bias(gain).rounded, gain)
    return PolicyValues(chain.values(gamma), None)


def visit_weights(table: TransitionTable, probability: Floats, gamma: Gamma) -> Floats:
    """Return each state's expected discounted visits from the start or, for "average", its stationary probability."""
    chain = Chain.of(table, probability)
    return chain.stationary(table.start) if gamma == "average" else chain.visits(table.start, gamma)


class Chain:
    """A Markov reward process.

    `transitions` is its transition matrix, which stores no zeros and no duplicate entries. `p_terminal` is each state's
    probability of terminating, which is what its row lacks of 1. `reward` is each state's expected reward.
    """

    def __init__(self, transitions: sparse.csr_array, reward: Floats, p_terminal: Floats) -> None:
        self.transitions = transitions
        self.reward = reward
        self.p_terminal = p_terminal

    @classmethod
    def of(cls, table: TransitionTable, probability: Floats) -> Self:
        """Return the chain of a policy. A state in which the policy takes no pair is terminal."""
        n = len(table.layout.states)
        used = np.flatnonzero(probability > 0)
        state = table.layout.state[used]
        weight = probability[used]

        def policy_mean(per_used_pair: Floats) -> Floats:
            return np.bincount(state, weight * per_used_pair, n).astype(float, copy=False)

        # A state's pairs are adjacent, so their scaled rows become one row by dropping the boundaries between them.
        n_used = np.bincount(state, minlength=n)
        rows = table.transitions[used]
        rows.data *= np.repeat(weight, np.diff(rows.indptr))
        merged = sparse.csr_array((rows.data, rows.indices, rows.indptr[np.append(0, np.cumsum(n_used))]), (n, n))
        merged.sum_duplicates()
        pair_reward = table.mean_reward[used]
        reward = unless_cancelled(policy_mean(pair_reward), policy_mean(np.abs(pair_reward)))
        return cls(merged, reward, np.where(n_used, policy_mean(table.p_terminal[used]), 1.0))

    def values(self, gamma: float, guess: Floats | None = None) -> Floats:
        """Return V. At γ = 1, a state whose rewards may never stop gets ±∞ by the sign of its gain, or NaN at 0."""
        v = self.finite_values(gamma, guess).rounded
        if gamma == 1 and self.unbounded.any():
            gain = self.gain.rounded[self.unbounded]
            v[self.unbounded] = np.where(gain == 0, np.nan, np.copysign(np.inf, gain))
        return v

    def finite_values(self, gamma: float, guess: Floats | None = None) -> TripleDouble:
        """Return V in extended precision, with 0 in place of values that are not finite."""
        if gamma < 1:
            return self.discounted_system(gamma).solve(self.reward, guess)
        terminal = self.recurrent | self.unbounded
        return self._stopped_system(terminal).solve(np.where(terminal, 0, self.reward), guess)

    def visits(self, start: Floats, gamma: float) -> Floats:
        """Return each state's expected discounted visits. If any would be infinite, γ is taken as 1 − 1e-12."""
        return self.discounted_system(1 - 1e-12 if gamma == 1 and self.recurrent.any() else gamma).visits(start)

    # Long-run averages use the renewal-reward theorem. Each recurrent class has one regeneration state, and an average
    # is the expected total over a cycle from that state back to itself, divided by the cycle's expected length.

    @cached_property
    def recurrent_class(self) -> Indices:
        """The index of each state's recurrent class, or -1 if the state is transient."""
        n_components, component = csgraph.connected_components(self.transitions, connection="strong")
        source = np.repeat(component, np.diff(self.transitions.indptr))
        closed = np.ones(n_components, bool)
        closed[source[source != component[self.transitions.indices]]] = False
        closed[component[self.p_terminal > 0]] = False
        return np.where(closed, np.cumsum(closed) - 1, -1)[component]

    @cached_property
    def recurrent(self) -> Mask:
        return np.zeros(len(self.p_terminal), bool) if self.p_terminal.all() else self.recurrent_class >= 0

    @cached_property
    def unbounded(self) -> Mask:
        """The states from which rewards may never stop."""
        return can_reach(self.transitions, self.recurrent & (self.reward != 0))

    @cached_property
    def gain(self) -> TripleDouble:
        """Each state's long-run reward per step. Steps after termination count as 0."""
        gains, index = np.unique(self._class_means(self.reward), return_inverse=True)
        # Merge gains that differ only by rounding, or policy iteration would prefer one class to its equal.
        distinct = np.diff(gains, append=np.inf) > RESIDUAL_RTOL * np.abs(gains)
        return self._mean_at_absorption(gains[distinct][np.cumsum(distinct) - distinct][index])

    def bias(self, gain: Floats) -> TripleDouble:
        """Return the expected sum of each reward less the `gain`. Its stationary mean is 0 in each recurrent class."""
        bias = self._cycle_system.solve(np.where(self._regenerates, 0, self.reward - gain))
        for limb in self._mean_at_absorption(-self._class_means(bias.rounded)).limbs.T:
            bias = bias.plus(limb)
        return bias

    def stationary(self, start: Floats) -> Floats:
        """Return each state's long-run share of the steps, from the `start` distribution."""
        cycle_rate = self._cycle_system.visits(start)[self._regeneration_states] / self._cycle_length
        return self._cycle_system.visits(cycle_rate @ self.transitions[self._regeneration_states])

    @cached_property
    def _regeneration_states(self) -> Indices:
        """A frequently visited state of each recurrent class. The cycle length of a rare one could overflow."""
        members = np.flatnonzero(self.recurrent)
        member_class = self.recurrent_class[members]
        visits = np.zeros(len(members))
        if len(members) > member_class.max(initial=-1) + 1:
            visits = self.visits(self.recurrent.astype(float), 1 - 1e-7)[members]
        order = np.lexsort((-visits, member_class))
        return members[order[np.diff(member_class[order], prepend=-1) > 0]]

    @cached_property
    def _regenerates(self) -> Mask:
        return np.bincount(self._regeneration_states, minlength=len(self.p_terminal)) > 0

    @cached_property
    def _cycle_system(self) -> LinearSystem:
        return self._stopped_system(self._regenerates)

    @cached_property
    def _cycle_length(self) -> Floats:
        return self._cycle_total(np.ones(len(self.p_terminal)))

    def _cycle_total(self, per_state: Floats) -> Floats:
        """Return the expected sum of `per_state` over one cycle of each recurrent class."""
        until_return = self._cycle_system.solve(np.where(self.recurrent & ~self._regenerates, per_state, 0))
        return per_state[self._regeneration_states] + self.transitions[self._regeneration_states] @ until_return.rounded

    def _class_means(self, per_state: Floats) -> Floats:
        """Return the stationary mean of `per_state` in each recurrent class."""
        total = self._cycle_total(per_state)
        if per_state.min() < 0 < per_state.max():
            total = unless_cancelled(total, self._cycle_total(np.abs(per_state)))
        return total / self._cycle_length

    def _mean_at_absorption(self, per_class: Floats) -> TripleDouble:
        """Return, for each state, the expectation of `per_class` over the recurrent class that it ends up in."""
        if len(per_class) and (per_class == per_class[0]).all() and not self.p_terminal.any():
            return TripleDouble.of(np.full(len(self.p_terminal), per_class[0]))
        per_state = np.append(per_class, 0)[self.recurrent_class]
        return self._stopped_system(self.recurrent).solve(per_state)

    def discounted_system(self, gamma: float) -> LinearSystem:
        scaled = sparse.csr_array(
            (gamma * self.transitions.data, self.transitions.indices, self.transitions.indptr), self.transitions.shape
        )
        return LinearSystem(scaled, 1 - gamma + gamma * self.p_terminal)

    def _stopped_system(self, terminal: Mask) -> LinearSystem:
        """Return the undiscounted system in which a step from any `terminal` state ends the episode."""
        if not terminal.any():
            return LinearSystem(self.transitions, self.p_terminal)
        kept = sparse.diags_array((~terminal).astype(float), format="csr") @ self.transitions
        return LinearSystem(kept, np.where(terminal, 1.0, self.p_terminal))
