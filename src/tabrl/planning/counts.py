"""The transition counts that the default learner plans on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..core.layout import Layout

type Ints = NDArray[np.int64]


class TransitionCounts(NamedTuple):
    """What one run has observed. `rules.counting` defines the records in `blocks` and `outcomes`."""

    layout: Layout
    legal: NDArray[np.bool_]  # whether each state-action pair is legal
    visits: Ints  # how often each pair was taken
    blocks: NDArray[np.void]  # for each pair, the slice of `outcomes` that it owns, and its reward statistics
    outcomes: NDArray[np.void]  # the count and mean reward of each (pair, next state); unused records count 0
    starts: Ints  # how many episodes began in each state
    optimistic_policy: NDArray[np.int32]  # the pair that UCB exploration prefers in each state
    steps: int
    target_policy: Floats | None  # in prediction, the probability of each pair; None in control
    restorable: NDArray[np.bool_]  # the states from which exploring starts can sample
    is_capped: bool  # whether some of those are left out, to bound the model's size
