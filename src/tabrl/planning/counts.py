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
    restorable: NDArray[np.bool_]  # the states that exploring starts can go to; none in a run without them
    is_capped: bool  # whether some states that could be tried are left out, to bound the model's size
    left_out: NDArray[np.bool_] | None = None  # those states

    @property
    def may_be_tried(self) -> NDArray[np.bool_]:
        """The states in which an action can be taken. Any other that has been seen lies past the time limit."""
        is_known = self.restorable | self.layout.reduce(np.logical_or, self.visits > 0)
        return is_known if self.left_out is None else is_known | self.left_out

    def without(self, states: NDArray[np.integer]) -> TransitionCounts:
        """Return the counts as if nothing had been tried in these states."""
        if not len(states):
            return self
        is_left_out = np.zeros(len(self.restorable), bool)
        is_left_out[states] = True
        is_left_out &= self.may_be_tried
        visits = np.where(is_left_out[self.layout.state], 0, self.visits)
        if self.left_out is not None:
            is_left_out |= self.left_out
        return self._replace(visits=visits, is_capped=self.is_capped or bool(is_left_out.any()), left_out=is_left_out)

    def most_visited(self, n_outcomes: float) -> TransitionCounts:
        """Return the counts of the most visited states that have so many outcomes in all, or else of one."""
        sizes = np.where(self.visits > 0, self.blocks["size"], 0)
        if sizes.sum() <= n_outcomes:
            return self
        state_visits = self.layout.reduce(np.add, self.visits)
        order = np.lexsort((-state_visits, self.starts == 0))  # start states come first
        n_kept = max(1, int(np.searchsorted(np.cumsum(self.layout.reduce(np.add, sizes)[order]), n_outcomes, "right")))
        return self.without(order[n_kept:])
