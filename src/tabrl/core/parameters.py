"""The parameters of a rule that `tune` searches over. A *code* is a value as one float, which compiled code takes."""

import keyword
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .errors import TabrlError
from .layout import plain

MOST_PARAMETERS = 100
MOST_CHOICES = 2**40
AT_BOUND = 0.005  # of the distance between the bounds
_FORMS = "a list or a range of choices, or a pair of floats such as (0.0, 5.0) as bounds"

type Codes = tuple[float, ...]  # one for each parameter


@dataclass(frozen=True)
class Bounds:
    """Any float from `low` to `high`. It is its own code."""

    low: float
    high: float

    is_ordered = True
    size = math.inf

    def reader(self) -> Callable[[float], Any]:
        return lambda code: code * 1.0

    def code_at(self, share: float) -> float:
        """A share of the way through its values."""
        return min(max(self.low + share * (self.high - self.low), self.low), self.high)

    def share_of(self, code: float) -> float:
        return (code - self.low) / (self.high - self.low)

    def bound_at(self, code: float) -> str:
        return "lower" if self.share_of(code) < AT_BOUND else "upper" if self.share_of(code) > 1 - AT_BOUND else ""


@dataclass(frozen=True)
class Choices:
    """The code of one of the `values` is its position. Numbers are in ascending order."""

    values: Sequence[Any]

    @cached_property
    def is_ordered(self) -> bool:
        return self.size > 2 and (isinstance(self.values, range) or all(map(_is_number, self.values)))

    @property
    def size(self) -> int:
        return len(self.values)

    def reader(self) -> Callable[[float], Any]:
        """It is a closure, so that it compiles."""
        values = self.values
        if not isinstance(values, range):
            return lambda code: values[int(code)]
        start = values.start
        step = values.step
        return lambda code: start + step * int(code)

    def code_at(self, share: float) -> float:
        return min(max(int(share * self.size), 0), self.size - 1)

    def share_of(self, code: float) -> float:
        return (code + 0.5) / self.size

    def bound_at(self, code: float) -> str:
        return {0: "lower", self.size - 1: "upper"}.get(int(code), "") if self.is_ordered else ""


type Parameters = dict[str, Bounds | Choices]


def checked_parameters(params: object) -> Parameters:
    if not isinstance(params, Mapping) or not params:
        raise TabrlError(f"params must map each of the rule's parameters to {_FORMS}. It is {params!r}.")
    if len(params) > MOST_PARAMETERS:
        raise TabrlError(f"tune takes up to {MOST_PARAMETERS} parameters, not {len(params):,}. For more, use train.")
    for name in params:
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
            raise TabrlError(f"{name!r} cannot be the name of one of the rule's parameters.")
    return {name: _checked(name, given) for name, given in params.items()}


def _checked(name: str, given: Any) -> Bounds | Choices:
    if isinstance(given, tuple) and len(given) == 2 and all(map(_is_number, given)):
        low, high = map(float, given)
        if not 0 < high - low < math.inf:
            raise TabrlError(f"The bounds of {name} are {given!r}. They must be finite, with the lower one first.")
        return Bounds(low, high)
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise TabrlError(f"The parameter {name} needs {_FORMS}, not {given!r}.")
    values = given if isinstance(given, range) else tuple(map(plain, given))
    if not values:
        raise TabrlError(f"The parameter {name} has no choices: {given!r} is empty.")
    if values[MOST_CHOICES:]:
        raise TabrlError(f"The parameter {name} has more than 2**40 choices. Give bounds instead.")
    if isinstance(values, range):
        return Choices(values if values.step > 0 else values[::-1])
    if any(value != value for value in values):
        raise TabrlError(f"One of the choices of {name} is NaN.")
    return Choices(tuple(sorted(set(values))) if all(map(_is_number, values)) else values)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def codes_at(parameters: Parameters, shares: Sequence[float]) -> Codes:
    return tuple(one.code_at(share) for one, share in zip(parameters.values(), shares, strict=True))


def values_of(parameters: Parameters, codes: Codes) -> dict[str, Any]:
    return {name: one.reader()(code) for (name, one), code in zip(parameters.items(), codes, strict=True)}
