"""Rates that change as a run goes on. k counts from 1: the visit, step or episode that is under way."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..rules import rates


@dataclass(frozen=True)
class Inverse:
    """(scale / (scale + k − 1)) ** power. As a step size, `Inverse()` gives the sample mean."""

    power: float = 1
    scale: float = 1
    per: str = "visit"

    def __post_init__(self) -> None:
        checks.number("power", self.power, 0, 10)
        checks.number("scale", self.scale, 0.001)
        checks.choice("per", self.per, rates.CLOCKS)


@dataclass(frozen=True)
class Linear:
    """From `start` at k = 1 to `end` at k = over + 1, and then `end`. `over=None` spans the budget, in its own unit."""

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
    """start × rate ** (k − 1), but never below `end`."""

    start: float
    end: float
    rate: float
    per: str = "episode"

    def __post_init__(self) -> None:
        checks.number("end", self.end, 0, checks.number("start", self.start, 0))
        checks.number("rate", self.rate, 0, 1, above=True)
        checks.choice("per", self.per, rates.CLOCKS)


Schedule = Inverse | Linear | Exponential
Rate = float | Schedule


def check_rate(name: str, rate: Any, high: float = 1, *, positive: bool = False) -> None:
    if isinstance(rate, Linear | Exponential):
        checks.number(f"{name}'s start", rate.start, 0, high, above=positive)
        checks.number(f"{name}'s end", rate.end, 0, high, above=positive)
    elif not isinstance(rate, Inverse):
        checks.number(name, rate, 0, high, above=positive)


def spanning(rate: Any, budget: tuple[int, str] | None) -> Any:
    """`rate` with an open `over` fixed to the budget: an amount of "step" or "episode"."""
    if not (isinstance(rate, Linear) and rate.over is None):
        return rate
    if budget is None:
        raise TabrlError("An Agent has no budget for Linear to span. Give it one, as in Linear(1, 0.1, over=10_000).")
    return replace(rate, over=budget[0], per=budget[1])


def rate_parts(alpha: Rate, exploration: Rate) -> tuple[type, dict[str, Any]]:
    """The kernel part that gives these two rates, and its settings."""
    if not (isinstance(alpha, Schedule) or isinstance(exploration, Schedule)):
        return rates.FixedRates, {"alpha": alpha, "exploration": exploration}
    return rates.ScheduledRates, {
        "schedules": np.array([_record(alpha), _record(exploration)], rates.SCHEDULE),
        "alpha_anchors": rates.anchors(float(getattr(alpha, "power", 1))),
        "exploration_anchors": rates.anchors(float(getattr(exploration, "power", 1))),
    }


def _record(rate: Rate) -> tuple[int, int, float, float, float, float]:
    if not isinstance(rate, Schedule):
        return rates.CONSTANT, 0, rate, rate, 0, 0
    clock = rates.CLOCKS.index(rate.per)
    if isinstance(rate, Inverse):
        return rates.HARMONIC if rate.power == 1 else rates.POWER, clock, 1, 0, 1 / rate.scale, rate.power
    if isinstance(rate, Linear):
        assert rate.over is not None
        return rates.LINEAR, clock, rate.start, rate.end, 1 / rate.over, 0
    return rates.EXPONENTIAL, clock, rate.start, rate.end, math.log(rate.rate), 0
