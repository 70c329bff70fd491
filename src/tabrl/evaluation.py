"""`evaluate`: one number for a policy, with its interval."""

from typing import Any

from . import checks, jobs
from .algorithms import uses
from .errors import InfiniteValueError, TabrlError
from .estimate import Estimate
from .history import History
from .intervals import mean_interval
from .kernels.watching import Discounting
from .opening import open_source, open_task
from .running import Runs
from .sources.log import Log
from .sources.stepped import SteppedTask
from .sources.task import Task


def evaluate(
    source: Any,
    policy: Any,
    *,
    gamma: float | str | None = None,
    method: str | None = None,
    behavior: Any = None,
    confidence: float = 0.95,
    seed: int | None = None,
    **options: Any,
) -> Estimate:
    """The expected return of `policy`, within the task's time limit.

    It is "exact" where the table is known, and otherwise comes from "rollouts": `episodes` of them, each of at most
    `max_steps`. From a log it is estimated off-policy; see `tabrl.offline.evaluate_log` for the methods and options.
    """
    source, gamma = open_source(source), checks.gamma(gamma, policy)
    if isinstance(source, Log):
        from .offline import evaluate_log

        if isinstance(gamma, str):
            raise TabrlError('A log is evaluated by episode, which needs a number for gamma, not "average".')
        settings = {"method": method, "behavior": behavior, "confidence": confidence, "seed": seed}
        return evaluate_log(source, policy, gamma=gamma, **settings, **options)
    task = open_task(source)
    if policy is None:
        raise TabrlError(f"Give a policy to evaluate. None stands for a log's own, and {task.name} is not a log.")
    if not 0 < checks.number("confidence", confidence) < 1:
        raise TabrlError(f"confidence must be above 0 and below 1, not {confidence!r}.")
    for name in {*options, *["behavior"] * (behavior is not None)} - {"episodes", "max_steps", "progress"}:
        raise TabrlError(f"evaluate has no use for {name} on {task.name}. It takes episodes and max_steps.")
    method = ("rollouts" if task.table is None else "exact") if method is None else method
    if checks.choice("method", method, ("exact", "rollouts")) == "rollouts":
        return _roll_out(task, policy, gamma, confidence, checks.seed(seed), **options)
    from .exact import solve

    horizon = None if gamma == "average" else options.get("max_steps") or task.max_steps
    value = solve(task, gamma=gamma, policy=policy, horizon=horizon).start_value
    return Estimate(value=value, low=value, high=value, confidence=confidence, method="exact", gamma=gamma)


def _roll_out(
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
    job = jobs.watching(task, policy, uses(Discounting), 1.0 if isinstance(gamma, str) else gamma, wanted, max_steps)
    runs, done = Runs(job, seed, range(1)), 0
    effort = task.usual_steps * (2 if isinstance(task, SteppedTask) else 1)
    while done < wanted and (done < 30 or runs.machine.records["steps"][0] < effort):
        done = wanted if episodes is not None else min(wanted, max(30, 2 * done))
        runs.allow(done)
        runs.advance(1, progress)
    played, cut = History(1, runs.pieces).episodes, int(runs.machine.records["truncations"][0])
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
