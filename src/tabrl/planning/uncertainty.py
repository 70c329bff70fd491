"""The standard error of each state-action pair's Bellman backup, the sample mean of R + γ V(S′)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..jit.compiling import tiered_kernel
from .counts import Ints
from .empirical import EmpiricalModel

POOLING_DECAY = 4  # a state's degrees of freedom at which the variance of all pairs has a weight of 1/e
RANGE_IN_STDS = 4  # the range rule of thumb: a sample spans about four standard deviations
VARIANCE_RATIO_PRIOR_PAIRS = 2  # the ratio of the group with half the visits counts as this many pairs
MAX_TAIL_FACTOR = 25  # enough for an index of 1.1, even if the largest draw is unusually small
HEAVY_SHARE = 0.2  # of the sum of squares, from which the largest square gets the whole factor
VISITS_PER_TAIL_FACTOR = 50
VISITS_FOR_OWN_RATIO = 1024


class SamplingErrors(NamedTuple):
    """Each has an item for every pair. The first four are standard errors."""

    backup: Floats
    transition: Floats  # the part of that which comes from the frequencies of the next states
    reward: Floats  # and the part which comes from the rewards that go with them
    tail: Floats  # what rewards larger than any seen could add, if they are heavy-tailed
    variance_ratio: Floats  # the variance of the pair's mean, as a share of that under i.i.d. sampling


def sampling_errors(model: EmpiricalModel, v: Floats, discount: float) -> SamplingErrors:
    """Return the errors of each pair's backup of the state values `v`."""
    table = model.table
    layout = model.layout
    visits = model.visits
    between_outcomes, split_half_difference, lowest, highest = _target_statistics(
        table.indptr,
        model.outcome_count,
        model.split_half_difference,
        table.reward,
        table.encoded_next_state,
        model.discount_ratio,
        v,
        discount,
    )
    # Add the variation of the rewards within each outcome to the variation between outcomes.
    sum_squares = between_outcomes + model.blocks["squares"]
    split_half_difference = split_half_difference + model.blocks["split_half"]

    # A small sample understates the variance, so each pair gets one pseudo-observation of a pooled variance. That is
    # pooled over the state's pairs and, if they have few visits too, over all pairs.
    degrees_of_freedom = layout.reduce(np.add, visits - 1.0)
    pooled = layout.reduce(np.add, sum_squares) / np.maximum(degrees_of_freedom, 1)
    pooled += sum_squares.sum() / max(degrees_of_freedom.sum(), 1) * np.exp(-degrees_of_freedom / POOLING_DECAY)
    variance = (sum_squares + pooled[layout.state]) / visits

    ratio = variance_ratios(model.log2_visits, sum_squares, split_half_difference)
    variance *= ratio

    # An outcome that has not been seen yet could lie anywhere in the range of the state's targets.
    target_range = layout.reduce(np.maximum, highest) - layout.reduce(np.minimum, lowest)
    variance = np.maximum(variance, model.missing_mass * (target_range[layout.state] / RANGE_IN_STDS) ** 2)
    return SamplingErrors(
        backup=np.sqrt(variance / visits),
        transition=np.sqrt(ratio * between_outcomes) / visits,
        reward=np.sqrt(ratio * model.blocks["squares"]) / visits,
        tail=_tail_errors(model),
        variance_ratio=ratio,
    )


def _tail_errors(model: EmpiricalModel) -> Floats:
    """Under a power law of index α, the unseen tail adds α / (α − 1) times the largest of n rewards, divided by n.

    The largest square's share of the sum of squares stays high under such a law, and falls to 0 under any other. In a
    small sample it is high anyway, so the factor grows with the visits.
    """
    extreme = model.blocks["extreme"]
    squares = model.blocks["squares"]
    share = np.divide(extreme**2, squares, out=np.zeros(len(squares)), where=squares > 0)
    factor = np.minimum(MAX_TAIL_FACTOR, model.visits / VISITS_PER_TAIL_FACTOR) * np.minimum(1, share / HEAVY_SHARE)
    return factor * np.abs(extreme) / model.visits


def variance_ratios(log2_visits: Ints, sum_squares: Floats, split_half_difference: Floats) -> Floats:
    """Estimate the variance under randomised quasi-Monte Carlo sampling, as a share of that under i.i.d. sampling.

    A pair's split-half difference is the sum of its odd-numbered samples less that of its even-numbered ones. Under
    i.i.d. sampling its square is about `sum_squares`. Pairs with the same `log2_visits` pool their ratios. The ratio
    falls as visits grow, so each is shrunk toward the one before it, which errs on the safe side. So does giving a
    well-visited pair half its own ratio, where that is more.
    """
    noisy = sum_squares > 0
    pair_ratio = np.divide(split_half_difference**2, sum_squares, out=np.zeros(len(log2_visits)), where=noisy)
    totals = np.bincount(log2_visits, pair_ratio)
    ratios = np.ones(len(totals))
    prior = 1.0
    for group, n_pairs in enumerate(np.bincount(log2_visits, noisy)):
        shrunk = (totals[group] + VARIANCE_RATIO_PRIOR_PAIRS * prior) / (n_pairs + VARIANCE_RATIO_PRIOR_PAIRS)
        ratios[group] = prior = min(1.0, shrunk)
    own = np.where(2**log2_visits >= VISITS_FOR_OWN_RATIO, np.minimum(1.0, pair_ratio / 2), 0.0)
    return np.maximum(ratios[log2_visits], own)


@tiered_kernel
def _target_statistics(
    indptr: Ints,
    count: NDArray[np.integer],
    count_difference: NDArray[np.integer],
    reward: Floats,
    next_state: NDArray[np.int32],
    discount_ratio: Floats,
    v: Floats,
    discount: float,
) -> Floats:
    """Return four rows of statistics of each pair's targets, R + γ V(S′). A negative `next_state` is terminal.

    The rows are the sum of squared deviations from the mean (by Welford's algorithm, with weights), the split-half
    difference of those deviations, the lowest target and the highest.
    """
    statistics = np.zeros((4, len(indptr) - 1))
    for pair in range(len(indptr) - 1):
        visits = mean = sum_squares = target_difference = visit_difference = 0.0
        lowest = np.inf
        highest = -np.inf
        for k in range(indptr[pair], indptr[pair + 1]):
            next_value = discount * v[next_state[k]] if next_state[k] >= 0 else 0.0
            target = reward[k] + (discount_ratio[k] * next_value if len(discount_ratio) else next_value)
            visits += count[k]
            deviation = target - mean
            mean += deviation * (count[k] / visits)
            sum_squares += count[k] * deviation * (target - mean)
            target_difference += count_difference[k] * target
            visit_difference += count_difference[k]
            lowest = min(lowest, target)
            highest = max(highest, target)
        statistics[0, pair] = max(sum_squares, 0.0)
        statistics[1, pair] = target_difference - visit_difference * mean
        statistics[2, pair] = lowest
        statistics[3, pair] = highest
    return statistics
