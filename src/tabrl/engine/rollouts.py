"""A policy's value from episodes played."""

from typing import Any

from ..core import checks
from ..core.errors import InfiniteValueError
from ..core.statistics import mean_interval
from ..results.estimate import Estimate
from ..results.history import History
from ..rules.watching import Discounting
from ..sources.task import Task
from . import job as jobs
from .runner import Runs


def roll_out(
    task: Task,
    policy: Any,
    gamma: float | str,
    confidence: float,
    seed: int,
    episodes: int | None = None,
    max_steps: int | None = None,
    progress: bool | None = None,
) -> Estimate:
    limited = max_steps is not None or task.max_steps is not None
    if not limited and isinstance(gamma, float) and gamma < 1:
        max_steps = min(100 * jobs.LONGEST_EPISODE, round(30 / (1 - gamma)))  # what comes later is discounted by e**-30
    wanted = 10_000 if episodes is None else checks.count("episodes", episodes, 2)
    job = jobs.watching(task, policy, Discounting(), 1.0 if isinstance(gamma, str) else gamma, wanted, max_steps)
    runs, done = Runs(job, seed, range(1)), 0
    effort = task.usual_steps * (2 if task.in_python else 1)
    while done < wanted and (done < 30 or runs.steps[0] < effort):
        done = wanted if episodes is not None else min(wanted, max(30, 2 * done))
        runs.allow(done)
        runs.advance(1, progress)
    played, cut = History(1, runs.pieces).episodes, int(runs.memory["run.truncations"][0])
    if gamma == "average":
        task.check_endless(cut < done)
    elif not limited and (played["length"] == job.max_steps).any() and float(gamma) ** played["length"].max() > 1e-6:
        raise InfiniteValueError(
            f"An episode had not ended after {job.max_steps:,} steps, so at gamma={gamma} the value may be infinite. "
            "Lower gamma, or give max_steps."
        )
    value, low, high = mean_interval(played["total"] / (played["length"] if gamma == "average" else 1), confidence)
    notes: tuple[str, ...] = (
        f"seed {seed}" + f"; {cut:,} episodes were cut at {job.max_steps:,} steps or sooner" * (cut > 0),
    )
    if low == high:
        notes += (f"every episode returned the same, so any other return is rarer than about 3 in {done:,}",)
    return Estimate(
        value=value,
        low=low,
        high=high,
        confidence=confidence,
        method="rollouts",
        gamma=gamma,
        episodes=done,
        notes=notes,
    )
