"""Targets: the value B(S′) at the far end of a step, and the correction for acting off-policy.

`Target.td_error`, in interfaces.py, makes the TD error δ = R + γ B(S′) − x of it.

Sections are those of Sutton and Barto, "Reinforcement Learning", 2nd edition.
"""

import math
from typing import TYPE_CHECKING, Any

from ..core.codes import NONE
from ..jit.parts import setting, variable
from .fixed_policy import FixedPolicy
from .interfaces import Correction, Objective, Step, Target

TINY = 1e-300  # stands in for μ when an Agent's user takes an action that μ never would
RECENT_ERRORS = 10_000
SMALLEST_SHARE = 1e-6  # of the largest mean square. Errors that have died away are rounding, and must not be magnified.


class QLearningTarget(Target):
    """B = max Q (6.5). Traces are cut at an action that is not greedy (Watkins, 12.10)."""

    def bootstrap(self, step: Any) -> float:
        return self.values.best(step.next_state)

    def trace_coefficient(self, state: int, pair: int, ratio: float) -> float:
        return 1.0 if self.values.value(pair) == self.values.best(state) else 0.0


class SampledTarget(Target):
    """Q-learning of any policy: B = Q(S′, a), with a drawn from π (Silver, lecture 5)."""

    if TYPE_CHECKING:
        policy: FixedPolicy

    def bootstrap(self, step: Any) -> float:
        return self.values.value(self.policy.draw_target(step.next_state, self.run.learning_bits()))


class SarsaTarget(Target):
    """B = Q(S′, A′) (6.4). A step waits for the next one, so A′ is always the action that was really taken."""

    defers_updates = True
    waiting_pair = variable(NONE, position="pair")
    waiting_state = variable(0, position="state")
    waiting_reward = variable(0.0)
    waiting_discount = variable(0.0)
    waiting_duration = variable(1.0)

    def bootstrap(self, step: Any) -> float:
        return self.policy.expected(step.next_state) if step.next_pair == NONE else self.values.value(step.next_pair)

    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        if self.waiting_pair != NONE:
            self.emit(state, pair)
        self.run.count_step(state, pair, reward)
        self.waiting_state = state
        self.waiting_pair = pair
        self.waiting_reward = reward
        self.waiting_discount = self.task_clock.discount()
        self.waiting_duration = self.task_clock.duration()

    def close(self) -> None:
        self.emit(self.run.state, NONE)
        self.waiting_pair = NONE
        self.learner.flush()

    def emit(self, next_state: int, next_pair: int) -> None:
        """Give the learner the step that has been waiting."""
        step = Step(
            self.waiting_state,
            self.waiting_pair,
            self.waiting_reward,
            self.waiting_discount,
            next_state,
            next_state == NONE,
            next_pair,
            1.0,
            self.learner.trace_coefficient(self.waiting_state, self.waiting_pair, 1.0),
            self.waiting_duration,
        )
        self.learner.update(step)


class DrawingSarsaTarget(SarsaTarget):
    """Where an episode is truncated, A′ is drawn though it is never taken. So every S′ comes with an A′."""

    def close(self) -> None:
        state = self.run.state
        self.emit(state, NONE if state == NONE else self.policy.choose(state))
        self.waiting_pair = NONE
        self.learner.flush()


class ExpectedSarsaTarget(Target):
    """B = Σ π Q (6.6). c is π for tree backup (7.5), ρ per decision (7.4), min(1, ρ) for Retrace (Munos, 2016)."""

    tree_backup = setting(int)
    largest_coefficient = setting(float)

    def bootstrap(self, step: Any) -> float:
        return self.policy.expected(step.next_state)

    def trace_coefficient(self, state: int, pair: int, ratio: float) -> float:
        return self.policy.pi(state, pair) if self.tree_backup else min(self.largest_coefficient, ratio)


class StateValueTarget(Target):
    """TD prediction: the entries are states, and B = V(S′) (6.1)."""

    def entry(self, step: Any) -> int:
        return step.state

    def bootstrap(self, step: Any) -> float:
        return self.values.value(step.next_state)


class OffPolicyStateValueTarget(StateValueTarget):
    """Off-policy TD: δ is multiplied by ρ. c is ρ per decision (7.4), or min(1, ρ) for V-trace (Espeholt, 2018)."""

    if TYPE_CHECKING:
        policy: FixedPolicy

    largest_coefficient = setting(float)
    largest_step = setting(float)  # at or below which α ρ is kept, or 0 for no limit
    last_ratio = variable(0.0)

    def td_error(self, step: Any, next_value: float) -> float:
        target = self.objective.net_reward(step) + step.discount * next_value
        return step.ratio * (target - self.values.value(step.state))

    def trace_coefficient(self, state: int, pair: int, ratio: float) -> float:
        coefficient = min(self.largest_coefficient, self.last_ratio)
        self.last_ratio = ratio
        return coefficient

    def adjust_alpha(self, state: int, alpha: float) -> float:
        return min(alpha, self.largest_step * self.policy.safe_alpha[state]) if self.largest_step else alpha


class EmphaticTarget(OffPolicyStateValueTarget):
    """Emphatic TD(λ), with an interest of 1 in every state: α is multiplied by the emphasis M (11.8, 12.11)."""

    lam = setting(float)
    followon = variable(0.0)  # F = γ ρ F + 1, with the γ and ρ of the step before

    plain_observe = Target.observe

    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        self.followon += 1
        self.plain_observe(state, pair, reward, next_state)
        self.followon *= abs(self.task_clock.discount()) * self.correction.ratio(state, pair)

    def adjust_alpha(self, state: int, alpha: float) -> float:
        return alpha * (self.lam + (1 - self.lam) * self.followon)

    def close(self) -> None:
        self.followon = 0.0
        self.learner.flush()


class CriticTarget(Target):
    """B = V(S′), for a policy gradient. The entries are the pairs' action preferences, and then the states' values."""

    n_pairs = setting(int)

    def entry(self, step: Any) -> int:
        return self.n_pairs + step.state

    def bootstrap(self, step: Any) -> float:
        return self.values.value(self.n_pairs + step.next_state)

    def note_error(self, error: float) -> None:
        """Called with each number that the gradient is multiplied by."""


class NormalizingCriticTarget(CriticTarget):
    """α is divided by the root mean square of recent errors, so that the scale of the rewards does not matter."""

    mean_square = variable(0.0)
    largest_mean_square = variable(0.0)
    n_errors = variable(0, count_of="step")

    plain_td_error = Target.td_error

    def td_error(self, step: Any, next_value: float) -> float:
        error = self.plain_td_error(step, next_value)
        self.note_error(error)
        return error

    def note_error(self, error: float) -> None:
        self.n_errors += 1
        self.mean_square += (error * error - self.mean_square) / min(self.n_errors, RECENT_ERRORS)
        self.largest_mean_square = max(self.largest_mean_square, self.mean_square)

    def adjust_alpha(self, state: int, alpha: float) -> float:
        mean_square = max(self.mean_square, SMALLEST_SHARE * self.largest_mean_square)
        return alpha / math.sqrt(mean_square) if mean_square else 0.0


class Ratios(Correction):
    """ρ = π / μ (5.5)."""

    def ratio(self, state: int, pair: int) -> float:
        return self.policy.pi(state, pair) / max(self.dynamics.mu(state, pair), TINY)


class GreedyRatios(Correction):
    """Off-policy control: π is greedy, whatever acts (5.7)."""

    def ratio(self, state: int, pair: int) -> float:
        return self.values.greedy_share(state, pair) / max(self.dynamics.mu(state, pair), TINY)


class AverageReward(Objective):
    """Differential values: rewards count from the estimated gain, which learns from the same errors (10.3).

    Where steps take time, the gain is per unit of time (Wan, Naik and Sutton, 2021).
    """

    beta = setting(float)
    beta_per_alpha = setting(float)
    gain = variable(0.0)

    def net_reward(self, step: Any) -> float:
        return step.reward - self.gain * step.duration

    def learn(self, alpha: float, error: float) -> None:
        self.gain += (self.beta + self.beta_per_alpha * alpha) * error / self.task_clock.mean_duration()
