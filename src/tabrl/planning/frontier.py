"""Whether the counts cover the task, or some policy could still reach a part of it that is new or barely tried.

Nothing is known of what lies there, so no estimate of the gap holds until that frontier is out of reach.
"""

from dataclasses import replace

import numpy as np

from ..core.codes import NONE, Floats
from ..exact.arrays import Mask
from ..exact.chain import Chain
from ..exact.components import Components
from ..exact.graph import can_reach
from ..exact.optimal import best_policy
from ..exact.value_iteration import ValueIteration
from .counts import TransitionCounts
from .empirical import EmpiricalModel

GROWING_SHARE = 0.1  # of the pairs: with more first taken in the second half of the run, the model is still growing
LONGEST_NEW = 2**24  # steps, or half the run if that is less: for so long, a new pair is on the frontier

# A growing model may hide a long way to a large prize, so its frontier must be very nearly impossible to reach.
GROWING_HORIZON = 1e9
GROWING_REACH = 1e-6
# One that has stopped growing still has rare pairs on its frontier, each met about once in all its steps. Its horizon
# is short enough for those to be negligible together.
SETTLED_HORIZON_SHARE = 1 / 1000  # of the steps for each such pair
SHORTEST_HORIZON = 100
SETTLED_REACH = 0.01

# A pair is barely visited if it has neither enough visits nor this share of the mean.
ENOUGH_VISITS = 2**16
LEAST_SHARE = 1 / 32
LONG_WAIT = 30  # steps
WAITS_TO_BE_SURE = 7  # which leaves a chance of 1 in 1,000 that a like transition has not been seen

BOUND_SWEEPS = 16  # of each component, in a pass
BOUND_RTOL = 1e-4


def is_growing(counts: TransitionCounts) -> bool:
    n_new = np.count_nonzero(counts.blocks["first_step"] > counts.steps / 2)
    return bool(n_new > GROWING_SHARE * np.count_nonzero(counts.visits))


def is_open(model: EmpiricalModel) -> bool:
    """Return whether the frontier can be reached with more than a negligible discounted probability."""
    return _can_reach_new_pairs(model) or _can_reach_barely_visited(model)


def _can_reach_new_pairs(model: EmpiricalModel) -> bool:
    counts = model.counts
    is_new = _is_new(model)
    has_untried = _has_untried_pair(counts)
    n_on_frontier = np.count_nonzero(is_new) + np.count_nonzero(has_untried)
    if not n_on_frontier:
        return False
    arrives = np.repeat(is_new, model.blocks["size"])
    arrives |= (model.task_next_state != NONE) & has_untried[model.task_next_state]
    if counts.is_capped or is_growing(counts):
        return _can_reach(model, arrives, has_untried, GROWING_HORIZON, GROWING_REACH)
    horizon = max(SHORTEST_HORIZON, SETTLED_HORIZON_SHARE * counts.steps / n_on_frontier)
    return _can_reach(model, arrives, has_untried, horizon, SETTLED_REACH)


def _can_reach_barely_visited(model: EmpiricalModel) -> bool:
    """Exploring starts give every pair its share of the steps, so this concerns only runs without them."""
    if model.counts.restorable.any():
        return False
    is_barely_visited = _has_short_wait(model)
    if not _is_new(model).any():  # otherwise the task may have ever rarer states, which no run could visit often
        is_barely_visited |= model.visits < min(ENOUGH_VISITS, LEAST_SHARE * model.visits.mean())
    if not is_barely_visited.any():
        return False
    arrives = np.repeat(is_barely_visited, model.blocks["size"])
    return _can_reach(model, arrives, np.zeros(len(model.counts.starts), bool), GROWING_HORIZON, SETTLED_REACH)


def _has_short_wait(model: EmpiricalModel) -> Mask:
    """Where some pairs leave their state only after a long wait, one that has never left must wait longer still."""
    stays = model.task_next_state == np.repeat(model.states[model.layout.state], model.blocks["size"])
    n_exits = np.add.reduceat(np.where(stays, 0, model.outcome_count), model.table.indptr[:-1])
    longest_wait = (model.visits / np.maximum(n_exits, 1)).max(where=n_exits > 0, initial=0)
    return (n_exits == 0) & (model.visits < WAITS_TO_BE_SURE * longest_wait) & (longest_wait >= LONG_WAIT)


def _is_new(model: EmpiricalModel) -> Mask:
    steps = model.counts.steps
    return model.blocks["first_step"] > steps - min(steps / 2, LONGEST_NEW)


def _has_untried_pair(counts: TransitionCounts) -> Mask:
    """Of the task's states, except those past the time limit."""
    untried = counts.legal & (counts.visits == 0)
    if counts.target_policy is not None:
        untried &= counts.target_policy > 0
    return counts.layout.reduce(np.logical_or, untried) & counts.may_be_tried


def _can_reach(model: EmpiricalModel, arrives: Mask, is_there: Mask, horizon: float, threshold: float) -> bool:
    """Return whether the target policy, or in control any, has more than this discounted chance of such an outcome.

    It also counts to start in one of the task's states that `is_there`, which the model may lack.
    """
    table = model.table
    starts = model.counts.starts
    p_start_there = starts[is_there].sum() / max(1, int(starts.sum()))

    def is_likely(reach: Floats) -> bool:
        return bool(p_start_there + table.start @ np.where(is_there[model.states], 0.0, reach) > threshold)

    reaching = replace(table, reward=arrives.astype(float), terminated=table.terminated | arrives)
    discount = min(model.discount, 1 - 1 / horizon)
    if model.target_policy is not None:
        return is_likely(Chain.of(reaching, model.target_policy).values(discount))
    greedy = model.layout.best_pair(reaching.mean_reward)
    policy, lower_bound = ValueIteration(reaching, 0.0).improve(greedy, reaching.mean_reward, discount)
    if is_likely(lower_bound):
        return True
    # Interval iteration: sweeps from below and from above. Policy iteration costs far more, so it only breaks a tie.
    components = Components(reaching.state_graph)
    problem = reaching.transitions, discount, model.layout.indptr, reaching.mean_reward, np.zeros(0)
    is_next_to_it = model.layout.reduce(np.maximum, reaching.mean_reward) > 0
    upper_bound: Floats = can_reach(reaching.state_graph, is_next_to_it).astype(float)
    for bound, verdict in ((lower_bound, True), (upper_bound, False)):
        components.solve(*problem, bound, BOUND_RTOL * threshold, BOUND_SWEEPS)
        if is_likely(bound) == verdict:
            return verdict
    return is_likely(best_policy(reaching, discount, start=policy).v)
