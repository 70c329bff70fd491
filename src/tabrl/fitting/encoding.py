"""Chooses a network's inputs from a sample of states."""

import itertools

import numpy as np

from ..core.codes import Floats
from ..core.network import Encoding

MOST_RAMPS = 96  # of all the numbers together
QUANTILES = np.arange(5) / 5
COUNTS = np.array([0, 1, 2, 4, 8])  # above the least
COMMON_SHARE = 0.05  # of the states, in which a count must be at its least to get those knots
FEW_NUMBERS = 4  # in a state. With more, those knots cost more than they gain.
MOST_DEVIATIONS = 1e4  # of an input from its mean, so that no gradient overflows
MOST_CATEGORIES = 48
EVEN_SHARE = 0.25  # of the mean share, which each value of a category has at least


def encoding_of(numbers: Floats, most_ramps: int = MOST_RAMPS) -> Encoding:
    """Each number is an input as it is, and again as a ramp between each two of its knots."""
    knots = [_knots(values, numbers.shape[1] <= FEW_NUMBERS) for values in numbers.T]
    most = next(n for n in range(MOST_CATEGORIES, 0, -1) if sum(len(one[1:n]) for one in knots) <= most_ramps)
    intervals = []
    for column, of_column in enumerate(knots):
        intervals.append((column, -np.inf, np.inf))
        intervals += [(column, low, high) for low, high in itertools.pairwise(of_column[:most])]
    columns, lows, highs = map(np.array, zip(*intervals, strict=True))
    clipped = np.clip(numbers[:, columns], lows, highs)
    center = clipped.mean(axis=0)
    is_constant = np.ptp(clipped, axis=0) == 0
    scale = np.where(is_constant, np.abs(center) + 1, clipped.std(axis=0))
    reach = MOST_DEVIATIONS * scale
    return Encoding(columns, np.maximum(lows, center - reach), np.minimum(highs, center + reach), center, scale)


def _knots(values: Floats, is_narrow: bool) -> Floats:
    """They end below the greatest value, so that only the number itself gives the slope beyond the sample.

    Quantiles resolve the bulk of a float with a heavy tail. A count that is often at its least, such as a queue's
    length, changes most near there. A category, whose few values are all common, need have no order.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= MOST_CATEGORIES and counts.min() >= EVEN_SHARE * counts.mean():
        knots = distinct
    elif (distinct % 1).any():
        knots = np.unique(np.quantile(values, QUANTILES))
    elif is_narrow and counts[0] >= COMMON_SHARE * len(values):
        knots = distinct[0] + COUNTS
    else:
        knots = distinct[:0]
    return knots[knots < distinct[-1]]
