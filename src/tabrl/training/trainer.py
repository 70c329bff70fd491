"""The seam between `train` or `predict` and an algorithm's outer loop."""

import functools
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from ..algorithms import Algorithm
from ..logs.log import Log
from ..results.result import Result
from ..sources.task import Task
from .request import Request


class Trainer(ABC):
    """An algorithm's outer loop: it gathers experience, decides when to stop, and gives a `Result`.

    `request.algorithm` is the algorithm, with its options. One that learns in the inner loop derives from
    `OnlineTrainer`, which builds the jobs and the result. Any other can gather steps by giving a recorder to
    `evaluation.rollouts.rollout_job`, as `api/recording.py` does, and build its result as `offline/batch.py` does.
    """

    @classmethod
    @abstractmethod
    def train(cls, request: Request, source: Task | Log, behavior: object) -> Result: ...

    @classmethod
    @abstractmethod
    def predict(
        cls,
        request: Request,
        source: Task | Log,
        target_policies: list[Any],
        behavior: object,
        actions: Iterable[Any] | None,
    ) -> list[Result]:
        """A result for each of the target policies."""


def trainer_of(algorithm: Algorithm) -> type[Trainer]:
    return _imported(algorithm.trainer)


_imported = functools.cache(pkgutil.resolve_name)
