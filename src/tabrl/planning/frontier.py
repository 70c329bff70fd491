"""Whether the counts cover the task, or some policy could still reach a part of it that is new or untried.

Nothing is known of what lies there, so no estimate of the gap holds until that frontier is out of reach.
"""

from dataclasses import replace

import numpy as np

from ..core.codes import NONE, Floats
from ..exact.chain import Chain
from ..exact.optimal import best_policy
from ..exact.value_iteration import ValueIteration
from .counts import TransitionCounts
from .empirical import EmpiricalModel

GROWING_SHARE = 0.1  # of the pairs: with more first taken in the second half of the run, the model is still growing
LONGEST_NEW = 2**24  # steps, or half the run if that is less: for so long, a new pair is on the frontier

# A growing model may hide a long way to a large prize, so its frontier must be very nearly impossible to reach.
GROWING_HORIZON = 1e9
GROWING_REACH = 1e-6
# One that has stopped growing still meets a rare state now and then, about once in all its steps.
SETTLED_HORIZON_SHARE = 1 / 500  # of the steps
SETTLED_REACH = 0.01
MOST_EXACT_STATES = 2**16  # in a larger model, a few sweeps of value iteration must do


def is_growing(counts: TransitionCounts) -> bool:
    n_new = np.count_nonzero(counts.blocks["first_step"] > counts.steps / 2)
    return bool(n_new > GROWING_SHARE * np.count_nonzero(counts.visits))


def is_open(model: EmpiricalModel) -> bool:
    """Return whether the frontier can be reached with more than a negligible discounted probability."""
    counts = model.counts
    if counts.is_capped or is_growing(counts):
        return _can_reach(model, GROWING_HORIZON, GROWING_REACH)
    return _can_reach(model, max(2, SETTLED_HORIZON_SHARE * counts.steps), SETTLED_REACH)


def _can_reach(model: EmpiricalModel, horizon: float, threshold: float) -> bool:
    """Return whether the target policy, or in control any, reaches the frontier with a higher discounted probability."""
    counts = model.counts
    table = model.table
    untried = counts.legal & (counts.visits == 0)
    if counts.target_policy is not None:
        untried &= counts.target_policy > 0
    # A state in which nothing was tried, and which cannot be restored, lies past the time limit.
    may_be_tried = counts.restorable | (counts.layout.reduce(np.add, counts.visits) > 0)
    on_frontier = counts.layout.reduce(np.logical_or, untried) & may_be_tried

    arrives = (model.task_next_state != NONE) & on_frontier[model.task_next_state]
    arrives |= np.repeat(
        model.blocks["first_step"] > counts.steps - min(counts.steps / 2, LONGEST_NEW), model.blocks["size"]
    )
    starts_there = on_frontier[model.states]
    if not (arrives.any() or table.start[starts_there].any()):
        return False

    def is_likely(reach: Floats) -> bool:
        return bool(table.start @ np.where(starts_there, 1.0, reach) > threshold)

    reaching = replace(table, reward=arrives.astype(float), terminated=table.terminated | arrives)
    discount = min(model.discount, 1 - 1 / horizon)
    if model.target_policy is not None:
        return is_likely(Chain.of(reaching, model.target_policy).values(discount))
    greedy = model.layout.best_pair(reaching.mean_reward)
    policy, lower_bound = ValueIteration(reaching, 0.0).improve(greedy, reaching.mean_reward, discount)
    if is_likely(lower_bound) or len(model.states) > MOST_EXACT_STATES:
        return is_likely(lower_bound)
    return is_likely(best_policy(reaching, discount, start=policy).v)
