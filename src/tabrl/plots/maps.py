"""Heat maps of tabular values and policies: the map of a grid, and blackjack's strategy card."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

import math
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.bins import as_measurement
from ..core.errors import TabrlError
from ..core.records import as_columns
from .canvas import axes_or_new, literal
from .protocols import TabularValues

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CELLS_WITH_ARROWS = 2500
MAX_CELLS_WITH_NUMBERS = 450
LUMA_WEIGHTS = (0.3, 0.59, 0.11)  # of red, green and blue in perceived brightness
MARK_COLOURS = {"G": "darkgreen", "H": "firebrick"}
DEALER_CARDS = range(1, 11)
HANDS = [(total, 0) for total in range(11, 22)] + [(total, 1) for total in range(12, 22)]


class _Cells(NamedTuple):
    """Where each state is drawn."""

    row: NDArray[np.int64]
    column: NDArray[np.int64]
    shape: tuple[int, int]
    ticks: dict[str, list[Hashable]] | None  # the names and tick labels of the y and x axes; None for a grid


def value_map(values: TabularValues, ax: Axes | None = None, **style: Any) -> Axes:
    """V in colour and in numbers, with the policy. Several runs are averaged.

    A grid has arrows for the likeliest actions, G on its goals and H on its holes. Cells in which nothing was learned
    are grey. Numbers are shown for up to 450 cells.

    Args:
        values: a result or a solution whose states are the cells of a grid, or have two parts.
        ax: where to draw. By default, a new pyplot figure.
        **style: for Matplotlib's `imshow`, as in `cmap="magma"`.

    Returns:
        The Matplotlib axes.

    Raises:
        TabrlError: if the states are not the cells of a grid, and do not have two parts.

    Example:
        tabrl.plots.value_map(tabrl.solve("FrozenLake-v1"))
    """
    n_states = len(values.layout.states)
    cells = _grid_cells(values) if values.grid is not None else _two_part_cells(values)
    v = values.v.reshape(-1, n_states).mean(axis=0)
    policy = values.probabilities.reshape(-1, n_states, len(values.actions)).mean(axis=0)
    shown = ~_unlearned(values, n_states) & np.isfinite(v)
    shown[[state for state, _ in values.endings]] = False

    ax = axes_or_new(ax)
    heatmap = np.ma.masked_all(cells.shape)
    heatmap[cells.row[shown], cells.column[shown]] = v[shown]
    defaults: dict[str, Any] = {} if cells.ticks is None else {"origin": "lower", "aspect": "auto"}
    image = ax.imshow(heatmap, **defaults | style)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.03, 1)), label="value")
    ax.set(xticks=[], yticks=[], facecolor="lightgray")

    has_numbers = heatmap.size <= MAX_CELLS_WITH_NUMBERS
    font_size = float(np.clip(90 / max(cells.shape), 4.5, 10))
    if cells.ticks is not None:
        _label_axes(ax, cells.ticks)
    elif heatmap.size <= MAX_CELLS_WITH_ARROWS:
        likeliest = np.isclose(policy, policy.max(axis=1, keepdims=True)) & shown[:, None]
        _draw_arrows(ax, cells, likeliest, values.grid[2], has_numbers)
        for state, mark in (ending for ending in values.endings if ending[1] in MARK_COLOURS):
            x = cells.column[state]
            y = cells.row[state]
            ax.text(x, y, mark, ha="center", va="center", weight="bold", color=MARK_COLOURS[mark], size=1.4 * font_size)

    largest = np.abs(v[shown]).max(initial=0)
    for state in np.flatnonzero(shown & has_numbers):
        text = _format_value(v[state], largest)
        y = cells.row[state]
        if cells.ticks is None:
            y += 0.3  # below the arrows
        elif len(values.actions) > 1:
            text += "\n" + literal(values.actions[policy[state].argmax()])
        colour = "white" if np.dot(image.to_rgba(v[state])[:3], LUMA_WEIGHTS) < 0.5 else "black"
        ax.text(cells.column[state], y, text, ha="center", va="center", color=colour, size=font_size)
    return ax


def _grid_cells(values: TabularValues) -> _Cells:
    n_rows, n_columns, _ = values.grid
    row, column = np.divmod(np.arange(n_rows * n_columns), n_columns)
    return _Cells(row, column, (n_rows, n_columns), ticks=None)


def _two_part_cells(values: TabularValues) -> _Cells:
    """Place each state by its first part on the y axis, and by its second on the x axis."""
    parts = as_columns(list(values.layout.states), values.state_columns())
    if len(parts) != 2:
        raise TabrlError(
            "A map needs states of two parts, or the cells of a grid. Give an MDP grid=(rows, columns, moves), or for "
            "continuous states use value_surface."
        )
    ticks = {name: sorted(set(labels), key=numbers_first) for name, labels in parts.items()}
    row, column = (_positions(parts[name], ticks[name]) for name in parts)
    return _Cells(row, column, (int(row.max()) + 1, int(column.max()) + 1), ticks)


def _positions(labels: Iterable[Hashable], ticks: list[Hashable]) -> NDArray[np.int64]:
    position = {tick: index for index, tick in enumerate(ticks)}
    return np.array([position[label] for label in labels])


def numbers_first(label: Hashable) -> tuple[bool, float, str]:
    """A sort key that puts numbers and bins first, by value, and then other labels, by their text."""
    with suppress(TypeError, ValueError):
        if not math.isnan(number := as_measurement(label)):
            return False, number, str(label)
    return True, 0.0, str(label)


def _format_value(value: float, largest: float) -> str:
    if largest <= 1:
        return f"{value:.2f}"
    return f"{value:.3g}" if abs(value) < 1000 else f"{value:.0f}"


def _label_axes(ax: Axes, ticks: dict[str, list[Hashable]]) -> None:
    for axis, (name, labels) in zip((ax.yaxis, ax.xaxis), ticks.items(), strict=True):
        stride = 1 + len(labels) // 16
        axis.set_ticks(range(0, len(labels), stride), list(map(literal, labels[::stride])))
        axis.set_label_text(literal(name))


def _draw_arrows(
    ax: Axes, cells: _Cells, likeliest: NDArray[np.bool_], directions: Sequence[tuple[int, int]], has_numbers: bool
) -> None:
    """Draw an arrow for each likeliest action. A single one is centred in its cell, and several fan out from there."""
    state, action = np.nonzero(likeliest)
    single = likeliest.sum(axis=1)[state] == 1
    down, right = np.array(directions)[action].T * np.where(single, 0.6, 0.4) * (0.7 if has_numbers else 1)
    x = cells.column[state] - single * right / 2
    y = cells.row[state] - single * down / 2 - 0.16 * has_numbers
    style: dict[str, Any] = {"color": "white", "edgecolor": "black", "linewidth": 0.4, "width": 0.06, "headwidth": 3.5}
    ax.quiver(x, y, right, down, angles="xy", units="xy", scale=1, headlength=3, headaxislength=2.7, **style)


def _unlearned(values: Any, n_states: int) -> NDArray[np.bool_]:
    """Return the states that no run visited or, for a solution, those whose action values are all 0."""
    if hasattr(values, "visits"):
        return ~values.visits.reshape(len(values), n_states, -1).any(axis=(0, 2))
    return ~values.layout.reduce(np.logical_or, values.pair_values != 0)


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
    rows = np.array(
        [[values.layout.states.find((total, card, soft)) for card in DEALER_CARDS] for total, soft in HANDS]
    )
    if (rows < 0).any() or values.actions != [0, 1]:
        raise TabrlError(
            "A strategy card needs blackjack: states of (total, dealer's card, usable ace), and 2 actions."
        )
    ax = axes_or_new(ax)
    hits = values.probabilities[..., rows, 1].reshape(-1, *rows.shape).mean(axis=0)
    defaults: dict[str, Any] = {"cmap": "coolwarm", "vmin": -0.5, "vmax": 1.5, "aspect": "auto", "origin": "lower"}
    ax.imshow(hits, **defaults | style)
    for (row, column), share in np.ndenumerate(hits):
        ax.text(column, row, "H" if share > 0.5 else "S", ha="center", va="center", fontsize="small")
    ax.axhline(HANDS.index((12, 1)) - 0.5, color="white", linewidth=3)
    ax.set_xticks(range(len(DEALER_CARDS)), ["A", *map(str, DEALER_CARDS[1:])])
    ax.set_yticks(range(len(HANDS)), [f"{'soft' if soft else 'hard'} {total}" for total, soft in HANDS], size="small")
    ax.set(xlabel="dealer's card", title="H: hit, S: stick")
    return ax
