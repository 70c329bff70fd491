"""The rules that average whole returns."""

from dataclasses import dataclass
from typing import Any

from ..core import checks
from ..core.errors import TabrlError
from ..rules import exploration, monte_carlo
from .base import Acting
from .recipe import Recipe, Role, uses
from .schedules import Inverse, Rate


@dataclass(frozen=True, kw_only=True, repr=False)
class MonteCarlo(Acting):
    """Averages whole returns. `importance` applies off-policy: in `predict` with a `behavior`, or with `off_policy`."""

    alpha: Rate = Inverse()
    visit: str = "first"
    importance: str = "weighted"
    exploring_starts: bool = False
    off_policy: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("visit", self.visit, ("first", "every"))
        checks.choice("importance", self.importance, monte_carlo.IMPORTANCE)
        checks.choice("exploring_starts", self.exploring_starts, (False, True))
        checks.choice("off_policy", self.off_policy, (False, True))
        if self.exploring_starts and (self.off_policy or self.epsilon or self.explore):
            raise TabrlError("With exploring_starts the policy is greedy. Leave out epsilon, explore and off_policy.")

    def entries(self, role: Role) -> str:
        return "qv" if role.predicting else "q"

    def default_epsilon(self, role: Role) -> Rate | None:
        return None if self.exploring_starts else super().default_epsilon(role)

    def acting(self) -> tuple[Recipe, Any]:
        return (uses(exploration.ExploringStarts), 0.0) if self.exploring_starts else super().acting()

    def rule(self, role: Role) -> Recipe:
        if role.average:
            raise TabrlError('MonteCarlo needs episodes that end. With gamma="average", use TD, Sarsa or QLearning.')
        if self.exploring_starts:
            self._only_in_train(role, "exploring_starts")
        parts: list[type] = []
        if role.predicting:
            parts = [monte_carlo.WithStateValues, *[monte_carlo.ImportanceSampling] * role.off_policy]
        elif self.off_policy:
            parts = [monte_carlo.GreedyTarget, monte_carlo.ImportanceSampling]
        elif self.importance != "weighted":
            raise TabrlError("importance applies only off-policy. Add off_policy=True, or leave importance out.")
        importance = monte_carlo.IMPORTANCE.index(self.importance)
        return uses(*parts, monte_carlo.MonteCarlo, first_visit=self.visit == "first", importance=importance)


@dataclass(frozen=True, kw_only=True, repr=False)
class GLIE(MonteCarlo):
    """Every-visit Monte Carlo control with α = 1/N, and ε = 1/k in episode k."""

    visit: str = "every"

    def default_epsilon(self, role: Role) -> Rate | None:
        return None if self.exploring_starts else Inverse(per="episode")
