"""Tests of whether a log's actions are consistent with their stated propensities (logging probabilities)."""

import math

import numpy as np
from numpy.typing import NDArray

from ..core.errors import TabrlError
from ..core.layout import Layout
from .categorical import Indices, Integers, factorize_pairs, time_periods

FALSE_ALARM_RATE = 1e-4  # the probability of rejecting correct propensities
TOLERANCE_FACTOR = 1.02  # allows for the small errors of fitted propensities, which a large log would detect
TINY = 1e-12  # a floor on divisors, so that squared weights stay finite
ADVICE = (
    "Each row must hold the probability of the action taken in it. If the column holds that of one action on every "
    "row, name that action with probability_of=. To go by the log's own counts, give probability=False."
)


def check_probabilities(
    layout: Layout,
    pair: Indices,
    probability: NDArray[np.float64],
    time: Indices | None,
    unit: Indices | None,
    source: str,
    advice: str,
) -> None:
    """Raise an error if the inverse propensity weights of some action average significantly more than 1.

    The weights 1{action} / probability have mean 1 over any rows chosen independently of their actions. This is tested
    overall, by state and by period. The test is one-sided, since the mean is lower if some rows never offer the action.
    """
    action = layout.action[pair]
    width = len(layout.actions)
    weight = 1 / np.maximum(TOLERANCE_FACTOR * (probability + _rounding_error(probability)), TINY)
    groupings: list[tuple[Integers, Integers, Integers, Integers, str]] = [
        (np.zeros(len(pair), np.int8), action, np.zeros(width, np.int32), np.arange(width), "")
    ]
    if np.bincount(pair).max() > _critical_z(layout.n_pairs) ** 2:  # with fewer steps, the test has no power
        groupings.append((layout.state[pair], pair, layout.state, layout.action, " in state {!r}"))
    if time is not None:
        quarter = time_periods(time, 4)
        cells = np.arange(4 * width)
        groupings.append((quarter, quarter * width + action, cells // width, cells % width, " in part of its time"))
    for group, cell, group_of, action_of, where in groupings:
        mean, z_score = _mean_weight_test(weight, group, cell, group_of, unit)
        worst = np.argmax(z_score)
        if z_score[worst] > _critical_z(len(z_score)):
            place = where.format(layout.states[min(group_of[worst], len(layout.states) - 1)])
            raise TabrlError(
                f"The log is inconsistent with {source}: the inverse propensity weights of action "
                f"{layout.actions[action_of[worst]]!r}{place} average {TOLERANCE_FACTOR * mean[worst]:.3g} or more, "
                f"and should average 1. {advice}"
            )
    # With two actions, a more powerful test detects a column that holds one action's probability on every row. It
    # raises only if reading the column that way fits, which rules out rounding as the cause.
    if width == 2 and calibration_z(probability, unit) > _critical_z(1):
        for name, reading in zip(layout.actions, readings(probability, action)[1:], strict=True):
            if calibration_z(reading, unit) < 3:
                raise TabrlError(
                    f"The log is inconsistent with {source}, which seems to be that of {name!r} throughout. {advice}"
                )


def readings(column: NDArray[np.float64], action: Integers) -> list[NDArray[np.float64]]:
    """Return the probability of the action taken, if `column` holds that, or the first's of two, or the second's."""
    return [column, *(np.where(action == at, column, 1 - column) for at in (0, 1))]


def _critical_z(n_tests: int) -> float:
    """Return a z-score that the largest of `n_tests` exceeds with probability at most `FALSE_ALARM_RATE`."""
    return math.sqrt(2 * math.log(n_tests / FALSE_ALARM_RATE))


def _rounding_error(probability: NDArray[np.float64]) -> float:
    """Return half a unit in the last decimal place of the probabilities, or 0 if they are not rounded."""
    sample = probability[:1000]
    return next((0.5 / 10**places for places in range(2, 7) if np.array_equal(sample.round(places), sample)), 0.0)


def _mean_weight_test(
    weight: NDArray[np.float64], group: Integers, cell: Integers, group_of: Integers, unit: Indices | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the mean weight of each cell (an action within a group of rows), and its z-score against 1."""
    rows = np.bincount(group, minlength=group_of.max() + 1)[group_of]
    total = np.bincount(cell, weight, len(group_of))
    if unit is None:
        squares = np.bincount(cell, weight * weight, len(group_of))
        products = total
        sizes = rows.astype(float)
    else:
        in_cell, in_group = (factorize_pairs(key, unit)[2] for key in (cell, group))
        size = np.bincount(in_group)[in_group]
        squares = np.bincount(cell, weight * np.bincount(in_cell, weight)[in_cell], len(group_of))
        products = np.bincount(cell, weight * size, len(group_of))
        sizes = np.bincount(group, size, len(rows))[group_of]
    # The sample variance is too small where the other actions are rare, so take the larger of it and the variance that
    # the propensities imply.
    variance = np.maximum(squares - 2 * products + sizes, squares - products)
    return total / np.maximum(rows, 1), (total - rows) / np.sqrt(np.maximum(variance, 1))


def calibration_z(probability: NDArray[np.float64], unit: Indices | None) -> float:
    """Return the absolute z-score of how often the likelier of two actions was taken.

    The variance is increased as in Bernstein's inequality, which holds however rare the other action is.
    """
    size = 1 if unit is None else np.bincount(unit)[unit]
    excess = abs(float((1 - probability) @ (probability - 0.5)))
    variance = (
        np.sum(size * probability * (1 - probability) * (probability - 0.5) ** 2)
        + np.max(size * abs(probability - 0.5)) * excess / 3
    )
    return excess / math.sqrt(max(variance, TINY))
