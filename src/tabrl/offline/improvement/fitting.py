"""The choice of a policy to fit to a log, and of the form in which a result holds it."""

import numpy as np

from ...algorithms import Batch
from ...core.codes import Floats
from ...core.layout import Labels, Layout
from ...logs.categorical import Integers
from ...results.decision_tree import DecisionTree, LeafValues, TreePolicy
from ...results.value_functions import ValueTable
from ..alignment import AlignedPolicy
from ..models.adjustment import Adjustment, group_means
from ..row_alignment import align_tree, tree_leaves
from .adjusted_holdout import AdjustedHoldout
from .holdout import HoldoutEvaluator
from .spibb import fit_on_all, fit_on_half, policy_iteration
from .trees import fit_tree, single_leaf


def fit_policy(evaluator: HoldoutEvaluator, algorithm: Batch, seed: int | None) -> AlignedPolicy:
    """Fit a policy to the half of the episodes that `seed` picks, or to all of them if it is None."""
    episodes = evaluator.episodes
    behavior = evaluator.behavior
    if isinstance(evaluator, AdjustedHoldout) and episodes.one_step:
        return _fit_to_scores(evaluator, algorithm, seed)
    if seed is None:
        return AlignedPolicy.of_pairs(episodes.layout, behavior, fit_on_all(episodes, behavior, algorithm), None)
    return AlignedPolicy.of_pairs(episodes.layout, behavior, fit_on_half(episodes, behavior, algorithm, seed), seed)


def _fit_to_scores(evaluator: AdjustedHoldout, algorithm: Batch, seed: int | None) -> AlignedPolicy:
    """Fit a tree to the doubly robust scores, or a table if the log lists its states and that does better."""
    episodes = evaluator.episodes
    behavior = evaluator.behavior
    adjustment = evaluator.adjustment
    scores = adjustment.scores()
    layout = episodes.layout

    def as_table(rows: Integers) -> AlignedPolicy:
        q = group_means(scores[rows], episodes.state[rows], len(layout.states))[layout.state, layout.action]
        well_sampled = episodes.visits >= max(algorithm.min_count, 1)
        table = policy_iteration(layout, behavior, well_sampled, lambda policy: (q, float(policy @ q)))
        return AlignedPolicy.of_pairs(layout, behavior, table, seed)

    def as_tree(rows: Integers) -> AlignedPolicy:
        tree = fit_tree(adjustment.covariates, scores, rows, layout.actions, algorithm.min_count)
        return align_tree(tree, adjustment, seed)

    rows = np.arange(len(episodes)) if seed is None else np.flatnonzero(episodes.random_half(seed))
    if len(rows) < 2:
        return as_table(rows)
    if not evaluator.lists_states:
        return as_tree(rows)
    if not algorithm.safe:
        return as_table(rows)
    first = episodes.subset(np.isin(np.arange(len(episodes)), rows)).random_half(seed or 0)
    halves = [(rows[first], rows[~first]), (rows[~first], rows[first])] if first.any() else []

    def score(policy: AlignedPolicy, rows: Integers) -> float:
        return float(np.sum(adjustment.by_row(evaluator.by_row(policy).policy.probability)[rows] * scores[rows]))

    # Cross-validation within these rows chooses, so the other half stays unseen.
    best = max(as_table, as_tree, key=lambda fit: sum(score(fit(fitting), other) for fitting, other in halves))
    return best(rows)


def imitation(adjustment: Adjustment, min_count: int) -> DecisionTree:
    """Return a tree that is near the logging policy: each leaf has the frequencies of the actions in its rows."""
    models = adjustment.models
    actions = adjustment.episodes.layout.actions
    taken = np.eye(len(actions))[models.action]
    tree = single_leaf(adjustment.covariates, actions, 0)
    if models.is_confounded:
        tree = fit_tree(adjustment.covariates, taken, np.arange(len(taken)), actions, min_count)
    shares = group_means(taken, tree_leaves(tree, adjustment.covariates), len(tree.probabilities))
    return DecisionTree(tree.names, tree.splits, actions, shares)


def stored_tree(evaluator: AdjustedHoldout, tree: DecisionTree) -> TreePolicy:
    """Return the tree with its values: in each of the log's states if it lists them, and otherwise in each leaf."""
    adjustment = evaluator.adjustment
    leaves = tree_leaves(tree, adjustment.covariates)
    states = evaluator.episodes.layout.states if evaluator.lists_states else Labels(tree.conditions)
    group = evaluator.episodes.state if evaluator.lists_states else leaves
    q, visits = adjustment.mean_outcomes(group, len(states))
    policy: Floats = group_means(tree.probabilities[leaves], group, len(states))
    fields = {"layout": Layout.full(states, tree.actions), "q": q, "visits": visits, "missing": np.nan}
    v = (policy * adjustment.by_row(q)).sum(axis=1)
    values = ValueTable(v=v, **fields) if evaluator.lists_states else LeafValues(v=v, tree=tree, **fields)  # type: ignore[arg-type]
    return TreePolicy(values, tree)
