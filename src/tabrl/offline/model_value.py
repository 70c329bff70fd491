"""A policy's value in the empirical model. It needs no overlap between whole episodes, but needs Markov states."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.policies import Policy
from ..logs.coding import distinct
from .episodes import Episodes, Floats
from .intervals import Bounds, Range, quantile
from .model import Model

SURPRISING = 4.0  # standard deviations


class ModelValue:
    def __init__(self, episodes: Episodes, policy: Policy) -> None:
        self.episodes, self.policy, self.model = episodes, policy, Model(episodes)
        self.followed = self.model.followed(policy.probability)
        openings = episodes.state[episodes.starts]
        self.forecast = self.model.forecast(self.followed, openings, np.zeros(len(episodes), np.int32))
        self.value = float(self.forecast.values.mean())

    def looks_markov(self) -> bool:
        """Whether what follows a pair seems to depend on neither the time nor the step before. This is no proof."""
        episodes = self.episodes
        if episodes.longest == 1:
            return True
        histories = episodes.time, episodes.before(episodes.pair, episodes.layout.n_pairs)
        return not any(_depends_on(history, self._errors[0], self.model) for history in histories)

    def bounds(self, confidence: float, allowed: Range) -> Bounds:
        """By the delta method. An episode that leaves the pairs that have steps may return anything in `allowed`."""
        episodes, model, layout, n = self.episodes, self.model, self.episodes.layout, len(self.episodes)
        # Cuts act as a further discount, which gives episodes the same discounted length.
        cuts = episodes.discounts[episodes.lengths[episodes.cut] - 1].sum() / episodes.discounts[episodes.time].sum()
        occupancy = model.chain(self.followed).visits(episodes.gamma * (1 - cuts))
        per_step = occupancy[layout.state] * self.followed / np.maximum(model.visits, 1)
        covered = layout.reduce(np.add, np.where(model.visits > 0, self.policy.probability, 0))
        unknown = min(float(occupancy @ np.maximum(1 - covered, 0) + per_step[episodes.pair[model.lost]].sum()), 1.0)
        # Count each pair as if it had also shown both extremes, which a few steps may miss.
        errors, spread = self._errors
        squares = np.bincount(episodes.pair, errors**2, layout.n_pairs) + spread**2 / 2
        variance, (least, most) = float(per_step**2 @ squares + self.forecast.values.var() / n), allowed

        def interval(variance: float) -> Range:
            margin = quantile(confidence, n) * math.sqrt(variance) + unknown * (most - least)
            return max(self.value - margin, least), min(self.value + margin, most)

        # The two errors come from the same rewards and partly cancel, so to add their variances is cautious.
        logged, (low, high) = float(episodes.returns.mean()), interval(variance + float(episodes.returns.var()) / n)
        return Bounds(interval(variance), (low - logged, high - logged), allowed)

    @cached_property
    def _errors(self) -> tuple[Floats, float]:
        """How far each step's reward and next value are from its pair's mean, and how widely that may range."""
        episodes, model, v = self.episodes, self.model, self.forecast.at_start
        beyond = np.where(model.lost, model.unknown, episodes.alive * v[episodes.next_row])
        errors = episodes.reward + episodes.gamma * beyond
        size = np.abs(errors).max()
        errors -= model.q(v)[episodes.pair]
        errors[np.abs(errors) < 1e-9 * size] = 0
        return errors, float(max(np.ptp(errors), np.ptp(episodes.reward)))


def _depends_on(history: NDArray[Any], error: Floats, model: Model) -> bool:
    """Whether the mean error differs by `history` within pairs, by a chi-square test that allows for heavy tails."""
    noisy = np.flatnonzero((np.bincount(model.episodes.pair, error != 0) > 0)[model.episodes.pair])
    if not len(noisy):
        return False
    pair, error, width = model.episodes.pair[noisy], error[noisy], int(history.max()) + 1
    visits = np.maximum(model.visits, 2)
    variance = np.bincount(pair, error**2, len(visits)) / (visits - 1)
    standard = error / np.sqrt(variance[pair])
    kurtosis = np.bincount(pair, standard**4, len(visits)) / visits
    keys, group = distinct(pair.astype(np.int64) * width + history[noisy])
    count = np.bincount(group)
    freedom = len(keys) - np.count_nonzero(variance)
    statistic = float(np.sum(np.bincount(group, standard) ** 2 / count))
    spread = math.sqrt(2 * freedom + np.sum(np.maximum(kurtosis[keys // width] - 3, 0) / count))
    return bool(freedom > 0 and statistic > freedom + SURPRISING * (spread + 2))
