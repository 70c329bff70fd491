"""Tests of whether the actions in a log differ between groups of its rows, such as states or periods of time."""

import numpy as np
from numpy.typing import NDArray

from ...logs.categorical import Integers
from ..stats.association import cluster_design_effect, p_value
from .episodes import LoggedEpisodes

type Grouping = tuple[Integers, Integers | None]

STRONG_EVIDENCE = 0.01  # both are p-value thresholds
WEAK_EVIDENCE = 0.2


def is_confounded(episodes: LoggedEpisodes, groupings: list[Grouping]) -> bool:
    """Whether there is strong evidence that the actions differ between groups, or weak evidence if the rewards do too.

    Each grouping gives every row's group, and optionally a stratum to condition on.
    """

    def bonferroni_p(outcome: Integers | NDArray[np.bool_], tried: list[Grouping]) -> float:
        return len(tried) * min(p_value(outcome, group, given, episodes.unit) for group, given in tried)

    p = bonferroni_p(episodes.layout.action[episodes.pair], groupings)
    if p < STRONG_EVIDENCE or p > WEAK_EVIDENCE or not episodes.one_step:
        return p < STRONG_EVIDENCE
    return bonferroni_p(episodes.reward > episodes.reward.mean(), groupings) < STRONG_EVIDENCE


def assignment_design_effect(episodes: LoggedEpisodes) -> float:
    """Return the number of rows per independent assignment of an action."""
    if episodes.unit is None:
        return 1.0
    action = episodes.layout.action[episodes.pair]
    return cluster_design_effect(action, episodes.unit, np.bincount(action) / len(action), np.zeros_like(action))
