"""The ways to explore other than ε-greedy."""

import math
from dataclasses import dataclass, replace
from typing import Self

from ..core.errors import TabrlError
from ..jit.parts import Part
from ..rules import exploration
from ..rules.scheduled_options import SchedulingExploration
from .scheduled_options import with_options_spanning, with_schedules
from .schedules import Rate, check_rate, rate_part, spanning
from .user_rule import UserRule


class Exploration:
    def spanning(self, span: tuple[int, str] | None) -> Self:
        """With its schedule stretched over the budget."""
        return self

    def parts(self) -> list[Part]:
        """The policy, and its rate."""
        raise NotImplementedError


@dataclass(frozen=True)
class Softmax(Exploration):
    """Choose actions in proportion to exp(Q / temperature).

    Args:
        temperature: a number above 0, or a schedule.

    Example:
        tabrl.Sarsa(explore=tabrl.Softmax(0.5))
    """

    temperature: Rate = 1.0

    def __post_init__(self) -> None:
        check_rate("temperature", self.temperature, math.inf, positive=True)

    def spanning(self, span: tuple[int, str] | None) -> Self:
        return replace(self, temperature=spanning(self.temperature, span))

    def parts(self) -> list[Part]:
        return [exploration.Softmax(), rate_part("exploration", self.temperature, math.inf)]


@dataclass(frozen=True)
class UCB(Exploration):
    """Choose the largest Q + c √(ln t / N), where t counts the state's visits. Untried actions come first.

    Args:
        c: a number of 0 or more, or a schedule.

    Example:
        tabrl.QLearning(explore=tabrl.UCB(2))
    """

    c: Rate = 1.0

    def __post_init__(self) -> None:
        check_rate("c", self.c, math.inf)

    def spanning(self, span: tuple[int, str] | None) -> Self:
        return replace(self, c=spanning(self.c, span))

    def parts(self) -> list[Part]:
        return [exploration.UpperConfidence(), rate_part("exploration", self.c, math.inf)]


class ExplorationRule(UserRule, Exploration):
    """The base of a way of your own to choose actions. Give an instance to any algorithm as `explore=`.

    Write one of `score(self, state, pair)`, for which the highest is taken with ties shared, and
    `weight(self, state, pair)`, in proportion to which actions are drawn. `chose(self, state, pair)`, if you write
    it, is called after each step.

    Example:
        class Squared(tabrl.ExplorationRule):
            def weight(self, state, pair):
                return 1 + max(0.0, self.values.value(pair)) ** 2
    """

    hooks = ("score", "weight", "chose")

    def spanning(self, span: tuple[int, str] | None) -> Self:
        return with_options_spanning(self, span)

    def parts(self) -> list[Part]:
        if hasattr(self, "score") == hasattr(self, "weight"):
            raise TabrlError(f"{type(self).__name__} must define one of the methods score and weight.")
        interface = exploration.HighestScore if hasattr(self, "score") else exploration.Proportional
        return [*with_schedules(self, self.as_part(interface), SchedulingExploration), rate_part("exploration", 0.0)]
