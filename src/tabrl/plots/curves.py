"""Lines with confidence bands: through a run, or across the values of an option."""

import numbers
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import TabrlError
from ..core.statistics import Curve
from .canvas import axes, legend, literal, say
from .drawn import Comparison

if TYPE_CHECKING:
    from matplotlib.axes import Axes

UNITS = {"episodes": "episode", "steps": "step", "passes": "pass"}
FEWEST_POINTS, MOST_POINTS = 25, 1000
NOISE = 0.03  # of a curve's range, that is still easy to read
MOST_LINES = 10  # as many as Matplotlib has colours


def learning_curve(result: Any, ax: Axes | None = None, **style: Any) -> Axes:
    """The return per episode with its 95% band or, where no episode ends, the reward per step.

    Episodes are put in bins as wide as it takes for the trend to show above the noise.

    Args:
        result: of `train` or `predict`.
        ax: where to draw. By default, a new pyplot figure.
        **style: for Matplotlib's line, as in `color="red"` or `label="mine"`.

    Example:
        tabrl.plots.learning_curve(tabrl.train("FrozenLake-v1", tabrl.QLearning(), episodes=5000))
    """
    ax, by_step = axes(ax), result.origin.unit == "steps"
    # One run's band comes from the episodes of each bin, so its bins must be wide.
    coarse = by_step or (len(result) == 1 and result.history.counts.max() > MOST_POINTS)
    curve = result.curve(100 if coarse else MOST_POINTS)
    if (width := _bin_width(curve.mean)) > 1:
        curve = result.curve(len(curve.x) // width)
    filled = ~np.isnan(curve.mean)
    _band(ax, Curve(*(column[filled] for column in curve)), {"label": repr(result.algorithm)} | style)
    measure = "reward per step" if result.never_ends else "return per episode"
    ax.set(xlabel="step" if by_step else "episode", ylabel=measure, title=literal(result.origin.source))
    if not filled.any():
        say(ax, "No episode has finished.")
    if len(ax.get_legend_handles_labels()[1]) > 1 or "label" in style:
        legend(ax)
    return ax


def study_curves(
    study: Comparison, ax: Axes | None = None, settings: Iterable[Any] | None = None, **style: Any
) -> Axes:
    """The measure through the run, with 95% bands. Where noise would hide the trend, checkpoints are averaged in bins.

    Args:
        study: of `sweep`.
        ax: where to draw. By default, a new pyplot figure.
        settings: their labels, algorithms or positions. By default the best ten.
        **style: for Matplotlib's lines.

    Example:
        tabrl.plots.study_curves(study, settings=["alpha=0.1", "alpha=0.5"])
    """
    shown = sorted(study.ranking()[:MOST_LINES]) if settings is None else list(map(study.position, settings))
    ax, curves = axes(ax), list(map(study.curve, shown))
    width = max((_bin_width(curve.mean) for curve in curves), default=1)
    for setting, curve in zip(shown, curves, strict=True):
        _band(ax, _binned(curve, width), {"label": study.labels[setting]} | style)
    return _finish(ax, study, UNITS[study.design.unit], shown)


def _bin_width(mean: Any) -> int:
    """How many points to average, for the noise to be a small share of the range that the trend covers."""
    finite = mean[np.isfinite(mean)]
    if len(finite) < 2 * FEWEST_POINTS:
        return 1
    noise = np.abs(np.diff(finite, 2)).mean() / 2
    reach = np.ptp([part.mean() for part in np.array_split(finite, FEWEST_POINTS)])
    return int(np.clip((noise / (NOISE * reach)) ** 2, 1, len(finite) // FEWEST_POINTS)) if reach else 1


def _binned(curve: Curve, width: int) -> Curve:
    """The band is that of the points, averaged, which cannot be too narrow however they are correlated."""
    starts, known = np.arange(0, len(curve.x), width), np.isfinite(curve.mean)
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

    Example:
        tabrl.plots.sensitivity(study, "alpha")
    """
    lines = study.lines(option)
    if not lines:
        raise TabrlError(
            f"No setting has the option {option!r}. This study varies {', '.join(study.varied) or 'none'}."
        )
    ax, frame = axes(ax), study.to_frame()
    numeric = all(isinstance(getattr(one, option, 0), numbers.Real) for one in study.algorithms)
    for number, (label, settings) in enumerate(lines.items()):
        places = [getattr(study.algorithms[setting], option) for setting in settings]
        order = np.argsort(places) if numeric else np.arange(len(places))
        x = np.array(places if numeric else [literal(place) for place in places])[order]
        curve = Curve(x, *frame[["mean", "low", "high"]].to_numpy()[settings][order].T)
        dashes = ("-", "--", ":", "-.")[number // MOST_LINES % 4]  # past ten lines, the colours repeat
        _band(ax, curve, {"label": label, "marker": ".", "linestyle": dashes} | style)
    return _finish(ax, study, option, study.ranking())


def _band(ax: Axes, curve: Curve, style: dict[str, Any]) -> None:
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D

    style = normalize_kwargs(style, Line2D) | {"label": literal(style["label"])}
    if lonely := np.isfinite(curve.mean).sum() == 1:
        style.setdefault("marker", "o")
    (line,) = ax.plot(curve.x, curve.mean, **style)
    if curve.x.dtype.kind == "i" and ax.get_xscale() == "linear" and curve.x.max(initial=0) >= 10**5:
        ax.ticklabel_format(axis="x", scilimits=(0, 0))  # or long numbers would run together
    band = ax.fill_between(curve.x, curve.low, curve.high, color=line.get_color(), alpha=0.2, linewidth=0)
    if lonely:  # a band of no width cannot be seen
        ax.vlines(curve.x, curve.low, curve.high, color=band.get_facecolor(), linewidth=6)


def _finish(ax: Axes, study: Comparison, x_label: str, drawn: list[int]) -> Axes:
    ax.set(xlabel=x_label, ylabel=literal(study.design.measure), title=literal(study.design.source))
    if drawn:
        if len(ax.lines) <= 2 * MOST_LINES:
            legend(ax)
    else:
        say(ax, "No setting has a score.")
    return ax
