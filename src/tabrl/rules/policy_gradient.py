"""Policy gradients (Sutton and Barto, chapter 13). π is a softmax of action preferences, which are the pairs' entries.

So ∇ ln π(A|S) = x(S, A) − Σ π(a|S) x(S, a). The states' entries are V, which is the baseline or the critic.
"""

from typing import TYPE_CHECKING

from ..jit.parts import setting, variable
from .exploration import Softmax
from .interfaces import RunPart, Step
from .monte_carlo import MonteCarlo
from .targets import CriticTarget
from .traces import BackwardView


class LogGradient(RunPart):
    """A mixin for a learner."""

    if TYPE_CHECKING:
        policy: Softmax
        target: CriticTarget

    def add_log_gradient(self, state: int, pair: int, size: float) -> None:
        """Add `size` ∇ ln π of the pair to the preferences."""
        total = self.policy.weigh(state)
        for k in range(self.rows.size(state)):
            other = self.rows.pair(state, k)
            self.add_to_preference(state, other, size * ((other == pair) - self.policy.weights[other] / total))

    def add_to_preference(self, state: int, pair: int, change: float) -> None:
        self.values.add(state, pair, change)


class Reinforce(LogGradient, MonteCarlo):
    """θ ← θ + α γᵗ (G − V(S)) ∇ ln π, or without V(S) if there is no baseline (13.3, 13.4)."""

    baseline = setting(int)
    critic_alpha = setting(float)

    def flush(self) -> None:
        self.compute_returns(self.tail())
        discount = 1.0
        for t in range(self.buffered):
            step = self.buffer[t]
            entry = self.target.entry(step)
            error = step.target - self.values.value(entry)
            self.apply_error(step.state, entry, self.critic_alpha, error)
            advantage = error if self.baseline else step.target
            self.target.note_error(advantage)
            self.add_log_gradient(step.state, step.pair, self.step_size(step.state, entry) * discount * advantage)
            discount *= abs(step.discount)
        self.buffered = 0


class ActorCritic(LogGradient, BackwardView):
    """The critic's traces gain α ∇V(S), and the actor's α γᵗ ∇ ln π. One δ updates both (13.5, 13.6)."""

    critic_alpha = setting(float)
    discount = variable(1.0)  # γᵗ

    def add_gradient(self, step: Step, entry: int, alpha: float, q_change: float) -> None:
        self.add_log_gradient(step.state, step.pair, alpha * self.discount)
        self.add_to_trace(step.state, entry, self.critic_alpha, 0.0)
        self.discount *= abs(step.discount)

    def add_to_preference(self, state: int, pair: int, change: float) -> None:
        self.add_to_trace(state, pair, change, 0.0)

    def between_episodes(self) -> None:
        self.discount = 1.0
