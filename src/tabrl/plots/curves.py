"""Lines with confidence bands: through a run, or across the values of an option."""

import numbers
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import TabrlError
from ..core.statistics import Curve
from .canvas import axes, literal, say
from .drawn import Comparison

if TYPE_CHECKING:
    from matplotlib.axes import Axes

UNITS = {"episodes": "episode", "steps": "step", "passes": "pass"}
MOST_POINTS = 1000
MOST_LINES = 10  # as many as Matplotlib has colours


def learning_curve(result: Any, ax: "Axes | None" = None, **style: Any) -> "Axes":
    """The return per episode with its 95% band. `style` goes to the line, as in `color="red"` or `label="mine"`."""
    ax, by_step = axes(ax), result.origin.unit == "steps"
    # One run's band comes from the episodes of each bin, so its bins must be wide.
    coarse = by_step or (len(result) == 1 and result.history.counts.max() > MOST_POINTS)
    curve = result.curve(100 if coarse else MOST_POINTS)
    filled = ~np.isnan(curve.mean)
    _band(ax, Curve(*(column[filled] for column in curve)), {"label": repr(result.algorithm)} | style)
    ax.set(xlabel="step" if by_step else "episode", ylabel="return per episode", title=literal(result.origin.source))
    if not filled.any():
        say(ax, "No episode has finished.")
    if len(ax.get_legend_handles_labels()[1]) > 1 or "label" in style:
        ax.legend(fontsize="small")
    return ax


def study_curves(
    study: Comparison, ax: "Axes | None" = None, settings: Iterable[Any] | None = None, **style: Any
) -> "Axes":
    """The measure through the run, with 95% bands: of `settings`, or else of the best ten."""
    shown = sorted(study.ranking()[:MOST_LINES]) if settings is None else list(map(study.position, settings))
    ax = axes(ax)
    for setting in shown:
        _band(ax, study.curve(setting), {"label": study.labels[setting]} | style)
    return _finish(ax, study, UNITS[study.design.unit], shown)


def sensitivity(study: Comparison, option: str, ax: "Axes | None" = None, **style: Any) -> "Axes":
    """The measure against `option`, such as "alpha", with a line for each combination of the other options.

    A setting that has no score, because it diverged, leaves a gap.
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


def _band(ax: "Axes", curve: Curve, style: dict[str, Any]) -> None:
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D

    style = normalize_kwargs(style, Line2D) | {"label": literal(style["label"])}
    if lonely := np.isfinite(curve.mean).sum() == 1:
        style.setdefault("marker", "o")
    (line,) = ax.plot(curve.x, curve.mean, **style)
    band = ax.fill_between(curve.x, curve.low, curve.high, color=line.get_color(), alpha=0.2, linewidth=0)
    if lonely:  # a band of no width cannot be seen
        ax.vlines(curve.x, curve.low, curve.high, color=band.get_facecolor(), linewidth=6)


def _finish(ax: "Axes", study: Comparison, x_label: str, drawn: list[int]) -> "Axes":
    ax.set(xlabel=x_label, ylabel=literal(study.design.measure), title=literal(study.design.source))
    if drawn:
        if len(ax.lines) <= 2 * MOST_LINES:
            ax.legend(fontsize="small", ncols=1 + (len(ax.lines) > MOST_LINES))
    else:
        say(ax, "No setting has a score.")
    return ax
