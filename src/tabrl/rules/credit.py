"""Credit by returns: one step, n steps, or the λ-return at the episode's end.

Every return comes from one recursion on errors: (G_t − x_t) = δ_t + γ λ c_{t+1} (G_{t+1} − x_{t+1}).
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from .run import Run, Step

NOTE = np.dtype(
    [(name, np.float64) for name in ("reward", "ratio", "link", "goal")]
    + [(name, np.int32) for name in ("state", "pair", "next_state", "next_pair")]
)


class OneStep(Run):
    def link(self, state: int, pair: int, ratio: float) -> float:
        return 0.0

    def credit(self, step: Step) -> None:
        self.nudge(step.state, self.entry(step), self.error(step, self.beyond(step)))


class Remembering(Run):
    notes: Annotated[NDArray[Any], NOTE]

    def room(self) -> int:
        return len(self.notes) - self.noted - 1  # closing an episode may add one more

    def credit(self, step: Step) -> None:
        self.note(step)

    def note(self, step: Step) -> None:
        note = self.notes[self.noted]
        note.state, note.pair, note.reward, note.next_state, note.next_pair, note.ratio, note.link = step
        self.noted += 1


class NSteps(Remembering):
    """Each entry is updated n steps late, on the table as it is by then (Sutton and Barto, 7.1)."""

    n: int
    oldest: int

    def credit(self, step: Step) -> None:
        self.note(step)
        if self.noted - self.oldest == self.n:
            self.update_oldest()
            if self.oldest >= 256 + self.n:  # slide the window back, so that a long episode needs no more room
                self.noted -= self.oldest
                for t in range(self.noted):
                    self.notes[t] = self.notes[self.oldest + t]
                self.oldest = 0

    def settle(self) -> None:
        while self.oldest < self.noted:
            self.update_oldest()
        self.oldest = self.noted = 0

    def update_oldest(self) -> None:
        error, link = 0.0, 0.0
        for t in range(self.noted - 1, self.oldest - 1, -1):
            step = self.notes[t]
            error, link = self.error(step, self.beyond(step)) + self.gamma * link * error, step.link
        step = self.notes[self.oldest]
        self.nudge(step.state, self.entry(step), self.corrected(error))
        self.oldest += 1

    def corrected(self, error: float) -> float:
        return error


class OrdinaryNSteps(NSteps):
    """The whole n-step return is multiplied by its ratios (Silver, lecture 5)."""

    def corrected(self, error: float) -> float:
        value, weight = self.value(self.entry(self.notes[self.oldest])), 1.0
        for t in range(self.oldest, self.noted):
            weight = weight * self.notes[t].ratio if self.notes[t].ratio else 0.0
        return weight * (value + error) - value


class ForwardView(Remembering):
    """All λ-returns come from the unchanged table, and are then applied oldest first (Sutton and Barto, 12.1)."""

    lam: float

    def settle(self) -> None:
        error, link = 0.0, 0.0
        for t in range(self.noted - 1, -1, -1):
            step = self.notes[t]
            error, link = self.error(step, self.beyond(step)) + self.gamma * self.lam * link * error, step.link
            step.goal = self.value(self.entry(step)) + error
        for t in range(self.noted):
            step = self.notes[t]
            self.nudge(step.state, self.entry(step), step.goal - self.value(self.entry(step)))
        self.noted = 0
