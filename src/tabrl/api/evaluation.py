"""`evaluate`: one number for a policy, with its interval."""

from dataclasses import replace
from typing import Any

from ..core import checks
from ..core.errors import TabrlError
from ..core.policies import SwitchingPolicy, as_policy
from ..engine.resolve import open_source, open_task
from ..evaluation.rollouts import RolloutSpec, estimate_by_rollouts
from ..logs.log import Log
from ..results.estimate import Estimate
from ..results.horizons import horizon_of, in_time
from ..sources.task import Task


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
    horizon: int | None = None,
    opponent: Any = None,
    side: int | None = None,
    **options: Any,
) -> Estimate:
    """The expected return of `policy`, within the task's time limit, with its interval.

    With `gamma="average"` it is the long-run reward per unit of time, which no time limit cuts short. The
    estimate's `metrics` are those that a simulator's `step` names, and `quantile(0.05)` gives a quantile of the return.

    Args:
        source: a task or a log.
        policy: "uniform", an array, a dict, a function, a result or a solution. On a log, None is its own policy.
        baseline: another policy. The estimate's `gain` is then the difference, from the same log or random numbers.
            A function here sees the whole state, even where `observe` or bins hide a part from `policy`.
        gamma: the discount, or "average". By default it is the one that `policy` was learned with, or 0.99.
        method: on a task, "exact" (the default where its table is known) or "rollouts". On a log, "is", "wis",
            "pdis", "wpdis", "dr", "wdr", "model" or "all"; by default the one that suits it.
        behavior: the policy that made a log. By default its probability column says, or else its counts.
        confidence: of the interval.
        seed: for rollouts, or for the halves of a log.
        horizon: episodes end after this many steps, and a state is `(t, state)`. By default, as `policy` was learned.
        opponent: in a game, the other player's policy. By default `policy` plays both sides.
        side: in a game, the player whose return counts, and whom `policy` plays: 0, the default, or 1.
        **options: for rollouts, `episodes`, `max_steps` and `progress`. For a log, `return_range` (the least and most
            that an episode could return), `actions` (what "uniform" spans: a list, or a dict of lists by state) and
            `markov` (True vouches that the state says all that matters, so that long episodes widen no interval).

    Returns:
        An `Estimate`, whose `value` is the expected return and whose `low` and `high` are the ends of its interval.

    Raises:
        TabrlError: if an argument is invalid or does not apply to this source, the policy takes an illegal action, or
            `method="exact"` is asked of a task whose table is unknown.
        InfiniteValueError: if the value is found to be infinite, as it can be with `gamma=1`.

    Example:
        print(tabrl.evaluate("Taxi-v4", result, baseline="uniform").gain)
    """
    if checks.number("confidence", confidence, 0, 1, above=True) == 1:
        raise TabrlError("confidence must be below 1.")
    source = open_source(source)
    gamma = checks.gamma(gamma, policy)
    horizon = horizon_of(policy, baseline, opponent) if horizon is None else horizon
    if isinstance(source, Log) and horizon is None and opponent is None and side is None:
        from ..offline import evaluate_log

        settings = {"method": method, "behavior": behavior, "confidence": confidence, "seed": seed}
        return evaluate_log(source, policy, gamma=gamma, baseline=baseline, **settings, **options)
    task = open_task(source, horizon)
    if not task.clock.two_player and (opponent is not None or side is not None):
        raise TabrlError(
            f"opponent and side are for a game, and {task.name} is not one. Give a Simulator with player=."
        )
    if policy is None:
        raise TabrlError(f"Give a policy to evaluate. None stands for a log's own, and {task.name} is not a log.")
    unused = [name for name in options if name not in ("episodes", "max_steps", "progress")]
    if unused or behavior is not None:
        name = unused[0] if unused else "behavior"
        raise TabrlError(f"evaluate has no use for {name} on {task.name}. It takes episodes and max_steps.")
    method = ("rollouts" if task.table is None else "exact") if method is None else method
    policies = [in_time(one, horizon) for one in (policy, baseline) if one is not None]
    specs = _rollout_specs(task, policies, in_time(opponent, horizon), checks.choice("side", side or 0, (0, 1)))
    if checks.choice("method", method, ("exact", "rollouts")) == "rollouts":
        return estimate_by_rollouts(specs, gamma, confidence, checks.seed(seed), **options)
    from .solving import solve

    def exactly(value: float) -> Estimate:
        return Estimate(value=value, low=value, high=value, confidence=confidence, method="exact", gamma=gamma)

    limit = None if gamma == "average" else options.get("max_steps") or task.clock.max_steps
    value, *other = (solve(one.task, gamma=gamma, policy=one.policy, horizon=limit).start_value for one in specs)
    return replace(exactly(value), gain=exactly(value - other[0]), baseline=other[0]) if other else exactly(value)


def _rollout_specs(task: Task, policies: list[Any], opponent: Any, side: int) -> list[RolloutSpec]:
    """The policy and its baseline, each with the task in which it acts."""
    sign = (1 - 2 * side) if task.clock.two_player else 0
    if opponent is not None:
        from ..sources.full_observability import with_player_in_observation

        task = with_player_in_observation(task)
        other = as_policy(opponent, "opponent")
        by_player = ({side: as_policy(one), 1 - side: other} for one in policies)
        return [RolloutSpec(task, SwitchingPolicy(by_side.__getitem__, None), sign) for by_side in by_player]
    specs = [RolloutSpec(task, one, sign) for one in policies]
    if task.partially_observable and policies[1:] and callable(policies[1]):
        from ..sources.full_observability import for_heuristic, in_python

        specs[1] = RolloutSpec(*for_heuristic(task, policies[1]), sign)
        if specs[0].task.in_python != specs[1].task.in_python:  # compiled code draws other random numbers
            specs = [one._replace(task=in_python(one.task)) for one in specs]
    return specs
