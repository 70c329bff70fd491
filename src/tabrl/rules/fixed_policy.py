"""Fixed policies, for prediction and rollouts: the behavior μ acts, and the target π is learned about."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.codes import NONE
from ..jit.parts import growing, per, shared, variable
from ..jit.rng import uniform
from .alias import ALIAS, sample
from .interfaces import PolicyPart

LISTED_ACTION = np.dtype([("hash", np.uint64), ("action", int)])


class FixedPolicy(PolicyPart):
    target_probability = shared()
    behavior_probability = shared()
    target_aliases = shared(ALIAS)
    behavior_aliases = shared(ALIAS)
    safe_alpha = shared()  # of each state: 1 / its largest ρ

    def choose(self, state: int) -> int:
        return self.draw_behavior(state, self.run.acting_bits())

    def draw_behavior(self, state: int, bits: Any) -> int:
        return sample(self.behavior_aliases, self.rows.start(state), self.rows.size(state), bits)

    def draw_target(self, state: int, bits: Any) -> int:
        return sample(self.target_aliases, self.rows.start(state), self.rows.size(state), bits)

    def pi(self, state: int, pair: int) -> float:
        return self.target_probability[pair]

    def mu(self, state: int, pair: int) -> float:
        return self.behavior_probability[pair]

    def expected(self, state: int) -> float:
        value = 0.0
        for pair in range(self.rows.start(state), self.rows.start(state + 1)):
            value += self.target_probability[pair] * self.values.value(pair)
        return value


class LazyFixedPolicy(FixedPolicy):
    """For states that are not declared. Python fills in a state's probabilities when the state is first reached.

    A large table would stop the loop too often, so Python lists its actions, by the hash of each state's key.
    """

    if TYPE_CHECKING:
        state_index: Any  # an `UndeclaredIndexer`

    is_lazy = True
    listed = growing(LISTED_ACTION, cache=True)  # in rising order of their hashes
    target_probability = per("pair")
    behavior_probability = per("pair")
    safe_alpha = per("state")
    target_aliases = behavior_aliases = None  # type: ignore[assignment]

    # A step may lead back to its own state under another mask, which changes that row before the step is learned from.
    chosen = variable(NONE, cache=True)
    chosen_pi = variable(0.0, cache=True)
    chosen_mu = variable(0.0, cache=True)

    def row_changed(self, state: int) -> None:
        """An action that is not listed, or not legal, is left to Python."""
        action = self.listed_action() if len(self.listed) else NONE
        pair = self.rows.start(state) + action
        if action != NONE and self.rows.allows(state, pair):
            self.target_probability[pair] = self.behavior_probability[pair] = self.safe_alpha[state] = 1.0
            self.state_index.on_policy_found()

    def listed_action(self) -> int:
        """By binary search. Keys with the same 64-bit hash count as one."""
        code = self.state_index.key_hash()
        low = 0
        high = len(self.listed) - 1
        while low < high:
            middle = (low + high) >> 1
            if self.listed[middle].hash < code:
                low = middle + 1
            else:
                high = middle
        return self.listed[low].action if self.listed[low].hash == code else NONE

    def choose(self, state: int) -> int:
        self.chosen = self.draw_behavior(state, self.run.acting_bits())
        self.chosen_pi = self.target_probability[self.chosen]
        self.chosen_mu = self.behavior_probability[self.chosen]
        return self.chosen

    def pi(self, state: int, pair: int) -> float:
        return self.chosen_pi if pair == self.chosen else self.target_probability[pair]

    def mu(self, state: int, pair: int) -> float:
        return self.chosen_mu if pair == self.chosen else self.behavior_probability[pair]

    def draw_behavior(self, state: int, bits: Any) -> int:
        return self.draw(self.behavior_probability, state, bits)

    def draw_target(self, state: int, bits: Any) -> int:
        return self.draw(self.target_probability, state, bits)

    def draw(self, probability: Any, state: int, bits: Any) -> int:
        left = uniform(bits)
        drawn = self.rows.pair(state, 0)
        for k in range(self.rows.size(state)):
            pair = self.rows.pair(state, k)
            if left >= 0 and probability[pair] > 0:
                left -= probability[pair]
                drawn = pair
        return drawn
