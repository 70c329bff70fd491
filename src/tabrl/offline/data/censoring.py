"""Augmented inverse probability of censoring weights (Robins and Rotnitzky, 1992), for episodes cut at different times.

The episodes that are still followed at a time stand in for those that were cut earlier, so that the value is that of
episodes which are all followed to one horizon.
"""

from dataclasses import replace

import numpy as np

from ...core.codes import TRUNCATED
from ...logs.categorical import Indices, factorize_pairs
from ..stats.association import p_value
from .episodes import LoggedEpisodes

MIN_FOLLOWED = 0.02  # the horizon ends before an episode would stand in for more than 50
MAX_UNFOLLOWED = 0.02  # or before this share of the episodes have none to stand in for them
SIGNIFICANCE = 1e-3  # of the test that the cuts depend on the state


def weight_for_censoring(episodes: LoggedEpisodes) -> LoggedEpisodes:
    """Return the episodes with their horizon, and with weights if some were cut before it."""
    if not (episodes.truncated & (episodes.lengths < episodes.max_length)).any():
        return episodes
    time = episodes.time
    alive = episodes.alive
    cut = episodes.end == TRUNCATED
    group = _risk_sets(episodes)
    hazard = alive * (np.bincount(group, cut) / np.maximum(np.bincount(group, alive), 1))[group]
    stays = np.where(hazard < 1, 1 - hazard, 1)
    weight = np.exp(-episodes.running_sum(np.log(episodes.previous(stays, 1))))

    unfollowed = np.bincount(time, weight * alive * (1 - hazard < MIN_FOLLOWED * weight))
    running = np.bincount(time, weight * alive)
    ends = (np.cumsum(unfollowed) > MAX_UNFOLLOWED * len(episodes)) | (unfollowed == running)
    horizon = int(np.argmax(ends)) + 1
    weight[time >= horizon] = 0

    # A cut episode is credited with the mean return still to come, and those that go on pay for it. This has mean 0,
    # and removes the variance that comes only from the differing lengths of follow-up.
    paid = np.bincount(time, weight * episodes.reward) * episodes.discounts
    to_come = np.append(np.cumsum(paid[::-1])[::-1][1:], 0) / np.maximum(running, 1e-300)
    surprise = np.where(hazard < 1, (cut - hazard) / stays, 1)
    return replace(episodes, horizon=horizon, censoring_weight=weight, augmentation=weight * surprise * to_come[time])


def _risk_sets(episodes: LoggedEpisodes) -> Indices:
    """Group the steps that are equally likely to be cut: by time, and by state if that is seen to matter."""
    alive = episodes.alive
    state = episodes.next_row + 1 if (episodes.next_row[alive] >= 0).all() else episodes.state
    if p_value(episodes.end[alive] == TRUNCATED, state[alive], episodes.time[alive]) < SIGNIFICANCE:
        return factorize_pairs(episodes.time, state)[2]
    return episodes.time
