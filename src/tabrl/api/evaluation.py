"""`evaluate`: one number for a policy, with its interval."""

from dataclasses import replace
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
    baseline: Any = None,
    gamma: float | str | None = None,
    method: str | None = None,
    behavior: Any = None,
    confidence: float = 0.95,
    seed: int | None = None,
    **options: Any,
) -> Estimate:
    """The expected return of `policy`, within the task's time limit, with its interval.

    Args:
        source: a task or a log.
        policy: "uniform", an array, a dict, a function, a result or a solution. On a log, None is its own policy.
        baseline: another policy. The estimate's `gain` is then the difference, from the same log or random numbers.
        gamma: the discount, or "average". By default it is the one that `policy` was learned with, or 0.99.
        method: on a task, "exact" (the default where its table is known) or "rollouts". On a log, "is", "wis",
            "pdis", "wpdis", "dr", "wdr", "model" or "all"; by default the one that suits it.
        behavior: the policy that made a log. By default its probability column says, or else its counts.
        confidence: of the interval.
        seed: for rollouts, or for the halves of a log.
        **options: for rollouts, `episodes`, `max_steps` and `progress`. For a log, `return_range` (the least and most
            that an episode could return), `actions` (what "uniform" spans: a list, or a dict of lists by state) and
            `markov` (True vouches that the state says all that matters, so that long episodes widen no interval).
    """
    if checks.number("confidence", confidence, 0, 1, above=True) == 1:
        raise TabrlError("confidence must be below 1.")
    source, gamma = open_source(source), checks.gamma(gamma, policy)
    if isinstance(source, Log):
        from ..offline import evaluate_log

        settings = {"method": method, "behavior": behavior, "confidence": confidence, "seed": seed}
        return evaluate_log(source, policy, gamma=gamma, baseline=baseline, **settings, **options)
    task = open_task(source)
    if policy is None:
        raise TabrlError(f"Give a policy to evaluate. None stands for a log's own, and {task.name} is not a log.")
    unused = [name for name in options if name not in ("episodes", "max_steps", "progress")]
    if unused or behavior is not None:
        name = unused[0] if unused else "behavior"
        raise TabrlError(f"evaluate has no use for {name} on {task.name}. It takes episodes and max_steps.")
    method = ("rollouts" if task.table is None else "exact") if method is None else method
    if checks.choice("method", method, ("exact", "rollouts")) == "rollouts":
        return roll_out(task, policy, gamma, confidence, checks.seed(seed), baseline=baseline, **options)
    from .solving import solve

    def exactly(value: float) -> Estimate:
        return Estimate(value=value, low=value, high=value, confidence=confidence, method="exact", gamma=gamma)

    horizon = None if gamma == "average" else options.get("max_steps") or task.max_steps
    value = solve(task, gamma=gamma, policy=policy, horizon=horizon).start_value
    if baseline is None:
        return exactly(value)
    other = solve(task, gamma=gamma, policy=baseline, horizon=horizon).start_value
    return replace(exactly(value), gain=exactly(value - other), baseline=other)
