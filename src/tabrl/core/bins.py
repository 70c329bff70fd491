"""Measurements grouped into bins. A bin's label, such as "[18, 65)", holds its edges, so they go wherever it does."""

import bisect
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import checks
from .errors import TabrlError

_NUMBER = r"-?(?:inf|\d+(?:\.\d+)?(?:e[+-]\d+)?)"
_INTERVAL = re.compile(rf"\[({_NUMBER}), ({_NUMBER})\)")
_GLANCE = 100  # labels at each end, among which a table with bins shows one


def bin_edges(bins: Any, measurements: NDArray[np.float64]) -> list[float]:
    """The edges given, or those of so many bins with equal shares of the measurements."""
    if np.ndim(bins) == 0:
        shares = np.linspace(0, 1, checks.count("bins", bins, 2, 10**6) + 1)[1:-1]
        return sorted({float(f"{edge:.6g}") for edge in np.nanquantile(measurements, shares)})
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


def _name(*interval: float) -> str:
    low, high = (f"{edge:.15g}" if float(f"{edge:.15g}") == edge else repr(float(edge)) for edge in interval)
    return f"[{low}, {high})"


def _parts(label: object) -> tuple[Any, ...]:
    return label if isinstance(label, tuple) else (label,)


def _interval(part: object) -> tuple[float, float] | None:
    found = isinstance(part, str) and _INTERVAL.fullmatch(part)
    return (float(found[1]), float(found[2])) if found else None


def _edges(intervals: Iterable[tuple[float, float]]) -> list[float]:
    return sorted({edge for interval in intervals for edge in interval if math.isfinite(edge)})
