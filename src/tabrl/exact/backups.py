"""Bellman backups. Row i of a sparse matrix leads to `lands[indptr[i]:indptr[i + 1]]`, each with its `chance`."""

from typing import Any

from ..jit.compiling import kernel


@kernel
def advantages(
    indptr: Any, lands: Any, chance: Any, state: Any, ending: Any, gamma: float, words: Any, advantage: Any, size: Any
) -> None:
    """Add γ E[v(s')] − v(s) to each row's `advantage`, and the magnitudes of its terms to `size`.

    A value is the sum of its three `words`. Only differences between values enter, so what two states share cancels
    exactly, however large it is.
    """
    for row in range(len(state)):
        s = state[row]
        high, middle, low = words[s, 0], words[s, 1], words[s, 2]
        rise = spread = 0.0
        for k in range(indptr[row], indptr[row + 1]):
            to = lands[k]
            term = chance[k] * ((words[to, 0] - high) + (words[to, 1] - middle) + (words[to, 2] - low))
            rise += term
            spread += abs(term)
        lost = (1 - gamma + gamma * ending[row]) * high
        advantage[row] += gamma * rise - lost
        size[row] += gamma * spread + abs(lost)


@kernel
def improve(
    indptr: Any,
    lands: Any,
    chance: Any,
    rows: Any,
    reward: Any,
    gamma: float,
    epsilon: float,
    v: Any,
    policy: Any,
    queue: Any,
    waiting: Any,
    size: int,
    budget: int,
    before_indptr: Any,
    before: Any,
) -> int:
    """ε-soft value iteration, in place, on the first `size` states of `queue`. Gives the number of pairs changed.

    If the states `before` each state are given, those before a value that rose join the queue, which is a ring, until
    `budget` backups are done. A state's pair changes only for one that is better by more than rounding.
    """
    changed = head = 0
    while size and budget:
        s = queue[head]
        head = head + 1 if head + 1 < len(queue) else 0
        waiting[s], size, budget = False, size - 1, budget - 1
        leader = policy[s]
        best = current = total = scale = 0.0
        for pair in range(rows[s], rows[s + 1]):
            next_value = 0.0
            for k in range(indptr[pair], indptr[pair + 1]):
                next_value += chance[k] * v[lands[k]]
            total += next_value
            q = reward[pair] + (1 - epsilon) * gamma * next_value
            if pair == policy[s]:
                current = q
            if pair == rows[s] or q > best:
                best, leader, scale = q, pair, abs(reward[pair]) + abs(next_value)
        if best > current + 1e-12 * scale:
            current, policy[s] = best, leader
            changed += 1
        if epsilon:
            current += epsilon * gamma * total / (rows[s + 1] - rows[s])
        if len(before) and current - v[s] > 1e-7 * abs(current):
            for k in range(before_indptr[s], before_indptr[s + 1]):
                if not waiting[before[k]]:
                    tail = head + size
                    queue[tail if tail < len(queue) else tail - len(queue)] = before[k]
                    waiting[before[k]] = True
                    size += 1
        v[s] = current
    return changed
