"""The transition table of a finite MDP, stored as flat arrays with one entry per outcome."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Layout
from ..core.policies import TOLERANCE
from .arrays import Indices, Indices32, Mask
from .graph import reachable

if TYPE_CHECKING:
    from scipy import sparse

CANCELLATION_RTOL = 1e-14


@dataclass(frozen=True, eq=False)
class TransitionTable:
    """State-action pair p has the outcomes `indptr[p]` to `indptr[p + 1] - 1`. `checked` builds a validated table."""

    layout: Layout
    indptr: Indices
    probability: Floats
    next_state: Indices32
    reward: Floats
    terminated: Mask
    start: Floats
    duration: Floats | None = None  # each outcome's duration, or None if all are 1; `durations` removes it for solvers
    survival: Floats | None = (
        None  # the probability that the episode continues after each outcome, or None if all are 1
    )

    @classmethod
    def checked(
        cls,
        layout: Layout,
        pair: NDArray[Any],
        probability: NDArray[Any],
        next_state: NDArray[Any],
        reward: NDArray[Any],
        terminated: NDArray[Any],
        start: Floats,
        duration: NDArray[Any] | None = None,
    ) -> Self:
        """Validate arrays with one entry per outcome, sorted by pair. Outcomes of probability 0 are dropped."""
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
            where = _where(layout, np.arange(layout.n_pairs), bad)
            raise TabrlError(f"{where}: the probabilities sum to {total[bad][0]:.7g}, not 1.")
        if not (possible := probability > 0).all():
            pair = pair[possible]
            probability = probability[possible]
            next_state = next_state[possible]
            reward = reward[possible]
            terminated = terminated[possible]
            duration = None if duration is None else duration[possible]
        has_no_action = layout.counts == 0
        if (bad := has_no_action[next_state] & ~terminated).any():
            raise TabrlError(
                f"{_where(layout, pair, bad)} leads to state {layout.states[next_state[bad][0]]!r}, which has no legal "
                "action. Give that state an action, or mark the step as terminated."
            )
        if (bad := has_no_action & (start > 0)).any():
            raise TabrlError(f"Episodes start in state {layout.states[np.argmax(bad)]!r}, which has no legal action.")
        indptr = np.append(0, np.cumsum(np.bincount(pair, minlength=layout.n_pairs)))
        probability = probability / total[pair]
        duration = None if np.all(duration == 1) else duration
        return cls(layout, indptr, probability, next_state.astype(np.int32), reward, terminated, start, duration)

    def per_pair(self, per_outcome: NDArray[np.number | np.bool_]) -> Floats:
        """Return the expectation of `per_outcome` over each pair's outcomes."""
        return np.add.reduceat(self.probability * per_outcome, self.indptr[:-1])

    def with_rewards(self, reward: Floats) -> Self:
        """Return a copy of the table in which each pair has the given reward."""
        other = replace(self, reward=np.repeat(reward, np.diff(self.indptr)))
        # Fill the copy's cached properties, since the transitions are unchanged and costly to derive again.
        vars(other).update(transitions=self.transitions, p_terminal=self.p_terminal, mean_reward=reward)
        return other

    @cached_property
    def encoded_next_state(self) -> Indices32:
        """Each outcome's next state s or, if the outcome terminates, the negative number ~s."""
        return np.where(self.terminated, ~self.next_state, self.next_state)

    @cached_property
    def transitions(self) -> sparse.csr_array:
        """The (pairs, states) transition matrix of the outcomes that do not terminate. It stores no zeros."""
        from scipy import sparse

        probability = self.probability
        next_state = self.next_state
        indptr = self.indptr
        if self.survival is not None:
            probability = probability * self.survival
        if not (continues := ~self.terminated & (probability != 0)).all():
            probability = probability[continues]
            next_state = next_state[continues]
            indptr = indptr - np.searchsorted(np.flatnonzero(~continues), indptr)
        if indptr[-1] < 2**31:  # otherwise SciPy would convert all the indices to 64 bits
            indptr = indptr.astype(np.int32)
        return sparse.csr_array((probability, next_state, indptr), (self.layout.n_pairs, len(self.layout.states)))

    @cached_property
    def state_graph(self) -> sparse.csr_array:
        """A square matrix in which each state's row holds the transitions of all its pairs."""
        from scipy import sparse

        transitions = self.transitions
        indptr = transitions.indptr[self.layout.indptr]
        return sparse.csr_array((transitions.data, transitions.indices, indptr), (len(self.layout.states),) * 2)

    @cached_property
    def p_terminal(self) -> Floats:
        """The probability that each pair terminates the episode."""
        if self.survival is not None:
            return self.per_pair(np.where(self.terminated, 1.0, 1 - self.survival))
        return self.per_pair(self.terminated) if self.terminated.any() else np.zeros(self.layout.n_pairs)

    @cached_property
    def can_terminate(self) -> Mask:
        return self.p_terminal > 0

    @cached_property
    def mean_reward(self) -> Floats:
        mean = self.per_pair(self.reward)
        has_both_signs = self.reward.min(initial=0) < 0 < self.reward.max(initial=0)
        return unless_cancelled(mean, self.per_pair(np.abs(self.reward)) if has_both_signs else np.abs(mean))

    @cached_property
    def live(self) -> Mask:
        """The non-terminal states that can be reached from the start."""
        return reachable(self.indptr[self.layout.indptr], self.encoded_next_state, self.start > 0) & ~self.terminal

    @cached_property
    def terminal(self) -> Mask:
        """The states that have no action, or whose actions all terminate in the same state with no reward."""
        stays = self.next_state == np.repeat(self.layout.state, np.diff(self.indptr))
        is_absorbing = np.logical_and.reduceat(self.terminated & stays & (self.reward == 0), self.indptr[:-1])
        return self.layout.reduce(np.logical_and, is_absorbing, empty=True)


def unless_cancelled(total: Floats, magnitude: Floats) -> Floats:
    """Round to 0 a sum whose terms cancel up to rounding. At γ = 1, this decides whether a loop's value is finite."""
    return np.where(np.abs(total) > CANCELLATION_RTOL * magnitude, total, 0.0)


def _where(layout: Layout, pair: NDArray[np.integer], bad: Mask) -> str:
    return "In the table, " + layout.describe(pair[np.argmax(bad)])
