"""Dynamic programming and graph search on a known table.

State s owns pairs `rows[s]` to `rows[s + 1] - 1`, and pair p owns outcomes `indptr[p]` to `indptr[p + 1] - 1`.
An outcome `lands` in a state, or on a negative number if it ends the episode.
"""

from typing import Any

import numpy as np

from ..jit.compiling import kernel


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
def search_back(state: Any, into_indptr: Any, into_pair: Any, usable: Any, distance: Any) -> Any:
    """Spread `distance` (0 at the goals, -1 elsewhere) back through `usable` pairs. Gives the states, nearest first."""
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
    return order[:size]


@kernel
def improve(
    rows: Any,
    indptr: Any,
    probability: Any,
    lands: Any,
    reward: Any,
    gamma: float,
    epsilon: float,
    order: Any,
    noise: float,
    v: Any,
    policy: Any,
) -> int:
    """One sweep of ε-soft value iteration, in place, over the states in `order`. Gives the number of pairs changed.

    A state's pair changes only for one that is better by more than rounding. So at γ = 1 a policy that ends its
    episodes never drifts into a loop of equal value. A `policy` of -1 stops, with a value of 0.
    """
    changed = 0
    for state in order:
        best, leader, size = -np.inf, -1, 0.0
        current = total = 0.0
        for pair in range(rows[state], rows[state + 1]):
            ahead = 0.0
            for outcome in range(indptr[pair], indptr[pair + 1]):
                if lands[outcome] >= 0:
                    ahead += probability[outcome] * v[lands[outcome]]
            q = reward[pair] + gamma * ahead
            total += q
            if pair == policy[state]:
                current = q
            if q > best:
                best, leader, size = q, pair, abs(reward[pair]) + abs(ahead)
        if best > current + noise + 1e-11 * size:
            current, policy[state] = best, leader
            changed += 1
        v[state] = current + epsilon * (total / (rows[state + 1] - rows[state]) - current) if epsilon else current
    return changed
