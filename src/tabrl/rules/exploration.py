"""Policies: how an action is chosen, how likely each is, and what a state is worth under that choice."""

import math

import numpy as np

from ..jit.parts import Counts, Floats, per
from ..jit.rng import below, luck, uniform
from .alias import Faces, throw
from .run import Run
from .tables import rank_in


class EpsilonGreedy(Run):
    """Each legal action gets ε / |A(s)|, and the best share the rest (Sutton and Barto, 5.4)."""

    def epsilon(self, state: int) -> float:
        return self.exploration_at(state)

    def choose(self, state: int) -> int:
        bits = self.acting_bits()
        if luck(bits) < int(self.epsilon(state) * 2.0**32):
            return self.pair_at(state, below(bits, self.row_size(state)))
        return self.greedy(state, bits)

    def pi(self, state: int, pair: int) -> float:
        epsilon = self.epsilon(state)
        return epsilon / self.row_size(state) + (1 - epsilon) * self.greedy_share(state, pair)

    def expected(self, state: int) -> float:
        total = 0.0
        for k in range(self.row_size(state)):
            total += self.value(self.pair_at(state, k))
        epsilon = self.epsilon(state)
        return (1 - epsilon) * self.rank(state)[0] + epsilon / self.row_size(state) * total


class ExploringStarts(EpsilonGreedy):
    """Any first action, then greedy (Sutton and Barto, 5.3)."""

    def epsilon(self, state: int) -> float:
        return 1.0 if self.steps == self.began else 0.0


class Weighted(Run):
    """A policy that chooses in proportion to one weight for each pair."""

    weights: Floats = per("pair")

    def weigh(self, state: int) -> float:
        """Bring the row's `weights` up to date, and give their sum."""
        raise NotImplementedError

    def choose(self, state: int) -> int:
        return self.draw(state)

    def draw(self, state: int) -> int:
        point, passed, k = uniform(self.acting_bits()) * self.weigh(state), 0.0, 0
        for other in range(self.row_size(state) - 1):
            passed += self.weights[self.pair_at(state, other)]
            k += passed <= point
        return self.pair_at(state, k)

    def pi(self, state: int, pair: int) -> float:
        total = self.weigh(state)
        return self.weights[pair] / total

    def expected(self, state: int) -> float:
        total, value = self.weigh(state), 0.0
        for k in range(self.row_size(state)):
            value += self.weights[self.pair_at(state, k)] * self.value(self.pair_at(state, k))
        return value / total


class Softmax(Weighted):
    """π ∝ exp(Q / temperature). Weights are kept, so that a step at a steady temperature takes one `exp`."""

    level: Floats = per("state")  # the value whose weight is 1: near the row's best, so that nothing overflows
    coldness: Floats = per("state")  # 1 / the temperature at which the row was weighed, or 0 if it must be again

    def entry_changed(self, state: int, entry: int) -> None:
        self.weights[entry] = math.exp((self.value(entry) - self.level[state]) * self.coldness[state])

    def row_changed(self, state: int) -> None:
        self.coldness[state] = 0.0

    def weigh(self, state: int) -> float:
        best, coldness, total = self.rank(state)[0], 1 / self.exploration_at(state), 0.0
        if coldness != self.coldness[state] or abs(best - self.level[state]) * coldness > 100:
            self.level[state], self.coldness[state] = best, coldness
            for k in range(self.row_size(state)):
                self.entry_changed(state, self.pair_at(state, k))
            if self.is_moving(state):
                self.row_changed(state)
        for k in range(self.row_size(state)):
            total += self.weights[self.pair_at(state, k)]
        return total


class UpperConfidence(Weighted):
    """The largest Q + c √(ln t / N), at the state's t-th visit. Untried actions come first (Sutton and Barto, 2.7)."""

    taken: Counts = per("pair")
    narrowness: Floats = per("pair")  # √(1 / N)
    times: Counts = per("state", fill=1)
    doubt: Floats = per("state")  # √(ln t)

    def count_choice(self, state: int, pair: int) -> None:
        self.taken[pair] += 1
        self.times[state] += 1
        self.narrowness[pair], self.doubt[state] = (
            math.sqrt(1 / self.taken[pair]),
            math.sqrt(math.log(self.times[state])),
        )

    def highest(self, state: int) -> tuple[float, float, int]:
        """Put the bounds in `weights`. Gives the highest, the next highest, and a pair that has the highest."""
        reach, top, second, leader = (
            self.exploration_at(state) * self.doubt[state],
            -np.inf,
            -np.inf,
            self.pair_at(state, 0),
        )
        for k in range(self.row_size(state)):
            pair = self.pair_at(state, k)
            self.weights[pair] = bound = (
                self.value(pair) + reach * self.narrowness[pair] if self.taken[pair] else np.inf
            )
            top, second, leader = rank_in(top, second, leader, bound, pair)
        return top, second, leader

    def choose(self, state: int) -> int:
        top, second, leader = self.highest(state)
        return leader if top > second else self.draw(state)

    def weigh(self, state: int) -> float:
        top, total = self.highest(state)[0], 0.0
        for k in range(self.row_size(state)):
            pair = self.pair_at(state, k)
            self.weights[pair] = self.weights[pair] == top
            total += self.weights[pair]
        return total


class GivenPolicy(Run):
    """Prediction: μ acts and π is learned about. Neither depends on the table."""

    target: Floats
    behavior: Floats
    behavior_dice: Faces

    def choose(self, state: int) -> int:
        return throw(self.behavior_dice, self.indptr[state], self.row_size(state), self.acting_bits())

    def pi(self, state: int, pair: int) -> float:
        return self.target[pair]

    def mu(self, state: int, pair: int) -> float:
        return self.behavior[pair]

    def expected(self, state: int) -> float:
        value = 0.0
        for pair in range(self.indptr[state], self.indptr[state + 1]):
            value += self.target[pair] * self.value(pair)
        return value
