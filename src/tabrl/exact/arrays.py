"""The array types of this package."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats

if TYPE_CHECKING:
    from scipy import sparse

type Mask = NDArray[np.bool_]
type Indices = NDArray[np.int64]
type Indices32 = NDArray[np.int32]


def csr_parts(matrix: sparse.csr_array) -> tuple[Indices, Indices32, Floats]:
    """Return a matrix's `indptr`, `indices` and `data`, in the types that the kernels are compiled for."""
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int32, copy=False), matrix.data
