"""A policy's actions over two parts of its state, for `plots.policy_map`."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..core.bins import is_missing
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import plain
from ..core.policies import Policy, as_policy
from ..core.records import FrozenDict, Record, StandIn, column_names, is_number, parts_of
from ..engine.resolve import open_source, open_task
from ..evaluation.visits import acting, legal_actions, part_names, visits
from ..logs.covariates import raw_states
from ..logs.log import Log
from ..plots.cells import numbers_first
from ..plots.slices import BLANK, Axis, Slice
from ..results.decision_tree import LeafValues
from ..results.feature_values import FeatureValues
from ..results.horizons import in_time
from ..results.stored_policies import ListedPolicy
from ..results.value_functions import ValueTable
from ..results.values import Values
from ..sources.task import Task

POINTS = 80  # the most along a side
MOST_LEVELS = 24  # the values of a part that is no whole number, up to which it is taken for a category
TAIL = 0.001  # the share of the visits that lies beyond each limit
MOST_ROWS = 20_000  # of a log


class Sample(NamedTuple):
    """Some states, and how typical each is."""

    states: list[Any]
    weights: NDArray[Any]
    names: list[str] | None
    is_complete: bool = False  # whether there are no others


def policy_slice(policy: Any, source: Any, x: Any, y: Any, at: Any, limits: Any, names: Any, part: int | None) -> Slice:
    if not isinstance(limits, Mapping | None):
        raise TabrlError(f'limits must be a dict, as in {{"stock": (0, 20)}}, not {limits!r}.')
    gamma = checks.gamma(None, policy)
    horizon = policy.timed_horizon if isinstance(policy, Values) else None
    policy = in_time(policy, horizon)
    asked = as_policy(policy)
    source = None if source is None else open_source(source)
    task = None if isinstance(source, Log | None) else open_task(source, horizon)
    sample = _sample_without_task(policy, source) if task is None else _sample_of_task(task, asked, gamma)
    if sample is None:
        if at is None:
            raise TabrlError("This policy lists no states. Give its source, or a whole state as at= with limits=.")
        sample = Sample([plain(at)], np.ones(1), _own_names(policy, at))
        at = None
    parts = _Parts(sample, names)
    held = parts.held(at)
    axes = parts.axes(x, y, limits or {})
    act = _asking(policy, asked, task, sample.is_complete)

    def action_at(*values: Any) -> Any:
        changed = held | dict(zip(axes, values, strict=False))
        action = act(_with_parts(parts.template, iter(changed.values())))
        if part is None or action is BLANK:
            return action
        if not isinstance(action, tuple):
            raise TabrlError(f"part is for actions of several parts, and these look like {action!r}.")
        return action[checks.count("part", part, 0, len(action) - 1)]

    across, *up = axes.values()
    rows = up[0].values if up else [None]
    return Slice(
        across,
        up[0] if up else None,
        {parts.names[position]: value for position, value in held.items() if position not in axes},
        [[action_at(column, row) for column in across.values] for row in rows],
    )


def _sample_of_task(task: Task, policy: Policy, gamma: float | str) -> Sample:
    visited = visits(task, policy, gamma, seed=0)
    counts = {visit.state: visit.count for visit in visited}
    is_declared = task.states.is_declared
    states = list(itertools.compress(task.layout.states, task.states.live.tolist()) if is_declared else counts)
    weights = np.array([counts.get(state, 0.0) for state in states])
    return Sample(states, weights, part_names(task, states[0]), is_declared)


def _sample_without_task(policy: Any, log: Log | None) -> Sample | None:
    values = policy.only_policy().values if isinstance(policy, Values) else None
    names = policy.state_columns() if isinstance(policy, Values) else None
    if isinstance(values, FeatureValues):
        low, high = values.bounds()
        states = list(map(tuple, np.linspace(low, high, POINTS + 1).tolist()))
        return Sample(states, np.ones(len(states)), names)
    if values is not None and len(values.layout.states) and not isinstance(values, LeafValues):
        counts = values.state_visits() if isinstance(values, ValueTable) else None
        counts = np.minimum(values.layout.counts, 1) if counts is None or not counts.any() else counts
        return Sample(list(itertools.compress(values.layout.states, counts.tolist())), counts[counts > 0], names, True)
    if log is None:
        return None
    if not log.covariates:
        return Sample(list(log.layout.states), np.ones(len(log.layout.states)), names)
    states = list(itertools.islice(raw_states(log.covariates), MOST_ROWS))
    return Sample(states, np.ones(len(states)), [covariate.name for covariate in log.covariates])


def _own_names(policy: Any, state: Any) -> list[str] | None:
    return policy.state_columns() if isinstance(policy, Values) and not isinstance(state, Mapping) else None


def _asking(given: Any, policy: Policy, task: Task | None, is_complete: bool) -> Callable[[Any], Any]:
    """A function that gives the likeliest action in a state, or BLANK."""
    stored = given.only_policy() if isinstance(given, Values) else None

    def alone(state: Any) -> Any:
        if stored is None:
            choice = policy.choice(state, [BLANK])
            return plain(max(choice, key=choice.__getitem__))
        is_unknown = is_complete and stored.values.layout.states.find(state) < 0
        return BLANK if is_unknown else stored.action(state, BLANK, None)

    if task is None:
        return alone
    actions = task.actions
    act = acting(task, policy)
    legal_in = legal_actions(task)
    needs_legal = stored is not None and not isinstance(stored, ListedPolicy)

    def on_task(state: Any) -> Any:
        if not (actions.too_many_to_list or legal_in(state, None)):
            return BLANK
        return actions[act(state, None)] if needs_legal else alone(state)

    return on_task


class _Parts:
    """The parts of the states in a sample. Those with other parts than the most typical one are left out."""

    def __init__(self, sample: Sample, names: Sequence[str] | None) -> None:
        self.template = sample.states[int(np.argmax(sample.weights))]
        own = column_names([self.template], None) or []
        self.names = sample.names if sample.names and len(sample.names) == len(own) else own
        if names is not None:
            if isinstance(names, str) or len(set(names)) != len(own) or len(names) != len(own):
                raise TabrlError(
                    f"names must list a different name for each of {', '.join(self.names)}, not {names!r}."
                )
            self.names = list(map(str, names))
        rows = [[part for _, part in parts_of(state)] for state in sample.states]
        is_kept = np.array([len(row) == len(own) for row in rows])
        self.columns = list(zip(*itertools.compress(rows, is_kept.tolist()), strict=True))
        self.weights = sample.weights[is_kept]
        self.tail = 0 if sample.is_complete else TAIL

    def position(self, role: str, part: Any) -> int:
        if part in self.names:
            return self.names.index(part)
        if type(part) is int and 0 <= part < len(self.names):
            return part
        raise TabrlError(f"{role} names {part!r}, which is no part of the state. Those are {', '.join(self.names)}.")

    def held(self, at: Any) -> dict[int, Any]:
        if at is None or isinstance(at, Mapping):
            typical = {position: self._typical(position) for position in range(len(self.names))}
            return typical | {self.position("at", name): plain(value) for name, value in (at or {}).items()}
        parts = [part for _, part in parts_of(plain(at))]
        if len(parts) != len(self.names):
            raise TabrlError(f"at must be a dict, or a state of ({', '.join(self.names)}), not {at!r}.")
        return dict(enumerate(parts))

    def axes(self, x: Any, y: Any, limits: Mapping[Any, Any]) -> dict[int, Axis]:
        """By the positions of their parts."""
        given = {self.position("limits", name): one for name, one in limits.items()}
        across, up = (None if part is None else self.position(role, part) for role, part in (("x", x), ("y", y)))
        if across is not None and across == up:
            raise TabrlError(f"x and y both name {self.names[across]}. Give two different parts.")
        varied = [at for at, column in enumerate(self.columns) if len(set(column)) > 1]
        spare = (at for at in dict.fromkeys([*given, *varied]) if at not in (across, up))
        chosen = [at for one in (across, up) if (at := next(spare, None) if one is None else one) is not None]
        if not chosen:
            raise TabrlError(f"Nothing says which values to draw. Give limits, as in {{{self.names[0]!r}: (0, 20)}}.")
        if unused := given.keys() - chosen:
            raise TabrlError(f"limits names {self.names[min(unused)]}, which is neither x nor y. Hold it with at=.")
        return {
            at: Axis(self.names[at], _between(self.names[at], given[at]) if at in given else self._values(at))
            for at in chosen
        }

    def _numbers(self, position: int) -> tuple[Any, Floats] | None:
        """With their weights, if all that are not missing are numbers."""
        column = self.columns[position]
        is_known = [not is_missing(part) for part in column]
        known = list(itertools.compress(column, is_known))
        if not known or not all(is_number(part) and not isinstance(part, bool) for part in known):
            return None
        is_finite = np.isfinite(numbers := np.array(known))
        return (numbers[is_finite], self.weights[is_known][is_finite] + 1e-300) if is_finite.any() else None

    def _typical(self, position: int) -> Any:
        if (numbers := self._numbers(position)) is not None:
            return np.quantile(numbers[0], 0.5, weights=numbers[1], method="inverted_cdf").item()
        counts = Counter[Any]()
        for label, weight in zip(self.columns[position], self.weights.tolist(), strict=True):
            counts[label] += weight
        return counts.most_common(1)[0][0]

    def _values(self, position: int) -> list[Any]:
        if (found := self._numbers(position)) is None:
            return sorted(set(self.columns[position]), key=numbers_first)
        numbers, weights = found
        distinct = np.unique(numbers)
        is_whole = not (distinct % 1).any()
        if len(distinct) <= (MOST_LEVELS if self.tail else POINTS) and not (is_whole and self.tail):
            return distinct.tolist()
        low, high = np.quantile(numbers, [self.tail, 1 - self.tail], weights=weights, method="inverted_cdf").tolist()
        return _evenly(int(low), int(high)) if is_whole else _evenly(low, high)


def _between(name: str, limits: Any) -> list[Any]:
    if isinstance(limits, list | range | np.ndarray) and len(limits):
        return list(map(plain, limits))
    if not (isinstance(limits, tuple) and len(limits) == 2):
        raise TabrlError(f"The limits of {name} must be a pair (low, high), or a list of values, not {limits!r}.")
    checks.number(
        f"The upper limit of {name}", limits[1], checks.number(f"The lower limit of {name}", limits[0]), above=True
    )
    return _evenly(*plain(limits))


def _evenly(low: float, high: float) -> list[Any]:
    """Whole numbers, if both ends are."""
    if isinstance(low, int) and isinstance(high, int):
        return list(range(low, high + 1, 1 + (high - low) // POINTS))
    return np.linspace(low, high, POINTS).tolist()


def _with_parts(state: Any, parts: Iterator[Any]) -> Any:
    """A label like `state`, made of `parts` in the order of `parts_of`."""
    if isinstance(state, FrozenDict):
        return FrozenDict((key, _with_parts(value, parts)) for key, value in state.items())
    if isinstance(state, Record):
        return Record(state.kind, tuple((name, _with_parts(value, parts)) for name, value in state.fields))
    if isinstance(state, tuple):
        return getattr(state, "_make", tuple)([_with_parts(item, parts) for item in state])
    if dataclasses.is_dataclass(state) and not isinstance(state, StandIn | type):
        compared = [field.name for field in dataclasses.fields(state) if field.compare]
        return dataclasses.replace(state, **{name: _with_parts(getattr(state, name), parts) for name in compared})
    return next(parts)
