"""Joins some runs into one `Result`."""

from dataclasses import replace

import numpy as np

from ...core.codes import EPISODE
from ...results.history import History
from ...results.networks import NetworkPolicy, NetworkValues
from ...results.origin import Origin
from ...results.result import Result
from ...results.stored_policies import NoPolicy, StoredPolicy
from ..request import Request
from .run import FittedRun

MARKS = 100  # of the curve of a task that never ends


def result_of(request: Request, runs: list[FittedRun], seconds: float, stopped: str) -> Result:
    """`stopped` says how they were stopped early, if they were."""
    settings = runs[0].settings
    task = settings.task
    earlier = request.resume
    policy = _joined([run.policy() for run in runs])
    origin = Origin(
        source=task.name,
        how=task.dynamics.how,
        backend=task.dynamics.backend,
        algorithm=request.algorithm,
        gamma=settings.gamma,
        seed=request.seed,
        runs=request.runs,
        first_run=request.first_run,
        unit="episodes" if settings.unit == "episodes" else "steps",
        max_steps=task.clock.max_steps,
        horizon=task.clock.horizon,
        seconds=seconds + (earlier.seconds if earlier else 0),
        is_prediction=isinstance(policy, NoPolicy),
        identity=task.dynamics.identity,
        stopped_early=bool(stopped),
        logs_iid_episodes_only=True,
        semi_markov=any(not np.isclose(run.iteration.mean_duration, 1) for run in runs),
        notes={**task.notes, **({"stopped": f"{stopped}; resume goes on from here"} if stopped else {})},
    )
    counters = {
        "steps": np.array([run.iteration.steps for run in runs]),
        "truncations": np.array([0 if run.is_average else run.chains.truncations for run in runs]),
    }
    if earlier is not None:
        counters = {name: count + earlier.counters[name] for name, count in counters.items()}
    reports = [run.report for run in runs if run.report is not None]
    if len(reports) < len(runs) or stopped:
        reports = []
    if settings.gamma == "average":
        gains = [report.estimate.value for report in reports] or [run.iteration.critic.gain for run in runs]
        counters["gain"] = np.array(gains)
        counters["cumulative_reward"] = np.array([_marks(run) for run in runs])
    checkpoint = {"iterations": np.array([run.iteration.count for run in runs])}  # the networks are all else it needs
    return Result(origin, policy, counters, _history(runs, earlier), checkpoint, reports)


def _joined(policies: list[StoredPolicy]) -> StoredPolicy:
    each = [policy.values for policy in policies if isinstance(policy.values, NetworkValues)]
    values = replace(
        each[0],
        runs=len(each),
        critics=tuple(one.critics[0] for one in each),
        offsets=tuple(one.offsets[0] for one in each),
        scales=tuple(one.scales[0] for one in each),
        categories=max((one.categories for one in each), key=len),
    )
    acting = [policy for policy in policies if isinstance(policy, NetworkPolicy)]
    return NetworkPolicy(values, [one.actors[0] for one in acting], acting[0].simulator) if acting else NoPolicy(values)


def _marks(run: FittedRun) -> np.ndarray:
    steps, earned = np.transpose(run.cumulative_reward)
    marks = np.linspace(0, steps[-1], MARKS + 1)[1:]
    return np.column_stack([marks, np.interp(marks, steps, earned)])


def _history(runs: list[FittedRun], earlier: Result | None) -> History:
    """Under "average" a chain's restart ends no episode of the task."""
    chunks = list(earlier.history.chunks) if earlier else []
    for number, run in enumerate(runs):
        page = np.concatenate([np.zeros(0, EPISODE), *([] if run.is_average else run.chains.episodes)])
        chunks.append((number, np.array([len(page)]), [page]))
    return History(len(runs), chunks)
