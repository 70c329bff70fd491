"""The rules that learn from a model of the steps seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import checks
from ..jit.parts import Part
from ..rules import dyna, targets
from ..rules.interfaces import Correction
from .base import Acting
from .purpose import Extent, Learned, Memory, Purpose
from .schedules import Rate


@dataclass(frozen=True, kw_only=True, repr=False)
class Planning(Acting):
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

    def read(self, memory: Memory, purpose: Purpose) -> Learned:
        values, _, gain = super().read(memory, purpose)
        return values, memory["credit.tries"], gain  # the table's own visits count imagined steps too

    def bounds(self, extent: Extent, memory: Memory, purpose: Purpose) -> tuple[Any, Any]:
        return super().bounds(extent._replace(horizon=extent.horizon * float(self.cost)), memory, purpose)


@dataclass(frozen=True, kw_only=True, repr=False)
class DynaQ(Planning):
    """Q-learning with `planning` more updates a step, sampled from a learned model.

    Args:
        bonus: κ, which makes it Dyna-Q+: imagined rewards gain κ √(steps since the pair was tried).

    Example:
        tabrl.train("CliffWalking-v1", tabrl.DynaQ(planning=50, epsilon=0.1), episodes=500)
    """

    bonus: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("bonus", self.bonus, 0)

    def rule(self, purpose: Purpose) -> list[Part]:
        self._only_in_train(purpose)
        planning = self.planning
        credit = dyna.DynaPlus(planning=planning, bonus=self.bonus) if self.bonus else dyna.Dyna(planning=planning)
        return [credit, targets.QLearning(), Correction()]

    def bounds(self, extent: Extent, memory: Memory, purpose: Purpose) -> tuple[Any, Any]:
        gain = extent.largest_gain + self.bonus * np.sqrt(extent.steps)
        return super().bounds(extent._replace(largest_gain=gain), memory, purpose)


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

    def rule(self, purpose: Purpose) -> list[Part]:
        self._only_in_train(purpose)
        credit = dyna.PrioritizedSweeping(planning=self.planning, threshold=self.threshold)
        return [credit, targets.QLearning(), Correction()]


@dataclass(frozen=True)
class Batch:
    """For logs: solves the log's own model.

    Args:
        min_count: pairs seen less often keep the logging policy's probability, unless the same action in other states
            speaks for them.
        safe: return a new policy only if a test shows that it is better.

    Example:
        tabrl.train(tabrl.read_log("decisions.csv"), tabrl.Batch())
    """

    min_count: int = 20
    safe: bool = True

    def __post_init__(self) -> None:
        checks.count("min_count", self.min_count, 0)
        checks.choice("safe", self.safe, (False, True))
