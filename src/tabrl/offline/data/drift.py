"""A logging policy that drifted. Time is then a confounder, so the actions are counted within periods."""

import math
from dataclasses import replace

import numpy as np

from ...logs.categorical import Indices, time_periods
from ...logs.log import Behavior
from .confounding import assignment_design_effect, is_confounded
from .episodes import MAX_CELLS, LoggedEpisodes


def has_drift(episodes: LoggedEpisodes, time: Indices) -> bool:
    halves = time_periods(time, 2)
    eighths = time_periods(time, 8)
    if episodes.one_step:
        return is_confounded(episodes, [(halves, None), (eighths, None), (halves, episodes.state)])
    return is_confounded(episodes, [(halves, episodes.state), (eighths, episodes.state)])


def within_periods(
    episodes: LoggedEpisodes, logging_policy: Behavior, time: Indices
) -> tuple[LoggedEpisodes, Behavior]:
    period = time_periods(time, _n_periods(episodes, logging_policy.state_independent))
    by_period = _estimate_by_period(episodes, logging_policy, period)
    return replace(episodes, period=period, needs_reweighting=episodes.one_step), by_period


def _n_periods(episodes: LoggedEpisodes, state_independent: bool) -> int:
    """Return the number of periods. It grows as √n, so that drift within a period stays below the sampling error."""
    layout = episodes.layout
    rows = (
        len(episodes.pair)
        / assignment_design_effect(episodes)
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
