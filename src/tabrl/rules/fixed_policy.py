"""Fixed policies, for prediction and rollouts: the behavior μ acts, and the target π is learned about."""

from typing import Any

from ..core.codes import NONE
from ..jit.parts import per, shared, variable
from ..jit.rng import uniform
from .alias import ALIAS, sample
from .interfaces import PolicyPart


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
    """For states that are not declared. Python fills in a state's probabilities when the state is first reached."""

    is_lazy = True
    target_probability = per("pair")
    behavior_probability = per("pair")
    safe_alpha = per("state")
    target_aliases = behavior_aliases = None  # type: ignore[assignment]

    # A step may lead back to its own state under another mask, which changes that row before the step is learned from.
    chosen = variable(NONE, cache=True)
    chosen_pi = variable(0.0, cache=True)
    chosen_mu = variable(0.0, cache=True)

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
