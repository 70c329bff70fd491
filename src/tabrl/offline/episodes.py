"""Some or all of a log's episodes, with the sums along them that every estimator needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.codes import TERMINATED
from ..core.errors import TabrlError
from ..core.layout import Layout
from ..logs.log import Behavior, Log

Floats = NDArray[np.float64]
LARGEST_REWARD = 1e100  # variances of returns stay finite


@dataclass(frozen=True)
class Episodes:
    """One entry per step. The layout stays the whole log's, so a pair may have no steps here."""

    layout: Layout
    gamma: float
    pair: NDArray[np.int32]
    next_row: NDArray[np.int32]
    reward: Floats
    end: NDArray[np.uint8]
    chance: Floats  # the logging policy's probability of the action taken

    @classmethod
    def of(cls, log: Log, behavior: Behavior, gamma: float) -> "Episodes":
        if (largest := max(log.reward.max(), -log.reward.min())) > LARGEST_REWARD:
            raise TabrlError(
                f"A reward of size {largest:g} is past the limit of {LARGEST_REWARD:g}. Rescale the rewards."
            )
        return cls(log.layout, gamma, log.pair, log.next_row, log.reward, log.end, behavior.per_step)

    def __len__(self) -> int:
        return len(self.starts)

    def halves(self, seed: int) -> NDArray[np.bool_]:
        """For each step, whether its episode falls in the first of two random halves, which is the smaller."""
        first = np.zeros(len(self), bool)
        first[: len(self) // 2] = True
        return np.repeat(np.random.default_rng(seed).permutation(first), self.lengths)

    def only(self, steps: NDArray[np.bool_]) -> "Episodes":
        chosen = np.flatnonzero(steps)
        columns: list[Any] = [self.pair, self.next_row, self.reward, self.end, self.chance]
        return Episodes(self.layout, self.gamma, *(column[chosen] for column in columns))

    @cached_property
    def lasts(self) -> NDArray[np.int64]:
        return np.flatnonzero(self.end)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.lasts, prepend=-1)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return self.lasts - self.lengths + 1

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max(initial=0))

    @cached_property
    def time(self) -> NDArray[np.int32]:
        """How many steps of its episode came before each step."""
        return np.arange(len(self.pair), dtype=np.int32) - np.repeat(self.starts.astype(np.int32), self.lengths)

    @cached_property
    def state(self) -> NDArray[np.int32]:
        return self.layout.state[self.pair]

    @cached_property
    def alive(self) -> NDArray[np.bool_]:
        """Whether there is a value beyond each step."""
        return self.end != TERMINATED

    @cached_property
    def cut(self) -> NDArray[np.bool_]:
        """Whether each episode was cut short."""
        return self.alive[self.lasts]

    @cached_property
    def discounts(self) -> Floats:
        """γ to the power of each time."""
        return np.power(self.gamma, np.arange(self.longest), dtype=np.float64)

    @cached_property
    def returns(self) -> Floats:
        return self.total(self.discounts[self.time] * self.reward)

    def total(self, per_step: Floats) -> Floats:
        """The sum over each episode."""
        return np.add.reduceat(per_step, self.starts)

    def running_sum(self, per_step: NDArray[Any]) -> NDArray[Any]:
        """The sum over each step and those before it in its episode."""
        sums = np.cumsum(per_step)
        sums -= np.repeat(np.append(0, sums[self.lasts[:-1]]), self.lengths)
        return sums

    def mean_to_go(self) -> float:
        """The mean of `returns_to_go`: a reward counts towards its own step and each one before it."""
        return float(np.bincount(self.time, self.reward) @ np.cumsum(self.discounts)) / len(self.pair)

    def returns_to_go(self) -> Floats:
        """Each pass doubles how far ahead the sums reach."""
        sums, span = self.reward.copy(), 1
        while span < self.longest:
            sums[:-span] += np.where(self.time[span:] >= span, self.gamma**span * sums[span:], 0)
            span *= 2
        return sums

    def before(self, per_step: NDArray[Any], at_start: float) -> NDArray[Any]:
        """The entry of the step before each step."""
        shifted = np.roll(per_step, 1)
        shifted[self.starts] = at_start
        return shifted
