"""GTH elimination: Gaussian elimination of a Markov chain without subtraction (Grassmann, Taksar and Heyman, 1985).

A pivot is computed as the sum of the probabilities of leaving a state, not as 1 less the probability of staying. So no
digits are lost however long episodes last, whereas an LU factorisation loses them all by 1e16 steps.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..core.codes import Floats
from ..jit.compiling import kernel, tiered_kernel
from .arrays import Indices, Indices32, csr_parts


@dataclass(frozen=True)
class GTHFactors:
    """With the states in `order`, I − P = (D − lower) D⁻¹ (D − upper), where the diagonal D holds the pivots."""

    order: Indices
    lower: sparse.csr_array
    upper: sparse.csr_array
    pivot: Floats

    def __call__(self, b: Floats, transposed: bool = False) -> Floats:
        """Solve (I − P) x = b, or the transposed system."""
        forward = self.upper.T.tocsr() if transposed else self.lower
        backward = self.lower.T.tocsr() if transposed else self.upper
        n = len(b)
        x = b[self.order]
        _substitute(*csr_parts(forward), self.pivot, x, 0, n, 1)
        x *= self.pivot
        _substitute(*csr_parts(backward), self.pivot, x, n - 1, -1, -1)
        solution = np.empty(n)
        solution[self.order] = x
        return solution


def gth_factorize(
    transitions: sparse.csr_array, p_terminal: Floats, order: Indices, max_work: int, max_entries: int
) -> GTHFactors | None:
    """Return None if it would take more than `max_work` operations, or `max_entries` entries in either triangle."""
    n = len(order)
    position = np.empty(n, np.int32)
    position[order] = np.arange(n)
    rows = transitions[order]
    permuted = sparse.csr_array((rows.data, position[rows.indices], rows.indptr), (n, n))
    permuted.sort_indices()
    lower = _empty_csr(n, max_entries)
    upper = _empty_csr(n, max_entries)
    pivot = np.empty(n)
    scratch = np.empty(n), np.empty(n + 1, np.int64)
    if not _eliminate(*csr_parts(permuted), p_terminal[order], *lower, *upper, pivot, *scratch, max_work):
        return None
    return GTHFactors(order, sparse.csr_array(lower, (n, n)), sparse.csr_array(upper, (n, n)), pivot)


def _empty_csr(n_rows: int, n_entries: int) -> tuple[Floats, Indices32, Indices32]:
    return np.empty(n_entries), np.empty(n_entries, np.int32), np.zeros(n_rows + 1, np.int32)


@kernel
def _eliminate(
    indptr: Indices,
    next_state: Indices32,
    probability: Floats,
    p_terminal: Floats,
    lower: Floats,
    lower_indices: Indices32,
    lower_indptr: Indices32,
    upper: Floats,
    upper_indices: Indices32,
    upper_indptr: Indices32,
    pivot: Floats,
    row: Floats,
    next_column: Indices,
    work_left: int,
) -> bool:
    """Row by row, replace each transition to an earlier state by that state's own transitions.

    The current row is held densely in `row`. Its nonzero columns form a sorted linked list, `next_column`, whose head
    and end are both n. Returns False if the work or the space runs out.
    """
    n = len(p_terminal)
    n_lower = n_upper = 0
    for s in range(n):
        previous = n
        for k in range(indptr[s], indptr[s + 1]):
            row[next_state[k]] = probability[k]
            next_column[previous] = next_state[k]
            previous = next_state[k]
        next_column[previous] = n
        column = next_column[n]
        p_later = 0.0
        while column < n:
            if work_left < 0 or n_lower == len(lower) or n_upper == len(upper):
                return False
            if column < s:
                lower[n_lower] = row[column]
                lower_indices[n_lower] = column
                n_lower += 1
                multiplier = row[column] / pivot[column]
                p_terminal[s] += multiplier * p_terminal[column]
                previous = column
                for k in range(upper_indptr[column], upper_indptr[column + 1]):
                    to = upper_indices[k]
                    while next_column[previous] < to:
                        previous = next_column[previous]
                        work_left -= 1
                    if next_column[previous] > to:  # fill-in
                        next_column[to] = next_column[previous]
                        next_column[previous] = to
                        row[to] = 0.0
                    row[to] += multiplier * upper[k]
                    previous = to
                    work_left -= 1
            elif column > s:
                upper[n_upper] = row[column]
                upper_indices[n_upper] = column
                n_upper += 1
                p_later += row[column]
            column = next_column[column]
        pivot[s] = p_terminal[s] + p_later
        lower_indptr[s + 1] = n_lower
        upper_indptr[s + 1] = n_upper
    return True


@tiered_kernel
def _substitute(
    indptr: Indices, indices: Indices32, data: Floats, pivot: Floats, x: Floats, first: int, stop: int, step: int
) -> None:
    """Solve a triangular system in place, by forward or back substitution."""
    for s in range(first, stop, step):
        total = x[s]
        for k in range(indptr[s], indptr[s + 1]):
            total += data[k] * x[indices[k]]
        x[s] = total / pivot[s]
