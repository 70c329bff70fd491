"""The vertical range of learning curves. The first episodes are often so bad that they would flatten all the rest."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from ..core.codes import Floats
from .style import SMALLER, font_size

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EARLY = 0.05  # the share of a curve's points that may be left off the scale
FEWEST_POINTS = 10
REACH = 0.75  # how far the scale goes past the later points, as a share of their range or their size
WORTH_CUTTING = 2  # how many times wider the whole range must be


def zoomed_range(curves: Iterable[Floats]) -> tuple[float, float] | None:
    """A range that holds all but the first points of each curve, or None if the whole range serves as well."""
    finite = [points for curve in curves if len(points := curve[np.isfinite(curve)])]
    if not finite:
        return None
    whole = np.concatenate(finite)
    later = np.concatenate([one[int(np.ceil(EARLY * len(one))) * (len(one) >= FEWEST_POINTS) :] for one in finite])
    reach = REACH * max(np.ptp(later), abs(np.median(later)))
    low = max(whole.min(), later.min() - reach)
    high = min(whole.max(), later.max() + reach)
    return (low, high) if 0 < WORTH_CUTTING * (high - low) < np.ptp(whole) else None


def focus_on_learning(ax: Axes) -> None:
    """Narrow the vertical axis, unless the user has fixed it, and say how far the curves go beyond it."""
    curves = [np.asarray(line.get_ydata(), float) for line in ax.lines]
    if not ax.get_autoscaley_on() or ax.get_yscale() != "linear" or not (limits := zoomed_range(curves)):
        return
    low, high = limits
    margin = 0.08 * (high - low)
    ax.set_ylim(low - margin, high + margin, auto=None)
    points = np.ma.masked_invalid(np.concatenate(curves))
    is_below = low - points.min() > points.max() - high
    text = f"off the scale: {f'down to {points.min():,.4g}' if is_below else f'up to {points.max():,.4g}'}"
    note = ax.annotate(
        text,
        (0.98, 0.02 if is_below else 0.98),
        xycoords="axes fraction",
        ha="right",
        va="bottom" if is_below else "top",
        color="dimgray",
        size=SMALLER * font_size(ax),
    )
    ax.callbacks.connect("ylim_changed", lambda ax: note.set_visible(False))  # it may no longer be true
