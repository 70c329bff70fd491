"""What takes the place of a learning algorithm in a rollout: a policy acts, and a recorder watches."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from ..core.layout import Labels
from ..core.policies import Policy
from ..jit.parts import Part
from ..rules.fixed_policy import FixedPolicy, LazyFixedPolicy
from ..rules.interfaces import Learner
from .algorithm import OnlineAlgorithm
from .problem import Entries, ProblemSpec
from .representations import Representation


class CompiledPolicy(Policy):
    """A policy that works out its action in compiled code, in any state, from the state's numbers."""

    actions: Labels
    representation: Representation

    @abstractmethod
    def parts(self, problem: ProblemSpec) -> list[Part]:
        """The policy's part, and those that it reads."""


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
class CompiledRollout(Rollout):
    policy: CompiledPolicy

    @property
    def representation(self) -> Representation:
        return self.policy.representation

    def entries(self, problem: ProblemSpec) -> Entries:
        return Entries(q=True, v=False)

    def parts(self, problem: ProblemSpec) -> list[Part]:
        return [self.recorder, *self.policy.parts(problem)]
