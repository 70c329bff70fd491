"""The value of one policy: a sparse linear system, with care where γ = 1 makes it singular."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph, linalg

from ..core.errors import TabrlError
from .graph import reachable
from .table import TransitionTable

Floats = NDArray[np.float64]


def continuing(table: TransitionTable) -> Any:
    """The (pairs, states) matrix of the probabilities of going on in each state."""
    shape = table.layout.n_pairs, len(table.layout.states)
    return sparse.csr_array((np.where(table.terminated, 0.0, table.probability), table.next_state, table.indptr), shape)


class Chain:
    """The Markov chain that a policy makes of a table."""

    def __init__(self, table: TransitionTable, moves: Any, probability: Floats) -> None:
        layout = table.layout
        used = np.flatnonzero(probability)
        choices = sparse.csr_array(
            (probability[used], used, np.searchsorted(used, layout.indptr)), (len(layout.states), layout.n_pairs)
        )
        self.moves = choices @ moves
        self.moves.eliminate_zeros()
        reward = choices @ table.mean_reward
        self.reward = np.where(np.abs(reward) > 1e-14 * (choices @ np.abs(table.mean_reward)), reward, 0.0)
        self._table, self._choices = table, choices

    def values(self, gamma: float, guess: Floats | None = None) -> Floats:
        """Infinite where rewards never stop at γ = 1, and NaN if they then have both signs."""
        if gamma < 1:
            return _solve(gamma * self.moves, self.reward, guess)
        endless = self._endless()
        v = np.zeros(len(endless))
        rises, falls = (self._leading_to(endless & paying) for paying in (self.reward > 0, self.reward < 0))
        passing = np.flatnonzero(~(endless | rises | falls))
        v[passing] = _solve(
            self.moves[passing][:, passing], self.reward[passing], None if guess is None else guess[passing]
        )
        v[rises], v[falls], v[rises & falls] = np.inf, -np.inf, np.nan
        return v

    def visits(self, gamma: float) -> Floats:
        """How often each state is visited in an episode, discounted by a little more than γ so that it is finite."""
        return _solve(min(gamma, 1 - 1e-12) * self.moves.T.tocsr(), self._table.start, None)

    def _endless(self) -> NDArray[np.bool_]:
        """The states of closed classes: once there, an episode stays for ever."""
        n_classes, group = csgraph.connected_components(self.moves, connection="strong")
        source, target = self.moves.nonzero()
        leaks = np.zeros(n_classes, bool)
        leaks[group[source[group[source] != group[target]]]] = True
        leaks[group[self._choices @ self._table.can_end > 0]] = True
        return ~leaks[group]

    def _leading_to(self, states: NDArray[np.bool_]) -> NDArray[np.bool_]:
        if not states.any():
            return states
        back = self.moves.T.tocsr()
        return reachable(back.indptr.astype(np.int64), back.indices.astype(np.int32), states)


def _solve(moves: Any, reward: Floats, guess: Floats | None) -> Floats:
    """v = reward + moves @ v.

    Factoring suits chains and grids, and fills all memory on a large, well-mixed table. Iterating is the reverse.
    """
    n, scale = len(reward), np.abs(reward).max(initial=0)
    if scale == 0:
        return np.zeros(n)
    system, reward = sparse.eye_array(n, format="csr") - moves, reward / scale
    v = np.zeros(n) if guess is None else np.nan_to_num(guess / scale, posinf=0, neginf=0)
    if n > 1000 and moves.nnz > n:
        for attempt in range(100):
            if _iterate(system, reward, v):
                return v * scale
            if attempt == 0 and (n <= 5000 or _is_narrow(system)):
                break
        else:
            raise TabrlError("The values did not converge: episodes are too long for a table this large. Lower gamma.")
    factors = linalg.splu(
        system.tocsc(), permc_spec="COLAMD" if moves.nnz <= n else "MMD_AT_PLUS_A", diag_pivot_thresh=0
    )
    return factors.solve(reward) * scale


def _iterate(system: Any, reward: Floats, v: Floats) -> bool:
    """Improve `v` in place. True once it is right to rounding."""
    for _ in range(4):
        residual = reward - system @ v
        size = np.abs(residual).max()
        if size <= 1e-13 * max(1, np.abs(v).max()):
            return True
        with np.errstate(all="ignore"):
            change, failed = linalg.bicgstab(system, residual / size, rtol=1e-7, maxiter=60)
        if not np.abs(residual / size - system @ change).max() < 1:  # a breakdown, which a sturdier method avoids
            change, failed = linalg.gmres(system, residual / size, rtol=1e-7, maxiter=2)
        v += size * change
        if failed:
            break
    return False


def _is_narrow(system: Any) -> bool:
    """Whether the states can be put in an order in which moves are short, as on a grid."""
    place = np.argsort(csgraph.reverse_cuthill_mckee(system))
    source, target = system.nonzero()
    return bool(np.median(np.abs(place[source] - place[target])) <= 4 * np.sqrt(len(place)))
