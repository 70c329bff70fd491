"""What all pictures share: their axes, their text and their files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import files

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LONGEST_TEXT = 70


def axes(ax: "Axes | None") -> "Axes":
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


def say(ax: "Axes", text: str) -> None:
    """In place of a curve that has no points."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color="gray")


def save(ax: "Axes | Figure", path: files.PathLike) -> None:
    """Save the whole figure that `ax` is in. An existing file is replaced only once the new one is whole."""
    files.check_suffix(path, files.PICTURE)
    with files.replacing(path) as file:
        ax.figure.figure.savefig(file, format=Path(path).suffix[1:].lower())  # type: ignore[union-attr]
