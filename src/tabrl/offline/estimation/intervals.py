"""The interval for a policy's value, and for its gain over another, from weighted episodes."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ...core.codes import Floats
from ...logs.categorical import crossed, distinct
from ..data.episodes import Episodes
from ..data.weights import Weights
from ..stats.empirical_likelihood import Likelihood

Range = tuple[float, float]
POOLED_ABOVE = 5000  # episodes
INCREDIBLE = 25  # a loss of log-likelihood that chance does not give
RISK_SPENT = 0.6  # of 1 - confidence. The rest is kept back, as both kinds of interval are exact only in the limit.


@dataclass(frozen=True)
class Bounds:
    value: Range
    gain: Range
    returns: Range  # what an unseen episode was allowed to return
    misfits: bool = False  # whether the logging probabilities cannot be those that made the log

    def is_wider_than(self, other: Bounds) -> bool:
        return bool(np.ptp(self.value) > np.ptp(other.value) and np.ptp(self.gain) > np.ptp(other.gain))


def budget(tail: float, units: float) -> float:
    """Half the square of the standard errors that are passed with probability `tail`: a loss of log-likelihood."""
    return float(stdtrit(max(units - 1, 1), tail)) ** 2 / 2


def effective_units(episodes: Episodes, weight: Floats | None = None) -> float:
    """How many equal units would say as much as these, given a `weight` for each episode."""
    if episodes.units is None and weight is None:
        return len(episodes)
    size: Any = weight if episodes.units is None else np.bincount(episodes.units, weight).astype(float)
    return float(size.sum() ** 2 / max(size @ size, 1e-300))


def design_effect(episodes: Episodes, *scores: Floats) -> float:
    """How many episodes say as much about the mean of a score as one would, were it not for their units."""
    if episodes.units is None:
        return 1.0
    n_units = int(episodes.units.max()) + 1
    if n_units == 1:
        return float(len(episodes))
    centred = [score - score.mean() for score in scores]
    ratios = [np.sum(np.bincount(episodes.units, score) ** 2) / (score @ score) for score in centred if score.any()]
    return max(float(max(ratios, default=0)) * n_units / (n_units - 1), 1.0)


def possible_returns(episodes: Episodes) -> Range:
    """The least and most that the logged rewards could add up to, in an episode of any logged length."""
    ending = episodes.reward[~episodes.alive]
    going = episodes.reward[episodes.alive]
    lengths = np.arange(episodes.lengths.min(), episodes.longest + 1)
    last = episodes.discounts[lengths - 1]
    before_last = np.cumsum(episodes.discounts)[lengths - 1] - last

    def extreme(pick: np.ufunc) -> float:
        usual = pick.reduce(going) if len(going) else 0.0
        finals = np.append(ending, usual) if episodes.cut.any() else ending
        return float(pick.reduce(usual * before_last + pick.reduce(finals) * last))

    return extreme(np.minimum), extreme(np.maximum)


def weighted_bounds(weights: Weights, tail: float, observed: Range, possible: Range) -> Bounds:
    """Unseen episodes return within `observed`, stretched towards `possible` as far as the log leaves the value open.

    A policy close to the logging one has returns like the logged ones. A distant one can earn more, or less, than any.
    Each end is missed with probability `tail`, and the gain is over the logging policy.
    """
    episodes = weights.episodes
    least, most = observed
    strayed, _, slack = weights.strayed
    spread = episodes.returns - episodes.returns.mean()
    count, weight, strayed, returns, earned = pooled(
        [weights.final - 1, strayed, spread],
        [weights.final, strayed, episodes.returns, weights.final * episodes.returns],
    )
    if episodes.units is not None:
        own = weights.final * (spread - weights.final @ spread / max(weights.final.sum(), 1e-300))
        count /= design_effect(episodes, spread, own, own - spread)
    spent = budget(tail, effective_units(episodes, None if episodes.units is None else weights.final + 1e-9))
    likelihood = _likelihood(weight + strayed, count, weights.heaviest(), slack, spent)
    if count @ likelihood.weight > 2 * count.sum() and likelihood.misfit > INCREDIBLE:
        return Bounds(possible, (possible[0] - possible[1], possible[1] - possible[0]), possible, misfits=True)

    def lowest(sign: int, worst: float, best: float, gain: bool) -> float:
        """The lower bound for returns times `sign`, worked out on a scale from `worst` (0) to `best` (1)."""
        span = sign * (best - worst)
        outcome = sign * (earned - worst * weight) / span
        if gain:
            return sign * span * likelihood.lowest(outcome - sign * (returns - worst) / span, -1, 0, spent)
        return worst + sign * span * max(likelihood.lowest(outcome, 0, 0, spent), 0)

    def interval(least: float, most: float, gain: bool = False) -> Range:
        return lowest(1, least, most, gain), lowest(-1, most, least, gain)

    value = interval(least, most)
    stretch = min(2 * (value[1] - value[0]) / (most - least), 1) ** 2
    allowed = least + stretch * min(possible[0] - least, 0), most + stretch * max(possible[1] - most, 0)
    if allowed != observed:
        value = interval(*allowed)
    if weights.on_policy:
        return Bounds(value, (0.0, 0.0), allowed)
    low, high = interval(*allowed, gain=True)
    if weights.behavior.counted:
        # That is the gain over the counted policy. The true one differs from it by at most the logged mean's error.
        half = math.sqrt(((high - low) / 2) ** 2 + 2 * spent * spread.var() / count.sum())
        middle = (low + high) / 2
        low = middle - half
        high = middle + half
    span = allowed[1] - allowed[0]
    return Bounds(value, (max(low, -span), min(high, span)), allowed)


def weighted_gain(weights: Weights, baseline: Weights, tail: float, allowed: Range) -> Range:
    """One policy's value less another's, on the same episodes, so that those in which they agree cancel."""
    episodes = weights.episodes
    least, most = allowed
    span = most - least
    centre = float(episodes.returns.mean())
    ours = weights.strayed.surely
    theirs = baseline.strayed.surely
    either = (weights.final + ours + baseline.final + theirs) / 2
    difference = (weights.final - baseline.final) * (episodes.returns - centre) / span
    below = (centre - least) / span
    above = (most - centre) / span
    count, weight, lower, upper = pooled(
        [either - 1, difference, ours, theirs],
        [either, difference - below * ours - above * theirs, difference + above * ours + below * theirs],
    )
    count /= design_effect(episodes, difference)
    spent = budget(tail, effective_units(episodes))
    slack = max(weights.strayed.doubted, baseline.strayed.doubted)
    likelihood = _likelihood(weight, count, max(weights.heaviest(), baseline.heaviest()), slack, spent)
    # The most that a unit of weight can lose. Adding it makes an unseen episode's outcome at least 0.
    worst = 2 * max(below, above) * _apart(weights, baseline)
    low = likelihood.lowest(lower + worst * weight, 0, 0, spent) - worst
    high = worst - likelihood.lowest(worst * weight - upper, 0, 0, spent)
    return span * max(low, -1), span * min(high, 1)


def _apart(weights: Weights, baseline: Weights) -> float:
    """The most that an episode's two weights can differ, as a share of their sum."""
    ours = weights.policy.probability
    theirs = baseline.policy.probability
    unchanged = weights.unchanged is not None or baseline.unchanged is not None
    if unchanged or weights.outside.any() or baseline.outside.any() or ((ours > 0) != (theirs > 0)).any():
        return 1.0
    return math.tanh(weights.episodes.longest * np.abs(np.log(ours[ours > 0] / theirs[ours > 0])).max() / 2)


def _likelihood(weight: Floats, count: Floats, heaviest: float, slack: float, spent: float) -> Likelihood:
    likelihood = Likelihood(weight, count, max(heaviest, float(weight.max()), 1.0) * (1 + 1e-6), min(2 * slack, 1.0))
    if count @ weight < count.sum() and likelihood.misfit > spent:
        return replace(likelihood, slack=1.0)  # weight is missing, so nothing bounds where it went
    return likelihood


def pooled(keys: list[Floats], columns: list[Floats]) -> tuple[Floats, ...]:
    """The counts, and the means of `columns`, of groups of episodes that are near-equal in `keys`.

    A group spans a sixteenth of its distance from 0, so means are kept and under 0.1% of variance is lost.
    """
    if len(keys[0]) <= POOLED_ABOVE:
        return np.ones(len(keys[0])), *columns
    scaled = ((key / (max(key.max(), -key.min()) or 1)).astype(np.float32) for key in keys)
    levels = (distinct(key.view(np.uint32) >> 19)[1] for key in scaled)
    group = reduce(lambda first, second: crossed(first, second)[2], levels)
    count = np.bincount(group).astype(float)
    return count, *(np.bincount(group, column) / count for column in columns)
