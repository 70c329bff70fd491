"""Rates that change as a run goes on. k counts from 1: the visit, step or episode that is under way."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from ..core import checks
from ..core.errors import TabrlError
from ..jit.parts import Part
from ..rules import rates
from .user_rule import UserRule, value_text


@dataclass(frozen=True)
class Inverse:
    """(scale / (scale + k − 1)) ** power. As a step size, `Inverse()` gives the sample mean.

    Args:
        power: from 0 to 10.
        scale: 0.001 or more. The larger, the later the rate falls.
        per: "visit", "step" or "episode": what k counts.

    Example:
        tabrl.QLearning(alpha=tabrl.Inverse(0.7))
    """

    power: float = 1
    scale: float = 1
    per: str = "visit"

    is_default: ClassVar[bool] = False

    def __post_init__(self) -> None:
        checks.number("power", self.power, 0, 10)
        checks.number("scale", self.scale, 0.001)
        checks.choice("per", self.per, rates.CLOCKS)


@dataclass(frozen=True)
class Linear:
    """From `start` at k = 1 to `end` at k = over + 1, and then `end`.

    Args:
        start: 0 or more.
        end: 0 or more.
        over: 1 or more. None spans the budget, in its own unit.
        per: "visit", "step" or "episode": what k counts.

    Example:
        tabrl.Sarsa(epsilon=tabrl.Linear(1, 0.05))
    """

    start: float
    end: float
    over: float | None = None
    per: str = "step"

    def __post_init__(self) -> None:
        checks.number("start", self.start, 0)
        checks.number("end", self.end, 0)
        checks.choice("per", self.per, rates.CLOCKS)
        if self.over is not None:
            checks.number("over", self.over, 1)
        elif self.per == "visit":
            raise TabrlError('Linear(per="visit") needs over=, the number of visits: a budget does not count visits.')


@dataclass(frozen=True)
class Exponential:
    """start × rate ** (k − 1), but never below `end`.

    Args:
        start: 0 or more.
        end: from 0 to `start`.
        rate: above 0, and up to 1.
        per: "visit", "step" or "episode": what k counts.

    Example:
        tabrl.Sarsa(epsilon=tabrl.Exponential(1, 0.05, 0.99))
    """

    start: float
    end: float
    rate: float
    per: str = "episode"

    def __post_init__(self) -> None:
        checks.number("end", self.end, 0, checks.number("start", self.start, 0))
        checks.number("rate", self.rate, 0, 1, above=True)
        checks.choice("per", self.per, rates.CLOCKS)


@dataclass(frozen=True)
class TemporalCoherence:
    """A step size for each weight: `alpha` × |Σ changes| / Σ |changes|, over the changes asked of that weight so far.

    A weight whose errors keep one sign goes on learning quickly, and one whose errors cancel slows down.

    Args:
        alpha: the step size of a weight that is new. By default 1 / xᵀx, which for a table is 1.

    Example:
        tabrl.QLearning(alpha=tabrl.TemporalCoherence())
    """

    alpha: float | None = None

    def __post_init__(self) -> None:
        if self.alpha is not None:
            checks.number("alpha", self.alpha, 0)


class Schedule(UserRule):
    """The base of a schedule of your own, with options and tables. A plain function of the visit count needs none.

    Write `value(self, visit, step, episode)`, which gives the rate. Each of the three counts from 1.

    Example:
        class Halving(tabrl.Schedule):
            def value(self, visit, step, episode):
                return 0.5 ** (episode // 100)
    """

    hooks = ("value",)


BuiltIn = Inverse | Linear | Exponential
Rate = float | BuiltIn | Schedule | Callable[[int], float]
_COUNTS_TRIED = range(1, 101)  # the loop checks the rest


def as_default(rate: Inverse) -> Inverse:
    """Mark a step size that the user did not choose, and that features may replace. The mark survives pickling."""
    object.__setattr__(rate, "is_default", True)
    return rate


def check_rate(name: str, rate: object, high: float = 1, *, positive: bool = False) -> None:
    if isinstance(rate, Linear | Exponential):
        checks.number(f"{name}'s start", rate.start, 0, high, above=positive)
        checks.number(f"{name}'s end", rate.end, 0, high, above=positive)
    elif callable(rate) and not isinstance(rate, type):
        for k in _COUNTS_TRIED:
            try:
                value = rate(k)
            except Exception as error:
                advice = "A function as a rate takes the visit count, from 1."
                raise TabrlError(f"{name}({k}) raised {type(error).__name__}: {error}. {advice}") from error
            checks.number(f"{name}({k})", value, 0, high, above=positive)
    elif not isinstance(rate, Inverse | Schedule):
        checks.number(name, rate, 0, high, above=positive)


def spanning(rate: object, budget: tuple[int, str] | None) -> Any:
    """`rate` with an open `over` fixed to the budget: an amount of "step" or "episode"."""
    if not (isinstance(rate, Linear) and rate.over is None):
        return rate
    if budget is None:
        raise TabrlError("An Agent has no budget for Linear to span. Give it one, as in Linear(1, 0.1, over=10_000).")
    return replace(rate, over=budget[0], per=budget[1])


def rate_part(slot: str, rate: object, highest: float = 1) -> Part:
    """The part that gives this rate, for the slot "alpha" or "exploration"."""
    part: Part
    if isinstance(rate, BuiltIn):
        part = _scheduled(rate)
    elif isinstance(rate, Schedule):
        part = rate.as_part(rates.Checked, highest=highest)
    elif callable(rate):
        members = {"value": lambda self, visit, step, episode: rate(visit), "__module__": "__main__"}
        part = type(f"The schedule {value_text(rate)}", (rates.Checked,), members)(highest=highest)
    else:
        part = rates.Constant(constant=rate)
    part.slot = slot
    return part


def _scheduled(rate: BuiltIn) -> Part:
    power = 0.0
    if isinstance(rate, Inverse):
        shape = rates.HARMONIC if rate.power == 1 else rates.POWER
        start = 1.0
        end = 0.0
        pace = 1 / rate.scale
        power = float(rate.power)
    elif isinstance(rate, Linear):
        assert rate.over is not None
        shape = rates.LINEAR
        start = rate.start
        end = rate.end
        pace = 1 / rate.over
    else:
        shape = rates.EXPONENTIAL
        start = rate.start
        end = rate.end
        pace = math.log(rate.rate)
    clock = rates.CLOCKS.index(rate.per)
    anchors = rates.anchors(power)
    return rates.Scheduled(shape=shape, clock=clock, start=start, end=end, pace=pace, power=power, anchors=anchors)
