"""How an algorithm holds its values: in a table, or as the weights of a linear function."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ..core import checks
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..jit.parts import Part
from ..rules import tables
from .exploration import UCB
from .features import FeatureMatrix, Tiles
from .initial import InitialValues
from .problem import Entries, ListedPolicies, ProblemSpec
from .schedules import BuiltIn, Inverse, Linear, Rate, Schedule

LARGEST_STEP = 2  # α xᵀx, past which an update leaves a larger error than it found


class Rule(Protocol):
    """What a representation reads of an `Incremental` algorithm."""

    @property
    def initial(self) -> Any: ...
    @property
    def uniform_initial(self) -> float | None: ...
    @property
    def has_backward_traces(self) -> bool: ...
    def entries(self, problem: ProblemSpec) -> Entries: ...
    def initial_entries(self, problem: ProblemSpec) -> float | Floats: ...


class Representation:
    tiles: Tiles | None = None  # with which it can take continuous states
    has_features = False
    divergence_cause = ""

    @property
    def largest_alpha(self) -> float:
        """It is above 1 where features are so small that only a larger α can move a value all the way to its target."""
        return 1

    def part(self, rule: Rule, problem: ProblemSpec) -> Part:
        raise NotImplementedError

    def with_defaults[A](self, algorithm: A, problem: ProblemSpec) -> A:
        """The algorithm with those defaults resolved that depend on the representation."""
        return algorithm

    def check(self, algorithm: object, problem: ProblemSpec) -> None:
        """Refuse options that cannot work with it."""

    def weight_counts(self, entries: Entries, problem: ProblemSpec) -> tuple[int, ...]:
        """The lengths of the segments of its array of weights. Each grows by itself when states are added."""
        raise NotImplementedError

    def n_columns(self, entries: Entries, problem: ProblemSpec) -> int:
        """How many weights lie side by side for each feature."""
        return 1

    def entry_values(self, weights: Floats, entries: Entries, problem: ProblemSpec) -> Floats:
        return weights

    def reported_weights(self, weights: Floats, entries: Entries, problem: ProblemSpec) -> Floats | None:
        """A copy of each run's, in the shape that a result shows."""
        return None

    def weight_bounds(self, lowest: object, highest: object) -> tuple[Any, Any]:
        """Given the bounds on values."""
        return lowest, highest


class Tabular(Representation):
    def part(self, rule: Rule, problem: ProblemSpec) -> Part:
        initial = rule.initial_entries(problem)
        if problem.predicting:
            return tables.Table(initial=initial)
        settings = {"initial": initial, "initial_value": rule.uniform_initial or 0}
        if problem.width and not rule.has_backward_traces:
            return tables.SimdTable(**settings, all_tied=2**problem.width - 1)
        kind = tables.TracedTable if rule.has_backward_traces else tables.CachedMaxTable
        return kind(**settings, all_tied=-np.diff(problem.indptr))

    def weight_counts(self, entries: Entries, problem: ProblemSpec) -> tuple[int, ...]:
        return entries.lengths(int(problem.indptr[-1]), len(problem.indptr) - 1)


@dataclass(frozen=True)
class LinearFeatures(Representation):
    """Each feature has a column of weights for each action, one for V, or both."""

    features: Tiles | FeatureMatrix

    has_features = True
    divergence_cause = (
        "a step size that is too large, or bootstrapping off-policy with features, which can diverge at any step size. "
        "Lower alpha, raise lam, or learn on-policy."
    )

    @property
    def tiles(self) -> Tiles | None:  # type: ignore[override]
        return self.features if isinstance(self.features, Tiles) else None

    @property
    def largest_alpha(self) -> float:
        return max(1, 1 / self.features.squared_length)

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
        features = self.features.with_defaults(problem)
        alpha = algorithm.alpha
        unit = 1 / features.squared_length
        if isinstance(alpha, Inverse) and alpha.is_default:  # which suits a table
            alpha = Linear(0.3 * unit, 0.01 * unit) if problem.span else 0.1 * unit
        if (largest := _largest(alpha)) > LARGEST_STEP * unit:
            raise TabrlError(
                f"alpha reaches {largest:g}, and it is per weight: with these features an update would move a value "
                f"{largest / unit:.3g} times its error. To move it {largest:g} times, write "
                f"alpha={largest:g}/{1 / unit:.4g}."
            )
        return replace(algorithm, features=features, alpha=alpha)

    def check(self, algorithm: Any, problem: ProblemSpec) -> None:
        if not problem.is_continuous:
            return
        explore = getattr(algorithm, "explore", None)
        rates = {
            "alpha": algorithm.alpha,
            "epsilon": getattr(algorithm, "epsilon", None),
            "temperature": getattr(explore, "temperature", None),
        }
        by_visit = [name for name, rate in rates.items() if callable(rate) or getattr(rate, "per", None) == "visit"]
        if by_visit or isinstance(explore, UCB):
            raise TabrlError(
                f"{by_visit[0] if by_visit else 'UCB'} goes by a state's visits, and continuous states are never "
                'visited twice. Give a number, or a schedule with per="step" or per="episode".'
            )

    def n_columns(self, entries: Entries, problem: ProblemSpec) -> int:
        return sum(entries.lengths(len(problem.layout.actions), 1))

    def weight_counts(self, entries: Entries, problem: ProblemSpec) -> tuple[int, ...]:
        n_weights = self.features.n_features * self.n_columns(entries, problem)
        return (checks.count("The number of weights", n_weights, 1, 2**31 - 2),)

    def part(self, rule: Rule, problem: ProblemSpec) -> Part:
        entries = rule.entries(problem)
        features = self.features if problem.is_continuous else self.features.matrix(problem)
        weights = _initial_weights(rule.initial, features, self.n_columns(entries, problem))
        return LinearFeatures(features).part_with(weights, entries, problem)

    def part_with(self, weights: float | Floats, entries: Entries, problem: ProblemSpec) -> Part:
        state_of, column_of = _states_and_columns(entries, problem)
        columns = self.n_columns(entries, problem)
        return self.features.part(columns, initial=weights, state_of=state_of, column_of=column_of)

    def entry_values(self, weights: Floats, entries: Entries, problem: ProblemSpec) -> Floats:
        if problem.is_continuous:  # no state is listed
            return weights[:, :0]
        matrix = self.features.matrix(problem).sparse
        places = _states_and_columns(entries, problem)
        return np.array([(matrix @ one.reshape(matrix.shape[1], -1))[places] for one in weights])

    def reported_weights(self, weights: Floats, entries: Entries, problem: ProblemSpec) -> Floats:
        weights = weights.reshape(-1, self.features.n_features, self.n_columns(entries, problem))
        return (weights if entries.q else weights[..., 0]).copy()

    def weight_bounds(self, lowest: Any, highest: Any) -> tuple[Any, Any]:
        """A weight may have the other sign than any value, and that of a small feature is larger than they are."""
        sizes = np.ones(1) if isinstance(self.features, Tiles) else abs(self.features.sparse).max(axis=0).data
        highest = 10 * np.maximum(-lowest, highest) / min(1, sizes.min())
        return -highest, highest


def representation_of(features: Tiles | FeatureMatrix | None) -> Representation:
    return Tabular() if features is None else LinearFeatures(features)


def _initial_weights(initial: Any, features: Tiles | FeatureMatrix, columns: int) -> float | Floats:
    if not isinstance(initial, InitialValues):
        totals = np.unique([features.tilings] if isinstance(features, Tiles) else features.sparse.sum(axis=1))
        totals = totals[totals != 0]
        if initial and not (len(totals) and np.allclose(totals, totals[0])):
            raise TabrlError("No weights need give every state one value with these features. Give initial as weights.")
        return initial and initial / totals[0]
    weights = initial.v if initial.q is None else initial.q
    assert weights is not None
    shapes = (features.n_features,), (features.n_features, columns)
    if initial.layout is not None or weights.shape not in shapes or not np.isfinite(weights).all():
        raise TabrlError(
            f"With features, initial is a number, or finite weights of the shape {shapes[0]} or {shapes[1]}."
        )
    return np.broadcast_to(weights.reshape(len(weights), -1), shapes[1]).ravel()


def _states_and_columns(entries: Entries, problem: ProblemSpec) -> tuple[Any, Any]:
    """Of each entry. A log's pairs for what it does not show have no weights of their own."""
    states = np.arange(len(problem.indptr) - 1)
    actions = np.zeros(problem.indptr[-1], int)
    actions[problem.places] = problem.layout.action
    column_of_v = len(problem.layout.actions) if entries.q else 0
    state_of = entries.join(np.repeat(states, np.diff(problem.indptr)), states)
    return state_of, entries.join(actions, np.full(len(states), column_of_v))


def _largest(rate: Rate) -> float:
    if isinstance(rate, BuiltIn):
        return 1.0 if isinstance(rate, Inverse) else max(rate.start, rate.end)
    if isinstance(rate, Schedule):
        return 0.0  # only the run can tell
    return max(map(rate, range(1, 101))) if callable(rate) else rate
