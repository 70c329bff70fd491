"""Maps of a table's state values, its action values and its policy."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import TabrlError
from ..core.layout import Labels
from . import tables
from .board import Annotation, colour_cells, draw_board, write
from .canvas import axes_or_new, literal, set_title
from .cells import HARD_HANDS, Cells, is_blackjack
from .heatmaps import draw_by_pair, draw_by_state
from .protocols import TabularValues

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CARD_SIZE = (5.5, 6.5)  # inches


def value_map(values: TabularValues, ax: Axes | None = None, **style: Any) -> Axes:
    """The state values in colour and in numbers, with the policy. Several runs are averaged.

    On a grid, arrows show the best actions, or the likeliest ones of a policy that was given. A cell in which all
    actions tie has none. Terminal states have their letters, walls and cliffs are hatched, and cells that were not
    visited are grey.

    Args:
        values: a result or a solution for a grid, for blackjack, for states of two parts, or for up to 60 states.
        ax: where to draw. By default, a new pyplot figure.
        **style: for Matplotlib's `imshow`, as in `cmap="magma"`.

    Returns:
        The Matplotlib axes.

    Raises:
        TabrlError: if the states are of none of those kinds.

    Example:
        tabrl.plots.value_map(tabrl.solve("FrozenLake-v1"))
    """
    cells = tables.cells_of_table(values)
    v = tables.state_values(values)
    return draw_by_state(cells, ax, v, "value", tables.why_empty(values), style, tables.chosen_actions(values))


def q_map(values: TabularValues, ax: Axes | None = None, *, action: Any = None, **style: Any) -> Axes:
    """The action values in colour and in numbers. Several runs are averaged.

    On a grid, each action has the side of the cell towards which it moves, and the best are in bold.

    Args:
        values: a result or a solution, as for `value_map`.
        ax: where to draw. By default, a new pyplot figure.
        action: one action to show alone, such as "up" or "hit". Cards and states of two parts need one.
        **style: `cmap`, `vmin` and `vmax`, as for Matplotlib.

    Returns:
        The Matplotlib axes.

    Raises:
        TabrlError: as for `value_map`, or if the result has no action values.

    Example:
        tabrl.plots.q_map(tabrl.solve("FrozenLake-v1"))
    """
    cells = tables.cells_of_table(values)
    q = tables.action_values(values)
    empty = tables.why_empty(values) + ", or not a legal action" * (values.layout.n_pairs < q.size)
    if action is None:
        return draw_by_pair(cells, ax, q, "action value", empty, style, tables.chosen_actions(values))
    column = action_position(cells, values.layout.actions, action)
    return draw_by_state(cells, ax, q[:, column], f"value of action {literal(cells.actions[column])}", empty, style)


def action_position(cells: Cells, actions: Labels, action: object) -> int:
    """By its label, or by the word that the picture has for it."""
    for known in (actions, Labels(cells.actions)):
        if (position := known.find(action)) >= 0:
            return position
    raise TabrlError(f"There is no action {action!r}. Actions look like {cells.actions[0]!r}.")


def strategy_card(values: TabularValues, ax: Axes | None = None, **style: Any) -> Axes:
    """Blackjack's policy: hit or stick, for each hand and dealer's card. Of several runs, the commoner choice.

    Args:
        values: a result or a solution for blackjack.
        ax: where to draw. By default, a new pyplot figure.
        **style: for Matplotlib's `imshow`.

    Returns:
        The Matplotlib axes.

    Raises:
        TabrlError: if the task is not blackjack.

    Example:
        tabrl.plots.strategy_card(tabrl.solve("blackjack", gamma=1))
    """
    if not (tables.has_table(values) and is_blackjack(values.layout)):
        raise TabrlError(
            "A strategy card needs blackjack: states of (total, dealer's card, usable ace), and 2 actions."
        )
    cells = tables.cells_of_table(values)
    hits = cells.spread(values.probabilities[..., 1].reshape(-1, len(values.layout.states)).mean(axis=0))
    ax = draw_board(cells, axes_or_new(ax, CARD_SIZE), "not visited" if hits.mask.any() else None)
    image = colour_cells(ax, cells, hits, {"cmap": "coolwarm", "vmin": -0.5, "vmax": 1.5} | style)
    letters = [
        Annotation(column, row, "H" if share > 0.5 else "S", image.to_rgba(share))
        for (row, column), share in np.ma.ndenumerate(hits)
    ]
    write(ax, letters, (0.9, 0.9))
    ax.axhline(len(HARD_HANDS) - 0.5, color="white", linewidth=3, zorder=2.6)
    set_title(ax, "H: hit, S: stick")
    return ax
