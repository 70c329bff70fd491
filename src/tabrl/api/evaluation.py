"""`evaluate`: one number for a policy, with its interval."""

from typing import Any

from ..core import checks
from ..core.errors import TabrlError
from ..engine.resolve import open_source, open_task
from ..engine.rollouts import roll_out
from ..logs.log import Log
from ..results.estimate import Estimate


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
        from ..offline import evaluate_log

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
        return roll_out(task, policy, gamma, confidence, checks.seed(seed), **options)
    from .solving import solve

    horizon = None if gamma == "average" else options.get("max_steps") or task.max_steps
    value = solve(task, gamma=gamma, policy=policy, horizon=horizon).start_value
    return Estimate(value=value, low=value, high=value, confidence=confidence, method="exact", gamma=gamma)
