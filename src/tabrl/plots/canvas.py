"""What all pictures share: their axes, their text and their files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import files

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LONGEST_TEXT = 70


def axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def literal(label: Any) -> str:
    """`label` in a form that Matplotlib shows as it is, and short enough to leave room for the picture."""
    text = "".join(character if character.isprintable() else " " for character in str(label))
    text = text if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 1] + "…"
    # Dollar signs would start a formula, and a legend leaves out what begins with an underscore.
    text = text.replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def legend(ax: Axes) -> None:
    """Outside the axes, so that it covers nothing: on the right, or below if its labels are long."""
    labels = ax.get_legend_handles_labels()[1]
    if max(map(len, labels)) <= 24:
        ax.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, frameon=False)
    else:
        ax.legend(fontsize="x-small", loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=5, frameon=False)


def say(ax: Axes, text: str) -> None:
    """In place of a curve that has no points."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color="gray")


def save(ax: Axes | Figure, path: files.PathLike) -> None:
    """Save a whole figure. An existing picture is replaced only once the new one is whole.

    Args:
        ax: the figure, or any axes in it.
        path: a name that ends in ".png", ".svg", ".pdf", ".jpg" or ".webp".

    Example:
        tabrl.plots.save(result.plot(), "curve.png")
    """
    files.check_suffix(path, files.PICTURE)
    with files.replacing(path) as file:
        ax.figure.figure.savefig(file, format=Path(path).suffix[1:].lower(), bbox_inches="tight")  # type: ignore[union-attr]
