"""The rules that average whole returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..jit.parts import Part
from ..rules import exploration, monte_carlo, targets
from ..rules.interfaces import Correction, ValuesPart
from .incremental import Approximate, Control, unbounded_ratios
from .problem import Entries, Memory, ProblemSpec, RewardStats
from .schedules import Inverse, Rate, as_default, rate_part

MOST_BOOTSTRAPPED = 0.2  # of the weight of a sample mean's returns


@dataclass(frozen=True, kw_only=True, repr=False)
class MonteCarlo(Approximate, Control):
    """Monte Carlo prediction and control: averages the returns of whole episodes.

    Args:
        visit: which of an entry's visits in an episode Monte Carlo counts: "first" or "every".
        importance: "weighted", "ordinary" or "per-decision": in `predict` with a `behavior`, or with `off_policy`.
        exploring_starts: start each episode from any state and action, and be greedy after that.
        off_policy: learn the greedy policy from exploring episodes.

    Example:
        tabrl.train("blackjack", tabrl.MonteCarlo(exploring_starts=True), gamma=1, episodes=500_000)
    """

    alpha: Any = as_default(Inverse())
    visit: str = "first"
    importance: str = "weighted"
    exploring_starts: bool = False
    off_policy: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("visit", self.visit, ("first", "every"))
        checks.choice("importance", self.importance, tuple(monte_carlo.IMPORTANCE))
        checks.choice("exploring_starts", self.exploring_starts, (False, True))
        checks.choice("off_policy", self.off_policy, (False, True))
        if self.exploring_starts and (self.off_policy or self.epsilon or self.explore):
            raise TabrlError("With exploring_starts the policy is greedy. Leave out epsilon, explore and off_policy.")

    def entries(self, problem: ProblemSpec) -> Entries:
        return Entries(q=True, v=problem.predicting)

    @property
    def state_lookback(self) -> float:
        return np.inf

    def default_epsilon(self, problem: ProblemSpec) -> Rate | None:
        return None if self.exploring_starts else super().default_epsilon(problem)

    @property
    def uses_exploring_starts(self) -> bool:
        return self.exploring_starts

    def policy_parts(self) -> list[Part]:
        if self.exploring_starts:
            return [exploration.ExploringStarts(), rate_part("exploration", 0.0)]
        return super().policy_parts()

    def rule(self, problem: ProblemSpec) -> list[Part]:
        if problem.average:
            raise TabrlError('MonteCarlo needs episodes that end. With gamma="average", use TD, Sarsa or QLearning.')
        if self.exploring_starts:
            self._only_in_train(problem, "exploring_starts")
        if problem.is_continuous and self.importance == "weighted" and (self.off_policy or problem.off_policy):
            raise TabrlError(
                'importance="weighted" keeps a sum for each state, and continuous states are never visited twice. '
                'Use importance="per-decision" or "ordinary".'
            )
        visit = {"first_visit": self.visit == "first"}
        weighted = visit | {"largest_alpha": self.representation.largest_alpha}
        off_policy = weighted if self.importance == "weighted" else visit
        tail = targets.ExpectedSarsaTarget(tree_backup=False, largest_coefficient=1)
        n_pairs = problem.indptr[-1]
        if problem.off_policy:
            learner = monte_carlo.WITH_STATE_VALUES[self.importance](n_pairs=n_pairs, **off_policy)
            return [learner, tail, targets.Ratios()]
        if problem.predicting:
            return [monte_carlo.WithStateValues(n_pairs=n_pairs, **visit), tail, Correction()]
        if self.off_policy:
            learner = monte_carlo.IMPORTANCE[self.importance](**off_policy)
            return [learner, targets.QLearningTarget(), targets.GreedyRatios()]
        if self.importance != "weighted":
            raise TabrlError("importance applies only off-policy. Add off_policy=True, or leave importance out.")
        return [monte_carlo.OnPolicyControl(**visit), tail, Correction()]

    def bounds(self, stats: RewardStats, memory: Memory, problem: ProblemSpec) -> tuple[Any, Any]:
        if self.importance != "weighted":
            return -np.inf, np.inf  # a return times its ratios may be anything
        return super().bounds(stats, memory, problem)

    def divergence_cause(self, problem: ProblemSpec) -> str:
        return unbounded_ratios(self.importance) or super().divergence_cause(problem)

    def check(self, memory: Memory, problem: ProblemSpec) -> None:
        if not (problem.predicting and isinstance(self.alpha, Inverse) and self.alpha.power == 1):
            return
        state_visits = memory.of(ValuesPart).visits[:, problem.indptr[-1] :]
        bootstrapped = memory.of(monte_carlo.WithStateValues).tail_weight.sum() / max(1, state_visits.sum())
        if bootstrapped > MOST_BOOTSTRAPPED:
            raise TabrlError(
                f"Episodes were cut so often that {bootstrapped:.0%} of the returns' weight is the table's own early "
                "guess, which a sample mean never forgets. Use TD, Batch on a log, a constant alpha or a larger "
                "max_steps."
            )


@dataclass(frozen=True, kw_only=True, repr=False)
class GLIE(MonteCarlo):
    """Every-visit Monte Carlo control with α = 1/N, and ε = 1/k in episode k.

    Example:
        tabrl.train("easy21", tabrl.GLIE(), gamma=1, episodes=100_000)
    """

    visit: str = "every"

    def default_epsilon(self, problem: ProblemSpec) -> Rate | None:
        return None if self.exploring_starts else Inverse(per="episode")
