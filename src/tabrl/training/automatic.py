"""The default on a simulator: a table or tiles first, then networks if those are not enough, and the better policy."""

import contextlib
from dataclasses import replace

import numpy as np

from ..algorithms import CountAndPlan, FittedPolicyIteration
from ..algorithms.defaults import MOST_DIMENSIONS, KeepBest
from ..core.errors import StatesNeverRepeat, StatesNotNumeric
from ..engine.job import Job
from ..evaluation.rollouts import Rollouts, measuring_steps
from ..evaluation.selection import Selection, trails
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
from .rare_states import with_nearest_neighbours
from .request import Request
from .trainer import Trainer, attaching_result

MOST_STATES = 2**19  # in a table
MOST_PAIRS = 2**22
MOST_TILED_ACTIONS = 32  # each has weights of its own
STEPS_TO_CLOSE = 2**27  # of a plain simulator: some seconds, in which a table's states must close or it must converge
CHECKING_SHARE = 0.05  # of the usual work of fitting, to check tiles that have converged


class AutomaticTrainer(Trainer):
    @classmethod
    def train(cls, request: Request, source: Task | Log, behavior: object) -> Result:
        assert isinstance(source, Task)
        if source.states.is_declared:
            return _on_declared_states(request, source, behavior)
        learn = _on_continuous_states if source.is_continuous else _on_discrete_states
        return learn(request, source, behavior)


def _on_declared_states(request: Request, task: Task, behavior: object) -> Result:
    """Its user has sized a table, so that gets all the usual work."""
    table = CountAndPlanTrainer.train(replace(request, algorithm=CountAndPlan()), task, behavior)
    return _table_or_networks(request, task, table)


def _on_discrete_states(request: Request, task: Task, behavior: object) -> Result:
    if task.states.actions.too_many_to_list:
        return _fitting(request, task).learn().revised(method="networks, since the actions are too many for a table")
    tabular = replace(request, algorithm=CountAndPlan())
    table = _BoundedTable(tabular, control_job(tabular, task, behavior, open_ended=True))
    with contextlib.suppress(StatesNeverRepeat):
        table.learn()
        if not table.is_too_large:
            result = table.finish()
            if request.baseline is None:
                result = with_nearest_neighbours(result, task)
            return _table_or_networks(request, task, result)
    if request.has_budget:
        left = max(1, table.job.budget.amount - int(table.runs.spent().max()))
        request = replace(request, episodes=request.episodes and left, steps=request.steps and left)
    del table  # which may hold a gigabyte
    return _fitting(request, task).learn().revised(method="networks, since the states are too many for a table")


def _on_continuous_states(request: Request, task: Task, behavior: object) -> Result:
    if len(task.states.actions) > MOST_TILED_ACTIONS or task.box().dimensions > MOST_DIMENSIONS:
        return _fitting(request, task).learn().revised(method="networks, since the task is too large for tiles")
    if request.has_budget and request.baseline is not None:
        return _fitting(request, task).learn().revised(method="networks, since they can start from the baseline")
    tiles = KeepBestTrainer.train(replace(request, algorithm=KeepBest()), task, behavior)
    if request.has_budget or tiles.origin.stopped_early:
        return tiles
    if np.all(tiles.converged):
        brief = _against_networks(tiles, _fitting(request, task, CHECKING_SHARE))
        if brief.networks.origin.stopped_early or brief.shortfall() == 0:
            return tiles.revised(method="tiles, on which a brief run of networks found no way to improve")
    comparison = _against_networks(tiles, _fitting(request, task))
    result = comparison.better("tiles")
    if result.stored_policy is tiles.stored_policy and (shortfall := comparison.shortfall()):
        reason = f"a lookahead finds actions that would add about {shortfall:.3g}, which it has not learned. {GO_ON}"
        return result.revised(reports=[replace(report, converged=False, reason=reason) for report in result.reports])
    return result


def _table_or_networks(request: Request, task: Task, table: Result) -> Result:
    """Networks are tried only if a large table has had all its work, and has not converged."""
    is_final = request.has_budget or table.origin.stopped_early or np.all(table.converged)
    if not is_final and len(table.layout.states) > FEW_STATES:
        with contextlib.suppress(StatesNotNumeric):
            return _against_networks(table, _fitting(request, task)).better("a table")
    return table


def _fitting(request: Request, task: Task, work_share: float = 1) -> FittedTrainer:
    return FittedTrainer(replace(request, algorithm=FittedPolicyIteration()), task, work_share=work_share)


def _against_networks(first: Result, fitting: FittedTrainer) -> _Comparison:
    """Ctrl-C or an error keeps the first method's result, until the networks have been trained enough to judge."""
    with attaching_result(lambda: None if fitting.runs and fitting.runs[-1].report else first):
        networks = fitting.learn()
    return _Comparison(networks, first, fitting)


class _Comparison:
    """Of networks and another method, run by run, on common random numbers."""

    def __init__(self, networks: Result, other: Result, fitting: FittedTrainer) -> None:
        self.networks = networks
        self.other = other
        self.fitting = fitting
        task = fitting.task.renamed(fitting.task.name, networks.origin.max_steps)
        steps = measuring_steps(task, int(np.mean(networks.steps)) // 100)
        self.pairs: list[tuple[Rollouts, Rollouts]] = []
        for run in range(len(other)):
            selection = Selection[Result](task, other.gamma, other.seed, other.origin.first_run + run)
            self.pairs.append((selection.play(networks[run], steps), selection.play(other[run], steps)))
        self.lead = float(np.mean([own.minus(others).mean() for own, others in self.pairs]))

    def better(self, name: str) -> Result:
        """Networks act in any state, so they win a tie. The runs vote, since a result holds one kind of policy."""
        networks_win = np.mean([trails(own, others) for own, others in self.pairs]) <= 0.5
        winner, loser = ("networks", name) if networks_win else (name, "networks")
        if all(len(own.minus(others).returns) for own, others in self.pairs):
            lead = self.lead if networks_win else -self.lead
            method = f"{winner}, whose lead over {loser} was {lead:.3g} on common random numbers"
        else:
            method = f"{winner}, though too few episodes ended to measure a lead over {loser}"
        return (self.networks if networks_win else self.other).revised(method=method)

    def shortfall(self) -> float:
        """By how much the networks, or a lookahead on them, clearly beat the other method. Otherwise 0."""
        size = abs(np.mean([report.estimate.value for report in self.other.reports]))
        gain = float(np.mean([run.lookahead_gain for run in self.fitting.runs if isinstance(run, ControlRun)]))
        if min(gain, self.lead + gain) > LOOKAHEAD_TOLERANCE * size:
            return self.lead + gain
        errors = [own.minus(others).standard_error() for own, others in self.pairs]
        surely = self.lead - CANDIDATE_Z * np.linalg.norm(errors) / len(errors)
        return self.lead if surely > FittedPolicyIteration.tolerance * size else 0.0


class _BoundedTable(CountAndPlanTrainer):
    """It gives up where networks are likely to do better."""

    def __init__(self, request: Request, job: Job) -> None:
        super().__init__(request, job, job.task)
        index = self.runs.index
        n_actions = len(job.task.layout.actions)
        index.max_states = min(index.max_states, MOST_STATES, MOST_PAIRS // n_actions)
        if request.steps is not None:  # a table needs a step for each pair
            index.max_states = min(index.max_states, max(FEW_STATES, job.budget.amount // n_actions))

    @property
    def is_too_large(self) -> bool:
        return bool(self.runs.index.over_limit)

    def assess(self) -> bool:
        return self.is_too_large or super().assess()

    def _cap(self, run: int) -> int:
        explorer = self.schedules[run].explorer
        is_closed = explorer.n_found[run] <= explorer.max_expanded[run]
        return min(super()._cap(run), UNLIMITED if is_closed else self.task.steps_in_time_of(STEPS_TO_CLOSE))
