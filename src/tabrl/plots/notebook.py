"""The pictures that a result or a solution shows of itself in a notebook."""

from contextlib import suppress
from functools import partial
from typing import Any

from ..core.errors import TabrlError
from .board import MOST_RULED, figure_size
from .curves import learning_curve
from .embedding import embedded
from .maps import value_map
from .tables import cells_of_table

MOST_EPISODES = 5_000_000  # past which a curve would make the reader wait


def pictures_of(values: Any) -> str:
    return _curve(values) + _map(values)


def _curve(result: Any) -> str:
    """Only where returns show learning. A default learner's are those of exploring, and a given policy's are flat."""
    if not hasattr(result, "history") or result.reports or result.origin.is_prediction or result.origin.from_log:
        return ""
    has_curve = result.never_ends or len(result) < result.history.counts.sum() <= MOST_EPISODES
    return embedded("The learning curve", partial(learning_curve, result)) if has_curve else ""


def _map(values: Any) -> str:
    if len(values.layout.states) > MOST_RULED:
        return ""
    with suppress(TabrlError):  # these states have no map
        return embedded("A map of the values", partial(value_map, values), figure_size(cells_of_table(values)))
    return ""
