"""How an algorithm holds its values: in a table, or as the weights of a linear function."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from ..core import checks
from ..core.codes import Floats
from ..core.errors import RateError, TabrlError
from ..jit.parts import Part, mixed_in
from ..rules import afterstates, tables
from ..rules.features import Matrix
from ..rules.interfaces import ValuesPart
from .exploration import UCB
from .features import Features
from .initial import InitialValues
from .problem import Afterstates, Entries, Learned, ListedPolicies, Memory, ProblemSpec
from .scheduled_options import scheduled_options
from .schedules import BuiltIn, Inverse, Rate, Schedule

LARGEST_STEP = 2  # α xᵀx, past which an update leaves a larger error than it found


class Rule(Protocol):
    """What a representation reads of an algorithm."""

    @property
    def initial(self) -> Any: ...
    @property
    def uniform_initial(self) -> float | None: ...
    @property
    def has_backward_traces(self) -> bool: ...
    def entries(self, problem: ProblemSpec) -> Entries: ...


class Representation:
    features: Features | None = None
    divergence_cause = ""

    @property
    def has_features(self) -> bool:
        return self.features is not None

    @property
    def largest_alpha(self) -> float:
        """It is above 1 where features are so small that only a larger α can move a value all the way to its target."""
        return 1

    def alpha_unit(self) -> float:
        """1 / xᵀx."""
        return 1

    def check_alpha(self, alpha: Rate) -> None:
        """Refuse one that would make errors larger."""

    def initial_weights(self, rule: Rule, problem: ProblemSpec) -> float | Floats:
        raise NotImplementedError

    def part(self, rule: Rule, problem: ProblemSpec) -> Part:
        raise NotImplementedError

    def with_defaults[A](self, algorithm: A, problem: ProblemSpec) -> A:
        """The algorithm with the defaults of its features resolved."""
        return algorithm

    def check(self, algorithm: object, problem: ProblemSpec) -> None:
        """Refuse options that cannot work with it."""

    def weight_counts(self, entries: Entries, problem: ProblemSpec) -> tuple[int, ...]:
        """The lengths of the segments of its array of weights. Each grows by itself when states are added."""
        raise NotImplementedError

    def n_columns(self, entries: Entries, problem: ProblemSpec) -> int:
        """How many weights lie side by side for each feature."""
        return 1

    def read(self, memory: Memory, weights: Floats, entries: Entries, problem: ProblemSpec) -> Learned:
        """What these weights stand for. It may share their memory."""
        raise NotImplementedError

    def weight_bounds(self, lowest: object, highest: object) -> tuple[Any, Any]:
        """Given the bounds on values."""
        return lowest, highest


class Tabular(Representation):
    def initial_weights(self, rule: Rule, problem: ProblemSpec) -> float | Floats:
        if rule.uniform_initial is not None:
            return rule.uniform_initial
        values = rule.initial.of_entries(rule.entries(problem), problem)
        return values if problem.afterstates is None else values - problem.afterstates.reward

    def part(self, rule: Rule, problem: ProblemSpec) -> Part:
        initial = self.initial_weights(rule, problem)
        if problem.predicting:
            return tables.Table(initial=initial)
        if problem.afterstates is not None:
            return _afterstate_table(problem.afterstates, problem, initial)
        if rule.entries(problem).v:
            return tables.UncachedTable(initial=initial)
        settings = {"initial": initial, "initial_value": rule.uniform_initial or 0}
        if problem.width and not rule.has_backward_traces:
            return tables.SimdTable(**settings, all_tied=2**problem.width - 1)
        kind = tables.TracedTable if rule.has_backward_traces else tables.CachedMaxTable
        return kind(**settings, all_tied=-np.diff(problem.indptr))

    def weight_counts(self, entries: Entries, problem: ProblemSpec) -> tuple[int, ...]:
        return entries.lengths(int(problem.indptr[-1]), len(problem.indptr) - 1)

    def read(self, memory: Memory, weights: Floats, entries: Entries, problem: ProblemSpec) -> Learned:
        visits = memory.of(ValuesPart).visits
        if problem.afterstates is None:
            return Learned(weights, visits, None)
        table = memory.of(afterstates.AfterstateTable)
        weights, visits = (np.take_along_axis(array, table.first_pair, axis=1) for array in (weights, visits))
        return Learned(table.rewards + weights, visits, None)


def _afterstate_table(after: Afterstates, problem: ProblemSpec, initial: float | Floats) -> Part:
    if after.listed is None:
        return afterstates.HashedAfterstateTable(initial=initial, pairs=np.arange(problem.indptr[-1]))
    distinct = np.unique_all(after.position * after.n_players + after.player)
    first_pair = distinct.indices[distinct.inverse_indices]
    return afterstates.AfterstateTable(initial=initial, first_pair=first_pair, rewards=after.reward)


@dataclass(frozen=True)
class LinearFeatures(Representation):
    """A feature has a weight for each action, one for V, or both. For afterstates, it has one for each player."""

    features: Features = field()

    divergence_cause = (
        "a step size that is too large, or bootstrapping off-policy with features, which can diverge at any step size. "
        "Lower alpha, raise lam, or learn on-policy."
    )

    @property
    def largest_alpha(self) -> float:
        return max(1, 1 / (self.features.squared_length or 1))

    def alpha_unit(self) -> float:
        if self.features.squared_length is None:
            raise TabrlError(
                "The default step size goes by the size of the features, and no sample of states shows it. Give the "
                "step sizes, or give the features' squared_length."
            )
        return 1 / self.features.squared_length

    def check_alpha(self, alpha: Rate) -> None:
        squared_length = self.features.squared_length or 1
        if (largest := _largest(alpha)) > LARGEST_STEP / squared_length:
            raise RateError(
                f"alpha reaches {largest:g}, and it is per weight: with these features an update would move a value "
                f"{largest * squared_length:.3g} times its error. To move it {largest:g} times, write "
                f"alpha={largest:g}/{squared_length:.4g}."
            )

    def with_defaults(self, algorithm: Any, problem: ProblemSpec) -> Any:
        policies = problem.policies
        if (
            isinstance(policies, ListedPolicies)
            and policies.policy.unsupported_example
            and algorithm.entries(problem).q
        ):
            raise TabrlError(
                f"The policy takes {policies.policy.unsupported_example}, and the log never does, so no weights stand "
                "for it. Give a policy that the log covers."
            )
        return replace(algorithm, features=self.features.with_defaults(problem))

    def check(self, algorithm: Any, problem: ProblemSpec) -> None:
        if not problem.is_continuous:
            return
        explore = getattr(algorithm, "explore", None)
        rates = {name: getattr(algorithm, name, None) for name in ("alpha", "epsilon")}
        rates["temperature"] = getattr(explore, "temperature", None)
        rates |= scheduled_options(algorithm) | scheduled_options(explore)
        by_visit = [name for name, rate in rates.items() if callable(rate) or getattr(rate, "per", None) == "visit"]
        if by_visit or isinstance(explore, UCB):
            raise TabrlError(
                f"{by_visit[0] if by_visit else 'UCB'} goes by a state's visits, and continuous states are never "
                'visited twice. Give a number, or a schedule with per="step" or per="episode".'
            )

    def n_columns(self, entries: Entries, problem: ProblemSpec) -> int:
        if problem.afterstates is not None:
            return problem.afterstates.n_players
        return sum(entries.lengths(len(problem.layout.actions), 1))

    def weight_counts(self, entries: Entries, problem: ProblemSpec) -> tuple[int, ...]:
        n_weights = self.features.n_features * self.n_columns(entries, problem)
        return (checks.count("The number of weights", n_weights, 1, 2**31 - 2),)

    def initial_weights(self, rule: Rule, problem: ProblemSpec) -> float | Floats:
        shape = self.features.n_features, self.n_columns(rule.entries(problem), problem)
        initial = rule.initial
        weights: Any
        if isinstance(initial, InitialValues):
            weights = initial.v if initial.q is None else initial.q
            assert weights is not None
            if initial.layout is not None or weights.shape not in (shape[:1], shape) or not np.isfinite(weights).all():
                raise TabrlError(
                    f"With features, initial is a number, or finite weights of the shape {shape[:1]} or {shape}."
                )
        else:
            weights = initial and self.features.constant_weights(initial)
        return np.broadcast_to(np.reshape(weights, (shape[0], -1)), shape).ravel() if np.ndim(weights) else weights

    def part(self, rule: Rule, problem: ProblemSpec) -> Part:
        kind, settings = self.values_part(rule.entries(problem), problem)
        return kind(initial=self.initial_weights(rule, problem), **settings)

    def values_part(self, entries: Entries, problem: ProblemSpec) -> tuple[type, dict[str, Any]]:
        """Its class, and its settings but for the weights."""
        columns = self.n_columns(entries, problem)
        after = problem.afterstates
        if not problem.is_continuous:
            matrix = self.features.matrix(problem.feature_states)
            settings = {
                "indptr": matrix.indptr,
                "first_weight": matrix.indices * np.int64(columns),
                "size": matrix.data,
            }
            settings |= _places(entries, problem)
            if after is None:
                return Matrix, settings
            return mixed_in(afterstates.ListedAfterstates, Matrix, "linear"), settings | {"rewards": after.reward}
        kind, settings = self.features.part(columns, problem.box().dimensions)
        if after is None:
            return kind, settings | _places(entries, problem)
        return afterstates.encoding_afterstates(kind), settings | {"state_of": np.arange(problem.indptr[-1])}

    def read(self, memory: Memory, weights: Floats, entries: Entries, problem: ProblemSpec) -> Learned:
        columns = weights.reshape(len(weights), self.features.n_features, -1)
        values = weights[:, :0]  # where no state is listed
        if not problem.is_continuous:
            matrix = self.features.matrix(problem.feature_states)
            places = tuple(_places(entries, problem).values())
            values = np.array([(matrix @ one)[places] for one in columns])
            values += 0 if problem.afterstates is None else problem.afterstates.reward
        return Learned(values, memory.of(ValuesPart).visits, None, self.as_shown(weights, entries, problem))

    def as_shown(self, weights: Floats, entries: Entries, problem: ProblemSpec) -> Floats:
        """An array whose last axis is of weights, with the axes that a result shows in place of that."""
        columns = weights.reshape(*weights.shape[:-1], self.features.n_features, -1)
        has_columns = entries.q if problem.afterstates is None else problem.afterstates.n_players > 1
        return columns if has_columns else columns[..., 0]

    def weight_bounds(self, lowest: Any, highest: Any) -> tuple[Any, Any]:
        """A weight may have the other sign than any value, and that of a small feature is larger than they are."""
        highest = 10 * np.maximum(-lowest, highest) / min(1, self.features.smallest_size)
        return -highest, highest


def representation_of(features: Features | None) -> Representation:
    return Tabular() if features is None else LinearFeatures(features)


def _places(entries: Entries, problem: ProblemSpec) -> dict[str, Any]:
    """Each entry's row of features, and its column. A log's pairs for what it does not show have no weights."""
    if (after := problem.afterstates) is not None:
        return {"state_of": after.position, "column_of": after.player}
    states = np.arange(len(problem.indptr) - 1)
    actions = np.zeros(problem.indptr[-1], int)
    actions[problem.places] = problem.layout.action
    column_of_v = len(problem.layout.actions) if entries.q else 0
    return {
        "state_of": entries.join(np.repeat(states, np.diff(problem.indptr)), states),
        "column_of": entries.join(actions, np.full(len(states), column_of_v)),
    }


def _largest(rate: Rate) -> float:
    if isinstance(rate, BuiltIn):
        return 1.0 if isinstance(rate, Inverse) else max(rate.start, rate.end)
    if isinstance(rate, Schedule):
        return 0.0  # only the run can tell
    return max(map(rate, range(1, 101))) if callable(rate) else rate
