"""How far each pair's backed-up value, R + γ V(S′), may be from its true mean."""

from typing import Any

import numpy as np

from ..core.codes import Floats
from ..jit.compiling import kernel
from .counted import Counts
from .empirical import EmpiricalModel


def standard_errors(model: EmpiricalModel, v: Floats, discount: float) -> Floats:
    table, layout, tries = model.table, model.layout, model.tries
    arrays = table.indptr, model.count, model.signed, table.reward, table.lands, model.carried
    squares, signed, lowest, highest = _moments(*arrays, v, discount)
    squares, signed = squares + model.blocks["squares"], signed + model.blocks["signed"]
    octave = model.octave

    # A few tries understate the variance. So borrow from the state's other pairs and, if those are few too, from all.
    freedom = layout.reduce(np.add, tries - 1.0)
    pooled = layout.reduce(np.add, squares) / np.maximum(freedom, 1)
    pooled += squares.sum() / max(freedom.sum(), 1) * np.exp(-freedom / 4)
    variance = (squares + pooled[layout.state]) / tries

    variance *= _evenness(octave, squares, signed)[octave]

    # An outcome not yet seen may be like any that the state has.
    reach = layout.reduce(np.maximum, highest) - layout.reduce(np.minimum, lowest)
    variance = np.maximum(variance, model.unseen * (reach[layout.state] / 4) ** 2)
    return np.sqrt(variance / tries)


def _evenness(octave: Counts, squares: Floats, signed: Floats) -> Floats:
    """Each octave's variance, as a share of what independent draws would give. The two halves of its pairs show it.

    Evenly spread draws gain more as they go on, so an octave with few pairs leans on the one below it.
    """
    noisy = squares > 0
    ratios = np.bincount(octave, np.divide(signed**2, squares, out=np.zeros(len(octave)), where=noisy))
    shares, below = np.ones(len(ratios)), 1.0
    for k, n_pairs in enumerate(np.bincount(octave, noisy)):
        shares[k] = below = min(1.0, (ratios[k] + 2 * below) / (n_pairs + 2))
    return shares


@kernel
def _moments(
    indptr: Any, count: Any, signed: Any, reward: Any, lands: Any, carried: Any, v: Any, discount: float
) -> Any:
    """Of each pair's targets: their squared and signed sums about the mean, and their range."""
    found = np.zeros((4, len(indptr) - 1))
    for pair in range(len(indptr) - 1):
        tries, mean, squares, signed_sum, signs, lowest, highest = 0.0, 0.0, 0.0, 0.0, 0.0, np.inf, -np.inf
        for k in range(indptr[pair], indptr[pair + 1]):
            later = discount * v[lands[k]] if lands[k] >= 0 else 0.0
            target = reward[k] + (carried[k] * later if len(carried) else later)
            tries, change = tries + count[k], target - mean
            mean += change * (count[k] / tries)
            squares += count[k] * change * (target - mean)
            signed_sum, signs = signed_sum + signed[k] * target, signs + signed[k]
            lowest, highest = min(lowest, target), max(highest, target)
        found[0, pair], found[1, pair] = max(squares, 0.0), signed_sum - signs * mean
        found[2, pair], found[3, pair] = lowest, highest
    return found
