"""How a log's actions were assigned: alike in every state or not, and steadily over time or not.

Counts within each state are the safe guess at the logging policy, but two things call for others. If it drifted while
the outcomes did, they credit an action with the times in which it was common. And in a randomised trial with many
states they are too thin to use, where one count over all states would do.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from ...logs.categorical import Positions, stretches
from ...logs.log import ROUNDING, Behavior, Log
from ..stats.association import clustering, p_value
from .episodes import Episodes

PLAIN = 0.01  # p-values
SLIGHT = 0.2
COST = 0.025  # the share of a true trial's rows that may be lost, on average, to comparing within states
THIN = 20  # steps of a pair, above which counts within states lose next to nothing
FEWEST = 5  # steps of each action, below which nothing can be said of how they were assigned
MOST_CELLS = 10**6  # of a table that is larger than the log's own


def assigned(log: Log, gamma: float, behavior: Any, actions: Any, widen: bool = False) -> tuple[Episodes, Behavior]:
    """The log's episodes and its logging policy. In a trial, or with `widen`, every state is given every action."""
    logger = log.behavior(behavior, actions)
    episodes = Episodes.of(log, logger, gamma)
    drifted = logger.counted and log.time is not None and _drifted(episodes, log.time)
    shares = _shared_chances(episodes, logger, drifted)
    if shares is not None or (widen and _n_cells(episodes) <= MOST_CELLS):
        episodes, places = episodes.on_all_pairs()
        table = np.zeros(episodes.layout.n_pairs)
        table[places] = logger.per_pair
        logger = replace(logger, per_pair=table)
    if shares is not None:
        table = shares[episodes.layout.action]
        origin = f"{logger.origin}, the same in every state" if len(table) > len(shares) else logger.origin
        logger = replace(logger, per_step=table[episodes.pair], per_pair=table, origin=origin, shared=True)
        episodes = replace(episodes, within_states=logger.counted and not drifted and _leans(episodes))
    if drifted and log.time is not None:
        stretch = stretches(log.time, _n_stretches(episodes, logger.shared))
        logger = _counted_by_stretch(episodes, logger, stretch)
        episodes = replace(episodes, stretch=stretch, uneven=episodes.one_step)
    return replace(episodes, chance=logger.per_step), logger


def _n_cells(episodes: Episodes) -> int:
    return int(np.count_nonzero(episodes.layout.counts)) * len(episodes.layout.actions)


def _confounds(episodes: Episodes, groupings: list[tuple[NDArray[Any], NDArray[Any] | None]]) -> bool:
    """Whether the actions plainly differ between the groups, or slightly where the rewards plainly do."""

    def least_p(outcome: NDArray[Any], tried: list[tuple[NDArray[Any], NDArray[Any] | None]]) -> float:
        return len(tried) * min(p_value(outcome, group, given, episodes.unit) for group, given in tried)

    p = least_p(episodes.layout.action[episodes.pair], groupings)
    if p < PLAIN or p > SLIGHT or not episodes.one_step:
        return p < PLAIN
    return least_p(episodes.reward > episodes.reward.mean(), groupings) < PLAIN


def _drifted(episodes: Episodes, time: Positions) -> bool:
    halves = stretches(time, 2)
    eighths = stretches(time, 8)
    if episodes.one_step:
        return _confounds(episodes, [(halves, None), (eighths, None), (halves, episodes.state)])
    return _confounds(episodes, [(halves, episodes.state), (eighths, episodes.state)])  # states change along episodes


def _shared_chances(episodes: Episodes, logger: Behavior, drifted: bool) -> NDArray[np.float64] | None:
    """Each action's probability, if this is a trial whose states are too thin to be counted one by one."""
    layout = episodes.layout
    if not (episodes.one_step and logger.tabular) or _n_cells(episodes) > MOST_CELLS:
        return None
    taken = np.bincount(layout.action, episodes.visits)
    rows = layout.reduce(np.add, episodes.visits)
    shares = taken / taken.sum()
    acted = rows > 0
    if taken.min() < FEWEST or (rows[acted].min() * shares.min() >= THIN and not drifted):
        return None
    if not logger.counted:
        shares[layout.action] = logger.per_pair
        alike = np.array_equal(shares[layout.action], logger.per_pair) and abs(shares.sum() - 1) <= ROUNDING
        return shares if alike else None
    if rows[acted].mean() < 2:
        return None
    # One state that never offers an action is lost in a test of them all.
    draws = rows / _rows_per_draw(episodes)
    absent = layout.dense(episodes.visits, 0) == 0
    if (absent * np.outer(draws, np.log1p(-np.minimum(shares, 1 - 1e-12)))).min() < math.log(PLAIN / absent.size):
        return None
    return None if _confounds(episodes, [(episodes.state, None)]) else shares


def _leans(episodes: Episodes) -> bool:
    """Whether there is a hint that the states with more of an action earn more, or less, whatever is done in them.

    Comparing only within states cures that, and costs one row of each. So the fewer they are, the fainter the hint.
    """
    action = episodes.layout.action[episodes.pair]
    state = episodes.state
    shares = np.bincount(action) / len(action)
    rows = np.bincount(state)[state]
    error = episodes.reward - (np.bincount(action, episodes.reward) / np.bincount(action))[action]
    others = (np.bincount(state, error)[state] - error) / rows
    variance = error.var() * np.sum((rows - 1) / rows**2)
    if variance == 0 or rows[0] == len(rows):
        return False
    statistic = np.sum((np.bincount(action, others) - shares * others.sum()) ** 2 / shares) / variance
    both = max(chdtrc(len(shares) - 1, statistic) * p_value(action, state, unit=episodes.unit), 1e-300)
    return bool(chdtrc(4, -2 * math.log(both)) < min(COST / np.mean(1 / rows), 0.5))  # Fisher's combined test


def _rows_per_draw(episodes: Episodes) -> float:
    if episodes.unit is None:
        return 1.0
    action = episodes.layout.action[episodes.pair]
    return clustering(action, episodes.unit, np.bincount(action) / len(action), np.zeros_like(action))


def _n_stretches(episodes: Episodes, shared: bool) -> int:
    """They grow shorter with the log, so that the drift left within them stays below the sampling error."""
    layout = episodes.layout
    rows = len(episodes.pair) / _rows_per_draw(episodes) / (1 if shared else np.count_nonzero(layout.counts))
    most = min(rows / (10 * len(layout.actions)), max(MOST_CELLS, len(episodes.pair) / 4) / layout.n_pairs)
    return int(max(min(math.sqrt(rows) / 2, most), 2))


def _counted_by_stretch(episodes: Episodes, logger: Behavior, stretch: Positions) -> Behavior:
    layout = episodes.layout
    n = int(stretch.max()) + 1
    key = layout.action if logger.shared else np.arange(layout.n_pairs)
    width = int(key.max()) + 1
    counts = np.bincount(stretch.astype(np.int64) * width + key[episodes.pair], minlength=n * width)
    counts = counts.reshape(n, width)[:, key]
    rows = layout.reduce(np.add, counts)[:, layout.state]
    # Where a state has no rows in a stretch, nothing is missing.
    table = np.where(rows > 0, counts / np.maximum(rows, 1), logger.per_pair)
    origin = f"{logger.origin}, within {n} stretches of time because they drifted"
    return replace(logger, per_step=table[stretch, episodes.pair], origin=origin, tabular=False, by_stretch=table)
