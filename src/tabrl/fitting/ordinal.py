"""Ordinal smoothing: where a part's choices are numbers in order, each shares some probability with its neighbours.

Otherwise a choice that the policy has stopped taking is never tried again, and it settles on a few scattered numbers.
"""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from ..core.layout import Labels
from ..core.network import Singles
from ..core.records import is_number

FEWEST_ORDERED = 5  # choices. Fewer are all tried often enough.


def ordered_choices(actions: Labels) -> NDArray[np.bool_]:
    """For each choice but the last, whether the next is the following number of the same part."""
    sizes = actions.part_sizes
    has_next = []
    for part, size in enumerate(sizes):
        stride = math.prod(sizes[part + 1 :])
        labels = [actions[digit * stride] for digit in range(size)]
        labels = [label[part] if isinstance(label, tuple) and len(label) == len(sizes) else label for label in labels]
        is_ordered = all(map(is_number, labels)) and all(low < high for low, high in itertools.pairwise(labels))
        has_next += [is_ordered and size >= FEWEST_ORDERED] * (size - 1) + [False]
    return np.array(has_next[:-1], bool)


def smoothed(probabilities: Singles, is_linked: NDArray[np.bool_], share: float) -> Singles:
    """Each choice gives a `share` of its probability to each neighbour. `is_linked` is of each choice and the next."""
    flow = np.float32(share) * is_linked * (probabilities[:, :-1] - probabilities[:, 1:])
    result = probabilities.copy()
    result[:, :-1] -= flow
    result[:, 1:] += flow
    return result
