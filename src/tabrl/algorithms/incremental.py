"""The bases of rules that have a step size, and the options that they share."""

import numbers
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..core import checks
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..jit.parts import Part, mixed_in
from ..rules import exploration, fixed_policy, targets
from ..rules.coherence import Coherence
from ..rules.interfaces import Objective, ValuesPart
from .algorithm import OnlineAlgorithm
from .exploration import Exploration
from .features import NTuples, as_features
from .initial import InitialValues, ValuesByLabel
from .problem import Learned, Memory, ProblemSpec, RewardStats
from .representations import Representation, representation_of
from .schedules import Inverse, Linear, Rate, TemporalCoherence, as_default, check_rate, rate_part, spanning


def unbounded_ratios(importance: str) -> str | None:
    if importance in ("per-decision", "ordinary"):
        return f'importance="{importance}", whose ratios multiply without bound. Use the default.'
    return None


@dataclass(frozen=True, kw_only=True, repr=False)
class Incremental(OnlineAlgorithm):
    """A rule that moves each value towards its target by a step size.

    Args:
        alpha: the step size: a number from 0 to 1, a schedule such as `Inverse(0.7)`, a function of the entry's
            count of updates, or `TemporalCoherence()`.
        initial: what values start from: a number; a dict such as `{state: 30}` or `{state: {action: 30}}`, with 0 for
            the rest; an array of Q or of V in table order; or an earlier result.
        beta: the step size of the gain under `gamma="average"`. By default it is α / 10.
    """

    alpha: Any = as_default(Inverse(power=0.8, scale=6))
    initial: Any = 0
    beta: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.alpha, TemporalCoherence) and not self.takes_coherence:
            raise TabrlError(
                "TemporalCoherence is for TD, Sarsa, ExpectedSarsa, QLearning, MonteCarlo and rules of your own, with "
                'no backward traces. For more than one step, give n, or lam with view="forward".'
            )
        if not self._has_default_alpha and self.alpha != TemporalCoherence():
            check_rate("alpha", self._base_alpha, self.representation.largest_alpha)
        if isinstance(self.initial, numbers.Number | str | None):
            checks.number("initial", self.initial)
        else:
            object.__setattr__(self, "initial", InitialValues.of(self.initial))
        if self.beta is not None:
            checks.number("beta", self.beta, 0, 1)

    def with_defaults(self, problem: ProblemSpec) -> Self:
        initial = self.initial if self.uniform_initial is not None else self._initial_by_position(problem)
        alpha = self.default_alpha(problem) if self._has_default_alpha else self.alpha
        if alpha == TemporalCoherence():
            alpha = TemporalCoherence(self.representation.alpha_unit())
        resolved = replace(self, alpha=spanning(alpha, problem.span), initial=initial)
        self.representation.check_alpha(resolved._base_alpha)
        return resolved

    def _initial_by_position(self, problem: ProblemSpec) -> InitialValues:
        if self.representation.has_features and isinstance(self.initial, ValuesByLabel):
            raise TabrlError("With features, states share their weights. Give initial as a number or as weights.")
        if problem.from_log and not self.representation.has_features:
            self.initial.warn_of_order(problem.layout)
        return self.initial.by_position(problem.layout)

    @property
    def _has_default_alpha(self) -> bool:
        """A user's rule may declare a default of its own, which stands."""
        return (self.alpha is None and type(self).alpha is None) or getattr(self.alpha, "is_default", False)

    @property
    def _base_alpha(self) -> Any:
        """The rate that all weights share."""
        return self.alpha.alpha if isinstance(self.alpha, TemporalCoherence) else self.alpha

    def default_alpha(self, problem: ProblemSpec) -> Any:
        return self.alpha

    @property
    def takes_coherence(self) -> bool:
        return False

    def objective(self, problem: ProblemSpec) -> Part:
        if problem.average:
            beta_per_alpha = 0.1 / self.representation.largest_alpha if self.beta is None else 0
            return targets.AverageReward(beta=self.beta or 0, beta_per_alpha=beta_per_alpha)
        if self.beta is not None:
            raise TabrlError('beta is the step size of the average reward. Give gamma="average", or leave beta out.')
        return Objective()

    def parts(self, problem: ProblemSpec) -> list[Part]:
        alpha = rate_part("alpha", self._base_alpha, self.representation.largest_alpha)
        parts = [self.objective(problem), *self.rule(problem), alpha]
        if problem.predicting:
            parts.append(problem.policy_part(fixed_policy.FixedPolicy, fixed_policy.LazyFixedPolicy))
        else:
            parts += self.policy_parts()
        values = self.representation.part(self, problem)
        if isinstance(self.alpha, TemporalCoherence):
            kind: type = type(values)
            values = mixed_in(Coherence, kind, "plain")(**values.settings)
        return [*parts, values]

    def read(self, memory: Memory, problem: ProblemSpec) -> Learned:
        learned = self.representation.read(memory, memory.of(ValuesPart).weights, self.entries(problem), problem)
        return learned._replace(gain=memory.of(targets.AverageReward).gain) if problem.average else learned

    def rule(self, problem: ProblemSpec) -> list[Part]:
        """The learner, the target and the correction."""
        raise NotImplementedError

    def policy_parts(self) -> list[Part]:
        """The policy, and its rate."""
        raise TabrlError(
            f"{type(self).__name__} learns the values of a given policy. Use it in predict, or train Sarsa."
        )

    @property
    def has_backward_traces(self) -> bool:
        """Whether a step changes rows that it does not write to, by their traces."""
        return False

    @property
    def uniform_initial(self) -> float | None:
        return None if isinstance(self.initial, InitialValues) else self.initial

    def initial_weights(self, problem: ProblemSpec) -> float | Floats:
        """`initial`, as a number or as one for each weight."""
        return self.representation.initial_weights(self, problem)

    def bounds(self, stats: RewardStats, memory: Memory, problem: ProblemSpec) -> tuple[Any, Any]:
        reward = stats.max_reward
        cost = stats.max_cost
        n_rewards = stats.most_rewards
        with np.errstate(over="ignore", divide="ignore"):
            if problem.average:  # rewards count from their average
                reward = cost = reward + cost
            else:
                n_rewards = np.minimum(n_rewards, 1 / (1 - problem.discount**stats.shortest_duration))
            initial = self.initial.largest if self.uniform_initial is None else abs(self.uniform_initial)
            margin = 20 * (initial + stats.max_abs_reward)
            return self.representation.weight_bounds(-10 * cost * n_rewards - margin, 10 * reward * n_rewards + margin)

    def divergence_cause(self, problem: ProblemSpec) -> str:
        return self.representation.divergence_cause or super().divergence_cause(problem)

    def _only_in_train(self, problem: ProblemSpec, what: str = "") -> None:
        if problem.predicting:
            raise TabrlError(
                f"{what or type(self).__name__} improves a policy, so it belongs in train. "
                "In predict, use TD, MonteCarlo, Sarsa, ExpectedSarsa or one-step QLearning."
            )


@dataclass(frozen=True, kw_only=True, repr=False)
class Approximate(Incremental):
    """A rule that can learn the weights of a linear function.

    Args:
        features: `Tiles(...)`, `Fourier(...)`, `NTuples(...)`, a function of the state, or for listed states a matrix
            with a row for each. `alpha` is then per weight, and its default is scaled by 1 / xᵀx. `initial` is a value,
            an array of weights or an earlier result.
    """

    features: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", as_features(self.features))
        if self.features is not None and (weights := getattr(self.initial, "weights", None)) is not None:
            object.__setattr__(self, "initial", weights)
        super().__post_init__()

    @property
    def representation(self) -> Representation:
        return representation_of(self.features)

    @property
    def uses_afterstates(self) -> bool:
        return self.learns != "policy"

    @property
    def takes_coherence(self) -> bool:
        return not self.has_backward_traces

    def default_alpha(self, problem: ProblemSpec) -> Any:
        if self.features is None:
            return self.alpha
        if isinstance(self.features, NTuples) and self.takes_coherence:
            return TemporalCoherence()
        return self.falling_alpha(problem, 0.3, 0.01, 0.1)

    def falling_alpha(self, problem: ProblemSpec, first: float, last: float, constant: float) -> Rate:
        """Each is a multiple of 1 / xᵀx. An Agent has no budget over which to fall, and gets the `constant` one."""
        unit = self.representation.alpha_unit()
        return Linear(first * unit, last * unit) if problem.span else constant * unit


@dataclass(frozen=True, kw_only=True, repr=False)
class Control(Incremental):
    """A rule that can choose its own actions. With neither `epsilon` nor `explore`, ε starts at 1 and falls.

    Args:
        epsilon: how often to act at random: a number from 0 to 1, a schedule such as `Linear(1, 0.1)`, or a function
            of the state's count of visits.
        explore: in place of `epsilon`: `Softmax(0.5)`, `UCB(2)` or an `ExplorationRule`.
    """

    epsilon: Rate | None = None
    explore: Exploration | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epsilon is not None:
            check_rate("epsilon", self.epsilon)
        if not isinstance(self.explore, Exploration | None):
            raise TabrlError(
                f"explore must be Softmax(temperature), UCB(c) or an ExplorationRule, not {self.explore!r}."
            )
        if self.epsilon is not None and self.explore is not None:
            raise TabrlError("epsilon and explore are two ways to explore. Give one of them.")

    def with_defaults(self, problem: ProblemSpec) -> Self:
        resolved = super().with_defaults(problem)
        if problem.predicting:  # the policy given acts
            return replace(resolved, epsilon=None, explore=None)
        if self.explore is not None:
            return replace(resolved, explore=self.explore.spanning(problem.span))
        epsilon = self.default_epsilon(problem) if self.epsilon is None else self.epsilon
        return replace(resolved, epsilon=spanning(epsilon, problem.span))

    def default_epsilon(self, problem: ProblemSpec) -> Rate | None:
        if problem.from_log:
            return 0.1
        if problem.is_continuous:
            return Linear(0.2, 0) if problem.span else 0.1
        # A budget of episodes sets no bound on how long a random walk can take, so there ε falls with a state's visits.
        return Linear(1, 0.1) if problem.span and problem.span[1] == "step" else Inverse(power=0.5, scale=100)

    def policy_parts(self) -> list[Part]:
        if self.explore is not None:
            return self.explore.parts()
        return [exploration.EpsilonGreedy(), rate_part("exploration", self.epsilon)]
