"""Alignment of a policy, in any form, with the state-action pairs of a log."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.bins import Bins
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..core.pair_policies import PairPolicy, on_log
from ..core.policies import HasPolicy
from ..logs.log import Behavior, Log
from ..results.decision_tree import DecisionTree, LeafValues, TreePolicy
from ..results.values import Values
from .data.episodes import LoggedEpisodes
from .data.weights import ImportanceWeights
from .provenance import TrainingRecord


@dataclass(frozen=True)
class AlignedPolicy:
    """A policy as probabilities over a log's pairs, with what is needed to evaluate it without selection bias."""

    policy: PairPolicy
    unchanged: NDArray[np.bool_] | None = None  # the states in which it follows the logging policy
    split_seed: int | None = None  # the seed of the holdout split, if it was fitted on half of this log
    n_candidates: int = 1  # how many policies it was selected from, using these episodes
    notes: tuple[str, ...] = ()
    tree: DecisionTree | None = None  # from which the probabilities come

    @classmethod
    def of_pairs(
        cls, layout: Layout, logging_policy: Behavior, probability: Floats, split_seed: int | None
    ) -> AlignedPolicy:
        kept = np.abs(probability - logging_policy.baseline(layout)) < 1e-9
        policy = PairPolicy(layout, probability, np.zeros(len(layout.states)), None)
        # The logging policy was not fitted, so it can be evaluated on every episode.
        return cls(policy, layout.reduce(np.logical_and, kept, empty=True), None if kept.all() else split_seed)

    def weights(self, episodes: LoggedEpisodes, logging_policy: Behavior) -> ImportanceWeights:
        return ImportanceWeights(episodes, self.policy, logging_policy, self.unchanged)


def align_policy(
    layout: Layout, logging_policy: Behavior, policy: object, actions: Iterable[Hashable] | None = None
) -> AlignedPolicy:
    """Align `policy` with the log's pairs. None means the logging policy.

    A policy learned from another log follows the logging policy in the states that it never saw.
    """
    if policy is None:
        n_states = len(layout.states)
        logged = PairPolicy(layout, logging_policy.baseline(layout), np.zeros(n_states), None)
        return AlignedPolicy(logged, np.ones(n_states, bool))
    if (tree := tree_of(policy)) is not None:
        return AlignedPolicy(on_log(tree.choice, layout))
    own = policy_states(policy)
    new = np.zeros(len(layout.states), bool)
    if own is not None and TrainingRecord.of(policy) is not None:
        new = (own.find_all(layout.states) < 0) & (layout.counts > 0)
    if own is not None and own.bins is not None and layout.states.bins is None:
        policy = _policy_on_raw_states(policy, own.bins, layout.states)
    if not new.any() or new[layout.state].all():  # `on_log` rejects a policy that has none of the log's states.
        return AlignedPolicy(on_log(policy, layout, actions))
    known = ~new[layout.state]
    part = on_log(policy, Layout.of_pairs(layout.states, layout.actions, layout.state[known], layout.action[known]))
    probability = logging_policy.baseline(layout)
    probability[known] = part.probability
    note = f"in {new.sum():,} states that the policy never saw, it does as the logging policy does"
    return AlignedPolicy(replace(part, layout=layout, probability=probability), new, notes=(note,))


def tree_of(policy: object) -> DecisionTree | None:
    """Return a result's tree, or the one whose leaves a policy table lists, with the actions that it lists."""
    if isinstance(policy, Values):
        return policy.stored_policy.tree if isinstance(policy.stored_policy, TreePolicy) else None
    if not (isinstance(policy, dict) and (training := TrainingRecord.of(policy)) and training.tree):
        return None
    tree = DecisionTree.from_text(training.tree)
    if policy.keys() != set(tree.conditions):
        raise TabrlError("The policy's states are the leaves of a tree, so only their probabilities may be edited.")
    actions = Labels(list(dict.fromkeys(action for choice in policy.values() for action in choice)))
    shares = [[policy[leaf].get(action, 0.0) for action in actions] for leaf in tree.conditions]
    return replace(tree, actions=actions, probabilities=np.array(shares))


def policy_states(policy: object) -> Labels | None:
    """The states for which a result or a dict has an action, if it lists them."""
    if isinstance(policy, Values) and isinstance(policy.value_function, LeafValues):
        return None
    if isinstance(policy, HasPolicy):
        layout = policy.as_policy().pair_probabilities()[0]
        return Labels([layout.states[row] for row in np.flatnonzero(layout.counts).tolist()])
    return Labels(list(policy)) if isinstance(policy, Mapping) else None


def rebin_for_policy(log: Log, policy: object) -> Log:
    """Return `log` with its states in the bins of `policy`, if that has any."""
    own = policy_states(policy)
    theirs = None if own is None else own.bins
    ours = log.layout.states.bins
    if theirs is None or (ours is not None and ours.agrees_with(theirs)):
        return log
    if ours is None and not log.covariates:
        return log.relabelled(theirs.label)
    reread = None if log.reread is None else log.reread(bins=theirs)
    if reread is None or not np.array_equal(reread.reward, log.reward):
        raise TabrlError("The log and the policy have different bins. Read the log with bins=policy.")
    return reread


def _policy_on_raw_states(policy: Any, bins: Bins, states: Labels) -> dict[Hashable, object]:
    """Convert a policy over bins to a dict over the unbinned `states`."""
    if isinstance(policy, HasPolicy):
        layout, probability = policy.as_policy().pair_probabilities()
        policy = {}
        for state, action, share in zip(layout.state, layout.action, probability.tolist(), strict=True):
            policy.setdefault(layout.states[state], {})[layout.actions[action]] = share
    return {state: policy[label] for state in states if (label := bins.label(state)) in policy}
