"""Eligibility traces:   z ← γ λ c z;   z ← z + α x;   w ← w + δ z.   The traces hold the step size α.

docs/sarsa-lambda.md has this rule as the textbook writes it, in fifteen lines that touch every weight on every step.
Read those first. Here it is lazy and exact (Wiering and Schmidhuber, "Fast Online Q(λ)", 1998):

    the true trace              = trace * decay
    a weight's pending update   = trace * (delta_sum - delta_sum_at_mark)

A step then changes two running numbers and the weights of its active features, however many others there are.
"""

import numpy as np

from ..jit.parts import per, required, setting, variable
from .interfaces import Step
from .n_step import MultiStep

MAX_DECAY_RATIO = 1e4  # how far the size of `decay` may stray from 1; this costs 4 of a double's 16 digits
NEGLIGIBLE = 1e-18  # a smaller trace cannot change a value of the same order as the error
ACCUMULATING = {"keep": True, "dutch": False, "true_online": False}


class Traces(MultiStep):
    defers_updates = True
    lam = setting(float)
    # `add_to_trace` is z ← keep z + α (1 − dutch zᵀx) x: (1, 0) accumulates, (0, 0) replaces and (1, 1) is dutch.
    keep = setting(float)
    dutch = setting(float)
    true_online = setting(int)

    decay = variable(1.0)
    delta_sum = variable(0.0)  # Σ δ × decay, since the last `rebase`
    last_discount = variable("gamma")  # of the step that led here, which is the one that decays the traces
    last_next_value = variable(0.0)
    peak = variable(0.0)  # the highest and lowest values read, which show a blow-up that has partly died down
    trough = variable(0.0)
    trace = per("weight")
    delta_sum_at_mark = per("weight")
    live = per("weight and spare", np.int32, position="weight")  # those whose trace is not 0; there is a spare place
    n_live = variable(0, count_of="weight")
    owner = per("weight", np.int32, position="state")  # the state in which each last got a trace

    @required
    def apply(self, weight: int, change: float) -> None:
        pass

    def pending_update(self, weight: int) -> float:
        return self.trace[weight] * (self.delta_sum - self.delta_sum_at_mark[weight])

    def update(self, step: Step) -> None:
        entry = self.target.entry(step)
        next_value = self.target.next_value(step)
        error = self.target.td_error(step, next_value)  # δ: `Target.td_error`, in interfaces.py
        alpha = self.step_size(step.state, entry)
        self.objective.learn(alpha, error)
        self.decay *= self.last_discount * self.lam * step.trace_coefficient
        if not 1 / MAX_DECAY_RATIO < abs(self.decay) < MAX_DECAY_RATIO:
            self.rebase()
        # True online (Sutton and Barto, 12.5): Q − Q_old, the change in this entry since it was a target.
        q_change = self.values.value(entry) - self.last_next_value if self.true_online and self.n_live else 0.0
        self.add_gradient(step, entry, alpha, q_change)
        self.delta_sum += (error + q_change) * self.decay
        self.last_discount = step.discount
        self.last_next_value = next_value
        self.peak = next_value if next_value > self.peak else self.peak
        self.trough = next_value if next_value < self.trough else self.trough

    def add_gradient(self, step: Step, entry: int, alpha: float, q_change: float) -> None:
        self.add_to_trace(step.state, entry, alpha, q_change)

    def add_to_trace(self, state: int, entry: int, alpha: float, q_change: float) -> None:
        """Add the entry's active features to the traces, after applying their weights' pending updates."""
        n_active = self.values.n_active(entry)
        overlap = 0.0  # zᵀx
        for k in range(n_active):
            weight, x = self.values.active(entry, k)
            overlap += self.trace[weight] * x
        for k in range(n_active):
            weight, x = self.values.active(entry, k)
            self.apply(weight, self.pending_update(weight) - alpha * q_change * x)
            old = self.trace[weight]
            shrink = self.dutch * alpha * x
            new = (self.keep - shrink * x) * old + alpha * x / self.decay
            if n_active > 1:
                new -= shrink * (overlap - old * x)
            self.live[self.n_live] = weight
            self.owner[weight] = state
            self.n_live += old == 0
            self.values.on_trace_added(state, old == 0)
            self.trace[weight] = new if abs(new) > 1e-200 else 1e-200  # 0 would mean that it is not live
            self.delta_sum_at_mark[weight] = self.delta_sum

    def rebase(self) -> None:
        """Apply the pending updates, fold `decay` into the traces, and drop the negligible ones."""
        kept = 0
        for k in range(self.n_live):
            weight = self.live[k]
            self.apply(weight, self.pending_update(weight))
            trace = self.trace[weight] * self.decay
            if abs(trace) > NEGLIGIBLE:
                self.trace[weight] = trace
                self.delta_sum_at_mark[weight] = 0.0
                self.live[kept] = weight
                kept += 1
            else:
                self.trace[weight] = 0.0
                self.values.on_trace_dropped(self.owner[weight])
        self.n_live = kept
        self.decay = 1.0
        self.delta_sum = 0.0

    def refresh(self) -> None:
        for k in range(self.n_live):
            self.values.on_trace_added(self.owner[self.live[k]], True)


class BackwardView(Traces):
    """Changes take effect at once (Sutton and Barto, 12.2)."""

    def with_pending_update(self, weight: int, stored: float) -> float:
        return stored + self.pending_update(weight)

    def apply(self, weight: int, change: float) -> None:
        self.values.weights[weight] += change

    def flush(self) -> None:
        self.decay = 0.0
        self.rebase()

    store_pending_updates = flush


class OfflineView(Traces):
    """Changes are summed, and applied when the episode ends (Silver, lecture 4)."""

    change = per("weight")
    changed_in = per("weight", int, count_of="step")  # the last episode that changed each weight, counting from 1
    changed = per("weight", np.int32, position="weight")
    n_changed = variable(0, count_of="weight")

    def apply(self, weight: int, change: float) -> None:
        self.change[weight] += change
        if self.changed_in[weight] <= self.run.episodes:
            self.changed_in[weight] = self.run.episodes + 1
            self.changed[self.n_changed] = weight
            self.n_changed += 1

    def flush(self) -> None:
        self.decay = 0.0
        self.rebase()
        for k in range(self.n_changed):
            weight = self.changed[k]
            self.values.add_to_weight(self.owner[weight], weight, self.change[weight])
            self.change[weight] = 0.0
        self.n_changed = 0
