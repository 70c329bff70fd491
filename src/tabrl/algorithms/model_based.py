"""The rules that learn from a model of the steps seen."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..core import checks
from ..jit.parts import Part
from ..rules import dyna, targets
from ..rules.interfaces import Correction
from ..rules.model import LearnedModel
from .algorithm import Algorithm
from .incremental import Control
from .problem import Learned, Memory, ProblemSpec, RewardStats
from .schedules import Rate


@dataclass(frozen=True, kw_only=True, repr=False)
class Planning(Control):
    """A rule that also learns from a model.

    Args:
        planning: how many updates to make from the model after each step.
    """

    planning: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count("planning", self.planning, 0, 10**6)

    @property
    def cost(self) -> int:
        return 1 + int(self.planning)

    def read(self, memory: Memory, problem: ProblemSpec) -> Learned:
        real_visits = memory.of(LearnedModel).visits  # the table's own count simulated steps too
        return super().read(memory, problem)._replace(visits=real_visits)

    def bounds(self, stats: RewardStats, memory: Memory, problem: ProblemSpec) -> tuple[Any, Any]:
        return super().bounds(stats._replace(most_rewards=stats.most_rewards * float(self.cost)), memory, problem)


@dataclass(frozen=True, kw_only=True, repr=False)
class DynaQ(Planning):
    """Q-learning with `planning` more updates a step, sampled from a learned model.

    Args:
        bonus: κ, which makes it Dyna-Q+: simulated rewards gain κ √(steps since the pair was tried).

    Example:
        tabrl.train("CliffWalking-v1", tabrl.DynaQ(planning=50, epsilon=0.1), episodes=500)
    """

    bonus: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("bonus", self.bonus, 0)

    def rule(self, problem: ProblemSpec) -> list[Part]:
        self._only_in_train(problem)
        planning = self.planning
        learner = dyna.DynaPlus(planning=planning, bonus=self.bonus) if self.bonus else dyna.Dyna(planning=planning)
        return [learner, targets.QLearningTarget(), Correction()]

    def bounds(self, stats: RewardStats, memory: Memory, problem: ProblemSpec) -> tuple[Any, Any]:
        reward = stats.max_reward + self.bonus * np.sqrt(stats.steps)
        return super().bounds(stats._replace(max_reward=reward), memory, problem)


@dataclass(frozen=True, kw_only=True, repr=False)
class PrioritizedSweeping(Planning):
    """Up to `planning` expected updates a step from a learned model, largest error first.

    Args:
        threshold: the least error that prioritized sweeping queues.

    Example:
        tabrl.train("CliffWalking-v1", tabrl.PrioritizedSweeping(epsilon=0.1), episodes=500)
    """

    alpha: Rate = 1.0
    threshold: float = 1e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count("planning", self.planning, 1)
        checks.number("threshold", self.threshold, 0)

    def rule(self, problem: ProblemSpec) -> list[Part]:
        self._only_in_train(problem)
        learner = dyna.PrioritizedSweeping(planning=self.planning, threshold=self.threshold)
        return [learner, targets.QLearningTarget(), Correction()]


@dataclass(frozen=True)
class Batch(Algorithm):
    """For logs: solves the log's own model, or fits a decision tree to raw covariates.

    Args:
        min_count: pairs seen less often keep the logging policy's probability, unless the same action in other states
            speaks for them.
        safe: return a new policy only if a test shows that it is better.

    Example:
        tabrl.train(tabrl.read_log("decisions.csv"), tabrl.Batch())
    """

    min_count: int = 20
    safe: bool = True

    trainer: ClassVar[str] = "tabrl.offline.trainer:BatchTrainer"

    def __post_init__(self) -> None:
        checks.count("min_count", self.min_count, 0)
        checks.choice("safe", self.safe, (False, True))
