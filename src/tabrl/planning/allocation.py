"""How many more samples each state-action pair should get: a Neyman allocation, tempered to spread more widely."""

import numpy as np

from ..core.codes import Floats
from .counts import Ints
from .empirical import EmpiricalModel
from .solution import ModelSolution, Usage

TEMPERING = 2 / 3  # the best power where errors fall as 1 / n, as they nearly do under quasi-Monte Carlo
UNSEEN_WEIGHT = 0.1  # of the mean noise: what a pair that shows none counts for, since it may have a rare outcome


def allocate(solution: ModelSolution, usage: Usage, steps: int) -> Ints:
    """Return the visits that each pair should have after `steps` more, or 0 where it has enough.

    A pair's priority is how often the policy and its challengers take it, times the noise of its backup. In control,
    the actions that are nearly as good in those states count too.
    """
    model = solution.model
    layout = model.layout
    weight = usage.visits
    error = np.hypot(solution.errors.backup, solution.errors.tail)
    if not solution.is_prediction:
        weight = np.maximum(weight, layout.reduce(np.add, weight)[layout.state] * solution.closeness)
    noise = (weight * error + usage.absorption_error) * np.sqrt(model.visits)
    priority = noise / (noise.sum() or 1) + UNSEEN_WEIGHT * weight / weight.sum()
    return _water_filling(priority**TEMPERING, model.visits, steps)


def stratify(model: EmpiricalModel, steps: int) -> Ints:
    """Return visits as `allocate` does, but shared equally among strata of pairs that look alike.

    This is the search for rare outcomes. A large stratum is likely to show one in some member, while a pair that is
    unlike any other has only its own samples to show it.
    """
    table = model.table
    highest_reward = np.maximum.reduceat(table.reward, table.indptr[:-1])
    is_noisy = model.blocks["squares"] > 0
    shape = 4 * model.blocks["size"] + 2 * table.can_terminate + is_noisy
    stratum = _ranks(shape * len(shape) + _ranks(np.where(is_noisy, 0, highest_reward)))
    return _water_filling(1 / np.bincount(stratum)[stratum], model.visits, steps)


def _ranks(values: Floats | Ints) -> Ints:
    """Among the distinct values, which are usually few. Asking `np.unique` for them takes several times as long."""
    return np.searchsorted(np.unique(values), values)


def _water_filling(share: Floats, visits: Ints, steps: int) -> Ints:
    """Return totals in proportion to `share` that take `steps` more visits, leaving out pairs that are above theirs."""
    is_short = share > 0
    while True:
        target = share * ((steps + visits[is_short].sum()) / share[is_short].sum())
        still_short = is_short & (target > visits)
        if np.array_equal(still_short, is_short) or not still_short.any():
            return np.where(is_short, np.round(target), 0).astype(np.int64)
        is_short = still_short
