"""Random tasks that the counts cannot tell from the real one: a parametric bootstrap of the empirical model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..core.codes import Floats
from ..exact.table import TransitionTable
from ..exact.work import spend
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
    sizes = model.blocks["size"]
    count = model.outcome_count.astype(float)
    count_variance = np.minimum(count, np.repeat(errors.variance_ratio, sizes) * count + ROUNDING_VARIANCE)
    relative_error = np.sqrt(count_variance) / count
    reward_error = np.where(model.visits <= FEW_VISITS, errors.backup, errors.reward)
    tail = np.copysign(errors.tail, model.blocks["extreme"])
    without_extreme = -model.blocks["extreme"] / model.visits
    reward = model.table.reward + _unmodelled_bonus(solution)

    rng = np.random.default_rng(seed)
    while True:
        count_noise = relative_error * rng.standard_normal(len(count))
        reward_noise = reward_error * rng.standard_normal(len(sizes))
        tail_side = rng.choice([-1, 1], len(sizes))
        unseen_tail = tail * rng.uniform(1, 2, len(sizes))
        for sign in (1, -1):
            spend(SAMPLE_WORK * len(count))
            shift = sign * reward_noise + np.where(tail_side == sign, unseen_tail, without_extreme)
            weight = count * np.exp(sign * count_noise)
            probability = weight / np.repeat(np.add.reduceat(weight, model.table.indptr[:-1]), sizes)
            yield replace(model.table, probability=probability, reward=reward + np.repeat(shift, sizes))


def _unmodelled_bonus(solution: ModelSolution) -> Floats | float:
    """For each outcome, what makes an unmodelled state worth more than the best state, by the range of the rewards."""
    model = solution.model
    if not model.unmodelled.any():
        return 0.0
    v = solution.values.v
    in_model = v[model.table.start.argmax()] if solution.gamma == "average" else 0.0
    return model.unmodelled * solution.discount * (v.max() + np.ptp(model.table.mean_reward) - in_model)
