"""The seam between `train` or `predict` and an algorithm's outer loop."""

import functools
import pkgutil
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..algorithms import Algorithm
from ..core.errors import ConvergenceWarning, Interrupted, TabrlError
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


@runtime_checkable
class Predictor(Protocol):
    """The class of a trainer that also learns the values of given policies, by a class method `predict`."""

    def predict(
        self,
        request: Request,
        source: Task | Log,
        target_policies: list[Any],
        behavior: object,
        actions: Iterable[Any] | None,
    ) -> list[Result]:
        """A result for each of the target policies."""


def warning_unless_converged(request: Request, result: Result) -> Result:
    """For the result that a user gets, if its learner chose when to stop. Trainers leave this to their caller."""
    stopped_itself = not (request.has_budget or request.has_budget_to_finish or result.origin.stopped_early)
    if stopped_itself and result.converged is not None and not np.all(result.converged):
        message = f"{result.origin.source}: {result.facts()['verdict']}"
        warnings.warn(message, ConvergenceWarning, skip_file_prefixes=(str(Path(__file__).parents[1]),))
    return result


@contextmanager
def attaching_result(so_far: Callable[[], Result | None]) -> Iterator[None]:
    """Whatever stops the work, Ctrl-C too, carries what has been learned, if anything has."""
    try:
        yield
    except BaseException as error:
        if (result := so_far()) is None:
            raise
        if isinstance(error, KeyboardInterrupt):
            raise Interrupted(result) from None
        error.result = result  # type: ignore[attr-defined]
        error.add_note("What tabrl had learned by then is in this exception's .result.")
        raise


def trainer_of(algorithm: Algorithm) -> type[Trainer]:
    return _imported(algorithm.trainer)


def predictor_of(algorithm: Algorithm) -> Predictor:
    if not isinstance(trainer := trainer_of(algorithm), Predictor):
        raise TabrlError(
            f"{type(algorithm).__name__} chooses a policy, and cannot learn the values of a given one. "
            "Leave out the algorithm, or use train."
        )
    return trainer


_imported = functools.cache(pkgutil.resolve_name)
