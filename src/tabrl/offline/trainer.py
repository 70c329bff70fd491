"""The trainer of `Batch`, which solves a whole log at once."""

from collections.abc import Iterable
from typing import Any

from ..core.errors import TabrlError
from ..logs.log import Log
from ..results.result import Result
from ..sources.task import Task
from ..training.request import Request
from ..training.trainer import Trainer
from .batch import train_batch
from .prediction import predict_batch


class BatchTrainer(Trainer):
    @classmethod
    def train(cls, request: Request, source: Task | Log, behavior: object) -> Result:
        log = _checked_log(request, source)
        return train_batch(log, request.algorithm, gamma=request.discount(), seed=request.seed, behavior=behavior)

    @classmethod
    def predict(
        cls,
        request: Request,
        source: Task | Log,
        target_policies: list[Any],
        behavior: object,
        actions: Iterable[Any] | None,
    ) -> list[Result]:
        log = _checked_log(request, source)
        return [
            predict_batch(log, one, request.algorithm, gamma=request.discount(one), behavior=behavior, actions=actions)
            for one in target_policies
        ]


def _checked_log(request: Request, source: Task | Log) -> Log:
    if not isinstance(source, Log):
        raise TabrlError("Batch learns from a log. Make one with read_log or record, or use QLearning here.")
    for name in ("episodes", "steps", "passes", "runs", "max_steps", "horizon", "callback"):
        if getattr(request, name) is not None:
            raise TabrlError(
                f"Batch solves the whole log at once, so {name} has no meaning. To replay it, use QLearning or TD."
            )
    return source
