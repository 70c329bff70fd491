"""The rules that learn a stochastic policy directly."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..jit.parts import Part
from ..rules import policy_gradient, targets, traces
from ..rules.interfaces import Correction
from .exploration import Softmax
from .incremental import Approximate
from .problem import Memory, ProblemSpec, RewardStats
from .schedules import Rate

AVERAGE_REWARD_STEP = 0.005
USEFUL_DECAY = 7  # episodes with no time limit are cut where γᵗ is about e to the minus this


def critic_parts(rule: object, problem: ProblemSpec, normalize: bool | None = False) -> list[Part]:
    """The target and the correction, for a rule that learns a policy."""
    name = type(rule).__name__
    if problem.predicting:
        raise TabrlError(f"{name} improves a policy, so it belongs in train. In predict, use TD or MonteCarlo.")
    if problem.from_log:
        raise TabrlError(f"{name} learns from the actions of its own policy, which a log does not hold. Use Batch.")
    kind = targets.NormalizingCriticTarget if normalize else targets.CriticTarget
    return [kind(n_pairs=problem.indptr[-1]), Correction()]


@dataclass(frozen=True, kw_only=True, repr=False)
class PolicyGradient(Approximate):
    """The policy is a softmax of action preferences.

    Args:
        alpha: the step size of the preferences: a number from 0 to 1, or a schedule.
        initial: what the preferences start from: a number, or an array with the shape of Q or of the weights.
        critic_alpha: the step size of the state values. Its default is scaled by 1 / xᵀx.
        normalize: whether `alpha` is divided by the root mean square of recent errors, so that it suits rewards of any
            size. By default that is done only if `alpha` is not given.
    """

    alpha: Any = None
    critic_alpha: float | None = None
    normalize: bool | None = None

    learns: ClassVar[str] = "policy"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("normalize", self.normalize, (None, False, True))
        if self.critic_alpha is not None:
            checks.number("critic_alpha", self.critic_alpha, 0, self.representation.largest_alpha)

    @property
    def takes_coherence(self) -> bool:
        return False

    @property
    def critic_step(self) -> float:
        """The default `critic_alpha`, times xᵀx."""
        return 0.1

    def with_defaults(self, problem: ProblemSpec) -> Self:
        critic_alpha = self.critic_alpha
        if critic_alpha is None:
            critic_alpha = self.critic_step * self.representation.alpha_unit()
        self.representation.check_alpha(critic_alpha)
        return replace(
            super().with_defaults(problem),
            critic_alpha=critic_alpha,
            normalize=self.alpha is None if self.normalize is None else self.normalize,
            beta=AVERAGE_REWARD_STEP if problem.average and self.beta is None else self.beta,
        )

    def default_max_steps(self, gamma: float) -> int | None:
        """Updates are weighted by γᵗ, so nothing more is learned in an episode once that is small."""
        return math.ceil(USEFUL_DECAY / (1 - gamma)) if gamma < 1 else None

    def policy_parts(self) -> list[Part]:
        return Softmax().parts()

    def bounds(self, stats: RewardStats, memory: Memory, problem: ProblemSpec) -> tuple[Any, Any]:
        """On every step, a preference may gain about a value's size, or about 1 if α is normalized."""
        lowest, highest = super().bounds(stats, memory, problem)
        highest = (1 + np.maximum(-lowest, highest)) * (1 + stats.steps)
        return -highest, highest

    def divergence_cause(self, problem: ProblemSpec) -> str:
        return "a step size that is too large. Lower critic_alpha or lam."


@dataclass(frozen=True, kw_only=True, repr=False)
class Reinforce(PolicyGradient):
    """REINFORCE, the Monte Carlo policy gradient. Its result has `.probabilities`.

    Args:
        baseline: whether to subtract the state's learned value from each return.

    Example:
        tabrl.train("blackjack", tabrl.Reinforce(), gamma=1, episodes=500_000)
    """

    baseline: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("baseline", self.baseline, (False, True))

    @property
    def state_lookback(self) -> float:
        return np.inf

    @property
    def critic_step(self) -> float:
        """A baseline that follows an episode's own returns closely would bias the gradient."""
        return 2**-6

    def default_alpha(self, problem: ProblemSpec) -> Rate:
        return self.falling_alpha(problem, 0.02, 0.001, 0.005)

    def rule(self, problem: ProblemSpec) -> list[Part]:
        if problem.average:
            raise TabrlError('Reinforce needs episodes that end. With gamma="average", use ActorCritic.')
        learner = policy_gradient.Reinforce(baseline=self.baseline, critic_alpha=self.critic_alpha, first_visit=False)
        return [learner, *critic_parts(self, problem, self.normalize)]


@dataclass(frozen=True, kw_only=True, repr=False)
class ActorCritic(PolicyGradient):
    """Actor-critic with eligibility traces: the TD error of the state values drives the policy gradient.

    Args:
        lam: λ, from 0 to 1, for the traces of both the actor and the critic.

    Example:
        tabrl.train("CliffWalking-v1", tabrl.ActorCritic(lam=0.5), gamma=1, episodes=2000)
    """

    lam: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("lam", self.lam, 0, 1)

    def default_alpha(self, problem: ProblemSpec) -> Rate:
        share = self.critic_step / super().critic_step
        return self.falling_alpha(problem, 0.02 * share, 0.001 * share, 0.005 * share)

    @property
    def critic_step(self) -> float:
        """Accumulating traces add up to 1 / (1 − λ) updates, which together must not overshoot."""
        return float(np.clip((1 - self.lam) / 2, 0.005, super().critic_step))

    def rule(self, problem: ProblemSpec) -> list[Part]:
        settings = {"lam": self.lam, "gamma": problem.discount, "critic_alpha": self.critic_alpha}
        return [
            policy_gradient.ActorCritic(**settings, **traces.ACCUMULATING),
            *critic_parts(self, problem, self.normalize),
        ]
