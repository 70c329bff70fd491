"""Features of raw covariates for regression: linear terms, and nonlinear ones chosen by forward selection."""

import itertools
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, ndtr, ndtri
from sklearn.tree import DecisionTreeRegressor

from ...core.codes import Floats
from ...logs.categorical import Indices, Integers
from ...logs.covariates import Covariate

type Matrix = NDArray[np.floating]

MAX_ONE_HOT = 20  # levels, above which a categorical column is target encoded
THIN_ROWS = 50  # for each level, below which even a few levels are thin
PRIOR_ROWS = 3  # by which a level's mean is shrunk
MAX_IN_PRODUCTS = 40  # columns
MAX_SELECTED = 60  # terms
MAX_SELECTION_CELLS = 2 * 10**7  # rows times terms
MAX_INTERACTING_ACTIONS = 5
KNOTS = np.array([0.03, *np.linspace(0.1, 0.9, 9), 0.97])  # as quantiles
MAX_KNOTS = 300  # in all splines
TAIL_ROWS = 60  # beyond a spline's last knot
MAX_RULE_ROUNDS = 4
MIN_RULE_ROWS = 20
SELECTION_ALPHA = 0.05  # the risk of selecting any term that explains nothing


class Factor(NamedTuple):
    """A function of one column."""

    column: int
    shape: str = "linear"
    knot: float = 0.0


class Term(NamedTuple):
    """A product of factors, in the rows of one action or of all."""

    factors: tuple[Factor, ...]
    action: int | None = None

    @property
    def is_indicator(self) -> bool:
        return all(factor.shape in ("above", "below") for factor in self.factors)


_SHAPES: dict[str, Callable[[Matrix, float], NDArray[Any]]] = {
    "linear": lambda x, knot: x,
    "hinge": lambda x, knot: np.maximum(x - knot, 0),
    "above": np.greater,
    "below": np.less_equal,
}


class Features:
    """Standardised columns: numbers, indicators of levels and of missing numbers, and target encodings."""

    def __init__(
        self,
        covariates: Sequence[Covariate],
        targets: Floats,
        fold: Integers,
        cell: Indices | None,
        unit: Indices | None,
        encodes_thin: bool,
    ) -> None:
        """`targets` has a row for each quantity to be predicted. `cell` groups the rows by all covariates at once."""
        n = len(fold)
        self.unit = unit
        plain: list[NDArray[np.number | np.bool_]] = []
        groupings = []
        steps = []  # at the edges of bins
        optional = [] if cell is None else [cell]  # they may or may not behave as categories
        for covariate in covariates:
            missing = np.isnan(covariate.values)
            if covariate.levels is None:
                known = covariate.values[~missing]
                plain.append(
                    np.where(missing, known.mean(), covariate.values) if 0 < len(known) < n else covariate.values
                )
                steps += [covariate.values >= edge for edge in (covariate.edges or [])[:MAX_ONE_HOT]]
                optional += [covariate.codes()] if covariate.is_whole else []
            elif len(covariate.levels) <= MAX_ONE_HOT:
                plain += [covariate.values == code for code in range(1, len(covariate.levels))]
            else:
                groupings.append(covariate.codes())
            plain += [missing] if missing.any() else []
        optional = [codes for codes in optional if 2 < codes.max() + 1 < n / 2]
        if not encodes_thin:
            groupings, optional = ([codes for codes in each if not is_thin(codes)] for each in (groupings, optional))
        plain = [column for column in plain if column.min() < column.max()]
        self.n_plain = len(plain)
        self.linear = [Term((Factor(at),)) for at in range(len(plain) + len(groupings) * len(targets))]
        encoded = (_target_encoding(codes, target, fold) for codes in groupings + optional for target in targets)
        self.columns = np.empty(
            (n, len(self.linear) + len(optional) * len(targets) + len(steps)), np.float32, order="F"
        )
        for at, column in enumerate(itertools.chain(plain, encoded, steps)):
            self.columns[:, at] = (column - column.mean()) / (column.std() or 1)

    def design(
        self,
        terms: Sequence[Term],
        rows: Integers | slice,
        action: Integers | int | None = None,
        limit: float | None = None,
    ) -> Matrix:
        """Return a column for each term, as if `action` were taken in these rows. `limit` clips outliers."""
        columns = np.asfortranarray(self.columns[rows])
        design = np.empty((len(columns), len(terms)), np.float32, order="F")
        for at, term in enumerate(terms):
            factors = [_SHAPES[shape](columns[:, x], knot) for x, shape, knot in term.factors]
            value = reduce(np.multiply, factors if limit is None else [np.clip(x, -limit, limit) for x in factors])
            design[:, at] = value if term.action is None else value * (action == term.action)
        return design

    @cached_property
    def _univariate(self) -> list[Term]:
        terms = [Term((Factor(at),)) for at in range(self.columns.shape[1])]
        sample = np.sort(self.columns[:: 1 + len(self.columns) // 10_000, : self.n_plain], axis=0)
        for at, values in enumerate(sample.T):
            if np.count_nonzero(np.diff(values)) > 1:
                knots = np.unique(values[(KNOTS * len(values)).astype(int)])
                terms += [Term((Factor(at, shape, x),)) for x in knots.tolist() for shape in ("hinge", "above")]
                terms.append(Term((Factor(at), Factor(at))))
        return terms

    def select(self, given: Sequence[Term], target: Matrix, action: Integers | None = None) -> list[Term]:
        """Return the terms that explain a significant part of `target`, beyond the `given` ones and any `action`.

        `target` has a column for each quantity to be predicted.
        """
        pairs = itertools.combinations(range(min(self.n_plain, MAX_IN_PRODUCTS)), 2)
        candidates = self._univariate + [Term((Factor(first), Factor(second))) for first, second in pairs]
        n_actions = 1 if action is None else int(action.max()) + 1
        if 1 < n_actions <= MAX_INTERACTING_ACTIONS:
            interacting = range(n_actions == 2, n_actions)
            candidates += [term._replace(action=at) for at in interacting for term in self._univariate]
        if not candidates:
            return []
        size = min(len(target), max(MAX_SELECTION_CELLS // len(candidates), 2000))
        rows = np.random.default_rng(0).choice(len(target), size, replace=False, shuffle=False)
        taken = np.zeros(size, int) if action is None else action[rows]
        base = np.column_stack([np.eye(n_actions)[taken], self.design(given, rows, taken)])
        design = self.design(candidates, rows, taken)
        n_fixed = len(candidates)
        unit = None if self.unit is None else self.unit[rows]
        chosen = _forward_selection(base, design, target[rows], unit)
        # Conjunctions of thresholds are too many to list, so trees propose them (Friedman and Popescu, 2008). Each tree
        # is fitted to what the rules that were chosen so far leave unexplained.
        kept: list[int] = []
        for _ in range(MAX_RULE_ROUNDS if chosen else 0):
            explained = np.column_stack([base, design[:, kept]])
            rules = self._rules(rows, target[rows] - explained @ np.linalg.lstsq(explained, target[rows])[0])
            earlier = len(candidates)
            candidates += rules
            design = np.column_stack([design, self.design(rules, rows)])
            chosen = _forward_selection(base, design, target[rows], unit)
            if max(chosen, default=0) < earlier:
                break
            kept = [at for at in chosen if at >= n_fixed]
        return [candidates[at] for at in chosen]

    def with_splines(self, terms: list[Term]) -> list[Term]:
        """Give a whole linear spline to each column that has a curve, since selection drops its gentler bends."""
        n = len(self.columns)
        # The error of a spline must shrink faster than the sampling error, in the tails too.
        reach = ndtri(1 - min(TAIL_ROWS / n, 0.05))
        curved = sorted({term.factors[0].column for term in terms if _is_curve(term)})
        quantiles = ndtr(np.linspace(-reach, reach, min(int(1.4 * n**0.25), MAX_KNOTS // max(len(curved), 1))))
        knots = {at: np.unique(np.quantile(self.columns[:, at], quantiles, method="lower")).tolist() for at in curved}
        splines = [Term((Factor(at, "hinge", knot),)) for at in curved for knot in knots[at]]
        return [term for term in terms if not _is_plain_hinge(term)] + splines

    def _rules(self, rows: Integers, target: Matrix) -> list[Term]:
        """Return the conditions on the path to each node of a regression tree, and their subsets."""
        model = DecisionTreeRegressor(max_depth=4, max_leaf_nodes=8, min_samples_leaf=MIN_RULE_ROWS, random_state=0)
        tree = model.fit(self.columns[rows], target).tree_
        paths: dict[int, tuple[Factor, ...]] = {0: ()}
        for node in np.flatnonzero(tree.children_left >= 0).tolist():
            for child, shape in ((tree.children_left[node], "below"), (tree.children_right[node], "above")):
                paths[child] = (*paths[node], Factor(int(tree.feature[node]), shape, float(tree.threshold[node])))
        subsets = (part for path in paths.values() for size in (1, 2, 3) for part in itertools.combinations(path, size))
        return [Term(factors) for factors in dict.fromkeys(subsets)]


def is_thin(codes: Indices) -> bool:
    """Whether there are too many categories for a term each, or too few rows in them."""
    n_levels = int(codes.max()) + 1
    return n_levels > MAX_ONE_HOT or n_levels > max(2, len(codes) / THIN_ROWS)


def _is_curve(term: Term) -> bool:
    first, *others = term.factors
    return all(other.column == first.column for other in others) and (bool(others) or first.shape != "linear")


def _is_plain_hinge(term: Term) -> bool:
    return term.action is None and [factor.shape for factor in term.factors] == ["hinge"]


def _target_encoding(codes: Indices, target: Floats, fold: Integers) -> Floats:
    """Return the shrunk mean of `target` among the rows of the other folds that have the same code."""
    target = target - target.mean()
    own = codes.astype(np.int64) * (int(fold.max()) + 1) + fold
    total = np.bincount(codes, target)[codes] - np.bincount(own, target)[own]
    encoded = total / (np.bincount(codes)[codes] - np.bincount(own)[own] + PRIOR_ROWS)
    # In matched pairs the other row's action gives this one's away, though each had an even chance.
    return encoded * (encoded @ target > 0)


def _forward_selection(base: Matrix, candidates: Matrix, target: Matrix, unit: Indices | None) -> list[int]:
    """Add the candidate that most reduces the residual sum of squares, for as long as it passes a Bonferroni test."""
    n, n_candidates = candidates.shape
    vectors, sizes, _ = np.linalg.svd(base, full_matrices=False)
    basis = vectors[:, sizes > 1e-6 * sizes[0]].astype(np.float32)
    total = np.einsum("ij,ij->j", candidates, candidates)
    unexplained = total - ((basis.T @ candidates) ** 2).sum(axis=0)
    residual = ((target - target.mean(axis=0)) / np.maximum(target.std(axis=0), 1e-300)).astype(np.float32)
    residual -= basis @ (basis.T @ residual)
    critical = chdtri(target.shape[1], SELECTION_ALPHA / n_candidates)
    chosen: list[int] = []
    while len(chosen) < MAX_SELECTED and (dof := n - basis.shape[1]) > 10:
        variance = np.maximum((residual**2).sum(axis=0) / dof, 1e-8)
        if unit is not None:  # Rows of one unit are less evidence than their number suggests.
            variance = np.maximum(variance, [np.sum(np.bincount(unit, column) ** 2) / dof for column in residual.T])
        usable = unexplained > 1e-3 * total
        statistic = (candidates.T @ residual) ** 2 @ (1 / variance) / np.where(usable, unexplained, np.inf)
        if statistic.max() < critical:
            break
        chosen.append(int(statistic.argmax()))
        new = candidates[:, chosen[-1]] - basis @ (basis.T @ candidates[:, chosen[-1]])
        new /= np.linalg.norm(new)
        basis = np.column_stack([basis, new])
        unexplained -= (new @ candidates) ** 2
        residual -= np.outer(new, new @ residual)
    return chosen
