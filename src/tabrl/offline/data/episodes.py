"""Some or all of a log's episodes, with the sums along them that every estimator needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.codes import TERMINATED, Floats
from ...core.errors import TabrlError
from ...core.layout import Layout
from ...logs.categorical import Positions, distinct
from ...logs.log import Behavior, Log

LARGEST_REWARD = 1e100  # variances of returns stay finite
_PER_STEP = ("pair", "next_row", "reward", "end", "chance", "unit", "stretch")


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
    unit: Positions | None = None  # of episodes that were assigned together
    stretch: Positions | None = None  # of time, if the logging policy drifted
    uneven: bool = False  # whether a pair's steps stand for its state only once they are weighted by 1 / chance
    within_states: bool = False  # whether, in a trial, only rows of one state may be compared

    @classmethod
    def of(cls, log: Log, behavior: Behavior, gamma: float) -> Episodes:
        if (largest := max(log.reward.max(), -log.reward.min())) > LARGEST_REWARD:
            raise TabrlError(
                f"A reward of size {largest:g} is past the limit of {LARGEST_REWARD:g}. Rescale the rewards."
            )
        steps = log.pair, log.next_row, log.reward, log.end
        return cls(log.layout, gamma, *steps, behavior.per_step, log.unit, uneven=not behavior.tabular)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.end))

    def halves(self, seed: int) -> NDArray[np.bool_]:
        """For each step, whether its unit falls in the first of two random halves, which is the smaller."""
        first = np.zeros(len(self) if self.units is None else self.units.max() + 1, bool)
        first[: len(first) // 2] = True
        first = np.random.default_rng(seed).permutation(first)
        return np.repeat(first if self.units is None else first[self.units], self.lengths)

    def only(self, steps: NDArray[np.bool_]) -> Episodes:
        chosen = np.flatnonzero(steps)
        columns = {name: column[chosen] for name in _PER_STEP if (column := getattr(self, name)) is not None}
        return replace(self, **columns)

    def on_all_pairs(self) -> tuple[Episodes, NDArray[np.int64]]:
        """The same steps where every state that is acted in has every action, and where each pair went."""
        layout = self.layout
        width = len(self.layout.actions)
        acted = np.flatnonzero(layout.counts)
        whole = Layout.of_pairs(
            layout.states, layout.actions, np.repeat(acted, width), np.tile(np.arange(width), len(acted))
        )
        places = whole.indptr[layout.state] + layout.action
        return replace(self, layout=whole, pair=places[self.pair].astype(np.int32)), places

    @cached_property
    def units(self) -> Positions | None:
        """Each episode's unit, numbered from 0."""
        return None if self.unit is None else distinct(self.unit[self.starts])[1]

    @cached_property
    def visits(self) -> NDArray[np.int32]:
        return np.bincount(self.pair, minlength=self.layout.n_pairs).astype(np.int32)

    @cached_property
    def one_step(self) -> bool:
        """Whether every episode is a single decision."""
        return bool((self.end == TERMINATED).all())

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
        if self.one_step:
            return self.reward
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
        sums = self.reward.copy()
        span = 1
        while span < self.longest:
            sums[:-span] += np.where(self.time[span:] >= span, self.gamma**span * sums[span:], 0)
            span *= 2
        return sums

    def before(self, per_step: NDArray[Any], at_start: float) -> NDArray[Any]:
        """The entry of the step before each step."""
        shifted = np.roll(per_step, 1)
        shifted[self.starts] = at_start
        return shifted
