"""Inference of the assignment mechanism: each step's propensity, and its weight for censoring.

By default, propensities are stated, or are the action frequencies in each state. `adaptive`, `drift` and `pooling` each
hold one exception.
"""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from ...core.layout import Layout
from ...logs.log import Behavior, Log
from .adaptive import with_adaptive_weights
from .censoring import weight_for_censoring
from .drift import has_drift, within_periods
from .episodes import MAX_CELLS, LoggedEpisodes
from .pooling import pooled, trial_probabilities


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
    drifted = logging_policy.estimated and log.time is not None and has_drift(episodes, log.time)
    shares = trial_probabilities(episodes, logging_policy, drifted)
    if shares is not None or (all_actions and episodes.n_cells <= MAX_CELLS):
        episodes, logging_policy = with_all_actions(episodes, logging_policy)
    if shares is not None:
        episodes, logging_policy = pooled(episodes, logging_policy, shares, drifted)
    if drifted and log.time is not None:
        episodes, logging_policy = within_periods(episodes, logging_policy, log.time)
    return replace(episodes, propensity=logging_policy.per_step), logging_policy


def with_all_actions(episodes: LoggedEpisodes, logging_policy: Behavior) -> tuple[LoggedEpisodes, Behavior]:
    """Give every state that has an action all of the actions. The logging policy never takes the new pairs."""
    layout = episodes.layout
    width = len(layout.actions)
    acted = np.flatnonzero(layout.counts)
    full = Layout.of_pairs(
        layout.states, layout.actions, np.repeat(acted, width), np.tile(np.arange(width), len(acted))
    )
    new_pair = full.indptr[layout.state] + layout.action
    table = np.zeros(full.n_pairs)
    table[new_pair] = logging_policy.per_pair
    widened = replace(episodes, layout=full, pair=new_pair[episodes.pair].astype(np.int32))
    return widened, replace(logging_policy, per_pair=table)
