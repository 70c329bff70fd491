"""The default on a simulator: a table or tiles first, then networks if those are not enough, and the better policy."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..algorithms import CountAndPlan, FittedPolicyIteration
from ..algorithms.defaults import MOST_DIMENSIONS, KeepBest
from ..core.errors import StatesNeverRepeat, StatesNotNumeric
from ..engine.job import Job
from ..evaluation.rollouts import measuring_steps
from ..evaluation.selection import TRAILING_Z, Selection
from ..logs.log import Log
from ..results.convergence import GO_ON
from ..results.result import Result
from ..rules.interfaces import UNLIMITED
from ..sources.task import FEW_STATES, Task
from .candidates import CANDIDATE_Z
from .count_and_plan import CountAndPlanTrainer
from .fitted.control import ControlRun
from .fitted.trainer import FittedTrainer
from .fitted.verdict import LOOKAHEAD_TOLERANCE
from .jobs import control_job
from .keep_best import KeepBestTrainer
from .request import Request
from .trainer import Trainer, attaching_result, warn_unless_converged

MOST_STATES = 2**19  # in a table
MOST_PAIRS = 2**22
MOST_TILED_ACTIONS = 32  # each has weights of its own
STEPS_TO_CLOSE = 2**27  # of a plain simulator: some seconds, in which a table's states must close or it must converge
CHECKING_SHARE = 0.05  # of the usual work of fitting, to check tiles that have converged


class AutomaticTrainer(Trainer):
    @classmethod
    def train(cls, request: Request, source: Task | Log, behavior: object) -> Result:
        assert isinstance(source, Task)
        if source.is_continuous:
            result = _on_continuous_states(request, source, behavior)
        else:
            result = _on_discrete_states(request, source, behavior)
        if not request.has_budget:
            warn_unless_converged(result)
        return result

    @classmethod
    def predict(
        cls,
        request: Request,
        source: Task | Log,
        target_policies: list[Any],
        behavior: object,
        actions: Iterable[Any] | None,
    ) -> list[Result]:
        raise NotImplementedError("It chooses among policies, so `predict` never uses it.")


def _on_discrete_states(request: Request, task: Task, behavior: object) -> Result:
    if task.states.actions.too_many_to_list:
        return _with_method(_fitting(request, task).learn(), "networks, since the actions are too many for a table")
    tabular = replace(request, algorithm=CountAndPlan())
    table = _BoundedTable(tabular, control_job(tabular, task, behavior, open_ended=True))
    with contextlib.suppress(StatesNeverRepeat):
        table.learn()
        if not table.is_too_large:
            result = table.finish()
            if _is_final(request, result) or len(result.layout.states) <= FEW_STATES:
                return result
            with contextlib.suppress(StatesNotNumeric):
                return _better_of(result, "a table", _learn_after(result, _fitting(request, task)), task)
            return result
    if request.has_budget:
        left = max(1, table.job.budget.amount - int(table.runs.spent().max()))
        request = replace(request, episodes=request.episodes and left, steps=request.steps and left)
    del table  # which may hold a gigabyte
    return _with_method(_fitting(request, task).learn(), "networks, since the states are too many for a table")


def _on_continuous_states(request: Request, task: Task, behavior: object) -> Result:
    if len(task.states.actions) > MOST_TILED_ACTIONS or task.box().dimensions > MOST_DIMENSIONS:
        return _with_method(_fitting(request, task).learn(), "networks, since the task is too large for tiles")
    tiles = _Tiles.train(replace(request, algorithm=KeepBest()), task, behavior)
    if request.has_budget or tiles.origin.stopped_early:
        return tiles
    if np.all(tiles.converged):
        check = _fitting(request, task, CHECKING_SHARE)
        if (brief := _learn_after(tiles, check)).origin.stopped_early or _shortfall(tiles, check, brief) == 0:
            return _with_method(tiles, "tiles, on which a brief run of networks found no way to improve")
    fitting = _fitting(request, task)
    networks = _learn_after(tiles, fitting)
    result = _better_of(tiles, "tiles", networks, task)
    if result.stored_policy is tiles.stored_policy and (shortfall := _shortfall(tiles, fitting, networks)):
        reason = f"a lookahead finds actions that would add about {shortfall:.3g}, which it has not learned. {GO_ON}"
        reports = [replace(report, converged=False, reason=reason) for report in result.reports]
        return Result(result.origin, result.stored_policy, result.counters, result.history, result.checkpoint, reports)
    return result


def _is_final(request: Request, result: Result) -> bool:
    return request.has_budget or result.origin.stopped_early or bool(np.all(result.converged))


def _fitting(request: Request, task: Task, work_share: float = 1) -> FittedTrainer:
    return FittedTrainer(replace(request, algorithm=FittedPolicyIteration()), task, work_share=work_share)


def _learn_after(first: Result, fitting: FittedTrainer) -> Result:
    """Ctrl-C or an error keeps the first method's result, until the networks have been trained enough to judge."""
    with attaching_result(lambda: None if fitting.runs and fitting.runs[-1].report else first):
        return fitting.learn()


def _shortfall(tiles: Result, fitting: FittedTrainer, networks: Result) -> float:
    """By how much the networks, or a lookahead on them, clearly beat the tiles. Otherwise 0."""
    lead, standard_error = _lead(networks, tiles, fitting.task)
    size = abs(np.mean([report.estimate.value for report in tiles.reports]))
    gain = float(np.mean([run.lookahead_gain for run in fitting.runs if isinstance(run, ControlRun)]))
    if min(gain, lead + gain) > LOOKAHEAD_TOLERANCE * size:
        return lead + gain
    return lead if lead - CANDIDATE_Z * standard_error > FittedPolicyIteration.tolerance * size else 0.0


def _lead(networks: Result, other: Result, task: Task) -> tuple[float, float]:
    """With its standard error. It is the mean over their runs, since a result holds one kind of policy."""
    task = task.renamed(task.name, networks.origin.max_steps)
    steps = measuring_steps(task, int(np.mean(networks.steps)) // 100)
    paired = []
    for run in range(len(other)):
        selection = Selection[Result](task, other.gamma, other.seed, other.origin.first_run + run)
        paired.append(selection.play(networks[run], steps).minus(selection.play(other[run], steps)))
    errors = [one.standard_error() for one in paired]
    return float(np.mean([one.mean() for one in paired])), float(np.linalg.norm(errors)) / len(paired)


def _better_of(first: Result, name: str, networks: Result, task: Task) -> Result:
    """Networks act in any state, so they win a tie."""
    lead, standard_error = _lead(networks, first, task)
    if lead + TRAILING_Z * standard_error >= 0:
        return _with_method(networks, f"networks, whose lead over {name} was {lead:.3g} on common random numbers")
    return _with_method(first, f"{name}, whose lead over networks was {-lead:.3g} on common random numbers")


def _with_method(result: Result, method: str) -> Result:
    result.origin = replace(result.origin, notes=result.origin.notes | {"method": method})
    return result


class _Tiles(KeepBestTrainer):
    def warn_unless_converged(self, result: Result) -> None:
        """Another method may yet converge."""


class _BoundedTable(CountAndPlanTrainer):
    """It gives up where networks are likely to do better."""

    def __init__(self, request: Request, job: Job) -> None:
        super().__init__(request, job, job.task)
        index = self.runs.index
        index.max_states = min(index.max_states, MOST_STATES, MOST_PAIRS // len(job.task.layout.actions))

    @property
    def is_too_large(self) -> bool:
        return bool(self.runs.index.over_limit)

    def assess(self) -> bool:
        return self.is_too_large or super().assess()

    def _cap(self, run: int) -> int:
        explorer = self.schedules[run].explorer
        is_closed = explorer.n_found[run] <= explorer.max_expanded[run]
        return min(super()._cap(run), UNLIMITED if is_closed else self.task.steps_in_time_of(STEPS_TO_CLOSE))

    def warn_unless_converged(self, result: Result) -> None:
        """Another method may yet converge."""
