"""What all pictures share: their axes, their text and their files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import files
from ..core.errors import TabrlError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")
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
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text.replace("$", r"\$")


def say(ax: "Axes", text: str) -> None:
    """In place of a curve that has no points."""
    ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", va="center", color="gray")


def check_picture(path: files.PathLike) -> None:
    """Fail now, not after the work is done, if no picture can be saved at `path`."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise TabrlError(f"Cannot save a picture as {path}. End its name with one of {', '.join(SUFFIXES)}.")
    files.check_writable(path)


def save(ax: "Axes | Figure", path: files.PathLike) -> None:
    """Save the whole figure that `ax` is in. An existing file is replaced only once the new one is whole."""
    check_picture(path)
    with files.replacing(path) as file:
        ax.figure.figure.savefig(file, format=Path(path).suffix[1:].lower())  # type: ignore[union-attr]
