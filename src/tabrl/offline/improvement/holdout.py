"""Holdout evaluation: a policy is evaluated only on the episodes that it was not fitted on."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.errors import TabrlError
from ...logs.log import Behavior
from ...results.estimate import Estimate
from ..alignment import AlignedPolicy, align_policy
from ..data.episodes import LoggedEpisodes
from ..estimation.evaluator import PolicyEvaluator, return_ranges
from ..estimation.intervals import Range

POOR_OVERLAP = 0.25  # the ESS, as a share of the episodes, below which the direct method is also tried
MODEL_ALPHA_DIVISOR = 10  # the direct method assumes more, so its significance level is divided by this


@dataclass(frozen=True)
class HoldoutEvaluator:
    """Evaluates policies on a log. One that was fitted on a random half is evaluated on the other half."""

    episodes: LoggedEpisodes
    behavior: Behavior
    seed: int
    confidence: float = 0.95
    return_range: Range | None = None

    def align(self, policy: object, actions: Iterable[Hashable] | None = None) -> AlignedPolicy:
        return align_policy(self.episodes.layout, self.behavior, policy, actions)

    def by_state(self, aligned: AlignedPolicy) -> AlignedPolicy | None:
        """Return the policy as a table of the log's states, or None if it tells apart the rows of some state."""
        return aligned

    @cached_property
    def _ranges(self) -> tuple[Range, Range]:
        return return_ranges(self.episodes, self.return_range)

    def for_policy(self, aligned: AlignedPolicy, baseline: AlignedPolicy | None = None) -> PolicyEvaluator:
        sides = [aligned] if baseline is None else [aligned, baseline]
        if self.behavior.adaptive and baseline is None and (aligned.unchanged is None or not aligned.unchanged.all()):
            # The logged mean is weighted unlike the policy's value, so compare with the actions' overall frequencies.
            sides.append(replace(self.align(None), unchanged=None))
        return self._compare(sides)

    def _compare(self, sides: list[AlignedPolicy]) -> PolicyEvaluator:
        return self._on_held_out(PolicyEvaluator, self.episodes, self.behavior, sides)

    def _on_held_out(
        self,
        kind: Callable[..., PolicyEvaluator],
        episodes: LoggedEpisodes,
        behavior: Behavior,
        sides: list[AlignedPolicy],
    ) -> PolicyEvaluator:
        if seeds := {side.split_seed for side in sides if side.split_seed is not None}:
            episodes = episodes.subset(~np.logical_or.reduce([episodes.random_half(seed) for seed in seeds]))
        if not len(episodes):
            raise TabrlError("Between them, the two policies were fitted on every episode. Compare them on a new log.")
        settings = *self._ranges, self.confidence, self.seed
        other = kind(sides[1].weights(episodes, behavior), *settings) if sides[1:] else None
        return kind(sides[0].weights(episodes, behavior), *settings, other, sides[0].n_candidates)


def holdout_estimate(evaluation: PolicyEvaluator, method: str | None = None, markov: bool = False) -> Estimate:
    """Return the estimate for a policy that was fitted on the other half of the episodes.

    Over long episodes, a changed policy matches almost no logged episode, so importance sampling has no power. The
    default then uses the direct method, if that shows a clear gain and agrees with the importance-sampling interval.
    """
    weights = evaluation.weights
    poor_overlap = weights.episodes.max_length > 1 and weights.ess < POOR_OVERLAP * len(weights.episodes)
    if (
        method is None
        and poor_overlap
        and not evaluation.shows_gain()
        and evaluation.model_shows_gain(MODEL_ALPHA_DIVISOR)
    ):
        markov = True
    return evaluation.estimate(method, markov)


def shows_gain(estimate: Estimate) -> bool:
    return estimate.gain is not None and estimate.gain.low > 0
