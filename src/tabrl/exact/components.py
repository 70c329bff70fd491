"""Topological value iteration (Dai et al., 2011): sweeps of one strongly connected component at a time."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from ..core.codes import Floats
from ..jit.compiling import kernel
from .arrays import Indices
from .work import spend

MAX_PASSES = 8


class Components:
    """Those of a square matrix, each after all that it leads to."""

    def __init__(self, graph: sparse.csr_array) -> None:
        _, component = csgraph.connected_components(graph, connection="strong")
        # Within one, later states go first, since states are usually numbered as they are reached.
        self.order = len(component) - 1 - np.argsort(component[::-1], kind="stable")
        self.sizes = np.bincount(component)

    def solve(
        self,
        weights: sparse.csr_array,
        state_indptr: Indices,
        reward: Floats,
        policy: Floats,
        v: Floats,
        tolerance: float,
        max_sweeps: int,
        transposed: bool = False,
    ) -> bool:
        """Iterate `v` in place towards reward + weights · v, and return whether it converged.

        Each state has some rows of `weights`, of which it takes the mean under `policy`, or the best if that is empty.
        `transposed` says that the weights point the other way from the graph's.
        """
        order = self.order[::-1].copy() if transposed else self.order
        ends = np.cumsum(self.sizes[::-1] if transposed else self.sizes)
        problem = weights.indptr, weights.indices, weights.data, state_indptr, reward, policy
        # SciPy numbers the components in reverse topological order, so the second pass normally only confirms.
        for _ in range(MAX_PASSES):
            change, work = _solve_components(*problem, order, ends, v, tolerance, max_sweeps)
            spend(work)
            if change <= 100 * tolerance:
                return True
        return False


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
) -> tuple[float, int]:
    """Sweep each component until it converges. Return the largest change, and the work. No `policy` is best play."""
    work = 0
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
                    work += indptr[pair + 1] - indptr[pair]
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
    return largest_change, work
