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

from ...logs.categorical import Indices, time_periods
from ...logs.log import ROUNDING, Behavior, Log
from ..stats.association import cluster_design_effect, p_value
from .episodes import LoggedEpisodes

STRONG_EVIDENCE = 0.01  # p-values
WEAK_EVIDENCE = 0.2
MAX_STRATIFICATION_LOSS = (
    0.025  # the share of a true trial's rows that may be lost, on average, to comparing within states
)
WELL_SAMPLED_COUNT = 20  # steps of a pair, above which counts within states lose next to nothing
MIN_ACTION_COUNT = 5  # steps of each action, below which nothing can be said of how they were assigned
MAX_CELLS = 10**6  # of a table that is larger than the log's own


def prepare_log(
    log: Log, gamma: float, behavior: Any, actions: Any, all_actions: bool = False
) -> tuple[LoggedEpisodes, Behavior]:
    """The log's episodes and its logging policy. In a trial, or with `all_actions`, every state is given every action."""
    logging_policy = log.behavior(behavior, actions)
    episodes = LoggedEpisodes.of(log, logging_policy, gamma)
    drifted = logging_policy.estimated and log.time is not None and _has_drift(episodes, log.time)
    shares = _trial_probabilities(episodes, logging_policy, drifted)
    if shares is not None or (all_actions and _n_cells(episodes) <= MAX_CELLS):
        episodes, new_pair = episodes.with_all_actions()
        table = np.zeros(episodes.layout.n_pairs)
        table[new_pair] = logging_policy.per_pair
        logging_policy = replace(logging_policy, per_pair=table)
    if shares is not None:
        table = shares[episodes.layout.action]
        origin = (
            f"{logging_policy.origin}, the same in every state" if len(table) > len(shares) else logging_policy.origin
        )
        logging_policy = replace(
            logging_policy, per_step=table[episodes.pair], per_pair=table, origin=origin, state_independent=True
        )
        episodes = replace(
            episodes, stratified=logging_policy.estimated and not drifted and _needs_stratifying(episodes)
        )
    if drifted and log.time is not None:
        period = time_periods(log.time, _n_periods(episodes, logging_policy.state_independent))
        logging_policy = _estimate_by_period(episodes, logging_policy, period)
        episodes = replace(episodes, period=period, needs_reweighting=episodes.one_step)
    return replace(episodes, propensity=logging_policy.per_step), logging_policy


def _n_cells(episodes: LoggedEpisodes) -> int:
    return int(np.count_nonzero(episodes.layout.counts)) * len(episodes.layout.actions)


def _is_confounded(episodes: LoggedEpisodes, groupings: list[tuple[NDArray[Any], NDArray[Any] | None]]) -> bool:
    """Whether the actions plainly differ between the groups, or slightly where the rewards plainly do."""

    def bonferroni_p(outcome: NDArray[Any], tried: list[tuple[NDArray[Any], NDArray[Any] | None]]) -> float:
        return len(tried) * min(p_value(outcome, group, given, episodes.unit) for group, given in tried)

    p = bonferroni_p(episodes.layout.action[episodes.pair], groupings)
    if p < STRONG_EVIDENCE or p > WEAK_EVIDENCE or not episodes.one_step:
        return p < STRONG_EVIDENCE
    return bonferroni_p(episodes.reward > episodes.reward.mean(), groupings) < STRONG_EVIDENCE


def _has_drift(episodes: LoggedEpisodes, time: Indices) -> bool:
    halves = time_periods(time, 2)
    eighths = time_periods(time, 8)
    if episodes.one_step:
        return _is_confounded(episodes, [(halves, None), (eighths, None), (halves, episodes.state)])
    return _is_confounded(
        episodes, [(halves, episodes.state), (eighths, episodes.state)]
    )  # states change along episodes


def _trial_probabilities(
    episodes: LoggedEpisodes, logging_policy: Behavior, drifted: bool
) -> NDArray[np.float64] | None:
    """Each action's probability, if this is a trial whose states are too thin to be counted one by one."""
    layout = episodes.layout
    if not (episodes.one_step and logging_policy.tabular) or _n_cells(episodes) > MAX_CELLS:
        return None
    taken = np.bincount(layout.action, episodes.visits)
    rows = layout.reduce(np.add, episodes.visits)
    shares = taken / taken.sum()
    acted = rows > 0
    if taken.min() < MIN_ACTION_COUNT or (rows[acted].min() * shares.min() >= WELL_SAMPLED_COUNT and not drifted):
        return None
    if not logging_policy.estimated:
        shares[layout.action] = logging_policy.per_pair
        alike = np.array_equal(shares[layout.action], logging_policy.per_pair) and abs(shares.sum() - 1) <= ROUNDING
        return shares if alike else None
    if rows[acted].mean() < 2:
        return None
    # One state that never offers an action is lost in a test of them all.
    effective_rows = rows / _assignment_design_effect(episodes)
    absent = layout.dense(episodes.visits, 0) == 0
    if (absent * np.outer(effective_rows, np.log1p(-np.minimum(shares, 1 - 1e-12)))).min() < math.log(
        STRONG_EVIDENCE / absent.size
    ):
        return None
    return None if _is_confounded(episodes, [(episodes.state, None)]) else shares


def _needs_stratifying(episodes: LoggedEpisodes) -> bool:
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
    return bool(
        chdtrc(4, -2 * math.log(both)) < min(MAX_STRATIFICATION_LOSS / np.mean(1 / rows), 0.5)
    )  # Fisher's combined test


def _assignment_design_effect(episodes: LoggedEpisodes) -> float:
    if episodes.unit is None:
        return 1.0
    action = episodes.layout.action[episodes.pair]
    return cluster_design_effect(action, episodes.unit, np.bincount(action) / len(action), np.zeros_like(action))


def _n_periods(episodes: LoggedEpisodes, state_independent: bool) -> int:
    """They grow shorter with the log, so that the drift left within them stays below the sampling error."""
    layout = episodes.layout
    rows = (
        len(episodes.pair)
        / _assignment_design_effect(episodes)
        / (1 if state_independent else np.count_nonzero(layout.counts))
    )
    most = min(rows / (10 * len(layout.actions)), max(MAX_CELLS, len(episodes.pair) / 4) / layout.n_pairs)
    return int(max(min(math.sqrt(rows) / 2, most), 2))


def _estimate_by_period(episodes: LoggedEpisodes, logging_policy: Behavior, period: Indices) -> Behavior:
    layout = episodes.layout
    n = int(period.max()) + 1
    key = layout.action if logging_policy.state_independent else np.arange(layout.n_pairs)
    width = int(key.max()) + 1
    counts = np.bincount(period.astype(np.int64) * width + key[episodes.pair], minlength=n * width)
    counts = counts.reshape(n, width)[:, key]
    rows = layout.reduce(np.add, counts)[:, layout.state]
    # Where a state has no rows in a stretch, nothing is missing.
    table = np.where(rows > 0, counts / np.maximum(rows, 1), logging_policy.per_pair)
    origin = f"{logging_policy.origin}, within {n} stretches of time because they drifted"
    return replace(logging_policy, per_step=table[period, episodes.pair], origin=origin, tabular=False, by_period=table)
