"""From a request to the engine's jobs, and to their runs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..algorithms import OnlineAlgorithm, as_online_algorithm
from ..algorithms.problem import Policies
from ..algorithms.saving import check_same_rule
from ..core.errors import TabrlError
from ..engine.budget import Budget
from ..engine.job import Job, adapt_task, learning_job
from ..engine.resolve import open_task
from ..engine.runner import Runs
from ..logs.log import Log
from ..results.horizons import horizon_of, in_time
from ..sources.dynamics.log import replay_task
from ..sources.task import Task
from .request import Request

USUAL_FEATURES = 64


def control_job(request: Request, source: object, behavior: object = None, *, open_ended: bool = False) -> Job:
    """`open_ended` says that its trainer needs no budget."""
    if behavior is not None and not isinstance(source, Log):
        raise TabrlError("In train, behavior says how a log was made. Here the learner acts.")
    algorithm = as_online_algorithm(request.algorithm)
    task = open_task(replay_task(source, False, behavior) if isinstance(source, Log) else source, request.horizon)
    task = adapt_task(task, algorithm, request.max_steps)
    budget = _budget(request, task, algorithm, None, open_ended)
    return learning_job(task, algorithm, request.discount(), budget, request.max_steps)


def prediction_jobs(
    request: Request,
    source: object,
    target_policies: list[Any],
    behavior: object = None,
    actions: Iterable[Any] | None = None,
    *,
    open_ended: bool = False,
) -> list[Job]:
    if actions is not None and not isinstance(source, Log):
        raise TabrlError('actions= is only for a log. Here "uniform" chooses among the legal actions.')
    algorithm = as_online_algorithm(request.algorithm)
    horizon = request.horizon or horizon_of(*target_policies)
    task = open_task(replay_task(source, True, behavior, actions) if isinstance(source, Log) else source, horizon)
    task = adapt_task(task, algorithm, request.max_steps, predicting=True)
    behavior = in_time(behavior, horizon)
    each = [
        task.states.policies(in_time(target, horizon), behavior, algorithm.needs_ratios) for target in target_policies
    ]
    budgets = (_budget(request, task, algorithm, policies, open_ended) for policies in each)
    budget = min(budgets, key=lambda budget: budget.amount)  # they learn from the same steps
    return [
        learning_job(task, algorithm, request.discount(target), budget, request.max_steps, policies)
        for target, policies in zip(target_policies, each, strict=True)
    ]


def _budget(
    request: Request, task: Task, algorithm: OnlineAlgorithm, policies: Policies | None, open_ended: bool
) -> Budget:
    if open_ended and not (request.has_budget or request.has_budget_to_finish):
        return Budget("steps", 0)
    budget = Budget.of(task, request.episodes, request.steps, request.passes, _cost(task, algorithm), policies)
    if request.resume is None or request.resume.origin.schedule_length is None:
        return budget
    amount, counter = request.resume.origin.schedule_length
    if not request.has_budget:
        budget = Budget(request.resume.origin.unit, amount // budget.scale, budget.scale)
    return replace(budget, first_span=(amount, counter))


def _cost(task: Task, algorithm: OnlineAlgorithm) -> int:
    """A task's usual budget allows for some active features."""
    features = algorithm.representation.features
    if features is None or not task.states.uses_ring_buffer:
        return algorithm.cost
    return algorithm.cost * max(1, features.cost(task.box().dimensions) // USUAL_FEATURES)


def start_runs(request: Request, job: Job) -> Runs:
    """The runs, restored if they are resumed, and given their budget."""
    runs = Runs(job, request.seed, range(request.first_run, request.first_run + (request.runs or 1)))
    if request.resume is not None:
        check_same_rule(job.algorithm, request.resume.algorithm)
        runs.restore(request.resume)
    if request.resume is None or request.has_budget or runs.memory.finished().all():
        runs.set_budget(runs.spent() + job.budget.amount * job.budget.scale)
    return runs
