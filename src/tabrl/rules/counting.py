"""Credit by counting alone. The values come later, from planning on the counts (Sutton and Barto, 6.3)."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.codes import NONE
from ..jit.parts import growing, per, variable
from .interfaces import UNLIMITED, Step
from .model import OUTCOME, Model
from .seeking import HOPEFUL, Seeking

# A pair's odd tries count as +1 and its even ones as −1 in `signed`. That is the difference between two halves of its
# sample, which shows how large the error of the whole is, however it was drawn.
COUNTED = np.dtype([*OUTCOME, ("signed", "i4")])
BLOCK = np.dtype(
    [(name, int) for name in ("start", "capacity", "size", "first_step")]
    + [(name, float) for name in ("squares", "signed")]  # of the rewards, about their outcomes' means
)
LEAST_HEADROOM = 32  # blocks that grow from nothing take under 6 places a step


class Counting(Model):
    """A pair's outcomes are a hash table in one block of the buffer, so they are quick to find and to go through.

    After `ordinary_steps`, new episodes take each pair's k-th outcome from an evenly spread sequence. That has far less
    noise, and distorts the episodes, so they are not logged.
    """

    if TYPE_CHECKING:
        policy: Seeking

    buffer = growing(COUNTED, next_state="state")
    headroom = variable(LEAST_HEADROOM, cache=True)
    blocks = per("pair", BLOCK)
    starts = per("state", int, count_of="step")
    n_outcomes = variable(0, count_of="step")
    largest_block = variable(0, count_of="step")
    ordinary_steps = variable(UNLIMITED)
    spread_evenly = variable(0)

    def update(self, step: Step) -> None:
        if self.run.steps - self.run.began == 1:
            self.starts[step.state] += 1
        outcome, block, sign = self.remember(step), self.blocks[step.pair], 2 * (self.tries[step.pair] & 1) - 1
        outcome.signed += sign
        surprise = self.surprise(step, outcome)
        if surprise:
            block.squares += surprise * surprise * outcome.count / max(1, outcome.count - 1)
            block.signed += sign * surprise
        self.policy.learn(step)

    def surprise(self, step: Step, outcome: Any) -> float:
        """How much more the step was worth than the mean of those with the same outcome."""
        return step.reward - outcome.reward

    def time(self, outcome: Any, duration: float) -> None:
        pass

    def span(self, outcome: Any) -> float:
        """What a steady reward of 1 would add up to while the outcome lasts."""
        return 1.0

    def locate(self, step: Step) -> int:
        block = self.blocks[step.pair]
        if block.capacity:
            at = self.probe(block.start, block.capacity, step.next_state)
            if self.buffer[at].count and self.buffer[at].next_state == step.next_state:
                return at
        else:
            block.first_step = self.run.steps
        if block.size == block.capacity - (block.capacity >> 3 << 1):  # full, or three quarters so from 8 places up
            self.move(step.pair)
        at = self.probe(block.start, block.capacity, step.next_state)
        self.buffer[at].next_state = step.next_state
        block.size += 1
        self.n_outcomes += 1
        return at

    def probe(self, start: int, capacity: int, next_state: int) -> int:
        """The next state's place in a block, or an empty one. In a full block that lacks it, any."""
        slot, at = ((next_state * 0x9E3779B1) & 0xFFFFFFFF) * capacity >> 32, start
        for k in range(capacity):
            at = start + ((slot + k) & (capacity - 1))
            if self.buffer[at].next_state == next_state or self.buffer[at].count == 0:
                break
        return at

    def move(self, pair: int) -> None:
        """To a new block of twice the size."""
        block = self.blocks[pair]
        start, capacity = self.buffered, max(1, 2 * block.capacity)
        for at in range(start, start + capacity):
            empty = self.buffer[at]
            empty.reward, empty.discount, empty.count, empty.next_state, empty.signed = 0.0, 0.0, 0, 0, 0
            self.clear_time(empty)
        for at in range(block.start, block.start + block.capacity):
            if self.buffer[at].count:
                self.buffer[self.probe(start, capacity, self.buffer[at].next_state)] = self.buffer[at]
        block.start, block.capacity, self.buffered = start, capacity, start + capacity
        self.largest_block = max(self.largest_block, capacity)
        self.refresh()

    def clear_time(self, outcome: Any) -> None:
        pass

    def refresh(self) -> None:
        self.headroom = 4 * self.largest_block + LEAST_HEADROOM

    def space(self) -> int:
        return 2 * (len(self.buffer) - self.buffered) // self.headroom

    def begin_episode(self) -> None:
        self.spread_evenly = self.run.steps >= self.ordinary_steps

    def is_ordinary(self) -> bool:
        return self.spread_evenly == 0

    def draw_rank(self, pair: int) -> int:
        return self.tries[pair] + 1 if self.spread_evenly else 0


class TimedCounting(Counting):
    """For steps that may take time. An outcome's duration, and so its discount, is then one more source of noise."""

    buffer = growing(np.dtype([*COUNTED.descr, ("duration", float)]), next_state="state")

    time = Model.time

    def clear_time(self, outcome: Any) -> None:
        outcome.duration = 0.0

    def surprise(self, step: Step, outcome: Any) -> float:
        later = 0.0 if step.next_state == NONE else self.policy.v[step.next_state, HOPEFUL]
        cost_of_time = self.policy.centre * (self.span(step) - self.span(outcome))
        return step.reward - outcome.reward - cost_of_time + (step.discount - outcome.discount) * later

    def span(self, outcome: Any) -> float:
        return (1 - outcome.discount) / (1 - self.run.gamma) if self.run.gamma < 1 else outcome.duration
