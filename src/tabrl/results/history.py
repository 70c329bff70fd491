"""The episodes that some runs finished, and the learning curve that they make."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..core.codes import EPISODE
from ..core.statistics import Curve, half_width

# The first run, the number of episodes of that run and each after it, and pages that list them run by run.
Chunk = tuple[int, NDArray[np.int64], list[NDArray[Any]]]
FEWEST_FOR_INTERVAL = 5  # episodes of one run, in a bin


class History:
    """Keeps the episode log's pages as the kernels wrote them, and sorts them only when asked."""

    def __init__(self, n_runs: int, chunks: list[Chunk]) -> None:
        self.n_runs = n_runs
        self.chunks = chunks

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """How many episodes each run finished."""
        counts = np.zeros(self.n_runs, np.int64)
        for first, added, _ in self.chunks:
            counts[first : first + len(added)] += added
        return counts

    @cached_property
    def episodes(self) -> NDArray[Any]:
        """All episodes' `total` and `length`, run by run."""
        blocks = [page for _, _, pages in self.chunks for page in pages] or [np.empty(0, EPISODE)]
        episodes = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
        runs = [np.arange(first, first + len(added))[added > 0] for first, added, _ in self.chunks]
        if len(runs) > 1 and (np.diff(np.concatenate(runs)) < 0).any():
            owner = [np.repeat(np.arange(first, first + len(added)), added) for first, added, _ in self.chunks]
            episodes = episodes[np.argsort(np.concatenate(owner), kind="stable")]
        self.chunks = [(0, self.counts, [episodes])]  # lets the pages go
        return episodes

    def of_run(self, run: int) -> History:
        stop = self.counts[: run + 1].sum()
        return History(1, [(0, self.counts[run : run + 1], [self.episodes[stop - self.counts[run] : stop]])])

    def late_returns(self) -> Any:
        """The returns of the last tenth of one run's episodes, or with several runs the mean of each one's."""
        ends = zip(np.cumsum(self.counts), self.counts, strict=True)
        late = [self.episodes["total"][end - (count + 9) // 10 : end] for end, count in ends if count]
        return late[0] if len(late) == 1 else [returns.mean() for returns in late]

    def padded(self, field: str) -> NDArray[np.float64]:
        """`(runs, episodes)`, with NaN after a run's last episode."""
        longest = int(self.counts.max())
        if (self.counts == longest).all():
            return self.episodes[field].astype(float).reshape(self.n_runs, longest)
        checks.fits_in_memory(f"A table of {self.n_runs:,} runs and {longest:,} episodes", 9.0 * self.n_runs * longest)
        table = np.full((self.n_runs, longest), np.nan)
        table[np.arange(longest) < self.counts[:, None]] = self.episodes[field]
        return table

    def binned(self, edges: NDArray[Any], by_step: bool) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each episode's run, and the bin in which it ended: bin b is above `edges[b - 1]`, up to `edges[b]`."""
        run = np.repeat(np.arange(self.n_runs), self.counts)
        elapsed = np.append(0, np.cumsum(self.episodes["length"])) if by_step else np.arange(len(run) + 1)
        before_run = elapsed[np.cumsum(self.counts) - self.counts]
        return run, np.searchsorted(edges, elapsed[1:] - before_run[run])

    def curve(self, span: int, by_step: bool, points: int, confidence: float) -> Curve:
        """The interval is over runs. For one run, it is over the episodes of each bin that has enough of them."""
        edges = np.unique(np.ceil(np.arange(1, points + 1) * span / points).astype(np.int64))
        run, place = self.binned(edges, by_step)
        sample = self.episodes["total"]
        if self.n_runs > 1:  # one number for each run and bin
            cell = run * len(edges) + place
            count = np.bincount(cell)
            filled = np.flatnonzero(count)
            sample = np.bincount(cell, sample)[filled] / count[filled]
            place = filled % len(edges)
        n = np.bincount(place, minlength=len(edges))
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = np.bincount(place, sample, len(edges)) / n
            half = half_width(np.bincount(place, (sample - mean[place]) ** 2, len(edges)) / (n - 1), n, confidence)
        if self.n_runs > 1:
            return Curve(edges, mean, mean - half, mean + half)
        half[n < FEWEST_FOR_INTERVAL] = np.nan
        return self.within_returns(Curve(edges, mean, mean - half, mean + half))

    def within_returns(self, curve: Curve) -> Curve:
        """Student's interval of a few values can reach past every return that was ever seen. This cuts it there."""
        returns = self.episodes["total"]
        bounds = (returns.min(), returns.max()) if len(returns) else (-np.inf, np.inf)
        return curve._replace(low=np.clip(curve.low, *bounds), high=np.clip(curve.high, *bounds))


def late_reward_rates(cumulative_reward: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each run's reward per step over the last tenth of its marks."""
    steps, earned = np.pad(cumulative_reward, ((0, 0), (1, 0), (0, 0))).T
    tenth = -1 - (len(earned) + 8) // 10
    return (earned[-1] - earned[tenth]) / np.maximum(1, steps[-1] - steps[tenth])


def reward_curve(cumulative_reward: NDArray[np.float64], points: int, confidence: float) -> Curve:
    """The reward per step, from `(runs, marks, 2)`: the steps taken and the reward earned by each mark."""
    marks = np.unique(np.ceil(np.arange(1, points + 1) * cumulative_reward.shape[1] / points).astype(int)) - 1
    steps, earned = np.diff(cumulative_reward[:, marks], axis=1, prepend=0).transpose(2, 0, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        rates = earned / steps
        n = len(cumulative_reward)
        mean = rates.mean(axis=0)
        half = half_width(((rates - mean) ** 2).sum(axis=0) / (n - 1), n, confidence)
    return Curve(cumulative_reward[0, marks, 0].astype(np.int64), mean, mean - half, mean + half)
