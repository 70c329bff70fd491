"""Gaussian elimination of a Markov chain with no subtraction (Grassmann, Taksar and Heyman, 1985).

A pivot is the sum of the chances of leaving a state, not 1 less the chance of staying. So every number keeps its
digits, however long episodes last, where an ordinary factoring loses them all by 1e16 steps.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..core.codes import Floats
from ..jit.compiling import kernel
from .precise import Positions, arrays_of


@dataclass(frozen=True)
class Elimination:
    """With the states in `order`, I − moves = (D − lower) D⁻¹ (D − upper), where D holds the pivots."""

    order: Positions
    lower: sparse.csr_array
    upper: sparse.csr_array
    pivot: Floats

    def __call__(self, b: Floats, transposed: bool = False) -> Floats:
        first, second = (self.upper.T.tocsr(), self.lower.T.tocsr()) if transposed else (self.lower, self.upper)
        n, x = len(b), b[self.order]
        _substitute(*arrays_of(first), self.pivot, x, 0, n, 1)
        x *= self.pivot
        _substitute(*arrays_of(second), self.pivot, x, n - 1, -1, -1)
        solved = np.empty(n)
        solved[self.order] = x
        return solved


def eliminate(moves: sparse.csr_array, ending: Floats, order: Positions, work: int, room: int) -> Elimination | None:
    """None if it takes more than `work` operations, or more than `room` entries in either triangle."""
    n, place = len(order), np.empty(len(order), np.int32)
    place[order] = np.arange(n)
    ordered = moves[order]
    ordered = sparse.csr_array((ordered.data, place[ordered.indices], ordered.indptr), (n, n))
    ordered.sort_indices()
    lower, upper = ((np.empty(room), np.empty(room, np.int32), np.zeros(n + 1, np.int32)) for _ in range(2))
    pivot, scratch = np.empty(n), (np.empty(n), np.empty(n + 1, np.int64))
    if not _eliminate(*arrays_of(ordered), ending[order], *lower, *upper, pivot, *scratch, work):
        return None
    return Elimination(order, sparse.csr_array(lower, (n, n)), sparse.csr_array(upper, (n, n)), pivot)


@kernel
def _eliminate(
    indptr: Any,
    lands: Any,
    chance: Any,
    ending: Any,
    lower: Any,
    lower_lands: Any,
    lower_indptr: Any,
    upper: Any,
    upper_lands: Any,
    upper_indptr: Any,
    pivot: Any,
    row: Any,
    after: Any,
    work: int,
) -> bool:
    """Row by row, send each move to an earlier state on to where that state leads.

    The row's entries are a sorted list, linked by `after`, which starts and ends at n.
    """
    n = len(ending)
    n_lower = n_upper = 0
    for s in range(n):
        last = n
        for k in range(indptr[s], indptr[s + 1]):
            after[last], row[lands[k]], last = lands[k], chance[k], lands[k]
        after[last] = n
        at, leaving = after[n], 0.0
        while at < n:
            if work < 0 or n_lower == len(lower) or n_upper == len(upper):
                return False
            if at < s:
                lower[n_lower], lower_lands[n_lower] = row[at], at
                n_lower += 1
                share, last = row[at] / pivot[at], at
                ending[s] += share * ending[at]
                for k in range(upper_indptr[at], upper_indptr[at + 1]):
                    to = upper_lands[k]
                    while after[last] < to:
                        last, work = after[last], work - 1
                    if after[last] > to:
                        after[to], after[last], row[to] = after[last], to, 0.0
                    row[to] += share * upper[k]
                    last, work = to, work - 1
            elif at > s:
                upper[n_upper], upper_lands[n_upper] = row[at], at
                n_upper += 1
                leaving += row[at]
            at = after[at]
        pivot[s], lower_indptr[s + 1], upper_indptr[s + 1] = ending[s] + leaving, n_lower, n_upper
    return True


@kernel
def _substitute(indptr: Any, lands: Any, chance: Any, pivot: Any, x: Any, first: int, stop: int, step: int) -> None:
    for s in range(first, stop, step):
        total = x[s]
        for k in range(indptr[s], indptr[s + 1]):
            total += chance[k] * x[lands[k]]
        x[s] = total / pivot[s]
