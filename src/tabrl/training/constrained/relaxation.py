"""Learns the Lagrangian relaxation: the task with no bounds, whose reward is less each metric times its multiplier."""

from collections.abc import Mapping
from dataclasses import replace

from ...algorithms import FittedPolicyIteration
from ...algorithms.defaults import Automatic, KeepBest
from ...evaluation.constraints import Constraints
from ...results.result import Result
from ...sources.simulator import penalised
from ...sources.task import Task
from ..fitted.trainer import FittedTrainer
from ..request import Request
from ..trainer import trainer_of

WARM_SHARE = 0.25  # of the usual work or of the budget, for networks that go on from earlier ones


class Relaxation:
    """Runs whichever trainer the request would have run without its constraints."""

    def __init__(self, request: Request, task: Task, behavior: object) -> None:
        self.request = replace(request, constraints=Constraints(), callback=None)
        self.task = task
        self.behavior = behavior
        self.steps = 0  # in all its calls

    def learn(self, multipliers: Mapping[str, float], start: Result | None) -> Result:
        """If the earlier result `start` holds networks, they go on from there."""
        task = penalised(self.task, multipliers)
        try:
            if start is not None and isinstance(start.algorithm, FittedPolicyIteration):
                return self._go_on(task, start)
            return self._start_afresh(task)
        except BaseException as error:  # what it had learned is of the penalised reward, and would mislead
            if vars(error).pop("result", None) is None:
                raise
            if isinstance(error, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            error.__notes__.pop()  # the last one points to that result
            raise

    def _start_afresh(self, task: Task) -> Result:
        request = self.request
        result = trainer_of(request.algorithm).train(request, task, self.behavior)
        self.steps += result.steps
        if isinstance(request.algorithm, Automatic) and isinstance(result.algorithm, KeepBest):
            self.request = replace(request, algorithm=KeepBest())  # tiles won, so networks are not tried again
        return result

    def _go_on(self, task: Task, start: Result) -> Result:
        budget = {unit: getattr(self.request, unit) for unit in ("steps", "episodes")}
        budget = {unit: amount and max(1, int(WARM_SHARE * amount)) for unit, amount in budget.items()}
        request = replace(self.request, algorithm=start.algorithm, resume=start, **budget)
        result = FittedTrainer(request, task, work_share=WARM_SHARE).learn()
        self.steps += result.steps - start.steps
        return result
