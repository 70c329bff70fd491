"""Policies. Sections are those of Sutton and Barto, "Reinforcement Learning", 2nd edition."""

import math
from typing import Any

import numpy as np

from ..core.errors import TabrlError
from ..jit import ieee
from ..jit.parts import per, required, variable
from ..jit.rng import below, low_half, uniform
from .argmax import running_max
from .interfaces import PolicyPart


class Exploring(PolicyPart):
    """A policy that acts on the learner's values, with a rate of exploration."""

    state_visits = per("state", int, count_of="step")  # kept only for a rate that varies

    def rate(self, state: int) -> float:
        """ε, the temperature or c, for the next choice in this state."""
        return self.exploration.rate(self.state_visits[state] + 1, self.run.steps + 1, self.run.episodes + 1)

    def count_choice(self, state: int, pair: int) -> None:
        if self.exploration.varies:
            self.state_visits[state] += 1
        self.chose(state, pair)

    def chose(self, state: int, pair: int) -> None:
        """Called once the pair has been taken."""

    def random(self) -> float:
        return uniform(self.run.acting_bits())

    def integers(self, n: int) -> int:
        return below(self.run.acting_bits(), n)


class EpsilonGreedy(Exploring):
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
        return (1 - epsilon) * self.values.best(state) + epsilon / self.rows.size(state) * total


class Greedy(PolicyPart):
    """Takes the first of the best actions, as a result's `action` does."""

    def choose(self, state: int) -> int:
        return self.values.greedy(state, np.uint64(0))

    def pi(self, state: int, pair: int) -> float:
        return float(pair == self.choose(state))

    def expected(self, state: int) -> float:
        return self.values.best(state)

    def on_observation(self, state: int, observation: Any) -> bool:
        return self.values.encode(state, observation)


class ExploringStarts(EpsilonGreedy):
    """Any first action, then greedy (5.3)."""

    def rate(self, state: int) -> float:
        return 1.0 if self.run.episode_length() == 0 else 0.0


class WeightedChoice(Exploring):
    """A policy that chooses in proportion to one weight for each pair."""

    weights = per("pair", cache=True)

    @required
    def weigh(self, state: int) -> float:
        """Bring the row's `weights` up to date, and give their sum."""
        raise NotImplementedError

    def draw(self, state: int) -> int:
        point = self.random() * self.weigh(state)
        passed = 0.0
        k = 0
        for other in range(self.rows.size(state) - 1):
            passed += self.weights[self.rows.pair(state, other)]
            k += passed <= point
        return self.rows.pair(state, k)

    choose = draw

    def pi(self, state: int, pair: int) -> float:
        total = self.weigh(state)
        return self.weights[pair] / total

    def expected(self, state: int) -> float:
        total = self.weigh(state)
        value = 0.0
        for k in range(self.rows.size(state)):
            pair = self.rows.pair(state, k)
            value += self.weights[pair] * self.values.value(pair)
        return value / total


class Proportional(WeightedChoice):
    """For a rule that gives each pair its `weight` afresh."""

    @required
    def weight(self, state: int, pair: int) -> float:
        raise NotImplementedError

    def weigh(self, state: int) -> float:
        total = least = 0.0
        for k in range(self.rows.size(state)):
            pair = self.rows.pair(state, k)
            self.weights[pair] = self.weight(state, pair)
            total += self.weights[pair]
            least = min(least, self.weights[pair])
        if least < 0 or not 0 < total < np.inf:
            raise TabrlError("An exploration rule's weights must be finite, 0 or more, and not all 0 in a state.")
        return total


class Softmax(WeightedChoice):
    """π ∝ exp(Q / temperature). Weights are kept, so that a step at a steady temperature takes one `exp`."""

    shift = per("state")  # the value whose weight is 1: near the row's best, so that nothing overflows
    inverse_temperature = per("state")  # at which the row's weights hold, or 0 if they are out of date

    def entry_changed(self, state: int, entry: int) -> None:
        advantage = self.values.value(entry) - self.shift[state]
        self.weights[entry] = ieee.exp(advantage * self.inverse_temperature[state])

    def row_changed(self, state: int) -> None:
        self.inverse_temperature[state] = 0.0

    def refresh(self, state: int) -> None:
        for k in range(self.rows.size(state)):
            self.entry_changed(state, self.rows.pair(state, k))

    def weigh(self, state: int) -> float:
        best = self.values.best(state)
        beta = 1 / self.rate(state)
        total = 0.0
        if beta != self.inverse_temperature[state] or abs(best - self.shift[state]) * beta > 100:
            self.shift[state] = best
            self.inverse_temperature[state] = beta
            self.refresh(state)
            if self.values.may_change_unseen(state):
                self.row_changed(state)
        for k in range(self.rows.size(state)):
            total += self.weights[self.rows.pair(state, k)]
        return total


class SoftmaxRollout(Softmax):
    """For a rollout, whose learner does not encode states."""

    on_observation = Greedy.on_observation


class HighestScore(WeightedChoice):
    """The pairs with the highest `score` share the choice."""

    @required
    def score(self, state: int, pair: int) -> float:
        raise NotImplementedError

    def prepare(self, state: int) -> None:
        """Called before a row is scored."""

    def highest(self, state: int) -> tuple[float, float, int]:
        """Put the scores in `weights`. Gives the highest, the next highest, and a pair that has the highest."""
        self.prepare(state)
        top = second = -np.inf
        argmax = self.rows.pair(state, 0)
        for k in range(self.rows.size(state)):
            pair = self.rows.pair(state, k)
            self.weights[pair] = score = self.checked_score(state, pair)
            top, second, argmax = running_max(top, second, argmax, score, pair)
        return top, second, argmax

    def checked_score(self, state: int, pair: int) -> float:
        score = self.score(state, pair) * 1.0
        if math.isnan(score):
            raise TabrlError("An exploration rule gave a score of NaN.")
        return score

    def choose(self, state: int) -> int:
        top, second, argmax = self.highest(state)
        return argmax if top > second else self.draw(state)

    def weigh(self, state: int) -> float:
        top = self.highest(state)[0]
        total = 0.0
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
