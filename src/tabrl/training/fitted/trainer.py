"""Opens the simulator, advances the runs on all cores, and makes their result."""

import functools
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import scipy.linalg  # noqa: F401 (its BLAS is the one that kernels call, and must be loaded before it can be limited)
import threadpoolctl

from ...algorithms import FittedPolicyIteration
from ...algorithms.saving import check_same_rule
from ...core import checks, progress
from ...core.errors import TabrlError
from ...core.layout import Labels
from ...core.policies import as_policy
from ...engine.budget import Budget
from ...engine.threads import all_cores
from ...fitting.python_simulation import PythonSimulation
from ...fitting.simulation import Simulation
from ...logs.log import Log
from ...results.horizons import in_time
from ...results.networks import NetworkValues
from ...results.result import Result
from ...sources.dynamics.simulator import SimulatorDynamics
from ...sources.task import Task
from ...sources.undeclared import with_undeclared_states
from ..request import Request
from ..trainer import Trainer, attaching_result
from .control import ControlRun
from .prediction import PredictionRun
from .results import result_of
from .run import FittedRun, Settings

USUAL_WORK = 45e6  # see `fitting/lookahead.py`
USUAL_PARTS = 4  # of an action. Each one more adds the usual work again.
MOST_WORK = 5 * USUAL_WORK
PREDICTION_SHARE = 0.1  # of the work
CALLBACKS = 100  # in a budget


class FittedTrainer(Trainer):
    @classmethod
    def train(cls, request: Request, source: Task | Log, behavior: object) -> Result:
        return cls(request, source, behavior).learn()

    @classmethod
    def predict(
        cls,
        request: Request,
        source: Task | Log,
        target_policies: list[Any],
        behavior: object,
        actions: Iterable[Any] | None,
    ) -> list[Result]:
        if actions is not None:
            raise TabrlError('actions= is only for a log. Here "uniform" chooses among the legal actions.')
        trainer = cls(request, source, behavior, PREDICTION_SHARE)
        policies = [as_policy(in_time(one, trainer.task.clock.horizon)) for one in target_policies]
        gammas = map(request.discount, target_policies)
        return [
            trainer.learn(functools.partial(PredictionRun, policy=policy), gamma)
            for policy, gamma in zip(policies, gammas, strict=True)
        ]

    def __init__(self, request: Request, source: Task | Log, behavior: object = None, work_share: float = 1) -> None:
        """`work_share` is of the usual work, which it does where the request has no budget."""
        assert isinstance(request.algorithm, FittedPolicyIteration)
        self.request = request
        self.task = _opened(source, request.max_steps)
        if behavior is not None:
            raise TabrlError("FittedPolicyIteration follows the policy that it learns about, so it takes no behavior.")
        n_parts = len(self.task.states.actions.part_sizes)
        self.unit = "work"
        self.amount = work_share * min(MOST_WORK, USUAL_WORK * max(1, 1 + n_parts - USUAL_PARTS))
        if request.has_budget:
            budget = Budget.of(self.task, request.episodes, request.steps, request.passes)
            self.unit = budget.unit
            self.amount = budget.amount
        self.runs: list[FittedRun] = []

    def learn(self, new_run: Callable[..., FittedRun] = ControlRun, gamma: float | str | None = None) -> Result:
        request = self.request
        gamma = request.discount() if gamma is None else gamma
        if gamma == "average":
            self.task.check_endless()
        simulation = self._simulation(is_prediction=new_run is not ControlRun)
        began = time.perf_counter()

        def result(stopped: str = "") -> Result:
            return result_of(request, self.runs, time.perf_counter() - began, stopped)

        with self._threads() as pool:
            settings = Settings(
                self.task,
                gamma,
                self.unit,
                self.amount,
                request.algorithm.tolerance,
                request.seed,
                pool,
                request.baseline,
            )
            self.runs = [
                new_run(settings, simulation(), request.first_run + run, request.resume and request.resume[run])
                for run in range(request.runs or 1)
            ]
            with attaching_result(lambda: result("early")), progress.bar(self.task.name, self._done, request.progress):
                is_whole = self._advance(result)
            return result("" if is_whole else "by the callback")

    def _advance(self, result: Callable[[], Result]) -> bool:
        """Gives False if the callback stopped it."""
        request = self.request
        stride = request.every / self.amount if request.every and request.has_budget else 1 / CALLBACKS
        while unfinished := [run for run in self.runs if run.stages]:
            goal = min(run.spent for run in unfinished) + stride
            for run in unfinished:
                while run.stages and run.spent < goal:
                    with progress.deferred_interrupt():
                        run.advance()
            if request.callback is not None and checks.is_true(request.callback(result())):
                return not any(run.stages for run in self.runs)
        return True

    def _done(self) -> float:
        return sum(run.spent / run.stages[-1].end if run.stages else 1 for run in self.runs) / len(self.runs)

    @contextmanager
    def _threads(self) -> Iterator[ThreadPoolExecutor]:
        """The matrices are too small for BLAS to share out. Python code gets one thread, and so keeps its order."""
        workers = 1 if self.task.in_python else self.request.workers or all_cores()
        with threadpoolctl.threadpool_limits(1, "blas"), ThreadPoolExecutor(workers) as pool:
            yield pool

    def _simulation(self, is_prediction: bool) -> Callable[[], Simulation]:
        """Makes one for each run."""
        dynamics = self.task.dynamics
        resumed = self.request.resume
        categories = Labels([])
        if resumed is not None:
            check_same_rule(self.request.algorithm, resumed.algorithm)
            origin = resumed.origin
            saved = origin.identity, origin.horizon, origin.is_prediction, resumed.layout.actions
            if saved != (dynamics.identity, self.task.clock.horizon, is_prediction, self.task.states.actions):
                raise TabrlError(f"This result cannot be resumed here: it came from another source, {origin.source}.")
            assert isinstance(resumed.value_function, NetworkValues)
            categories = resumed.value_function.categories
        if isinstance(dynamics, SimulatorDynamics):
            return lambda: Simulation(dynamics)
        return functools.partial(PythonSimulation, dynamics.simulator, list(categories))


def _opened(source: Task | Log, max_steps: int | None) -> Task:
    """The task, with its states as the numbers that they are made of, and not as rows of a table."""
    if isinstance(source, Log) or not source.can_look_ahead:
        raise TabrlError(
            f"FittedPolicyIteration tries several actions from one state, so it needs a Simulator of one player, and "
            f"{source.name} is not one. Leave out the algorithm, or write the task as a Simulator."
        )
    task = with_undeclared_states(source)
    return task.renamed(task.name, task.clock.max_steps if max_steps is None else checks.count("max_steps", max_steps))
