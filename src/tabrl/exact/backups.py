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
    order: Any,
    place: Any,
    rise: Any,
    onward: Any,
    effect: Any,
) -> int:
    """One sweep of ε-soft value iteration over the states in `order`. Gives the number of pairs changed.

    A rise in one value raises those just behind it, which raise it again. A plain sweep misses that echo, and so along
    a chain it carries news for only a few states. This one sums it, by Gaussian elimination in a narrow band.

    The results are `policy` and each place's `rise`; `v` is spoilt. `onward[at, j]` is how much the value at a place
    rises with the one j + 1 places on, and `effect[i, j]` the same for the value i + 1 places back and the one j on.
    """
    changed, width, weight = 0, onward.shape[1], (1 - epsilon) * gamma
    damped = min(weight, 1 - 1e-9)  # so that rounding cannot make an echo grow
    for at in range(len(order)):
        s, shared = order[at], 0.0
        if epsilon and rows[s] < rows[s + 1]:
            for k in range(indptr[rows[s]], indptr[rows[s + 1]]):
                shared += chance[k] * v[lands[k]]
            shared *= epsilon * gamma / (rows[s + 1] - rows[s])
        leader, best, best_leaving = policy[s], 0.0, 1.0
        for pair in range(rows[s], rows[s + 1]):
            next_value = echo = 0.0
            for k in range(indptr[pair], indptr[pair + 1]):
                next_value += chance[k] * v[lands[k]]
                if lands[k] == s:
                    echo += chance[k]
                elif width:
                    back = at - place[lands[k]]
                    echo += chance[k] * effect[back - 1, 0] if back > 0 and back <= width else 0.0
            # A rise must be more than rounding, or at γ = 1 a loop that pays nothing could take over.
            rounding = 1e-12 * (abs(reward[pair]) + abs(next_value))
            leaving = 1 - damped * echo
            total = (reward[pair] + weight * next_value + shared - v[s] - rounding) / leaving
            if total > best * (1 + 1e-12) or (pair == policy[s] and (best == 0 or total * (1 + 1e-12) >= best)):
                leader, best, best_leaving = pair, max(total, 0.0), leaving
        changed += leader != policy[s]
        policy[s], rise[at] = leader, best
        v[s] += best
        if width and leader >= 0:
            for k in range(indptr[leader], indptr[leader + 1]):
                share, on = damped * chance[k] / best_leaving, place[lands[k]] - at
                if on > 0 and on <= width:
                    onward[at, on - 1] += share
                elif on < 0 and -on <= width:
                    for j in range(width):
                        onward[at, j] += share * effect[-on - 1, j + 1]
        for i in range(min(width, at) - 1, -1, -1):
            v[order[at - i - 1]] += effect[i, 0] * best
            for j in range(width):
                effect[i + 1, j] = effect[i, j + 1] + effect[i, 0] * onward[at, j]
        for j in range(width):
            effect[0, j] = onward[at, j]
    for at in range(len(order) - 1, -1, -1):
        for j in range(min(width, len(order) - 1 - at)):
            rise[at] += onward[at, j] * rise[at + j + 1]
    return changed
