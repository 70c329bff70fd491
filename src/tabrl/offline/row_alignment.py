"""Alignment of a policy with the rows of a log that has covariates, each of which is a state of its own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..core.pair_policies import PairPolicy, on_log
from ..core.policies import CallablePolicy, Choice, Policy, SparsePolicy, as_policy
from ..logs.covariates import Covariate, raw_states
from ..results.decision_tree import DecisionTree, Split
from .alignment import AlignedPolicy, policy_states, tree_of
from .models.adjustment import Adjustment
from .provenance import TrainingRecord


def align_with_rows(adjustment: Adjustment, policy: object, name: str = "policy") -> AlignedPolicy:
    """Align a tree, a function or a table with the raw covariates of each row."""
    covariates = adjustment.covariates
    if (tree := tree_of(policy)) is not None:
        return align_tree(tree, adjustment)
    layout = adjustment.episodes.layout
    if (own := policy_states(policy)) is None:
        return AlignedPolicy(policy_by_row(covariates, layout, policy, name))
    state = np.fromiter(map(own.find, raw_states(covariates)), np.int64)
    if (unseen := np.count_nonzero(state < 0)) and (TrainingRecord.of(policy) is None or unseen == len(state)):
        first = np.argmin(state, keepdims=True)
        raise as_policy(policy, name).no_action(next(raw_states([covariate[first] for covariate in covariates])))
    notes = (f"in {unseen:,} rows that the policy has no state for, it does as the logging policy does",) * bool(unseen)
    return spread_over_rows(
        AlignedPolicy(on_log(policy, Layout.full(own, layout.actions)), notes=notes), adjustment, state
    )


def policy_by_row(covariates: Sequence[Covariate], rows: Layout, policy: object, name: str) -> PairPolicy:
    return on_log(_OnRawStates(as_policy(policy, name), covariates), rows, name=name)


def takes_raw_states(policy: object) -> bool:
    return tree_of(policy) is not None or (callable(policy) and isinstance(as_policy(policy), CallablePolicy))


class _OnRawStates(Policy):
    """A policy whose states are the numbers of a log's rows."""

    def __init__(self, policy: Policy, covariates: Sequence[Covariate]) -> None:
        self.policy = policy
        self.covariates = covariates

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        return self.policy.choice(state, legal)

    def on_layout(self, layout: Layout, needed: NDArray[np.bool_]) -> SparsePolicy:
        legal = list(layout.actions)
        return SparsePolicy.of(enumerate(self.choice(state, legal) for state in raw_states(self.covariates)))

    def definition(self) -> Any:
        return self.policy.definition()


def align_tree(tree: DecisionTree, adjustment: Adjustment, split_seed: int | None = None) -> AlignedPolicy:
    by_leaf = {leaf: dict(zip(tree.actions, row, strict=True)) for leaf, row in enumerate(tree.probabilities)}
    leaves = Layout.full(Labels(range(len(by_leaf))), adjustment.episodes.layout.actions)
    aligned = AlignedPolicy(on_log(by_leaf, leaves), split_seed=split_seed, tree=tree)
    return spread_over_rows(aligned, adjustment, tree_leaves(tree, adjustment.covariates))


def spread_over_rows(aligned: AlignedPolicy, adjustment: Adjustment, state: NDArray[np.integer]) -> AlignedPolicy:
    """Return a table's policy in each row, given each row's `state`, or -1 where it follows the logging policy."""
    layout = adjustment.episodes.layout
    table = aligned.policy
    unchanged = state < 0 if aligned.unchanged is None else np.append(aligned.unchanged, True)[state]
    probability = table.layout.dense(table.probability, 0.0)[state]
    if unchanged.any():
        probability[unchanged] = adjustment.by_row(adjustment.behavior.baseline(layout))[unchanged]
    unsupported = table.unsupported_mass[state] * ~unchanged
    policy = replace(table, layout=layout, probability=probability.ravel(), unsupported_mass=unsupported)
    return replace(aligned, policy=policy, unchanged=unchanged if unchanged.any() else None)


def tree_leaves(tree: DecisionTree, covariates: Sequence[Covariate]) -> NDArray[np.int64]:
    """Return each row's leaf. Columns are matched by name if they can be, and otherwise by order."""
    by_name = {covariate.name: covariate for covariate in covariates}
    if by_name.keys() >= set(tree.names):
        covariates = [by_name[name] for name in tree.names]
    if len(covariates) != len(tree.names):
        raise TabrlError(f"The policy reads {', '.join(tree.names)}, and the log's state is {', '.join(by_name)}.")

    def answers(split: Split) -> NDArray[np.bool_]:
        covariate = covariates[split.part]
        if covariate.levels is None:
            return split.holds_for_numbers(covariate.values)
        by_level = np.array([tree.answer(split, level) for level in (*covariate.levels, None)])
        return by_level[np.nan_to_num(covariate.values, nan=-1).astype(int)]

    return tree.leaves(len(covariates[0].values), answers)
