"""Negamax value iteration for a zero-sum game in which two players take turns. Values are for the player to move."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph

from ..core.codes import Floats
from ..jit.compiling import kernel
from .arrays import Indices
from .chain import Chain
from .table import TransitionTable

RTOL = 1e-10  # relative to the largest reward
MAX_PASSES = 8


class Game:
    """`signed` is the same as `table`, but with a negative probability on each outcome that passes the turn."""

    def __init__(self, table: TransitionTable, signed: TransitionTable) -> None:
        self.layout = table.layout
        self.reward = table.mean_reward
        self.signed_transitions = signed.transitions
        # Each strongly connected component is solved in turn, after all those that it leads to.
        graph = Chain.of(table, np.ones(self.layout.n_pairs)).transitions
        _, component = csgraph.connected_components(graph, connection="strong")
        self.order = np.argsort(component, kind="stable")
        self.component_ends = np.cumsum(np.bincount(component))

    def q(self, v: Floats, gamma: float) -> Floats:
        return self.reward + gamma * (self.signed_transitions @ v)

    def values(self, gamma: float, probability: Floats | None = None) -> tuple[Floats, bool]:
        """Return the values under best play, or when both sides follow `probability`, and whether they converged."""
        matrix = self.signed_transitions
        policy = np.zeros(0) if probability is None else probability
        problem = matrix.indptr, matrix.indices, gamma * matrix.data, self.layout.indptr, self.reward, policy
        tolerance = RTOL * np.abs(self.reward).max()
        max_sweeps = 1000 + 2**28 // (1 + matrix.nnz)
        v = np.zeros(len(self.order))
        # SciPy numbers the components in reverse topological order, so the second pass normally only confirms.
        for _ in range(MAX_PASSES):
            if (
                _solve_components(*problem, self.order, self.component_ends, v, tolerance, max_sweeps)
                <= 100 * tolerance
            ):
                return v, True
        return v, False


@kernel
def _solve_components(
    indptr: NDArray[np.integer],
    next_state: NDArray[np.integer],
    weight: Floats,
    state_indptr: Indices,
    reward: Floats,
    policy: Floats,
    order: Indices,
    component_ends: Indices,
    v: Floats,
    tolerance: float,
    max_sweeps: int,
) -> float:
    """Sweep each component until it converges, and return the largest change. An empty `policy` means best play."""
    largest_change = 0.0
    first = 0
    for stop in component_ends:
        for _ in range(max_sweeps):
            change = 0.0
            for i in range(first, stop):
                state = order[i]
                best = -np.inf
                mean = 0.0
                for pair in range(state_indptr[state], state_indptr[state + 1]):
                    q = reward[pair]
                    for k in range(indptr[pair], indptr[pair + 1]):
                        q += weight[k] * v[next_state[k]]
                    best = max(best, q)
                    if len(policy):
                        mean += policy[pair] * q
                value = mean if len(policy) else best
                change = max(change, abs(value - v[state]))
                v[state] = value
            largest_change = max(largest_change, change)
            if change <= tolerance:
                break
        first = stop
    return largest_change
