"""A wrapper that makes a `Box` of observations countable."""

import bisect
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike

from ..core import checks
from ..core.bins import bin_edges
from ..core.errors import TabrlError
from .registry import make


class Discretized(gymnasium.ObservationWrapper[Any, Any, Any], RecordConstructorArgs):
    """Each of `bins` is a number of equal bins from `low` to `high`, or a list of the edges between bins."""

    def __init__(self, env: gymnasium.Env[Any, Any], bins: list[Any], low: list[float], high: list[float]) -> None:
        RecordConstructorArgs.__init__(self, bins=bins, low=low, high=high)  # so that its spec makes it again
        super().__init__(env)
        counts = [len(n) + 1 if isinstance(n, list) else n for n in bins]
        self.observation_space = spaces.Tuple([spaces.Discrete(n) for n in counts])
        self.unbinned: Any = None  # the latest observation, as it was
        self._axes = [
            (n, 0, 0, 0) if isinstance(n, list) else (None, start, n / (stop - start), n - 1)
            for n, start, stop in zip(bins, low, high, strict=True)
        ]

    def observation(self, observation: Any) -> tuple[int, ...]:
        """The bin of each number. One beyond the bounds falls in the outermost bin."""
        cell = []
        self.unbinned = observation
        for x, (edges, start, scale, last) in zip(np.asarray(observation).ravel().tolist(), self._axes):  # noqa: B905
            if x != x:
                raise TabrlError(f"The observation {observation} holds NaN, which is in no bin.")
            if edges:
                cell.append(bisect.bisect_right(edges, x))
            else:
                place = (x - start) * scale
                cell.append(0 if place < 0 else last if place > last else int(place))
        return tuple(cell)


def discretize(env: Any, bins: Any, low: ArrayLike | None = None, high: ArrayLike | None = None) -> Discretized:
    """An environment with its `Box` of observations cut into bins. A state is a tuple of bins.

    Args:
        env: a Gymnasium environment or id.
        bins: the number of equal bins, or a list with an item for each dimension: such a number, or a list of the
            rising edges between its bins. Three edges make four bins, and a value on an edge is in the bin above.
        low: where equal bins start: one number, or one for each dimension. By default the box's own bound.
        high: where they stop.

    Returns:
        A Gymnasium environment with discrete observations.

    Raises:
        TabrlError: if the observations are not a `Box`, or equal bins are asked of a dimension that has no bounds.

    Example:
        >>> discretize("MountainCar-v0", [12, [-0.01, 0, 0.01]]).observation_space
        Tuple(Discrete(12), Discrete(4))
    """
    env = make(env) if isinstance(env, str) else env
    box = getattr(env, "observation_space", None)
    if not isinstance(box, spaces.Box):
        raise TabrlError(f"discretize needs an environment whose observations are a Box, not {box}.")

    def each(name: str, given: Any, default: Any) -> list[Any]:
        by_dimension = name == "bins" and isinstance(given, list | tuple | np.ndarray) and len(given) == box.low.size
        listed = list(given) if by_dimension else np.ravel(np.array(given, object)).tolist()
        if len(listed) not in (1, box.low.size):
            raise TabrlError(f"{name} must be one number or {box.low.size}, one for each dimension, not {given!r}.")
        listed *= box.low.size // len(listed)
        return [own if item is None else item for item, own in zip(listed, np.ravel(default).tolist(), strict=True)]

    cuts = [bin_edges(n, np.zeros(0)) if np.ndim(n) else checks.count("bins", n) for n in each("bins", bins, box.low)]
    lows, highs = each("low", low, box.low), each("high", high, box.high)
    for dimension, (cut, start, stop) in enumerate(zip(cuts, lows, highs, strict=True)):
        if isinstance(cut, list):
            lows[dimension] = cut[0]
            highs[dimension] = cut[-1]
        elif max(abs(start), abs(stop)) > 1e30:  # some boxes spell infinity as the largest float
            raise TabrlError(
                f"Dimension {dimension} of the observations is unbounded, so it has no equal bins. "
                "Give low and high, the range in which it matters, or give its edges."
            )
        else:
            checks.number(f"high in dimension {dimension}", stop, checks.number("low", start), above=True)
    return Discretized(env, cuts, lows, highs)
