"""Helpers for all plots: creating axes, escaping text, placing legends and colour bars, and saving."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

import copy
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

from ..core import files
from ..core.errors import TabrlError
from ..core.text import split_math
from .style import SMALLER, TITLE, font_size, set_font_size, styled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_TEXT_LENGTH = 70
MAX_SIDE_LEGEND_LENGTH = 28
MOST_FULL_SIZE_ENTRIES = 13  # in a legend as tall as the usual figure
USUAL_SIZE = (8.0, 4.5)  # inches, in the shape of a slide
LAYOUT: Final = "compressed"  # "constrained" cuts off the labels of axes whose shape is fixed
DOTS_PER_INCH = 150  # of a saved picture, so that it stays sharp on a projector
# By format, the options of `savefig` that mark a picture as one that may be replaced.
_MARKS: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"Software": files.DRAWN}},
    "svg": {"metadata": {"Creator": files.DRAWN}},
    "pdf": {"metadata": {"Creator": files.DRAWN}},
    "jpg": {"pil_kwargs": {"comment": files.DRAWN}},
    "jpeg": {"pil_kwargs": {"comment": files.DRAWN}},
    "webp": {"pil_kwargs": {"xmp": f'<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="{files.DRAWN}"/>'.encode()}},
}


def axes_or_new(ax: Axes | None, size: tuple[float, float] = USUAL_SIZE) -> Axes:
    """`size` is that of a new figure, in inches."""
    from matplotlib.axes import Axes

    if ax is None:
        return styled(new_figure(size).subplots())
    if not isinstance(ax, Axes):
        raise TabrlError(f"ax must be one Matplotlib Axes, or None for a new figure, not {ax!r:.80}.")
    return ax


def new_figure(size: tuple[float, float]) -> Figure:
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout=LAYOUT)


def literal(label: Any) -> str:
    """Escape `label` so that Matplotlib shows it verbatim, and truncate it to leave room for the plot."""
    text = "".join(character if character.isprintable() else " " for character in str(label))
    text = text if len(text) <= MAX_TEXT_LENGTH else text[: MAX_TEXT_LENGTH - 1] + "…"
    # Dollar signs would start a formula, and a legend leaves out what begins with an underscore.
    text = text.replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def tick_text(label: object) -> str:
    return literal(f"{label:.4g}" if isinstance(label, float) else label)


def legend_text(label: Any) -> str:
    """As `literal`, but with the formulas that `label` asks for typeset."""
    from matplotlib.mathtext import MathTextParser

    text = "".join(f"${piece}$" if is_math else literal(piece) for piece, is_math in split_math(str(label)))
    try:
        if text != literal(label):
            MathTextParser("path").parse(text)
    except ValueError:
        warnings.warn(f"Matplotlib cannot typeset the label {label!r}, so it is shown as text.", stacklevel=2)
        return literal(label)
    return text


def set_title(ax: Axes, text: str) -> None:
    ax.set_title(text, size=TITLE * font_size(ax))


def add_legend(ax: Axes) -> None:
    """Put the legend of the lines outside the axes: on the right, or below if its labels are long."""
    handles, labels = ax.get_legend_handles_labels()
    if labels and max(map(len, labels)) <= MAX_SIDE_LEGEND_LENGTH:
        size = SMALLER * font_size(ax) * min(1, MOST_FULL_SIZE_ENTRIES / len(labels))
        ax.legend(fontsize=size, loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, frameon=False)
    else:
        add_key(ax, handles, columns=1, scale=0.75)


def add_key(ax: Axes, handles: list[Any], columns: int = 3, scale: float = SMALLER) -> None:
    """A legend below the label of the horizontal axis."""
    if handles:
        place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 3 / scale}
        ax.legend(handles=handles, ncols=columns, fontsize=scale * font_size(ax), frameon=False, **place)


def add_colour_bar(ax: Axes, colours: Any, label: str, **options: Any) -> Any:
    """As tall as the axes, and of the same width whatever their shape."""
    from matplotlib.transforms import ScaledTranslation, blended_transform_factory

    figure: Any = ax.figure
    inches_from_edge = figure.dpi_scale_trans + ScaledTranslation(1, 0, ax.transAxes)  # type: ignore[arg-type]
    place = ax.inset_axes((0.12, 0, 0.18, 1), transform=blended_transform_factory(inches_from_edge, ax.transAxes))
    bar = figure.colorbar(colours, cax=place, label=label, **options)
    set_font_size(place, font_size(ax))
    return bar


def show_message(ax: Axes, text: str) -> None:
    """Write `text` in the middle of axes that have no data to show."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color="dimgray", size=font_size(ax))


def save(ax: Axes | Figure, path: files.PathLike) -> None:
    """Save a whole figure. It replaces only a picture that this function saved, and only once the new one is whole.

    Args:
        ax: the figure, or any axes in it.
        path: a name that ends in ".png", ".svg", ".pdf", ".jpg" or ".webp".

    Raises:
        TabrlError: if the name has the wrong suffix, its folder cannot be written, or it would replace a file of
            another kind.

    Example:
        tabrl.plots.save(result.plot(), "curve.png")
    """
    import matplotlib

    files.check_suffix(path, files.PICTURE)
    file_format = Path(path).suffix[1:].lower()
    with files.replacing(path) as file:
        figure: Any = ax.figure
        chosen = matplotlib.rcParams["savefig.dpi"]
        dpi = max(DOTS_PER_INCH, figure.figure.dpi) if chosen == "figure" else chosen
        marks = copy.deepcopy(_MARKS[file_format])
        figure.figure.savefig(file, format=file_format, dpi=dpi, bbox_inches="tight", **marks)
