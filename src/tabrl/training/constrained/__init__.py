"""Learning under bounds on metrics, by Lagrangian relaxation."""

from collections.abc import Callable

from ...logs.log import Log
from ...results.result import Result
from ...sources.task import Task
from ..request import Request
from ..trainer import trainer_of


def trainer_for(request: Request) -> Callable[[Request, Task | Log, object], Result]:
    """What `train` calls with the request, the source and the behavior policy. It heeds the request's constraints."""
    if not request.constraints:
        return trainer_of(request.algorithm).train
    from .trainer import ConstrainedTrainer  # which imports SciPy

    return ConstrainedTrainer.train
