"""A table's state values as a surface in three dimensions."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.codes import Floats
from ..core.errors import TabrlError
from . import tables
from .canvas import axes_or_new, literal, new_figure, set_title, tick_text
from .cells import Cells, blackjack_cells, is_blackjack
from .protocols import TabularValues
from .style import font_size, set_font_size, styled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PANEL = (5.8, 4.8)  # inches
MOST_TICKS = 5
MOST_FACETS = 60  # along a side
ACES = {1: "Usable ace", 0: "No usable ace"}


def table_surface(values: TabularValues, at: Any, ax: Axes | None) -> Axes:
    """Gives the first panel."""
    cells = tables.cells_of_table(values)
    v = tables.state_values(values)
    if not is_blackjack(values.layout):
        if min(cells.state.shape) < 2:
            raise TabrlError("These states lie in one row, so they make no surface. Draw them with value_map.")
        return _draw(_in_3d(ax), cells, v)
    if at is not None and values.layout.states.find(at) < 0:
        raise TabrlError(f"at must be a state of blackjack, such as (12, 1, 1) for a usable ace, not {at!r}.")
    if at is None and ax is None:
        figure = new_figure((2 * PANEL[0], PANEL[1]))
        pair = figure.subplots(1, 2, subplot_kw={"projection": "3d"}, gridspec_kw={"wspace": 0.15})
        panels = dict(zip(ACES, map(styled, pair), strict=True))
    else:
        panels = {0 if at is None else int(at[2]): _in_3d(ax)}
    for ace, panel in panels.items():
        _draw(panel, blackjack_cells(values.layout.states, [(total, ace) for total in range(12, 22)]), v, (-1, 1))
        set_title(panel, ACES[ace])
    return next(iter(panels.values()))


def _in_3d(ax: Axes | None) -> Any:
    flat: Any = axes_or_new(ax, PANEL)
    if flat.name == "3d":
        return flat
    place = flat.get_subplotspec()
    figure = flat.figure
    solid = (
        figure.add_subplot(place, projection="3d") if place else figure.add_axes(flat.get_position(), projection="3d")
    )
    set_font_size(solid, font_size(flat))
    flat.remove()
    return solid


def _draw(ax: Any, cells: Cells, v: Floats, at_least: tuple[float, ...] = ()) -> Axes:
    """The vertical axis and the colours span the values, and also the numbers in `at_least`."""
    from matplotlib.ticker import MaxNLocator

    heights = cells.spread(v)
    if not heights.count():
        raise TabrlError("None of these states has been visited, so there is no surface to draw. Learn for longer.")
    spanned = [heights.min(), heights.max(), *at_least]
    y, x = np.indices(heights.shape)
    style = {"cmap": "viridis", "vmin": min(spanned), "vmax": max(spanned), "edgecolor": "#333333", "linewidth": 0.3}
    ax.plot_surface(x, y, heights.filled(np.nan), rcount=MOST_FACETS, ccount=MOST_FACETS, **style)
    for axis, side in ((ax.xaxis, cells.across), (ax.yaxis, cells.up)):
        last = len(side.labels) - 1
        least = 1 + last // MOST_TICKS
        shown = range(0, last + 1, least + (last % least != 0 and last % (least + 1) == 0))  # to the end, if it can
        axis.set_ticks(shown, [tick_text(side.labels[at]) for at in shown])
        axis.set_label_text(literal(side.name))
        axis.labelpad = 8
    ax.zaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.zaxis.set_tick_params(pad=6)
    ax.set_zlabel("value", labelpad=12)
    if at_least:
        ax.set_zlim(min(spanned), max(spanned))
    if cells.is_grid:
        ax.invert_yaxis()
    ax.set_facecolor("none")  # or it could cover the label of a neighbour's vertical axis
    ax.view_init(elev=28, azim=-55)
    ax.set_box_aspect((1, 1, 0.6), zoom=0.92)
    return ax
