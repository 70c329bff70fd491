"""Sweeps of value iteration, which propagate improvements between the costly exact evaluations of policy iteration."""

from functools import cached_property

import numpy as np
from scipy.sparse import csgraph

from ..core.codes import Floats
from .arrays import Indices, csr_parts
from .backups import gauss_seidel_sweep
from .linear_system import is_well_mixed, transition_lengths
from .table import TransitionTable
from .work import spend

MAX_BANDWIDTH = 16  # of a sweep's banded elimination, whose cost grows with the square of the bandwidth
MAX_SWEEPS = 128  # for one improvement
MIN_WARM_START_STATES = 5000


class ValueIteration:
    def __init__(self, table: TransitionTable, epsilon: float) -> None:
        self.table = table
        self.epsilon = epsilon
        self._n_calls = 0

    def improve(self, policy: Indices, advantage: Floats, gamma: float) -> tuple[Indices, Floats]:
        """Return a better policy, and a lower bound on how much it adds to each value.

        With each pair's `advantage` over `policy` as its reward, the table has the same optimal policy, and its values
        are the possible improvements. Sweeps alternate in direction, and each call allows twice as many as the last.
        """
        self._n_calls += 1
        forward, bandwidth = self._banded_order if self._n_calls > 1 else (np.arange(len(policy)), 0)
        directions = [(order, np.argsort(order)) for order in (forward, forward[::-1].copy())]
        improved = policy.copy()
        increase = np.zeros(len(policy))
        unchanged_sweeps = 0
        for sweep in range(min(2 ** (self._n_calls + 1), MAX_SWEEPS)):
            n_changed = self._sweep(advantage, gamma, increase, improved, *directions[sweep % 2], bandwidth)
            unchanged_sweeps = 0 if n_changed else unchanged_sweeps + 1
            if unchanged_sweeps == len(directions):
                break
        return improved, increase

    def warm_start(self, policy: Indices, gamma: float) -> tuple[Indices, Floats | None]:
        """Return a nearly optimal policy and its approximate values, by modified policy iteration (Puterman, 6.5).

        This pays only on a large, well-mixed table, where exact evaluation costs ten times as much. On any other,
        `policy` is returned as it is, with no values.
        """
        table = self.table
        if len(policy) < MIN_WARM_START_STATES or not is_well_mixed(self.table.state_graph):
            return policy, None
        v = np.zeros(len(policy))
        previous_changes = np.inf
        while True:
            v = self._evaluate_partially(policy, gamma, v, steps=8)
            greedy = table.layout.best_pair(table.mean_reward + table.transitions @ (gamma * v))
            changes = int(np.count_nonzero(greedy != policy))
            policy = greedy
            if not 0 < changes < 0.9 * previous_changes:
                return policy, self._evaluate_partially(policy, gamma, v, steps=32)
            previous_changes = changes

    def _evaluate_partially(self, policy: Indices, gamma: float, v: Floats, steps: int) -> Floats:
        """Apply the policy's Bellman operator to `v` a number of times, and extrapolate."""
        table = self.table
        has_pair = policy >= 0
        reward = np.where(has_pair, table.mean_reward[policy], 0)
        transitions = table.transitions[policy]
        transitions.data *= np.repeat(gamma * has_pair, np.diff(transitions.indptr))
        for _ in range(steps):
            previous = v
            v = transitions @ previous
            v += reward
        # After mixing, the remaining error is the same in all states, and decays geometrically (MacQueen, 1966).
        decay = 1 - gamma + gamma * np.where(has_pair, table.p_terminal[policy], 1).mean()
        return v + has_pair * ((v - previous).mean() * (1 - decay) / decay)

    def _sweep(
        self,
        reward: Floats,
        gamma: float,
        v: Floats,
        policy: Indices,
        order: Indices,
        position: Indices,
        bandwidth: int,
    ) -> int:
        """Update `v` and `policy` in place, and return how many states changed their action."""
        problem = *csr_parts(self.table.transitions), self.table.layout.indptr, reward, gamma, self.epsilon
        spend((2 + bandwidth) * self.table.transitions.nnz)
        increase = np.empty(len(v))
        upper = np.zeros((len(v), bandwidth))
        sensitivity = np.zeros((bandwidth + 1, bandwidth + 1))
        n_changed = gauss_seidel_sweep(*problem, v.copy(), policy, order, position, increase, upper, sensitivity)
        v += increase[position]
        return n_changed

    @cached_property
    def _banded_order(self) -> tuple[Indices, int]:
        """An order of the states in which many transitions are short, and its bandwidth (0 if there is none)."""
        natural = np.arange(len(self.table.layout.states))
        if bandwidth := _bandwidth(transition_lengths(self.table.state_graph, natural)):
            return natural, bandwidth
        reordered = csgraph.reverse_cuthill_mckee(self.table.state_graph.copy()).astype(np.int64)
        if bandwidth := _bandwidth(transition_lengths(self.table.state_graph, np.argsort(reordered))):
            return reordered, bandwidth
        return natural, 0


def _bandwidth(lengths: Indices) -> int:
    """Return the largest length within `MAX_BANDWIDTH`, or 0 unless more than a quarter of them are within it."""
    short = lengths[lengths <= MAX_BANDWIDTH]
    return int(short.max()) if len(short) > len(lengths) / 4 else 0
