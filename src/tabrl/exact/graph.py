"""Searches of a table's graph: what can be reached, and what can go on for ever."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..jit.compiling import kernel

if TYPE_CHECKING:
    from scipy import sparse


def leading_to(moves: sparse.csr_array, goals: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The states from which `moves` may reach one of `goals`, and the goals themselves."""
    if not goals.any():
        return goals
    back = moves.T.tocsr()
    return reachable(back.indptr.astype(np.int64), back.indices.astype(np.int32), goals)


@kernel
def reachable(indptr: Any, lands: Any, sources: Any) -> Any:
    """The nodes that can be reached from `sources`, where node i leads to `lands[indptr[i]:indptr[i + 1]]`."""
    reached, stack, size = np.empty(len(sources), np.bool_), np.empty(len(sources), np.int64), 0
    for node in range(len(sources)):
        reached[node], stack[size] = sources[node], node
        size += sources[node]
    while size:
        size -= 1
        node = stack[size]
        for edge in range(indptr[node], indptr[node + 1]):
            if lands[edge] >= 0 and not reached[lands[edge]]:
                reached[lands[edge]], stack[size] = True, lands[edge]
                size += 1
    return reached


@kernel
def keep_closed(state: Any, into_indptr: Any, into_pair: Any, usable: Any, n_usable: Any) -> None:
    """Strike out `usable` pairs that may lead to a state with none left, until no more can be struck out."""
    stack, size = np.empty(len(n_usable), np.int64), 0
    for at in range(len(n_usable)):
        stack[size] = at
        size += n_usable[at] == 0
    while size:
        size -= 1
        at = stack[size]
        for edge in range(into_indptr[at], into_indptr[at + 1]):
            pair = into_pair[edge]
            if usable[pair]:
                usable[pair] = False
                n_usable[state[pair]] -= 1
                if n_usable[state[pair]] == 0:
                    stack[size] = state[pair]
                    size += 1


@kernel
def search_back(state: Any, into_indptr: Any, into_pair: Any, usable: Any, distance: Any) -> None:
    """Spread `distance` (0 at the goals, -1 elsewhere) back through `usable` pairs."""
    order, size = np.empty(len(distance), np.int64), 0
    for at in range(len(distance)):
        order[size] = at
        size += distance[at] == 0
    done = 0
    while done < size:
        at = order[done]
        for edge in range(into_indptr[at], into_indptr[at + 1]):
            pair = into_pair[edge]
            if usable[pair] and distance[state[pair]] < 0:
                distance[state[pair]], order[size] = distance[at] + 1, state[pair]
                size += 1
        done += 1
