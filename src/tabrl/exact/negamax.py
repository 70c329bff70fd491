"""The values of a game in which two players take turns, for the player to move."""

from typing import Any

import numpy as np
from scipy.sparse import csgraph

from ..core.codes import Floats
from ..jit.compiling import kernel
from .chain import Chain
from .table import TransitionTable

SETTLED = 1e-10  # of the largest reward


class Game:
    """`signed` is `table` with a negative probability on each outcome that passes the turn."""

    def __init__(self, table: TransitionTable, signed: TransitionTable) -> None:
        self.layout, self.reward, self.moves = table.layout, table.mean_reward, signed.moves
        # Positions that can lead to one another are swept together, after all those that they lead on to.
        every_move = Chain.of(table, np.ones(self.layout.n_pairs)).moves
        component = csgraph.connected_components(every_move, connection="strong")[1]
        self.order, self.ends = np.argsort(component, kind="stable"), np.cumsum(np.bincount(component))

    def q(self, v: Floats, gamma: float) -> Floats:
        return self.reward + gamma * (self.moves @ v)

    def values(self, gamma: float, probability: Floats | None = None) -> tuple[Floats, bool]:
        """Under best play, or where both sides play by `probability`. Also whether the values have settled."""
        moves, v, tolerance = self.moves, np.zeros(len(self.order)), SETTLED * np.abs(self.reward).max()
        policy, most_sweeps = np.zeros(0) if probability is None else probability, 1000 + 2**28 // (1 + moves.nnz)
        arrays = moves.indptr, moves.indices, gamma * moves.data, self.layout.indptr, self.reward, policy
        for _ in range(8):  # SciPy numbers components from the last to the first, so the second pass only confirms
            if _sweep(*arrays, self.order, self.ends, v, tolerance, most_sweeps) <= 100 * tolerance:
                return v, True
        return v, False


@kernel
def _sweep(
    indptr: Any,
    lands: Any,
    weight: Any,
    rows: Any,
    reward: Any,
    policy: Any,
    order: Any,
    ends: Any,
    v: Any,
    tolerance: float,
    most_sweeps: int,
) -> float:
    """Each component in turn, until it settles. Gives the largest change that any backup made."""
    largest, first = 0.0, 0
    for stop in ends:
        for _ in range(most_sweeps):
            change = 0.0
            for at in range(first, stop):
                state, best, mean = order[at], -np.inf, 0.0
                for pair in range(rows[state], rows[state + 1]):
                    q = reward[pair]
                    for k in range(indptr[pair], indptr[pair + 1]):
                        q += weight[k] * v[lands[k]]
                    best, mean = max(best, q), mean + (policy[pair] * q if len(policy) else 0.0)
                value = mean if len(policy) else best
                change, v[state] = max(change, abs(value - v[state])), value
            largest = max(largest, change)
            if change <= tolerance:
                break
        first = stop
    return largest
