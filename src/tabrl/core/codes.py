"""The small codes and types that logs, compiled code and results share."""

import numpy as np
from numpy.typing import NDArray

NONE = -1  # no state (the episode is over), or no pair (the next action is not known)
GOES_ON, TERMINATED, TRUNCATED = range(3)  # how a step ends
EPISODE = np.dtype([("total", np.float64), ("length", np.int64)])
Floats = NDArray[np.float64]
