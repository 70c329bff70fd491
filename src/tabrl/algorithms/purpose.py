"""What an algorithm is asked to do, and what it is told when its values are checked."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..core.layout import Layout
from ..core.policies import Policy

Floats = NDArray[np.float64]
Learned = tuple[Floats, NDArray[np.int64], Floats | None]  # each run's values and visits by entry, and its gain


class Memory(Protocol):
    """The fields of some runs' parts, by "slot.field", with a leading axis of runs."""

    def __getitem__(self, name: str) -> NDArray[Any]: ...
    def buffer(self, run: int) -> NDArray[Any]: ...
    def legal_pairs(self, run: int) -> NDArray[np.bool_]: ...


class GivenPolicies(NamedTuple):
    """In prediction: π, which is learned about, and μ, which acts."""

    policy: Policy  # π on the task's layout
    target: Floats  # π and μ for each of the loop's pairs
    behavior: Floats
    largest_ratio: Floats  # of each state
    differ: bool


@dataclass(frozen=True)
class Purpose:
    gamma: float | str
    layout: Layout
    indptr: NDArray[np.int64]  # of the loop's rows, which for a log have more pairs than the layout's
    places: Any  # an index that picks the layout's pairs from the loop's
    given: GivenPolicies | None
    replaying: bool
    span: tuple[int, str] | None  # the steps or episodes of the budget
    may_cut: bool  # whether the learner can have a new episode when it likes

    @property
    def predicting(self) -> bool:
        return self.given is not None

    @property
    def off_policy(self) -> bool:
        """In prediction: what acts is not the policy being learned about."""
        return self.given is not None and self.given.differ

    @property
    def average(self) -> bool:
        return self.gamma == "average"

    @property
    def discount(self) -> float:
        return 1.0 if isinstance(self.gamma, str) else self.gamma


class Extent(NamedTuple):
    """What each run has met, which bounds the values that it could rightly have."""

    steps: NDArray[np.int64]
    horizon: NDArray[Any]  # the most rewards that one value could add up
    largest_gain: Floats  # of a step that did not terminate
    largest_loss: Floats
    largest_reward: Floats  # in size, of any step
