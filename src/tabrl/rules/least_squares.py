"""LSTD(λ) (Sutton and Barto, 9.8; Boyan, 2002):   z ← ρ (γ λ z + x);   A ← A + z (x − γ x′)ᵀ;   b ← b + R z.

The weights solve A w = b. Python solves for them when they are read, so a step costs only its nonzero products.
"""

import numpy as np

from ..jit.parts import per, setting, variable
from .interfaces import Step, ValueUpdater
from .traces import NEGLIGIBLE


class LeastSquares(ValueUpdater):
    lam = setting(float)
    a_transposed = per("weight", width="n_weights")
    b = per("weight")
    trace = per("weight")
    live = per("weight and spare", np.int32, position="weight")  # those whose trace is not 0
    n_live = variable(0, count_of="weight")

    def update(self, step: Step) -> None:
        self.values.count_visit(step.state)
        for k in range(self.values.n_active(step.state)):
            weight, x = self.values.active(step.state, k)
            self.live[self.n_live] = weight
            self.n_live += self.trace[weight] == 0
            self.trace[weight] = self.trace[weight] + x or 1e-200  # 0 would mean that it is not live
        self.add_outer_product(step.state, step.ratio)
        if not step.terminated:
            self.add_outer_product(step.next_state, -step.ratio * step.discount)
        for k in range(self.n_live):
            self.b[self.live[k]] += step.ratio * step.reward * self.trace[self.live[k]]
        self.decay(step.ratio * step.discount * self.lam)

    def add_outer_product(self, state: int, size: float) -> None:
        """A ← A + size z xᵀ, for the state's features x."""
        for k in range(self.values.n_active(state)):
            weight, x = self.values.active(state, k)
            for j in range(self.n_live):
                self.a_transposed[weight, self.live[j]] += size * x * self.trace[self.live[j]]

    def decay(self, factor: float) -> None:
        kept = 0
        for k in range(self.n_live):
            weight = self.live[k]
            trace = self.trace[weight] * factor
            self.trace[weight] = trace if abs(trace) > NEGLIGIBLE else 0.0
            self.live[kept] = weight
            kept += abs(trace) > NEGLIGIBLE
        self.n_live = kept

    def flush(self) -> None:
        self.decay(0.0)
