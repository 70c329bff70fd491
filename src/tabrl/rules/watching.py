"""Parts that learn nothing: they watch a policy act."""

import numpy as np

from ..core.codes import GOES_ON, NONE, TERMINATED, TRUNCATED
from ..jit.parts import growing, setting, variable
from .interfaces import UNLIMITED, Credit, Step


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
    """Keeps each episode's discounted return, and the time that it took."""

    buffer = growing([("total", float), ("time", float)])
    floor = setting(float)  # an episode is cut once its discount is smaller
    side = setting(float)  # in a game, whose return it is: 1 or -1 for the first or second player, 0 for who starts
    reseeds = setting(int)  # whether an episode's random numbers depend on its number alone
    discounted = variable(0.0)
    discount = variable(1.0)
    time = variable(0.0)

    def space(self) -> int:
        return min(len(self.buffer) - self.buffered, 2) // 2 * UNLIMITED

    def update(self, step: Step) -> None:
        if self.side and self.run.steps - self.run.began == 1:
            self.discount = self.side * self.world.side()
        self.discounted += self.discount * step.reward
        self.discount = self.discount * step.discount if abs(self.discount) > 1e-200 else 0.0  # denormals are slow
        self.time += step.duration

    def is_spent(self) -> bool:
        return abs(self.discount) < self.floor

    def flush(self) -> None:
        kept = self.buffer[self.buffered]
        kept.total, kept.time, self.buffered = self.discounted, self.time, self.buffered + 1
        self.discounted, self.discount, self.time = 0.0, 1.0, 0.0

    def begin_episode(self) -> None:
        if self.reseeds:
            self.run.world_stream = self.run.learning_bits()
            self.world.reseed()
