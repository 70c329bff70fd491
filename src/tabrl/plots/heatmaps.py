"""A number for each state, or for each state and action, drawn on a board in colour and as text."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.codes import Floats
from ..core.errors import TabrlError
from .board import MOST_NUMBERS, MOST_RULED, SQUARE, Annotation, add_scale, colour_cells, draw_board, number_text, write
from .canvas import set_title, tick_text
from .cells import LONGEST_ROW, Cells, Side

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ACTIONS = 40  # rows, where each action has one
MOST_TALL_ROWS = 12  # up to which a cell has room for two lines
MOST_INITIALS = 4
MOST_ROOMY_CELLS = 8  # along a side, up to which a sector has room for three digits
COMPASS = {(-1, 0), (0, 1), (1, 0), (0, -1)}


def draw_by_state(
    cells: Cells, ax: Axes | None, numbers: Floats, label: str, empty: str, style: dict[str, Any], chosen: Any = None
) -> Axes:
    """`empty` says what NaN means. `chosen` is a `(states, actions)` mask of the actions to show in each cell."""
    spread = cells.spread(numbers)
    ax = draw_board(cells, ax, _if_any_empty(cells, spread, empty))
    image = colour_cells(ax, cells, spread, style)
    add_scale(ax, image, label, style)
    if spread.size > MOST_RULED:
        return ax
    chosen = np.zeros((*spread.shape, 0), bool) if chosen is None else chosen[cells.state] & ~spread.mask[..., None]
    has_numbers = spread.size <= MOST_NUMBERS // 2
    has_arrows = cells.is_grid and chosen.any()
    if has_arrows:
        _draw_arrows(ax, cells, chosen, has_numbers)
    largest = np.abs(spread.compressed()).max(initial=0)
    captions = _action_captions(ax, cells) if chosen.any() and not cells.is_grid else []
    texts = []
    for row, column in np.argwhere(~spread.mask & has_numbers):
        text = number_text(spread[row, column], largest)
        if captions and chosen[row, column].any():
            text += captions[chosen[row, column].argmax()]
        texts.append(Annotation(column, row + 0.3 * has_arrows, text, image.to_rgba(spread[row, column])))
    write(ax, texts, (0.92, 0.36 if has_arrows else 0.9))
    return ax


def draw_by_pair(
    cells: Cells, ax: Axes | None, numbers: Floats, label: str, empty: str, style: dict[str, Any], bold: Any
) -> Axes:
    """`numbers` and the mask `bold` are `(states, actions)`. On a grid, each action has its side of the cell."""
    from matplotlib.collections import PolyCollection

    if cells.moves is None:
        return draw_by_state(_row_for_each_action(cells), ax, numbers.ravel(), label, empty, style)
    shapes, centres, room = _sectors(cells.moves)
    spread = cells.spread(numbers)
    ax = draw_board(cells, ax, _if_any_empty(cells, spread, empty))
    row, column, action = np.nonzero(~spread.mask)
    places = np.column_stack([column, row])
    shown = spread.compressed()
    outline: dict[str, Any] = {"edgecolor": "#b3b3b3", "linewidth": 0.4 * (cells.state.size <= MOST_RULED)}
    sectors = PolyCollection(places[:, None] + shapes[action], array=shown, **outline | _without_limits(style))
    sectors.set_clim(style.get("vmin"), style.get("vmax"))
    ax.add_collection(sectors, autolim=False)
    ax.grid(which="minor", color="black", linewidth=0.9)  # so that cells stand out from their sectors
    add_scale(ax, sectors, label, style)
    if len(shown) <= MOST_NUMBERS:
        largest = np.abs(shown).max(initial=0)
        is_sparse = np.count_nonzero(shown) < len(shown) / 2  # a field of zeros would hide the other numbers
        digits = 3 if max(cells.state.shape) <= MOST_ROOMY_CELLS else 2
        is_bold = bold[cells.state[row, column], action]
        texts = [
            Annotation(x, y, number_text(number, largest, digits), sectors.to_rgba(number), heavy)
            for (x, y), number, heavy in zip(places + centres[action], shown, is_bold, strict=True)
            if number or not is_sparse
        ]
        write(ax, texts, room)
    return ax


def _action_captions(ax: Axes, cells: Cells) -> list[str]:
    """What follows a cell's number. In low cells, a few words are cut to their initials, which the title explains."""
    names = list(map(tick_text, cells.actions))
    if len(cells.state) <= MOST_TALL_ROWS:
        return [f"\n{name}" for name in names]
    initials = {name[:1].upper(): name for name in names if name.isalpha()}
    if len(initials) < len(names) or len(names) > MOST_INITIALS:
        return [f" {name}" for name in names]
    set_title(ax, ", ".join(f"{initial}: {name}" for initial, name in initials.items()))
    return [f" {initial}" for initial in initials]


def _without_limits(style: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in style.items() if name not in ("vmin", "vmax")}


def _if_any_empty(cells: Cells, spread: Any, empty: str) -> str | None:
    n_marked = len(cells.marks) * spread.size // cells.state.size
    if np.ma.count_masked(spread) == n_marked:
        return None
    return ", or ".join([empty] * bool(empty) + ["no such state"] * bool((cells.state < 0).any()))


def _row_for_each_action(cells: Cells) -> Cells:
    """Its "states" are the pairs of a flattened `(states, actions)`."""
    n_actions = len(cells.actions)
    if len(cells.state) > 1 or n_actions > MOST_ACTIONS:
        raise TabrlError(
            f"All actions fit in one picture only on a grid, or for a row of up to {LONGEST_ROW} states with up to "
            f"{MOST_ACTIONS} actions. Choose one, as in action={cells.actions[0]!r}."
        )
    pairs = cells.state * n_actions + np.arange(n_actions)[:, None]
    return Cells(pairs, cells.across, Side("action", cells.actions), ())


def _sectors(moves: Sequence[Sequence[int]]) -> tuple[Floats, Floats, tuple[float, float]]:
    """Each action's part of a cell: its corners, the place of its number, and the room that the number has."""
    steps = np.sign(moves)[:, ::-1]  # as (x, y)
    if len(np.unique(steps, axis=0)) < len(steps):
        raise TabrlError("Two of this grid's moves go the same way, so they cannot share a cell. Give action=.")
    if not set(map(tuple, steps.tolist())) <= COMPASS:
        return (steps[:, None] + SQUARE) / 3, steps / 3, (0.32, 0.3)
    sideways = steps[:, ::-1]
    triangles = np.stack([0 * steps, steps + sideways, steps - sideways], axis=1) / 2
    return triangles, steps * (0.28, 0.35), (0.42, 0.2)


def _draw_arrows(ax: Axes, cells: Cells, chosen: Any, has_numbers: bool) -> None:
    """A single arrow is centred in its cell, and several fan out from there. A move that stays put is a dot."""
    row, column, action = np.nonzero(chosen)
    single = chosen.sum(axis=2)[row, column] == 1
    down, right = np.sign(np.array(cells.moves))[action].T * np.where(single, 0.6, 0.42) * (0.7 if has_numbers else 1)
    x = column - single * right / 2
    y = row - single * down / 2 - 0.16 * has_numbers
    style: dict[str, Any] = {"color": "white", "edgecolor": "black", "linewidth": 0.5, "width": 0.06, "headwidth": 3.5}
    ax.quiver(x, y, right, down, angles="xy", units="xy", scale=1, headlength=3, headaxislength=2.7, **style)
