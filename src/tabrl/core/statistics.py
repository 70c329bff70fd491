"""Confidence intervals for a mean, and curves with theirs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .text import significant


class Curve(NamedTuple):
    """The mean return at each `x`, with its confidence interval."""

    x: NDArray[Any]
    mean: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def half_width(variance: Any, n: Any, confidence: float = 0.95) -> Any:
    """Half of Student's interval, from the sample variance of `n` values. NaN for fewer than two."""
    from scipy.special import stdtrit

    with np.errstate(invalid="ignore", divide="ignore"):
        return stdtrit(np.where(n > 1, n - 1, np.nan), (1 + confidence) / 2) * np.sqrt(variance / n)


def describe(sample: ArrayLike) -> str:
    """The mean of `sample` as text, with half its 95% interval if there is more than one value."""
    values = np.atleast_1d(np.asarray(sample, float))
    if len(values) == 1 or not np.isfinite(values).all():
        return significant(values.mean(), 6)
    return f"{significant(values.mean(), 6)} ± {significant(half_width(values.var(ddof=1), len(values)), 2)}"


def mean_interval(sample: NDArray[np.float64], confidence: float) -> tuple[float, float, float]:
    """The mean with its low and high ends. Student's interval, stretched on the side to which the sample is skewed.

    A rare large return makes the plain interval too short on that side. Each end is the wider of Student's and of
    Hall's skewness-corrected one (Hall, "On the removal of skewness by transformation", 1992).
    """
    n = len(sample)
    mean = float(sample.mean())
    spread = float(sample.std(ddof=1))
    if spread <= 1e-12 * abs(mean):
        return mean, mean, mean
    half = float(half_width(spread**2, n, confidence))
    scores = (sample - mean) / spread
    skew = float((scores * scores * scores).mean())  # a power is many times slower
    if abs(skew) < 1e-3:
        return mean, mean - half, mean + half
    shifts = 3 / skew * (np.cbrt(1 + skew * (np.array([half, -half]) / spread - skew / (6 * n))) - 1)
    low, high = mean - spread * shifts
    return mean, min(mean - half, float(low)), max(mean + half, float(high))
