"""Fixed candidate policies for one-step episodes: always take one action, or never take it.

They are not fitted, so they can be tested on every row. A Bonferroni correction over the actions limits false gains.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ...core.codes import Floats
from ..alignment import AlignedPolicy
from ..estimation.evaluator import PolicyEvaluator
from ..row_alignment import align_tree
from .adjusted_holdout import AdjustedHoldout
from .holdout import HoldoutEvaluator
from .trees import single_leaf

ALWAYS_ALPHA = 0.0225  # the family-wise error rates of the two kinds of candidate
NEVER_ALPHA = 0.0075
MAX_TESTED = 3  # how many candidates of each kind are tested, in order of their screening z-score
SCREENING_FRACTION = 0.6  # skip the full test if the z-score is below this fraction of the critical value


class FixedCandidates:
    """The candidates for one log.

    A candidate differs from the logging policy only in states where its action is well sampled, or is taken at least
    half as often as overall.
    """

    def __init__(self, evaluator: HoldoutEvaluator, min_count: int) -> None:
        self.evaluator = evaluator
        self.layout = evaluator.episodes.layout
        episodes = evaluator.episodes
        self.eligible = np.zeros(self.layout.n_pairs, bool)
        if episodes.one_step:
            overall = np.bincount(self.layout.action, episodes.visits)[self.layout.action]
            usual = (2 * overall >= min_count) & (2 * evaluator.behavior.per_pair >= overall / len(episodes))
            taken = evaluator.behavior.per_pair > 0
            has_choice = np.bincount(self.layout.state, taken)[self.layout.state] > 1
            self.eligible = (usual | (episodes.visits >= max(min_count, 1))) & taken & has_choice
        self.actions = np.flatnonzero(np.bincount(self.layout.action[self.eligible]))

    def best(self) -> tuple[AlignedPolicy, PolicyEvaluator, str] | None:
        """Return the best candidate that shows a gain, its evaluator and its name. "Always" comes before "never"."""
        if not len(self.actions):
            return None
        z_scores = self._screening_z_scores()
        for always, family_alpha in self._alphas().items():
            scores = z_scores if always else -z_scores
            alpha = family_alpha / len(self.actions)
            passed = []
            for action in self.actions[np.argsort(-scores[self.actions], kind="stable")[:MAX_TESTED]]:
                if (
                    scores[action] < -SCREENING_FRACTION * ndtri(alpha)
                    and not self.evaluator.behavior.state_independent
                ):
                    break
                aligned = self._candidate(action, always)
                evaluation = self.evaluator.for_policy(aligned)
                if not evaluation.shows_gain(alpha):
                    break
                name = f"{'always' if always else 'never'} {self.layout.actions[action]!r}"
                passed.append((aligned, evaluation, name))
            if passed:
                return max(passed, key=lambda found: found[1].estimate().value)
        return None

    def _alphas(self) -> dict[bool, float]:
        # With two actions, "never a" is "always b", so this is one two-sided test.
        return {True: ALWAYS_ALPHA, False: NEVER_ALPHA} if self.layout.counts.max() > 2 else {True: 2 * ALWAYS_ALPHA}

    def _candidate(self, action: int, always: bool) -> AlignedPolicy:
        policy = AlignedPolicy.of_pairs(self.layout, self.evaluator.behavior, self._policy(action, always), None)
        return replace(policy, n_candidates=len(self.actions))

    def includes(self, aligned: AlignedPolicy) -> bool:
        """Whether the policy is one of the candidates."""
        probability = aligned.policy.probability
        if not len(self.actions) or aligned.policy.layout is not self.layout:
            return False
        pairs = np.flatnonzero(self.eligible)
        change = probability[pairs] - self._baseline[pairs]
        candidates = (pairs[np.argmax(change)], True), (pairs[np.argmin(change)], False)
        return any(
            np.allclose(probability, self._policy(self.layout.action[pair], always), rtol=0, atol=1e-9)
            for pair, always in candidates
        )

    @cached_property
    def _baseline(self) -> Floats:
        return self.evaluator.behavior.baseline(self.layout)

    def _policy(self, action: int, always: bool) -> Floats:
        layout = self.layout
        chosen = self.eligible & (layout.action == action)
        changed = layout.reduce(np.logical_or, chosen)[layout.state]
        return layout.shares(np.where(changed & (chosen != always), 0, self._baseline))

    def _screening_z_scores(self) -> NDArray[np.float64]:
        """Return, for each action, an approximate z-score of its rewards against the mean reward of the same states."""
        episodes = self.evaluator.episodes
        layout = self.layout
        group = np.zeros(len(episodes.pair), np.int32) if self.evaluator.behavior.state_independent else episodes.state
        usual = np.bincount(group, episodes.reward) / np.maximum(np.bincount(group), 1)
        weight = self.eligible[episodes.pair] / np.maximum(episodes.propensity, 1e-12)
        action = layout.action[episodes.pair]
        width = len(layout.actions)
        error = episodes.reward - usual[group]
        standard_error = np.sqrt(np.bincount(action, weight * np.abs(weight - 1), width) * error.var())
        return np.bincount(action, weight * error, width) / np.maximum(standard_error, 1e-300)


class ConstantTrees(FixedCandidates):
    """The candidates for single decisions with covariates: one action in every row."""

    evaluator: AdjustedHoldout

    def __init__(self, evaluator: AdjustedHoldout, min_count: int) -> None:
        self.evaluator = evaluator
        self.adjustment = evaluator.adjustment
        self.layout = evaluator.episodes.layout
        counts = self.adjustment.models.counts
        self.actions = np.flatnonzero((2 * counts >= min_count) & (len(counts) > 1))

    def includes(self, aligned: AlignedPolicy) -> bool:
        policy = self.evaluator.by_row(aligned).policy
        taken = np.unique(policy.layout.action[policy.probability > 0])
        return len(taken) == 1 and taken[0] in self.actions

    def _alphas(self) -> dict[bool, float]:
        return {True: 2 * ALWAYS_ALPHA if len(self.layout.actions) == 2 else ALWAYS_ALPHA + NEVER_ALPHA}

    def _candidate(self, action: int, always: bool) -> AlignedPolicy:
        tree = single_leaf(self.adjustment.covariates, self.layout.actions, action)
        return replace(align_tree(tree, self.adjustment), n_candidates=len(self.actions))

    def _screening_z_scores(self) -> NDArray[np.float64]:
        gains = self.adjustment.scores() - self.evaluator.episodes.reward[:, None]
        return gains.mean(axis=0) * np.sqrt(len(gains)) / np.maximum(gains.std(axis=0), 1e-300)


def fixed_candidates(evaluator: HoldoutEvaluator, min_count: int) -> FixedCandidates:
    if isinstance(evaluator, AdjustedHoldout) and evaluator.episodes.one_step:
        return ConstantTrees(evaluator, min_count)
    return FixedCandidates(evaluator, min_count)
