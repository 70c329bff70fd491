"""Mean rewards in a log of one-step episodes, with thin states shrunk toward what their action does overall."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import fdtrc

from ...core.codes import Floats
from ...logs.categorical import crossed
from ..data.episodes import Episodes

ROUNDS = 12
NOISE = 0.03  # the p-value above which a spread between groups is put down to chance


class ShrunkRewards:
    """A pair's reward is its action's mean, plus an effect of its state, plus one of its own.

    Both effects are shrunk by empirical Bayes, as far as the spread between states, or pairs, is only noise. That
    spread is taken to be at least `least_spread` times the noise in the mean of a group of the usual size.
    """

    def __init__(self, episodes: Episodes, least_spread: float = 1e-3) -> None:
        self.episodes = episodes
        layout = episodes.layout
        visits = episodes.visits
        centre = episodes.reward.mean()
        total = np.bincount(episodes.pair, episodes.reward - centre, layout.n_pairs)
        self._per_action = np.bincount(layout.action, visits)
        in_state = layout.reduce(np.add, visits)
        q = self._by_action(total)
        left = total - visits * q
        squares = len(episodes.pair) * episodes.reward.var() - visits @ q**2

        by_state = layout.reduce(np.add, left)
        n, states, pairs, actions = map(np.count_nonzero, (episodes.end, in_state, visits, self._per_action))
        between_states = np.sum(by_state**2 / np.maximum(in_state, 1))
        between_pairs = np.sum(left**2 / np.maximum(visits, 1))
        spread = _spread(between_states, states - 1, squares - between_states, n - states - actions + 1)
        self._per_state = in_state + (0.01 if episodes.within_states else n / states / max(spread, least_spread))
        for _ in range(ROUNDS if spread or episodes.within_states else 1):  # each effect is fitted given the other
            effect = (layout.reduce(np.add, total - visits * q) / self._per_state)[layout.state]
            q = self._by_action(total - visits * effect)
        q += effect
        freedom = pairs - states - actions + 1
        spread = _spread(between_pairs - between_states, freedom, squares - between_pairs, n - pairs)
        self.same_in_all_states = freedom > 0 and spread == 0  # as far as the differences between actions go
        self._per_pair = visits + n / pairs / max(spread, least_spread)
        self.q: Floats = centre + q + (total - visits * q) / self._per_pair

    def _by_action(self, total: Any) -> Floats:
        action = self.episodes.layout.action
        return (np.bincount(action, total) / np.maximum(self._per_action, 1))[action]

    @cached_property
    def errors(self) -> Floats:
        """How far each reward is from what the other units' rows would have predicted."""
        episodes = self.episodes
        layout = episodes.layout
        unit = episodes.unit
        rest: Any = 1.0
        for key, rows in (
            (layout.action, self._per_action),
            (layout.state, self._per_state),
            (np.arange(layout.n_pairs), self._per_pair),
        ):
            if unit is None:
                own = 1 / np.maximum(rows[key], 1)
            else:
                cell = crossed(key[episodes.pair], unit)[2]
                own = np.bincount(cell)[cell] / rows[key][episodes.pair]
            rest = rest * np.maximum(1 - own, 1e-6)
        return (episodes.reward - self.q[episodes.pair]) / (rest[episodes.pair] if unit is None else rest)


def _spread(between: float, groups: Any, within: float, rows: Any) -> float:
    """The variance between groups over the noise in their means, from two sums of squares and their freedom."""
    if groups <= 0 or rows <= 0 or between <= 0:
        return 0.0
    ratio = between / groups / max(within / rows, 1e-9 * between / groups)
    return ratio - 1 if fdtrc(groups, rows, ratio) < NOISE else 0.0
