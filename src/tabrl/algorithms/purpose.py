"""What an algorithm is asked to do, and what it is told when its values are checked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..core.asking import Asker
from ..core.box import Box
from ..core.codes import Floats
from ..core.layout import Layout
from ..core.policies import Policy
from ..jit.parts import Part
from ..rules.alias import alias_table

Learned = tuple[Floats, NDArray[np.int64], Floats | None]  # each run's values and visits by entry, and its gain


class Memory(Protocol):
    """The fields of some runs' parts, by "slot.field", with a leading axis of runs."""

    def __getitem__(self, name: str) -> NDArray[Any]: ...
    def of_run(self, name: str, run: int) -> NDArray[Any]: ...
    def buffer(self, run: int) -> NDArray[Any]: ...
    def legal_pairs(self, run: int) -> NDArray[np.bool_]: ...


class GivenPolicies(NamedTuple):
    """In prediction: π, which is learned about, and μ, which acts."""

    policy: Policy  # π on the task's layout
    target: Floats  # π and μ for each of the loop's pairs
    behavior: Floats
    largest_ratio: Floats  # of each state
    differ: bool


class AskedPolicies(NamedTuple):
    """The same, for a task whose states are not known beforehand. Each is asked about a state when that is found."""

    target: Asker
    behavior: Asker | None

    @property
    def differ(self) -> bool:
        return self.behavior is not None


@dataclass(frozen=True)
class Purpose:
    gamma: float | str
    layout: Layout
    indptr: NDArray[np.int64]  # of the loop's rows, which for a log have more pairs than the layout's
    places: Any  # an index that picks the layout's pairs from the loop's
    given: GivenPolicies | AskedPolicies | None
    replaying: bool
    span: tuple[int, str] | None  # the steps or episodes of the budget
    may_cut: bool  # whether the learner can have a new episode when it likes
    timed: bool = False  # whether steps may differ in their durations
    box: Callable[[], Box] = None  # type: ignore[assignment] # of the states, taken as numbers
    in_slots: bool = False  # whether a row stands for whichever state was put in it last
    width: int = 0  # of every row, if the loop is compiled for it

    def given_part(self, listed: type[Part], asked: type[Part], **settings: Any) -> Part:
        """The policy of a prediction, as the one of two kinds that suits. A log chooses its own actions."""
        if not isinstance(given := self.given, GivenPolicies):
            return asked(**settings)
        target_aliases = alias_table(self.indptr, given.target)
        same = self.replaying or given.behavior is given.target
        return listed(
            target_probability=given.target,
            behavior_probability=given.behavior,
            target_aliases=target_aliases,
            behavior_aliases=target_aliases if same else alias_table(self.indptr, given.behavior),
            safe_alpha=1 / np.maximum(given.largest_ratio, 1e-300),
            **settings,
        )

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
    shortest_duration: Floats
