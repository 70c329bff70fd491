"""The bias that adaptive sampling leaves in the model, and what it could cost.

A pair that has shown a rare outcome gets more samples, which bring its frequency down to the truth. Its like that have
not shown it get few, and stay at 0. So along a way of many pairs, the model has too little of that outcome, however
small each pair's standard error. A Horvitz-Thompson estimate finds the rest: an outcome that so many visits would
have shown with probability p stands for 1 / p outcomes.
"""

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..exact.work import spend
from ..jit.compiling import tiered_kernel
from .counts import Ints
from .solution import ModelSolution, Usage

SIGNIFICANCE_Z = 2  # standard errors. What four pairs or fewer have shown is then taken to be their own.
SURELY_SEEN = 12  # the expected count from which an outcome is never missed
SHIFT_WORK = 10  # for each outcome


def value_bias(solution: ModelSolution) -> float:
    """Return by how much the missed outcomes would change the policy's value, in either direction."""
    effects = _effects(solution, solution.own_usage)
    return max(0.0, _lower_bound(effects), _lower_bound(-effects)) / solution.mean_duration


def hidden_regret(solution: ModelSolution) -> tuple[float, Usage]:
    """Return what the policy that the missed outcomes favour would gain over the solution's, and its usage."""
    model = solution.model
    v, gain = solution.values
    shift = _backup_shift(solution, v, float(np.median(model.visits)))
    if not shift.any():
        return 0.0, solution.own_usage
    _, challenger = solution.challenge(model.table.with_rewards(model.table.mean_reward + shift))
    usage = solution.usage_of(challenger)
    advantage = solution.q - v[model.layout.state]
    if gain is not None:
        advantage += gain[model.layout.state] - model.table.start @ gain
    missed = _lower_bound(_effects(solution, usage) - _effects(solution, solution.own_usage))
    return max(0.0, float(usage.visits @ advantage) + missed) / solution.mean_duration, usage


def _lower_bound(effects: Floats) -> float:
    """Of their sum, if each is the rare event of a pair of its own."""
    return float(effects.sum() - SIGNIFICANCE_Z * np.linalg.norm(effects))


def _effects(solution: ModelSolution, usage: Usage) -> Floats:
    """Return the change in a policy's value from the missed outcomes that each pair stands for."""
    v, gain = solution.values
    effects = np.zeros(len(usage.visits))
    if usage.visits.any():
        effects += usage.visits * _backup_shift(solution, v, _typical_visits(solution, usage.visits))
    if gain is not None and usage.transient_visits.any():
        visits = _typical_visits(solution, usage.transient_visits)
        effects += usage.transient_visits * _backup_shift(solution, gain, visits, with_rewards=False)
    return effects


def _typical_visits(solution: ModelSolution, weight: Floats) -> float:
    """A harmonic mean, since what a pair can hide falls as 1 / n."""
    return float(weight.sum() / (weight / solution.model.visits).sum())


def _backup_shift(solution: ModelSolution, v: Floats, visits: float, with_rewards: bool = True) -> Floats:
    model = solution.model
    table = model.table
    spend(SHIFT_WORK * len(table.reward))
    target = (solution.discount * v)[table.next_state]
    target[table.terminated] = 0
    if len(model.discount_ratio):
        target *= model.discount_ratio
    if with_rewards:
        target += table.reward
    return _weighted_deviations(table.indptr, model.outcome_count, model.visits, target, visits)


@tiered_kernel
def _weighted_deviations(
    indptr: Ints, count: NDArray[np.integer], visits: Ints, target: Floats, typical_visits: float
) -> Floats:
    """Sum each pair's deviations from its mean target, times their odds of being missed in `typical_visits`."""
    shift = np.zeros(len(visits))
    for pair in range(len(visits)):
        share = typical_visits / visits[pair]
        if share >= 1:
            continue
        mean = 0.0
        for k in range(indptr[pair], indptr[pair + 1]):
            mean += count[k] / visits[pair] * target[k]
        for k in range(indptr[pair], indptr[pair + 1]):
            if count[k] * share < SURELY_SEEN:
                p_missed = (1 - share) ** float(count[k])
                shift[pair] += count[k] / visits[pair] * (target[k] - mean) * p_missed / (1 - p_missed)
    return shift
