"""What learning gives back."""

import copy
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import algorithms
from ..core import checks, files
from ..core.codes import EPISODE
from ..core.layout import Layout
from ..core.statistics import Curve, describe
from . import checkpoint as checkpoints
from . import storage
from .checkpoint import Checkpoint
from .history import History, reward_curve
from .labels import pack_layout, unpack_layout
from .values import Values, read_only
from .verdict import Verdict, in_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Origin:
    """How a result came about."""

    source: str
    how: str
    algorithm: Any
    gamma: float | str
    seed: int
    runs: int | None = None
    first_run: int = 0
    unit: str = "steps"  # of the budget: "steps", "episodes" or "passes"
    span: tuple[int, str] | None = None  # the steps or episodes over which open schedules were stretched
    max_steps: int | None = None
    seconds: float = 0.0
    from_log: bool = False
    identity: str = ""  # of the task and the policies, which a resumed run must share
    grid: Any = None
    sketch: str = ""  # by which a log that overlaps the one learned from is recognised
    notes: dict[str, str] = field(default_factory=dict)  # more lines for the summary
    found: bool = False  # whether it lists only the states that were reached
    horizon: int | None = None
    endings: Any = ()
    timed: bool = False  # whether steps differed in their durations
    parts: list[str] | None = None  # the names of a state's columns


class Result(Values):
    """What `train` and `predict` give back. With `runs=n`, arrays lead with n, and `result[i]` is run i.

    Attributes:
        v: each state's value.
        weights: with `features`: `(features, actions)`, or `(features,)` for V.
        gain: with `gamma="average"`: the reward per step.
        steps: how many were taken.
        truncations: how many episodes were cut.
        converged: whether a default learner met its aim. Like the next two, None for other rules.
        gap: its estimate of the shortfall from the best policy, in units of value.
        estimate: an `Estimate` of its policy's value, from fresh episodes or a known table.
        algorithm: as it was run, with nothing left open.
        gamma: the discount.
        seed: which repeats the run.
        runs: how many, or None for one with no axis.
        seconds: the time that learning took.
        origin: how it came about: `.source`, `.how`, `.horizon` and `.max_steps`.

    Example:
        result = tabrl.train("Taxi-v4")
        print(result.action(328), result.value(328), result.estimate)
    """

    kind = "result"
    verdicts: Sequence[Verdict] = ()  # of each run of the default learner
    converged: Any = None  # whether the default learner met its tolerance. Like the next two, None for other rules.
    gap: Any = None  # its estimate of the shortfall from the best policy, in units of value
    estimate: Any = None  # an `Estimate` of the policy's value, from fresh episodes or from a known table

    def __init__(
        self,
        layout: Layout,
        origin: Origin,
        arrays: storage.Arrays,
        history: History,
        target: NDArray[np.float64] | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        # `arrays` has a leading axis of runs on each of `v`, `visits`, `steps` and `truncations`, and where they
        # apply on `q` and `gain`. `q` and `visits` have one item per pair. `target` is the policy that was predicted,
        # per pair, and `checkpoint` is what a resumed run starts from.
        self.layout, self.origin, self.arrays, self.history = layout, origin, arrays, history
        self.target, self.checkpoint = target, checkpoint or {}
        self.algorithm, self.gamma, self.seed, self.runs = origin.algorithm, origin.gamma, origin.seed, origin.runs
        self.seconds, self.grid, self.missing = origin.seconds, origin.grid, np.nan if origin.from_log else -np.inf
        self.pair_values, self.pair_visits, self.v = self._shaped("q"), self._shaped("visits"), self._shaped("v")
        self.endings = origin.endings
        self.weights = self._shaped("weights")
        self.steps, self.truncations, self.gain = (
            self._shaped("steps"),
            self._shaped("truncations"),
            self._shaped("gain"),
        )

    def judged_by(self, verdicts: Sequence[Verdict]) -> Self:
        if verdicts:
            converged, gaps = [not verdict.doubt for verdict in verdicts], [verdict.gap for verdict in verdicts]
            self.verdicts, estimates = verdicts, [verdict.estimate for verdict in verdicts]
            of_runs = np.array(converged), np.array(gaps), estimates
            self.converged, self.gap, self.estimate = of_runs if self.runs else (converged[0], gaps[0], estimates[0])
        return self

    def _shaped(self, name: str) -> Any:
        array = self.arrays.get(name)
        if array is None or self.runs is not None:
            return array
        return array[0] if array.ndim > 1 else array[0].item()

    @cached_property
    def visits(self) -> NDArray[np.int64]:
        """How often each entry was learned from: the shape of `q`, or of `v` if only V was learned."""
        return self.pair_visits if self.pair_values is None else read_only(self.layout.dense(self.pair_visits, 0))

    @cached_property
    def returns(self) -> NDArray[np.float64]:
        """Each finished episode's undiscounted return. NaN after a run's last episode."""
        return read_only(self.history.padded("total")[0 if self.runs is None else slice(None)])

    @cached_property
    def lengths(self) -> NDArray[np.float64]:
        return read_only(self.history.padded("length")[0 if self.runs is None else slice(None)])

    @property
    def episodes(self) -> Any:
        """How many episodes each run finished."""
        return int(self.history.counts[0]) if self.runs is None else read_only(self.history.counts)

    def _knows(self, row: int) -> Any:
        start, stop = self.layout.indptr[row : row + 2]
        return self.target is not None or self.pair_visits[..., start:stop].any(axis=-1)

    def chosen_pairs(self) -> NDArray[np.int64]:
        ranked = self.pair_values if self.target is None else self.target
        return np.broadcast_to(self.layout.best_pair(ranked), self.v.shape)  # type: ignore[arg-type]

    def probability_of_pairs(self) -> NDArray[np.float64]:
        if self.target is not None:
            return np.broadcast_to(self.target, (*self.v.shape[:-1], len(self.target)))
        return (self._chosen[..., self.layout.state] == np.arange(self.layout.n_pairs)).astype(float)

    def _columns(self) -> dict[str, NDArray[Any]]:
        return super()._columns() | {"visits": self.pair_visits}

    def _acted(self) -> tuple[NDArray[np.bool_], dict[str, NDArray[Any]]]:
        visits = self.pair_visits if self.pair_values is None else self.layout.reduce(np.add, self.pair_visits)
        return visits > 0, {"visits": visits}

    def part_names(self) -> list[str] | None:
        return self.origin.parts

    def __len__(self) -> int:
        return self.runs or 1

    def __getitem__(self, run: int) -> Result:
        run = range(len(self))[operator.index(run)]
        if self.runs is None:
            return copy.copy(self)
        one = slice(run, run + 1)
        share = self.steps[run] / max(1, self.steps.sum())
        origin = replace(self.origin, runs=None, first_run=self.origin.first_run + run, seconds=self.seconds * share)
        arrays = {name: array[one] for name, array in self.arrays.items()}
        layout, target, checkpoint = self.layout, self.target, checkpoints.of_run(self.checkpoint, run)
        if origin.found:  # leave out the states that only other runs reached
            rows = checkpoint[checkpoints.ROWS]
            states = np.bincount(rows[rows >= 0], minlength=len(layout.states)) > 0
            pairs, layout = states[layout.state], layout.of_states(states)
            checkpoint[checkpoints.ROWS] = np.append(np.cumsum(states) - 1, -1)[rows].astype(np.int32)
            kept = {"q": pairs, "v": states, "visits": pairs if "q" in arrays else states}
            arrays |= {name: arrays[name][:, kept[name]] for name in kept.keys() & arrays.keys()}
            target = None if target is None else target[pairs]
        result = type(self)(layout, origin, arrays, self.history.of_run(run), target, checkpoint)
        return result.judged_by(self.verdicts[one])

    @property
    def never_ends(self) -> bool:
        return "earnings" in self.arrays

    def curve(self, points: int | None = None, confidence: float = 0.95) -> Curve:
        """The mean return and its interval, by episode, or in 100 bins of steps if the budget was steps.

        `points` sets the number of bins. The interval is over runs, or for one run over the episodes of each bin.
        Where no episode ends, it is the reward per step, and one run has no interval.
        """
        checks.number("confidence", confidence, 0, 1, above=True)
        if self.never_ends:
            return reward_curve(
                self.arrays["earnings"], 100 if points is None else checks.count("points", points), confidence
            )
        by_step = self.origin.unit == "steps"
        span = max(1, int((self.arrays["steps"] if by_step else self.history.counts).max()))
        if by_step and "returns" in self.origin.notes:  # only the first episodes were logged
            span = max(1, int(np.nansum(self.lengths, axis=-1).max()))
        points = (100 if by_step else span) if points is None else checks.count("points", points)
        return self.history.curve(span, by_step, min(points, span), confidence)

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw the learning curve with its band."""
        from .. import plots

        return plots.learning_curve(self, ax, **style)

    def facts(self) -> dict[str, str]:
        origin, steps, episodes = self.origin, int(self.arrays["steps"].sum()), int(self.history.counts.sum())
        size = f"{self._extent()}, {len(self.layout.actions):,} actions"
        work = f"{steps:,} steps, {episodes:,} episodes ({self.arrays['truncations'].sum():,} truncated)"
        settings = {"gamma": self.gamma, "horizon": origin.horizon, "seed": self.seed, "runs": self.runs}
        facts = {
            "source": f"{origin.source} ({size}), {origin.how}",
            "algorithm": repr(self.algorithm),
            "settings": ", ".join(f"{name}={value}" for name, value in settings.items() if value is not None),
            "work": work + " in all" * (len(self) > 1),
        }
        if self.seconds:
            facts["speed"] = f"{steps / self.seconds:,.0f} steps/s, for {self.seconds:.3g} s"
        if episodes and not self.verdicts:
            ends = np.cumsum(self.history.counts)
            pairs = zip(ends, self.history.counts, strict=True)
            late = [self.history.episodes["total"][end - (count + 9) // 10 : end] for end, count in pairs if count]
            sample = late[0] if len(late) == 1 else [returns.mean() for returns in late]
            facts["return"] = f"{describe(sample)} per episode in the last tenth, while learning"
        if self.never_ends:
            steps_at, earned = np.pad(self.arrays["earnings"], ((0, 0), (1, 0), (0, 0))).T
            tenth = -1 - (len(earned) + 8) // 10
            rates = (earned[-1] - earned[tenth]) / np.maximum(1, steps_at[-1] - steps_at[tenth])
            facts["reward"] = f"{describe(rates)} per step in the last tenth, while learning"
        if self.gain is not None:
            facts["gain"] = f"{describe(self.gain)} per {'unit of time' if origin.timed else 'step'}"
        return facts | origin.notes | (self._verdict() if self.verdicts else {})

    def _extent(self) -> str:
        return f"{len(self.layout.states):,} {'states found' if self.origin.found else 'states'}"

    def _verdict(self) -> dict[str, str]:
        return in_words(self.verdicts, self.target is not None)

    def save(self, path: files.PathLike) -> None:
        """Write a `.npz` file that `tabrl.load` reads. An existing file is replaced only once the new one is whole."""
        storage.write(path, self.kind, *self.pack())

    def pack(self) -> tuple[dict[str, Any], storage.Arrays]:
        labels, arrays = pack_layout(self.layout)
        origin = {f.name: getattr(self.origin, f.name) for f in fields(Origin)}
        origin["verdicts"] = [verdict.pack() for verdict in self.verdicts]
        arrays |= self.arrays | {"episode_counts": self.history.counts, "episodes": self.history.episodes}
        checksum, saved = checkpoints.pack(self.checkpoint)
        if self.target is not None:
            arrays["target"] = self.target
        return labels | origin | checksum | {"algorithm": algorithms.pack(self.algorithm)}, arrays | saved

    @classmethod
    def restore(cls, metadata: dict[str, Any], arrays: storage.Arrays) -> Self:
        settings = {f.name: metadata[f.name] for f in fields(Origin)}
        origin = Origin(**settings | {"algorithm": algorithms.unpack(metadata["algorithm"])})
        layout, counts = unpack_layout(metadata, arrays), arrays["episode_counts"]
        per_run = {name: arrays[name] for name in _PER_RUN if name in arrays}
        _check_shapes(layout, origin, arrays)
        history = History(len(counts), [(0, counts, [arrays["episodes"]])])
        result = cls(layout, origin, per_run, history, arrays.get("target"), checkpoints.unpack(metadata, arrays))
        return result.judged_by([Verdict.unpack(packed) for packed in metadata["verdicts"]])


_PER_RUN = ("q", "v", "visits", "steps", "truncations", "gain", "weights", "earnings")


def _check_shapes(layout: Layout, origin: Origin, arrays: storage.Arrays) -> None:
    runs, counts = origin.runs or 1, arrays["episode_counts"]
    by_pair, by_state = (runs, layout.n_pairs), (runs, len(layout.states))
    required = {
        "v": (by_state, "f"),
        "visits": (by_pair if "q" in arrays else by_state, "i"),
        "episodes": ((counts.sum(),), "V"),
        **dict.fromkeys(("steps", "truncations", "episode_counts"), ((runs,), "i")),
    }
    optional = {"q": (by_pair, "f"), "gain": ((runs,), "f"), "target": (by_pair[1:], "f")}
    for name, (shape, kind) in (required | {name: form for name, form in optional.items() if name in arrays}).items():
        array = arrays[name]
        if array.shape != shape or array.dtype.kind != kind or (kind == "i" and (array < 0).any()):
            raise ValueError(f"its array {name} does not match the others")
    rows = arrays[checkpoints.PREFIX + checkpoints.ROWS] if origin.found else np.zeros((runs, 0))
    if len(rows) != runs or rows.max(initial=-1) >= len(layout.states):
        raise ValueError("its runs' rows do not match its states")
    if "weights" in arrays and (len(arrays["weights"]) != runs or arrays["weights"].dtype.kind != "f"):
        raise ValueError("its weights do not match its runs")
    if arrays["episodes"].dtype != EPISODE or not ("q" in arrays or "target" in arrays):
        raise ValueError("its arrays do not match one another")
