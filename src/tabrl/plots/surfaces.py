"""The values and the policy over two dimensions of the state."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..core import checks
from ..core.codes import Floats
from ..core.errors import TabrlError
from . import tables
from .canvas import add_colour_bar, add_key, axes_or_new, literal
from .style import category_colours
from .surface_3d import table_surface

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS = 160  # along each side


def value_surface(
    result: Any, dimensions: tuple[int, int] = (0, 1), at: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """The state values over two dimensions. Several runs are averaged.

    A table is drawn as a surface in three dimensions, as the textbook draws blackjack. Continuous states are drawn
    from above, in colour and with contours.

    Args:
        result: of learning with `Tiles` on continuous states. Or a result or a solution for blackjack, Easy21, a grid
            or states of two parts.
        dimensions: for continuous states: the positions in a state of the numbers across and up.
        at: a state that gives the other numbers. By default each is midway between its bounds, and a new figure of
            blackjack has two panels: with a usable ace and without one.
        ax: where to draw. For a table, 3D axes take the place of flat ones.

    Returns:
        The Matplotlib axes.

    Raises:
        TabrlError: if the states are of none of those kinds, or `dimensions` are not two positions in a state.

    Example:
        tabrl.plots.value_surface(tabrl.solve("easy21", gamma=1))
    """
    if tables.has_table(result):
        return table_surface(result, at, ax)
    x, y, columns = _evaluate_slice(result, dimensions, at)
    ax = _slice_axes(ax, dimensions)
    v = result.value_function.state_values(columns).mean(axis=0)
    add_colour_bar(ax, ax.pcolormesh(x, y, v, rasterized=True), "value")
    if np.ptp(v):
        ax.contour(x, y, v, 6, colors="white", linewidths=0.4, alpha=0.6)
    return ax


def policy_regions(
    result: Any, dimensions: tuple[int, int] = (0, 1), at: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """The greedy action over two dimensions. It is grey where all actions tie, as they do where nothing was learned.

    Args:
        result: of `train` with `Tiles` on continuous states. Of several runs, the mean values decide.
        dimensions: as for `value_surface`.
        at: as for `value_surface`.
        ax: where to draw.

    Returns:
        The Matplotlib axes.

    Raises:
        TabrlError: if the states are not continuous, or the result came from `predict`.

    Example:
        tabrl.plots.policy_regions(tabrl.train("CartPole-v1"), (2, 3))
    """
    from matplotlib.patches import Patch

    if hasattr(result, "origin") and result.origin.is_prediction:
        raise TabrlError("This result holds the values of a policy, and not the policy. Draw it with value_surface.")
    x, y, columns = _evaluate_slice(result, dimensions, at)
    ax = _slice_axes(ax, dimensions)
    n = len(result.actions)
    q = columns.mean(axis=0)[..., :n]
    best = np.ma.array(q.argmax(axis=-1), mask=np.ptp(q, axis=-1) == 0)
    mesh = ax.pcolormesh(x, y, best, cmap=category_colours(n), vmin=-0.5, vmax=n - 0.5, rasterized=True)
    ax.set_facecolor("lightgray")
    add_colour_bar(ax, mesh, "action").set_ticks(range(n), labels=list(map(literal, result.actions)))
    add_key(ax, [Patch(color="lightgray", label="all actions tie")] * bool(np.ma.is_masked(best)))
    return ax


def _evaluate_slice(result: Any, dimensions: tuple[int, int], at: ArrayLike | None) -> tuple[Floats, Floats, Floats]:
    """Return the grid's x and y coordinates, and the values on it with shape `(runs, y, x, columns)`."""
    values = getattr(result, "value_function", None)
    if values is None or not hasattr(values, "columns_at"):
        raise TabrlError("This picture needs continuous states, learned with Tiles. Draw any policy with policy_map.")
    low, high = values.bounds()
    chosen = [checks.count("Each of dimensions", d, 0, len(low) - 1) for d in dimensions]
    if len(set(chosen)) != 2 or len(chosen) != 2:
        raise TabrlError(f"dimensions must be two different positions in a state, not {dimensions!r}.")
    x, y = (np.linspace(low[d], high[d], POINTS) for d in chosen)
    middle = np.add(low, high) / 2 if at is None else np.asarray(at, float).ravel()
    values.features.check_dimensions(len(middle))
    points = np.tile(middle, (POINTS**2, 1))
    points[:, chosen] = np.dstack(np.meshgrid(x, y)).reshape(-1, 2)
    return x, y, values.columns_at(points).reshape(len(result), POINTS, POINTS, -1)


def _slice_axes(ax: Axes | None, dimensions: tuple[int, int]) -> Axes:
    ax = axes_or_new(ax, (7, 5))
    ax.set(xlabel=f"dimension {int(dimensions[0])}", ylabel=f"dimension {int(dimensions[1])}")
    return ax
