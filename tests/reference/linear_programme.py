"""Best values as linear programmes (Puterman, 6.9 and 9.3), by the simplex method in exact fractions.

A table is `transitions[s][a]`, as `MDP` takes it. No solver in floats could judge rewards that span 30 digits.
"""

import math
from fractions import Fraction


def prices(columns, rewards, b):
    """The least y·b with y·column ≥ reward for every column: the prices of max rewards·x, columns·x = b, x ≥ 0."""
    m, n = len(b), len(columns)
    rows = [[Fraction(x) for x in (*(c[i] for c in columns), *(i == j for j in range(m)), b[i])] for i in range(m)]
    basis = list(range(n, n + m))

    def pivot(at, entering):
        rows[at], basis[at] = [x / rows[at][entering] for x in rows[at]], entering
        for i, row in enumerate(rows):
            if i != at and (factor := row[entering]):
                rows[i] = [x - factor * y if y else x for x, y in zip(row, rows[at], strict=True)]

    def climb():
        """On the last row's objective, by Bland's rule, which cannot cycle."""
        while (entering := next((j for j in range(n) if rows[-1][j] < 0), None)) is not None:
            ratios = [(rows[i][-1] / rows[i][entering], basis[i], i) for i in range(m) if rows[i][entering] > 0]
            pivot(min(ratios)[2], entering)

    feasibility = [-sum(column) for column in zip(*rows, strict=True)]
    rows += [[-Fraction(reward) for reward in rewards] + [0] * (m + 1), feasibility]
    climb()
    assert rows.pop()[-1] == 0
    for at in range(m):
        if basis[at] >= n and any(rows[at][:n]):
            pivot(at, next(j for j in range(n) if rows[at][j]))
    climb()
    return rows[-1][n:-1]


def pairs_of(transitions):
    """Each pair's state, mean reward, and chance of going on to each state."""
    for state, row in enumerate(transitions):
        for outcomes in row:
            total, moves = sum(Fraction(p) for p, *_ in outcomes), [Fraction(0)] * len(transitions)
            for p, to, _, ends in outcomes:
                moves[to] += 0 if ends else Fraction(p) / total
            yield state, sum(Fraction(p) * Fraction(reward) for p, _, reward, _ in outcomes) / total, moves


def _flow(state, moves, gamma=1):
    return [(to == state) - gamma * p for to, p in enumerate(moves)]


def discounted(transitions, gamma):
    """The least v with v ≥ r + γ P v."""
    pairs = list(pairs_of(transitions))
    columns = [_flow(state, moves, Fraction(gamma)) for state, _, moves in pairs]
    return prices(columns, [reward for _, reward, _ in pairs], [1] * len(transitions))


def gains(transitions):
    """The least g with g ≥ P g and g + h ≥ r + P h for some h."""
    pairs, n = list(pairs_of(transitions)), len(transitions)
    columns = [[*_flow(state, [0] * n), *_flow(state, moves)] for state, _, moves in pairs]
    columns += [[*_flow(state, moves), *[0] * n] for state, _, moves in pairs]
    return prices(columns, [reward for _, reward, _ in pairs] + [0] * len(pairs), [1] * n + [0] * n)[:n]


def undiscounted(transitions):
    """Infinite where the gain is not 0. Elsewhere the least v with v ≥ r + P v that is 0 or more where one can rest.

    No gain may be 0 by the cancelling of rewards.
    """
    gain, n = gains(transitions), len(transitions)
    pairs = [pair for pair in pairs_of(transitions) if not any(gain[to] for to in (pair[0], *_support(pair[2])))]
    resting = set(range(n))
    for _ in range(n):
        resting = {state for state, reward, moves in pairs if reward == 0 and resting.issuperset(_support(moves))}
    pairs += [(state, 0, [0] * n) for state in range(n) if state in resting or gain[state]]
    v = prices([_flow(state, moves) for state, _, moves in pairs], [reward for _, reward, _ in pairs], [1] * n)
    return [math.copysign(math.inf, g) if g else value for g, value in zip(gain, v, strict=True)]


def _support(moves):
    return [to for to, p in enumerate(moves) if p]


def best_values(transitions, gamma):
    """For "average", the gains."""
    if gamma == "average":
        return gains(transitions)
    return undiscounted(transitions) if gamma == 1 else discounted(transitions, gamma)
