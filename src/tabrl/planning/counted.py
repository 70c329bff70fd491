"""What the default learner's planning starts from."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..core.layout import Layout

Counts = NDArray[np.int64]


class Counted(NamedTuple):
    """One run's fields, as `rules.counting` and `rules.seeking` keep them."""

    layout: Layout
    legal: NDArray[np.bool_]  # of each pair
    tries: Counts
    blocks: NDArray[Any]
    outcomes: NDArray[Any]
    starts: Counts
    hopeful: NDArray[np.int32]  # each state's pair in the hopeful plan, which is a good place to start a search
    steps: int
    target: Floats | None  # in prediction, π
