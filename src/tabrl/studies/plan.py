"""A checked sweep, and how its runs are cut into batches. The cuts never depend on the workers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..algorithms import Algorithm, OnlineAlgorithm
from ..core import checks
from ..core.errors import RateError, TabrlError
from ..engine.budget import Budget
from ..engine.job import Job
from ..engine.resolve import open_task
from ..logs.log import Log
from ..results.horizons import horizon_of
from ..results.result import Result
from ..training.jobs import control_job, prediction_jobs
from ..training.request import Request
from ..training.trainer import predictor_of, trainer_of, warning_unless_converged
from . import measures
from .terms import Terms

# In episodes and in steps, by the budget's clock.
MAX_UNREAD = {"episode": 2**18, "step": 2**21}  # so a batch's episode log stays small
LEAST_PER_STOP = {"episode": 2**10, "step": 2**14}  # so Python's share of the time does
MOST_CELLS = 2**18  # in a batch's tables, and in its curves
LEAST_BATCHES = 32  # so a small study still spreads over the cores


class Plan:
    """Building it refuses all that can be refused before any work."""

    def __init__(
        self,
        source: object,
        algorithms: list[Algorithm],
        request: Request,
        policy: object,
        behavior: object,
        wanted: list[Any],
        checkpoints: object,
        minimize: bool | None,
    ) -> None:
        self.source = source if isinstance(source, Log) else open_task(source, request.horizon or horizon_of(policy))
        self.algorithms = algorithms
        self.request = request
        self.policy = policy
        self.behavior = behavior
        budgets = self._budgets()
        self._first_online = min(budgets, default=None)
        # A default budget suits one algorithm's cost, and a fair comparison needs the same for all.
        if budgets:
            budget = min(budgets.values(), key=lambda budget: budget.amount)
            self.request = replace(request, **{budget.unit: budget.amount})  # type: ignore[arg-type]
        self._latest: tuple[int, Job] | None = None
        self.stepped = not isinstance(self.source, Log) and self.source.in_python
        terms = self.terms()
        self.measures = [measures.choose(one, checkpoints, minimize, terms, policy) for one in wanted]

    def _budgets(self) -> dict[int, Budget]:
        """Of the online settings that can run. One whose step size is too large is marked when its turn comes."""
        budgets = {}
        refusals = []
        for setting in filter(self.is_online, range(len(self.algorithms))):
            try:
                budgets[setting] = self._build(self.algorithms[setting]).budget
            except RateError as error:
                refusals.append(error)
        if len(refusals) == len(self.algorithms):
            raise refusals[0]
        return budgets

    def is_online(self, setting: int) -> bool:
        """Whether it has a `job`, which the sweep itself advances. Any other is left to its trainer."""
        return isinstance(self.algorithms[setting], OnlineAlgorithm)

    def terms(self) -> Terms:
        if self._first_online is not None and all(map(self.is_online, range(len(self.algorithms)))):
            return Terms.of(self.job(self._first_online))
        task = self.source
        request = self.request
        if isinstance(task, Log):
            raise TabrlError("A sweep on a log takes only rules that replay it step by step, such as QLearning.")
        budget = Budget("steps", 0)
        if request.has_budget:
            budget = Budget.of(task, request.episodes, request.steps, request.passes)
        max_steps = None if request.max_steps is None else checks.count("max_steps", request.max_steps)
        return Terms(task, request.discount(self.policy), budget, max_steps, self.policy is not None)

    def learn(self, setting: int, run: int, amount: int, callback: Callable[[Result], bool]) -> Result:
        """One run by the setting's own trainer, with this `amount` of the budget's unit. With 0, it stops by itself."""
        algorithm = self.algorithms[setting]
        budget: dict[str, Any] = {"steps" if self.request.episodes is None else "episodes": amount or None}
        request = replace(self.request, algorithm=algorithm, first_run=run, runs=1, **budget)
        request = replace(request, workers=1, progress=False, callback=callback)
        if self.policy is None:
            result = trainer_of(algorithm).train(request, self.source, self.behavior)
        else:
            result = predictor_of(algorithm).predict(request, self.source, [self.policy], self.behavior, None)[0]
        return warning_unless_converged(request, result)

    def _build(self, algorithm: Algorithm) -> Job:
        request = replace(self.request, algorithm=algorithm)
        if self.policy is None:
            return control_job(request, self.source, self.behavior)
        return prediction_jobs(request, self.source, [self.policy], self.behavior)[0]

    def job(self, setting: int) -> Job:
        """Only the latest is kept, since each holds arrays the size of the task."""
        latest = self._latest
        if latest is None or latest[0] != setting:
            latest = self._latest = setting, self._build(self.algorithms[setting])
        return latest[1]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    def batch_size(self, runs: int, n_settings: int) -> int:
        """For the settings that are online. Any other has a batch for each run."""
        first = self._first_online
        if first is None or self.stepped:  # one environment is in one place at a time
            return 1
        job = self.job(first)
        points = max(len(measure.checkpoints) for measure in self.measures)
        work = job.budget.amount * job.budget.scale
        clock = job.budget.counter
        stops = max(measure.n_stops for measure in self.measures)
        wanted = max(runs * n_settings // LEAST_BATCHES, LEAST_PER_STOP[clock] * stops // work)
        cells = max(job.sizes["pair"], job.sizes["weight"], points)
        size = max(1, min(wanted, MAX_UNREAD[clock] // work, MOST_CELLS // cells))
        n_batches = -(-runs // size)
        return -(-runs // n_batches)
