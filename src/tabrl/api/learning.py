"""`train` and `predict`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from ..algorithms import Batch, as_algorithm, default_algorithm
from ..core.errors import TabrlError
from ..core.pair_policies import spanned
from ..core.policies import HasPolicy, Policy
from ..engine.resolve import open_source, open_task
from ..evaluation.constraints import Constraints
from ..logs.log import Log
from ..results.horizons import horizon_of
from ..results.result import Result
from ..sources.task import FEW_STATES, Task
from ..training.constrained import trainer_for
from ..training.request import Request
from ..training.trainer import predictor_of, warning_unless_converged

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
    baseline: Any = None,
    at_most: Mapping[str, float] | None = None,
    at_least: Mapping[str, float] | None = None,
) -> Result:
    """Learn a good policy.

    If Ctrl-C or an error in the source stops the work, the exception's `result` holds what had been learned.

    Args:
        source: a Gymnasium id or environment, a built-in task's name, "file.py:name", an `MDP`, a `Simulator`, a `Log`
            or its file.
        algorithm: such as `Sarsa(lam=0.9)`. By default `CountAndPlan()`, tiles for continuous states, or `Batch()` for
            a log. On a simulator, `FittedPolicyIteration()` takes over where a table or tiles are not enough.
        gamma: the discount, from 0 to 1, or "average" for the reward per step. By default 0.99.
        episodes: each run's budget. With no budget the default learner stops by itself, and any other gets one that
            suits the source.
        steps: each run's budget, in place of `episodes`.
        runs: how many independent runs, up to 10⁹. Arrays then gain a leading axis.
        seed: a whole number. By default a fresh one, which the result shows.
        max_steps: cuts each episode after this many steps, in place of the task's time limit.
        horizon: episodes end after this many steps, and a state is `(t, state)`, with t from 0.
        workers: how many threads share the work. By default, one for each core.
        passes: the budget on a log: how often to replay it.
        resume: an earlier result, to which the budget is added.
        progress: whether to show a bar. By default, only for long work on a terminal or in a notebook.
        callback: gets the result so far, and stops the run by returning True.
        every: how much of the budget passes between calls of `callback`. By default a hundredth. A default learner with
            no budget, or on continuous states, calls it at each check.
        behavior: the policy that made a log. By default its probability column says, or else its counts.
        baseline: any policy, such as a rule of thumb. It acts wherever the learner knows too little, and is itself the
            result unless it is clearly beaten. `result.estimate.gain` is the paired gain over it.
        at_most: upper bounds on the means of a simulator's metrics, as `{"lost": 0.2}`. Each is summed or averaged as
            the reward is. The policy meets them on fresh episodes, or the call raises an error.
        at_least: lower bounds, in the same way.

    Returns:
        A `Result` with the policy, its values and the returns earned while learning. That of a default learner also
        says whether it has converged.

    Raises:
        TabrlError: if an argument is invalid, the algorithm does not suit the source, or no policy that was found meets
            `at_most` and `at_least`.
        InfiniteValueError: if the value is found to be infinite, as it can be with `gamma=1`.
        DivergedError: if the values grow far beyond what the rewards allow.
        Interrupted: on Ctrl-C. Its `result` holds what had been learned.

    Warns:
        ConvergenceWarning: if the default learner had no budget and stopped before it converged.

    Example:
        result = tabrl.train("Taxi-v4", tabrl.QLearning(alpha=0.1), episodes=2000, seed=0)
    """
    request = Request(
        algorithm=algorithm,
        gamma=gamma,
        seed=seed,
        runs=runs,
        max_steps=max_steps,
        workers=workers,
        progress=progress,
        resume=resume,
        episodes=episodes,
        steps=steps,
        passes=passes,
        horizon=horizon,
        callback=callback,
        every=every,
        constraints=Constraints.of(at_most, at_least),
    )
    source = _open(request, source, predicting=False)
    baseline = _baseline_of(resume) if baseline is None else baseline
    if baseline is None:
        return warning_unless_converged(request, trainer_for(request)(request, source, behavior))
    from ..training.baseline import train_with_baseline

    return warning_unless_converged(request, train_with_baseline(request, source, behavior, baseline))


def _baseline_of(resumed: Result | None) -> Policy | None:
    """Without it, a resumed policy would lose what it falls back on."""
    if resumed is None or (baseline := resumed.stored_policy.baseline) is None:
        return None
    if baseline.policy is None:
        raise TabrlError("The result to resume has a baseline, and a saved file holds no code. Give baseline again.")
    return baseline.policy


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
            no budget, or on continuous states, calls it at each check.
        actions: what "uniform" spans in a log: a list, or a dict of lists by state.

    Returns:
        A `Result` with the policy's values, or a list of results if `policy` is a list of policies.

    Raises:
        TabrlError: if an argument is invalid, the algorithm cannot predict, or `policy` takes an action that `behavior`
            never takes.
        InfiniteValueError: if the value is found to be infinite, as it can be with `gamma=1`.
        DivergedError: if the values grow far beyond what the rewards allow.
        Interrupted: on Ctrl-C. Its `result` holds what had been learned.

    Warns:
        ConvergenceWarning: if the default learner had no budget and stopped before it converged.

    Example:
        values = tabrl.predict("random_walk", "uniform", tabrl.TD(lam=0.8), gamma=1, episodes=100).v
    """
    request = Request(
        algorithm=algorithm,
        gamma=gamma,
        seed=seed,
        runs=runs,
        max_steps=max_steps,
        workers=workers,
        progress=progress,
        resume=resume,
        episodes=episodes,
        steps=steps,
        passes=passes,
        horizon=horizon,
        callback=callback,
        every=every,
    )
    several = _lists_policies(policy)
    target_policies = list(policy) if several else [policy]
    source = _open(request, source, predicting=True, horizon=horizon_of(*target_policies))
    results = predictor_of(request.algorithm).predict(request, source, target_policies, behavior, spanned(actions))
    results = [warning_unless_converged(request, result) for result in results]
    return results if several else results[0]


def _open(request: Request, source: Any, predicting: bool, horizon: int | None = None) -> Task | Log:
    """Open the source, and give the request the algorithm that suits it, unless it has one."""
    source = open_source(source)
    if not isinstance(source, Log):
        source = open_task(source, request.horizon or horizon)
    if request.algorithm is None and isinstance(source, Log):
        request.algorithm = Batch()
    elif request.algorithm is None:
        is_small_table = source.states.is_declared and len(source.layout.states) <= FEW_STATES
        may_fit = source.can_look_ahead and not is_small_table
        request.algorithm = default_algorithm(source.is_continuous, predicting, may_fit)
    request.algorithm = as_algorithm(request.algorithm)
    return source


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
