"""What a result's policy really earns, for any algorithm and source."""

from typing import Any

import numpy as np

from ..core.statistics import describe
from ..engine.rollouts import measuring_steps, play_for
from ..results.continuous import ContinuousResult
from ..results.result import Result
from ..sources.task import Task
from .comparing import compare

MOST_RUNS_PLAYED = 30


def measured(task: Task, result: Result) -> tuple[dict[str, Any], dict[str, str]]:
    """As numbers, and as lines for a summary: exact from a known table, and else from fresh episodes."""
    if task.table is not None:
        return compare(task, result)
    if result.verdicts:  # which has played them already
        return {"value": float(np.mean([verdict.estimate.value for verdict in result.verdicts]))}, {}
    if isinstance(result, ContinuousResult) and result.target is not None:  # it does not hold the policy
        return {}, {}
    runs = [result[run] for run in range(min(len(result), MOST_RUNS_PLAYED))]
    steps = max(2000, measuring_steps(task, int(np.sum(result.steps))) // len(runs))
    estimates = [play_for(task, one, result.gamma, k, steps).estimate(result.gamma) for k, one in enumerate(runs)]
    values, whose = [estimate.value for estimate in estimates], "greedy" if result.target is None else "given"
    line = f"{estimates[0].with_interval()} for the {whose} policy, from {estimates[0].episodes:,} fresh episodes"
    if len(runs) > 1:
        line = f"{describe(values)} for the {whose} policy, from fresh episodes of {len(runs)} runs"
    return {"value": float(np.mean(values)), "estimate": estimates[0].to_dict()}, {"value": line}
