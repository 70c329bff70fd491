"""What an algorithm is told about its problem, and how it reads what its parts hold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..core.box import Box
from ..core.codes import Floats
from ..core.layout import Labels, Layout
from ..core.pair_policies import PairPolicy
from ..core.policies import Policy
from ..jit.parts import Part
from ..rules.alias import alias_table
from ..rules.interfaces import Run


class Memory(Protocol):
    """The fields of some runs' parts."""

    @property
    def run(self) -> Run: ...

    def of[P: Part](self, part: type[P]) -> P:
        """The part in that class's slot. Each of its fields is an array with a leading axis of runs."""

    def buffer(self, run: int) -> NDArray[Any]: ...
    def legal_pairs(self, run: int) -> NDArray[np.bool_]: ...
    def can_restore(self, run: int) -> NDArray[np.bool_]: ...


class Entries(NamedTuple):
    """What has a value. If both do, the pairs come first and the states follow."""

    q: bool
    v: bool

    def lengths(self, n_pairs: int, n_states: int) -> tuple[int, int]:
        return n_pairs if self.q else 0, n_states if self.v else 0

    def join(self, by_pair: object, by_state: object) -> NDArray[Any]:
        return np.concatenate([part for part, has in zip((by_pair, by_state), self, strict=True) if has])


class Learned(NamedTuple):
    """Each run's values and visits by entry, and its average reward and its features' weights if it has them."""

    values: Floats
    visits: NDArray[np.int64]
    gain: Floats | None
    weights: Floats | None = None


class Afterstates(NamedTuple):
    """Those of a simulator whose learner values them. Where states are declared, the arrays go by pair."""

    n_players: int  # whose afterstates are valued apart
    listed: Labels | None = None
    position: Any = None  # in `listed`
    reward: Any = None
    player: Any = None


class ListedPolicies(NamedTuple):
    """The target policy π, which is learned about, and the behavior policy μ, which acts, on declared states."""

    policy: PairPolicy  # π on the task's layout
    target: Floats  # π and μ for each of the loop's pairs
    behavior: Floats
    largest_ratio: Floats  # of each state
    differ: bool


class LazyPolicies(NamedTuple):
    """The same where states are not declared. Each is asked about a state when that is first reached."""

    target: Policy
    behavior: Policy | None

    @property
    def differ(self) -> bool:
        return self.behavior is not None


type Policies = ListedPolicies | LazyPolicies


@dataclass(frozen=True, kw_only=True)
class ProblemSpec:
    gamma: float | str
    layout: Layout
    indptr: NDArray[np.int64]  # of the loop's rows, which for a log have more pairs than the layout's
    places: Any  # an index that picks the layout's pairs from the loop's
    policies: Policies | None  # None in control
    from_log: bool
    span: tuple[int, str] | None  # the steps or episodes of the budget
    can_reset: bool  # whether the learner can have a new episode when it likes
    semi_markov: bool
    two_player: bool
    box: Callable[[], Box]  # of what features are computed from
    is_continuous: bool  # whether rows are a ring buffer of the latest states
    width: int  # of every row, if the loop is compiled for it; otherwise 0
    afterstates: Afterstates | None = None

    @property
    def feature_states(self) -> Labels:
        """Where states are listed, those that have features: the states, or their afterstates."""
        listed = self.afterstates and self.afterstates.listed
        return self.layout.states if listed is None else listed

    def policy_part(self, listed: type[Part], lazy: type[Part], **settings: Any) -> Part:
        """The fixed policies, as whichever of the two classes suits them. A log chooses its own actions."""
        if not isinstance(policies := self.policies, ListedPolicies):
            return lazy(**settings)
        target_aliases = alias_table(self.indptr, policies.target)
        same = self.from_log or policies.behavior is policies.target
        return listed(
            target_probability=policies.target,
            behavior_probability=policies.behavior,
            target_aliases=target_aliases,
            behavior_aliases=target_aliases if same else alias_table(self.indptr, policies.behavior),
            safe_alpha=1 / np.maximum(policies.largest_ratio, 1e-300),
            **settings,
        )

    @property
    def predicting(self) -> bool:
        return self.policies is not None

    @property
    def off_policy(self) -> bool:
        """In prediction: what acts is not the policy being learned about."""
        return self.policies is not None and self.policies.differ

    @property
    def average(self) -> bool:
        return self.gamma == "average"

    @property
    def discount(self) -> float:
        return 1.0 if isinstance(self.gamma, str) else self.gamma


class RewardRange(NamedTuple):
    max_reward: float  # the most that a step pays without terminating
    max_cost: float  # and the most that one costs
    max_abs_reward: float  # in size, of any step

    @classmethod
    def of(cls, reward: Floats, terminated: NDArray[np.bool_]) -> RewardRange:
        goes_on = ~terminated
        return cls(reward.max(where=goes_on, initial=0), -reward.min(where=goes_on, initial=0), np.abs(reward).max())


class RewardStats(NamedTuple):
    """What each run has met, which bounds the values that it could rightly have."""

    steps: NDArray[np.int64]
    most_rewards: NDArray[Any]  # that one value could add up
    max_reward: Floats  # as in `RewardRange`
    max_cost: Floats
    max_abs_reward: Floats
    shortest_duration: Floats
