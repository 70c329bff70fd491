"""A log's episodes as flat arrays, with the per-episode sums that the estimators need."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...core.codes import TERMINATED, TRUNCATED, Floats
from ...core.errors import TabrlError
from ...core.layout import Layout
from ...logs.categorical import Indices, factorize
from ...logs.log import Behavior, Log, impute_next_rows

MAX_REWARD = 1e100  # keeps the variances of returns finite
MAX_CELLS = 10**6  # the size limit of a dense table of states and actions
_PER_STEP = (
    "pair",
    "next_row",
    "reward",
    "end",
    "propensity",
    "unit",
    "period",
    "censoring_weight",
    "augmentation",
    "logged_propensity",
)


@dataclass(frozen=True)
class LoggedEpisodes:
    """Some or all of a log's episodes, with one array entry per step.

    The layout is always that of the whole log, so a pair may have no steps here.
    """

    layout: Layout
    gamma: float
    pair: NDArray[np.int32]
    next_row: NDArray[np.int32]  # -1 where the log does not show it
    reward: Floats
    end: NDArray[np.uint8]
    propensity: Floats  # the logging policy's probability of the action taken
    unit: Indices | None = None  # the cluster of episodes that were assigned together
    period: Indices | None = None  # the period of time, if the logging policy drifted
    needs_reweighting: bool = False  # whether a pair's steps represent its state only when weighted by 1 / propensity
    stratified: bool = False  # whether a trial's actions are compared only within states
    logged_propensity: Floats | None = None  # if `propensity` holds the inverses of adaptive weights
    horizon: int | None = None  # how many steps the value is for, if some episodes were cut
    censoring_weight: Floats | None = None  # 1 / the probability of being followed this long; 0 past the horizon
    augmentation: Floats | None = None  # a term of mean 0 that is added to the weighted return

    @classmethod
    def of(cls, log: Log, behavior: Behavior, gamma: float) -> LoggedEpisodes:
        if (largest := max(log.reward.max(), -log.reward.min())) > MAX_REWARD:
            raise TabrlError(f"A reward of size {largest:g} is past the limit of {MAX_REWARD:g}. Rescale the rewards.")
        steps = log.pair, log.next_row, log.reward, log.end
        horizon = int(log.lengths.max()) if (log.end == TRUNCATED).any() else None
        return cls(log.layout, gamma, *steps, behavior.per_step, log.unit, None, not behavior.tabular, horizon=horizon)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.end))

    def random_half(self, seed: int) -> NDArray[np.bool_]:
        """Split the units at random into two halves. Return a mask of the steps in the first, which is the smaller."""
        first = np.zeros(len(self) if self.units is None else self.units.max() + 1, bool)
        first[: len(first) // 2] = True
        first = np.random.default_rng(seed).permutation(first)
        return np.repeat(first if self.units is None else first[self.units], self.lengths)

    def subset(self, steps: NDArray[np.bool_]) -> LoggedEpisodes:
        chosen = np.flatnonzero(steps)
        columns = {name: column[chosen] for name in _PER_STEP if (column := getattr(self, name)) is not None}
        return replace(self, **columns)

    @property
    def n_cells(self) -> int:
        """The size of a dense table of the actions in the states that are acted in."""
        return int(np.count_nonzero(self.layout.counts)) * len(self.layout.actions)

    @cached_property
    def units(self) -> Indices | None:
        """Each episode's unit, numbered from 0."""
        return None if self.unit is None else factorize(self.unit[self.starts])[1]

    @cached_property
    def visits(self) -> NDArray[np.int32]:
        return np.bincount(self.pair, minlength=self.layout.n_pairs).astype(np.int32)

    @cached_property
    def one_step(self) -> bool:
        """Whether every episode is a single decision."""
        return bool((self.end == TERMINATED).all())

    @cached_property
    def last_steps(self) -> NDArray[np.int64]:
        return np.flatnonzero(self.end)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.last_steps, prepend=-1)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return self.last_steps - self.lengths + 1

    @cached_property
    def max_length(self) -> int:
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
        """Whether each step leads to a non-terminal state."""
        return self.end != TERMINATED

    @cached_property
    def successor(self) -> NDArray[np.int32]:
        """Each step's next state for a model, or -1 if nothing is known to follow it."""
        return impute_next_rows(self.pair, self.next_row, self.end)

    @cached_property
    def truncated(self) -> NDArray[np.bool_]:
        """Whether each episode was truncated."""
        return self.alive[self.last_steps]

    @cached_property
    def discounts(self) -> Floats:
        """γ to the power of each time."""
        return np.power(self.gamma, np.arange(self.max_length), dtype=np.float64)

    @cached_property
    def returns(self) -> Floats:
        if self.one_step:
            return self.reward
        return self.episode_sums(self.payoffs())

    def step_discounts(self) -> Floats:
        """Each step's discount, times its weight for censoring."""
        discounts = self.discounts[self.time]
        return discounts if self.censoring_weight is None else discounts * self.censoring_weight

    def payoffs(self) -> Floats:
        """What each step adds to its episode's return."""
        payoffs = self.step_discounts() * self.reward
        return payoffs if self.augmentation is None else payoffs + self.augmentation

    def episode_sums(self, per_step: Floats) -> Floats:
        """The sum over each episode."""
        return np.add.reduceat(per_step, self.starts)

    def running_sum(self, per_step: Floats | NDArray[np.bool_]) -> Floats:
        """The sum over each step and those before it in its episode."""
        sums = np.cumsum(per_step)
        sums -= np.repeat(np.append(0, sums[self.last_steps[:-1]]), self.lengths)
        return sums

    def mean_to_go(self) -> float:
        """Return the mean of `returns_to_go`, without computing that array."""
        return float(np.bincount(self.time, self.reward) @ np.cumsum(self.discounts)) / len(self.pair)

    def returns_to_go(self) -> Floats:
        """Return the discounted return from each step, by a scan that doubles its lookahead on each pass."""
        sums = self.reward.copy()
        lookahead = 1
        while lookahead < self.max_length:
            sums[:-lookahead] += np.where(
                self.time[lookahead:] >= lookahead, self.gamma**lookahead * sums[lookahead:], 0
            )
            lookahead *= 2
        return sums

    def previous[T: np.number](self, per_step: NDArray[T], at_start: float) -> NDArray[T]:
        """Shift `per_step` one step later within each episode, filling in `at_start` at the first step."""
        shifted = np.roll(per_step, 1)
        shifted[self.starts] = at_start
        return shifted
