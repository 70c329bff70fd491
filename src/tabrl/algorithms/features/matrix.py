"""Features that are given for each of some listed states."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ...core.errors import TabrlError
from ..hash_by_content import HashByContent
from ..problem import ProblemSpec
from .base import Features, no_constant_weights


@dataclass(frozen=True, eq=False, repr=False)
class FeatureMatrix(HashByContent, Features):
    """State s has the features `feature[indptr[s]:indptr[s + 1]]`, each of its `size`."""

    indptr: NDArray[np.int64]
    feature: NDArray[np.int64]
    size: Floats
    n_features: int

    @classmethod
    def of(cls, given: object) -> FeatureMatrix:
        from scipy import sparse

        try:
            matrix = sparse.csr_array(
                given if sparse.issparse(given) else np.asarray(given, float), dtype=float, copy=True
            )
        except TypeError, ValueError:
            matrix = None
        if matrix is None or matrix.ndim != 2 or not (np.isfinite(matrix.data).all() and matrix.data.any()):
            raise TabrlError(
                "features must be Tiles(...), Fourier(...), NTuples(...), a function of the state, or a matrix of "
                f"finite numbers with a row for each state, not {given!r:.80}."
            )
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data, matrix.shape[1])

    @cached_property
    def sparse(self) -> Any:
        from scipy import sparse

        return sparse.csr_array((self.size, self.feature, self.indptr), (len(self.indptr) - 1, self.n_features))

    @cached_property
    def digest(self) -> str:
        arrays = self.indptr, self.feature, self.size, np.array(self.n_features)
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

    def __repr__(self) -> str:
        return f"<{len(self.indptr) - 1} × {self.n_features} matrix {self.digest[:6]}>"

    def with_defaults(self, problem: ProblemSpec) -> FeatureMatrix:
        n_rows = len(self.indptr) - 1
        if problem.feature_states is not problem.layout.states and n_rows != len(problem.feature_states):
            raise TabrlError(
                "A matrix of features has rows only for states, and some afterstates here are not states. "
                "Give features as a function of the afterstate."
            )
        if n_rows != len(problem.feature_states):
            raise TabrlError(
                f"features has {n_rows:,} rows. It needs one for each of the {len(problem.layout.states):,} "
                "states, in the order of .states."
            )
        return self

    def cost(self, dimensions: int) -> int:
        return 1

    @property
    def squared_length(self) -> float:
        return float((self.sparse**2).sum(axis=1).max())

    @property
    def smallest_size(self) -> float:
        return float(abs(self.sparse).max(axis=0).data.min())

    def matrix(self, states: Iterable[Any]) -> Any:
        return self.sparse

    def constant_weights(self, value: float) -> float:
        totals = np.unique(self.sparse.sum(axis=1))
        totals = totals[totals != 0]
        if not (len(totals) and np.allclose(totals, totals[0])):
            raise no_constant_weights()
        return value / totals[0]
