"""A checked sweep, and how its runs are cut into batches. The cuts never depend on the workers."""

from dataclasses import replace
from typing import Any

from ..algorithms import OnlineAlgorithm
from ..engine.job import Job
from ..engine.resolve import open_task
from ..logs.log import Log
from ..training.jobs import control_job, prediction_jobs
from ..training.request import Request
from . import measures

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
        algorithms: list[OnlineAlgorithm],
        request: Request,
        policy: object,
        behavior: object,
        wanted: list[Any],
        checkpoints: object,
        minimize: bool | None,
    ) -> None:
        self.source = source if isinstance(source, Log) else open_task(source, request.horizon)
        self.algorithms = algorithms
        self.request = request
        self.policy = policy
        self.behavior = behavior
        # A default budget suits one algorithm's cost, and a fair comparison needs the same for all.
        budget = min((self._build(one).budget for one in algorithms), key=lambda budget: budget.amount)
        self.request = replace(request, **{budget.unit: budget.amount})  # type: ignore[arg-type]
        self._latest: tuple[int, Job] | None = None
        self.stepped = not isinstance(self.source, Log) and self.source.in_python
        self.measures = [measures.choose(one, checkpoints, minimize, self.job(0), policy) for one in wanted]

    def _build(self, algorithm: OnlineAlgorithm) -> Job:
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
        if self.stepped:  # one environment is in one place at a time
            return 1
        job = self.job(0)
        points = max(len(measure.checkpoints) for measure in self.measures)
        work = job.budget.amount * job.budget.scale
        clock = job.budget.counter
        stops = max(measure.n_stops for measure in self.measures)
        wanted = max(runs * n_settings // LEAST_BATCHES, LEAST_PER_STOP[clock] * stops // work)
        cells = max(job.sizes["pair"], job.sizes["weight"], points)
        size = max(1, min(wanted, MAX_UNREAD[clock] // work, MOST_CELLS // cells))
        n_batches = -(-runs // size)
        return -(-runs // n_batches)
