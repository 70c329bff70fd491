"""Whether the counts cover the task, or some policy could still reach a part of it that is new or untried.

Nothing is known of what lies there, so no estimate of the gap holds until that frontier is out of reach.
"""

from dataclasses import replace

import numpy as np

from ..core.codes import NONE
from ..exact.arrays import Mask
from ..exact.chain import Chain
from ..exact.optimal import best_policy
from .counts import TransitionCounts
from .empirical import EmpiricalModel

GROWING_SHARE = 0.1  # of the pairs: with more that are new, the model is still growing

# A growing model may hide a long way to a large prize, so its frontier must be very nearly impossible to reach.
GROWING_HORIZON = 1e9
GROWING_REACH = 1e-6
# One that has stopped growing still meets a rare state now and then, about once in all its steps.
SETTLED_HORIZON_SHARE = 1 / 500  # of the steps
SETTLED_REACH = 0.01


def is_growing(counts: TransitionCounts) -> bool:
    return bool(np.count_nonzero(_is_new(counts)) > GROWING_SHARE * np.count_nonzero(counts.visits))


def is_open(model: EmpiricalModel) -> bool:
    """Return whether the frontier can be reached with more than a negligible discounted probability."""
    counts = model.counts
    if counts.is_capped or is_growing(counts):
        return _reach(model, GROWING_HORIZON) > GROWING_REACH
    return _reach(model, max(2, SETTLED_HORIZON_SHARE * counts.steps)) > SETTLED_REACH


def _is_new(counts: TransitionCounts) -> Mask:
    """The pairs that were first taken in the second half of the run."""
    return counts.blocks["first_step"] > counts.steps / 2


def _reach(model: EmpiricalModel, horizon: float) -> float:
    """Return the discounted probability of reaching the frontier, under the target policy or else the best one for it."""
    counts = model.counts
    table = model.table
    untried = counts.legal & (counts.visits == 0)
    if counts.target_policy is not None:
        untried &= counts.target_policy > 0
    # A state in which nothing was tried, and which cannot be restored, lies past the time limit.
    may_be_tried = counts.restorable | (counts.layout.reduce(np.add, counts.visits) > 0)
    on_frontier = counts.layout.reduce(np.logical_or, untried) & may_be_tried

    arrives = (model.task_next_state != NONE) & on_frontier[model.task_next_state]
    arrives |= np.repeat(_is_new(counts)[model.pairs], model.blocks["size"])
    starts_there = on_frontier[model.states]
    if not (arrives.any() or table.start[starts_there].any()):
        return 0.0

    reaching = replace(table, reward=arrives.astype(float), terminated=table.terminated | arrives)
    discount = min(model.discount, 1 - 1 / horizon)
    if model.target_policy is None:
        reach = best_policy(reaching, discount).v
    else:
        reach = Chain.of(reaching, model.target_policy).values(discount)
    return float(table.start @ np.where(starts_there, 1.0, reach))
