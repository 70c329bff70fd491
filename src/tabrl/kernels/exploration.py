"""Policies: how an action is chosen, how likely each is, and what a state is worth under that choice."""

import math

import numpy as np

from .dice import Faces, roll
from .parts import Counts, Floats, per
from .rng import below, luck, uniform
from .run import Run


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
    """A policy that chooses in proportion to one weight for each action."""

    weights: Floats = per("action")

    def weigh(self, state: int) -> float:
        """Fill `weights` for the state's row, and give their sum."""
        raise NotImplementedError

    def choose(self, state: int) -> int:
        left, k = uniform(self.acting_bits()) * self.weigh(state), 0
        for other in range(self.row_size(state) - 1):
            left -= self.weights[other]
            k += left >= 0
        return self.pair_at(state, k)

    def pi(self, state: int, pair: int) -> float:
        total, weight = self.weigh(state), 0.0
        for k in range(self.row_size(state)):
            weight += self.weights[k] * (self.pair_at(state, k) == pair)
        return weight / total

    def expected(self, state: int) -> float:
        total, value = self.weigh(state), 0.0
        for k in range(self.row_size(state)):
            value += self.weights[k] * self.value(self.pair_at(state, k))
        return value / total


class Softmax(Weighted):
    """π ∝ exp(Q / temperature)."""

    def weigh(self, state: int) -> float:
        best, coldness, total = self.rank(state)[0], 1 / self.exploration_at(state), 0.0
        for k in range(self.row_size(state)):
            self.weights[k] = math.exp((self.value(self.pair_at(state, k)) - best) * coldness)
            total += self.weights[k]
        return total


class UpperConfidence(Weighted):
    """The largest Q + c √(ln t / N), at the state's t-th visit. Untried actions come first (Sutton and Barto, 2.7)."""

    taken: Counts = per("pair")

    def count_choice(self, pair: int) -> None:
        self.taken[pair] += 1

    def weigh(self, state: int) -> float:
        visit = 1
        for k in range(self.row_size(state)):
            visit += self.taken[self.pair_at(state, k)]
        c, log_visit, top, total = self.exploration_at(state), math.log(visit), -np.inf, 0.0
        for k in range(self.row_size(state)):
            pair = self.pair_at(state, k)
            bound = self.value(pair) + c * math.sqrt(log_visit / self.taken[pair]) if self.taken[pair] else np.inf
            self.weights[k], top = bound, bound if bound > top else top
        for k in range(self.row_size(state)):
            self.weights[k] = self.weights[k] == top
            total += self.weights[k]
        return total


class GivenPolicy(Run):
    """Prediction: μ acts and π is learned about. Neither depends on the table."""

    target: Floats
    behavior: Floats
    behavior_dice: Faces

    def choose(self, state: int) -> int:
        return roll(self.behavior_dice, self.first[state], self.row_size(state), self.acting_bits()).lands

    def pi(self, state: int, pair: int) -> float:
        return self.target[pair]

    def mu(self, state: int, pair: int) -> float:
        return self.behavior[pair]

    def expected(self, state: int) -> float:
        value = 0.0
        for pair in range(self.first[state], self.first[state + 1]):
            value += self.target[pair] * self.value(pair)
        return value
