"""The raw columns of a log's states, which estimators adjust for whatever the policy is allowed to see."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.bins import BinnedNumber, bin_names
from ..core.codes import Floats
from .categorical import Indices, Integers, factorize

CHUNK_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Covariate:
    name: str
    values: Floats  # numbers, or positions in `levels`; NaN where missing
    levels: list[Hashable] | None = None  # the labels of a categorical column
    edges: list[float] | None = None  # where it is binned for the policy

    def __getitem__(self, rows: Integers | slice) -> Covariate:
        return replace(self, values=self.values[rows])

    @cached_property
    def is_whole(self) -> bool:
        return not (self.values % 1 > 0).any()

    def codes(self) -> Indices:
        """Number the distinct values from 0. A missing value is one of them."""
        missing = np.isnan(self.values)
        if self.is_whole and not missing.any() and np.abs(self.values).max() < 2**31:
            return factorize(self.values.astype(np.int64))[1]  # which is several times faster
        return factorize(np.where(missing, -np.inf, self.values))[1]

    def bin_codes(self) -> Indices:
        """Number the values that the policy can tell apart."""
        if self.edges is None:
            return self.codes()
        return np.where(np.isnan(self.values), 0, 1 + np.searchsorted(self.edges, self.values, "right")).astype(
            np.int32
        )

    def cells(self, rows: slice = slice(None)) -> list[Any]:
        """The values as Python's. A missing number is NaN, and a missing label is None."""
        values = self.values[rows].tolist()
        if self.levels is not None:
            return [None if math.isnan(code) else self.levels[int(code)] for code in values]
        if self.edges is not None:
            names = bin_names(self.edges)
            bins = np.searchsorted(self.edges, self.values[rows], "right").tolist()
            return [x if math.isnan(x) else BinnedNumber(x, names[at]) for x, at in zip(values, bins, strict=True)]
        return [x if math.isnan(x) else int(x) for x in values] if self.is_whole else values


def raw_states(covariates: Sequence[Covariate]) -> Iterator[Any]:
    """Yield each row's state: a tuple if there are several columns."""
    for start in range(0, len(covariates[0].values), CHUNK_ROWS):
        columns = [covariate.cells(slice(start, start + CHUNK_ROWS)) for covariate in covariates]
        yield from columns[0] if len(columns) == 1 else zip(*columns, strict=True)
