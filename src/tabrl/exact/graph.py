"""Compiled searches of a table's transition graph.

The pairs that may lead to state s are `predecessors[indptr[s]:indptr[s + 1]]`, and `state` gives each pair's state.
"""

from typing import TYPE_CHECKING

import numpy as np

from ..jit.compiling import tiered_kernel
from .arrays import Indices, Indices32, Mask, csr_parts

if TYPE_CHECKING:
    from scipy import sparse


def can_reach(transitions: sparse.csr_array, goals: Mask) -> Mask:
    """Return the states from which one of `goals` may be reached, including the goals themselves."""
    if not goals.any():
        return goals
    indptr, predecessors, _ = csr_parts(transitions.T.tocsr())
    return reachable(indptr, predecessors, goals)


@tiered_kernel
def reachable(indptr: Indices, successors: Indices32, sources: Mask) -> Mask:
    """Return the nodes that can be reached from `sources` in a CSR graph. Negative successors are ignored."""
    reached = np.empty(len(sources), np.bool_)
    stack = np.empty(len(sources), np.int64)
    size = 0
    for node in range(len(sources)):
        reached[node] = sources[node]
        stack[size] = node
        size += sources[node]
    while size:
        size -= 1
        node = stack[size]
        for edge in range(indptr[node], indptr[node + 1]):
            successor = successors[edge]
            if successor >= 0 and not reached[successor]:
                reached[successor] = True
                stack[size] = successor
                size += 1
    return reached


@tiered_kernel
def prune_to_closed(
    state: Indices32, indptr: Indices, predecessors: Indices32, usable: Mask, n_usable: Indices
) -> None:
    """Repeatedly remove from `usable` the pairs that may lead to a state with no usable pair."""
    stack = np.empty(len(n_usable), np.int64)
    size = 0
    for s in range(len(n_usable)):
        stack[size] = s
        size += n_usable[s] == 0
    while size:
        size -= 1
        s = stack[size]
        for edge in range(indptr[s], indptr[s + 1]):
            pair = predecessors[edge]
            if usable[pair]:
                usable[pair] = False
                n_usable[state[pair]] -= 1
                if n_usable[state[pair]] == 0:
                    stack[size] = state[pair]
                    size += 1


@tiered_kernel
def backward_bfs(state: Indices32, indptr: Indices, predecessors: Indices32, usable: Mask, distance: Indices) -> None:
    """Fill in `distance`, given as 0 at the goals and -1 elsewhere, by breadth-first search back along usable pairs."""
    queue = np.empty(len(distance), np.int64)
    tail = 0
    for s in range(len(distance)):
        queue[tail] = s
        tail += distance[s] == 0
    head = 0
    while head < tail:
        s = queue[head]
        for edge in range(indptr[s], indptr[s + 1]):
            pair = predecessors[edge]
            if usable[pair] and distance[state[pair]] < 0:
                distance[state[pair]] = distance[s] + 1
                queue[tail] = state[pair]
                tail += 1
        head += 1
