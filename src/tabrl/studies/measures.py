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
from ..core.errors import InfiniteValueError, TabrlError
from ..engine.job import LONGEST_EPISODE, Job
from ..engine.runner import Runs
from ..results.result import Result
from ..sources.task import Task
from .terms import Terms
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
    function: Any = None  # of a result, unless it is measured while learning

    def tracker(self, runs: Runs) -> ReturnTracker | RewardTracker | TableTracker:
        return self.kind(runs, np.array(self.checkpoints) * runs.job.budget.scale)

    @property
    def n_stops(self) -> int:
        return 1 if self.kind is ReturnTracker else len(self.checkpoints)


def choose(measure: Any, checkpoints: Any, minimize: bool | None, terms: Terms, policy: Any) -> Measure:
    """The measure that was asked for, if it has a meaning on these terms."""
    budget = terms.budget
    if not callable(measure):
        measure = _checked_name(measure, terms)
    minimize = measure in ("rms", "regret") if minimize is None else checks.choice("minimize", minimize, (False, True))
    if callable(measure) or measure in _OF_RESULT:
        marks = _marks_for_results(checkpoints, terms)
        name, function = _users_own(measure) if callable(measure) else _OF_RESULT[measure](terms, policy, marks)
        return Measure(name, minimize, marks, partial(TableTracker, function=function), function)
    if terms.job is None:
        raise TabrlError(
            f"measure={measure!r} follows a rule that learns step by step, and some setting here has a training loop "
            'of its own. Use measure="value", or a function of the result.'
        )
    name, kind = _WHILE_LEARNING[measure](terms.job)
    usual = 1000 if (measure, budget.unit) == ("return", "episodes") else 100
    marks = _marks(usual if checkpoints is None else checkpoints, budget.amount, 1)
    return Measure(name, minimize, marks + [budget.amount] * (marks[-1] < budget.amount), kind)


def _checked_name(measure: Any, terms: Terms) -> str:
    job = terms.job
    if measure is None:
        measure = "rms" if terms.predicting else "value" if job is None else "reward" if _never_ends(job) else "return"
    checks.choice("measure", measure, (*_WHILE_LEARNING, *_OF_RESULT))
    if job is not None and job.problem.from_log:
        raise TabrlError(
            "A log has no exact values, and its returns are the same whatever learns from it. "
            "Give measure a function of the result, or use train and evaluate."
        )
    if terms.predicting and measure != "rms":
        raise TabrlError(f'A given policy\'s {measure} is the same whatever learns about it. Use measure="rms".')
    return measure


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


def _return(job: Job) -> tuple[str, Any]:
    if (job.task.table is not None or job.gamma == "average") and _never_ends(job):
        raise TabrlError(
            f'{job.task.name} never ends, so it has no return per episode. Use measure="reward", or give max_steps.'
        )
    return RETURN, ReturnTracker


def _reward(job: Job) -> tuple[str, Any]:
    return REWARD, RewardTracker


def _regret(job: Job) -> tuple[str, Any]:
    from ..evaluation.exact import exact_solution

    if job.task.dynamics.terminates or (job.max_steps is not None and not _never_ends(job)):
        limit = job.max_steps if job.max_steps != LONGEST_EPISODE else None
        return REGRET, partial(
            RegretTracker, best=exact_solution(job.task, 1.0, horizon=limit).start_value, per_episode=True
        )
    return REGRET, partial(RegretTracker, best=exact_solution(job.task, "average").start_value, per_episode=False)


def _users_own(function: Any) -> tuple[str, Any]:
    name = getattr(function, "__name__", "<").replace("_", " ")
    return "measure" if name.startswith("<") else name, function


def _value(terms: Terms, policy: object, marks: list[int]) -> tuple[str, Any]:
    from ..evaluation.measurement import policy_values

    task = terms.task
    if task.table is not None:
        return "value of the greedy policy", partial(policy_values, task)
    if task.in_python and marks != [terms.budget.amount]:
        raise TabrlError(
            f'{task.name} is stepped from Python, so the rollouts of measure="value" would disturb a run that is under '
            "way. Leave out checkpoints."
        )
    is_cut = terms.max_steps != LONGEST_EPISODE and terms.gamma != "average"
    return "value in fresh episodes", partial(_rollout_values, task, terms.max_steps if is_cut else None)


def _rollout_values(task: Task, max_steps: int | None, result: Result) -> list[float]:
    """Each run number has random numbers of its own, which are the same for all settings."""
    from ..api.evaluation import evaluate

    def value(run: Result) -> float:
        seed = np.random.SeedSequence([run.seed, run.origin.first_run]).generate_state(1).item()
        try:
            return evaluate(task, run, seed=seed, max_steps=max_steps, progress=False).value
        except InfiniteValueError:  # the study notes it, and the other settings go on
            return np.nan

    return [value(result[run]) for run in range(len(result))]


def _rms(terms: Terms, policy: object, marks: list[int]) -> tuple[str, Any]:
    from ..evaluation.exact import true_values
    from ..evaluation.measurement import rms_errors

    if not terms.predicting:
        raise TabrlError('measure="rms" is the error of a prediction. Give policy, or use measure="value".')
    if terms.gamma == "average":
        raise TabrlError('With gamma="average", values are fixed only up to a constant, so they have no RMS error.')
    return "RMS error", partial(rms_errors, terms.task, exact_v=true_values(terms.task, terms.gamma, policy).v)


_WHILE_LEARNING = {"return": _return, "reward": _reward, "regret": _regret}
_OF_RESULT = {"value": _value, "rms": _rms}


def _marks_for_results(checkpoints: object, terms: Terms) -> list[int]:
    if checkpoints is None:
        return [terms.budget.amount]
    if not terms.budget.amount:
        raise TabrlError("checkpoints divide a budget, and these settings stop by themselves. Give steps or episodes.")
    return _marks(checkpoints, terms.budget.amount, 1 if terms.job is None else 0)


def _marks(checkpoints: object, budget: int, lowest: int) -> list[int]:
    """A number of evenly spaced checkpoints, or a list of them."""
    if isinstance(checkpoints, numbers.Real | str) or not isinstance(checkpoints, Iterable):
        points = min(checks.count("checkpoints", checkpoints, 1, MOST_CHECKPOINTS), budget)
        return [-(-k * budget // points) for k in range(1, points + 1)]
    listed = list(itertools.islice(checkpoints, MOST_CHECKPOINTS + 1))
    checks.count("The number of checkpoints", len(listed), 1, MOST_CHECKPOINTS)
    return sorted({checks.count("Each checkpoint", mark, lowest, budget) for mark in listed})
