"""Whether a log's actions can have been drawn with the probabilities stated for them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import TabrlError
from ..core.layout import Layout
from .categorical import Indices, factorize_pairs, time_periods

FALSE_ALARM_RATE = 1e-4  # of refusing true probabilities
TOLERANCE_FACTOR = 1.02  # fitted probabilities are a little off, which a large log would show
TINY = 1e-12  # so that squared weights stay finite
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
    """Over any rows chosen without a look at their actions, the weights 1{action} / probability average 1.

    They average less if some rows never offer the action, so only an excess is refused.
    """
    action = layout.action[pair]
    width = len(layout.actions)
    weight = 1 / np.maximum(TOLERANCE_FACTOR * (probability + _rounding_error(probability)), TINY)
    groupings: list[tuple[Any, Any, Any, Any, str]] = [
        (np.zeros(len(pair), np.int8), action, np.zeros(width, np.int32), np.arange(width), "")
    ]
    if np.bincount(pair).max() > _critical_z(layout.n_pairs) ** 2:  # fewer steps of a pair can show nothing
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
                f"The log defies {source}: the weights of action {layout.actions[action_of[worst]]!r}{place} average "
                f"{TOLERANCE_FACTOR * mean[worst]:.3g} or more, and should average 1. {advice}"
            )
    # With two actions there is a keener test, which tells this mistake from rounding by trying the cure.
    if width == 2 and _calibration_z(probability, unit) > _critical_z(1):
        for at, name in enumerate(layout.actions):
            if _calibration_z(np.where(action == at, probability, 1 - probability), unit) < 3:
                raise TabrlError(f"The log defies {source}, which seems to be that of {name!r} throughout. {advice}")


def _critical_z(n_tests: int) -> float:
    """The standard deviations that any of so many tests passes with at most `FALSE_ALARM_RATE`."""
    return math.sqrt(2 * math.log(n_tests / FALSE_ALARM_RATE))


def _rounding_error(probability: NDArray[np.float64]) -> float:
    """Half of the last place printed."""
    sample = probability[:1000]
    return next((0.5 / 10**places for places in range(2, 7) if np.array_equal(sample.round(places), sample)), 0.0)


def _mean_weight_test(
    weight: NDArray[np.float64], group: Indices, cell: Indices, group_of: NDArray[Any], unit: Indices | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each cell, an action within a group of rows: its mean weight, and the standard deviations above 1."""
    rows = np.bincount(group, minlength=group_of.max() + 1)[group_of]
    total = np.bincount(cell, weight, len(group_of))
    if unit is None:
        squares = np.bincount(cell, weight * weight, len(group_of))
        products = total
        sizes = rows
    else:
        in_cell, in_group = (factorize_pairs(key, unit)[2] for key in (cell, group))
        size = np.bincount(in_group)[in_group]
        squares = np.bincount(cell, weight * np.bincount(in_cell, weight)[in_cell], len(group_of))
        products = np.bincount(cell, weight * size, len(group_of))
        sizes = np.bincount(group, size, len(rows))[group_of]
    # The variance seen is too small where the other actions are rare, and the one that the probabilities imply is not.
    variance = np.maximum(squares - 2 * products + sizes, squares - products)
    return total / np.maximum(rows, 1), (total - rows) / np.sqrt(np.maximum(variance, 1))


def _calibration_z(probability: NDArray[np.float64], unit: Indices | None) -> float:
    """How surprising it is that the likelier of two actions was taken as often as it was, in standard deviations.

    The variance is widened as in Bernstein's inequality, which holds however rare the other action is.
    """
    size = 1 if unit is None else np.bincount(unit)[unit]
    excess = abs(float((1 - probability) @ (probability - 0.5)))
    variance = (
        np.sum(size * probability * (1 - probability) * (probability - 0.5) ** 2)
        + np.max(size * abs(probability - 0.5)) * excess / 3
    )
    return excess / math.sqrt(max(variance, TINY))
