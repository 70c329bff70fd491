"""A shallow decision tree that maximises the doubly robust scores of the actions (Athey and Wager, 2021)."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ...core.layout import Labels
from ...logs.categorical import Integers
from ...logs.covariates import Covariate
from ...results.decision_tree import DecisionTree, Split

MAX_LEAVES = 8
MAX_DEPTH = 4
MAX_THRESHOLDS = 63  # of a column
MAX_LEVELS = 30  # of a categorical column, the commonest of which may be asked about
MAX_ROWS = 200_000
PENALTY = 2  # times the log of the number of questions: the chi-square statistic that a split must exceed


def fit_tree(
    covariates: Sequence[Covariate], scores: Floats, rows: Integers, actions: Labels, min_rows: int
) -> DecisionTree:
    """Fit a tree to `rows` of the `scores`, which have a column for each action.

    A regression tree finds where the actions' advantages differ, and is pruned to its significant splits. Each leaf
    takes its best action, and leaves that agree are merged.
    """
    from sklearn.tree import DecisionTreeRegressor

    if len(rows) > MAX_ROWS:
        rows = np.random.default_rng(0).choice(rows, MAX_ROWS, replace=False)
    advantages = scores[rows] - scores[rows].mean(axis=1, keepdims=True)
    advantages /= advantages.std() or 1
    questions = [found for part, column in enumerate(covariates) for found in _questions(part, column[rows])]
    n_questions = sum(len(splits) for _, splits in questions)
    fitted = (
        DecisionTreeRegressor(
            max_depth=MAX_DEPTH,
            max_leaf_nodes=MAX_LEAVES,
            min_samples_leaf=max(min_rows, math.ceil(2 * math.sqrt(len(rows)))),
            ccp_alpha=PENALTY * math.log(n_questions + 1) * advantages.var(axis=0).mean() / len(rows),
            random_state=0,
        )
        .fit(np.column_stack([answers for answers, _ in questions] or [np.zeros(len(rows))]), advantages)
        .tree_
    )
    splits: list[Split] = []
    choices: list[int] = []

    def best_actions(node: int) -> set[int]:
        if fitted.children_left[node] < 0:
            return {int(fitted.value[node].argmax())}
        return best_actions(fitted.children_left[node]) | best_actions(fitted.children_right[node])

    def add(node: int) -> int:
        if len(best := best_actions(node)) == 1:
            choices.extend(best)
            return -len(choices)
        options = questions[fitted.feature[node]][1]
        threshold = fitted.threshold[node]
        if math.isinf(threshold):  # It separates the missing numbers, on its right, from the rest.
            split = Split(options[0].part, None)
        else:
            split = replace(options[int(threshold)], missing_is_below=bool(fitted.missing_go_to_left[node]))
        yes, no = fitted.children_left[node], fitted.children_right[node]
        if split.threshold is None:
            yes, no = no, yes
        at = len(splits)
        splits.append(split)
        splits[at] = replace(split, yes=add(yes), no=add(no))
        return at

    add(0)
    return DecisionTree(_names(covariates), tuple(splits), actions, np.eye(len(actions))[choices])


def single_leaf(covariates: Sequence[Covariate], actions: Labels, action: int) -> DecisionTree:
    return DecisionTree(_names(covariates), (), actions, np.eye(len(actions))[[action]])


def _names(covariates: Sequence[Covariate]) -> tuple[str, ...]:
    return tuple(covariate.name for covariate in covariates)


def _questions(part: int, covariate: Covariate) -> list[tuple[NDArray[np.floating], list[Split]]]:
    """Return inputs for the regression tree, each with its splits: the `k`th separates its values up to k."""
    values = covariate.values
    missing = np.isnan(values)
    if covariate.levels is not None:
        counts = np.bincount(values[~missing].astype(int))
        common = np.argsort(-counts, kind="stable")[: min(MAX_LEVELS, np.count_nonzero(counts))].tolist()
        asked = [(values == code, covariate.levels[code]) for code in common] + [(missing, None)] * bool(missing.any())
        return [(answers.astype(np.float32), [Split(part, None, label)]) for answers, label in asked]
    edges = covariate.edges or _thresholds(values[~missing])
    ranks = np.where(missing, np.nan, np.searchsorted(edges, values, "right")).astype(np.float32)
    return [(ranks, [Split(part, edge, saw_missing=bool(missing.any())) for edge in edges or [0.0]])]


def _thresholds(values: Floats) -> list[float]:
    """Return round numbers that lie just above the quantiles."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        return []
    quantiles = np.quantile(values, np.linspace(0, 1, MAX_THRESHOLDS + 2), method="lower")
    below = np.unique(np.minimum(np.searchsorted(distinct, quantiles[1:-1]), len(distinct) - 2))
    # A threshold may move up to a fifth of the way to the next quantile, if that makes it rounder.
    reach = np.diff(below, append=len(distinct) - 1) // 5 + 1
    return [
        _roundest(low, high)
        for low, high in zip(distinct[below].tolist(), distinct[below + reach].tolist(), strict=True)
    ]


def _roundest(low: float, high: float) -> float:
    """Return a number with few digits that is above `low` and at most `high`."""
    first = -math.ceil(math.log10(max(abs(low), abs(high))))
    candidates = (round(math.floor(high * 10.0**places) / 10.0**places, places) for places in range(first, first + 16))
    return next((number for number in candidates if low < number <= high), high)
