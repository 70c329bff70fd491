"""Confidence intervals for one-step episodes (contextual bandits): empirical likelihood on doubly robust scores.

In a randomised trial this is close to Welch's interval, and wider where rewards are skewed or an arm is small.
"""

import math

import numpy as np

from ...core.codes import Floats
from ..data.episodes import LoggedEpisodes
from ..data.weights import ImportanceWeights
from ..models.shrinkage import ShrinkageRewardModel
from ..stats.empirical_likelihood import mean_lower_bound
from .intervals import ConfidenceBounds, Range, bin_episodes, design_effect, effective_units, likelihood_threshold

# The share of 1 - confidence that is used. It is higher than for long episodes, as the weights are bounded.
ALPHA_FRACTION = 0.9


def applies(weights: ImportanceWeights) -> bool:
    """Whether episodes have one step, and every action that the policy takes has a known propensity in every row."""
    behavior = weights.behavior
    return (
        weights.episodes.one_step
        and (behavior.tabular or behavior.estimated or behavior.adaptive)
        and not weights.unsupported_by_state.any()
    )


def control_variates(weights: ImportanceWeights, model: ShrinkageRewardModel) -> tuple[Floats, Floats]:
    """Return V and Q at each step. Where the policy follows the logging policy, V = Q, so the two terms cancel."""
    episodes = weights.episodes
    q = model.q[weights.episodes.pair]
    v = episodes.layout.reduce(np.add, weights.policy.probability * model.q)[episodes.state]
    return v if weights.unchanged is None else np.where(weights.unchanged[episodes.state], q, v), q


def adaptive_interval(episodes: LoggedEpisodes, scores: Floats, weight: Floats, q: Floats, tail: float) -> Range:
    """Return Student's interval for the mean of adaptively weighted `scores`.

    The rewards' variance is taken from all of an action's rows, since the few with large weights would give a noisy
    one. Pseudo-observations at the extremes keep it above 0.
    """
    action = episodes.layout.action[episodes.pair]
    residual = episodes.reward - q
    variance = (np.bincount(action, residual**2) + np.ptp(episodes.reward) ** 2 / 2) / np.maximum(
        np.bincount(action), 1
    )
    total = weight**2 @ variance[action] + len(scores) * np.var(scores - weight * residual)
    threshold = likelihood_threshold(tail, effective_units(episodes, np.abs(weight)))
    half = math.sqrt(2 * threshold * total * design_effect(episodes, scores)) / len(scores)
    return float(scores.mean() - half), float(scores.mean() + half)


class BanditIntervals:
    """Intervals for a policy's value and its gain over `baseline`. Unobserved rewards lie in `reward_range`."""

    def __init__(
        self, weights: ImportanceWeights, baseline: ImportanceWeights, model: ShrinkageRewardModel, reward_range: Range
    ) -> None:
        self.reward_range = reward_range
        ours = _ratio_and_value(weights, model)
        self._value = _DoublyRobustScores(model, weights.final, ours, reward_range, over_logging_policy=False)
        weight = weights.final - (1 if baseline.on_policy else baseline.final)
        self._gain = _DoublyRobustScores(
            model, weight, ours - _ratio_and_value(baseline, model), reward_range, baseline.on_policy
        )

    def bounds(self, tail: float) -> ConfidenceBounds:
        """Return intervals each of whose ends fails with probability `tail`."""
        width = self.reward_range[1] - self.reward_range[0]
        return ConfidenceBounds(
            self._value.interval(tail, self.reward_range), self._gain.interval(tail, (-width, width)), self.reward_range
        )


def _ratio_and_value(weights: ImportanceWeights, model: ShrinkageRewardModel) -> Floats:
    """Return two rows: each pair's largest importance ratio, and the model's value of the policy in its state."""
    layout = weights.episodes.layout
    probability = weights.policy.probability
    tables = weights.behavior.by_period
    propensity = weights.behavior.per_pair if tables is None else np.where(tables > 0, tables, 1).min(axis=0)
    kept = False if weights.unchanged is None else weights.unchanged[layout.state]
    v = layout.reduce(np.add, probability * model.q)[layout.state]
    return np.array(
        [np.where(kept, 1, probability / np.where(propensity > 0, propensity, 1)), np.where(kept, model.q, v)]
    )


class _DoublyRobustScores:
    """The doubly robust score of each row, from which an interval for their mean is computed."""

    def __init__(
        self,
        model: ShrinkageRewardModel,
        weight: Floats,
        per_pair: Floats,
        reward_range: Range,
        over_logging_policy: bool,
    ) -> None:
        episodes = model.episodes
        ratio, expected = per_pair
        weight_of = np.bincount(episodes.pair, weight, len(ratio))
        self.mean = (episodes.visits @ expected + weight @ episodes.reward - weight_of @ model.q) / len(weight)
        self.scaling = 0.0
        if over_logging_policy and weight.any():
            # Sampling error in the action frequencies multiplies the gain over the logging policy, and cannot change
            # its sign. So it is projected out here, and added back as a relative error in `interval`.
            expected = expected - ratio * (expected @ weight_of) / (weight @ weight)
            self.scaling = design_effect(episodes, weight) / float(weight @ weight)
        scores = weight * model.holdout_residuals
        scores += expected[episodes.pair]
        centre = scores.mean()
        scores -= centre
        extremes = np.array([expected + ratio * (reward - model.q) - centre for reward in reward_range])
        self.least = float(extremes.min())
        self.most = float(extremes.max())
        self.units = effective_units(episodes, np.abs(weight))
        self.count, self.scores = bin_episodes([scores], [scores])
        self.count /= design_effect(episodes, scores)

    def interval(self, tail: float, limits: Range) -> Range:
        max_loss = likelihood_threshold(tail, self.units)
        below = -mean_lower_bound(self.scores, self.count, self.least, max_loss)
        above = -mean_lower_bound(-self.scores, self.count, -self.most, max_loss)
        scaled = math.sqrt(2 * max_loss * self.scaling)
        low = self.mean - math.hypot(below, scaled * (self.mean - below))
        high = self.mean + math.hypot(above, scaled * (self.mean + above))
        return float(np.clip(low, *limits)), float(np.clip(high, *limits))
