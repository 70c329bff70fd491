"""What takes the place of a learner while a policy is played."""

from dataclasses import dataclass
from typing import Any, ClassVar

from ..jit.parts import Part
from ..rules import exploration, tables, targets
from ..rules.interfaces import Correction, Credit, Objective
from .approximate import entry_places, weight_sizes
from .base import Algorithm, given_policy
from .features import Tiles
from .purpose import Purpose
from .schedules import rate_part


@dataclass(frozen=True, kw_only=True, repr=False)
class Watching(Algorithm):
    """Learns nothing: a given policy acts, and `watcher` takes the place of the credit."""

    watcher: Credit
    learns: ClassVar[str] = ""
    tailored: ClassVar[bool] = False

    def parts(self, purpose: Purpose) -> list[Part]:
        idle = [rate_part("alpha", 0.0), Correction(), targets.StateValues(), Objective()]
        return [self.watcher, *self.acting(purpose), *idle]

    def acting(self, purpose: Purpose) -> list[Part]:
        """The policy, its rate, and the values that it goes by."""
        return [*given_policy(purpose), tables.Table(initial=0)]


@dataclass(frozen=True, kw_only=True, repr=False)
class WatchingGreedy(Watching):
    """The policy is greedy on the weights of some tiles."""

    features: Tiles
    learned: Any  # (features, actions)

    @property
    def tiles(self) -> Tiles:
        return self.features

    def sizes(self, purpose: Purpose) -> dict[str, int]:
        return weight_sizes(self.learned.size, self.learned.shape[1])

    def acting(self, purpose: Purpose) -> list[Part]:
        values = self.features.part(self.learned.shape[1], initial=self.learned.ravel(), **entry_places(purpose, "q"))
        return [exploration.Greedy(), rate_part("exploration", 0.0), values]
