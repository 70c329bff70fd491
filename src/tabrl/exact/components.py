"""Topological value iteration (Dai et al., 2011): sweeps of one strongly connected component at a time."""

import numpy as np
from scipy import sparse

from ..core.codes import Floats
from ..jit.compiling import kernel, tiered_kernel
from .arrays import Indices, Indices32, Mask, csr_parts
from .work import spend

MAX_PASSES = 8
SEARCH_WORK = 10  # for each edge
SLICE_WORK = 2**27  # after which compiled sweeps return, so that Ctrl-C and a limit on work are heeded


class Components:
    """Those of a square matrix, each after all that it leads to.

    Within one, states are in depth-first postorder. So a sweep carries values along every edge but those that close a
    cycle.
    """

    def __init__(self, graph: sparse.csr_array) -> None:
        spend(SEARCH_WORK * graph.nnz)
        indptr, successors, _ = csr_parts(graph)
        self.order, is_last = _strong_components(indptr, successors)
        self.sizes = np.diff(np.flatnonzero(is_last), prepend=-1)

    def solve(
        self,
        weights: sparse.csr_array,
        discount: float,
        state_indptr: Indices,
        reward: Floats,
        policy: Floats,
        v: Floats,
        tolerance: float,
        max_sweeps: int,
        transposed: bool = False,
    ) -> bool:
        """Iterate `v` in place towards reward + discount × weights · v, and return whether it converged.

        Each state has some rows of `weights`, of which it takes the mean under `policy`, or the best if that is empty.
        `transposed` says that the weights point the other way from the graph's.
        """
        order = self.order[::-1].copy() if transposed else self.order
        ends = np.cumsum(self.sizes[::-1] if transposed else self.sizes)
        problem = *csr_parts(weights), float(discount), state_indptr, reward, policy
        for _ in range(MAX_PASSES):
            position = np.zeros(2, np.int64)
            largest_change = 0.0
            while position[0] < len(ends):
                change, work = _solve_components(*problem, order, ends, v, tolerance, max_sweeps, position, SLICE_WORK)
                largest_change = max(largest_change, change)
                spend(work)
            if largest_change <= 100 * tolerance:
                return True
        return False


@tiered_kernel
def _strong_components(indptr: Indices, successors: Indices32) -> tuple[Indices, Mask]:
    """Tarjan's algorithm. Return the states in order, and whether each place is the last of its component."""
    n = len(indptr) - 1
    order = np.empty(n, np.int64)
    is_last = np.zeros(n, np.bool_)
    low = np.zeros(n, np.int32)  # 0 until a state is reached, and above every number once it has its component
    path = np.empty((n, 3), np.int64)  # each state, its next edge, and its number in preorder
    waiting = np.empty(n, np.int64)  # the states that are finished and have no component yet, in postorder
    n_reached = n_waiting = n_placed = 0
    for root in range(n):
        if low[root]:
            continue
        depth = -1
        entering = root
        while entering >= 0 or depth >= 0:
            if entering >= 0:
                depth += 1
                n_reached += 1
                low[entering] = path[depth, 2] = n_reached
                path[depth, 0] = entering
                path[depth, 1] = indptr[entering]
            state = path[depth, 0]
            edge = path[depth, 1]
            while edge < indptr[state + 1] and low[successors[edge]]:
                low[state] = min(low[state], low[successors[edge]])
                edge += 1
            path[depth, 1] = edge
            entering = successors[edge] if edge < indptr[state + 1] else -1
            if entering >= 0:
                continue
            waiting[n_waiting] = state
            n_waiting += 1
            if low[state] == path[depth, 2]:
                first = n_waiting - 1
                while first and low[waiting[first - 1]] >= low[state]:
                    first -= 1
                for k in range(first, n_waiting):
                    order[n_placed] = waiting[k]
                    low[waiting[k]] = n + 1
                    n_placed += 1
                is_last[n_placed - 1] = True
                n_waiting = first
            depth -= 1
    return order, is_last


@kernel
def _solve_components(
    indptr: Indices,
    next_state: Indices32,
    weight: Floats,
    discount: float,
    state_indptr: Indices,
    reward: Floats,
    policy: Floats,
    order: Indices,
    component_ends: Indices,
    v: Floats,
    tolerance: float,
    max_sweeps: int,
    position: Indices,
    most_work: int,
) -> tuple[float, int]:
    """Sweep each component until it converges. No `policy` is best play.

    `position` holds the component to go on with, and the sweeps that it has had. Return the largest change in the last
    sweep of a component, and the work.
    """
    work = 0
    largest_change = 0.0
    while position[0] < len(component_ends) and work < most_work:
        component = position[0]
        change = 0.0
        for i in range(component_ends[component - 1] if component else 0, component_ends[component]):
            state = order[i]
            best = -np.inf
            mean = 0.0
            for pair in range(state_indptr[state], state_indptr[state + 1]):
                if len(policy) and not policy[pair]:
                    continue
                next_value = 0.0
                for k in range(indptr[pair], indptr[pair + 1]):  # an unsigned index needs no test of its sign
                    next_value += weight[np.uint64(k)] * v[np.uint32(next_state[np.uint64(k)])]
                q = reward[pair] + discount * next_value
                work += indptr[pair + 1] - indptr[pair]
                best = max(best, q)
                if len(policy):
                    mean += policy[pair] * q
            value = mean if len(policy) else best
            change = max(change, abs(value - v[state]))
            v[state] = value
        position[1] += 1
        if change <= tolerance or position[1] == max_sweeps:
            largest_change = max(largest_change, change)
            position[0] += 1
            position[1] = 0
    return largest_change, work
