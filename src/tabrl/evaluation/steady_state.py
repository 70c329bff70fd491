"""The long-run reward per unit of time, by independent replications with the warm-up deleted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..core.errors import InfiniteValueError
from ..core.statistics import half_width

DECAYED = 0.1  # the share of the start's effect that may be left in the second half of the warm-up
PERIODIC = 0.01  # of the largest rate: how far a part of a cycle may move a deterministic episode's rate
LONG_ENOUGH = 100  # steps in each episode for each episode played, at which a ratio's bias is far below the noise


def rates(episodes: NDArray[Any], lengths: NDArray[np.int64]) -> Floats:
    """Each episode's reward per unit of time after its warm-up, from the buffer of a `RateAccumulator`."""
    totals = episodes["total"]
    times = episodes["time"]
    if not times.any():
        raise InfiniteValueError("No time passes under this policy, so it has no reward per unit of time.")
    if times.all() and lengths.min() >= LONG_ENOUGH * len(lengths):  # episodes may be in different closed classes
        return totals / times
    return _pooled(totals, times)


def trend(episodes: NDArray[Any], largest_rate: float, confidence: float) -> int:
    """1 or -1 if the rate was still rising or falling when the warm-up ended, and 0 if it had settled.

    `largest_rate` is the size of the largest reward, over a step's mean duration.
    """
    windows = [(episodes[f"{name}total"], episodes[f"{name}time"]) for name in ("early_", "middle_", "")]
    if len(episodes) < 2 or not all(times.any() for _, times in windows):
        return 0
    early, middle, late = windows
    late_rates = _pooled(*late)
    changes = late_rates - _pooled(*early)
    change = float(changes.mean())
    noise = half_width(changes.var(ddof=1), len(episodes), confidence)
    if noise <= 1e-12 * largest_rate:
        noise = PERIODIC * largest_rate
    if abs(change) <= noise or (late_rates - _pooled(*middle)).mean() / change < DECAYED:
        return 0
    return 1 if change > 0 else -1


def _pooled(totals: Floats, times: Floats) -> Floats:
    """The ratio of the sums, plus each episode's share of the error in it by the delta method."""
    rate = totals.sum() / times.sum()
    return rate + (totals - rate * times) / times.mean()
