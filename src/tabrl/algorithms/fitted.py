"""The learner for simulators that are too large for a table."""

from dataclasses import dataclass
from typing import ClassVar

from ..core import checks
from .algorithm import Algorithm


@dataclass(frozen=True)
class FittedPolicyIteration(Algorithm):
    """Approximate policy iteration with two small networks, and a lookahead from each state that the policy visits.

    It needs a `Simulator`. `train` turns to it by itself where the states are too many for a table, or continuous.

    Args:
        tolerance: stop once three times the work has added no more than this share of the policy's value.

    Example:
        result = tabrl.train(simulator, tabrl.FittedPolicyIteration(), gamma="average")
    """

    tolerance: float = 0.002

    trainer: ClassVar[str] = "tabrl.training.fitted.trainer:FittedTrainer"

    def __post_init__(self) -> None:
        checks.number("tolerance", self.tolerance, 0, 1, above=True)
