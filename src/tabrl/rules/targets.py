"""Targets: the value B(S′) at the far end of a step, and the correction for acting off-policy.

Sections are those of Sutton and Barto, "Reinforcement Learning", 2nd edition.
"""

from typing import Any

import numpy as np

from ..core.codes import NONE
from ..jit.parts import Floats, per
from ..jit.rng import below, luck
from .alias import Faces, throw
from .run import TINY, Run, Step
from .tables import rank_in


class QLearning(Run):
    """B = max Q (6.5). Credit stops at an action that is not among the best (Watkins, 12.10)."""

    def ahead(self, step: Any) -> float:
        return self.rank(step.next_state)[0]

    def link(self, state: int, pair: int, ratio: float) -> float:
        return 1.0 if self.value(pair) == self.rank(state)[0] else 0.0


class SampledTarget(Run):
    """Q-learning of any policy: B = Q(S′, a), with a drawn from π (Silver, lecture 5)."""

    target_dice: Faces

    def ahead(self, step: Any) -> float:
        state = step.next_state
        return self.value(throw(self.target_dice, self.indptr[state], self.row_size(state), self.learning_bits()))


class Sarsa(Run):
    """B = Q(S′, A′) (6.4). A step waits for the next one, so A′ is always the action that was really taken."""

    waiting_pair: int = NONE
    waiting_state: int
    waiting_reward: float

    def ahead(self, step: Any) -> float:
        return self.expected(step.next_state) if step.next_pair == NONE else self.value(step.next_pair)

    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        if self.waiting_pair != NONE:
            self.credit(Step(self.waiting_state, self.waiting_pair, self.waiting_reward, state, pair, 1.0, 1.0))
        self.count_step(state, pair, reward)
        self.waiting_state, self.waiting_pair, self.waiting_reward = state, pair, reward

    def close(self) -> None:
        self.credit(Step(self.waiting_state, self.waiting_pair, self.waiting_reward, self.state, NONE, 1.0, 1.0))
        self.waiting_pair = NONE
        self.settle()


class ExpectedSarsa(Run):
    """B = Σ π Q (6.6). c is π for tree backup (7.5), ρ per decision (7.4), min(1, ρ) for Retrace (Munos, 2016)."""

    tree_backup: int
    largest_link: float

    def ahead(self, step: Any) -> float:
        return self.expected(step.next_state)

    def link(self, state: int, pair: int, ratio: float) -> float:
        return self.pi(state, pair) if self.tree_backup else min(self.largest_link, ratio)


class DoubleQLearning(Run):
    """A coin picks the table to update. It names the best action and the other values it (6.7).

    `table` holds the mean of the two, which is what the policy acts on.
    """

    twins: Floats = per("pair", fill="initial", width=2)
    visits = per("pair", width=2)

    def credit(self, step: Step) -> None:
        bits = self.learning_bits()
        side = int(luck(bits) & 1)
        beyond = 0.0
        if step.next_state != NONE:
            beyond = self.twins[2 * self.favourite(step.next_state, side, bits) + 1 - side]
        own = 2 * step.pair + side
        alpha, error = self.step_size(step.state, own), self.net(step.reward) + self.gamma * beyond - self.twins[own]
        self.twins[own] += alpha * error
        self.track_gain(alpha, error)
        self.assign(step.state, step.pair, (self.twins[2 * step.pair] + self.twins[2 * step.pair + 1]) / 2)

    def favourite(self, state: int, side: int, bits: Any) -> int:
        """The best pair by one of the two tables, with ties broken at random."""
        best, second, leader = -np.inf, -np.inf, self.pair_at(state, 0)
        for k in range(self.row_size(state)):
            pair = self.pair_at(state, k)
            best, second, leader = rank_in(best, second, leader, self.twins[2 * pair + side], pair)
        if best > second:
            return leader
        ties = 0
        for k in range(self.row_size(state)):
            ties += self.twins[2 * self.pair_at(state, k) + side] == best
        skip, seen, k = below(bits, ties), 0, 0
        for other in range(self.row_size(state) - 1):
            seen += self.twins[2 * self.pair_at(state, other) + side] == best
            k += seen <= skip
        return self.pair_at(state, k)


class StateValues(Run):
    """TD prediction: the table holds V, and B = V(S′) (6.1)."""

    def entry(self, step: Any) -> int:
        return step.state

    def ahead(self, step: Any) -> float:
        return self.value(step.next_state)


class Ratios(Run):
    def ratio(self, state: int, pair: int) -> float:
        return self.pi(state, pair) / max(self.mu(state, pair), TINY)


class CorrectedStateValues(StateValues, Ratios):
    """Off-policy TD: δ is multiplied by ρ. c is ρ per decision (7.4), or min(1, ρ) for V-trace (Espeholt, 2018)."""

    largest_link: float
    largest_alpha: Floats  # of each state
    last_ratio: float

    def error(self, step: Any, beyond: float) -> float:
        return step.ratio * (self.net(step.reward) + self.gamma * beyond - self.value(step.state))

    def link(self, state: int, pair: int, ratio: float) -> float:
        link, self.last_ratio = min(self.largest_link, self.last_ratio), ratio
        return link

    def step_size(self, state: int, entry: int) -> float:
        self.visits[entry] += 1
        return min(self.alpha_at(self.visits[entry]), self.largest_alpha[state])


class AverageReward(Run):
    """Differential values: rewards count from the estimated gain, which learns from the same errors (10.3)."""

    gain: float
    beta: float
    beta_per_alpha: float

    def net(self, reward: float) -> float:
        return reward - self.gain

    def track_gain(self, alpha: float, error: float) -> None:
        self.gain += (self.beta + self.beta_per_alpha * alpha) * error
