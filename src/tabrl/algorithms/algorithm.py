"""What `train`, `predict` and the engine ask of an algorithm."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..core.errors import TabrlError
from ..jit.parts import Field, Part
from .problem import Entries, Learned, Memory, ProblemSpec, RewardStats
from .representations import Representation, Tabular
from .user_rule import call_text


class Algorithm:
    # Its outer loop, as "module:class". It is imported on first use, since trainers stand on the whole engine.
    trainer: ClassVar[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class OnlineAlgorithm(Algorithm):
    """A checked value that chooses the parts of a learner, and says how to read what they have learned."""

    trainer: ClassVar[str] = "tabrl.training.online:OnlineTrainer"
    learns: ClassVar[str] = "q"  # or "v", or "policy" for action preferences and V
    specializes_width: ClassVar[bool] = True  # whether it gains enough to compile its loop for each width of row
    solves_when_read: ClassVar[bool] = False  # whether its values are worked out only by `read`
    restores_states: ClassVar[bool] = False  # whether it puts the dynamics back in states that they have been in

    def __init_subclass__(cls) -> None:
        for name, member in vars(cls).items():
            if name in ("update", "bootstrap") or isinstance(member, Field):
                raise TabrlError(
                    f"{cls.__name__}.{name} would never run. Derive a rule of your own from UpdateRule or TargetRule."
                )

    def __repr__(self) -> str:
        return call_text(self, always=("alpha", "tolerance"))

    @property
    def representation(self) -> Representation:
        return Tabular()

    def resolve_defaults(self, problem: ProblemSpec) -> Self:
        """This algorithm with nothing left open, so that a resumed run goes on as it began."""
        resolved = self.representation.with_defaults(self, problem).with_defaults(problem)
        resolved.representation.check(resolved, problem)
        return resolved

    def with_defaults(self, problem: ProblemSpec) -> Self:
        """The part of `resolve_defaults` that concerns its own options."""
        return self

    def parts(self, problem: ProblemSpec) -> list[Part]:
        """The learner, the policy, and the other parts that those use. Its defaults must have been resolved."""
        raise NotImplementedError

    def sizes(self) -> dict[str, int]:
        """Those that the fields of its parts name, beyond the task's and its representation's."""
        return {}

    def entries(self, problem: ProblemSpec) -> Entries:
        return Entries(q=self.learns != "v", v=self.learns != "q")

    def read(self, memory: Memory, problem: ProblemSpec) -> Learned:
        raise NotImplementedError

    @property
    def cost(self) -> int:
        """Roughly how many updates' work one step takes."""
        return 1

    @property
    def state_lookback(self) -> float:
        """How many steps back its learner may read a state."""
        return 1

    def default_max_steps(self, gamma: float) -> int | None:
        """Where to cut episodes that have no time limit, if it learns nothing from their later steps."""
        return None

    @property
    def uses_afterstates(self) -> bool:
        """Whether, in control, it learns the values of a simulator's afterstates."""
        return False

    @property
    def uses_exploring_starts(self) -> bool:
        return False

    @property
    def needs_ratios(self) -> bool:
        """Whether, off-policy, μ must take every action that π does."""
        return True

    @property
    def uniform_initial(self) -> float | None:
        """The value that every entry starts from, or None if they differ."""
        return 0.0

    def bounds(self, stats: RewardStats, memory: Memory, problem: ProblemSpec) -> tuple[Any, Any]:
        """The least and the most that each run's values may be, with a wide margin."""
        return -np.inf, np.inf

    def divergence_cause(self, problem: ProblemSpec) -> str:
        if problem.gamma == 1:
            return "gamma=1 with rewards that never stop. Lower gamma, or lower alpha."
        return "a step size that is too large, or rewards too large to add up. Lower alpha."

    def check(self, memory: Memory, problem: ProblemSpec) -> None:
        """Refuse values that are within their bounds and yet cannot be trusted."""


def as_algorithm(given: object) -> Algorithm:
    if isinstance(given, Algorithm):
        return given
    called = f"{given.__name__}()" if isinstance(given, type) else "Sarsa(alpha=0.1)"
    raise TabrlError(f"algorithm must be one of tabrl's, such as tabrl.{called}, not {given!r}.")


def as_online_algorithm(given: object) -> OnlineAlgorithm:
    if not isinstance(algorithm := as_algorithm(given), OnlineAlgorithm):
        raise TabrlError(
            f"{type(algorithm).__name__} has a training loop of its own, so it works only in train and predict. "
            "Use a rule such as QLearning here."
        )
    return algorithm
