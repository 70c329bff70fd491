"""Compiled Bellman backups. `indptr`, `next_state` and `probability` are a transition matrix in CSR form."""

from ..core.codes import Floats
from ..jit.compiling import inlined, kernel, tiered_kernel
from .arrays import Indices, Indices32

MAX_FEEDBACK_DISCOUNT = 1 - 1e-9  # keeps a state's feedback on itself below 1 in spite of rounding
IMPROVEMENT_RTOL = 1e-12


@tiered_kernel
def add_advantages(
    indptr: Indices,
    next_state: Indices32,
    probability: Floats,
    state: Indices32,
    p_terminal: Floats,
    gamma: float,
    limbs: Floats,
    advantage: Floats,
    magnitude: Floats,
) -> None:
    """Add γ E[v(s')] − v(s) to each row's `advantage`, and the absolute values of its terms to `magnitude`.

    A value is the sum of its three `limbs`. Only differences between values are formed, so the part that two states
    share cancels exactly, however large it is.
    """
    for row in range(len(state)):
        s = state[row]
        high = limbs[s, 0]
        middle = limbs[s, 1]
        low = limbs[s, 2]
        total = absolute_total = 0.0
        for k in range(indptr[row], indptr[row + 1]):
            to = next_state[k]
            term = probability[k] * ((limbs[to, 0] - high) + (limbs[to, 1] - middle) + (limbs[to, 2] - low))
            total += term
            absolute_total += abs(term)
        decay = (1 - gamma + gamma * p_terminal[row]) * high
        advantage[row] += gamma * total - decay
        magnitude[row] += gamma * absolute_total + abs(decay)


@kernel
def gauss_seidel_sweep(
    indptr: Indices,
    next_state: Indices32,
    probability: Floats,
    state_indptr: Indices,
    reward: Floats,
    gamma: float,
    epsilon: float,
    v: Floats,
    policy: Indices,
    order: Indices,
    position: Indices,
    increase: Floats,
    upper: Floats,
    sensitivity: Floats,
) -> int:
    """Run one sweep of ε-soft value iteration over the states in `order`, and return how many changed their action.

    Raising one value raises those of the states swept just before it, which feed back into it. A plain Gauss-Seidel
    sweep ignores this feedback, and so converges slowly on a chain. This one includes it, by banded Gaussian
    elimination.

    The results are written to `policy` and to `increase`, which is indexed by position in `order`. `v` is overwritten.
    `upper[i, j]` is the derivative of the value at position i by the one at i + j + 1. While position i is swept,
    `sensitivity[b, j]` is the derivative of the value at i − b − 1 by the one at i + j.
    """
    n_changed = 0
    bandwidth = upper.shape[1]
    feedback_discount = min(gamma, MAX_FEEDBACK_DISCOUNT)
    for i in range(len(order)):
        s = order[i]
        first = indptr[state_indptr[s]]
        stop = indptr[state_indptr[s + 1]]
        p_random = epsilon / max(state_indptr[s + 1] - state_indptr[s], 1)
        random_value = random_feedback = 0.0
        if epsilon:
            random_value, random_feedback = _expect(first, stop, next_state, probability, v, s, position, sensitivity)

        # Find the pair that raises the value most, once its feedback is included.
        best_pair = policy[s]
        best = 0.0
        best_pivot = 1.0
        for pair in range(state_indptr[s], state_indptr[s + 1]):
            value, feedback = _expect(
                indptr[pair], indptr[pair + 1], next_state, probability, v, s, position, sensitivity
            )
            next_value = (1 - epsilon) * value + p_random * random_value
            pivot = 1 - feedback_discount * ((1 - epsilon) * feedback + p_random * random_feedback)
            # An increase must exceed rounding error, or at γ = 1 a loop with no reward could be chosen.
            rounding = IMPROVEMENT_RTOL * (abs(reward[pair]) + abs(next_value))
            change = (reward[pair] + gamma * next_value - v[s] - rounding) / pivot
            keeps_current = pair == policy[s] and (best == 0 or change * (1 + IMPROVEMENT_RTOL) >= best)
            if change > best * (1 + IMPROVEMENT_RTOL) or keeps_current:
                best_pair = pair
                best = max(change, 0.0)
                best_pivot = pivot
        n_changed += best_pair != policy[s]
        policy[s] = best_pair
        increase[i] = best
        v[s] += best

        # Eliminate the earlier states from this state's row.
        for k in range(first, stop if bandwidth else first):
            p_pair = p_random + 1 - epsilon if k >= indptr[best_pair] and k < indptr[best_pair + 1] else p_random
            weight = feedback_discount * p_pair * probability[k] / best_pivot
            offset = position[next_state[k]] - i
            if offset > 0 and offset <= bandwidth:
                upper[i, offset - 1] += weight
            elif offset < 0 and -offset <= bandwidth and weight:
                for j in range(bandwidth):
                    upper[i, j] += weight * sensitivity[-offset - 1, j + 1]

        # Pass the increase back to the earlier states in the band, and shift the band by one position.
        for back in range(min(bandwidth, i) - 1, -1, -1):
            v[order[i - back - 1]] += sensitivity[back, 0] * best
            for j in range(bandwidth):
                sensitivity[back + 1, j] = sensitivity[back, j + 1] + sensitivity[back, 0] * upper[i, j]
        for j in range(bandwidth):
            sensitivity[0, j] = upper[i, j]

    for i in range(len(order) - 1, -1, -1):  # back substitution
        for j in range(min(bandwidth, len(order) - 1 - i)):
            increase[i] += upper[i, j] * increase[i + j + 1]
    return n_changed


@inlined
def _expect(
    first: int,
    stop: int,
    next_state: Indices32,
    probability: Floats,
    v: Floats,
    s: int,
    position: Indices,
    sensitivity: Floats,
) -> tuple[float, float]:
    """Return the expected next value over a range of the outcomes of state `s`, and its derivative by v(s)."""
    value = feedback = 0.0
    for k in range(first, stop):
        value += probability[k] * v[next_state[k]]
        if next_state[k] == s:
            feedback += probability[k]
        elif len(sensitivity) > 1:
            back = position[s] - position[next_state[k]]
            feedback += probability[k] * sensitivity[back - 1, 0] if back > 0 and back < len(sensitivity) else 0.0
    return value, feedback
