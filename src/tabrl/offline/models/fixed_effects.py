"""Fixed effects for columns of thin categories.

A model that shrinks each category's mean leaves most of its confounding in place. Comparing the actions within
categories leaves none, but costs a degree of freedom for each category, so it is done in full only where a test finds
confounding.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import chdtrc

from ...core.codes import Floats
from ...logs.categorical import Indices, Integers, factorize_pairs
from .features import MAX_INTERACTING_ACTIONS, Matrix

MAX_VARIANCE_INFLATION = 0.03  # the share by which partial fixed effects may raise a variance
# The test for confounding has this level for each category per row, since thinner categories give it less power.
LEVEL_PER_SHARE = 0.4
SECOND_TEST_LENIENCY = 4  # the factor on a column's level, once the log does not look like a trial
MAX_ABSORBED_SHARE = 0.6  # categories per row, above which fixed effects are so noisy that `STRICT_ALPHA` applies
STRICT_ALPHA = 0.002
VARYING_ALPHA = 0.25  # of the test that effects vary: lax, as a missed slope is a bias and a needless one only noise
PROBE_CELLS = 20_000  # rows times random vectors, in the trace estimator
MAX_PROBES = 100
MAX_SWEEPS = 200  # of the alternating projections
TOLERANCE = 1e-4


class Categories(NamedTuple):
    name: str
    codes: Indices


class Residuals(NamedTuple):
    """What the models of the other covariates leave unexplained in each row."""

    action: Integers
    assignment: Floats  # a column for each action: its indicator, less its propensity
    outcome: Floats


def confounders(
    columns: Sequence[Categories], joint: Categories | None, residuals: Residuals, unit: Indices | None
) -> list[Categories]:
    """Return the columns that seem to confound the action. `joint` has a category for each state."""
    unit = _assigned_together(unit, residuals.action)
    tests = [_test(column.codes, residuals, unit) for column in columns]
    # All columns are first tested at once, so that listing more of them does not make a trial look confounded.
    is_confounded = bool(tests) and _fisher(*(test.p for test in tests)) < max(test.level for test in tests)
    ranked = sorted(zip(tests, columns, strict=True), key=lambda pair: pair[0].p)
    significant = [column for test, column in ranked if test.p * len(tests) < STRICT_ALPHA]
    likely = [column for test, column in ranked if is_confounded and test.p < SECOND_TEST_LENIENCY * test.level]
    found = max(significant, within_dof_limit(likely), key=len)
    if joint is not None:
        left = _within(found, np.column_stack([residuals.assignment, residuals.outcome]))
        if _test(joint.codes, Residuals(residuals.action, left[:, :-1], left[:, -1]), unit).p < STRICT_ALPHA:
            return [*found, joint]
    return found


def explains(codes: Indices, outcome: Floats) -> bool:
    """Whether the categories' mean outcomes differ by more than chance."""
    sizes = np.bincount(codes)
    between = np.sum(np.bincount(codes, outcome - outcome.mean()) ** 2 / sizes)
    return bool(chdtrc(len(sizes) - 1, between / max(outcome.var(), 1e-300)) < STRICT_ALPHA)


def within_dof_limit(columns: Sequence[Categories]) -> list[Categories]:
    """Return the first of the columns, up to `MAX_ABSORBED_SHARE` categories per row in all."""
    absorbed_share = np.cumsum([(column.codes.max() + 1) / len(column.codes) for column in columns])
    return list(columns[: int(np.sum(absorbed_share <= MAX_ABSORBED_SHARE))])


def partial_adjustment_share(before: Floats, after: Floats, action: Integers, unit: Indices | None) -> float:
    """Return how far weighted residuals may move from `before` to `after`, until their variance is too high.

    The bias falls in proportion to that share, while the variance at first rises only as its square.
    """
    if unit is not None:
        cell = factorize_pairs(action, unit)[2]
        before, after = np.bincount(cell, before), np.bincount(cell, after)
    change = after - before
    square = float(change @ change)
    cross = float(change @ before)
    allowed = MAX_VARIANCE_INFLATION * float(before @ before)
    return min((math.sqrt(cross**2 + square * allowed) - cross) / square, 1.0) if square else 1.0


def refit_within(
    absorbed: Sequence[Categories],
    q: Floats,
    action: Integers,
    outcome: Floats,
    terms: Matrix,
    propensity: Floats,
    unit: Indices | None,
    may_vary: bool,
) -> tuple[Floats, NDArray[np.bool_]]:
    """Correct `q` by least squares on the actions, the `terms` and the categories. `propensity` is of the action taken.

    With `may_vary`, the actions' effects may differ between categories. Also return, for each action, whether enough
    categories compare it with another.
    """
    n, n_actions = q.shape
    rows = np.arange(n)
    taken = np.eye(n_actions)[action]
    # An action may be commoner in the categories where it does better, so its effect may vary with its share there.
    interacting = absorbed if may_vary and n_actions <= MAX_INTERACTING_ACTIONS else []
    modifiers = [np.ones_like(taken), *((_averaging(codes) @ taken)[codes] for _, codes in interacting)]
    columns = np.column_stack([outcome - q[rows, action], *(taken * each for each in modifiers), terms])
    columns, others = np.hsplit(_within(absorbed, columns), [1 + n_actions * len(modifiers)])
    columns = columns - others @ _least_squares(others, columns)
    target, design = columns[:, 0], columns[:, 1:]

    # A row's own outcome is part of its category's mean, so its residual is too small: 0 if it is alone. This factor
    # makes the weighted residuals respond fully to an error in an action's effect, as cross-fitted ones do.
    expected = np.bincount(action, (1 - propensity) / propensity, n_actions)
    response = np.bincount(action, design[rows, action] / propensity, n_actions)
    is_compared = response * math.sqrt(n) > expected
    factor = np.divide(expected, response, out=np.ones(n_actions), where=is_compared)
    # Where the actions are better balanced than by chance, as in matched pairs, their variance needs a larger one.
    unit = _assigned_together(unit, action)
    dof_share = _residual_dof_share(absorbed, rows if unit is None else unit)
    factor = np.maximum(factor, np.sqrt(factor / dof_share))

    if _effects_vary(design, target, n_actions, n * dof_share):
        factor *= _standard_error_ratio(design, taken, modifiers)
    else:
        design, modifiers = design[:, :n_actions], modifiers[:1]
    slopes = _least_squares(design, target)
    residual = target - design @ slopes
    q = q + sum(each * slope for each, slope in zip(modifiers, slopes.reshape(-1, n_actions), strict=True))
    return q + (outcome - factor[action] * residual - q[rows, action])[:, None], is_compared


def _assigned_together(unit: Indices | None, action: Integers) -> Indices | None:
    """Return `unit` if each keeps one action, and None if the actions were assigned row by row."""
    return unit if unit is not None and len(factorize_pairs(unit, action)[0]) == len(np.unique(unit)) else None


def _residual_dof_share(absorbed: Sequence[Categories], unit: Integers) -> float:
    """Return the share of the degrees of freedom that fixed effects leave, by Hutchinson's trace estimator.

    A count of the categories would be wrong where one column's lie within another's.
    """
    n_units = int(unit.max()) + 1
    n_probes = min(1 + PROBE_CELLS // len(unit), MAX_PROBES)
    signs = np.random.default_rng(0).choice(np.array([-1.0, 1.0]), (n_units, n_probes))
    return max(float(np.mean(_within(absorbed, signs[unit]) ** 2)), 1 / len(unit))


def _effects_vary(design: Floats, target: Floats, n_actions: int, dof: float) -> bool:
    """Whether the columns after the actions' own explain a significant part of `target`."""
    constant, varying = (
        np.sum((target - each @ _least_squares(each, target)) ** 2) for each in (design[:, :n_actions], design)
    )
    n_slopes = (design.shape[1] // n_actions - 1) * (1 if n_actions == 2 else n_actions)
    statistic = max((constant - varying) * dof / max(varying, 1e-300), 0)
    return bool(n_slopes and chdtrc(n_slopes, statistic) < VARYING_ALPHA)


def _standard_error_ratio(design: Floats, taken: Floats, modifiers: Sequence[Floats]) -> float:
    """Return the most by which varying effects multiply the standard error of the gain from always taking an action."""
    n_actions = taken.shape[1]
    changes = np.hstack([np.diag(each.mean(axis=0)) - (taken * each).mean(axis=0) for each in modifiers])
    constant, varying = (
        np.einsum("ij,ji->i", changes[:, :size], np.linalg.solve(_gram(design[:, :size]), changes[:, :size].T))
        for size in (n_actions, design.shape[1])
    )
    return math.sqrt(np.max(varying / np.maximum(constant, 1e-300)))


class _Test(NamedTuple):
    p: float
    level: float


def _test(codes: Integers, residuals: Residuals, unit: Indices | None) -> _Test:
    """Test whether a row's action depends on the actions, or on the outcomes, of the other rows in its category.

    Neither does in a randomised trial, whatever the categories do to the outcome.
    """
    action, assignment, outcome = residuals
    shares = np.bincount(action) / len(action)
    if unit is not None:  # A unit's rows in one category count as one.
        codes, _, cell = factorize_pairs(codes, unit)
        means = _averaging(cell)
        assignment = means @ assignment
        outcome = means @ outcome
    n = len(codes)
    sizes = np.bincount(codes)
    size = sizes[codes]
    absorbed_share = len(sizes) / n
    if absorbed_share == 1:
        return _Test(1.0, 0.0)

    n_contrasts = len(shares) - 1
    assignment = assignment / np.sqrt(shares)  # as in Pearson's statistic
    squares = (assignment**2).sum(axis=1)
    averaging = _averaging(codes)
    agreement = sizes @ ((averaging @ assignment) ** 2).sum(axis=1) - np.sum(squares / size)
    agreement += squares.mean() * (1 - absorbed_share)  # since residuals add up to 0
    variance = np.sum((averaging @ squares) ** 2) - np.sum((squares / size) ** 2)
    dof = n_contrasts * np.sum(1 - 1 / sizes)
    by_actions = chdtrc(dof, max(dof + agreement * math.sqrt(dof * n_contrasts / max(variance, 1e-300)), 0))

    others = (averaging @ outcome)[codes] - outcome / size
    by_outcomes = chdtrc(
        n_contrasts, np.sum((others @ assignment) ** 2) * n_contrasts / max(others**2 @ squares, 1e-300)
    )

    level = LEVEL_PER_SHARE * absorbed_share if absorbed_share <= MAX_ABSORBED_SHARE else 0
    return _Test(_fisher(by_actions, by_outcomes), max(level, STRICT_ALPHA))


def _fisher(*p_values: float) -> float:
    """Combine independent tests by Fisher's method."""
    return float(chdtrc(2 * len(p_values), -2 * np.log(np.maximum(p_values, 1e-300)).sum()))


def _averaging(codes: Integers) -> sparse.csr_array:
    """Return the matrix that takes the mean of each category's rows."""
    return sparse.csr_array((1 / np.bincount(codes)[codes], (codes, np.arange(len(codes)))))


def _within(absorbed: Sequence[Categories], matrix: Floats) -> Floats:
    """Subtract the categories' means from `matrix`, in place. Several columns take alternating projections."""
    averagings = [(_averaging(column.codes), column.codes) for column in absorbed]
    tolerance = TOLERANCE * matrix.std(axis=0)
    for _ in range(MAX_SWEEPS if len(absorbed) > 1 else 1):
        has_settled = True
        for averaging, codes in averagings:
            means = averaging @ matrix
            matrix -= means[codes]
            has_settled &= bool((np.sqrt(np.mean(means**2, axis=0)) <= tolerance).all())
        if has_settled:
            break
    return matrix


def _gram(design: Floats) -> Floats:
    """Columns are on a scale of 1. The slight penalty gives a slope of 0 to those that the categories have absorbed."""
    return design.T @ design + 1e-7 * len(design) * np.eye(design.shape[1])


def _least_squares(design: Floats, target: Floats) -> Floats:
    return np.linalg.solve(_gram(design), design.T @ target)
