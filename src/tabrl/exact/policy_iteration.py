"""Policy iteration (Howard, 1960), with sweeps of value iteration as its improvement step.

It stops when no pair's advantage exceeds the rounding error of that pair's own terms. So a huge reward in one part of
a table cannot hide an improvement in another.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.codes import Floats
from .arrays import Indices, Mask
from .chain import Chain
from .reachability import Reachability
from .table import TransitionTable
from .triple_double import PrecisionError, TripleDouble
from .value_iteration import ValueIteration

TIE_RTOL = 1e-12  # relative to the magnitude of an advantage's terms
MAX_STALLED_ITERATIONS = 4  # in a row that change no value by more than `TIE_RTOL`
MAX_ITERATIONS = 500
MAX_UNDAMPED_ITERATIONS = 8  # for the average reward; after these, the iteration is taken to be cycling


class Optimum(NamedTuple):
    policy: Indices  # each state's pair
    v: Floats
    tied: Mask  # the pairs that are as good as the policy's


class PolicyIteration:
    """Finds the best ε-soft policy of a table. A policy is given as each state's pair, or -1 if it has none."""

    def __init__(self, table: TransitionTable, epsilon: float) -> None:
        self.table = table
        self.layout = table.layout
        self.epsilon = epsilon
        self.reachability = Reachability(table)
        self._states_with_pairs = np.flatnonzero(self.layout.counts)
        self._value_iteration = ValueIteration(table, epsilon)

    def chain(self, policy: Indices) -> Chain:
        return Chain.of(self.table, self.layout.soft(policy, self.epsilon))

    def maximize_value(self, policy: Indices, gamma: float, usable: Mask | None = None) -> Optimum:
        """Improve `policy` until it is optimal. At γ = 1, its values must be finite exactly where the best ones are."""
        guess = None
        if usable is None:
            usable = np.ones(self.layout.n_pairs, bool)
            if not self.epsilon and (gamma < 1 or self.table.can_terminate.all()):
                policy, guess = self._value_iteration.warm_start(policy, gamma)
        chain = self.chain(policy)
        infinite = np.zeros(len(policy))
        if gamma == 1 and chain.unbounded.any():
            usable = usable & ~chain.unbounded[self.layout.state] & ~self.reachability.pairs_into(chain.unbounded)
            infinite[chain.unbounded] = chain.values(1.0)[chain.unbounded]
        progress = _StallDetector(MAX_ITERATIONS)
        while True:
            v = chain.finite_values(gamma, guess)
            margin, tied = self._margins(v, policy, self.table.mean_reward, gamma, usable)
            values_changed = progress.update(v.rounded, _magnitude(chain, v.rounded))
            is_optimal = margin.max() <= 0
            if values_changed or is_optimal:
                optimum = Optimum(policy, v.rounded + infinite, tied)
            if is_optimal or progress.stalled:
                return optimum
            improved, increase = self._value_iteration.improve(policy, margin, gamma)
            guess = v.rounded + increase
            if gamma == 1:  # loops with a positive reward were found beforehand, so a new loop comes from rounding
                policy, chain = self._without_new_loops(policy, improved)
            else:
                policy = improved
                chain = self.chain(policy)

    def maximize_gain(self, policy: Indices, damped: bool) -> tuple[Indices, Floats, Floats]:
        """Return the gain-optimal policy, its bias and its gain, by multichain policy iteration (Puterman, 9.2).

        If a policy stays for 1e16 steps in a region whose gain ties with the best, rounding decides the bias there, and
        the iteration cycles. The `damped` iteration avoids this: it subtracts slightly more than the gain from each
        reward, and treats gains that agree to 14 digits as equal.
        """
        progress = _StallDetector(MAX_ITERATIONS if damped else MAX_UNDAMPED_ITERATIONS)
        no_reward = np.zeros(self.layout.n_pairs)
        all_pairs = np.ones(self.layout.n_pairs, bool)
        while True:
            chain = self.chain(policy)
            gain = step_cost = chain.gain.rounded
            if damped:
                step_cost = (
                    gain + TIE_RTOL * Chain(chain.transitions, np.abs(chain.reward), chain.p_terminal).gain.rounded
                )
            bias = chain.bias(step_cost)
            progress.update(np.append(gain, bias.rounded), np.append(np.abs(gain), _magnitude(chain, bias.rounded)))

            # First improve the gain. A state can do so only by leading to a better class, never by forming a new one.
            compared_gain = replace(chain.gain, rtol=0.01) if damped else chain.gain
            margin, tied = self._margins(compared_gain, policy, no_reward, 1.0, all_pairs)
            improved = policy
            if margin.max() > 0:
                improved, _ = self._value_iteration.improve(policy, margin, 1.0)
                improved, _ = self._without_new_loops(policy, improved)
            # If that changes nothing, improve the bias among the pairs that tie on gain.
            if np.array_equal(improved, policy):
                margin, _ = self._margins(bias, policy, self.table.mean_reward, 1.0, tied, step_cost)
                if margin.max() > 0:
                    improved, _ = self._value_iteration.improve(policy, margin, 1.0)
            if np.array_equal(improved, policy) or (damped and progress.stalled):
                return policy, bias.rounded, gain
            policy = improved

    def _without_new_loops(self, policy: Indices, improved: Indices) -> tuple[Indices, Chain]:
        """Undo the changes that `improved` makes in its own recurrent states. Return the result and its chain."""
        while True:
            chain = self.chain(improved)
            in_new_loop = chain.recurrent & (improved != policy)
            if not in_new_loop.any():
                return improved, chain
            improved = np.where(in_new_loop, policy, improved)

    def _margins(
        self, v: TripleDouble, policy: Indices, reward: Floats, gamma: float, usable: Mask, gain: Floats | None = None
    ) -> tuple[Floats, Mask]:
        """Return each pair's advantage less its rounding error, and which pairs are as good as the policy's."""
        state = self.layout.state
        advantage, magnitude = v.advantages(self.table.transitions, state, reward, self.table.p_terminal, gamma)
        if gain is not None:
            advantage -= gain[state]
            magnitude += np.abs(gain[state])
        if self.epsilon:
            advantage = self._epsilon_soft(advantage)
            magnitude = self._epsilon_soft(magnitude)
        rounding = TIE_RTOL * magnitude
        margin = np.where(usable, advantage - rounding, -np.inf)
        tied = usable & (advantage >= -rounding)
        current = policy[self._states_with_pairs]
        margin[current] = 0
        tied[current] = True
        return margin, tied

    def _epsilon_soft(self, per_pair: Floats) -> Floats:
        """Mix each pair's entry with the mean of its state's, which has the weight ε."""
        mean = self.layout.reduce(np.add, per_pair) / np.maximum(self.layout.counts, 1)
        return (1 - self.epsilon) * per_pair + self.epsilon * mean[self.layout.state]


def _magnitude(chain: Chain, v: Floats) -> Floats:
    """Return the sum of the absolute terms in each state's Bellman equation."""
    return np.abs(chain.reward) + chain.transitions @ np.abs(v) + np.abs(v)


class _StallDetector:
    """Detects when iterations no longer change any value, and raises after `max_iterations`."""

    def __init__(self, max_iterations: int) -> None:
        self._max_iterations = max_iterations
        self._previous: Floats | None = None
        self._n_iterations = 0
        self._n_stalled = 0

    def update(self, v: Floats, magnitude: Floats) -> bool:
        """Record an iteration's values, and return whether any changed by more than rounding error."""
        self._n_iterations += 1
        if self._n_iterations > self._max_iterations:
            raise PrecisionError("The best policy cannot be told from rounding in this table. Give a lower gamma.")
        if self._previous is not None and (np.abs(v - self._previous) <= TIE_RTOL * magnitude).all():
            self._n_stalled += 1
            return False
        self._previous = v
        self._n_stalled = 0
        return True

    @property
    def stalled(self) -> bool:
        return self._n_stalled >= MAX_STALLED_ITERATIONS
