"""Solves v = b + P v by iterative refinement, until each state's residual is small relative to its own terms.

Direct methods (GTH elimination, sparse LU) suit chains and grids, but run out of memory on a large, well-mixed table.
Krylov methods (BiCGSTAB, GCROT) are the reverse. They are tried in turn, and the residual decides whether one worked.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from ..core.codes import Floats
from .arrays import Indices
from .components import Components
from .graph import can_reach
from .gth import GTHFactors, gth_factorize
from .triple_double import UNDERFLOW, PrecisionError, TripleDouble
from .work import spend

RESIDUAL_RTOL = 1e-13  # relative to the magnitude of a row's terms
MAX_SLOW_REFINEMENTS = 4  # that fail to cut the residual tenfold, before the next method is tried
MAX_VISIT_REFINEMENTS = 8
SMALL_SYSTEM = 5000  # states; up to here, sparse LU is affordable whatever the fill-in
HUGE_SYSTEM = 100_000  # states; from here, one of many small components is solved by sweeps of each
MAX_COMPONENT_SWEEPS = 100
KRYLOV_STATE_WORK = 15  # for each state, of the vector arithmetic that goes with one product
SETUP_WORK = 100  # for each transition, of ordering a system and refining its solution

# Both return an approximate solution, or None if they fail. A method's flag asks for the transposed system.
type Method = Callable[[Floats, bool], Floats | None]
type KrylovSolver = Callable[[linalg.LinearOperator, Floats], Floats | None]


class LinearSystem:
    """Each row of `transitions` sums to 1 − `p_terminal`. Termination must be reachable from every state."""

    def __init__(self, transitions: sparse.csr_array, p_terminal: Floats) -> None:
        self.transitions = transitions
        self.p_terminal = p_terminal
        self.n = len(p_terminal)
        spend(SETUP_WORK * transitions.nnz)
        self._is_well_mixed = is_well_mixed(self._without_dense_columns)
        self._fallbacks = self._methods()
        self._method = next(self._fallbacks)

    def solve(self, b: Floats, guess: Floats | None = None) -> TripleDouble:
        with np.errstate(all="ignore"):
            while (v := self._try_solve(b, guess)) is None:
                if isinstance(self._method, GTHFactors) and np.isfinite(unrefined := self._method(b)).all():
                    return TripleDouble.of(unrefined, rtol=1.0)  # GTH alone is accurate to double precision
                self._method = next(self._fallbacks)
        return v

    def visits(self, start: Floats) -> Floats:
        """Return the expected number of visits to each state from `start`, which solves the transposed system."""
        with np.errstate(all="ignore"):
            while (visits := self._try_visits(start)) is None:
                self._method = next(self._fallbacks)
        return visits

    def _try_solve(self, b: Floats, guess: Floats | None) -> TripleDouble | None:
        """Run iterative refinement with the current method. Return None if it does not converge."""
        method = self._method
        max_correction: Floats | float = np.inf
        if isinstance(method, GTHFactors):
            guess = method(b)
            max_correction = 1e-3 * (method(np.abs(b)) if b.min() < 0 < b.max() else np.abs(guess)) + UNDERFLOW
        elif guess is None or not self._is_well_mixed:
            guess = np.zeros(self.n)
        elif not b.all():  # refinement would only approach a value of exactly 0, so start those at 0
            guess = np.where(can_reach(self.transitions, b != 0), guess, 0)
        v = TripleDouble.of(guess)
        states = np.arange(self.n, dtype=np.int32)
        rtol = RESIDUAL_RTOL * (1 + np.diff(self.transitions.indptr) / 1000)
        best_norm = np.inf
        n_slow = 0
        while n_slow < MAX_SLOW_REFINEMENTS:
            residual, magnitude = v.advantages(self.transitions, states, b, self.p_terminal)
            excess = np.abs(residual) / (rtol * magnitude)
            if excess.max() <= 1:
                return v
            residual[excess < 0.1] = 0  # otherwise rounding in the large values would mask errors in the small ones
            norm = np.abs(residual).max()
            if not norm < best_norm / 10:
                n_slow += 1
            best_norm = min(best_norm, norm)
            correction = method(residual, False)
            if correction is None or not (np.abs(correction) < max_correction).all():
                break
            v = v.plus(correction)
        return None

    def _try_visits(self, start: Floats) -> Floats | None:
        visits = np.zeros(self.n)
        residual = start
        for _ in range(MAX_VISIT_REFINEMENTS):
            if (correction := self._method(residual, True)) is None:
                break
            visits += correction
            residual = start - visits + visits @ self.transitions
            if np.abs(residual).sum() <= RESIDUAL_RTOL * visits.sum() < np.inf:
                return np.maximum(visits, 0)
        return None

    def _methods(self) -> Iterator[Method]:
        """Yield the methods to try, those likely to be cheapest first. Raise when none is left."""
        n = self.n
        nnz = self.transitions.nnz
        if n > HUGE_SYSTEM and (components := Components(self.transitions)).sizes.max() < n / 100:
            yield partial(self._solve_by_components, components)
        if self._is_well_mixed:
            yield partial(self._solve_by_krylov, _bicgstab)
        # SciPy numbers the components in reverse topological order. Other orders would work too, but with more fill-in.
        _, component = csgraph.connected_components(self.transitions, connection="strong")
        order = np.argsort(-component, kind="stable")
        if factors := gth_factorize(self.transitions, self.p_terminal, order, 20 * nnz + 500_000, 3 * nnz + 50_000):
            yield factors
        # The bandwidth is about √n on a square grid, and factorising costs about its cube.
        bandwidth = _typical_bandwidth(self._without_dense_columns, np.argsort(self._banded_order))
        is_wide = bandwidth > 2 * np.sqrt(n)
        is_large = n > SMALL_SYSTEM
        if is_wide and is_large:
            yield partial(self._solve_by_krylov, partial(_bicgstab, max_iterations=400))
            yield partial(self._solve_by_krylov, _gcrot)
        elif (is_wide or is_large) and not self._is_well_mixed:
            yield partial(self._solve_by_krylov, _bicgstab)
        if not is_large or bandwidth <= 8 * np.sqrt(n):
            spend(min(bandwidth, n) ** 3 / 10 + 1000 * n)
            if lu := self._sparse_lu():
                yield lu
        spend(min(3e9, n * bandwidth**2))
        max_entries = min(n * n, 3 * 10**7)
        if factors := gth_factorize(self.transitions, self.p_terminal, self._banded_order, 3 * 10**9, max_entries):
            yield factors
        raise PrecisionError(
            "The values cannot be computed: episodes last too long for a table this large, or values pass 1e308. "
            "Give a lower gamma."
        )

    @cached_property
    def _without_dense_columns(self) -> sparse.csr_array:
        """The matrix without the few states that very many lead to, such as a start. They cause little fill-in."""
        in_degree = np.bincount(self.transitions.indices, minlength=self.n)
        dense = in_degree > 30 + 10 * in_degree.mean()
        if 0 < dense.sum() < 100:
            return self.transitions @ sparse.diags_array((~dense).astype(float))
        return self.transitions

    @cached_property
    def _banded_order(self) -> Indices:
        return csgraph.reverse_cuthill_mckee(self._without_dense_columns).astype(np.int64)

    @cached_property
    def _jump_chain(self) -> tuple[Floats, sparse.csr_array]:
        """Each state's probability of being left, computed without subtraction, and where it then leads."""
        matrix = self.transitions
        row_sizes = np.diff(matrix.indptr)
        is_self_loop = matrix.indices == np.repeat(np.arange(self.n, dtype=np.int32), row_sizes)
        jumps = sparse.csr_array((np.where(is_self_loop, 0, matrix.data), matrix.indices, matrix.indptr), matrix.shape)
        p_leave = self.p_terminal + jumps @ np.ones(self.n)
        jumps.data /= np.repeat(p_leave, row_sizes)
        return p_leave, jumps

    def _sparse_lu(self) -> Method | None:
        p_leave, jumps = self._jump_chain
        try:
            matrix = (sparse.eye_array(self.n, format="csr") - jumps).tocsc()
            lu = linalg.splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError:  # singular in double precision
            return None
        return lambda b, transposed: lu.solve(b, "T") / p_leave if transposed else lu.solve(b / p_leave)

    def _solve_by_components(self, components: Components, b: Floats, transposed: bool) -> Floats | None:
        p_leave, jumps = self._jump_chain
        weights = jumps.T.tocsr() if transposed else jumps
        b = b if transposed else b / p_leave
        x = np.zeros(self.n)
        tolerance = 1e-15 * np.abs(b).max()
        rows = np.arange(self.n + 1)
        components.solve(weights, 1.0, rows, b, np.zeros(0), x, tolerance, MAX_COMPONENT_SWEEPS, transposed)
        return x / p_leave if transposed else x

    def _solve_by_krylov(self, solver: KrylovSolver, b: Floats, transposed: bool) -> Floats | None:
        p_leave, jumps = self._jump_chain
        if transposed:
            jumps = jumps.T
        else:
            b = b / p_leave
        scale = np.abs(b).max() or 1.0

        def product(x: Floats) -> Floats:
            spend(jumps.nnz + KRYLOV_STATE_WORK * self.n)
            return x - jumps @ x

        with np.errstate(all="ignore"):
            x = solver(linalg.LinearOperator(jumps.shape, product, dtype=float), b / scale)
        if x is None or not np.isfinite(x).all():
            return None
        return x * (scale / p_leave if transposed else scale)


def _bicgstab(matrix: linalg.LinearOperator, b: Floats, max_iterations: int = 60) -> Floats | None:
    x, failed = linalg.bicgstab(matrix, b, rtol=1e-7, maxiter=max_iterations)
    return None if failed else x


def _gcrot(matrix: linalg.LinearOperator, b: Floats) -> Floats | None:
    """GCROT costs more per step than BiCGSTAB, but it copes with periodic and nearly closed classes."""
    x, failed = linalg.gcrotmk(matrix, b, rtol=1e-3, m=40, k=20, maxiter=20)
    return None if failed else x


def is_well_mixed(transitions: sparse.csr_array) -> bool:
    """Return whether the matrix looks like a large random one, with transitions that branch and span many rows."""
    n = transitions.shape[0]
    return n > 300 and transitions.nnz > n and _typical_bandwidth(transitions, np.arange(n)) > n / 20


def transition_lengths(transitions: sparse.csr_array, position: Indices) -> Indices:
    """Return how many positions each of a sample of the transitions spans. Self-loops are left out."""
    sample = np.linspace(0, transitions.nnz - 1, min(transitions.nnz, 1009)).astype(transitions.indptr.dtype)
    source = np.searchsorted(transitions.indptr, sample, side="right") - 1
    lengths = np.abs(position[source] - position[transitions.indices[sample]])
    return lengths[lengths > 0] if lengths.any() else np.zeros(1, np.int64)


def _typical_bandwidth(transitions: sparse.csr_array, position: Indices) -> float:
    """Return the upper quartile of the transitions' lengths."""
    lengths = np.sort(transition_lengths(transitions, position))
    return float(lengths[3 * len(lengths) // 4])
