"""A randomised trial with thin states, whose actions are counted over all states at once."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from ...logs.log import ROUNDING, Behavior
from ..stats.association import p_value
from .confounding import STRONG_EVIDENCE, assignment_design_effect, is_confounded
from .episodes import MAX_CELLS, LoggedEpisodes

MAX_STRATIFICATION_LOSS = 0.025  # the expected share of a randomised trial's rows that stratifying may waste
WELL_SAMPLED_COUNT = 20  # steps per pair, above which pooling over states gains almost nothing
MIN_ACTION_COUNT = 5  # steps per action, below which the assignment cannot be tested


def trial_probabilities(
    episodes: LoggedEpisodes, logging_policy: Behavior, drifted: bool
) -> NDArray[np.float64] | None:
    """Return each action's probability if the log is a randomised trial that needs pooling over states, or None."""
    layout = episodes.layout
    if not (episodes.one_step and logging_policy.tabular) or episodes.n_cells > MAX_CELLS:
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
    effective_rows = rows / assignment_design_effect(episodes)
    absent = layout.dense(episodes.visits, 0) == 0
    if (absent * np.outer(effective_rows, np.log1p(-np.minimum(shares, 1 - 1e-12)))).min() < math.log(
        STRONG_EVIDENCE / absent.size
    ):
        return None
    return None if is_confounded(episodes, [(episodes.state, None)]) else shares


def pooled(
    episodes: LoggedEpisodes, logging_policy: Behavior, shares: NDArray[np.float64], drifted: bool
) -> tuple[LoggedEpisodes, Behavior]:
    """Give the actions these `shares` in every state. The episodes' layout must have all actions."""
    table = shares[episodes.layout.action]
    origin = logging_policy.origin + (", the same in every state" if len(table) > len(shares) else "")
    stratified = logging_policy.estimated and not drifted and _needs_stratifying(episodes)
    return (
        replace(episodes, stratified=stratified),
        replace(logging_policy, per_step=table[episodes.pair], per_pair=table, origin=origin, state_independent=True),
    )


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
    return bool(chdtrc(4, -2 * math.log(both)) < min(MAX_STRATIFICATION_LOSS / np.mean(1 / rows), 0.5))
