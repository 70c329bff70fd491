"""Intervals for episodes of one step: the mean of each row's doubly robust score, by empirical likelihood.

In a randomised trial this comes to Welch's interval, stretched where the rewards are skewed or an arm is small.
"""

import math

import numpy as np

from ...core.codes import Floats
from ..data.weights import Weights
from ..models.shrinkage import ShrunkRewards
from ..stats.empirical_likelihood import lowest_mean
from .intervals import Bounds, Range, budget, design_effect, effective_units, pooled

RISK_SPENT = 0.9  # of 1 - confidence. Less is kept back than for long episodes, as the weights here are bounded.


def applies(weights: Weights) -> bool:
    """Whether the log gives the chance, in every row, of every action that the policy takes."""
    behavior = weights.behavior
    return weights.episodes.one_step and (behavior.tabular or behavior.counted) and not weights.outside.any()


def guesses(weights: Weights, model: ShrunkRewards) -> tuple[Floats, Floats]:
    """V and Q at each step. Where the policy does as the logging policy does, a reward needs no correcting."""
    episodes = weights.episodes
    q = model.q[weights.episodes.pair]
    v = episodes.layout.reduce(np.add, weights.policy.probability * model.q)[episodes.state]
    return v if weights.unchanged is None else np.where(weights.unchanged[episodes.state], q, v), q


class Comparison:
    """A policy's value, and its gain over `baseline`. An unseen row may have any reward in `allowed`."""

    def __init__(self, weights: Weights, baseline: Weights, model: ShrunkRewards, allowed: Range) -> None:
        self.allowed = allowed
        ours = _per_pair(weights, model)
        self._value = _Scores(model, weights.final, ours, allowed, over_log=False)
        weight = weights.final - (1 if baseline.on_policy else baseline.final)
        self._gain = _Scores(model, weight, ours - _per_pair(baseline, model), allowed, baseline.on_policy)

    def bounds(self, tail: float) -> Bounds:
        """Each end is missed with probability `tail`."""
        span = self.allowed[1] - self.allowed[0]
        return Bounds(self._value.interval(tail, self.allowed), self._gain.interval(tail, (-span, span)), self.allowed)


def _per_pair(weights: Weights, model: ShrunkRewards) -> Floats:
    """Two rows: the most weight that a step of each pair can have, and what the model expects of the policy there."""
    layout = weights.episodes.layout
    probability = weights.policy.probability
    tables = weights.behavior.by_stretch
    chance = weights.behavior.per_pair if tables is None else np.where(tables > 0, tables, 1).min(axis=0)
    kept = False if weights.unchanged is None else weights.unchanged[layout.state]
    v = layout.reduce(np.add, probability * model.q)[layout.state]
    return np.array([np.where(kept, 1, probability / np.where(chance > 0, chance, 1)), np.where(kept, model.q, v)])


class _Scores:
    def __init__(self, model: ShrunkRewards, weight: Floats, per_pair: Floats, allowed: Range, over_log: bool) -> None:
        episodes = model.episodes
        ratio, expected = per_pair
        weight_of = np.bincount(episodes.pair, weight, len(ratio))
        self.mean = (episodes.visits @ expected + weight @ episodes.reward - weight_of @ model.q) / len(weight)
        self.scaling = 0.0
        if over_log and weight.any():
            # Chance in how often the log took each action scales a gain over it, and so cannot change that gain's sign.
            expected = expected - ratio * (expected @ weight_of) / (weight @ weight)
            self.scaling = design_effect(episodes, weight) / float(weight @ weight)
        scores = weight * model.errors
        scores += expected[episodes.pair]
        centre = scores.mean()
        scores -= centre
        extremes = np.array([expected + ratio * (reward - model.q) - centre for reward in allowed])
        self.least = float(extremes.min())
        self.most = float(extremes.max())
        self.units = effective_units(episodes, np.abs(weight))
        self.count, self.scores = pooled([scores], [scores])
        self.count /= design_effect(episodes, scores)

    def interval(self, tail: float, limits: Range) -> Range:
        spent = budget(tail, self.units)
        below = -lowest_mean(self.scores, self.count, self.least, spent)
        above = -lowest_mean(-self.scores, self.count, -self.most, spent)
        scaled = math.sqrt(2 * spent * self.scaling)
        low = self.mean - math.hypot(below, scaled * (self.mean - below))
        high = self.mean + math.hypot(above, scaled * (self.mean + above))
        return float(np.clip(low, *limits)), float(np.clip(high, *limits))
