"""Parts that learn nothing: they watch a policy act."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ..core.codes import GOES_ON, NONE, TERMINATED, TRUNCATED
from .run import Run, Step

NOTE = np.dtype([("reward", np.float64), ("pair", np.int32), ("next_state", np.int32), ("end", np.int64)])


class Recording(Run):
    """Keeps every step."""

    notes: Annotated[NDArray[Any], NOTE]

    def room(self) -> int:
        return len(self.notes) - self.noted

    def credit(self, step: Step) -> None:
        note = self.notes[self.noted]
        note.pair, note.reward, note.next_state, note.end = step.pair, step.reward, step.next_state, GOES_ON
        self.noted += 1

    def settle(self) -> None:
        note = self.notes[self.noted - 1]
        note.end = TRUNCATED
        if self.state == NONE:
            note.end, note.next_state = TERMINATED, self.final_state()


class Discounting(Run):
    """Puts each episode's discounted return in the journal, in place of its plain sum."""

    discounted: float
    discount: float = 1.0

    def credit(self, step: Step) -> None:
        self.discounted += self.discount * step.reward
        self.discount = self.discount * self.gamma if self.discount > 1e-200 else 0.0  # denormals are slow

    def settle(self) -> None:
        self.total, self.discounted, self.discount = self.discounted, 0.0, 1.0
