"""Inference of the assignment mechanism: whether the logging policy depends on the state, and whether it drifts.

By default, propensities are estimated by the action frequencies in each state. There are two exceptions. If the logging
policy drifted, time is a confounder, so frequencies are taken within periods. In a randomised trial with many small
states, frequencies are pooled over the states.
"""

import math
from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from ...logs.categorical import Indices, Integers, time_periods
from ...logs.log import ROUNDING, Behavior, Log
from ..stats.association import cluster_design_effect, p_value
from .adaptive import with_adaptive_weights
from .censoring import weight_for_censoring
from .episodes import LoggedEpisodes

type Grouping = tuple[Integers, Integers | None]

STRONG_EVIDENCE = 0.01  # both are p-value thresholds
WEAK_EVIDENCE = 0.2
MAX_STRATIFICATION_LOSS = 0.025  # the expected share of a randomised trial's rows that stratifying may waste
WELL_SAMPLED_COUNT = 20  # steps per pair, above which pooling over states gains almost nothing
MIN_ACTION_COUNT = 5  # steps per action, below which the assignment cannot be tested
MAX_CELLS = 10**6  # the size limit of a dense table of states and actions


def prepare_log(
    log: Log, gamma: float, behavior: object, actions: Iterable[Hashable] | None, all_actions: bool = False
) -> tuple[LoggedEpisodes, Behavior]:
    """Return the log's episodes and its logging policy.

    In a randomised trial, or with `all_actions`, the layout is extended so that every state has every action.
    """
    logging_policy = log.behavior(behavior, actions)
    episodes = weight_for_censoring(LoggedEpisodes.of(log, logging_policy, gamma))
    episodes, logging_policy = with_adaptive_weights(episodes, logging_policy, log.time)
    if log.covariates and episodes.one_step:
        return episodes, logging_policy  # The nuisance models do all that follows.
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


def _is_confounded(episodes: LoggedEpisodes, groupings: list[Grouping]) -> bool:
    """Whether there is strong evidence that the actions differ between groups, or weak evidence if the rewards do too.

    Each grouping gives every row's group, and optionally a stratum to condition on.
    """

    def bonferroni_p(outcome: Integers | NDArray[np.bool_], tried: list[Grouping]) -> float:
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
    )  # Condition on the state, whose distribution changes during an episode.


def _trial_probabilities(
    episodes: LoggedEpisodes, logging_policy: Behavior, drifted: bool
) -> NDArray[np.float64] | None:
    """Return each action's probability if the log is a randomised trial that needs pooling over states, or None."""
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
    # The overall test would miss a single state that never offers some action.
    effective_rows = rows / _assignment_design_effect(episodes)
    absent = layout.dense(episodes.visits, 0) == 0
    if (absent * np.outer(effective_rows, np.log1p(-np.minimum(shares, 1 - 1e-12)))).min() < math.log(
        STRONG_EVIDENCE / absent.size
    ):
        return None
    return None if _is_confounded(episodes, [(episodes.state, None)]) else shares


def _needs_stratifying(episodes: LoggedEpisodes) -> bool:
    """Whether a state's action frequencies seem to be correlated with its mean reward.

    Stratifying by state removes that bias, and costs one row per state. So the fewer the states, the less evidence is
    required.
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
    """Return the number of rows per independent assignment of an action."""
    if episodes.unit is None:
        return 1.0
    action = episodes.layout.action[episodes.pair]
    return cluster_design_effect(action, episodes.unit, np.bincount(action) / len(action), np.zeros_like(action))


def _n_periods(episodes: LoggedEpisodes, state_independent: bool) -> int:
    """Return the number of periods. It grows as √n, so that drift within a period stays below the sampling error."""
    layout = episodes.layout
    rows = (
        len(episodes.pair)
        / _assignment_design_effect(episodes)
        / (1 if state_independent else np.count_nonzero(layout.counts))
    )
    most = min(rows / (10 * len(layout.actions)), max(MAX_CELLS, len(episodes.pair) / 4) / layout.n_pairs)
    return int(max(min(math.sqrt(rows) / 2, most), 2))


def _estimate_by_period(episodes: LoggedEpisodes, logging_policy: Behavior, period: Indices) -> Behavior:
    """Return the logging policy estimated from the action frequencies within each period."""
    layout = episodes.layout
    n = int(period.max()) + 1
    key = layout.action if logging_policy.state_independent else np.arange(layout.n_pairs)
    width = int(key.max()) + 1
    counts = np.bincount(period.astype(np.int64) * width + key[episodes.pair], minlength=n * width)
    counts = counts.reshape(n, width)[:, key]
    rows = layout.reduce(np.add, counts)[:, layout.state]
    # A state with no rows in a period keeps its overall frequencies, so that no action counts as unsupported.
    table = np.where(rows > 0, counts / np.maximum(rows, 1), logging_policy.per_pair)
    origin = f"{logging_policy.origin}, within {n} periods of time because they drifted"
    return replace(logging_policy, per_step=table[period, episodes.pair], origin=origin, tabular=False, by_period=table)
