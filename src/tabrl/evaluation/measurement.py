"""What a result's policy really earns, or how far its predictions are from the truth."""

from typing import Any, NamedTuple

import numpy as np

from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.statistics import describe
from ..results.result import Result
from ..results.stored_policies import NoPolicy
from ..sources.task import Task
from .exact import exact_solution, start_values, table_dynamics, true_values
from .rollouts import measuring_steps, rollout

MOST_RUNS_PLAYED = 30


class Measurement(NamedTuple):
    numbers: dict[str, Any]
    lines: dict[str, str]  # for a summary


def measure(task: Task, result: Result) -> Measurement:
    """Exact from a known table, and else from fresh episodes."""
    if task.table is not None:
        try:
            return _exactly(task, result)
        except TabrlError as error:  # what was learned is still worth reporting
            return Measurement({"value": None, "optimal": None}, {"exact": str(error)})
    if result.reports:  # its trainer has measured it already
        return Measurement({"value": float(np.mean([report.estimate.value for report in result.reports]))}, {})
    if isinstance(result.stored_policy, NoPolicy):
        return Measurement({}, {})
    runs = [result[run] for run in range(min(len(result), MOST_RUNS_PLAYED))]
    steps = max(2000, measuring_steps(task, int(np.sum(result.steps))) // len(runs))
    estimates = [rollout(task, one, result.gamma, k, steps).estimate(result.gamma) for k, one in enumerate(runs)]
    values = [estimate.value for estimate in estimates]
    whose = "given" if result.origin.is_prediction else "greedy"
    line = f"{estimates[0].with_interval()} for the {whose} policy, from {estimates[0].episodes:,} fresh episodes"
    if len(runs) > 1:
        line = f"{describe(values)} for the {whose} policy, from fresh episodes of {len(runs)} runs"
    return Measurement({"value": float(np.mean(values)), "estimate": estimates[0].to_dict()}, {"value": line})


def _exactly(task: Task, result: Result) -> Measurement:
    """Runs that never began are left out."""
    began = np.atleast_1d(result.steps) > 0
    if not result.origin.is_prediction:
        values = policy_values(task, result)[began]
        optimal = exact_solution(task, result.gamma).start_value
        with np.errstate(invalid="ignore"):
            line = f"{describe(values)} for the greedy policy, against an optimum of {optimal:.6g} (both exact)"
            return Measurement({"value": float(values.mean()), "optimal": optimal}, {"value": line})
    exact = true_values(task, result.gamma, result[0])
    if result.gain is not None:
        return Measurement({"value": exact.gain}, {"exact": f"a gain of {exact.gain:.6g}"})
    errors = rms_errors(task, result, exact.v)[began]
    line = f"{describe(errors)} (root mean square over non-terminal states)"
    line += f"; the exact start value is {exact.start_value:.6g}"
    return Measurement({"value": exact.start_value, "rms": float(errors.mean())}, {"error": line})


def policy_values(task: Task, result: Result) -> Floats:
    """The exact start value, or gain, of each run's policy."""
    return start_values(task, result.gamma, result.stored_policy.listed().probability())


def rms_errors(task: Task, result: Result, exact_v: Floats) -> Floats:
    """Each run's root-mean-square error in V, over the states in which an action may be chosen.

    `exact_v` is from `true_values`: hidden states that share a row each count, with their own value.
    """
    dynamics = table_dynamics(task)
    counted = np.flatnonzero(dynamics.table.live & np.isfinite(exact_v))
    errors = np.atleast_2d(result.v)[:, dynamics.rows_of(counted)] - exact_v[counted]
    return np.sqrt((errors**2).sum(axis=1) / max(1, len(counted)))
