"""Policy iteration, with value iteration in between to carry each improvement far.

It stops when no pair has an advantage beyond the rounding of its own terms, so a huge reward in one part of a table
hides nothing in another.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.codes import Floats
from .chain import Chain
from .precise import Flags, Positions, Precise, PrecisionError
from .routes import Routes
from .sweeps import Sweeps
from .table import TransitionTable

TIE = 1e-12  # of the size of an advantage's terms
IDLE_ROUNDS = 4  # in a row that move no value by a share TIE, after which only rounding is left to chase
MOST_ROUNDS = 500


class Optimum(NamedTuple):
    chosen: Positions
    v: Floats
    tied: Flags  # the pairs that are as good as their state's chosen one


class PolicyIteration:
    def __init__(self, table: TransitionTable, epsilon: float) -> None:
        self.table, self.layout, self.epsilon, self.routes = table, table.layout, epsilon, Routes(table)
        self._acting = np.flatnonzero(self.layout.counts)
        self._sweeps = Sweeps(table, epsilon)

    def chain(self, policy: Positions) -> Chain:
        return Chain.of(self.table, self.layout.soft(policy, self.epsilon))

    def maximize_value(self, policy: Positions, gamma: float, usable: Flags | None = None) -> Optimum:
        """At γ = 1, `policy` must be finite wherever the best is, and infinite wherever the best is."""
        guess = None
        if usable is None:
            usable = np.ones(self.layout.n_pairs, bool)
            if not self.epsilon and (gamma < 1 or self.table.can_end.all()):
                policy, guess = self._sweeps.head_start(policy, gamma)
        chain = self.chain(policy)
        infinite = np.zeros(len(policy))
        if gamma == 1 and chain.unbounded.any():
            usable = usable & ~chain.unbounded[self.layout.state] & ~self.routes.leading_into(chain.unbounded)
            infinite[chain.unbounded] = chain.values(1.0)[chain.unbounded]
        progress = _Progress(MOST_ROUNDS)
        while True:
            v = chain.finite_values(gamma, guess)
            margin, tied = self._margins(v, policy, self.table.mean_reward, gamma, usable)
            if progress.is_news(v.rounded, _size(chain, v.rounded)) or margin.max() <= 0:
                found = Optimum(policy, v.rounded + infinite, tied)
            if margin.max() <= 0 or progress.has_ended:
                return found
            better, rise = self._sweeps.improved(policy, margin, gamma)
            guess = v.rounded + rise
            # Only rounding can favour a new endless loop, since those that pay were found beforehand.
            policy, chain = self._without_new_loops(policy, better) if gamma == 1 else (better, self.chain(better))

    def maximize_gain(self, policy: Positions, cautious: bool) -> tuple[Positions, Floats, Floats]:
        """The policy, its differential values and its gains, for any number of closed classes (Puterman, 9.2).

        If a policy lingers for 1e16 steps in a place whose gain ties with the best, rounding decides that place's
        values, and the search goes round in circles. A `cautious` one charges each step a little more than the gain,
        and takes gains that agree to 14 digits as equal.
        """
        table, progress = self.table, _Progress(MOST_ROUNDS if cautious else 8)
        nothing, every = np.zeros(self.layout.n_pairs), np.ones(self.layout.n_pairs, bool)
        while True:
            chain = self.chain(policy)
            gain = charge = chain.gain.rounded
            if cautious:
                charge = gain + TIE * Chain(chain.moves, np.abs(chain.reward), chain.ending).gain.rounded
            bias = chain.bias(charge)
            progress.is_news(np.append(gain, bias.rounded), np.append(np.abs(gain), _size(chain, bias.rounded)))
            margin, tied = self._margins(
                replace(chain.gain, grain=0.01) if cautious else chain.gain, policy, nothing, 1.0, every
            )
            better = policy
            if margin.max() > 0:  # a state gains only by leading to a better class, never by staying in a new one
                better, _ = self._without_new_loops(policy, self._sweeps.improved(policy, margin, 1.0)[0])
            if np.array_equal(better, policy):
                margin, _ = self._margins(bias, policy, table.mean_reward, 1.0, tied, charge)
                better = self._sweeps.improved(policy, margin, 1.0)[0] if margin.max() > 0 else policy
            if np.array_equal(better, policy) or (cautious and progress.has_ended):
                return policy, bias.rounded, gain
            policy = better

    def _without_new_loops(self, policy: Positions, better: Positions) -> tuple[Positions, Chain]:
        """`better`, less any change in a state that it would never leave."""
        while (looped := (chain := self.chain(better)).endless & (better != policy)).any():
            better = np.where(looped, policy, better)
        return better, chain

    def _margins(
        self, v: Precise, policy: Positions, reward: Floats, gamma: float, usable: Flags, gain: Floats | None = None
    ) -> tuple[Floats, Flags]:
        """By how much each pair is surely better than its state's own, and which pairs tie with that one."""
        state, own = self.layout.state, policy[self._acting]
        advantage, size = v.advantages(self.table.moves, state, reward, self.table.ending, gamma)
        if gain is not None:
            advantage -= gain[state]
            size += np.abs(gain[state])
        if self.epsilon:
            advantage, size = self._softened(advantage), self._softened(size)
        size *= TIE
        margin, tied = np.where(usable, advantage - size, -np.inf), usable & (advantage >= -size)
        margin[own], tied[own] = 0, True
        return margin, tied

    def _softened(self, per_pair: Floats) -> Floats:
        mean = self.layout.reduce(np.add, per_pair) / np.maximum(self.layout.counts, 1)
        return (1 - self.epsilon) * per_pair + self.epsilon * mean[self.layout.state]


def _size(chain: Chain, v: Floats) -> Floats:
    """Of the terms that make up each value."""
    return np.abs(chain.reward) + chain.moves @ np.abs(v) + np.abs(v)


class _Progress:
    """Whether the rounds still change any value."""

    def __init__(self, most_rounds: int) -> None:
        self._most_rounds = most_rounds
        self._last: Floats | None = None
        self._idle = self._rounds = 0

    def is_news(self, v: Floats, size: Floats) -> bool:
        self._rounds += 1
        if self._rounds > self._most_rounds:
            raise PrecisionError("The best policy cannot be told from rounding in this table. Give a lower gamma.")
        if self._last is not None and (np.abs(v - self._last) <= TIE * size).all():
            self._idle += 1
        else:
            self._last, self._idle = v, 0
        return not self._idle

    @property
    def has_ended(self) -> bool:
        return self._idle >= IDLE_ROUNDS
