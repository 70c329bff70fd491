"""What a sweep of several sources, discounts or measures gives back."""

from __future__ import annotations  # so that `inspect.signature` works without the imports that only types need

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..core import files
from ..core.errors import TabrlError
from ..core.text import html_text
from .study import Study

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

Key = tuple[str, float | str, str]
PARTS = ("source", "gamma", "measure")


class Studies(Sequence[Study]):
    """A `Study` for each combination of source, γ and measure, all of the same settings on the same seeds.

    Attributes:
        keys: each study's `(source, gamma, measure)`, with the last changing fastest.

    Example:
        studies = tabrl.sweep(["Taxi-v4", "FrozenLake-v1"], settings, gamma=[0.9, 0.99], episodes=500)
        studies.pick(source="Taxi-v4", gamma=0.9).best()
    """

    def __init__(self, keys: list[Key], studies: list[Study]) -> None:
        self.keys = keys
        self._studies = studies

    def __len__(self) -> int:
        return len(self._studies)

    def __getitem__(self, position: Any) -> Any:
        return self._studies[position]

    def pick(self, **wanted: Any) -> Study:
        """The one study with this `source`, `gamma` and `measure`. Give as many of those as it takes.

        Returns:
            A `Study`.

        Raises:
            TabrlError: if no study matches, or several do.
        """
        found = [study for key, study in self._items() if wanted.items() <= dict(zip(PARTS, key, strict=True)).items()]
        if len(found) != 1:
            raise TabrlError(f"{len(found)} studies have {wanted}. Their source, gamma and measure are {self.keys}.")
        return found[0]

    def to_frame(self, confidence: float = 0.95) -> pandas.DataFrame:
        """Each study's table, after the columns `source`, `gamma` and `measure`.

        Returns:
            A pandas `DataFrame`.
        """
        import pandas

        frames = [
            study.to_frame(confidence).assign(**dict(zip(PARTS, key, strict=True))) for key, study in self._items()
        ]
        frame = pandas.concat(frames, ignore_index=True)
        return frame[[*PARTS, *frame.columns.drop(list(PARTS))]]

    def to_latex(self, confidence: float = 0.95) -> str:
        """A table for a paper, with a column for each study, in the style of the booktabs package.

        Returns:
            The table's LaTeX source.
        """
        from .latex import table

        return table(dict(zip(self._titles(), self, strict=True)), confidence)

    def plot(self, settings: Any = None, **style: Any) -> Figure:
        """A figure with each study's curves: those of `settings`, or of its best ten.

        Returns:
            The Matplotlib figure.
        """
        from ..plots.canvas import literal, new_figure, set_title
        from ..plots.style import styled

        figure = new_figure((8, 3.6 * len(self)))
        for ax, title, study in zip(figure.subplots(len(self), squeeze=False).flat, self._titles(), self, strict=True):
            set_title(study.plot(styled(ax), settings, **style), literal(title))
        return figure

    def report(self, path: files.PathLike) -> None:
        """Write one HTML page, with a section for each study.

        Raises:
            TabrlError: if the name has the wrong suffix, its folder cannot be written, or it would replace a file of
                another kind.
        """
        from .report import page

        with files.replacing(path) as file:
            file.write(page(*self).encode(errors="replace"))

    def summary(self) -> str:
        """Each study's, in turn."""
        return "\n\n\n".join(study.summary() for study in self)

    __repr__ = summary

    def _repr_html_(self) -> str:
        titles = (html_text(title, "h4") for title in self._titles())
        return "".join(title + study._repr_html_() for title, study in zip(titles, self, strict=True))

    def _items(self) -> Iterator[tuple[Key, Study]]:
        return zip(self.keys, self, strict=False)

    def _titles(self) -> list[str]:
        varied = [len(set(parts)) > 1 for parts in zip(*self.keys, strict=True)]
        shown = ((source, f"gamma={gamma}", measure) for source, gamma, measure in self.keys[: len(self)])
        return [
            ", ".join(part for part, differs in zip(key, varied, strict=True) if differs) or key[2] for key in shown
        ]
