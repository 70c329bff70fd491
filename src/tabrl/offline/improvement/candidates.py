"""The policies that anyone would try on a log of single decisions: always one action, and never one.

They are fitted on nothing, so every row can test them, and together they take a fixed share of the risk.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ...core.codes import Floats
from ..estimation.evaluator import PolicyEvaluator
from ..placing import AlignedPolicy
from .holdout import HoldoutEvaluator

ALWAYS_ALPHA = 0.0225  # the risks of a false gain, which are shared among the actions
NEVER_ALPHA = 0.0075
MAX_TESTED = 3  # of each kind, those that a rough test puts first
SCREENING_FRACTION = 0.6  # a rough test that gets no further than this towards passing spares the real one


class FixedCandidates:
    """A candidate changes the states in which its action is well seen, or is taken about as readily as elsewhere."""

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
        """Of those that show a gain, the one that shows the most: always an action, before never one."""
        if not len(self.actions):
            return None
        # Between two actions, as in a two-sided t-test, each is the other's "never" and only one can be the worse.
        alphas = {True: ALWAYS_ALPHA, False: NEVER_ALPHA} if self.layout.counts.max() > 2 else {True: 2 * ALWAYS_ALPHA}
        z_scores = self._screening_z_scores()
        for always, family_alpha in alphas.items():
            scores = z_scores if always else -z_scores
            alpha = family_alpha / len(self.actions)
            passed = []
            for action in self.actions[np.argsort(-scores[self.actions], kind="stable")[:MAX_TESTED]]:
                if (
                    scores[action] < -SCREENING_FRACTION * ndtri(alpha)
                    and not self.evaluator.behavior.state_independent
                ):
                    break
                aligned = self.align(self._policy(action, always))
                evaluation = self.evaluator.for_policy(aligned)
                if not evaluation.shows_gain(alpha):
                    break
                name = f"{'always' if always else 'never'} {self.layout.actions[action]!r}"
                passed.append((aligned, evaluation, name))
            if passed:
                return max(passed, key=lambda found: found[1].estimate().value)
        return None

    def align(self, probability: Floats) -> AlignedPolicy:
        return replace(
            AlignedPolicy.of_pairs(self.layout, self.evaluator.behavior, probability, None),
            n_candidates=len(self.actions),
        )

    def includes(self, probability: Floats) -> bool:
        if not len(self.actions):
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
        """For each action, about how many standard errors its rewards lie above those of the same states."""
        episodes = self.evaluator.episodes
        layout = self.layout
        group = np.zeros(len(episodes.pair), np.int32) if self.evaluator.behavior.state_independent else episodes.state
        usual = np.bincount(group, episodes.reward) / np.maximum(np.bincount(group), 1)
        weight = self.eligible[episodes.pair] / np.maximum(episodes.propensity, 1e-12)
        action = layout.action[episodes.pair]
        width = len(layout.actions)
        error = episodes.reward - usual[group]
        standard_error = np.sqrt(np.bincount(action, weight * weight, width) * error.var())
        return np.bincount(action, weight * error, width) / np.maximum(standard_error, 1e-300)
