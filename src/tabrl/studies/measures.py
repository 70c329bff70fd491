"""What is measured in a run, and when. A measure makes a `Tracker` for each batch of runs."""

import itertools
import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..core.errors import TabrlError
from ..engine.job import LONGEST_EPISODE, Job
from ..engine.runner import Runs
from .trackers import RegretTracker, ReturnTracker, RewardTracker, TableTracker

MOST_CHECKPOINTS = 100_000
RETURN = "return per episode"
REWARD = "reward per step"
REGRET = "regret"


@dataclass(frozen=True)
class Measure:
    name: str
    minimize: bool
    checkpoints: list[int]
    kind: Callable[[Runs, NDArray[np.int64]], Any]  # of tracker

    def tracker(self, runs: Runs) -> ReturnTracker | RewardTracker | TableTracker:
        return self.kind(runs, np.array(self.checkpoints) * runs.job.budget.scale)

    @property
    def n_stops(self) -> int:
        return 1 if self.kind is ReturnTracker else len(self.checkpoints)


def choose(measure: Any, checkpoints: Any, minimize: bool | None, job: Job, policy: Any) -> Measure:
    """The measure that was asked for, if it has a meaning for jobs like `job`."""
    budget = job.budget
    predicting = job.problem.predicting
    if callable(measure):
        name = getattr(measure, "__name__", "<").replace("_", " ")
        kind = partial(TableTracker, function=measure)
        name = "measure" if name.startswith("<") else name
    else:
        measure = ("rms" if predicting else "reward" if _never_ends(job) else "return") if measure is None else measure
        checks.choice("measure", measure, tuple(_NAMED))
        if job.problem.from_log:
            raise TabrlError(
                "A log has no exact values, and its returns are the same whatever learns from it. "
                "Give measure a function of the result, or use train and evaluate."
            )
        if predicting and measure != "rms":
            raise TabrlError(f'A given policy\'s {measure} is the same whatever learns about it. Use measure="rms".')
        name, kind = _NAMED[measure](job, policy)
    minimize = measure in ("rms", "regret") if minimize is None else checks.choice("minimize", minimize, (False, True))
    if measure not in ("return", "reward", "regret"):
        return Measure(name, minimize, _marks(1 if checkpoints is None else checkpoints, budget.amount, 0), kind)
    usual = 1000 if (measure, budget.unit) == ("return", "episodes") else 100
    marks = _marks(usual if checkpoints is None else checkpoints, budget.amount, 1)
    return Measure(name, minimize, marks + [budget.amount] * (marks[-1] < budget.amount), kind)


def _never_ends(job: Job) -> bool:
    endless = job.gamma == "average" or (job.task.table is not None and not job.task.dynamics.terminates)
    uncut = job.max_steps is None or job.max_steps > job.budget.amount
    return job.budget.unit == "steps" and uncut and (endless or (job.task.table is None and _runs_on(job)))


def _runs_on(job: Job) -> bool:
    """Whether no episode ends in a trial."""
    runs = Runs(job, 0, range(1))
    runs.set_budget(min(job.budget.amount, 5000 if job.task.in_python else 100_000))
    runs.advance()
    return not runs.memory.run.episodes.any()


def _return(job: Job, policy: object) -> tuple[str, Any]:
    if (job.task.table is not None or job.gamma == "average") and _never_ends(job):
        raise TabrlError(
            f'{job.task.name} never ends, so it has no return per episode. Use measure="reward", or give max_steps.'
        )
    return RETURN, ReturnTracker


def _reward(job: Job, policy: object) -> tuple[str, Any]:
    return REWARD, RewardTracker


def _regret(job: Job, policy: object) -> tuple[str, Any]:
    from ..evaluation.exact import exact_solution

    if job.task.dynamics.terminates or (job.max_steps is not None and not _never_ends(job)):
        limit = job.max_steps if job.max_steps != LONGEST_EPISODE else None
        return REGRET, partial(
            RegretTracker, best=exact_solution(job.task, 1.0, horizon=limit).start_value, per_episode=True
        )
    return REGRET, partial(RegretTracker, best=exact_solution(job.task, "average").start_value, per_episode=False)


def _value(job: Job, policy: object) -> tuple[str, Any]:
    from ..evaluation.exact import table_dynamics
    from ..evaluation.measurement import policy_values

    table_dynamics(job.task)
    return "value of the greedy policy", partial(TableTracker, function=partial(policy_values, job.task))


def _rms(job: Job, policy: object) -> tuple[str, Any]:
    from ..evaluation.exact import true_values
    from ..evaluation.measurement import rms_errors

    if not job.problem.predicting:
        raise TabrlError('measure="rms" is the error of a prediction. Give policy, or use measure="value".')
    if job.gamma == "average":
        raise TabrlError('With gamma="average", values are fixed only up to a constant, so they have no RMS error.')
    errors = partial(rms_errors, job.task, exact_v=true_values(job.task, job.gamma, policy).v)
    return "RMS error", partial(TableTracker, function=errors)


_NAMED = {"return": _return, "reward": _reward, "regret": _regret, "value": _value, "rms": _rms}


def _marks(checkpoints: object, budget: int, lowest: int) -> list[int]:
    """A number of evenly spaced checkpoints, or a list of them."""
    if isinstance(checkpoints, numbers.Real | str) or not isinstance(checkpoints, Iterable):
        points = min(checks.count("checkpoints", checkpoints, 1, MOST_CHECKPOINTS), budget)
        return [-(-k * budget // points) for k in range(1, points + 1)]
    listed = list(itertools.islice(checkpoints, MOST_CHECKPOINTS + 1))
    checks.count("The number of checkpoints", len(listed), 1, MOST_CHECKPOINTS)
    return sorted({checks.count("Each checkpoint", mark, lowest, budget) for mark in listed})
