"""`train` and `predict`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypedDict, Unpack, overload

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

type _Policy = str | Mapping[Any, Any] | HasPolicy | Callable[[Any], Any] | np.ndarray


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
    callback: Callable[[Result], Any] | None = None,
    every: int | None = None,
    behavior: Any = None,
) -> Result:
    """Learn a good policy.

    If Ctrl-C or an error in the source stops the work, the exception's `result` holds what had been learned.

    Args:
        source: a Gymnasium id or environment, a built-in task's name, "file.py:name", an `MDP`, a `Simulator`, a `Log`
            or its file.
        algorithm: such as `Sarsa(lam=0.9)`. By default `CountAndPlan()`, tiles for continuous states, or `Batch()` for
            a log.
        gamma: the discount, from 0 to 1, or "average" for the reward per step. By default 0.99.
        episodes: each run's budget. With no budget the default learner stops by itself, and any other gets one that
            suits the source.
        steps: each run's budget, in place of `episodes`.
        runs: how many independent runs, up to 10⁹. Arrays then gain a leading axis.
        seed: a whole number. By default a fresh one, which the result shows.
        max_steps: cuts each episode after this many steps, in place of the task's time limit.
        horizon: episodes end after this many steps, and a state is `(t, state)`, with t from 0.
        workers: how many threads share the runs. By default, one for each core.
        passes: the budget on a log: how often to replay it.
        resume: an earlier result, to which the budget is added.
        progress: whether to show a bar. By default, only for long work on a terminal or in a notebook.
        callback: gets the result so far, and stops the run by returning True.
        every: how much of the budget passes between calls of `callback`. By default a hundredth. A default learner with
            no budget, or on continuous states, calls it at each review.
        behavior: the policy that made a log. By default its probability column says, or else its counts.

    Example:
        result = tabrl.train("Taxi-v4", tabrl.QLearning(alpha=0.1), episodes=2000, seed=0)
    """
    source = open_source(source)
    request = Request(
        algorithm,
        gamma,
        seed,
        runs,
        max_steps,
        workers,
        progress,
        resume,
        episodes,
        steps,
        passes,
        horizon,
        callback,
        every,
    )
    if isinstance(source, Log) and isinstance(request.algorithm, Batch | None):
        from ..offline import train_batch

        return train_batch(source, request.batch(), gamma=request.discount(), seed=request.seed, behavior=behavior)
    job = request.control(source, behavior)
    return _carry_out(request, [job], job.task)[0]


class _Options(TypedDict, total=False):
    behavior: Any
    gamma: float | str | None
    episodes: int | None
    steps: int | None
    runs: int | None
    seed: int | None
    max_steps: int | None
    horizon: int | None
    workers: int | None
    passes: int | None
    resume: Result | None
    progress: bool | None
    callback: Callable[[Result], Any] | None
    every: int | None
    actions: Iterable[Any] | None


@overload
def predict[P: _Policy](  # type: ignore[overload-overlap]
    source: Any, policy: list[P], algorithm: Any = None, **options: Unpack[_Options]
) -> list[Result]: ...
@overload
def predict(source: Any, policy: Any = None, algorithm: Any = None, **options: Unpack[_Options]) -> Result: ...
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
    callback: Callable[[Result], Any] | None = None,
    every: int | None = None,
    actions: Iterable[Any] | None = None,
) -> Result | list[Result]:
    """Learn the values of a given policy.

    The episodes of a table or a simulator run past its time limit, unless `max_steps` is given.

    Args:
        source: a Gymnasium id or environment, a built-in task's name, "file.py:name", an `MDP`, a `Simulator`, a `Log`
            or its file.
        policy: "uniform", an array, a dict, a function of the state, a result or a solution. On a log, None is its own
            policy. A list of policies gives a list of results, all from the same steps.
        algorithm: such as `TD(lam=0.8)`. By default `CountAndPlan()`, tiles for continuous states, or `Batch()` for a
            log.
        behavior: the policy that acts instead, or that made a log.
        gamma: the discount, from 0 to 1, or "average" for the reward per step. By default 0.99.
        episodes: each run's budget. With no budget the default learner stops by itself, and any other gets one that
            suits the source.
        steps: each run's budget, in place of `episodes`.
        runs: how many independent runs, up to 10⁹. Arrays then gain a leading axis.
        seed: a whole number. By default a fresh one, which the result shows.
        max_steps: cuts each episode after this many steps, in place of the task's time limit.
        horizon: episodes end after this many steps, and a state is `(t, state)`, with t from 0.
        workers: how many threads share the runs. By default, one for each core.
        passes: the budget on a log: how often to replay it.
        resume: an earlier result, to which the budget is added.
        progress: whether to show a bar. By default, only for long work on a terminal or in a notebook.
        callback: gets the result so far, and stops the run by returning True.
        every: how much of the budget passes between calls of `callback`. By default a hundredth. A default learner with
            no budget, or on continuous states, calls it at each review.
        actions: what "uniform" spans in a log: a list, or a dict of lists by state.

    Example:
        values = tabrl.predict("random_walk", "uniform", tabrl.TD(lam=0.8), gamma=1, episodes=100).v
    """
    source, actions = open_source(source), spanned(actions)
    request = Request(
        algorithm,
        gamma,
        seed,
        runs,
        max_steps,
        workers,
        progress,
        resume,
        episodes,
        steps,
        passes,
        horizon,
        callback,
        every,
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
