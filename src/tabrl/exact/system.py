"""The linear system v = b + moves @ v, solved until it holds in each state to that state's own scale.

Factoring suits chains and grids, and fills all memory on a large, well-mixed table. Iterating is the reverse. Each is
tried in turn, and only the residual says whether it worked.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from ..core.codes import Floats
from .elimination import Elimination, eliminate
from .graph import leading_to
from .precise import UNDERFLOW, Positions, Precise, PrecisionError

SETTLED = 1e-13  # of the size of a row's terms
Method = Callable[[Floats, bool], Floats | None]  # solves the system, or its transpose, roughly; None if it cannot
Krylov = Callable[[linalg.LinearOperator, Floats], Floats | None]


class System:
    """Each row of `moves` lacks `ending` of 1, and every state must lead to an ending."""

    def __init__(self, moves: sparse.csr_array, ending: Floats) -> None:
        self.moves, self.ending, self.n = moves, ending, len(ending)
        self._is_scattered = is_scattered(self._local)
        self._untried = self._methods()
        self._method = next(self._untried)

    def solve(self, b: Floats, guess: Floats | None = None) -> Precise:
        with np.errstate(all="ignore"):
            while (v := self._refined(b, guess)) is None:
                if isinstance(self._method, Elimination) and np.isfinite(plain := self._method(b)).all():
                    return Precise.of(plain, grain=1.0)  # right to a float's digits, though no more can be had
                self._method = next(self._untried)
        return v

    def visits(self, start: Floats) -> Floats:
        """The expected number of visits to each state, from `start`."""
        with np.errstate(all="ignore"):
            while (visits := self._visits(start)) is None:
                self._method = next(self._untried)
        return visits

    def _refined(self, b: Floats, guess: Floats | None) -> Precise | None:
        """Solve, then solve for the residual, until none is left but rounding."""
        method, states = self._method, np.arange(self.n, dtype=np.int32)
        limit: Floats | float = np.inf
        if isinstance(method, Elimination):
            guess = method(b)
            limit = 1e-3 * (method(np.abs(b)) if b.min() < 0 < b.max() else np.abs(guess)) + UNDERFLOW
        elif guess is None or not self._is_scattered:
            guess = np.zeros(self.n)
        elif not b.all():  # corrections would only ever approach a value of exactly 0
            guess = np.where(leading_to(self.moves, b != 0), guess, 0)
        v = Precise.of(guess)
        allowed = SETTLED * (1 + np.diff(self.moves.indptr) / 1000)
        smallest, setbacks = np.inf, 0
        while setbacks < 4:
            residual, size = v.advantages(self.moves, states, b, self.ending)
            excess = np.abs(residual) / (allowed * size)
            if excess.max() <= 1:
                return v
            residual[excess < 0.1] = 0  # rounding in the large values must not drown the errors of the small
            largest = np.abs(residual).max()
            smallest, setbacks = min(smallest, largest), setbacks + (not largest < smallest / 10)
            change = method(residual, False)
            if change is None or not (np.abs(change) < limit).all():
                break
            v = v.plus(change)
        return None

    def _visits(self, start: Floats) -> Floats | None:
        visits, residual = np.zeros(self.n), start
        for _ in range(8):
            if (change := self._method(residual, True)) is None:
                break
            visits += change
            residual = start - visits + visits @ self.moves
            if np.abs(residual).sum() <= SETTLED * visits.sum() < np.inf:
                return np.maximum(visits, 0)
        return None

    def _methods(self) -> Iterator[Method]:
        n, entries = self.n, self.moves.nnz
        if self._is_scattered:
            yield partial(self._iterate, _quickly)
        # SciPy numbers the components against the flow. Any order would give the same values, more slowly.
        order = np.argsort(-csgraph.connected_components(self.moves, connection="strong")[1], kind="stable")
        if found := eliminate(self.moves, self.ending, order, 20 * entries + 500_000, 3 * entries + 50_000):
            yield found
        spread = _spread(self._local, np.argsort(self._banded))  # about √n on a square grid; factoring costs its cube
        is_wide = spread > 2 * np.sqrt(n)
        if is_wide and (n > 5000 or not self._is_scattered):
            yield partial(self._iterate, partial(_quickly, most=400 if n > 5000 else 60))
        elif n > 5000 and not self._is_scattered:
            yield partial(self._iterate, _quickly)
        if is_wide and n > 5000:
            yield partial(self._iterate, _patiently)
        if n <= 5000 or spread <= 8 * np.sqrt(n):
            yield from self._factored()
        if found := eliminate(self.moves, self.ending, self._banded, 3 * 10**9, min(n * n, 3 * 10**7)):
            yield found
        raise PrecisionError(
            "The values cannot be computed: episodes last too long for a table this large, or values pass 1e308. "
            "Give a lower gamma."
        )

    @cached_property
    def _local(self) -> sparse.csr_array:
        """The moves, less those to the few states that many lead to, such as a start. These add little to factors."""
        arrivals = np.bincount(self.moves.indices, minlength=self.n)
        popular = arrivals > 30 + 10 * arrivals.mean()
        return self.moves @ sparse.diags_array((~popular).astype(float)) if 0 < popular.sum() < 100 else self.moves

    @cached_property
    def _banded(self) -> Positions:
        """An order in which moves are short, if there is one."""
        return csgraph.reverse_cuthill_mckee(self._local).astype(np.int64)

    @cached_property
    def _jumps(self) -> tuple[Floats, sparse.csr_array]:
        """The chance of leaving each state, which comes of no subtraction, and where it leads if it does."""
        moves, counts = self.moves, np.diff(self.moves.indptr)
        chances = np.where(moves.indices == np.repeat(np.arange(self.n, dtype=np.int32), counts), 0, moves.data)
        jumps = sparse.csr_array((chances, moves.indices, moves.indptr), moves.shape)
        leaving = self.ending + jumps @ np.ones(self.n)
        jumps.data /= np.repeat(leaving, counts)
        return leaving, jumps

    def _factored(self) -> Iterator[Method]:
        leaving, jumps = self._jumps
        try:
            matrix = (sparse.eye_array(self.n, format="csr") - jumps).tocsc()
            factors = linalg.splu(
                matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
            )
        except RuntimeError:  # singular, to a float's digits
            return
        yield lambda b, transposed: factors.solve(b, "T") / leaving if transposed else factors.solve(b / leaving)

    def _iterate(self, krylov: Krylov, b: Floats, transposed: bool) -> Floats | None:
        leaving, jumps = self._jumps
        jumps, b = (jumps.T, b) if transposed else (jumps, b / leaving)
        scale = np.abs(b).max() or 1.0
        with np.errstate(all="ignore"):
            x = krylov(linalg.LinearOperator(jumps.shape, lambda x: x - jumps @ x, dtype=float), b / scale)
        return None if x is None or not np.isfinite(x).all() else x * (scale / leaving if transposed else scale)


def _quickly(matrix: linalg.LinearOperator, b: Floats, most: int = 60) -> Floats | None:
    x, failed = linalg.bicgstab(matrix, b, rtol=1e-7, maxiter=most)
    return None if failed else x


def _patiently(matrix: linalg.LinearOperator, b: Floats) -> Floats | None:
    """Slower for each step, but it cannot break down, and it is not upset by periodic or nearly closed classes."""
    x, failed = linalg.gcrotmk(matrix, b, rtol=1e-3, m=40, k=20, maxiter=20)
    return None if failed else x


def is_scattered(moves: sparse.csr_array) -> bool:
    """Whether there are many states, and moves branch and go far in the table's own order, as in a random table."""
    n = moves.shape[0]
    return n > 300 and moves.nnz > n and _spread(moves, np.arange(n)) > n / 20


def move_lengths(moves: sparse.csr_array, place: Positions) -> Positions:
    """How far a sample of the moves between states go, if the states have these places."""
    sample = np.linspace(0, moves.nnz - 1, min(moves.nnz, 1009)).astype(moves.indptr.dtype)
    source = np.searchsorted(moves.indptr, sample, side="right") - 1
    lengths = np.abs(place[source] - place[moves.indices[sample]])
    return lengths[lengths > 0] if lengths.any() else np.zeros(1, np.int64)


def _spread(moves: sparse.csr_array, place: Positions) -> float:
    """How far a long move goes: the upper quartile."""
    lengths = np.sort(move_lengths(moves, place))
    return float(lengths[3 * len(lengths) // 4])
