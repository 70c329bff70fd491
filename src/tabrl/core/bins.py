"""Measurements grouped into bins. A bin's label, such as "[18, 65)", holds its edges, so they go wherever it does."""

import bisect
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import checks
from .errors import TabrlError

_NUMBER = r"-?(?:inf|\d+(?:\.\d+)?(?:e[+-]\d+)?)"
NO_NUMBER = re.compile(r"n/?a|nan|null|none|missing|unknown|[-.?]", re.IGNORECASE)  # how files say so
_INTERVAL = re.compile(rf"\[({_NUMBER}), ({_NUMBER})\)")
MISSING = "(missing)"  # the label of a part of a state that was left blank
_GLANCE = 100  # labels at each end, among which a table with bins shows one


def bin_edges(bins: Any, measurements: NDArray[np.float64]) -> list[float]:
    """The edges given, or those of so many bins with equal shares of the measurements."""
    if np.ndim(bins) == 0:
        shares = np.linspace(0, 1, checks.count("bins", bins, 2, 10**6) + 1)[1:-1]
        known = measurements[~np.isnan(measurements)]
        # Where many values tie at the bottom, as zeros may, an edge there would put every value in one bin.
        least_edge = known.min(where=known > known.min(), initial=known.max())
        return sorted({float(f"{edge:.6g}") for edge in np.maximum(np.quantile(known, shares), least_edge)})
    edges = [checks.number("Each edge in bins", edge) for edge in bins]
    if not edges or (np.diff(edges) <= 0).any():
        raise TabrlError(f"The edges in bins must rise, and {list(bins)!r} does not.")
    return edges


def bin_names(edges: Iterable[float]) -> list[str]:
    return [_name(*interval) for interval in pairwise([-math.inf, *edges, math.inf])]


@dataclass(frozen=True)
class Bins:
    """For each part of a state that is binned, by its position, the label of each interval that occurs."""

    names: dict[int, dict[tuple[float, float], str]]

    @classmethod
    def of(cls, labels: Sequence[Any]) -> Bins | None:
        ends = {*range(len(labels))[:_GLANCE], *range(len(labels))[-_GLANCE:]}
        if not any(_interval(part) for at in ends for part in _parts(labels[at])):
            return None
        names: dict[int, dict[tuple[float, float], str]] = {}
        for at, part in {found for label in labels for found in enumerate(_parts(label))}:
            if interval := _interval(part):
                names.setdefault(at, {})[interval] = part
        return cls(names)

    @cached_property
    def edges(self) -> dict[int, list[float]]:
        return {at: _edges(intervals) for at, intervals in self.names.items()}

    def label(self, state: object) -> Any:
        """`state` with each measurement replaced by its bin."""
        parts = list(_parts(state))
        for at, edges in self.edges.items():
            with suppress(IndexError, TypeError, ValueError):  # a word, or a bin already
                if not math.isnan(value := float(parts[at])):
                    above = bisect.bisect_right(edges, value)
                    interval = edges[above - 1] if above else -math.inf, edges[above] if edges[above:] else math.inf
                    parts[at] = self.names[at].get(interval) or _name(*interval)
        return tuple(parts) if isinstance(state, tuple) else parts[0]

    def agrees_with(self, other: Bins) -> bool:
        """Whether both can have been cut at the same edges."""
        if self.names.keys() != other.names.keys():
            return False
        merged = ({*intervals, *other.names[at]} for at, intervals in self.names.items())
        return all(intervals <= set(pairwise([-math.inf, *_edges(intervals), math.inf])) for intervals in merged)


class BinnedNumber(float):
    """A raw measurement that also equals the label of its bin, so that a function may compare it with either."""

    __slots__ = ("label",)
    label: str

    def __new__(cls, value: float, label: str = "") -> Self:
        number = super().__new__(cls, value)
        number.label = label
        return number

    def __eq__(self, other: object) -> bool:
        return other == self.label if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = float.__hash__


def is_missing(part: object) -> bool:
    if isinstance(part, str):
        return part == MISSING or not part.strip()
    return part is None or type(part).__name__ in ("NAType", "NaTType") or bool(part != part)


def with_missing_named(state: object) -> Any:
    """`state` with each blank part labelled as a log labels it."""
    parts = tuple(MISSING if is_missing(part) else part for part in _parts(state))
    return parts if isinstance(state, tuple) else parts[0]


def as_measurement(part: Any) -> float:
    """A part of a state as a number: NaN if it is missing, and the lower edge if it is a bin."""
    if interval := _interval(part):
        return interval[0]
    return math.nan if is_missing(part) or (isinstance(part, str) and NO_NUMBER.fullmatch(part)) else float(part)


def number_text(number: float) -> str:
    """Short text that reads back as the same number."""
    return f"{number:.15g}" if float(f"{number:.15g}") == number else repr(float(number))


def _name(*interval: float) -> str:
    low, high = map(number_text, interval)
    return f"[{low}, {high})"


def _parts(label: object) -> tuple[Any, ...]:
    return label if isinstance(label, tuple) else (label,)


def _interval(part: object) -> tuple[float, float] | None:
    found = isinstance(part, str) and _INTERVAL.fullmatch(part)
    return (float(found[1]), float(found[2])) if found else None


def _edges(intervals: Iterable[tuple[float, float]]) -> list[float]:
    return sorted({edge for interval in intervals for edge in interval if math.isfinite(edge)})
