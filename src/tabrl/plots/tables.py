"""Reads what the maps show from a result or a solution. Several runs are averaged."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..core.errors import TabrlError
from .cells import Cells, cells_of
from .protocols import TabularValues

TIE = 1e-9  # values that differ by a smaller share of their size are equal


def has_table(values: Any) -> bool:
    if not hasattr(values, "stored_policy"):
        raise TabrlError(f"This picture takes a result or a solution, not a {type(values).__name__}.")
    return len(values.layout.states) > 0


def cells_of_table(values: TabularValues) -> Cells:
    if not has_table(values):
        raise TabrlError(
            "This result lists no states. If they are continuous, draw tiles with value_surface. Draw any policy "
            "with policy_map."
        )
    return cells_of(values.layout, values.grid, values.endings, values.state_columns())


def state_values(values: TabularValues) -> Floats:
    """V, with NaN in a state of which nothing is known."""
    return np.where(_is_known(values), values.v.reshape(-1, len(values.layout.states)).mean(axis=0), np.nan)


def action_values(values: TabularValues) -> Floats:
    """Q as `(states, actions)`, with NaN in a state of which nothing is known."""
    if values.q is None:
        raise TabrlError("This rule learns only state values. Draw them with value_map, or predict with Sarsa.")
    return np.where(_is_known(values)[:, None], _by_run(values.q).mean(axis=0), np.nan)


def why_empty(values: TabularValues) -> str:
    """What it means that a state has no value."""
    if hasattr(values, "visits"):
        return "not visited" if values.grid is not None else "not visited, or terminal"
    return "no finite value" if values.grid is not None else "terminal state"


def chosen_actions(values: Any) -> NDArray[np.bool_]:
    """A `(states, actions)` mask of the likeliest actions. A state has none where all its actions are equally good."""
    shares = _by_run(values.probabilities)
    is_given = values.origin.is_prediction if hasattr(values, "origin") else not values.optimal
    if values.q is not None and not is_given:  # a greedy policy takes the first of several ties, for no reason
        q = _by_run(values.q)
        taken = np.take_along_axis(q, shares.argmax(axis=-1, keepdims=True), axis=-1)
        ties = np.isclose(q, taken, rtol=TIE, atol=0)
        shares = ties / np.maximum(1, ties.sum(axis=-1, keepdims=True))
    mean = shares.mean(axis=0)
    likeliest = np.isclose(mean, mean.max(axis=1, keepdims=True)) & (mean > 0)
    n_legal = values.layout.counts
    all_tie = (likeliest.sum(axis=1) == n_legal) & ((n_legal > 1) | (mean.shape[1] == 1))
    return likeliest & ~all_tie[:, None]


def _by_run(table: Floats) -> Floats:
    return table.reshape(-1, *table.shape[-2:])


def _is_known(values: Any) -> NDArray[np.bool_]:
    """The states that some run visited. A solution knows all but the terminal ones, whose action values are all 0."""
    n_states = len(values.layout.states)
    if hasattr(values, "visits"):
        return values.visits.reshape(len(values), n_states, -1).any(axis=(0, 2))
    if values.grid is not None:  # whose terminal states are marked
        return np.ones(n_states, bool)
    return values.layout.reduce(np.logical_or, values.pair_values != 0)
