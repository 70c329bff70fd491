"""What takes the place of a learning algorithm in a rollout: a policy acts, and a recorder watches."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..core.codes import Floats
from ..core.layout import Labels
from ..core.policies import Policy
from ..jit.parts import Part, mixed_in
from ..rules.exploration import Greedy, SoftmaxRollout
from ..rules.features import FixedWeights
from ..rules.fixed_policy import FixedPolicy, LazyFixedPolicy
from ..rules.interfaces import Learner
from .algorithm import OnlineAlgorithm
from .problem import Entries, ProblemSpec
from .representations import LinearFeatures
from .schedules import rate_part


class CompiledPolicy(Policy):
    """A policy that works out its action in compiled code, in any state, from the state's numbers."""

    actions: Labels

    @abstractmethod
    def rollout_on(self, task: Any, recorder: Learner) -> tuple[Any, Rollout] | None:
        """For a task that has its actions, and does not declare its states.

        Gives the task with the state space that it needs, and what acts there. With None, `choice` is asked instead.
        """


@dataclass(frozen=True, kw_only=True, repr=False)
class Rollout(OnlineAlgorithm):
    """The problem's fixed policy acts."""

    recorder: Learner

    specializes_width: ClassVar[bool] = False

    def entries(self, problem: ProblemSpec) -> Entries:
        return Entries(q=False, v=False)

    def parts(self, problem: ProblemSpec) -> list[Part]:
        return [self.recorder, problem.policy_part(FixedPolicy, LazyFixedPolicy)]


@dataclass(frozen=True, kw_only=True, repr=False)
class LinearRollout(Rollout):
    """It is greedy on the action values that some weights give, or draws from a softmax of action preferences."""

    linear: LinearFeatures
    weights: Floats
    has_preferences: bool

    @property
    def representation(self) -> LinearFeatures:
        return self.linear

    def entries(self, problem: ProblemSpec) -> Entries:
        return Entries(q=True, v=self.has_preferences)

    def parts(self, problem: ProblemSpec) -> list[Part]:
        policy = [SoftmaxRollout(), rate_part("exploration", 1.0)] if self.has_preferences else [Greedy()]
        kind, settings = self.linear.values_part(self.entries(problem), problem)
        return [self.recorder, *policy, mixed_in(FixedWeights, kind, "own")(weights=self.weights, **settings)]


@dataclass(frozen=True, kw_only=True, repr=False)
class ActorRollout(Rollout):
    """A state's action is worked out when the state is given a row."""

    actor: Part
    act: Callable[[Any], int]  # gives the action's position, where Python takes the steps
    actor_sizes: dict[str, int] = field(default_factory=dict)

    def sizes(self) -> dict[str, int]:
        return self.actor_sizes

    def parts(self, problem: ProblemSpec) -> list[Part]:
        return [self.recorder, self.actor]
