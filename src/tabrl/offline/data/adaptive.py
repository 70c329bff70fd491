"""Adaptive weights for experiments whose probabilities follow their own past results, as Thompson sampling's do.

An arm that falls out of favour gets a tiny probability, and a few of its rows then dominate an inverse propensity
estimate. Weighting each row by the root of its probability as well stabilises the variance (Hadad and others, 2021).
That is sound only if the rewards do not change with the probabilities, which is tested.
"""

from dataclasses import replace

import numpy as np

from ...core.codes import Floats
from ...logs.categorical import Indices
from ...logs.log import Behavior
from .episodes import LoggedEpisodes

MIN_AUTOCORRELATION = 0.5  # of a pair's successive probabilities; those that follow a hidden trait have none
CRITICAL_Z = 2.8


def with_adaptive_weights(
    episodes: LoggedEpisodes, behavior: Behavior, time: Indices | None
) -> tuple[LoggedEpisodes, Behavior]:
    """If the log is an adaptive experiment, replace its propensities by the inverses of the adaptive weights."""
    if not episodes.one_step or behavior.tabular or behavior.estimated:
        return episodes, behavior
    pair = episodes.pair
    time = np.arange(len(pair), dtype=np.int32) if time is None else time

    def centred(values: np.ndarray) -> Floats:
        return values - (np.bincount(pair, values) / np.maximum(episodes.visits, 1))[pair]

    level = centred(np.log(episodes.propensity))
    in_order = level[np.lexsort((time, pair))]
    if in_order[1:] @ in_order[:-1] <= MIN_AUTOCORRELATION * (level @ level):
        return episodes, behavior
    residual = centred(episodes.reward)
    for products in (residual * level, residual * centred(time)):
        if abs(products.sum()) > CRITICAL_Z * np.sqrt(products @ products):
            return episodes, behavior
    root = np.sqrt(episodes.propensity)
    propensity = root * (np.bincount(pair, 1 / root)[pair] / np.bincount(episodes.state)[episodes.state])
    return (
        replace(episodes, propensity=propensity, logged_propensity=episodes.propensity),
        replace(behavior, per_step=propensity, origin=f"{behavior.origin}, with adaptive weights", adaptive=True),
    )
