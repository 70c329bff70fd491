"""The learned model: how often each pair has led to each next state, and what that paid (Sutton and Barto, 8.2)."""

from typing import Any

from ..jit.parts import per, required
from .interfaces import Credit, Step

OUTCOME = [("reward", float), ("discount", float), ("count", int), ("next_state", "i4")]


class Model(Credit):
    """The buffer holds an `OUTCOME` for each pair and next state seen. A subclass says where, to suit its reading."""

    tries = per("pair", int, count_of="step")

    @required
    def locate(self, step: Step) -> int:
        """Where the step's outcome is in the buffer. A new one has its `next_state`, and zeros for the rest."""
        raise NotImplementedError

    def remember(self, step: Step) -> Any:
        """Count the step, and give its outcome."""
        outcome = self.buffer[self.locate(step)]
        outcome.count += 1
        if step.reward != outcome.reward:  # these tests save a division on most steps
            outcome.reward += (step.reward - outcome.reward) / outcome.count
        if step.discount != outcome.discount:
            outcome.discount += (step.discount - outcome.discount) / outcome.count
        self.time(outcome, step.duration)
        self.tries[step.pair] += 1
        return outcome

    def time(self, outcome: Any, duration: float) -> None:
        if duration != outcome.duration:
            outcome.duration += (duration - outcome.duration) / outcome.count
