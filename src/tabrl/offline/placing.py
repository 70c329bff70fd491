"""Any policy, set beside the logging policy on a log's pairs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.layout import Labels, Layout
from ..core.policies import Policy, on_log
from ..logs.log import Behavior
from .episodes import Episodes
from .provenance import Training
from .weights import Weights


def weigh(episodes: Episodes, logger: Behavior, policy: Any, actions: Iterable[Any] | None) -> Weights:
    """`policy=None` is the logging policy. One learned from another log keeps to it in the states that it never saw."""
    layout = episodes.layout
    if policy is None:
        baseline = Policy(layout, logger.baseline(episodes.layout), np.zeros(len(layout.states)), None)
        return Weights(episodes, baseline, logger, unchanged=np.ones(len(layout.states), bool))
    new = _new_states(policy, layout)
    if not new.any() or new[layout.state].all():  # a policy that knows no state is for another task, and is refused
        return Weights(episodes, on_log(policy, layout, actions), logger)
    known = ~new[layout.state]
    part = on_log(policy, Layout.of_pairs(layout.states, layout.actions, layout.state[known], layout.action[known]))
    probability = logger.baseline(episodes.layout)
    probability[known] = part.probability
    return Weights(episodes, Policy(layout, probability, part.outside, part.stray), logger, unchanged=new)


def _new_states(policy: Any, layout: Layout) -> NDArray[np.bool_]:
    if Training.of(policy) is None:
        return np.zeros(len(layout.states), bool)
    if isinstance(policy, dict):
        seen = list(policy)
    else:
        seen = [policy.layout.states[row] for row in np.flatnonzero(policy.layout.counts).tolist()]
    return (Labels(seen).find_all(layout.states) < 0) & (layout.counts > 0)
