"""What a sweep gives back."""

from __future__ import annotations  # so that `inspect.signature` works without the imports that only types need

import numbers
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..algorithms import Algorithm
from ..core import checks, files
from ..core.errors import TabrlError
from ..core.statistics import Curve, half_width
from ..core.text import aligned, printable, tabulated
from ..results import storage
from . import settings
from .aggregation import Moments, RunStatistics
from .design import Design
from .measures import REGRET, RETURN, REWARD

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

# in a summary
SHOWN = 20
SHOWN_NOTES = 5


class Difference(NamedTuple):
    """The mean difference between two settings on the same seeds, with its confidence interval."""

    mean: float
    low: float
    high: float


class Best(NamedTuple):
    """The setting with the best score. `mean`, `low` and `high` come from runs that had no part in choosing it."""

    label: str
    algorithm: Algorithm
    mean: float
    low: float
    high: float
    runs: range  # the numbers of those runs
    note: str = ""  # why it has no mean, if it has none


class Study:
    """Each setting's score in each run, and its curve. A setting is named by its label, algorithm or position.

    Attributes:
        labels: of the settings.
        algorithms: the settings.
        scores: `(settings, runs)`.
        checkpoints: in the budget's unit.
        kept: the first `keep` runs' own curves: `(settings, keep, checkpoints)`.

    Example:
        print(study.best(), study.difference("alpha=0.5", "alpha=0.1"))
    """

    kind = "study"

    def __init__(self, design: Design, stats: RunStatistics | None = None, seconds: float = 0.0) -> None:
        self.design = design
        self.stats = stats or RunStatistics(design)
        self.seconds = seconds
        self.labels = design.labels
        self.algorithms = design.algorithms
        self.seed = design.seed
        self.gamma = design.gamma
        self.runs = design.runs
        self.checkpoints = np.array(design.checkpoints)
        self.varied = settings.varied_options(design.algorithms)
        self.scores = self.stats.scores[:-1]  # (settings, runs)
        self.kept = self.stats.kept[:-1]  # (settings, keep, checkpoints)

    @property
    def steps(self) -> int:
        """In all, with those of the best setting's fresh runs."""
        return int(self.stats.steps.sum())

    @property
    def complete(self) -> bool:
        if not all(map(self.stats.finished, range(len(self.labels)))):
            return False
        return len(self.labels) == 1 or self.stats.finished(-1) or not self.ranking()

    def position(self, setting: object) -> int:
        if isinstance(setting, numbers.Integral) and int(setting) in range(-len(self.labels), len(self.labels)):
            return int(setting) % len(self.labels)
        for known in (self.labels, self.algorithms):
            if isinstance(setting, str | Algorithm) and setting in known:
                return known.index(setting)  # type: ignore[arg-type]
        raise TabrlError(
            f"There is no setting {setting!r}. Give an algorithm of the study, a position below {len(self.labels)}, "
            f"or a label such as {self.labels[0]!r}."
        )

    def ranking(self) -> list[int]:
        """The positions of the settings that have a score, best first."""
        means = self._intervals()[:-1, 0]
        order = np.argsort(means if self.design.minimize else -means, kind="stable")
        return order[~np.isnan(means[order])].tolist()

    def best(self, confidence: float = 0.95) -> Best:
        """The best setting, measured again on fresh seeds, since the score that won is likely to have been lucky.

        Returns:
            A named tuple with the setting's `label` and `algorithm`, and the `mean`, `low` and `high` of its score.

        Raises:
            TabrlError: if the sweep was stopped early, or no setting has a score.
        """
        if not self.complete:
            raise TabrlError("This study was stopped early, so it has no best setting yet. Let the sweep finish.")
        if not (ranking := self.ranking()):
            raise TabrlError(f"No setting has a score. For {self.labels[0]}: {self._note(0)}")
        row, first = (0, 0) if len(self.labels) == 1 else (-1, self.runs)  # with one setting, nothing was chosen
        mean, low, high = _interval(self._sample(row), confidence)
        runs = range(first, first + self.runs)
        return Best(self.labels[ranking[0]], self.algorithms[ranking[0]], mean, low, high, runs, self._note(row))

    def difference(self, setting: object, other: object, confidence: float = 0.95) -> Difference:
        """`setting` minus `other`. Runs are paired by seed, so the luck that they share drops out of the interval.

        Returns:
            A named tuple of `mean`, `low` and `high`.

        Raises:
            TabrlError: if the study has no such setting.
        """
        mine, theirs = self._sample(self.position(setting)), self._sample(self.position(other))
        n = min(len(mine), len(theirs))
        with np.errstate(invalid="ignore"):
            return Difference(*_interval(mine[:n] - theirs[:n], confidence))

    def differences(self, baseline: object = None, confidence: float = 0.95) -> pandas.DataFrame:
        """Each setting minus `baseline`, which is by default the one with the best score.

        Returns:
            A pandas `DataFrame` with a row for each setting, and the columns `mean`, `low` and `high`.

        Raises:
            TabrlError: if the study has no such setting.
        """
        baseline = [*self.ranking(), 0][0] if baseline is None else baseline
        return self._frame([self.difference(row, baseline, confidence) for row in range(len(self.labels))])

    def to_frame(self, confidence: float = 0.95) -> pandas.DataFrame:
        """A row for each setting: its options, its mean score with an interval, and a note if something went wrong.

        Returns:
            A pandas `DataFrame` with the columns `setting`, `algorithm`, the options, `mean`, `low`, `high`, `runs`,
            `diverged` and `note`.
        """
        notes = [self._note(row) for row in range(len(self.labels))]
        frame = self._frame(self._intervals(confidence)[:-1])
        return frame.assign(runs=self.stats.done[:-1].copy(), diverged=self.stats.diverged[:-1].copy(), note=notes)

    def to_latex(self, confidence: float = 0.95) -> str:
        """A table for a paper, in the style of the booktabs package. The best mean is bold.

        Returns:
            The table's LaTeX source.
        """
        from .latex import table

        return table({f"{self.design.measure}": self}, confidence)

    def curve(self, setting: object, confidence: float = 0.95) -> Curve:
        """The measure at each checkpoint, with its interval over runs.

        Returns:
            A named tuple of the arrays `x`, `mean`, `low` and `high`.

        Raises:
            TabrlError: if the study has no such setting.
        """
        n, total, squares = Moments(*self.stats.moments[self.position(setting)])
        with np.errstate(all="ignore"):
            mean = total / n
            half = half_width(squares / (n - 1), n, _checked(confidence))
            return Curve(self.checkpoints.copy(), mean, mean - half, mean + half)

    def lines(self, option: str) -> dict[str, list[int]]:
        """The positions of the settings that have `option`, grouped by all their other options."""
        groups: dict[str, list[int]] = {}
        if option in settings.chosen_options(self.algorithms):
            for row, name in enumerate(settings.names(self.algorithms, without=option)):
                if hasattr(self.algorithms[row], option):
                    groups.setdefault(name, []).append(row)
        return groups

    def plot(self, ax: Any = None, settings: Any = None, **style: Any) -> Axes:
        """Draw the curves of `settings`, or of the best ten, with their bands.

        With no `ax`, the settings may come first, as in `study.plot([0, 1])`.

        Returns:
            The Matplotlib axes.

        Raises:
            TabrlError: if the study has no such setting.
        """
        from .. import plots

        return plots.study_curves(self, ax, settings, **style)

    def plot_sensitivity(self, option: str, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw the score against `option`, with a line for each combination of the other options.

        Returns:
            The Matplotlib axes.

        Raises:
            TabrlError: if no setting has that option.
        """
        from .. import plots

        return plots.sensitivity(self, option, ax, **style)

    def report(self, path: files.PathLike) -> None:
        """Write one HTML page, with its pictures inside.

        Raises:
            TabrlError: if the name has the wrong suffix, its folder cannot be written, or it would replace a file of
                another kind.
        """
        from .report import page

        with files.replacing(path) as file:
            file.write(page(self).encode(errors="replace"))

    def facts(self) -> dict[str, str]:
        design = self.design
        n_settings = len(self.labels)
        points = len(self.checkpoints)
        when = (
            f"after {self.checkpoints[0]:,} {design.unit}" if points == 1 else f"averaged over {points:,} checkpoints"
        )
        when = when if design.budget else "at the end"
        when = {RETURN: "while learning", REWARD: "while learning", REGRET: "in all"}.get(design.measure, when)
        better = "lower" if design.minimize else "higher"
        noun = "settings" if n_settings > 1 else "setting"
        budget = f", {design.unit}={design.budget}" if design.budget else ""
        facts = {
            "source": f"{design.source}, {design.how}",
            "settings": f"gamma={self.gamma}, seed={self.seed}, runs={self.runs}{budget}",
            "measure": f"{design.measure} {when}; {better} is better",
            "work": f"{n_settings:,} {noun}, {self.steps:,} steps in {self.seconds:.3g} s",
        }
        if diverged := self.stats.diverged[:-1].sum():
            facts["diverged"] = f"{diverged:,} of {n_settings:,} settings"
        if not self.complete:
            facts["stopped"] = "early; the same call goes on from here if it has out"
        elif n_settings > 1 and self.ranking():
            best = self.best()
            facts["best"] = (
                f"{best.label}: {best.note or _in_words(best.mean, best.low, best.high) + ' on fresh seeds'}"
            )
        return facts

    def rows(self, most: int | None = None) -> list[tuple[str, str, str]]:
        """The table in words: a header, and the `most` best settings, best first."""
        ranking, intervals = self.ranking(), self._intervals()
        order = ranking + sorted(set(range(len(self.labels))) - set(ranking))
        rows = [("setting", "mean (95% interval)", "paired difference from the best")]
        for row in order[:most]:
            mean = _in_words(*intervals[row]) or ("diverged" if self.stats.diverged[row] else "no score")
            rows.append((self.labels[row], mean, "" if row == order[0] else _in_words(*self.difference(row, order[0]))))
        if left_out := len(order) - len(order[:most]):
            rows.append((f"… and {left_out:,} more", "", ""))
        return rows

    def notes(self) -> list[str]:
        """What went wrong, setting by setting."""
        return [f"{label}: {note}" for row, label in enumerate(self.labels) if (note := self._note(row))]

    def summary(self) -> str:
        notes = printable("\n".join(self.notes()[:SHOWN_NOTES]))
        return "\n\n".join(filter(None, [tabulated(self.facts()), aligned(self.rows(SHOWN)), notes]))

    __repr__ = summary

    def _repr_html_(self) -> str:
        from .report import for_notebook

        return for_notebook(self, SHOWN, SHOWN_NOTES)

    def save(self, path: files.PathLike) -> None:
        """Write a `.npz` file that `tabrl.load` reads.

        Raises:
            TabrlError: if the name has the wrong suffix, its folder cannot be written, or it would replace a file of
                another kind.
        """
        metadata = self.design.pack() | {
            "notes": [failure or "" for failure in self.stats.failures],
            "seconds": self.seconds,
        }
        storage.write(path, self.kind, metadata, self.stats.arrays)

    @classmethod
    def restore(cls, metadata: dict[str, Any], arrays: storage.Arrays) -> Self:
        design = Design.unpack(metadata)
        return cls(
            design, RunStatistics(design, arrays, [note or None for note in metadata["notes"]]), metadata["seconds"]
        )

    def _sample(self, row: int) -> NDArray[np.float64]:
        return self.stats.scores[row, : self.stats.done[row]]

    def _intervals(self, confidence: float = 0.95) -> NDArray[np.float64]:
        return np.array([_interval(self._sample(row), confidence) for row in range(len(self.labels) + 1)])

    def _note(self, row: int) -> str:
        sample = self._sample(row)
        if lacking := np.count_nonzero(~np.isfinite(sample)):
            what = "finished no episode" if self.design.measure == RETURN else f"have no finite {self.design.measure}"
            return f"{lacking:,} of {len(sample):,} runs {what}."
        return self.stats.failures[row] or (f"Stopped after {len(sample):,} runs." if len(sample) < self.runs else "")

    def _frame(self, intervals: Any) -> pandas.DataFrame:
        import pandas

        columns: dict[str, Any] = {"setting": self.labels, "algorithm": [type(one).__name__ for one in self.algorithms]}
        for option in settings.chosen_options(self.algorithms):
            columns[option] = [getattr(one, option, None) for one in self.algorithms]
        return pandas.DataFrame(columns | dict(zip(Difference._fields, np.transpose(intervals), strict=True)))


def _checked(confidence: float) -> float:
    return checks.number("confidence", confidence, 0, 1, above=True)


def _interval(sample: NDArray[np.float64], confidence: float) -> tuple[float, float, float]:
    n = len(sample)
    with np.errstate(all="ignore"):
        mean = sample.sum() / np.float64(n)
        half = half_width(((sample - mean) ** 2).sum() / np.float64(n - 1), n, _checked(confidence))
        return float(mean), float(mean - half), float(mean + half)


def _in_words(mean: float, low: float, high: float) -> str:
    """With as many digits as the interval can tell apart."""
    if not (np.isfinite(high - low) and high - low > 1e-9 * abs(mean)):
        return "" if np.isnan(mean) else f"{mean:.6g}"
    decimals = 1 - int(np.floor(np.log10((high - low) / 2)))
    form = f".{max(0, decimals)}f" if -6 < decimals < 9 else ".4g"
    return f"{mean:{form}} ({low:{form}} to {high:{form}})"
