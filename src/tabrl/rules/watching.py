"""Parts that learn nothing: they watch a policy act."""

import numpy as np

from ..core.codes import GOES_ON, NONE, TERMINATED, TRUNCATED
from ..jit.parts import growing, variable
from .interfaces import Credit, Step


class Recording(Credit):
    """Keeps every step."""

    buffer = growing([("reward", float), ("pair", np.int32), ("next_state", np.int32), ("end", int)])

    def space(self) -> int:
        return len(self.buffer) - self.buffered

    def update(self, step: Step) -> None:
        kept = self.buffer[self.buffered]
        kept.pair, kept.reward, kept.next_state, kept.end = step.pair, step.reward, step.next_state, GOES_ON
        self.buffered += 1

    def flush(self) -> None:
        last = self.buffer[self.buffered - 1]
        last.end = TRUNCATED
        if self.run.state == NONE:
            last.end, last.next_state = TERMINATED, self.world.final_state()


class Discounting(Credit):
    """Puts each episode's discounted return in the episode log, in place of its plain sum."""

    discounted = variable(0.0)
    discount = variable(1.0)

    def update(self, step: Step) -> None:
        self.discounted += self.discount * step.reward
        self.discount = self.discount * step.discount if abs(self.discount) > 1e-200 else 0.0  # denormals are slow

    def flush(self) -> None:
        self.run.total, self.discounted, self.discount = self.discounted, 0.0, 1.0
