"""The base of features that are laid over a box of states."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ...core import checks
from ...core.box import Box
from ...core.codes import Floats
from ...core.errors import TabrlError
from .base import Features

UNBOUNDED = 1e30  # some boxes spell infinity as the largest float


class Bounded(Features):
    low: Any
    high: Any

    def check_each(self, name: str, check: Any) -> None:
        """Make an option one number, or a tuple of them."""
        given = getattr(self, name)
        listed = [check(name, item) for item in np.ravel(np.array(given, object)).tolist()]
        object.__setattr__(self, name, tuple(listed) if np.ndim(given) else listed[0])

    def check_bounds(self) -> None:
        self.check_each("low", _checked_bound)
        self.check_each("high", _checked_bound)

    def each(self, name: str, dimensions: int) -> tuple[Any, ...]:
        """An option, for each dimension."""
        given = getattr(self, name)
        if isinstance(given, tuple) and len(given) != dimensions:
            raise TabrlError(
                f"In {type(self).__name__}, {name} must be one number, or {dimensions}: one for each dimension. "
                f"It has {len(given)}."
            )
        return given if isinstance(given, tuple) else (given,) * dimensions

    def with_bounds(self, box: Box) -> Self:
        """With both bounds for every dimension."""
        bounds = np.array([self.each(name, box.dimensions) for name in ("low", "high")], float)
        bounds = np.where(np.abs(bounds) < UNBOUNDED, bounds, box.bounds)
        if not (known := np.abs(bounds) < UNBOUNDED).all():
            bounds = np.where(known, bounds, self.estimated_bounds(box))
        if (wrong := ~(bounds[0] < bounds[1])).any():
            d = int(np.argmax(wrong))
            raise TabrlError(
                f"In dimension {d}, {type(self).__name__} has low={bounds[0, d]:g} and high={bounds[1, d]:g}. "
                "Give a lower low."
            )
        return replace(self, low=bounds[0], high=bounds[1])  # type: ignore[type-var]

    def estimated_bounds(self, box: Box) -> Floats:
        return box.estimated()

    def bounds(self) -> Floats:
        return np.array([self.low, self.high], float)

    def check_dimensions(self, dimensions: int) -> None:
        if dimensions != len(self.low):
            raise TabrlError(f"This result is for states of {len(self.low)} numbers, and here they have {dimensions}.")

    def options_text(self, *names: str) -> str:
        """Those that are not at their default, as they would follow other arguments."""
        given = [name for name in names if getattr(self, name) != getattr(type(self), name)]
        return "".join(f", {name}={shown(getattr(self, name))}" for name in given)


def shown(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(shown, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else repr(value)


def _checked_bound(name: str, item: object) -> Any:
    return None if item is None or item in (math.inf, -math.inf) else checks.number(name, item)
