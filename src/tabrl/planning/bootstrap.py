"""Random tasks that the counts cannot tell from the real one: a parametric bootstrap of the empirical model."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..exact.table import TransitionTable
from ..exact.work import spend
from ..jit.compiling import tiered_kernel
from .counts import Ints
from .empirical import FEW_VISITS
from .solution import ModelSolution

ROUNDING_VARIANCE = 0.25  # of a count, however evenly it was sampled
SAMPLE_WORK = 50  # for each outcome


def sample_tables(solution: ModelSolution, seed: list[int]) -> Iterator[TransitionTable]:
    """Yield tables without end, in antithetic pairs.

    Each outcome's count, and each pair's mean reward, moves by its own standard error. A pair with few visits has not
    shown its outcomes, so its reward carries the whole error of its backup. In one table of the two, a pair gets
    what a heavy tail could add. In the other it loses its most extreme reward, which may have been luck.
    """
    model = solution.model
    errors = solution.errors
    n_pairs = len(model.pairs)
    table = model.table
    reward_error = np.where(model.visits <= FEW_VISITS, errors.backup, errors.reward)
    tail = np.copysign(errors.tail, model.blocks["extreme"])
    without_extreme = -model.blocks["extreme"] / model.visits
    reward = table.reward + _unmodelled_bonus(solution) if model.unmodelled.any() else table.reward
    counts = table.indptr, model.outcome_count, errors.variance_ratio

    rng = np.random.default_rng(seed)
    while True:
        count_noise = rng.standard_normal(len(reward))
        reward_noise = reward_error * rng.standard_normal(n_pairs)
        tail_side = rng.choice([-1, 1], n_pairs)
        unseen_tail = tail * rng.uniform(1, 2, n_pairs)
        for sign in (1, -1):
            spend(SAMPLE_WORK * len(reward))
            shift = sign * reward_noise + np.where(tail_side == sign, unseen_tail, without_extreme)
            shifted = reward + np.repeat(shift, np.diff(table.indptr)) if shift.any() else reward
            yield replace(table, probability=_perturbed_frequencies(*counts, count_noise, sign), reward=shifted)


@tiered_kernel
def _perturbed_frequencies(
    indptr: Ints, count: NDArray[np.integer], variance_ratio: Floats, noise: Floats, sign: int
) -> Floats:
    """Each count is scaled by a lognormal factor, whose standard deviation is its relative error."""
    probability = np.empty(len(count))
    for pair in range(len(variance_ratio)):
        total = 0.0
        for k in range(indptr[pair], indptr[pair + 1]):
            variance = min(float(count[k]), variance_ratio[pair] * count[k] + ROUNDING_VARIANCE)
            probability[k] = count[k] * math.exp(sign * math.sqrt(variance) / count[k] * noise[k])
            total += probability[k]
        for k in range(indptr[pair], indptr[pair + 1]):
            probability[k] /= total
    return probability


def _unmodelled_bonus(solution: ModelSolution) -> Floats:
    """For each outcome, what makes an unmodelled state worth more than the best state, by the range of the rewards."""
    model = solution.model
    v = solution.values.v
    in_model = v[model.table.start.argmax()] if solution.gamma == "average" else 0.0
    return model.unmodelled * solution.discount * (v.max() + np.ptp(model.table.mean_reward) - in_model)
