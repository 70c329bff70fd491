"""Bellman backups. Row i of a sparse matrix leads to `lands[indptr[i]:indptr[i + 1]]`, each with its `chance`."""

from typing import Any

from ..jit.compiling import inlined, kernel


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
    changed, width = 0, onward.shape[1]
    damped = min(gamma, 1 - 1e-9)  # so that rounding cannot make an echo grow
    for at in range(len(order)):
        s, shared_value, shared_echo = order[at], 0.0, 0.0
        first, stop, each = indptr[rows[s]], indptr[rows[s + 1]], epsilon / max(rows[s + 1] - rows[s], 1)
        if epsilon:
            shared_value, shared_echo = _look_on(first, stop, lands, chance, v, s, at, place, effect)
        leader, best, best_leaving = policy[s], 0.0, 1.0
        for pair in range(rows[s], rows[s + 1]):
            value, echo = _look_on(indptr[pair], indptr[pair + 1], lands, chance, v, s, at, place, effect)
            next_value = (1 - epsilon) * value + each * shared_value
            leaving = 1 - damped * ((1 - epsilon) * echo + each * shared_echo)
            # A rise must be more than rounding, or at γ = 1 a loop that pays nothing could take over.
            rounding = 1e-12 * (abs(reward[pair]) + abs(next_value))
            total = (reward[pair] + gamma * next_value - v[s] - rounding) / leaving
            if total > best * (1 + 1e-12) or (pair == policy[s] and (best == 0 or total * (1 + 1e-12) >= best)):
                leader, best, best_leaving = pair, max(total, 0.0), leaving
        changed += leader != policy[s]
        policy[s], rise[at] = leader, best
        v[s] += best
        for k in range(first, stop if width else first):
            taken = each + 1 - epsilon if k >= indptr[leader] and k < indptr[leader + 1] else each
            share, on = damped * taken * chance[k] / best_leaving, place[lands[k]] - at
            if on > 0 and on <= width:
                onward[at, on - 1] += share
            elif on < 0 and -on <= width and share:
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


@inlined
def _look_on(
    first: int, stop: int, lands: Any, chance: Any, v: Any, s: int, at: int, place: Any, effect: Any
) -> tuple[float, float]:
    """Over some outcomes of state `s`: the expected next value, and how much that rises with the value of `s`."""
    value = echo = 0.0
    for k in range(first, stop):
        value += chance[k] * v[lands[k]]
        if lands[k] == s:
            echo += chance[k]
        elif len(effect) > 1:
            back = at - place[lands[k]]
            echo += chance[k] * effect[back - 1, 0] if back > 0 and back < len(effect) else 0.0
    return value, echo
