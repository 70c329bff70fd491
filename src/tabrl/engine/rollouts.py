"""A policy's value from episodes played."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..core.errors import InfiniteValueError
from ..core.statistics import mean_interval
from ..results.estimate import Estimate
from ..results.history import History
from ..rules.watching import Discounting
from ..sources.task import Task
from .job import LONGEST_EPISODE, Job, watching
from .runner import Runs

USUAL_EPISODES, FEWEST_EPISODES, MOST_EPISODES = 10_000, 30, 1_000_000


class Played(NamedTuple):
    returns: NDArray[np.float64]  # discounted, or for "average" the reward per step
    lengths: NDArray[np.int64]
    cut: int  # how many episodes were

    def estimate(self, gamma: float | str, confidence: float = 0.95, *notes: str) -> Estimate:
        n = len(self.returns)
        value, low, high = mean_interval(self.returns, confidence) if n > 1 else (math.nan, -math.inf, math.inf)
        if low == high:
            notes += (f"every episode returned the same, so any other return is rarer than about 3 in {n:,}",)
        settings: dict[str, Any] = {"confidence": confidence, "method": "rollouts", "gamma": gamma, "episodes": n}
        return Estimate(value=value, low=low, high=high, notes=notes, **settings)


def roll_out(
    task: Task,
    policy: Any,
    gamma: float | str,
    confidence: float,
    seed: int,
    episodes: int | None = None,
    max_steps: int | None = None,
    progress: bool | None = None,
    baseline: Any = None,
) -> Estimate:
    """With a `baseline`, both policies meet the same random numbers in each episode, and `gain` is the difference."""
    limited = max_steps is not None or task.max_steps is not None
    if not limited and isinstance(gamma, float) and gamma < 1:
        max_steps = min(100 * LONGEST_EPISODE, round(30 / (1 - gamma)))  # what comes later is discounted by e**-30
    wanted = USUAL_EPISODES if episodes is None else checks.count("episodes", episodes, 2)
    jobs = [_job(task, one, gamma, max_steps) for one in ([policy] if baseline is None else [policy, baseline])]
    effort = math.inf if episodes is not None else task.usual_steps * (2 if task.in_python else 1)
    play = _one_after_another if baseline is None else _side_by_side
    played = play(jobs, gamma, seed, wanted, effort, progress)
    for one in played:
        if gamma == "average":
            task.check_endless(one.cut < len(one.returns))
        elif not limited and one.lengths.max() == jobs[0].max_steps and float(gamma) ** one.lengths.max() > 1e-6:
            raise InfiniteValueError(
                f"An episode had not ended after {jobs[0].max_steps:,} steps, so at gamma={gamma} the value may be "
                "infinite. Lower gamma, or give max_steps."
            )
    cuts = f"; {played[0].cut:,} episodes were cut at {played[0].lengths.max():,} steps or sooner"
    estimate = played[0].estimate(gamma, confidence, f"seed {seed}{cuts if played[0].cut else ''}")
    if baseline is None:
        return estimate
    difference = played[0]._replace(returns=played[0].returns - played[1].returns)
    return replace(estimate, gain=difference.estimate(gamma, confidence), baseline=played[1].estimate(gamma).value)


def measuring_steps(task: Task, learning_steps: int) -> int:
    """How many to spend on fresh episodes: a twentieth of all where steps are slow, and else a fraction of a second."""
    return learning_steps // 19 if task.in_python else int(np.clip(learning_steps, 2**17, 2**22))


def play_for(task: Task, policy: Any, gamma: float | str, seed: int, steps: int) -> Played:
    """The episodes that end within a number of steps. Where the task has no time limit, several still do."""
    limit = task.max_steps or max(1, min(LONGEST_EPISODE, steps // 10))
    if task.max_steps is None and isinstance(gamma, float) and gamma < 1:
        limit = min(max(1, steps // 10), round(10 / (1 - gamma)))
    runs = Runs(_job(task, policy, gamma, limit), seed, range(1))
    runs.allow(MOST_EPISODES, steps)
    runs.advance()
    return _played(runs, gamma)


def _job(task: Task, policy: Any, gamma: float | str, max_steps: int | None) -> Job:
    return watching(task, policy, Discounting(), 1.0 if isinstance(gamma, str) else gamma, 1, max_steps)


def _one_after_another(
    jobs: list[Job], gamma: float | str, seed: int, wanted: int, effort: float, progress: bool | None
) -> list[Played]:
    runs, done = Runs(jobs[0], seed, range(1)), 0
    while done < wanted and (done < FEWEST_EPISODES or runs.steps[0] < effort):
        done = wanted if effort == math.inf else min(wanted, max(FEWEST_EPISODES, 2 * done))
        runs.allow(done)
        runs.advance(1, progress)
    return [_played(runs, gamma)]


def _side_by_side(
    jobs: list[Job], gamma: float | str, seed: int, wanted: int, effort: float, progress: bool | None
) -> list[Played]:
    """Each episode is a run of its own, so its random numbers do not depend on how long the others took."""
    parts: list[list[Played]] = [[] for _ in jobs]
    done, steps, most = 0, 0, max(1, 2**22 // jobs[0].sizes["state"])
    while done < wanted and (done < FEWEST_EPISODES or steps < effort):
        numbers = range(done, min(wanted, done + min(most, max(FEWEST_EPISODES, done))))
        for job, played in zip(jobs, parts, strict=True):
            runs = Runs(job, seed, numbers)
            runs.allow(1)
            runs.advance(1, progress)
            played.append(_played(runs, gamma))
            steps += int(runs.steps.sum())
        done = numbers.stop
    columns = (zip(*played, strict=True) for played in parts)
    return [Played(np.concatenate(returns), np.concatenate(lengths), sum(cut)) for returns, lengths, cut in columns]


def _played(runs: Runs, gamma: float | str) -> Played:
    episodes = History(len(runs.numbers), runs.pieces).episodes
    returns = episodes["total"] / (episodes["length"] if gamma == "average" else 1)
    return Played(returns, episodes["length"], int(runs.memory["run.truncations"].sum()))
