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
    restorable: NDArray[np.bool_]  # the states that could be tried, even where they have not been
    is_capped: bool  # whether some states that could be tried are left out, to bound the model's size

    def without(self, states: NDArray[np.integer]) -> TransitionCounts:
        """Return the counts as if nothing had been tried in these states."""
        if not len(states):
            return self
        is_left_out = np.zeros(len(self.restorable), bool)
        is_left_out[states] = True
        return self._replace(
            visits=np.where(is_left_out[self.layout.state], 0, self.visits),
            is_capped=self.is_capped or bool(self.restorable[states].any()),
        )

    def most_visited(self, n_outcomes: float) -> TransitionCounts:
        """Return the counts of the most visited states that have so many outcomes in all, or else of one."""
        sizes = np.where(self.visits > 0, self.blocks["size"], 0)
        if sizes.sum() <= n_outcomes:
            return self
        state_visits = self.layout.reduce(np.add, self.visits)
        order = np.lexsort((-state_visits, self.starts == 0))  # start states come first
        n_kept = max(1, int(np.searchsorted(np.cumsum(self.layout.reduce(np.add, sizes)[order]), n_outcomes, "right")))
        return self._replace(restorable=self.restorable | (state_visits > 0)).without(order[n_kept:])
