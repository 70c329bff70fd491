"""What `train` and `predict` use on a task when no algorithm is given."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from .algorithm import OnlineAlgorithm
from .count_and_plan import CountAndPlan
from .features import Tiles, too_many_dimensions
from .problem import ProblemSpec
from .schedules import Exponential, Linear, Rate
from .temporal_difference import TD, Sarsa

MOST_DIMENSIONS = 12
TILES = Tiles(16, 8)
FIRST_STEP, LAST_STEP = 0.5 / TILES.tilings, 0.02 / TILES.tilings


@dataclass(frozen=True, kw_only=True, repr=False)
class KeepBest(Sarsa):
    """True online Sarsa(λ) on tiles. Its result is the best of its policies along the way, by rollouts."""

    alpha: Rate = FIRST_STEP
    epsilon: Rate | None = Linear(0.2, 0)
    lam: float | None = 0.8
    features: Any = TILES

    trainer: ClassVar[str] = "tabrl.training.keep_best:KeepBestTrainer"

    def __repr__(self) -> str:
        return f"KeepBest(lam={self.lam}, features={self.features!r})"

    def resolve_defaults(self, problem: ProblemSpec) -> Self:
        if (dimensions := problem.box().dimensions) > MOST_DIMENSIONS:
            raise too_many_dimensions(dimensions, MOST_DIMENSIONS)
        if self.alpha != FIRST_STEP or problem.span is None:
            return super().resolve_defaults(problem)
        amount, clock = problem.span
        falling = Exponential(FIRST_STEP, LAST_STEP, (LAST_STEP / FIRST_STEP) ** (1 / amount), clock)
        return replace(self, alpha=falling).resolve_defaults(problem)


def default_algorithm(continuous: bool, predicting: bool) -> OnlineAlgorithm:
    if not continuous:
        return CountAndPlan()
    return TD(lam=0.8, features=TILES) if predicting else KeepBest()
