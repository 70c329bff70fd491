"""Refuses values that cannot be right."""

import numpy as np
from numpy.typing import NDArray

from ..algorithms.problem import RewardStats
from ..core.errors import DivergedError
from ..rules.interfaces import ValuesPart
from ..sources.clock import SemiMarkovTimer
from .memory import RunMemory


def diverged(memory: RunMemory) -> NDArray[np.bool_]:
    """Which runs have a value far outside what their rewards, γ and `initial` allow."""
    job = memory.job
    if not job.has_values:
        return np.zeros(len(memory.records), bool)
    lowest, highest = job.algorithm.bounds(_reward_stats(memory), memory, job.problem)
    weights = memory.of(ValuesPart).weights
    low = weights.min(axis=1, initial=0)
    high = weights.max(axis=1, initial=0)
    return ~(np.isfinite(low) & np.isfinite(high) & (low >= lowest) & (high <= highest))


def _reward_stats(memory: RunMemory) -> RewardStats:
    task = memory.job.task
    loop = memory.run
    steps = loop.steps
    # A value adds up the rewards of one episode, or of several if each was truncated and bootstraps from the next.
    n_rewards = np.maximum(loop.longest, steps - loop.episode_start) + loop.truncated_steps
    n_rewards = n_rewards + (steps if task.states.uses_ring_buffer else len(task.layout.states))
    reward = loop.max_reward
    cost = loop.max_cost
    if task.clock.two_player:  # one player's reward is the other's cost
        reward = cost = np.maximum(reward, cost)
    shortest = memory.of(SemiMarkovTimer).shortest if task.clock.semi_markov else np.ones(len(steps))
    return RewardStats(steps, n_rewards, reward, cost, loop.max_abs_reward, shortest)


def check(memory: RunMemory) -> None:
    job = memory.job
    if job.problem.average:
        job.task.check_endless(bool((memory.run.episodes > memory.run.truncations).any()))
    if (bad := diverged(memory)).any():
        size = np.abs(memory.of(ValuesPart).weights[np.argmax(bad)]).max()
        runs = f" in {bad.sum():,} of {len(bad):,} runs" if len(bad) > 1 else ""
        raise DivergedError(
            f"The values diverged{runs}: one reached a size of {size:.3g}, far outside what the rewards "
            f"allow. The likely cause is {job.algorithm.divergence_cause(job.problem)}"
        )
    job.algorithm.check(memory, job.problem)
