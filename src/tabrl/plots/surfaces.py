"""The values and the policy of continuous states, over two of their dimensions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from .canvas import axes, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS = 160  # along each side


def value_surface(result: Any, dimensions: tuple[int, int] = (0, 1), at: Any = None, ax: Axes | None = None) -> Axes:
    """V over two dimensions, in colour and with contours. Several runs are averaged.

    Args:
        result: of learning with `Tiles` on continuous states.
        dimensions: the positions in a state of the numbers across and up.
        at: a state that gives the other numbers. By default each is midway between its bounds.
        ax: where to draw.

    Example:
        tabrl.plots.value_surface(tabrl.train("MountainCar-v0"))
    """
    ax, across, up, columns = _slice(result, dimensions, at, ax)
    v = result.state_values(columns).mean(axis=0)
    ax.figure.colorbar(ax.pcolormesh(across, up, v, rasterized=True), ax=ax, label="value")
    if np.ptp(v):
        ax.contour(across, up, v, 6, colors="white", linewidths=0.4, alpha=0.6)
    return ax


def policy_regions(result: Any, dimensions: tuple[int, int] = (0, 1), at: Any = None, ax: Axes | None = None) -> Axes:
    """The greedy action over two dimensions. It is grey where all actions tie, as they do where nothing was learned.

    Args:
        result: of `train` with `Tiles` on continuous states. Of several runs, the mean values decide.
        dimensions: as for `value_surface`.
        at: as for `value_surface`.
        ax: where to draw.

    Example:
        tabrl.plots.policy_regions(tabrl.train("CartPole-v1"), (2, 3))
    """
    from matplotlib import colormaps

    if result.target is not None:
        raise TabrlError("This result holds the values of a policy, and not the policy. Draw it with value_surface.")
    ax, across, up, columns = _slice(result, dimensions, at, ax)
    q, n = columns.mean(axis=0), len(result.actions)
    best = np.ma.array(q.argmax(axis=-1), mask=np.ptp(q, axis=-1) == 0)
    mesh = ax.pcolormesh(
        across, up, best, cmap=colormaps["RdYlBu"].resampled(n), vmin=-0.5, vmax=n - 0.5, rasterized=True
    )
    ax.set_facecolor("lightgray")
    ax.figure.colorbar(mesh, ax=ax, label="action").set_ticks(range(n), labels=list(map(literal, result.actions)))
    return ax


def _slice(result: Any, dimensions: Any, at: Any, ax: Axes | None) -> tuple[Axes, Any, Any, Any]:
    """The axes, the points along each, and the values there: `(runs, up, across, columns)`."""
    if not hasattr(result, "values_at"):
        raise TabrlError("These states are not continuous. Draw them with value_map.")
    low, high = result.algorithm.tiles.low, result.algorithm.tiles.high
    chosen = [checks.count("Each of dimensions", d, 0, len(low) - 1) for d in dimensions]
    if len(set(chosen)) != 2 or len(chosen) != 2:
        raise TabrlError(f"dimensions must be two different positions in a state, not {dimensions!r}.")
    across, up = (np.linspace(low[d], high[d], POINTS) for d in chosen)
    middle = np.add(low, high) / 2 if at is None else np.asarray(at, float).ravel()
    result.check_dimensions(len(middle))
    points = np.tile(middle, (POINTS**2, 1))
    points[:, chosen] = np.dstack(np.meshgrid(across, up)).reshape(-1, 2)
    ax = axes(ax)
    ax.set(xlabel=f"dimension {chosen[0]}", ylabel=f"dimension {chosen[1]}")
    return ax, across, up, result.values_at(points).reshape(len(result), POINTS, POINTS, -1)
