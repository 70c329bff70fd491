"""Targets: the value B(S′) at the far end of a step, and the correction for acting off-policy.

Sections are those of Sutton and Barto, "Reinforcement Learning", 2nd edition.
"""

from typing import TYPE_CHECKING, Any

from ..core.codes import NONE
from ..jit.parts import setting, variable
from .given import GivenPolicy
from .interfaces import Correction, Objective, Step, Target

TINY = 1e-300  # stands in for μ when an Agent's user takes an action that μ never would


class QLearning(Target):
    """B = max Q (6.5). Credit stops at an action that is not among the best (Watkins, 12.10)."""

    def bootstrap(self, step: Any) -> float:
        return self.values.rank(step.next_state)[0]

    def trace_coefficient(self, state: int, pair: int, ratio: float) -> float:
        return 1.0 if self.values.value(pair) == self.values.rank(state)[0] else 0.0


class SampledTarget(Target):
    """Q-learning of any policy: B = Q(S′, a), with a drawn from π (Silver, lecture 5)."""

    if TYPE_CHECKING:
        policy: GivenPolicy

    def bootstrap(self, step: Any) -> float:
        return self.values.value(self.policy.draw_target(step.next_state, self.run.learning_bits()))


class Sarsa(Target):
    """B = Q(S′, A′) (6.4). A step waits for the next one, so A′ is always the action that was really taken."""

    waiting_pair = variable(NONE, position="pair")
    waiting_state = variable(0, position="state")
    waiting_reward = variable(0.0)
    waiting_discount = variable(0.0)
    waiting_duration = variable(1.0)

    def bootstrap(self, step: Any) -> float:
        return self.policy.expected(step.next_state) if step.next_pair == NONE else self.values.value(step.next_pair)

    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        if self.waiting_pair != NONE:
            self.hand_over(state, pair)
        self.run.count_step(state, pair, reward)
        self.waiting_state, self.waiting_pair = state, pair
        self.waiting_reward, self.waiting_discount = reward, self.world.discount()
        self.waiting_duration = self.world.duration()

    def close(self) -> None:
        self.hand_over(self.run.state, NONE)
        self.waiting_pair = NONE
        self.credit.flush()

    def hand_over(self, next_state: int, next_pair: int) -> None:
        state, pair, ended = self.waiting_state, self.waiting_pair, next_state == NONE
        reward, discount, duration = self.waiting_reward, self.waiting_discount, self.waiting_duration
        self.credit.update(Step(state, pair, reward, discount, next_state, ended, next_pair, 1.0, 1.0, duration))


class ExpectedSarsa(Target):
    """B = Σ π Q (6.6). c is π for tree backup (7.5), ρ per decision (7.4), min(1, ρ) for Retrace (Munos, 2016)."""

    tree_backup = setting(int)
    largest_coefficient = setting(float)

    def bootstrap(self, step: Any) -> float:
        return self.policy.expected(step.next_state)

    def trace_coefficient(self, state: int, pair: int, ratio: float) -> float:
        return self.policy.pi(state, pair) if self.tree_backup else min(self.largest_coefficient, ratio)


class StateValues(Target):
    """TD prediction: the entries are states, and B = V(S′) (6.1)."""

    def entry(self, step: Any) -> int:
        return step.state

    def bootstrap(self, step: Any) -> float:
        return self.values.value(step.next_state)


class CorrectedStateValues(StateValues):
    """Off-policy TD: δ is multiplied by ρ. c is ρ per decision (7.4), or min(1, ρ) for V-trace (Espeholt, 2018)."""

    if TYPE_CHECKING:
        policy: GivenPolicy

    largest_coefficient = setting(float)
    capped = setting(int)  # whether α ρ is kept at or below 1
    last_ratio = variable(0.0)

    def error(self, step: Any, next_value: float) -> float:
        return step.ratio * (self.objective.net(step) + step.discount * next_value - self.values.value(step.state))

    def trace_coefficient(self, state: int, pair: int, ratio: float) -> float:
        coefficient, self.last_ratio = min(self.largest_coefficient, self.last_ratio), ratio
        return coefficient

    def limited(self, state: int, alpha: float) -> float:
        return min(alpha, self.policy.safe_alpha[state]) if self.capped else alpha


class Ratios(Correction):
    """ρ = π / μ (5.5)."""

    def ratio(self, state: int, pair: int) -> float:
        return self.policy.pi(state, pair) / max(self.world.mu(state, pair), TINY)


class GreedyRatios(Correction):
    """Off-policy control: π is greedy, whatever acts (5.7)."""

    def ratio(self, state: int, pair: int) -> float:
        return self.values.greedy_share(state, pair) / max(self.world.mu(state, pair), TINY)


class AverageReward(Objective):
    """Differential values: rewards count from the estimated gain, which learns from the same errors (10.3).

    Where steps take time, the gain is per unit of time (Wan, Naik and Sutton, 2021).
    """

    beta = setting(float)
    beta_per_alpha = setting(float)
    gain = variable(0.0)

    def net(self, step: Any) -> float:
        return step.reward - self.gain * step.duration

    def learn(self, alpha: float, error: float) -> None:
        self.gain += (self.beta + self.beta_per_alpha * alpha) * error / self.world.mean_duration()
