"""What all maps share: the axes of some cells, a grid's walls and terminal states, and numbers in colour."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.grids import CLIFF, WALL
from .canvas import add_colour_bar, add_key, axes_or_new, literal, tick_text
from .cells import Cells
from .style import SMALLER, font_size, text_colour_on

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TICKS = 22
MOST_RULED = 2500  # cells, up to which they have borders, letters and arrows
MOST_NUMBERS = 1000
EMPTY = "#e3e3e3"
BLOCKS: dict[str, dict[str, Any]] = {
    WALL: {"label": "wall", "facecolor": "#4d4d4d", "hatch": "xx", "hatchcolor": "#8c8c8c", "linewidth": 0},
    CLIFF: {"label": "cliff", "facecolor": "#d55e00", "hatch": "//", "hatchcolor": "white", "linewidth": 0},
}
SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5)])


class Annotation(NamedTuple):
    x: float
    y: float
    text: str
    background: Any  # an RGB colour
    is_bold: bool = False


def figure_size(cells: Cells) -> tuple[float, float]:
    """In inches: wide enough for numbers in the cells, and no larger than a slide."""
    rows, columns = cells.state.shape
    if not cells.is_square:
        return float(np.clip(2.5 + 0.8 * columns, 6, 11)), float(np.clip(1.3 + 0.5 * rows, 4, 6.5))
    side = min(1.05, 10 / columns, 5.6 / rows)
    return max(4.5, 1.9 + side * columns), max(2.2, 1.4 + side * rows)


def draw_board(cells: Cells, ax: Axes | None, empty: str | None = None) -> Axes:
    """Labelled axes with the marked cells. `empty` says what grey cells mean, if there will be any."""
    from matplotlib.patches import Patch

    ax = axes_or_new(ax, figure_size(cells))
    rows, columns = cells.state.shape
    for axis, side in ((ax.xaxis, cells.across), (ax.yaxis, cells.up)):
        texts = list(map(tick_text, side.labels))
        most = MOST_TICKS if axis is ax.yaxis else np.clip(50 // (1 + max(map(len, texts))), 4, MOST_TICKS)
        stride = 1 + (len(texts) - 1) // int(most)
        shown = range(0, len(texts), stride) if side.name else range(0)
        axis.set_ticks(shown, [texts[at] for at in shown])
        axis.set_label_text(literal(side.name))
    ax.tick_params(length=0)
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5) if cells.is_grid else (-0.5, rows - 0.5))
    ax.set(aspect="equal" if cells.is_square else "auto", facecolor=EMPTY if empty else "white")
    if cells.state.size <= MOST_RULED:
        ax.set_xticks(np.arange(columns) - 0.5, minor=True)
        ax.set_yticks(np.arange(rows) - 0.5, minor=True)
        ax.tick_params(which="minor", length=0)
        ax.grid(which="minor", color="#b3b3b3", linewidth=0.6)
    key = _draw_marks(ax, cells)
    add_key(ax, key + [Patch(facecolor=EMPTY, edgecolor="gray", label=empty)] * bool(empty))
    return ax


def _draw_marks(ax: Axes, cells: Cells) -> list[Any]:
    """Gives the patches that a key must explain."""
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    key = []
    for mark in dict.fromkeys(mark for _, mark in cells.marks):
        places = cells.places(np.array([cell for cell, other in cells.marks if other == mark]))
        outline = Path.make_compound_path_from_polys(places[:, None] + SQUARE[:4])
        patch = ax.add_artist(PathPatch(outline, **BLOCKS.get(mark, {"facecolor": "white", "linewidth": 0})))
        if mark in BLOCKS:
            key.append(patch)
        elif cells.state.size <= MOST_RULED:
            write(ax, [Annotation(x, y, literal(mark), (1, 1, 1), True) for x, y in places], (0.8, 0.8), scale=1.6)
    return key


def write(ax: Axes, texts: Sequence[Annotation], room: tuple[float, float], scale: float = SMALLER) -> None:
    """Each in a box of `room` cells, and at most `scale` times the size of the axis labels."""
    from .cell_text import CellText

    length = max((len(line) for one in texts for line in one.text.split("\n")), default=1)
    for x, y, text, background, is_bold in texts:
        style = {
            "color": text_colour_on(background),
            "size": scale * font_size(ax),
            "weight": "bold" if is_bold else "normal",
        }
        ax.add_artist(CellText(x, y, text, room, length, **style))


def number_text(value: float, largest: float, digits: int = 3) -> str:
    """Short, for a cell. `largest` is the size of the largest number in the picture."""
    if 0.05 < largest <= 1:
        return f"{value:z.2f}"
    decimals = digits - 1 - int(np.floor(np.log10(max(abs(value), min(1, largest)) or 1)))
    return f"{round(value, max(0, decimals)):z.6g}"


def add_scale(ax: Axes, colours: Any, label: str, style: dict[str, Any]) -> None:
    """A colour bar. A few very low values, such as those of stepping off a cliff, do not take up all of its range."""
    values = np.ma.compressed(colours.get_array())
    extend = "neither"
    if len(values) and not style.keys() & {"vmin", "norm", "clim"}:
        lower, upper = np.percentile(values, [25, 75])
        lowest_usual = values[values >= lower - 3 * (upper - lower)].min()
        if upper > lower and np.ptp(values) > 3 * (values.max() - lowest_usual):
            colours.set_clim(vmin=lowest_usual)
            extend = "min"
    add_colour_bar(ax, colours, label, extend=extend)


def colour_cells(ax: Axes, cells: Cells, numbers: Any, style: dict[str, Any]) -> Any:
    """`numbers` is `(rows, columns)`. Gives the image."""
    placing: dict[str, Any] = {"origin": "upper" if cells.is_grid else "lower", "aspect": ax.get_aspect()}
    placing["interpolation"] = "nearest"
    return ax.imshow(numbers, **placing | style)
