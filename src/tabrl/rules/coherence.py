"""Temporal coherence: a step size for each weight (Beal and Smith, 1999; Jaśkowski, 2018)."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..jit.parts import per
from ..jit.spans import prefetch
from .interfaces import RunPart

NET, ABSOLUTE = range(2)


class Coherence(RunPart):
    """A mixin for values. A change is multiplied by |Σ changes| / Σ |changes|, over its weight's so far."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    sums = per("weight", np.float32, width=2)  # single precision, since a large network's memory is mostly these

    def prefetch_update(self, pair: int) -> None:
        for k in range(self.n_active(pair) if pair < len(self.visits) else 0):  # for V, entries are not pairs
            prefetch(self.sums, 2 * self.active(pair, k)[0])

    def add(self, state: int, entry: int, change: float) -> None:
        for k in range(self.n_active(entry)):
            weight, x = self.active(entry, k)
            self.plain_add_to_weight(state, weight, self.scaled(weight, change * x))

    def add_to_weight(self, state: int, weight: int, change: float) -> None:
        self.plain_add_to_weight(state, weight, self.scaled(weight, change))

    def scaled(self, weight: int, change: float) -> float:
        net = np.float64(self.sums[weight, NET])
        absolute = np.float64(self.sums[weight, ABSOLUTE])
        self.sums[weight, NET] = net + change
        self.sums[weight, ABSOLUTE] = absolute + abs(change)
        return change * abs(net) / absolute if absolute else change
