"""`Log`: recorded experience, as validated arrays in time order."""

from __future__ import annotations  # so that `inspect.signature` works without the imports that only types need

import hashlib
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core import pair_policies
from ..core.codes import GOES_ON, TERMINATED, TRUNCATED
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..core.text import printable
from .categorical import Categorical, Indices, Integers, factorize, factorize_pairs, union_categories
from .covariates import Covariate
from .propensity_checks import ADVICE, check_probabilities
from .sketch import HashedSteps, digest, overlaps

if TYPE_CHECKING:
    import pandas

type LabelColumn = Collection[object] | ArrayLike

ROUNDING = 0.03  # how far past 1 a state's probabilities may sum when rounded to two places


@dataclass(frozen=True)
class Behavior:
    """The logging policy μ."""

    per_step: NDArray[np.float64]  # the probability of each logged action
    # Μ of each state-action pair. A state's sum is below 1 if μ has actions that were never logged.
    per_pair: NDArray[np.float64]
    origin: str
    tabular: bool = True  # False if μ depends on more than the state, so that `per_pair` is only its average.
    estimated: bool = False  # whether μ is estimated from the log's action frequencies
    state_independent: bool = False  # whether μ is the same in every state, as in a randomised trial
    adaptive: bool = False  # whether `per_step` holds the inverses of adaptive weights
    by_period: NDArray[np.float64] | None = None  # `per_pair` for each period of time, if μ drifted

    def baseline(self, layout: Layout) -> NDArray[np.float64]:
        """Return μ renormalised over the logged pairs, so that it sums to 1 in each state."""
        return layout.shares(self.per_pair)


class Log:
    """Logged steps, as columns in time order.

    An episode ends at a flag. It is cut at the last row, and at any row whose `next_state` is not the state of the
    following row.

    Args:
        state: the label of each step's state.
        action: the label of the action taken.
        reward: what the step earned.
        next_state: where it led. It may be None where the step terminated or was truncated.
        terminated: whether the episode truly ended there.
        truncated: whether it was cut short there.
        probability: the logging policy's, for the action taken.
        time: numbers or NumPy dates that say when, so that a logging policy that drifted can be detected.
        unit: labels that are equal for episodes that were assigned together, such as one user's.

    Raises:
        TabrlError: if the columns differ in length, or hold an invalid value.

    Example:
        tabrl.Log(["a", "b"], ["go", "stop"], [0, 1], ["b", None], terminated=[False, True])
    """

    reread: Callable[..., Log] | None = None  # rereads a log that has covariates, with other `bins`
    covariates: Sequence[Covariate] = ()  # the states' raw columns, where their labels leave something out
    lists_states = True  # False if only the covariates tell the states apart, and all steps share one label
    state_columns: list[str] | None = None  # their titles, if the state was read from several

    def __init__(
        self,
        state: LabelColumn,
        action: LabelColumn,
        reward: ArrayLike,
        next_state: LabelColumn,
        terminated: ArrayLike,
        truncated: ArrayLike | None = None,
        probability: ArrayLike | None = None,
        *,
        time: ArrayLike | None = None,
        unit: LabelColumn | None = None,
    ) -> None:
        label_columns = {"state": state, "action": action, "next_state": next_state}
        others: dict[str, object] = {
            "reward": reward,
            "terminated": terminated,
            "truncated": truncated,
            "probability": probability,
        }
        others |= {"time": time, "unit": unit}
        _check_lengths(label_columns | {name: column for name, column in others.items() if column is not None})
        coded = {name: _label_column(name, column) for name, column in label_columns.items()}
        is_truncated = False if truncated is None else _flag_column("truncated", truncated)
        end = np.where(_flag_column("terminated", terminated), TERMINATED, np.where(is_truncated, TRUNCATED, GOES_ON))
        self._set_steps(coded["state"], coded["action"], reward, coded["next_state"], end, probability, "log", ())
        self._set_time_and_unit(
            None if time is None else _time_column(time),
            None if unit is None else union_categories([_label_column("unit", unit)])[1][0],
        )

    @classmethod
    def from_positions(
        cls,
        states: Labels,
        actions: Labels,
        state: Integers,
        action: Integers,
        reward: ArrayLike,
        next_state: Integers,
        end: Integers,
        probability: ArrayLike | None = None,
        *,
        time: NDArray[np.number] | None = None,
        unit: Integers | None = None,
        covariates: Sequence[Covariate] = (),
        lists_states: bool = True,
        name: str = "log",
        notes: Sequence[str] = (),
    ) -> Log:
        """Build a log from indices into `states` and `actions`, keeping only the labels that occur.

        `end` holds GOES_ON, TERMINATED or TRUNCATED. `time` and `unit` are numbers. `notes` say how the log was read.
        """
        log = cls.__new__(cls)
        before = _from_positions(states, state)
        taken = _from_positions(actions, action)
        after = _from_positions(states, next_state)
        log._set_steps(before, taken, reward, after, end, probability, name, notes)
        log._set_time_and_unit(time, unit)
        log.covariates = covariates
        log.lists_states = lists_states
        return log

    def _set_steps(
        self,
        state: Categorical,
        action: Categorical,
        reward: ArrayLike,
        next_state: Categorical,
        end: Integers,
        probability: ArrayLike | None,
        name: str,
        notes: Sequence[str],
    ) -> None:
        if not len(state):
            raise TabrlError(f"The {name} has no steps.")
        self.name = name
        self.notes = tuple(notes)
        self.end: NDArray[np.uint8] = np.array(end, np.uint8)
        self.reward = _number_column("reward", reward)
        _require(np.isfinite(self.reward), "reward", self.reward, "a finite number")
        self.probability = None if probability is None else _number_column("probability", probability)
        if self.probability is not None:
            possible = (self.probability > 0) & (self.probability <= 1)
            _require(possible, "probability", self.probability, "above 0 and at most 1")

        states, (row, self.next_row) = union_categories([state, next_state])
        actions, (taken,) = union_categories([action])
        _require(row >= 0, "state", None, "given")
        _require(taken >= 0, "action", None, "given")
        _require((self.next_row >= 0) | (self.end != GOES_ON), "next_state", None, "given, unless its episode ends")
        discontinuous = (self.end == GOES_ON) & np.append(self.next_row[:-1] != row[1:], True)
        self.end[discontinuous] = TRUNCATED
        if gaps := np.count_nonzero(discontinuous[:-1]):
            self.notes += (f"{gaps:,} episodes count as truncated: the next row does not start from their next_state",)

        state_of, action_of, self.pair = factorize_pairs(row, taken)
        self.layout = Layout.of_pairs(states, actions, state_of, action_of)

    def _set_time_and_unit(self, time: NDArray[np.number] | None, unit: Integers | None) -> None:
        """Store both columns as ranks, and check that no episode spans two units."""
        self.time = None if time is None else factorize(time)[1]
        self.unit = None if unit is None else factorize(unit)[1]
        if unit is not None:
            _require(unit >= 0, "unit", None, "given")
            if (unit != np.repeat(unit[self.starts], self.lengths)).any():
                raise TabrlError(f"The unit changes within an episode of the {self.name}. A unit holds whole episodes.")

    def relabelled(self, label: Callable[[Hashable], Hashable]) -> Log:
        """The same steps, with each state replaced by `label(state)`."""
        layout = self.layout
        steps = layout.state[self.pair], layout.action[self.pair], self.reward, self.next_row, self.end
        states = Labels([label(state) for state in layout.states])
        return Log.from_positions(
            states, layout.actions, *steps, self.probability, time=self.time, unit=self.unit, name=self.name
        )

    @property
    def n_steps(self) -> int:
        return len(self.pair)

    @property
    def n_episodes(self) -> int:
        return len(self.starts)

    @property
    def states(self) -> list[Any]:
        return list(self.layout.states)

    @property
    def actions(self) -> list[Any]:
        return list(self.layout.actions)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """The first step of each episode."""
        return np.append(0, np.flatnonzero(self.end[:-1]) + 1)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.starts, append=self.n_steps)

    @property
    def returns(self) -> NDArray[np.float64]:
        """The undiscounted return of each episode."""
        return np.add.reduceat(self.reward, self.starts)

    @cached_property
    def visits(self) -> NDArray[np.int32]:
        """How often each pair was logged."""
        return np.bincount(self.pair, minlength=self.layout.n_pairs).astype(np.int32)

    @property
    def unknown(self) -> NDArray[np.bool_]:
        """Whether each step leads to a non-terminal state in which the log has no action."""
        return (self.end != TERMINATED) & np.append(self.layout.counts == 0, False)[self.next_row]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the steps. A result stores it to recognise the log that it was trained on."""
        hashed = hashlib.sha256(repr((self.states, self.actions)).encode())
        for column in (self.layout.indptr, self.layout.action, self.pair, self.reward, self.end):
            hashed.update(column.data)
        for covariate in () if self.lists_states else self.covariates:
            hashed.update(covariate.values.data)
        return hashed.hexdigest()

    @property
    def unit_digest(self) -> str:
        """A hash of the unit column, or "" if there is none. The units determine the holdout split."""
        return "" if self.unit is None else f" units {hashlib.sha256(self.unit.data).hexdigest()[:16]}"

    @cached_property
    def sketch(self) -> str:
        """A small summary of the outcomes. A result stores it to detect logs that overlap its training log."""
        return "|".join(digest(steps) if steps else "" for steps in self._hashed_steps())

    def overlaps(self, other: str) -> bool:
        """Whether this log shares rows with the one whose `sketch` is `other`."""
        pairs = zip(self._hashed_steps(), other.split("|"), strict=False)
        return any(overlaps(steps, sketch) for steps, sketch in pairs if steps and sketch)

    def _hashed_steps(self) -> list[HashedSteps | None]:
        """The steps as their states' labels tell them apart, and then as any covariates do."""
        next_row = np.where(self.end == TERMINATED, -1, self.next_row)
        by_label = HashedSteps.of(self.layout, self.pair, self.reward, next_row) if self.lists_states else None
        if not self.covariates:
            return [by_label]
        action = self.layout.action[self.pair]
        return [by_label, HashedSteps.of_covariates(self.covariates, self.layout.actions, action, self.reward)]

    def require_listed_states(self, purpose: str) -> None:
        if not self.lists_states:
            raise TabrlError(
                f"{purpose} needs a table of states, and nearly every row of {self.name} has its own. Use evaluate or "
                "the default train, which take raw covariates, or read fewer state columns, with bins=."
            )

    def behavior(self, behavior: object = None, actions: Iterable[Hashable] | None = None) -> Behavior:
        """The logging policy: `behavior` if given, else the probability column, else the log's own counts."""
        layout = self.layout
        if behavior is not None:
            specified = pair_policies.on_log(behavior, layout, actions, "behavior").probability
            if not specified.all():
                pair = layout.describe(np.argmin(specified))
                raise TabrlError(f"The behavior cannot have made this log: it never takes {pair}, which is logged.")
            advice = "Give the policy that really made the log, or leave behavior out."
            self._check_propensities(specified[self.pair], "the behavior given", advice)
            return Behavior(specified[self.pair], specified, "the behavior given")
        if self.probability is not None:
            self._check_propensities(self.probability, "its probability column", ADVICE)
            stated = np.empty(layout.n_pairs)
            stated[self.pair] = self.probability
            is_constant = np.array_equal(stated[self.pair], self.probability)
            if is_constant and layout.reduce(np.add, stated).max() <= 1 + ROUNDING:
                return Behavior(self.probability, stated, "the probability column")
        frequencies = layout.shares(self.visits)
        if self.probability is None:
            return Behavior(frequencies[self.pair], frequencies, "the log's own counts", estimated=True)
        # A logging policy that drifted, or used more than the state, is not one table. The frequencies give its
        # average.
        return Behavior(self.probability, frequencies, "the probability column", tabular=False)

    def _check_propensities(self, probability: NDArray[np.float64], source: str, advice: str) -> None:
        check_probabilities(self.layout, self.pair, probability, self.time, self.unit, source, advice)

    def to_frame(self) -> pandas.DataFrame:
        """One row per step, in columns that `read_log` finds by itself, and any raw covariates by their names.

        Returns:
            A pandas `DataFrame`.
        """
        import pandas

        def label_series(labels: Labels, positions: Integers) -> pandas.Series:
            cells = np.fromiter([*labels, None], object, len(labels) + 1)[positions]
            column = pandas.Series(cells, dtype=object)
            return column if positions.min() < 0 else column.infer_objects()  # a gap would turn ints into floats

        columns = {
            "episode": np.repeat(np.arange(self.n_episodes), self.lengths),
            "state": label_series(self.layout.states, self.layout.state[self.pair]),
            "action": label_series(self.layout.actions, self.layout.action[self.pair]),
            "reward": self.reward,
            "next_state": label_series(self.layout.states, self.next_row),
            "terminated": self.end == TERMINATED,
            "truncated": self.end == TRUNCATED,
        }
        optional = {"probability": self.probability, "time": self.time, "assignment_unit": self.unit}
        columns |= {name: column for name, column in optional.items() if column is not None}
        if not self.lists_states:
            del columns["state"], columns["next_state"]
        for covariate in self.covariates:
            name = f"raw_{covariate.name}" if covariate.name in columns else covariate.name
            columns[name] = covariate.values if covariate.levels is None else covariate.cells()
        return pandas.DataFrame(columns)

    def summary(self) -> str:
        layout = self.layout
        n_truncated = np.count_nonzero(self.end == TRUNCATED)
        lines = [
            f"{self.name}: {self.n_steps:,} steps in {self.n_episodes:,} episodes "
            f"({self.n_episodes - n_truncated:,} terminated, {n_truncated:,} truncated), "
            f"mean return {self.returns.mean():.6g}",
            f"{np.count_nonzero(layout.counts):,} states with a logged action, {len(layout.actions):,} actions, "
            f"{layout.n_pairs:,} state-action pairs"
            if self.lists_states
            else f"{len(self.covariates):,} covariates, {len(layout.actions):,} actions",
            *self.notes,
        ]
        if unknown := np.count_nonzero(self.unknown):
            lines.append(f"{unknown:,} steps lead to a state that is never acted in")
        return printable("\n  ".join(lines))

    __repr__ = summary


def impute_next_rows(pair: Indices, next_row: Indices, end: NDArray[np.uint8]) -> Indices:
    """Return each step's next state, or -1 where it terminated.

    A cut step whose next state is not logged borrows one from the other steps of its pair that did not terminate
    (hot-deck imputation, by systematic sampling). If there are none, it gets -1 too.
    """
    imputed = np.where(end == TERMINATED, -1, next_row)
    unseen = np.flatnonzero((end == TRUNCATED) & (next_row < 0))
    if len(unseen) and len(donors := np.flatnonzero(imputed >= 0)):
        unseen = unseen[np.argsort(pair[unseen], kind="stable")]
        donors = donors[np.lexsort((next_row[donors], pair[donors]))]
        key = pair[unseen]
        first, stop = np.searchsorted(pair[donors], [key, key + 1])
        quantile = (np.arange(len(key)) - np.searchsorted(key, key) + 0.5) / np.bincount(key)[key]
        chosen = (first + quantile * (stop - first)).astype(int)
        imputed[unseen[stop > first]] = next_row[donors[chosen[stop > first]]]
    return imputed


def _check_lengths(columns: dict[str, Any]) -> None:
    for name, column in columns.items():
        if isinstance(column, str) or not hasattr(column, "__len__") or getattr(column, "ndim", 1) == 0:
            raise TabrlError(f"{name} must be a column with one entry per step, not {column!r}.")
        if len(column) != len(columns["state"]):
            raise TabrlError(f"{name} has {len(column):,} rows, and state has {len(columns['state']):,}.")


def _label_column(name: str, column: LabelColumn) -> Categorical:
    try:
        return Categorical.of(column)
    except TypeError as error:
        raise TabrlError(f"{name} must hold labels, such as numbers, text or tuples ({error}).") from None


def _from_positions(labels: Labels, positions: Integers) -> Categorical:
    """Return indices into `labels` as a categorical column, in which -1 means empty."""
    if len(labels) < len(positions):
        return Categorical([*labels, None], positions.astype(np.int32, copy=False))
    shifted, codes = factorize(positions + 1)
    return Categorical([labels[at - 1] if at else None for at in shifted.tolist()], codes)


def _number_column(name: str, column: Any) -> NDArray[np.float64]:
    try:
        numbers = np.array(column, np.float64)
    except TypeError, ValueError:
        cells = list(column)
        _require(np.array([isinstance(cell, int | float | np.number) for cell in cells]), name, cells, "a number")
        raise
    if numbers.ndim != 1:
        raise TabrlError(f"{name} must hold one number per step, not an array of shape {numbers.shape}.")
    return numbers


def _time_column(column: ArrayLike) -> NDArray[np.number]:
    times = np.asarray(column)
    times = times if times.dtype.kind in "iumM" else _number_column("time", column)
    _require(times == times, "time", None, "given")
    return times.view(np.int64) if times.dtype.kind in "mM" else times


def _flag_column(name: str, column: ArrayLike) -> NDArray[np.bool_]:
    flags = _number_column(name, column)
    _require((flags == 0) | (flags == 1), name, flags, "true or false")
    return flags == 1


def _require(
    valid: NDArray[np.bool_], name: str, column: Sequence[object] | NDArray[np.float64] | None, requirement: str
) -> None:
    """Raise an error that names the first row that is not `valid`."""
    if not valid.all():
        row = int(np.argmin(valid))
        found = "missing" if column is None else column[row]
        raise TabrlError(f"Row {row} of the log (counting from 0): {name} is {found}, and must be {requirement}.")
