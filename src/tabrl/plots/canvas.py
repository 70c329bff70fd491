"""Helpers for all plots: creating axes, escaping text, placing the legend and saving."""

from __future__ import annotations  # so that `inspect.signature` works without importing Matplotlib

import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import files

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_TEXT_LENGTH = 70
MAX_SIDE_LEGEND_LENGTH = 24
# By format, the options of `savefig` that mark a picture as one that may be replaced.
_MARKS: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"Software": files.DRAWN}},
    "svg": {"metadata": {"Creator": files.DRAWN}},
    "pdf": {"metadata": {"Creator": files.DRAWN}},
    "jpg": {"pil_kwargs": {"comment": files.DRAWN}},
    "jpeg": {"pil_kwargs": {"comment": files.DRAWN}},
    "webp": {"pil_kwargs": {"xmp": f'<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="{files.DRAWN}"/>'.encode()}},
}


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def literal(label: Any) -> str:
    """Escape `label` so that Matplotlib shows it verbatim, and truncate it to leave room for the plot."""
    text = "".join(character if character.isprintable() else " " for character in str(label))
    text = text if len(text) <= MAX_TEXT_LENGTH else text[: MAX_TEXT_LENGTH - 1] + "…"
    # Dollar signs would start a formula, and a legend leaves out what begins with an underscore.
    text = text.replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def add_legend(ax: Axes) -> None:
    """Put the legend outside the axes: on the right, or below if its labels are long."""
    labels = ax.get_legend_handles_labels()[1]
    if max(map(len, labels)) <= MAX_SIDE_LEGEND_LENGTH:
        ax.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, frameon=False)
    else:
        ax.legend(fontsize="x-small", loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=5, frameon=False)


def show_message(ax: Axes, text: str) -> None:
    """Write `text` in the middle of axes that have no data to show."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color="gray")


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
    files.check_suffix(path, files.PICTURE)
    file_format = Path(path).suffix[1:].lower()
    with files.replacing(path) as file:
        figure: Any = ax.figure
        figure.figure.savefig(file, format=file_format, bbox_inches="tight", **copy.deepcopy(_MARKS[file_format]))
