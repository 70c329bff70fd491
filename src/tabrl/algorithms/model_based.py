"""The rules that learn from a model of the steps seen."""

from dataclasses import dataclass

from ..core import checks
from ..rules import planning, targets
from .base import Acting
from .recipe import Recipe, Role, uses
from .schedules import Rate


@dataclass(frozen=True, kw_only=True, repr=False)
class Planning(Acting):
    planning: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count("planning", self.planning, 0, 10**6)


@dataclass(frozen=True, kw_only=True, repr=False)
class DynaQ(Planning):
    """Q-learning with `planning` more updates a step, sampled from a learned model. A `bonus` makes it Dyna-Q+."""

    bonus: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("bonus", self.bonus, 0)

    def rule(self, role: Role) -> Recipe:
        self._only_in_train(role)
        part = planning.DynaPlus if self.bonus else planning.Dyna
        return uses(part, targets.QLearning, planning=self.planning, bonus=self.bonus)


@dataclass(frozen=True, kw_only=True, repr=False)
class PrioritizedSweeping(Planning):
    """Up to `planning` expected updates a step from a learned model, largest error first, over `threshold`."""

    alpha: Rate = 1.0
    threshold: float = 1e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count("planning", self.planning, 1)
        checks.number("threshold", self.threshold, 0)

    def rule(self, role: Role) -> Recipe:
        self._only_in_train(role)
        return uses(planning.PrioritizedSweeping, targets.QLearning, planning=self.planning, threshold=self.threshold)


@dataclass(frozen=True)
class Batch:
    """For logs: solves the log's own model. Pairs seen under `min_count` times keep the logging policy's probability.

    With `safe`, a new policy is returned only if episodes that it did not see show that it is better.
    """

    min_count: int = 20
    safe: bool = True

    def __post_init__(self) -> None:
        checks.count("min_count", self.min_count, 0)
        checks.choice("safe", self.safe, (False, True))
