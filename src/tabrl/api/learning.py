"""`train` and `predict`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..algorithms import Batch
from ..core.errors import TabrlError
from ..core.policies import HasPolicy, spanned
from ..engine.job import Job
from ..engine.request import Request
from ..engine.resolve import open_source
from ..logs.log import Log
from ..results.result import Result
from ..sources.stepped import Tape
from ..sources.task import Task


def train(
    source: Any,
    algorithm: Any = None,
    *,
    gamma: float | str | None = None,
    episodes: int | None = None,
    steps: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
    max_steps: int | None = None,
    horizon: int | None = None,
    workers: int | None = None,
    passes: int | None = None,
    resume: Result | None = None,
    progress: bool | None = None,
    behavior: Any = None,
) -> Result:
    """Learn a good policy: by default with `CountAndPlan()`, tiles for continuous states, or `Batch()` for a log.

    The budget is `episodes` or `steps` for each run, or `passes` over a log; with none, the default learner
    stops by itself, and any other gets a budget that suits the source.
    `gamma` is 0.99 unless given. `runs=n` makes n independent runs, on `workers` threads. `max_steps` replaces the
    task's time limit. `behavior` is the policy that made a log. `resume` adds the budget to an earlier result.
    With a `horizon`, episodes end after that many steps, and a state is `(t, state)`, with t from 0.

    If Ctrl-C or an error in the source stops the work, the exception's `result` holds what had been learned.
    """
    source = open_source(source)
    request = Request(
        algorithm, gamma, seed, runs, max_steps, workers, progress, resume, episodes, steps, passes, horizon
    )
    if isinstance(source, Log) and isinstance(request.algorithm, Batch | None):
        from ..offline import train_batch

        return train_batch(source, request.batch(), gamma=request.discount(), seed=request.seed, behavior=behavior)
    job = request.control(source, behavior)
    return _carry_out(request, [job], job.task)[0]


def predict(
    source: Any,
    policy: Any = None,
    algorithm: Any = None,
    *,
    behavior: Any = None,
    gamma: float | str | None = None,
    episodes: int | None = None,
    steps: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
    max_steps: int | None = None,
    horizon: int | None = None,
    workers: int | None = None,
    passes: int | None = None,
    resume: Result | None = None,
    progress: bool | None = None,
    actions: Iterable[Any] | None = None,
) -> Any:
    """Learn the values of `policy`: by default with `CountAndPlan()`, or from a log with `Batch()`.

    Settings are as in `train`. With `behavior`, that policy acts instead. On a log, `policy=None` is the logging
    policy, and "uniform" spans `actions`. A list of policies gives a list of results, all from the same steps. The
    episodes of a table or a simulator run past its time limit, unless `max_steps` is given.
    """
    source, actions = open_source(source), spanned(actions)
    request = Request(
        algorithm, gamma, seed, runs, max_steps, workers, progress, resume, episodes, steps, passes, horizon
    )
    several = _lists_policies(policy)
    targets = list(policy) if several else [policy]
    if isinstance(source, Log) and isinstance(request.algorithm, Batch | None):
        from ..offline import predict_batch

        settings = {"behavior": behavior, "actions": actions}
        results: list[Any] = [
            predict_batch(source, one, request.batch(), gamma=request.discount(one), **settings) for one in targets
        ]
        return results if several else results[0]
    if several and resume is not None:
        raise TabrlError("resume goes on from one result, so give it with that result's own policy.")
    if several and behavior is None and not isinstance(source, Log):
        raise TabrlError('Several policies learn from one stream of steps. Say what acts, as in behavior="uniform".')
    planned = request.predictions(source, targets, behavior, actions)
    task = planned[0].task
    if len(planned) > 1 and task.in_python:
        tape = Tape(
            task.source.env
        )  # a compiled source repeats itself from the seed; an environment need not, and is slow
        planned = [replace(job, task=task.through(tape.player())) for job in planned]
    results = _carry_out(request, planned, task)
    return results if several else results[0]


def _carry_out(request: Request, jobs: list[Job], task: Task) -> list[Result]:
    if jobs[0].algorithm.keeps_best:
        from .keeping_best import keep_best

        return [keep_best(request, job) for job in jobs]
    if not jobs[0].algorithm.stops_itself:
        return [request.carry_out(job) for job in jobs]
    from .converging import Learning

    # All the counting comes first, since fresh episodes would move an environment that the jobs share.
    counted = [Learning(request, job).count() for job in jobs]
    return [learning.result(task) for learning in counted]


def _lists_policies(policy: Any) -> bool:
    """A list of numbers, or of plain rows that each sum to 1, is one policy written as an array."""
    if not isinstance(policy, list | tuple) or not policy:
        return False
    if any(isinstance(item, str | Mapping | HasPolicy | None) or callable(item) for item in policy):
        return True
    shapes = {np.shape(item) for item in policy}
    if len(shapes) > 1 or len(shape := shapes.pop()) > 1:
        return True
    if not shape:
        return False
    rows = np.asarray(policy)
    of_actions = isinstance(policy[0], np.ndarray) and rows.dtype.kind in "iu"
    return of_actions or bool((rows % 1 == 0).all() and (rows.sum(axis=1) != 1).any())
