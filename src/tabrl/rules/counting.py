"""The default learner's half of the loop: it counts transitions. Planning on the counts gives the values later.

That is certainty equivalence (Sutton and Barto, 6.3). `planning/` does the planning.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.codes import NONE
from ..jit.parts import growing, per, variable
from .count_based import OPTIMISTIC
from .exploring_starts import ExploringStarts
from .interfaces import UNLIMITED, Step
from .model import OUTCOME, LearnedModel

# A pair's odd visits count as +1 and its even ones as −1 in `split_half`. That is the difference between two halves
# of its sample, which shows how large the error of the whole is, however it was drawn.
COUNTED = np.dtype([*OUTCOME, ("split_half", "i4")])
BLOCK = np.dtype(
    [(name, int) for name in ("start", "capacity", "size", "first_step")]
    + [(name, float) for name in ("squares", "split_half", "extreme")]  # of the rewards' residuals
)
MIN_HEADROOM_BITS = 5  # blocks that grow from nothing take under 6 places a step


class Counting(LearnedModel):
    """A pair's outcomes are a hash table in one block of the buffer, so they are quick to find and to go through.

    Episodes that begin after `logged_steps` are not logged. They use randomised quasi-Monte Carlo, which has far less
    noise: a pair's k-th outcome comes from the k-th point of its own randomly shifted Weyl sequence. Hidden state would
    carry one pair's point over to the next pair, and so bias that. Such dynamics keep their independent draws.
    """

    if TYPE_CHECKING:
        policy: ExploringStarts

    buffer = growing(COUNTED, next_state="state")
    headroom = variable(2**MIN_HEADROOM_BITS, cache=True)
    headroom_bits = variable(MIN_HEADROOM_BITS, cache=True)
    blocks = per("pair", BLOCK)
    starts = per("state", int, count_of="step")
    n_outcomes = variable(0, count_of="step")
    largest_block = variable(0, count_of="step")
    logged_steps = variable(UNLIMITED)
    has_stopped_logging = variable(0)

    def update(self, step: Step) -> None:
        if self.run.episode_length() == 1 and not self.policy.is_restored:
            self.starts[step.state] += 1
        outcome = self.count_outcome(step)
        sign = 2 * (self.visits[step.pair] & 1) - 1
        outcome.split_half += sign
        residual = self.residual(step, outcome)
        if residual:
            block = self.blocks[step.pair]
            block.squares += residual * residual * outcome.count / max(1, outcome.count - 1)
            block.split_half += sign * residual
            if abs(residual) > abs(block.extreme):
                block.extreme = residual
        self.policy.after_step(step)

    def residual(self, step: Step, outcome: Any) -> float:
        """How much more the step was worth than the mean of those with the same outcome."""
        return step.reward - outcome.reward

    def average_duration(self, outcome: Any, duration: float) -> None:
        pass

    def clear_duration(self, outcome: Any) -> None:
        pass

    def discounted_duration(self, outcome: Any) -> float:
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
            self.double_block(step.pair)
        at = self.probe(block.start, block.capacity, step.next_state)
        self.buffer[at].next_state = step.next_state
        block.size += 1
        self.n_outcomes += 1
        return at

    def probe(self, start: int, capacity: int, next_state: int) -> int:
        """Linear probing: the next state's place in a block, or an empty one. In a full block that lacks it, any."""
        bucket = ((next_state * 0x9E3779B1) & 0xFFFFFFFF) * capacity >> 32
        at = start
        for k in range(capacity):
            at = start + ((bucket + k) & (capacity - 1))
            if self.buffer[at].next_state == next_state or self.buffer[at].count == 0:
                break
        return at

    def double_block(self, pair: int) -> None:
        """Move the pair's outcomes to a new block of twice the size."""
        block = self.blocks[pair]
        start = self.buffered
        capacity = max(1, 2 * block.capacity)
        for at in range(start, start + capacity):
            empty = self.buffer[at]
            empty.reward = empty.discount = 0.0
            empty.count = empty.next_state = empty.split_half = 0
            self.clear_duration(empty)
        for at in range(block.start, block.start + block.capacity):
            if self.buffer[at].count:
                self.buffer[self.probe(start, capacity, self.buffer[at].next_state)] = self.buffer[at]
        block.start = start
        block.capacity = capacity
        self.buffered = start + capacity
        self.largest_block = max(self.largest_block, capacity)
        self.refresh()

    def refresh(self) -> None:
        while self.headroom < 4 * self.largest_block + 2**MIN_HEADROOM_BITS:
            self.headroom *= 2
            self.headroom_bits += 1

    def steps_until_full(self) -> int:
        """Exploring starts ask at every step, where a division would take a fifth of the time."""
        return 2 * (len(self.buffer) - self.buffered) >> self.headroom_bits

    def should_truncate(self, state: int) -> bool:
        return self.policy.should_truncate(state)

    def between_episodes(self) -> None:
        self.has_stopped_logging = self.run.steps >= self.logged_steps

    def begin_episode(self) -> int:
        return self.policy.begin_episode()

    def is_logging(self) -> bool:
        return self.has_stopped_logging == 0

    def qmc_index(self, pair: int) -> int:
        return self.visits[pair] + 1 if self.has_stopped_logging and self.dynamics.is_restorable() else 0


class SemiMarkovCounting(Counting):
    """For steps that may take time. An outcome's duration, and so its discount, is then one more source of noise."""

    buffer = growing(np.dtype([*COUNTED.descr, ("duration", float)]), next_state="state")

    average_duration = LearnedModel.average_duration

    def clear_duration(self, outcome: Any) -> None:
        outcome.duration = 0.0

    def residual(self, step: Step, outcome: Any) -> float:
        if step.duration == outcome.duration and step.discount == outcome.discount:  # as in a game
            return step.reward - outcome.reward
        next_value = 0.0 if step.next_state == NONE else self.policy.v[step.next_state, OPTIMISTIC]
        extra_time = self.discounted_duration(step) - self.discounted_duration(outcome)
        cost_of_time = self.policy.reward_rate * extra_time
        return step.reward - outcome.reward - cost_of_time + (step.discount - outcome.discount) * next_value

    def discounted_duration(self, outcome: Any) -> float:
        return (1 - outcome.discount) / (1 - self.run.gamma) if self.run.gamma < 1 else outcome.duration
