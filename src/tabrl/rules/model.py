"""The learned model: how often each pair has led to each next state, and what that paid (Sutton and Barto, 8.2)."""

from typing import Any

from ..jit.parts import per, required
from .interfaces import Learner, Step

OUTCOME = [("reward", float), ("discount", float), ("count", int), ("next_state", "i4")]


class LearnedModel(Learner):
    """The buffer holds an `OUTCOME` for each pair and next state seen. A subclass says where, to suit its reading."""

    visits = per("pair", int, count_of="step")

    @required
    def locate(self, step: Step) -> int:
        """Where the step's outcome is in the buffer. A new one has its `next_state`, and zeros for the rest."""
        raise NotImplementedError

    def count_outcome(self, step: Step) -> Any:
        """Add the step to its outcome's count and running means, and give that outcome."""
        outcome = self.buffer[self.locate(step)]
        outcome.count += 1
        if step.reward != outcome.reward:  # these tests save a division on most steps
            outcome.reward += (step.reward - outcome.reward) / outcome.count
        if step.discount != outcome.discount:
            outcome.discount += (step.discount - outcome.discount) / outcome.count
        self.average_duration(outcome, step.duration)
        self.visits[step.pair] += 1
        return outcome

    def average_duration(self, outcome: Any, duration: float) -> None:
        if duration != outcome.duration:
            outcome.duration += (duration - outcome.duration) / outcome.count
