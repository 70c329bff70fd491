"""A picture of any policy over two parts of its state."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

import pkgutil
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.errors import TabrlError
from ..core.records import is_number
from .board import Annotation, write
from .canvas import add_colour_bar, add_key, axes_or_new, literal, tick_text
from .cells import numbers_first
from .style import SMALLER, TITLE, category_colours, font_size

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# As "module:function". It is imported on first use, since finding typical states stands on the whole engine.
SLICER = "tabrl.api.slicing:policy_slice"
BLANK: Any = object()  # in place of an action, where the policy has none
BLANK_COLOUR = "#eeeeee"
FEWEST_SHADES = 4  # of actions that are numbers, from which a scale is clearer than a legend
MOST_TICKS = 16
MOST_NUMBERED = 32  # cells along a side, up to which each has a border and its number
TITLE_WIDTH = 70


class Axis(NamedTuple):
    name: str
    values: list[Any]


class Slice(NamedTuple):
    x: Axis
    y: Axis | None  # None if only one part of the state varies
    held: dict[str, Any]  # the other parts
    actions: list[list[Any]]  # by y, and then by x


def policy_map(
    policy: Any,
    source: Any = None,
    x: str | int | None = None,
    y: str | int | None = None,
    *,
    at: Any = None,
    limits: Mapping[Any, Any] | None = None,
    names: Sequence[str] | None = None,
    part: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The action over two parts of the state, with the others held fixed. It is grey where the policy has none.

    Args:
        policy: a result or a solution of any kind, or a function of the state.
        source: the task or the log, which shows what states are typical and what is legal. A table and tiles need none.
        x: the name or the position of the part across. By default, the first that varies.
        y: the part up. By default, the next that varies, if any does.
        at: a dict with values for other parts, or a whole state. By default each has its median or commonest value.
        limits: a dict that gives `x` or `y` a pair `(low, high)`, or a list of values. By default, those that occur.
        names: one for each part of the state, in place of their own.
        part: for actions of several parts: the position of the one to show.
        ax: where to draw. By default, a new pyplot figure.

    Returns:
        The Matplotlib axes.

    Raises:
        TabrlError: if the policy has no action in these states, or takes more than 20 different ones.

    Example:
        tabrl.plots.policy_map(tabrl.solve("access_control", gamma="average"))
    """
    found: Slice = pkgutil.resolve_name(SLICER)(policy, source, x, y, at, limits, names, part)
    shown = sorted({action for row in found.actions for action in row if action is not BLANK}, key=numbers_first)
    if not shown:
        raise TabrlError("The policy has no action in any of these states. Give other values in at=, or other limits.")
    is_scale = len(shown) >= FEWEST_SHADES and all(map(is_number, shown))
    colours = None if is_scale else _colours(len(shown))
    level = dict(zip(shown, shown if is_scale else range(len(shown)), strict=True))
    levels = np.array([[level.get(action, np.nan) for action in row] for row in found.actions], float)

    ax = axes_or_new(ax, (8, 3 if found.y is None else 5.5))
    edges = [_place(axis, along) for axis, along in ((ax.xaxis, found.x), (ax.yaxis, found.y))]
    has_numbers = max(levels.shape) <= MOST_NUMBERED
    style: dict[str, Any] = {"edgecolors": "white", "linewidth": 0.6} if has_numbers else {"rasterized": True}
    style |= {"cmap": "YlGnBu"} if is_scale else {"cmap": colours, "vmin": -0.5, "vmax": len(shown) - 0.5}
    mesh = ax.pcolormesh(*edges, levels, **style)
    title = "action" if part is None else f"action[{part}]"
    if is_scale:
        _add_scale(ax, mesh, title, shown)
    if is_scale and has_numbers:
        _write_numbers(ax, mesh, edges, levels)
    _add_legend(ax, mesh, title, [] if is_scale else shown, bool(np.isnan(levels).any()))
    _add_titles(ax, found, title)
    ax.set_facecolor(BLANK_COLOUR)
    ax.spines[:].set_visible(False)
    if found.y is None:
        ax.set_box_aspect(0.2)
    return ax


def _colours(n: int) -> Any:
    if n > 20:
        raise TabrlError(
            f"The policy takes {n:,} actions here, and 20 can be told apart. Give part=, or narrower limits."
        )
    return category_colours(n)


def _place(axis: Any, along: Axis | None) -> Any:
    """Labels the axis, and gives the edges of its cells."""
    from matplotlib.ticker import MaxNLocator

    if along is None:
        axis.set_ticks([])
        return np.array([0, 1])
    axis.set_label_text(literal(along.name))
    values = along.values
    if len(values) > MOST_TICKS and all(map(is_number, values)) and np.allclose(np.diff(values), values[1] - values[0]):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=isinstance(values[0], int)))
        return values[0] + (np.arange(len(values) + 1) - 0.5) * (values[1] - values[0])
    stride = 1 + (len(values) - 1) // MOST_TICKS
    axis.set_ticks(range(0, len(values), stride), list(map(tick_text, values[::stride])))
    return np.arange(len(values) + 1) - 0.5


def _add_scale(ax: Axes, mesh: Any, title: str, shown: list[Any]) -> None:
    from matplotlib.ticker import MaxNLocator

    ticks = MaxNLocator("auto", steps=[1, 2, 5, 10], integer=all(action % 1 == 0 for action in shown))
    add_colour_bar(ax, mesh, title, ticks=ticks).outline.set_visible(False)


def _write_numbers(ax: Axes, mesh: Any, edges: list[Any], levels: Any) -> None:
    across, up = ((one[:-1] + one[1:]) / 2 for one in edges)
    numbers = [
        Annotation(across[column], up[row], f"{level:.4g}", mesh.to_rgba(level))
        for (row, column), level in np.ndenumerate(levels)
        if np.isfinite(level)
    ]
    width, height = (0.9 * abs(one[1] - one[0]) for one in edges)
    write(ax, numbers, (width, height))


def _add_legend(ax: Axes, mesh: Any, title: str, actions: list[Any], has_blank: bool) -> None:
    """Beside the picture, or below it if a scale is there."""
    from matplotlib.patches import Patch

    patches = [Patch(color=mesh.to_rgba(at), label=tick_text(action)) for at, action in enumerate(actions)]
    patches += [Patch(color=BLANK_COLOUR, label="no action known")] * has_blank
    if actions:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "alignment": "left"}
        size = SMALLER * font_size(ax)
        ax.legend(handles=patches, title=title, fontsize=size, title_fontsize=size, frameon=False, **place)
    else:
        add_key(ax, patches)


def _add_titles(ax: Axes, found: Slice, title: str) -> None:
    names = " and ".join(literal(axis.name) for axis in (found.x, found.y) if axis is not None)
    held = ", ".join(
        f"{literal(name)}\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{tick_text(x)}" for name, x in found.held.items()
    )
    lines = textwrap.wrap(f"with {held}", TITLE_WIDTH, max_lines=3, placeholder=" …") if held else []
    size = font_size(ax)
    ax.set_title(
        f"The {title} by {names}", loc="left", weight="bold", size=TITLE * size, pad=6 + 1.2 * size * len(lines)
    )
    style: dict[str, Any] = {"va": "bottom", "color": "dimgray", "size": SMALLER * size}
    ax.annotate("\n".join(lines), (0, 1), (0, 5), "axes fraction", "offset points", **style)
