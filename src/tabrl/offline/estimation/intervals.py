"""Confidence intervals for a policy's value and for its gain over another, from importance-weighted episodes."""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.special import stdtrit

from ...core.codes import Floats
from ...logs.categorical import factorize, factorize_pairs
from ..data.episodes import LoggedEpisodes
from ..data.weights import ImportanceWeights
from ..stats.empirical_likelihood import EmpiricalLikelihood, mean_lower_bound

type Range = tuple[float, float]
MAX_UNBINNED = 5000  # more episodes than this are binned
MAX_CONSTRAINT_COST = 25  # a loss of log-likelihood too large to be sampling error
# The share of 1 - confidence that is used. The rest is a margin, since the intervals are only asymptotic.
ALPHA_FRACTION = 0.6


@dataclass(frozen=True)
class ConfidenceBounds:
    """Confidence intervals for a policy's value and its gain."""

    value: Range
    gain: Range
    returns: Range  # the range assumed for the returns of unobserved episodes
    weights_inconsistent: bool = False  # whether the weights are too large for the propensities to be right

    def hull(self, other: ConfidenceBounds) -> ConfidenceBounds:
        """Return these intervals, stretched to hold the others as far as the returns allow."""
        least, most = self.returns
        value = max(min(self.value[0], other.value[0]), least), min(max(self.value[1], other.value[1]), most)
        gain = max(min(self.gain[0], other.gain[0]), least - most), min(max(self.gain[1], other.gain[1]), most - least)
        return replace(self, value=value, gain=gain)

    def is_wider_than(self, other: ConfidenceBounds) -> bool:
        return bool(np.ptp(self.value) > np.ptp(other.value) and np.ptp(self.gain) > np.ptp(other.gain))


def likelihood_threshold(tail: float, units: float) -> float:
    """Return the loss of log-likelihood at a one-sided level `tail`: half the squared quantile of Student's t."""
    return float(stdtrit(max(units - 1, 1), tail)) ** 2 / 2


def effective_units(episodes: LoggedEpisodes, weight: Floats | None = None) -> float:
    """Return Kish's effective number of independent units, given a `weight` for each episode."""
    size = weight if episodes.units is None else np.bincount(episodes.units, weight).astype(float)
    if size is None:
        return len(episodes)
    return float(size.sum() ** 2 / max(size @ size, 1e-300))


def design_effect(episodes: LoggedEpisodes, *scores: Floats) -> float:
    """Return the largest factor by which clustering in units inflates the variance of the mean of one of `scores`."""
    if episodes.units is None:
        return 1.0
    n_units = int(episodes.units.max()) + 1
    if n_units == 1:
        return float(len(episodes))
    centred = [score - score.mean() for score in scores]
    ratios = [np.sum(np.bincount(episodes.units, score) ** 2) / (score @ score) for score in centred if score.any()]
    return max(float(max(ratios, default=0)) * n_units / (n_units - 1), 1.0)


def score_interval(episodes: LoggedEpisodes, scores: Floats, weight: Floats, tail: float, possible: Range) -> Range:
    """Return an interval for the mean of the episodes' `scores`, in each of which its return has that `weight`.

    An unobserved episode may have a typical weight, of either sign that occurs, with any `possible` return.
    """
    mean = float(scores.mean())
    sides = [side @ side / side.sum() for side in (weight[weight > 0], weight[weight < 0]) if len(side)]
    extremes = np.outer(sides, np.subtract(possible, episodes.returns.mean()))
    count, centred = bin_episodes([scores - mean], [scores - mean])
    count /= design_effect(episodes, scores)
    max_loss = likelihood_threshold(tail, effective_units(episodes, np.abs(weight)))
    low = mean_lower_bound(centred, count, extremes.min(initial=0), max_loss)
    return mean + low, mean - mean_lower_bound(-centred, count, -extremes.max(initial=0), max_loss)


def possible_returns(episodes: LoggedEpisodes) -> Range:
    """The least and most that the logged rewards could add up to, in an episode of any logged length."""
    ending = episodes.reward[~episodes.alive]
    non_terminal = episodes.reward[episodes.alive]
    lengths = np.arange(episodes.lengths.min(), episodes.max_length + 1)
    last = episodes.discounts[lengths - 1]
    before_last = np.cumsum(episodes.discounts)[lengths - 1] - last

    def extreme(pick: np.ufunc) -> float:
        usual = pick.reduce(non_terminal) if len(non_terminal) else 0.0
        finals = np.append(ending, usual) if episodes.truncated.any() else ending
        return float(pick.reduce(usual * before_last + pick.reduce(finals) * last))

    return extreme(np.minimum), extreme(np.maximum)


def weighted_bounds(weights: ImportanceWeights, tail: float, observed: Range, possible: Range) -> ConfidenceBounds:
    """Return intervals for the value and for the gain over the logging policy. Each end fails with probability `tail`.

    Unobserved returns are assumed to lie in `observed`, widened towards `possible` as the interval widens. That is
    because a policy far from the logging policy can earn more, or less, than any logged episode.
    """
    episodes = weights.episodes
    least, most = observed
    unsupported_mass, _, slack = weights.unsupported_mass
    centred_returns = episodes.returns - episodes.returns.mean()
    count, weight, unsupported_mass, returns, weighted_returns = bin_episodes(
        [weights.final - 1, unsupported_mass, centred_returns],
        [weights.final, unsupported_mass, episodes.returns, weights.final * episodes.returns],
    )
    if episodes.units is not None:
        own = weights.final * (centred_returns - weights.final @ centred_returns / max(weights.final.sum(), 1e-300))
        count /= design_effect(episodes, centred_returns, own, own - centred_returns)
    max_loss = likelihood_threshold(
        tail, effective_units(episodes, None if episodes.units is None else weights.final + 1e-9)
    )
    likelihood = _likelihood(weight + unsupported_mass, count, weights.max_weight(), slack, max_loss)
    if count @ likelihood.weight > 2 * count.sum() and likelihood.constraint_cost > MAX_CONSTRAINT_COST:
        return ConfidenceBounds(
            possible, (possible[0] - possible[1], possible[1] - possible[0]), possible, weights_inconsistent=True
        )

    def lower_bound(sign: int, worst: float, best: float, gain: bool) -> float:
        """The lower bound for returns times `sign`, worked out on a scale from `worst` (0) to `best` (1)."""
        width = sign * (best - worst)
        outcome = sign * (weighted_returns - worst * weight) / width
        if gain:
            return sign * width * likelihood.lower_bound(outcome - sign * (returns - worst) / width, -1, 0, max_loss)
        return worst + sign * width * max(likelihood.lower_bound(outcome, 0, 0, max_loss), 0)

    def interval(least: float, most: float, gain: bool = False) -> Range:
        return lower_bound(1, least, most, gain), lower_bound(-1, most, least, gain)

    value = interval(least, most)
    widening = min(2 * (value[1] - value[0]) / (most - least), 1) ** 2
    allowed = least + widening * min(possible[0] - least, 0), most + widening * max(possible[1] - most, 0)
    if allowed != observed:
        value = interval(*allowed)
    if weights.on_policy:
        return ConfidenceBounds(value, (0.0, 0.0), allowed)
    low, high = interval(*allowed, gain=True)
    if weights.behavior.estimated:
        # That is the gain over the estimated logging policy, so add the variance of the logged mean.
        half = math.sqrt(((high - low) / 2) ** 2 + 2 * max_loss * centred_returns.var() / count.sum())
        middle = (low + high) / 2
        low = middle - half
        high = middle + half
    width = allowed[1] - allowed[0]
    return ConfidenceBounds(value, (max(low, -width), min(high, width)), allowed)


def weighted_gain(weights: ImportanceWeights, baseline: ImportanceWeights, tail: float, allowed: Range) -> Range:
    """Return a paired interval for the difference of two policies' values. Episodes on which they agree cancel."""
    episodes = weights.episodes
    least, most = allowed
    width = most - least
    centre = float(episodes.returns.mean())
    ours = weights.unsupported_mass.structural
    theirs = baseline.unsupported_mass.structural
    mean_weight = (weights.final + ours + baseline.final + theirs) / 2
    difference = (weights.final - baseline.final) * (episodes.returns - centre) / width
    below = (centre - least) / width
    above = (most - centre) / width
    count, weight, lower, upper = bin_episodes(
        [mean_weight - 1, difference, ours, theirs],
        [mean_weight, difference - below * ours - above * theirs, difference + above * ours + below * theirs],
    )
    count /= design_effect(episodes, difference)
    max_loss = likelihood_threshold(tail, effective_units(episodes))
    slack = max(weights.unsupported_mass.uncorrected, baseline.unsupported_mass.uncorrected)
    likelihood = _likelihood(weight, count, max(weights.max_weight(), baseline.max_weight()), slack, max_loss)
    # This is the largest loss per unit of weight. Adding it makes every unobserved outcome non-negative.
    worst = 2 * max(below, above) * _max_weight_contrast(weights, baseline)
    low = likelihood.lower_bound(lower + worst * weight, 0, 0, max_loss) - worst
    high = worst - likelihood.lower_bound(worst * weight - upper, 0, 0, max_loss)
    return width * max(low, -1), width * min(high, 1)


def _max_weight_contrast(weights: ImportanceWeights, baseline: ImportanceWeights) -> float:
    """Return an upper bound on |w - w'| / (w + w') for the weights of one episode under the two policies."""
    ours = weights.policy.probability
    theirs = baseline.policy.probability
    unchanged = weights.unchanged is not None or baseline.unchanged is not None
    if (
        unchanged
        or weights.unsupported_by_state.any()
        or baseline.unsupported_by_state.any()
        or ((ours > 0) != (theirs > 0)).any()
    ):
        return 1.0
    return math.tanh(weights.episodes.max_length * np.abs(np.log(ours[ours > 0] / theirs[ours > 0])).max() / 2)


def _likelihood(weight: Floats, count: Floats, max_weight: float, slack: float, max_loss: float) -> EmpiricalLikelihood:
    likelihood = EmpiricalLikelihood(
        weight, count, max(max_weight, float(weight.max()), 1.0) * (1 + 1e-6), min(2 * slack, 1.0)
    )
    if count @ weight < count.sum() and likelihood.constraint_cost > max_loss:
        return replace(likelihood, slack=1.0)  # the mean weight is significantly below 1, so drop that constraint
    return likelihood


def bin_episodes(keys: list[Floats], columns: list[Floats]) -> tuple[Floats, ...]:
    """Bin episodes whose `keys` are nearly equal, for speed. Return each bin's count and its means of `columns`.

    A bin's width is at most a sixteenth of its distance from 0, so means are kept and under 0.1% of variance is lost.
    """
    if len(keys[0]) <= MAX_UNBINNED:
        return np.ones(len(keys[0])), *columns
    scaled = ((key / (max(key.max(), -key.min()) or 1)).astype(np.float32) for key in keys)
    levels = (factorize(key.view(np.uint32) >> 19)[1] for key in scaled)
    group = reduce(lambda first, second: factorize_pairs(first, second)[2], levels)
    count = np.bincount(group).astype(float)
    return count, *(np.bincount(group, column) / count for column in columns)
