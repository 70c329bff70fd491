"""Whether a log's actions can have been drawn with the probabilities stated for them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import TabrlError
from ..core.layout import Layout
from .categorical import Positions, crossed, stretches

RISK = 1e-4  # of refusing true probabilities
LEEWAY = 1.02  # fitted probabilities are a little off, which a large log would show
SMALLEST = 1e-12  # so that squared weights stay finite
CURE = (
    "Each row must hold the probability of the action taken in it. If the column holds that of one action on every "
    "row, name that action with probability_of=. To go by the log's own counts, give probability=False."
)


def check_probabilities(
    layout: Layout,
    pair: Positions,
    probability: NDArray[np.float64],
    time: Positions | None,
    unit: Positions | None,
    source: str,
    cure: str,
) -> None:
    """Over any rows chosen without a look at their actions, the weights 1{action} / probability average 1.

    They average less if some rows never offer the action, so only an excess is refused.
    """
    action = layout.action[pair]
    width = len(layout.actions)
    weight = 1 / np.maximum(LEEWAY * (probability + _rounding(probability)), SMALLEST)
    groupings: list[tuple[Any, Any, Any, Any, str]] = [
        (np.zeros(len(pair), np.int8), action, np.zeros(width, np.int32), np.arange(width), "")
    ]
    if np.bincount(pair).max() > _threshold(layout.n_pairs) ** 2:  # fewer steps of a pair can show nothing
        groupings.append((layout.state[pair], pair, layout.state, layout.action, " in state {!r}"))
    if time is not None:
        quarter = stretches(time, 4)
        cells = np.arange(4 * width)
        groupings.append((quarter, quarter * width + action, cells // width, cells % width, " in part of its time"))
    for group, cell, group_of, action_of, where in groupings:
        mean, surprise = _excess(weight, group, cell, group_of, unit)
        worst = np.argmax(surprise)
        if surprise[worst] > _threshold(len(surprise)):
            place = where.format(layout.states[min(group_of[worst], len(layout.states) - 1)])
            raise TabrlError(
                f"The log defies {source}: the weights of action {layout.actions[action_of[worst]]!r}{place} average "
                f"{LEEWAY * mean[worst]:.3g} or more, and should average 1. {cure}"
            )
    # With two actions there is a keener test, which tells this mistake from rounding by trying the cure.
    if width == 2 and _imbalance(probability, unit) > _threshold(1):
        for at, name in enumerate(layout.actions):
            if _imbalance(np.where(action == at, probability, 1 - probability), unit) < 3:
                raise TabrlError(f"The log defies {source}, which seems to be that of {name!r} throughout. {cure}")


def _threshold(tests: int) -> float:
    """The standard deviations that any of so many tests passes with at most `RISK`."""
    return math.sqrt(2 * math.log(tests / RISK))


def _rounding(probability: NDArray[np.float64]) -> float:
    """Half of the last place printed."""
    sample = probability[:1000]
    return next((0.5 / 10**places for places in range(2, 7) if np.array_equal(sample.round(places), sample)), 0.0)


def _excess(
    weight: NDArray[np.float64], group: Positions, cell: Positions, group_of: NDArray[Any], unit: Positions | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each cell, an action within a group of rows: its mean weight, and the standard deviations above 1."""
    rows = np.bincount(group, minlength=group_of.max() + 1)[group_of]
    total = np.bincount(cell, weight, len(group_of))
    if unit is None:
        squares = np.bincount(cell, weight * weight, len(group_of))
        products = total
        sizes = rows
    else:
        in_cell, in_group = (crossed(key, unit)[2] for key in (cell, group))
        size = np.bincount(in_group)[in_group]
        squares = np.bincount(cell, weight * np.bincount(in_cell, weight)[in_cell], len(group_of))
        products = np.bincount(cell, weight * size, len(group_of))
        sizes = np.bincount(group, size, len(rows))[group_of]
    # The variance seen is too small where the other actions are rare, and the one that the probabilities imply is not.
    variance = np.maximum(squares - 2 * products + sizes, squares - products)
    return total / np.maximum(rows, 1), (total - rows) / np.sqrt(np.maximum(variance, 1))


def _imbalance(chance: NDArray[np.float64], unit: Positions | None) -> float:
    """How surprising it is that the likelier of two actions was taken as often as it was, in standard deviations.

    The variance is widened as in Bernstein's inequality, which holds however rare the other action is.
    """
    size = 1 if unit is None else np.bincount(unit)[unit]
    excess = abs(float((1 - chance) @ (chance - 0.5)))
    variance = (
        np.sum(size * chance * (1 - chance) * (chance - 0.5) ** 2) + np.max(size * abs(chance - 0.5)) * excess / 3
    )
    return excess / math.sqrt(max(variance, SMALLEST))
