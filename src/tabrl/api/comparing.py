"""How a result stands against the exact answer."""

from typing import Any

import numpy as np

from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.statistics import describe
from ..results.values import Values
from ..sources.table import HiddenTableTask
from ..sources.task import Task
from .solving import known_table, solve, start_values, true_values


def compare(task: Task, result: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """As numbers, and as lines for a summary. Runs that never began are left out."""
    began = np.atleast_1d(result.steps) > 0
    try:
        if result.target is None:
            values = start_values(task, result)[began]
            optimal = solve(task, gamma=result.gamma).start_value
        else:
            exact = true_values(task, result.gamma, result[0])
    except TabrlError as error:  # what was learned is still worth reporting
        return {"value": None, "optimal": None}, {"exact": str(error)}
    if result.target is None:
        with np.errstate(invalid="ignore"):
            line = f"{describe(values)} for the greedy policy, against an optimum of {optimal:.6g} (both exact)"
            return {"value": float(values.mean()), "optimal": optimal}, {"value": line}
    if result.gain is not None:
        return {"value": exact.gain}, {"exact": f"a gain of {exact.gain:.6g}"}
    errors = rms_errors(task, result, exact.v)[began]
    line = f"{describe(errors)} (root mean square over live states); the exact start value is {exact.start_value:.6g}"
    return {"value": exact.start_value, "rms": float(errors.mean())}, {"error": line}


def rms_errors(task: Task, result: Values, exact_v: Floats) -> Floats:
    """Each run's root-mean-square error in V, over the states in which an action may be chosen.

    `exact_v` is from `true_values`: hidden states that share a row each count, with their own value.
    """
    counted = np.flatnonzero(known_table(task).live & np.isfinite(exact_v))
    rows = task.observed[counted] if isinstance(task, HiddenTableTask) else counted
    errors = np.atleast_2d(result.v)[:, rows] - exact_v[counted]
    return np.sqrt((errors**2).sum(axis=1) / max(1, len(counted)))
