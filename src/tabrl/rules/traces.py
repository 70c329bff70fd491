"""Credit by eligibility traces:   z ← γ λ c z;   mark x;   w ← w + δ z.

That rule touches every weight on every step. Here it is lazy and exact (Wiering and Schmidhuber, "Fast Online Q(λ)",
1998). The true trace is `trace * decay`, and a weight is owed `trace * (errors - paid)`, so a step changes two running
numbers and the active features' weights, however many others there are.
"""

import numpy as np

from ..jit.parts import per, required, setting, variable
from .credit import MultiStep
from .interfaces import Step

DRIFT = 1e4  # how far the size of `decay` may stray from 1; this costs 4 of a double's 16 digits
NEGLIGIBLE = 1e-18  # a smaller trace cannot change a value of the same order as the error


class Traces(MultiStep):
    lam = setting(float)
    # A mark is z ← keep z + α (1 − dutch zᵀx) x: (1, 0) accumulates, (0, 0) replaces and (1, 1) is dutch.
    keep = setting(float)
    dutch = setting(float)
    true_online = setting(int)

    decay = variable(1.0)
    errors = variable(0.0)
    last_discount = variable("gamma")  # of the step that led here, which is the one that decays the traces
    last_next_value = variable(0.0)
    peak = variable(0.0)  # the highest and lowest values read, which show a blow-up that has partly died down
    trough = variable(0.0)
    trace = per("weight")
    paid = per("weight")
    live = per("weight and spare", np.int32, position="weight")  # those whose trace is not 0; `mark` writes one ahead
    n_live = variable(0, count_of="weight")
    owner = per("weight", np.int32, position="state")  # the state in which each was last marked

    @required
    def deposit(self, weight: int, change: float) -> None:
        pass

    def owed(self, weight: int) -> float:
        return self.trace[weight] * (self.errors - self.paid[weight])

    def update(self, step: Step) -> None:
        entry, next_value = self.target.entry(step), self.target.next_value(step)
        error, alpha = self.target.error(step, next_value), self.step_size(step.state, entry)
        self.objective.learn(alpha, error)
        self.decay *= self.last_discount * self.lam * step.trace_coefficient
        if not 1 / DRIFT < abs(self.decay) < DRIFT:
            self.rebase()
        # True online (Sutton and Barto, 12.5): allow for how far this entry has moved since it was a target.
        moved = self.values.value(entry) - self.last_next_value if self.true_online and self.n_live else 0.0
        self.mark(step.state, entry, alpha, moved)
        self.errors += (error + moved) * self.decay
        self.last_discount, self.last_next_value = step.discount, next_value
        self.peak = next_value if next_value > self.peak else self.peak
        self.trough = next_value if next_value < self.trough else self.trough

    def mark(self, state: int, entry: int, alpha: float, moved: float) -> None:
        n_active, overlap = self.values.n_active(entry), 0.0  # zᵀx
        for k in range(n_active):
            weight, x = self.values.active(entry, k)
            overlap += self.trace[weight] * x
        for k in range(n_active):
            weight, x = self.values.active(entry, k)
            self.deposit(weight, self.owed(weight) - alpha * moved * x)
            old, shrink = self.trace[weight], self.dutch * alpha * x
            new = (self.keep - shrink * x) * old + alpha * x / self.decay
            if n_active > 1:
                new -= shrink * (overlap - old * x)
            self.live[self.n_live], self.owner[weight] = weight, state
            self.n_live += old == 0
            self.values.marked(state, old == 0)
            self.trace[weight], self.paid[weight] = new if abs(new) > 1e-200 else 1e-200, self.errors

    def rebase(self) -> None:
        """Pay what is owed, fold `decay` into the traces, and drop the negligible ones."""
        kept = 0
        for k in range(self.n_live):
            weight = self.live[k]
            self.deposit(weight, self.owed(weight))
            trace = self.trace[weight] * self.decay
            if abs(trace) > NEGLIGIBLE:
                self.trace[weight], self.paid[weight], self.live[kept] = trace, 0.0, weight
                kept += 1
            else:
                self.trace[weight] = 0.0
                self.values.dropped(self.owner[weight])
        self.n_live, self.decay, self.errors = kept, 1.0, 0.0

    def refresh(self) -> None:
        for k in range(self.n_live):
            self.values.marked(self.owner[self.live[k]], True)


class BackwardView(Traces):
    """Changes take effect at once (Sutton and Barto, 12.2)."""

    def current(self, weight: int, stored: float) -> float:
        return stored + self.owed(weight)

    def deposit(self, weight: int, change: float) -> None:
        self.values.weights[weight] += change

    def flush(self) -> None:
        self.decay = 0.0
        self.rebase()

    pay = flush


class OfflineView(Traces):
    """Changes are summed, and applied when the episode ends (Silver, lecture 4)."""

    change = per("weight")
    changed_in = per("weight", int, count_of="step")  # the last episode that changed each weight, counting from 1
    changed = per("weight", np.int32, position="weight")
    n_changed = variable(0, count_of="weight")

    def deposit(self, weight: int, change: float) -> None:
        self.change[weight] += change
        if self.changed_in[weight] <= self.run.episodes:
            self.changed_in[weight], self.changed[self.n_changed] = self.run.episodes + 1, weight
            self.n_changed += 1

    def flush(self) -> None:
        self.decay = 0.0
        self.rebase()
        for k in range(self.n_changed):
            weight = self.changed[k]
            self.values.add_to_weight(self.owner[weight], weight, self.change[weight])
            self.change[weight] = 0.0
        self.n_changed = 0
