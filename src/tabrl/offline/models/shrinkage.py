"""An empirical Bayes model of the mean rewards in a log of one-step episodes."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from ...core.codes import Floats
from ...logs.categorical import factorize_pairs
from ..data.episodes import LoggedEpisodes

BACKFITTING_ROUNDS = 12
SIGNIFICANCE = 0.03  # the level of the F-test for variance between groups


class ShrinkageRewardModel:
    """A random-effects model: reward = action mean + state effect + state-action interaction.

    Both random effects are shrunk towards 0, according to variance components from an analysis of variance. The
    variance of each is at least `min_variance_ratio` times the sampling variance of an average group's mean.
    """

    def __init__(self, episodes: LoggedEpisodes, min_variance_ratio: float = 1e-3) -> None:
        self.episodes = episodes
        layout = episodes.layout
        visits = episodes.visits
        centre = episodes.reward.mean()
        total = np.bincount(episodes.pair, episodes.reward - centre, layout.n_pairs)
        self._action_count = np.bincount(layout.action, visits)
        in_state = layout.reduce(np.add, visits)
        q = self._by_action(total)
        residual = total - visits * q
        squares = float(len(episodes.pair) * episodes.reward.var() - visits @ q**2)

        by_state = layout.reduce(np.add, residual)
        n = len(episodes)
        states = int(np.count_nonzero(in_state))
        pairs = int(np.count_nonzero(visits))
        actions = int(np.count_nonzero(self._action_count))
        between_states = np.sum(by_state**2 / np.maximum(in_state, 1))
        between_pairs = np.sum(residual**2 / np.maximum(visits, 1))
        variance_ratio = _variance_ratio(between_states, states - 1, squares - between_states, n - states - actions + 1)
        self._state_denominator = in_state + (
            0.01 if episodes.stratified else n / states / max(variance_ratio, min_variance_ratio)
        )
        # Backfitting: fit each effect given the other.
        for _ in range(BACKFITTING_ROUNDS if variance_ratio or episodes.stratified else 1):
            effect = (layout.reduce(np.add, total - visits * q) / self._state_denominator)[layout.state]
            q = self._by_action(total - visits * effect)
        q += effect
        dof = pairs - states - actions + 1
        variance_ratio = _variance_ratio(between_pairs - between_states, dof, squares - between_pairs, n - pairs)
        self.same_in_all_states = dof > 0 and variance_ratio == 0  # no significant state-action interaction
        self._pair_denominator = visits + n / pairs / max(variance_ratio, min_variance_ratio)
        self.q: Floats = centre + q + (total - visits * q) / self._pair_denominator

    def _by_action(self, total: NDArray[np.integer | np.floating]) -> Floats:
        action = self.episodes.layout.action
        return (np.bincount(action, total) / np.maximum(self._action_count, 1))[action]

    @cached_property
    def holdout_residuals(self) -> Floats:
        """Each reward's approximate leave-one-out residual. If there are units, its whole unit is left out."""
        episodes = self.episodes
        layout = episodes.layout
        unit = episodes.unit
        one_minus_leverage = np.ones(layout.n_pairs if unit is None else len(episodes.pair))
        for key, rows in (
            (layout.action, self._action_count),
            (layout.state, self._state_denominator),
            (np.arange(layout.n_pairs), self._pair_denominator),
        ):
            if unit is None:
                leverage = 1 / np.maximum(rows[key], 1)
            else:
                cell = factorize_pairs(key[episodes.pair], unit)[2]
                leverage = np.bincount(cell)[cell] / rows[key][episodes.pair]
            one_minus_leverage = one_minus_leverage * np.maximum(1 - leverage, 1e-6)
        return (episodes.reward - self.q[episodes.pair]) / (
            one_minus_leverage[episodes.pair] if unit is None else one_minus_leverage
        )


def _variance_ratio(between: float, groups: int, within: float, rows: int) -> float:
    """Estimate the variance between groups, relative to the sampling variance of their means, or 0 if not significant.

    `between` and `within` are sums of squares, and `groups` and `rows` are their degrees of freedom.
    """
    if groups <= 0 or rows <= 0 or between <= 0:
        return 0.0
    ratio = between / groups / max(within / rows, 1e-9 * between / groups)
    return ratio - 1 if fdtrc(groups, rows, ratio) < SIGNIFICANCE else 0.0
