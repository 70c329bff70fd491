"""Credit by eligibility traces:   z ← γ λ c z;   mark x;   table ← table + δ z.

That rule touches every entry on every step. Here it is lazy and exact (Wiering and Schmidhuber, "Fast Online Q(λ)",
1998). The true trace is `trace * decay`, and an entry is owed `trace * (errors - paid)`, so a step changes two running
numbers and one entry, whatever the size of the table.
"""

from ..jit.parts import Counts, Floats, Positions, per
from .run import Run, Step

DRIFT = 1e4  # how far `decay` may stray from 1; this costs 4 of a double's 16 digits
NEGLIGIBLE = 1e-18  # a smaller trace cannot change a value of the same order as the error


class Traces(Run):
    lam: float
    # A mark is z ← (keep − keep_per_alpha α) z + α: (1, 0) accumulates, (0, 0) replaces and (1, 1) is dutch.
    keep: float
    keep_per_alpha: float
    true_online: int

    decay: float = 1.0
    errors: float
    last_beyond: float
    peak: float  # the highest and lowest values read, which show a blow-up that has partly died down
    trough: float
    trace: Floats = per("entry")
    paid: Floats = per("entry")
    live: Positions = per("entry", width=2)  # the entries whose trace is not 0, with room for `mark` to write ahead
    n_live: int
    owner: Positions = per("entry")  # the state of each entry that has been marked

    def deposit(self, entry: int, change: float) -> None:
        raise NotImplementedError

    def owed(self, entry: int) -> float:
        return self.trace[entry] * (self.errors - self.paid[entry])

    def credit(self, step: Step) -> None:
        entry, beyond = self.entry(step), self.beyond(step)
        error, alpha = self.error(step, beyond), self.step_size(step.state, entry)
        self.track_gain(alpha, error)
        self.decay *= self.gamma * self.lam * step.link
        if not 1 / DRIFT < self.decay < DRIFT:
            self.rebase()
        # True online (Sutton and Barto, 12.5): allow for how far this entry has moved since it was a target.
        moved = self.value(entry) - self.last_beyond if self.true_online and self.n_live else 0.0
        self.deposit(entry, self.owed(entry) - alpha * moved)
        self.mark(step.state, entry, alpha)
        self.errors += (error + moved) * self.decay
        self.last_beyond = beyond
        self.peak, self.trough = (
            beyond if beyond > self.peak else self.peak,
            beyond if beyond < self.trough else self.trough,
        )

    def mark(self, state: int, entry: int, alpha: float) -> None:
        old = self.trace[entry]
        self.live[self.n_live], self.owner[entry] = entry, state
        self.n_live += old == 0
        self.marked(state, old == 0)
        new = (self.keep - self.keep_per_alpha * alpha) * old + alpha / self.decay
        self.trace[entry], self.paid[entry] = new if new > 1e-200 else 1e-200, self.errors

    def rebase(self) -> None:
        """Pay what is owed, fold `decay` into the traces, and drop the negligible ones."""
        kept = 0
        for k in range(self.n_live):
            entry = self.live[k]
            self.deposit(entry, self.owed(entry))
            trace = self.trace[entry] * self.decay
            if trace > NEGLIGIBLE:
                self.trace[entry], self.paid[entry], self.live[kept] = trace, 0.0, entry
                kept += 1
            else:
                self.trace[entry] = 0.0
                self.dropped(self.owner[entry])
        self.n_live, self.decay, self.errors = kept, 1.0, 0.0


class BackwardView(Traces):
    """Changes take effect at once (Sutton and Barto, 12.2)."""

    def value(self, entry: int) -> float:
        return self.table[entry] + self.owed(entry)

    def deposit(self, entry: int, change: float) -> None:
        self.table[entry] += change

    def settle(self) -> None:
        self.decay = 0.0
        self.rebase()


class OfflineView(Traces):
    """Changes are summed, and applied when the episode ends (Silver, lecture 4)."""

    change: Floats = per("entry")
    changed_in: Counts = per("entry")  # the last episode that changed each entry, counting from 1
    changed: Positions = per("entry")
    n_changed: int

    def deposit(self, entry: int, change: float) -> None:
        self.change[entry] += change
        if self.changed_in[entry] <= self.episodes:
            self.changed_in[entry], self.changed[self.n_changed] = self.episodes + 1, entry
            self.n_changed += 1

    def settle(self) -> None:
        self.decay = 0.0
        self.rebase()
        for k in range(self.n_changed):
            entry = self.changed[k]
            self.assign(self.owner[entry], entry, self.table[entry] + self.change[entry])
            self.change[entry] = 0.0
        self.n_changed = 0
