"""A transition table as checked arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import TabrlError
from ..core.layout import Layout
from ..core.policies import TOLERANCE
from .graph import reachable

if TYPE_CHECKING:
    from scipy import sparse


@dataclass(frozen=True, eq=False)
class TransitionTable:
    """Pair p of `layout` has outcomes `indptr[p]` to `indptr[p + 1] - 1`. Build one with `checked`."""

    layout: Layout
    indptr: NDArray[np.int64]
    probability: NDArray[np.float64]
    next_state: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    start: NDArray[np.float64]
    duration: NDArray[np.float64] | None = None  # of each outcome, if not all are 1. Solvers take it as `survival`.
    survival: NDArray[np.float64] | None = None  # the chance that the episode outlives each outcome, if not all are 1

    @classmethod
    def checked(
        cls,
        layout: Layout,
        pair: Any,
        probability: Any,
        next_state: Any,
        reward: Any,
        terminated: Any,
        start: Any,
        duration: Any = None,
    ) -> TransitionTable:
        """From one item per outcome, sorted by pair. Outcomes that cannot happen are dropped."""
        if layout.n_pairs == 0:
            raise TabrlError("The table is empty: it needs at least one state with at least one action.")
        if (bad := ~(probability >= 0)).any():
            raise TabrlError(f"{_where(layout, pair, bad)}: the probability {probability[bad][0]} is not from 0 to 1.")
        if (bad := ~np.isfinite(reward)).any():
            raise TabrlError(f"{_where(layout, pair, bad)}: the reward {reward[bad][0]} is not a finite number.")
        if duration is not None and (bad := ~(np.isfinite(duration) & (duration >= 0))).any():
            raise TabrlError(
                f"{_where(layout, pair, bad)}: the duration {duration[bad][0]} is not a number of 0 or more."
            )
        total = np.bincount(pair, probability, layout.n_pairs)
        if (bad := np.abs(total - 1) > TOLERANCE).any():
            where = _where(layout, range(layout.n_pairs), bad)
            raise TabrlError(f"{where}: the probabilities sum to {total[bad][0]:.7g}, not 1.")
        if not (possible := probability > 0).all():
            columns = pair, probability, next_state, reward, terminated
            pair, probability, next_state, reward, terminated = (column[possible] for column in columns)
            duration = None if duration is None else duration[possible]
        stuck = layout.counts == 0
        if (bad := stuck[next_state] & ~terminated).any():
            raise TabrlError(
                f"{_where(layout, pair, bad)} leads to state {layout.states[next_state[bad][0]]!r}, which has no legal "
                "action. Give that state an action, or mark the step as terminated."
            )
        if (bad := stuck & (start > 0)).any():
            raise TabrlError(f"Episodes start in state {layout.states[np.argmax(bad)]!r}, which has no legal action.")
        indptr = np.append(0, np.cumsum(np.bincount(pair, minlength=layout.n_pairs)))
        probability, duration = probability / total[pair], None if np.all(duration == 1) else duration
        return cls(layout, indptr, probability, next_state.astype(np.int32), reward, terminated, start, duration)

    def per_pair(self, per_outcome: NDArray[Any]) -> NDArray[np.float64]:
        """The expectation of something over each pair's outcomes."""
        return np.add.reduceat(self.probability * per_outcome, self.indptr[:-1])

    def paying(self, reward: NDArray[np.float64]) -> TransitionTable:
        """The same table with another mean reward for each pair. What it has worked out about its moves is kept."""
        other = replace(self, reward=np.repeat(reward, np.diff(self.indptr)))
        vars(other).update(moves=self.moves, ending=self.ending, mean_reward=reward)
        return other

    @cached_property
    def lands(self) -> NDArray[np.int32]:
        """Each outcome's next state, or its complement, a negative number, if the step terminates."""
        return np.where(self.terminated, ~self.next_state, self.next_state)

    @cached_property
    def moves(self) -> sparse.csr_array:
        """The (pairs, states) matrix of the probabilities of going on in each state. It stores no zeros."""
        from scipy import sparse

        probability, next_state, indptr = self.probability, self.next_state, self.indptr
        if self.survival is not None:
            probability = probability * self.survival
        if not (going_on := ~self.terminated & (probability != 0)).all():
            probability, next_state = probability[going_on], next_state[going_on]
            indptr = indptr - np.searchsorted(np.flatnonzero(~going_on), indptr)
        if indptr[-1] < 2**31:  # or SciPy would widen every index
            indptr = indptr.astype(np.int32)
        return sparse.csr_array((probability, next_state, indptr), (self.layout.n_pairs, len(self.layout.states)))

    @cached_property
    def ending(self) -> NDArray[np.float64]:
        """The probability that each pair terminates the episode."""
        if self.survival is not None:
            return self.per_pair(np.where(self.terminated, 1.0, 1 - self.survival))
        return self.per_pair(self.terminated) if self.terminated.any() else np.zeros(self.layout.n_pairs)

    @cached_property
    def can_end(self) -> NDArray[np.bool_]:
        return self.ending > 0

    @cached_property
    def mean_reward(self) -> NDArray[np.float64]:
        return unless_cancelled(self.per_pair(self.reward), self.per_pair(np.abs(self.reward)))

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        """The states in which some episode chooses an action."""
        return reachable(self.indptr[self.layout.indptr], self.lands, self.start > 0) & ~self.terminal

    @cached_property
    def terminal(self) -> NDArray[np.bool_]:
        """The states that have no action, or whose actions all end the episode on the spot with no reward."""
        stays = self.next_state == np.repeat(self.layout.state, np.diff(self.indptr))
        idle = np.logical_and.reduceat(self.terminated & stays & (self.reward == 0), self.indptr[:-1])
        return self.layout.reduce(np.logical_and, idle, empty=True)


def unless_cancelled(total: NDArray[np.float64], size: NDArray[np.float64]) -> NDArray[np.float64]:
    """Gains and losses that cancel must give exactly 0: at γ = 1, that decides whether a loop's value is finite."""
    return np.where(np.abs(total) > 1e-14 * size, total, 0.0)


def _where(layout: Layout, pair: Any, bad: NDArray[np.bool_]) -> str:
    return "In the table, " + layout.describe(pair[np.argmax(bad)])
