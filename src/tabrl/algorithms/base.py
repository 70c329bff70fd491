"""What all algorithms take: a step size, an initial value and, for those that act, a way to explore."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from ..core import checks
from ..core.errors import TabrlError
from ..rules import exploration, tables, targets, traces
from . import schedules
from .recipe import Recipe, Role, uses
from .schedules import Inverse, Linear, Rate, check_rate


@dataclass(frozen=True)
class Softmax:
    """Choose actions in proportion to exp(Q / temperature)."""

    temperature: Rate = 1.0

    def __post_init__(self) -> None:
        check_rate("temperature", self.temperature, math.inf, positive=True)


@dataclass(frozen=True)
class UCB:
    """Choose the largest Q + c √(ln t / N), where t counts the state's visits. Untried actions come first."""

    c: Rate = 1.0

    def __post_init__(self) -> None:
        check_rate("c", self.c, math.inf)


@dataclass(frozen=True, kw_only=True, repr=False)
class Algorithm:
    """What every rule takes. `beta` is the gain's step size under `gamma="average"`; by default it is α / 10."""

    alpha: Rate = Inverse(power=0.8, scale=6)
    initial: float = 0
    beta: float | None = None

    learns: ClassVar[str] = "q"  # or "v", or "qv"

    def __post_init__(self) -> None:
        check_rate("alpha", self.alpha)
        checks.number("initial", self.initial)
        if self.beta is not None:
            checks.number("beta", self.beta, 0, 1)

    def __repr__(self) -> str:
        shown = [f for f in fields(self) if f.name == "alpha" or getattr(self, f.name) != f.default]
        return f"{type(self).__name__}({', '.join(f'{f.name}={getattr(self, f.name)!r}' for f in shown)})"

    def settled(self, role: Role) -> Self:
        """This algorithm with nothing left open, so that a resumed run goes on as it began."""
        return replace(self, alpha=schedules.spanning(self.alpha, role.budget))

    def recipe(self, role: Role) -> Recipe:
        """For a settled algorithm."""
        recipe = self.rule(role)
        if role.average:
            recipe += uses(targets.AverageReward, beta=self.beta or 0, beta_per_alpha=0.1 * (self.beta is None))
        elif self.beta is not None:
            raise TabrlError('beta is the step size of the average reward. Give gamma="average", or leave beta out.')
        if role.predicting:
            policy, rate = uses(exploration.GivenPolicy), 0.0
        else:
            policy, rate = self.acting()
            policy += uses(tables.RankedWhenStill if traces.BackwardView in recipe.parts else tables.Ranked)
        rates, values = schedules.rate_parts(self.alpha, rate)
        return recipe + policy + uses(rates, initial=self.initial, **values)

    def rule(self, role: Role) -> Recipe:
        """The credit and the target."""
        raise NotImplementedError

    def acting(self) -> tuple[Recipe, Any]:
        """The exploration part, and its rate."""
        raise TabrlError(
            f"{type(self).__name__} learns the values of a given policy. Use it in predict, or train Sarsa."
        )

    def entries(self, role: Role) -> str:
        """What the table holds: "q", "v", or "qv" for one after the other."""
        return self.learns

    def needs_ratios(self) -> bool:
        return True

    def _only_in_train(self, role: Role, what: str = "") -> None:
        if role.predicting:
            raise TabrlError(
                f"{what or type(self).__name__} improves a policy, so it belongs in train. "
                "In predict, use TD, MonteCarlo, Sarsa, ExpectedSarsa or one-step QLearning."
            )


@dataclass(frozen=True, kw_only=True, repr=False)
class Acting(Algorithm):
    """A rule that can choose its own actions. With neither `epsilon` nor `explore`, ε starts at 1 and falls."""

    epsilon: Rate | None = None
    explore: Softmax | UCB | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epsilon is not None:
            check_rate("epsilon", self.epsilon)
        if not isinstance(self.explore, Softmax | UCB | None):
            raise TabrlError(f"explore must be Softmax(temperature) or UCB(c), not {self.explore!r}.")
        if self.epsilon is not None and self.explore is not None:
            raise TabrlError("epsilon and explore are two ways to explore. Give one of them.")

    def settled(self, role: Role) -> Self:
        settled = super().settled(role)
        if role.predicting:  # the policy given acts
            return replace(settled, epsilon=None, explore=None)
        if self.explore is not None:
            rate = schedules.spanning(*vars(self.explore).values(), role.budget)  # type: ignore[call-arg]
            return replace(settled, explore=type(self.explore)(rate))
        epsilon = self.default_epsilon(role) if self.epsilon is None else self.epsilon
        return replace(settled, epsilon=schedules.spanning(epsilon, role.budget))

    def default_epsilon(self, role: Role) -> Rate | None:
        if role.replaying:
            return 0.1
        # A budget of episodes sets no bound on how long a random walk can take, so there ε falls with a state's visits.
        return Linear(1, 0.1) if role.budget and role.budget[1] == "step" else Inverse(power=0.5, scale=100)

    def acting(self) -> tuple[Recipe, Any]:
        if isinstance(self.explore, Softmax):
            return uses(exploration.Softmax), self.explore.temperature
        if isinstance(self.explore, UCB):
            return uses(exploration.UpperConfidence), self.explore.c
        return uses(exploration.EpsilonGreedy), self.epsilon
