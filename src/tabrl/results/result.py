"""What learning gives back."""

from __future__ import annotations  # so that `inspect.signature` works without the imports that only types need

import copy
import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ..core import checks, files
from ..core.codes import EPISODE, Floats
from ..core.errors import TabrlError
from ..core.grids import with_grid_names
from ..core.records import is_number
from ..core.statistics import Curve, describe
from . import checkpoint as checkpoints
from . import storage
from .checkpoint import Checkpoint
from .convergence import ConvergenceReport, summary_lines
from .estimate import Estimate
from .history import History, late_reward_rates, reward_curve
from .kinds import unpack_policy
from .labels import pack_layout, unpack_layout
from .origin import Origin
from .stored_policies import StoredPolicy
from .value_functions import ValueTable, check_array, read_only
from .values import Values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN_VALUES = 7  # in the summary of a prediction
_COUNTERS = ("steps", "truncations", "gain", "cumulative_reward")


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
        params: from `tune`: the best value of each parameter.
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

    def __init__(
        self,
        origin: Origin,
        policy: StoredPolicy,
        counters: storage.Arrays,
        history: History,
        checkpoint: Checkpoint | None = None,
        reports: Sequence[ConvergenceReport] = (),
    ) -> None:
        """`policy` holds the value function. Each of `counters` has a leading axis of runs, and so may the values."""
        if origin.runs is None and policy.values.runs is not None:
            policy = policy.of_run(0)
        self.origin = origin
        self.stored_policy = policy
        self.counters = counters
        self.history = history
        self.checkpoint = checkpoint or {}
        self.reports = list(reports)

        self.layout = policy.values.layout
        self.weights = policy.values.weights
        self.algorithm = origin.algorithm
        self.params = policy.params
        self.gamma = origin.gamma
        self.seed = origin.seed
        self.runs = origin.runs
        self.seconds = origin.seconds
        self.grid = origin.grid
        self.endings = origin.endings
        self.steps = self._by_run(counters["steps"])
        self.truncations = self._by_run(counters["truncations"])
        self.gain = self._by_run(counters.get("gain"))
        verdicts = [report for report in reports if report.converged is not None]
        self.converged = self._by_run(np.array([report.converged for report in verdicts]) if verdicts else None)
        self.gap = self._by_run(np.array([report.gap for report in verdicts]) if verdicts else None)
        estimates = [report.estimate for report in reports] or None
        self.estimate: Any = estimates[0] if estimates and self.runs is None else estimates

    def revised(
        self, policy: StoredPolicy | None = None, reports: Sequence[ConvergenceReport] | None = None, **notes: str
    ) -> Result:
        """The same learning, with another policy, other reports or more lines in its summary."""
        origin = replace(self.origin, notes=self.origin.notes | notes)
        reports = self.reports if reports is None else reports
        counters = self.counters
        if "gain" in counters and reports is not self.reports and policy is not None:
            counters = counters | {"gain": np.array([report.estimate.value for report in reports])}
        return Result(origin, policy or self.stored_policy, counters, self.history, self.checkpoint, reports)

    @classmethod
    def of_policy(cls, origin: Origin, policy: StoredPolicy, estimate: Estimate, steps: int) -> Result:
        """For a policy that rollouts chose in so many `steps`, with no episodes of learning."""
        counters = {"steps": np.array([steps]), "truncations": np.array([0])}
        if origin.gamma == "average":
            counters["gain"] = np.array([estimate.value])
        return cls(origin, policy, counters, History(1, []), None, [ConvergenceReport(estimate=estimate)])

    def _by_run(self, numbers: NDArray[Any] | None) -> Any:
        return numbers if numbers is None or self.runs is not None else numbers[0].item()

    @cached_property
    def v(self) -> Floats:
        return read_only(self.value_function.table().v)

    @cached_property
    def visits(self) -> NDArray[np.int64]:
        """How often each entry was learned from: the shape of `q`, or of `v` if only V was learned."""
        table = self.value_function.table()
        assert table.visits is not None
        return read_only(table.visits if table.q is None else self.layout.dense(table.visits, 0))

    def v_for(self, states: Iterable[Any]) -> Floats:
        """V of these states, in this order, with a leading axis of runs if `v` has one.

        Args:
            states: their labels. If the task finds its states as it goes, one that was never reached has the initial
                value. So the shape is the same in every result, as the measure of a sweep needs.

        Example:
            result.v_for([(0, 0), (0, 1)])
        """
        return self._in_order_of(states, self.v[..., None])[..., 0]

    def q_for(self, states: Iterable[Any]) -> Floats:
        """Q of these states, as `(states, actions)`, with a leading axis of runs if `q` has one.

        Args:
            states: as for `v_for`.

        Example:
            result.q_for([(0, 0), (0, 1)])
        """
        if self.q is None:
            raise TabrlError("This rule learns only state values. Use v_for, or predict with Sarsa.")
        return self._in_order_of(states, self.q)

    def _in_order_of(self, states: Iterable[Any], table: Floats) -> Floats:
        """`table` is `(..., states, columns)`."""
        find = self.layout.states.find if self.origin.reached_only else self.value_function.table().row
        initial = getattr(self.algorithm, "initial", 0)
        unreached = np.full((*table.shape[:-2], 1, table.shape[-1]), initial if is_number(initial) else 0, float)
        return np.concatenate([table, unreached], axis=-2)[..., list(map(find, states)), :]

    @cached_property
    def returns(self) -> NDArray[np.float64]:
        """Each finished episode's undiscounted return. NaN after a run's last episode."""
        return read_only(self.history.padded("total")[0 if self.runs is None else slice(None)])

    @cached_property
    def lengths(self) -> NDArray[np.float64]:
        """The number of steps in each finished episode. NaN after a run's last episode."""
        return read_only(self.history.padded("length")[0 if self.runs is None else slice(None)])

    @property
    def episodes(self) -> Any:
        """How many episodes each run finished."""
        return int(self.history.counts[0]) if self.runs is None else read_only(self.history.counts)

    @property
    def shadow_prices(self) -> dict[str, float]:
        """For each constrained metric, the value that is gained for each unit by which its bound is relaxed."""
        metrics = self.reports[0].estimate.metrics if self.reports else {}
        return {name: metric.shadow_price for name, metric in metrics.items() if metric.shadow_price is not None}

    def state_columns(self) -> list[str] | None:
        return self.origin.state_columns

    @property
    def timed_horizon(self) -> int | None:
        return self.origin.horizon

    def __len__(self) -> int:
        return self.runs or 1

    def __getitem__(self, run: int) -> Result:
        run = range(len(self))[operator.index(run)]
        if self.runs is None:
            return copy.copy(self)
        one = slice(run, run + 1)
        share = self.steps[run] / max(1, self.steps.sum())
        origin = replace(self.origin, runs=None, first_run=self.origin.first_run + run, seconds=self.seconds * share)
        policy = self.stored_policy.of_run(run)
        checkpoint = checkpoints.of_run(self.checkpoint, run)
        if origin.reached_only:  # leave out the states that only other runs reached
            rows = checkpoint[checkpoints.ROWS]
            reached = np.bincount(rows[rows >= 0], minlength=len(self.layout.states)) > 0
            checkpoint[checkpoints.ROWS] = np.append(np.cumsum(reached) - 1, -1)[rows].astype(np.int32)
            policy = policy.with_values(policy.values.table().of_states(reached))
        counters = {name: array[one] for name, array in self.counters.items()}
        return type(self)(origin, policy, counters, self.history.of_run(run), checkpoint, self.reports[one])

    @property
    def never_ends(self) -> bool:
        return "cumulative_reward" in self.counters

    def curve(self, points: int | None = None, confidence: float = 0.95) -> Curve:
        """The mean return and its interval, by episode, or in 100 bins of steps if the budget was steps.

        `points` sets the number of bins. The interval is over runs, or for one run over the episodes of each bin
        that has five or more, cut to the range of its returns. Where no episode ends, the curve is the reward
        per step, and one run has no interval.

        Returns:
            A named tuple of the arrays `x`, `mean`, `low` and `high`.
        """
        checks.number("confidence", confidence, 0, 1, above=True)
        if self.never_ends:
            return reward_curve(
                self.counters["cumulative_reward"],
                100 if points is None else checks.count("points", points),
                confidence,
            )
        by_step = self.origin.unit == "steps"
        span = max(1, int((self.counters["steps"] if by_step else self.history.counts).max()))
        if by_step and self.origin.logs_iid_episodes_only:
            span = max(1, int(np.nansum(self.lengths, axis=-1).max()))
        points = (100 if by_step else span) if points is None else checks.count("points", points)
        return self.history.curve(span, by_step, min(points, span), confidence)

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw the learning curve with its confidence band.

        Returns:
            The Matplotlib axes.
        """
        from .. import plots

        return plots.learning_curve(self, ax, **style)

    def facts(self) -> dict[str, str]:
        origin = self.origin
        steps = int(self.counters["steps"].sum())
        episodes = int(self.history.counts.sum())
        size = f"{self.value_function.describe_states(origin.reached_only)}, {len(self.layout.actions):,} actions"
        work = f"{steps:,} steps"
        if episodes:
            work += f", {episodes:,} episodes ({self.counters['truncations'].sum():,} truncated)"
        settings = {"gamma": self.gamma, "horizon": origin.horizon, "seed": self.seed, "runs": self.runs}
        facts = {
            "source": f"{origin.source} ({size}), {origin.how}",
            "algorithm": repr(self.algorithm),
            "settings": ", ".join(f"{name}={value}" for name, value in settings.items() if value is not None),
        }
        if steps or not self.reports:  # a tree that is judged on a known table takes no steps
            facts["work"] = work + " in all" * (len(self) > 1)
        if self.seconds and steps:
            facts["speed"] = f"{steps / self.seconds:,.0f} steps/s, for {self.seconds:.3g} s"
        if episodes and not self.reports:
            facts["return"] = f"{describe(self.history.late_returns())} per episode in the last tenth, while learning"
        if self.never_ends:
            rates = late_reward_rates(self.counters["cumulative_reward"])
            facts["reward"] = f"{describe(rates)} per step in the last tenth, while learning"
        if origin.is_prediction and (values := self._listed_values()):
            facts["values"] = values
        if self.gain is not None:
            facts["gain"] = f"{describe(self.gain)} per {'unit of time' if origin.semi_markov else 'step'}"
        return facts | origin.notes | self.stored_policy.describe() | summary_lines(self.reports, origin.is_prediction)

    def _listed_values(self) -> str:
        """V of the first few states that were visited, averaged over the runs. Empty if no states are listed."""
        table = self.value_function
        if not isinstance(table, ValueTable) or (visits := table.state_visits()) is None:
            return ""
        rows = np.flatnonzero(np.atleast_2d(visits).any(axis=0))
        shown = rows[:SHOWN_VALUES].tolist()
        means = np.atleast_2d(table.v)[:, shown].mean(axis=0)
        items = [f"V({self.layout.states[row]!r}) = {mean:.4g}" for row, mean in zip(shown, means, strict=True)]
        more = [f"and {len(rows) - len(shown):,} more in .v"] * (len(rows) > len(shown))
        return ", ".join(items + more) + " (the mean of the runs)" * (len(self) > 1 and bool(items))

    def to_dict(self) -> dict[str, Any]:
        """The summary as numbers and text, for JSON. Counts and the gain are means over the runs."""
        fields: dict[str, Any] = {"algorithm": repr(self.algorithm), "gamma": self.gamma, "seed": self.seed}
        fields["runs"] = len(self)
        for name in ("steps", "episodes", "truncations"):
            mean = float(np.mean(getattr(self, name)))
            fields[name] = int(mean) if mean.is_integer() else mean
        fields |= {"seconds": self.seconds, "how": self.origin.how} | self.origin.notes | self.stored_policy.describe()
        if self.gain is not None:
            fields["gain"] = float(np.mean(self.gain))
        if self.reports:
            fields["estimate"] = self.reports[0].estimate.to_dict()
        if self.converged is not None:
            fields |= {"converged": bool(np.all(self.converged)), "gap": float(np.max(self.gap))}
            fields["verdict"] = self.facts()["verdict"]
        return fields

    def save(self, path: files.PathLike) -> None:
        """Write a `.npz` file that `tabrl.load` reads. An existing file is replaced only once the new one is whole.

        Raises:
            TabrlError: if the name has the wrong suffix, its folder cannot be written, or it would replace a file of
                another kind.
        """
        storage.write(path, self.kind, *self.pack())

    def pack(self) -> tuple[dict[str, Any], storage.Arrays]:
        labels, arrays = pack_layout(self.layout)
        checksum, checkpoint = checkpoints.pack(self.checkpoint)
        held = {
            "policy": self.stored_policy.kind,
            "value_function": self.value_function.kind,
            "reports": [report.pack() for report in self.reports],
        }
        arrays |= self.value_function.pack() | self.stored_policy.pack() | self.counters
        arrays |= {"episode_counts": self.history.counts, "episodes": self.history.episodes}
        return labels | self.origin.pack() | held | checksum, arrays | checkpoint

    @classmethod
    def restore(cls, metadata: dict[str, Any], arrays: storage.Arrays) -> Self:
        origin = Origin.unpack(metadata)
        policy = unpack_policy(metadata, arrays, with_grid_names(unpack_layout(metadata, arrays), origin.grid), origin)
        _check_counters(origin, arrays, len(policy.values.layout.states))
        counts = arrays["episode_counts"]
        return cls(
            origin,
            policy,
            {name: arrays[name] for name in _COUNTERS if name in arrays},
            History(len(counts), [(0, counts, [arrays["episodes"]])]),
            checkpoints.unpack(metadata, arrays),
            [ConvergenceReport.unpack(packed) for packed in metadata["reports"]],
        )


def _check_counters(origin: Origin, arrays: storage.Arrays, n_states: int) -> None:
    runs = origin.runs or 1
    for name in ("steps", "truncations", "episode_counts"):
        check_array(name, arrays[name], (runs,), "i")
    if "gain" in arrays:
        check_array("gain", arrays["gain"], (runs,), "f")
    check_array("episodes", arrays["episodes"], (arrays["episode_counts"].sum(),), "V")
    if arrays["episodes"].dtype != EPISODE:
        raise ValueError("its episodes are not a total and a length each")
    # Rows serve to resume a run and to tell runs apart, so one run with no checkpoint needs none.
    name = checkpoints.PREFIX + checkpoints.ROWS
    has_rows = origin.reached_only and (origin.runs is not None or name in arrays)
    rows = arrays[name] if has_rows else np.zeros((runs, 0))
    if len(rows) != runs or rows.max(initial=-1) >= n_states:
        raise ValueError("its runs' rows do not match its states")
