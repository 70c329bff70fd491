"""Policies. Sections are those of Sutton and Barto, "Reinforcement Learning", 2nd edition."""

import math

import numpy as np

from ..core.errors import TabrlError
from ..jit import ieee
from ..jit.parts import per, required, variable
from ..jit.rng import below, low_half
from .interfaces import Policy
from .ranking import rank_in


class EpsilonGreedy(Policy):
    """Each legal action gets ε / |A(s)|, and the best share the rest (5.4)."""

    def choose(self, state: int) -> int:
        bits = self.run.acting_bits()
        if low_half(bits) < int(self.rate(state) * 2.0**32):
            return self.rows.pair(state, below(bits, self.rows.size(state)))
        return self.values.greedy(state, bits)

    def pi(self, state: int, pair: int) -> float:
        epsilon = self.rate(state)
        return epsilon / self.rows.size(state) + (1 - epsilon) * self.values.greedy_share(state, pair)

    def expected(self, state: int) -> float:
        total = 0.0
        for k in range(self.rows.size(state)):
            total += self.values.value(self.rows.pair(state, k))
        epsilon = self.rate(state)
        return (1 - epsilon) * self.values.rank(state)[0] + epsilon / self.rows.size(state) * total


class Greedy(EpsilonGreedy):
    """The first of the best, as a result's `action` is."""

    def choose(self, state: int) -> int:
        return self.values.greedy(state, np.uint64(0))


class ExploringStarts(EpsilonGreedy):
    """Any first action, then greedy (5.3)."""

    def rate(self, state: int) -> float:
        return 1.0 if self.run.steps == self.run.began else 0.0


class Weighted(Policy):
    """A policy that chooses in proportion to one weight for each pair."""

    weights = per("pair", cache=True)

    @required
    def weigh(self, state: int) -> float:
        """Bring the row's `weights` up to date, and give their sum."""
        raise NotImplementedError

    def draw(self, state: int) -> int:
        point, passed, k = self.random() * self.weigh(state), 0.0, 0
        for other in range(self.rows.size(state) - 1):
            passed += self.weights[self.rows.pair(state, other)]
            k += passed <= point
        return self.rows.pair(state, k)

    choose = draw

    def pi(self, state: int, pair: int) -> float:
        total = self.weigh(state)
        return self.weights[pair] / total

    def expected(self, state: int) -> float:
        total, value = self.weigh(state), 0.0
        for k in range(self.rows.size(state)):
            pair = self.rows.pair(state, k)
            value += self.weights[pair] * self.values.value(pair)
        return value / total


class Proportional(Weighted):
    """For a rule that gives each pair its `weight` afresh."""

    @required
    def weight(self, state: int, pair: int) -> float:
        raise NotImplementedError

    def weigh(self, state: int) -> float:
        total, least = 0.0, 0.0
        for k in range(self.rows.size(state)):
            pair = self.rows.pair(state, k)
            self.weights[pair] = self.weight(state, pair)
            total, least = total + self.weights[pair], min(least, self.weights[pair])
        if least < 0 or not 0 < total < np.inf:
            raise TabrlError("An exploration rule's weights must be finite, 0 or more, and not all 0 in a state.")
        return total


class Softmax(Weighted):
    """π ∝ exp(Q / temperature). Weights are kept, so that a step at a steady temperature takes one `exp`."""

    level = per("state")  # the value whose weight is 1: near the row's best, so that nothing overflows
    coldness = per("state")  # 1 / the temperature at which the row was weighed, or 0 if it must be again

    def entry_changed(self, state: int, entry: int) -> None:
        self.weights[entry] = ieee.exp((self.values.value(entry) - self.level[state]) * self.coldness[state])

    def row_changed(self, state: int) -> None:
        self.coldness[state] = 0.0

    def refresh(self, state: int) -> None:
        for k in range(self.rows.size(state)):
            self.entry_changed(state, self.rows.pair(state, k))

    def weigh(self, state: int) -> float:
        best, coldness, total = self.values.rank(state)[0], 1 / self.rate(state), 0.0
        if coldness != self.coldness[state] or abs(best - self.level[state]) * coldness > 100:
            self.level[state], self.coldness[state] = best, coldness
            self.refresh(state)
            if self.values.is_moving(state):
                self.row_changed(state)
        for k in range(self.rows.size(state)):
            total += self.weights[self.rows.pair(state, k)]
        return total


class HighestScore(Weighted):
    """The pairs with the highest `score` share the choice."""

    @required
    def score(self, state: int, pair: int) -> float:
        raise NotImplementedError

    def prepare(self, state: int) -> None:
        """Called before a row is scored."""

    def highest(self, state: int) -> tuple[float, float, int]:
        """Put the scores in `weights`. Gives the highest, the next highest, and a pair that has the highest."""
        self.prepare(state)
        top, second, leader = -np.inf, -np.inf, self.rows.pair(state, 0)
        for k in range(self.rows.size(state)):
            pair = self.rows.pair(state, k)
            self.weights[pair] = score = self.checked_score(state, pair)
            top, second, leader = rank_in(top, second, leader, score, pair)
        return top, second, leader

    def checked_score(self, state: int, pair: int) -> float:
        score = self.score(state, pair) * 1.0
        if math.isnan(score):
            raise TabrlError("An exploration rule gave a score of NaN.")
        return score

    def choose(self, state: int) -> int:
        top, second, leader = self.highest(state)
        return leader if top > second else self.draw(state)

    def weigh(self, state: int) -> float:
        top, total = self.highest(state)[0], 0.0
        for k in range(self.rows.size(state)):
            pair = self.rows.pair(state, k)
            self.weights[pair] = self.weights[pair] == top
            total += self.weights[pair]
        return total


class UpperConfidence(HighestScore):
    """The largest Q + c √(ln t / N), at the state's t-th visit. Untried actions come first (2.7)."""

    taken = per("pair", int, count_of="step")
    times = per("state", int, fill=1, count_of="step")
    inverse_root = per("pair", cache=True)  # √(1 / N)
    root_log = per("state", cache=True)  # √(ln t)
    scale = variable(0.0, cache=True)  # c √(ln t), of the row being scored

    def prepare(self, state: int) -> None:
        self.scale = self.rate(state) * self.root_log[state]

    def score(self, state: int, pair: int) -> float:
        return self.values.value(pair) + self.scale * self.inverse_root[pair] if self.taken[pair] else np.inf

    checked_score = score  # values that diverge are reported as that

    def chose(self, state: int, pair: int) -> None:
        self.taken[pair] += 1
        self.times[state] += 1
        self.take_roots(state, pair)

    def take_roots(self, state: int, pair: int) -> None:
        self.inverse_root[pair] = math.sqrt(ieee.divide(1, self.taken[pair]))
        self.root_log[state] = math.sqrt(math.log(self.times[state]))

    def refresh(self, state: int) -> None:
        for pair in range(self.rows.start(state), self.rows.start(state + 1)):  # also those that are not legal now
            self.take_roots(state, pair)
