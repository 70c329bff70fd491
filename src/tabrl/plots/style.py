"""The type sizes and colours of the figures that tabrl makes. Axes that a user hands in keep the user's style."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FONT_SIZE = 13  # points
SMALLER = 0.9  # the size of tick labels and legends, as a share of that
TITLE = 1.1
# Okabe and Ito's palette for readers with colour blindness, without its yellow, which a projector washes out.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
DASHES = ("-", "--", ":", "-.")  # for lines whose colours repeat
LUMA_WEIGHTS = (0.3, 0.59, 0.11)  # of red, green and blue in perceived brightness

STYLE: dict[str, Any] = {
    "font.size": FONT_SIZE,
    "axes.titlesize": TITLE * FONT_SIZE,
    "xtick.labelsize": SMALLER * FONT_SIZE,
    "ytick.labelsize": SMALLER * FONT_SIZE,
    "legend.fontsize": SMALLER * FONT_SIZE,
    "legend.frameon": False,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "figure.constrained_layout.use": True,
}
"""Matplotlib settings that give figures of your own the same look: `matplotlib.style.use(tabrl.plots.STYLE)`."""


def styled[A: Axes](ax: A) -> A:
    """Give new axes tabrl's type size and colours, unless the user has set others in Matplotlib's `rcParams`."""
    from matplotlib import rcParams, rcParamsDefault

    if rcParams["axes.prop_cycle"] == rcParamsDefault["axes.prop_cycle"]:
        ax.set_prop_cycle(color=COLOURS)
    if rcParams["font.size"] == rcParamsDefault["font.size"]:
        set_font_size(ax, FONT_SIZE)
    return ax


def set_font_size(ax: Any, size: float) -> None:
    for axis in (ax.xaxis, ax.yaxis, *([ax.zaxis] if ax.name == "3d" else [])):
        axis.label.set_fontsize(size)
        axis.set_tick_params(labelsize=SMALLER * size)
        axis.get_offset_text().set_fontsize(SMALLER * size)


def font_size(ax: Axes) -> float:
    """That of the axis labels, which all other text in the picture follows."""
    return float(ax.xaxis.label.get_fontsize())


def category_colours(n: int) -> Any:
    """A colour map for `n` actions. Past the palette it is a ramp, in which lightness alone tells neighbours apart."""
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap

    order = [COLOURS[at] for at in (0, 4, 2, 3, 5, 1, 6)]  # blue and orange, for the usual two
    return ListedColormap(order[:n]) if n <= len(order) else colormaps["viridis"].resampled(n)


def text_colour_on(background: Any) -> str:
    """The colour of text that can be read on this RGB colour."""
    return "white" if np.dot(background[:3], LUMA_WEIGHTS) < 0.5 else "black"
