"""Maps of one episode: the path that it took, and the eligibility traces that it left."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

import pkgutil
from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.codes import Floats
from ..core.errors import TabrlError
from .board import Annotation, draw_board, write
from .canvas import add_colour_bar, set_title
from .cells import Cells
from .heatmaps import draw_by_pair, draw_by_state
from .maps import action_position

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

# As "module:function". They are imported on first use, since they stand on the whole engine.
PLAYER = "tabrl.api.playback:play_on_map"
MAPPER = "tabrl.api.playback:map_of"
GOLDEN_ANGLE = 2.39996  # radians: turning by it spreads any number of points evenly
EXPLAINED = {"step", "episode", "state", "action", "entry", "trace"}


class Episode(NamedTuple):
    places: Floats  # (steps + 1, 2): the (x, y) of each state's cell, or NaN for one that has none
    rewards: Floats


def trajectory_map(
    source: Any, policy: Any, ax: Axes | None = None, *, max_steps: int = 200, seed: int | None = None
) -> Axes:
    """The path of one episode, as an arrow for each step, coloured by its time.

    Args:
        source: a task whose states `value_map` can draw.
        policy: "uniform", an array, a dict, a function, a result or a solution. Or a `Log`, whose first episode is
            drawn.
        ax: where to draw. By default, a new pyplot figure.
        max_steps: cuts the episode after this many steps.
        seed: a whole number. By default a fresh one.

    Returns:
        The Matplotlib axes.

    Raises:
        TabrlError: if the task has no map, or the policy does not fit it.

    Example:
        tabrl.plots.trajectory_map("windy_gridworld", tabrl.solve("windy_gridworld", gamma=1))
    """
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap
    from matplotlib.ticker import MaxNLocator

    cells, (episode,) = pkgutil.resolve_name(PLAYER)(source, policy, 1, max_steps, seed)
    ax = draw_board(cells, ax)
    n_steps = len(episode.rewards)
    points = _set_apart(cells, episode.places)
    moves = np.diff(points, axis=0)
    lengths = np.linalg.norm(moves, axis=1, keepdims=True)
    gaps = moves * np.minimum(0.25, 0.2 / np.maximum(lengths, 1e-9))  # so that letters stay clear of the arrows
    colours = ListedColormap(colormaps["plasma"](np.linspace(0, 0.8, 256)))  # its yellow is too faint on white
    style: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "inches", "width": 0.035}
    style |= {"headwidth": 4, "headlength": 4, "headaxislength": 3.6, "cmap": colours, "clim": (1, max(2, n_steps))}
    arrows = ax.quiver(*(points[:-1] + gaps).T, *(moves - 2 * gaps).T, np.arange(1, n_steps + 1), zorder=4, **style)
    add_colour_bar(ax, arrows, "step", ticks=MaxNLocator("auto", integer=True))
    mark_start(ax, points[0])
    set_title(ax, f"{n_steps:,} step{'s' * (n_steps > 1)}, with a return of {episode.rewards.sum():.4g}")
    return ax


def mark_start(ax: Axes, place: Floats) -> None:
    if np.isfinite(place).all():
        write(ax, [Annotation(place[0], place[1], "S", (1, 1, 1), is_bold=True)], (0.8, 0.8), scale=1.3)


def _set_apart(cells: Cells, places: Floats) -> Floats:
    """Move each visit a little within its cell, so that the arrows of repeated steps do not hide one another."""
    if len(cells.state) == 1:  # in a row of states, time runs down the cell
        return places + np.linspace((0, -0.38), (0, 0.38), len(places)) * (1 if cells.is_grid else -1)
    visits: Counter[tuple[float, ...]] = Counter()
    moved = places.copy()
    for t, place in enumerate(map(tuple, places)):
        if earlier := visits[place]:
            moved[t] += 0.25 * np.array([np.cos(earlier * GOLDEN_ANGLE), np.sin(earlier * GOLDEN_ANGLE)])
        visits[place] += 1
    return moved


def trace_map(
    source: Any,
    updates: pandas.DataFrame,
    ax: Axes | None = None,
    *,
    step: int | None = None,
    action: Any = None,
    **style: Any,
) -> Axes:
    """The eligibility traces at one step: the share of that step's TD error which each entry receives.

    Args:
        source: a task whose states `value_map` can draw.
        updates: what `tabrl.explain` gave for that task, and a rule with `lam` and no features.
        ax: where to draw. By default, a new pyplot figure.
        step: one of that table's steps. By default, the last of its first episode.
        action: for traces of state-action pairs: as for `q_map`.
        **style: `cmap`, `vmin` and `vmax`, as for Matplotlib.

    Returns:
        The Matplotlib axes.

    Raises:
        TabrlError: if the task has no map, or the table has no traces of its states at that step.

    Example:
        updates = tabrl.explain("dyna_maze", tabrl.Sarsa(lam=0.9), steps=30, seed=0)
        tabrl.plots.trace_map("dyna_maze", updates)
    """
    if not set(getattr(updates, "columns", ())) >= EXPLAINED or updates["trace"].isna().all():
        raise TabrlError("trace_map takes the table that tabrl.explain gives for a rule with traces, such as lam=0.9.")
    steps = updates["step"]
    step = steps[updates["episode"] == updates["episode"].iloc[0]].max() if step is None else step
    rows = updates[steps == step]
    if rows.empty:
        raise TabrlError(f"The table has no step {step!r}. Its steps go from {steps.min()} to {steps.max()}.")
    layout, cells = pkgutil.resolve_name(MAPPER)(source, updates)
    traces = _traces(layout, rows)
    style = {"cmap": "Blues", "vmin": 0, "vmax": max(1, traces.max())} | style
    if traces.ndim == 2 and action is not None:
        traces = traces[:, action_position(cells, layout.actions, action)]
    if traces.ndim == 2:
        ax = draw_by_pair(cells, ax, traces, "eligibility trace", "", style, np.zeros(traces.shape, bool))
    else:
        ax = draw_by_state(cells, ax, traces, "eligibility trace", "", style)
    set_title(ax, f"Traces at step {step:,}")
    return ax


def _traces(layout: Any, rows: pandas.DataFrame) -> Floats:
    """By state, or by state and action. The step's own entry, which always has a trace, tells which."""
    own = rows.iloc[0]
    entries = rows["entry"].tolist()
    traces: Floats
    if (own["state"], own["action"]) in entries:
        traces = np.zeros((len(layout.states), len(layout.actions)))
        positions = [(layout.states.find(state), layout.actions.find(action)) for state, action in entries]
    else:
        traces = np.zeros(len(layout.states))
        positions = [(layout.states.find(state),) for state in entries]
    if np.min(positions) < 0:
        raise TabrlError(
            f"The table has a trace for {entries[np.min(positions, axis=1).argmin()]!r}, which is not a state of this "
            "task. Give the source that explain was given, and a rule with no features."
        )
    traces[tuple(np.transpose(positions))] = rows["trace"]
    return traces
