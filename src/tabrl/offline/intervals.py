"""The interval for a policy's value, and for its gain over the logging policy, from weighted episodes."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from ..logs.coding import distinct
from .episodes import Episodes, Floats
from .likelihood import Likelihood
from .weights import Weights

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


def quantile(confidence: float, n_episodes: int) -> float:
    """How many standard errors an interval reaches to each side."""
    return float(stdtrit(max(n_episodes - 1, 1), 1 - RISK_SPENT * (1 - confidence) / 2))


def possible_returns(episodes: Episodes) -> Range:
    """The least and most that the logged rewards could add up to, in an episode of any logged length."""
    ending, going = episodes.reward[~episodes.alive], episodes.reward[episodes.alive]
    lengths = np.arange(episodes.lengths.min(), episodes.longest + 1)
    last = episodes.discounts[lengths - 1]
    before_last = np.cumsum(episodes.discounts)[lengths - 1] - last

    def extreme(pick: np.ufunc) -> float:
        usual = pick.reduce(going) if len(going) else 0.0
        finals = np.append(ending, usual) if episodes.cut.any() else ending
        return float(pick.reduce(usual * before_last + pick.reduce(finals) * last))

    return extreme(np.minimum), extreme(np.maximum)


def weighted_bounds(weights: Weights, confidence: float, observed: Range, possible: Range) -> Bounds:
    """Unseen episodes return within `observed`, stretched towards `possible` as far as the log leaves the value open.

    A policy close to the logging one has returns like the logged ones. A distant one can earn more, or less, than any.
    """
    n, (least, most) = len(weights.episodes), observed
    strayed, _, slack = weights.strayed
    count, weight, strayed, returns, earned = _pooled(weights.final, strayed, weights.episodes.returns)
    budget = quantile(confidence, n) ** 2 / 2
    total = weight + strayed
    heaviest = max(weights.heaviest(), float(total.max()), 1.0) * (1 + 1e-6)
    likelihood = Likelihood(total, count, heaviest, min(2 * slack, 1.0))
    if count @ total > 2 * n and likelihood.misfit > INCREDIBLE:
        return Bounds(possible, (possible[0] - possible[1], possible[1] - possible[0]), possible, misfits=True)
    if count @ total < n and likelihood.misfit > budget:
        likelihood = replace(likelihood, slack=1.0)  # weight is missing, so nothing bounds where it went

    def lowest(sign: int, worst: float, best: float, gain: bool) -> float:
        """The lower bound for returns times `sign`, worked out on a scale from `worst` (0) to `best` (1)."""
        span = sign * (best - worst)
        outcome = sign * (earned - worst * weight) / span
        if gain:
            return sign * span * likelihood.lowest(outcome - sign * (returns - worst) / span, -1, 0, budget)
        return worst + sign * span * max(likelihood.lowest(outcome, 0, 0, budget), 0)

    def interval(least: float, most: float, gain: bool = False) -> Range:
        return lowest(1, least, most, gain), lowest(-1, most, least, gain)

    stretch = 1.0
    if least < most:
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
        half = math.sqrt(((high - low) / 2) ** 2 + 2 * budget * weights.episodes.returns.var() / n)
        low, high = (low + high) / 2 - half, (low + high) / 2 + half
    span = allowed[1] - allowed[0]
    return Bounds(value, (max(low, -span), min(high, span)), allowed)


def _pooled(weight: Floats, strayed: Floats, returns: Floats) -> tuple[Floats, ...]:
    """Counts, and the mean weight, strayed weight, return and weighted return, of groups of near-equal episodes.

    A group spans a sixteenth of its distance from the centre, so means are kept and under 0.1% of variance is lost.
    """
    columns = (weight, strayed, returns, weight * returns)
    if len(weight) <= POOLED_ABOVE:
        return np.ones(len(weight)), *columns
    key = np.zeros(len(weight), np.int64)
    for column in (weight - 1, strayed, (returns - returns.mean()) / (np.ptp(returns) or 1)):
        levels, level = distinct(column.astype(np.float32).view(np.uint32) >> 19)
        key = key * len(levels) + level
    group = distinct(key)[1]
    count = np.bincount(group).astype(float)
    return count, *(np.bincount(group, column) / count for column in columns)
