"""What `train` and `predict` use on a task when no algorithm is given."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from ..jit.parts import Part
from ..rules.persistent import PersistentEpsilonGreedy
from .algorithm import Algorithm
from .count_and_plan import CountAndPlan
from .features import QuantileTiles
from .features.tiles import too_many_dimensions
from .problem import ProblemSpec
from .schedules import Exponential, Linear, Rate
from .temporal_difference import TD, Sarsa

MOST_DIMENSIONS = 12
LONGEST_REPEAT = 16
TILES = QuantileTiles()


class RoundSettings(NamedTuple):
    lam: float
    first_step: float  # α xᵀx
    first_epsilon: float  # it falls to a quarter and no further, so that an action that had bad luck is still tried
    optimism: float  # the initial value, as a multiple of the highest return so far


# Small steps and short traces let optimism last until it has led to distant states. Large ones learn sooner.
EXPLORING = RoundSettings(lam=0.3, first_step=0.2, first_epsilon=0.02, optimism=20)
REFINING = RoundSettings(lam=0.8, first_step=1, first_epsilon=0.04, optimism=2)


@dataclass(frozen=True, kw_only=True, repr=False)
class KeepBest(Sarsa):
    """True online Sarsa(λ) on ever finer tiles. Its result is the best of its policies along the way, by rollouts."""

    alpha: Rate = REFINING.first_step / TILES.tilings
    lam: float | None = REFINING.lam
    features: Any = TILES
    longest_repeat: int = 1  # of a random action

    trainer: ClassVar[str] = "tabrl.training.keep_best:KeepBestTrainer"

    def __repr__(self) -> str:
        return f"Sarsa(lam={self.lam}, features={self.features!r}), the default with tiles"

    @property
    def uses_afterstates(self) -> bool:
        return False

    def resolve_defaults(self, problem: ProblemSpec) -> Self:
        if (dimensions := problem.box().dimensions) > MOST_DIMENSIONS:
            raise too_many_dimensions(dimensions, MOST_DIMENSIONS)
        return super().resolve_defaults(problem)

    def policy_parts(self) -> list[Part]:
        policy, epsilon = super().policy_parts()
        return [policy if self.longest_repeat == 1 else PersistentEpsilonGreedy(longest=self.longest_repeat), epsilon]

    @classmethod
    def for_round(
        cls, settings: RoundSettings, tiles: QuantileTiles, highest_return: float, span: tuple[int, str]
    ) -> Self:
        """Its rates reach their ends once a run has taken `span`: so many steps or episodes in all."""
        amount, clock = span
        first = settings.first_step / tiles.tilings
        # The finest tile gets about tiles² steps, so this is one over the root of its visits.
        last = min(settings.first_step, 1 / tiles.tiles) / tiles.tilings
        return cls(
            alpha=Exponential(first, last, (last / first) ** (1 / amount), clock),
            epsilon=Linear(settings.first_epsilon, settings.first_epsilon / 4, amount, clock),
            lam=settings.lam,
            features=tiles,
            longest_repeat=LONGEST_REPEAT,
            initial=settings.optimism * highest_return,
        )


class Automatic(Algorithm):
    """Tries several methods on a simulator. Its result names the one that won."""

    trainer: ClassVar[str] = "tabrl.training.automatic:AutomaticTrainer"


@dataclass(frozen=True)
class ParameterSearch(Algorithm):
    """What a result of `tune` names as its algorithm."""


def default_algorithm(continuous: bool, predicting: bool, may_fit: bool) -> Algorithm:
    """`may_fit` says that the task is a simulator that `FittedPolicyIteration` takes, and not a small table."""
    if may_fit and not predicting:
        return Automatic()
    if not continuous:
        return CountAndPlan()
    return TD(lam=0.8, features=TILES) if predicting else KeepBest()
