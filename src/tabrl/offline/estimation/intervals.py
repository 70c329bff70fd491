"""The interval for a policy's value, and for its gain over another, from weighted episodes."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ...core.codes import Floats
from ...logs.categorical import factorize, factorize_pairs
from ..data.episodes import LoggedEpisodes
from ..data.weights import ImportanceWeights
from ..stats.empirical_likelihood import EmpiricalLikelihood

Range = tuple[float, float]
MAX_UNBINNED = 5000  # episodes
MAX_CONSTRAINT_COST = 25  # a loss of log-likelihood that chance does not give
ALPHA_FRACTION = 0.6  # of 1 - confidence. The rest is kept back, as both kinds of interval are exact only in the limit.


@dataclass(frozen=True)
class ConfidenceBounds:
    value: Range
    gain: Range
    returns: Range  # what an unseen episode was allowed to return
    weights_inconsistent: bool = False  # whether the logging probabilities cannot be those that made the log

    def is_wider_than(self, other: ConfidenceBounds) -> bool:
        return bool(np.ptp(self.value) > np.ptp(other.value) and np.ptp(self.gain) > np.ptp(other.gain))


def likelihood_threshold(tail: float, units: float) -> float:
    """Half the square of the standard errors that are passed with probability `tail`: a loss of log-likelihood."""
    return float(stdtrit(max(units - 1, 1), tail)) ** 2 / 2


def effective_units(episodes: LoggedEpisodes, weight: Floats | None = None) -> float:
    """How many equal units would say as much as these, given a `weight` for each episode."""
    if episodes.units is None and weight is None:
        return len(episodes)
    size: Any = weight if episodes.units is None else np.bincount(episodes.units, weight).astype(float)
    return float(size.sum() ** 2 / max(size @ size, 1e-300))


def design_effect(episodes: LoggedEpisodes, *scores: Floats) -> float:
    """How many episodes say as much about the mean of a score as one would, were it not for their units."""
    if episodes.units is None:
        return 1.0
    n_units = int(episodes.units.max()) + 1
    if n_units == 1:
        return float(len(episodes))
    centred = [score - score.mean() for score in scores]
    ratios = [np.sum(np.bincount(episodes.units, score) ** 2) / (score @ score) for score in centred if score.any()]
    return max(float(max(ratios, default=0)) * n_units / (n_units - 1), 1.0)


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
    """Unseen episodes return within `observed`, stretched towards `possible` as far as the log leaves the value open.

    A policy close to the logging one has returns like the logged ones. A distant one can earn more, or less, than any.
    Each end is missed with probability `tail`, and the gain is over the logging policy.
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
        # That is the gain over the counted policy. The true one differs from it by at most the logged mean's error.
        half = math.sqrt(((high - low) / 2) ** 2 + 2 * max_loss * centred_returns.var() / count.sum())
        middle = (low + high) / 2
        low = middle - half
        high = middle + half
    width = allowed[1] - allowed[0]
    return ConfidenceBounds(value, (max(low, -width), min(high, width)), allowed)


def weighted_gain(weights: ImportanceWeights, baseline: ImportanceWeights, tail: float, allowed: Range) -> Range:
    """One policy's value less another's, on the same episodes, so that those in which they agree cancel."""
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
    # The most that a unit of weight can lose. Adding it makes an unseen episode's outcome at least 0.
    worst = 2 * max(below, above) * _max_weight_contrast(weights, baseline)
    low = likelihood.lower_bound(lower + worst * weight, 0, 0, max_loss) - worst
    high = worst - likelihood.lower_bound(worst * weight - upper, 0, 0, max_loss)
    return width * max(low, -1), width * min(high, 1)


def _max_weight_contrast(weights: ImportanceWeights, baseline: ImportanceWeights) -> float:
    """The most that an episode's two weights can differ, as a share of their sum."""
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
        return replace(likelihood, slack=1.0)  # weight is missing, so nothing bounds where it went
    return likelihood


def bin_episodes(keys: list[Floats], columns: list[Floats]) -> tuple[Floats, ...]:
    """The counts, and the means of `columns`, of groups of episodes that are near-equal in `keys`.

    A group spans a sixteenth of its distance from 0, so means are kept and under 0.1% of variance is lost.
    """
    if len(keys[0]) <= MAX_UNBINNED:
        return np.ones(len(keys[0])), *columns
    scaled = ((key / (max(key.max(), -key.min()) or 1)).astype(np.float32) for key in keys)
    levels = (factorize(key.view(np.uint32) >> 19)[1] for key in scaled)
    group = reduce(lambda first, second: factorize_pairs(first, second)[2], levels)
    count = np.bincount(group).astype(float)
    return count, *(np.bincount(group, column) / count for column in columns)
