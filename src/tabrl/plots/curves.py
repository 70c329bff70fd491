"""Learning curves and sensitivity plots, with confidence bands."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

import numbers
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.statistics import Curve
from .canvas import add_legend, axes_or_new, legend_text, literal, set_title, show_message
from .limits import focus_on_learning, zoomed_range
from .protocols import Comparison
from .style import COLOURS, DASHES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

UNITS = {"episodes": "episode", "steps": "step", "passes": "pass"}
MIN_POINTS = 25
COARSE_POINTS = 100
MAX_POINTS = 1000
EPISODES_A_BIN = 10
TARGET_NOISE = 0.03  # points are averaged until their noise is this share of the curve's range
MAX_LINES = 10


def learning_curve(result: Any, ax: Axes | None = None, **style: Any) -> Axes:
    """The return per episode with its 95% band or, where no episode ends, the reward per step.

    Episodes are put in bins as wide as it takes for the trend to show above the noise. If the first few are so bad
    that they would flatten the rest, they are left off the scale, and a note says how far they reach.

    Args:
        result: of `train` or `predict`.
        ax: where to draw. By default, a new pyplot figure.
        **style: for Matplotlib's line, as in `color="red"` or `label="mine"`.

    Returns:
        The Matplotlib axes.

    Example:
        tabrl.plots.learning_curve(tabrl.train("FrozenLake-v1", tabrl.QLearning(), episodes=5000))
    """
    ax = axes_or_new(ax)
    by_step = result.origin.unit == "steps"
    # One run's band comes from the episodes of each bin, so its bins must be wide.
    coarse = by_step or (len(result) == 1 and result.history.counts.max() > MAX_POINTS)
    points = COARSE_POINTS if coarse else MAX_POINTS
    if by_step and len(result) == 1 and not result.never_ends:
        points = int(np.clip(result.history.counts[0] // EPISODES_A_BIN, MIN_POINTS, points))
    curve = result.curve(points)
    if (width := _bin_width(curve.mean)) > 1:
        curve = result.curve(len(curve.x) // width)
    if not result.never_ends:
        curve = result.history.within_returns(curve)
    filled = ~np.isnan(curve.mean)
    _plot_with_band(ax, Curve(*(column[filled] for column in curve)), {"label": repr(result.algorithm)} | style)
    measure = "reward per step" if result.never_ends else "return per episode"
    ax.set(xlabel="step" if by_step else "episode", ylabel=measure)
    set_title(ax, literal(result.origin.source))
    focus_on_learning(ax)
    if not filled.any():
        show_message(ax, "No episode has finished.")
    if len(ax.get_legend_handles_labels()[1]) > 1 or "label" in style:
        add_legend(ax)
    return ax


def study_curves(study: Comparison, ax: Any = None, settings: Any = None, **style: Any) -> Axes:
    """The measure through the run, with 95% bands. Where noise would hide the trend, checkpoints are averaged in bins.

    Args:
        study: of `sweep`.
        ax: where to draw. By default, a new pyplot figure.
        settings: their labels, algorithms or positions, or one of those. By default the best ten. With no `ax`, they
            may come first.
        **style: for Matplotlib's lines.

    Returns:
        The Matplotlib axes.

    Raises:
        TabrlError: if the study has no such setting.

    Example:
        tabrl.plots.study_curves(study, settings=["alpha=0.1", "alpha=0.5"])
    """
    from matplotlib.axes import Axes

    if not isinstance(ax, Axes | None) and settings is None:  # as in study.plot([0, 1])
        ax, settings = None, ax
    if settings is not None and (isinstance(settings, str) or not isinstance(settings, Iterable)):
        settings = [settings]
    shown = sorted(study.ranking()[:MAX_LINES]) if settings is None else list(map(study.position, settings))
    ax = axes_or_new(ax)
    curves = list(map(study.curve, shown))
    width = max((_bin_width(curve.mean) for curve in curves), default=1)
    for setting, curve in zip(shown, curves, strict=True):
        _plot_with_band(ax, _binned(curve, width), {"label": study.labels[setting]} | style)
    focus_on_learning(ax)
    return _label_study(ax, study, UNITS[study.design.unit], shown)


def _bin_width(mean: Floats) -> int:
    """Return how many points to average so that the noise is small relative to the range of the trend."""
    finite = mean[np.isfinite(mean)]
    if len(finite) < 2 * MIN_POINTS:
        return 1
    finite = np.clip(finite, *zoomed_range([finite]) or (-np.inf, np.inf))  # as the axes will show it
    noise = np.abs(np.diff(finite, 2)).mean() / 2
    trend_range = np.ptp([part.mean() for part in np.array_split(finite, MIN_POINTS)])
    if not trend_range:
        return 1
    return int(np.clip((noise / (TARGET_NOISE * trend_range)) ** 2, 1, len(finite) // MIN_POINTS))


def _binned(curve: Curve, width: int) -> Curve:
    """Average the points in bins. Averaging their bounds too is conservative, however the points are correlated."""
    starts = np.arange(0, len(curve.x), width)
    known = np.isfinite(curve.mean)
    with np.errstate(invalid="ignore"):
        means = (
            np.add.reduceat(np.where(known, y, 0), starts) / np.add.reduceat(known, starts, dtype=int)
            for y in curve[1:]
        )
        return Curve(np.maximum.reduceat(curve.x, starts), *means)


def sensitivity(study: Comparison, option: str, ax: Axes | None = None, **style: Any) -> Axes:
    """The score against one option, with a line for each combination of the others. One that diverged leaves a gap.

    Args:
        study: of `sweep`.
        option: the name of one that the settings vary, such as "alpha".
        ax: where to draw. By default, a new pyplot figure.
        **style: for Matplotlib's lines.

    Returns:
        The Matplotlib axes.

    Raises:
        TabrlError: if no setting has that option.

    Example:
        tabrl.plots.sensitivity(study, "alpha")
    """
    lines = study.lines(option)
    if not lines:
        raise TabrlError(
            f"No setting has the option {option!r}. This study varies {', '.join(study.varied) or 'none'}."
        )
    ax = axes_or_new(ax)
    frame = study.to_frame()
    numeric = all(isinstance(getattr(one, option, 0), numbers.Real) for one in study.algorithms)
    for label, settings in lines.items():
        option_values = [getattr(study.algorithms[setting], option) for setting in settings]
        order = np.argsort(option_values) if numeric else np.arange(len(option_values))
        x = np.array(option_values if numeric else [literal(value) for value in option_values])[order]
        curve = Curve(x, *frame[["mean", "low", "high"]].to_numpy()[settings][order].T)
        _plot_with_band(ax, curve, {"label": label, "marker": "."} | style)
    return _label_study(ax, study, option, study.ranking())


def _plot_with_band(ax: Axes, curve: Curve, style: dict[str, Any]) -> None:
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D

    style = normalize_kwargs(style, Line2D) | {"label": legend_text(style["label"])}
    style.setdefault("linestyle", DASHES[len(ax.lines) // len(COLOURS) % len(DASHES)])
    if is_single_point := np.isfinite(curve.mean).sum() == 1:
        style.setdefault("marker", "o")
    (line,) = ax.plot(curve.x, curve.mean, **style)
    if curve.x.dtype.kind == "i" and ax.get_xscale() == "linear" and curve.x.max(initial=0) >= 10**5:
        ax.ticklabel_format(axis="x", scilimits=(0, 0))  # otherwise long tick labels overlap
    band = ax.fill_between(curve.x, curve.low, curve.high, color=line.get_color(), alpha=0.2, linewidth=0)
    if is_single_point:  # a band of no width cannot be seen
        ax.vlines(curve.x, curve.low, curve.high, color=band.get_facecolor(), linewidth=6)


def _label_study(ax: Axes, study: Comparison, x_label: str, drawn: list[int]) -> Axes:
    ax.set(xlabel=x_label, ylabel=literal(study.design.measure))
    set_title(ax, literal(study.design.source))
    if drawn:
        if len(ax.lines) <= 2 * MAX_LINES:
            add_legend(ax)
    else:
        show_message(ax, "No setting has a score.")
    return ax
