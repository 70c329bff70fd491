"""What the engine asks of an algorithm, and the options that most of them share."""

import numbers
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..core import checks
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..jit.parts import Field, Part
from ..rules import exploration, given, tables, targets
from ..rules.interfaces import Objective
from .exploring import Exploration
from .initial import InitialValues
from .purpose import Extent, Learned, Memory, Purpose
from .schedules import Inverse, Linear, Rate, check_rate, rate_part, spanning
from .written import described


@dataclass(frozen=True, kw_only=True, repr=False)
class Algorithm:
    """A checked value that chooses the parts of a learner, and says how to read what they have learned."""

    learns: ClassVar[str] = "q"  # or "v"
    stops_itself: ClassVar[bool] = False  # whether it needs no budget
    keeps_best: ClassVar[bool] = False  # whether its result is the best of its policies along the way
    tailored: ClassVar[bool] = True  # whether it gains enough to compile its loop apart for each shape of table

    def __init_subclass__(cls) -> None:
        for name, member in vars(cls).items():
            if name in ("update", "bootstrap") or isinstance(member, Field):
                raise TabrlError(
                    f"{cls.__name__}.{name} would never run. Derive a rule of your own from UpdateRule or TargetRule."
                )

    def __repr__(self) -> str:
        return described(self, always=("alpha", "tolerance"))

    def settled(self, purpose: Purpose) -> Self:
        """This algorithm with nothing left open, so that a resumed run goes on as it began."""
        return self

    def parts(self, purpose: Purpose) -> list[Part]:
        """One for each slot but the loop, the world and its rows. For a settled algorithm."""
        raise NotImplementedError

    def entries(self, purpose: Purpose) -> str:
        """What has a value: "q" for pairs, "v" for states, or "qv" for one after the other."""
        return self.learns

    @property
    def cost(self) -> int:
        """Roughly how many updates' work one step takes."""
        return 1

    def sizes(self, purpose: Purpose) -> dict[str, int]:
        """Those that differ from a table's."""
        return {}

    @property
    def tiles(self) -> Any:
        """Its tile coding, if it has one."""
        return None

    @property
    def reach(self) -> float:
        """How many steps back its credit may look at a state."""
        return 1

    def weights(self, memory: Memory, purpose: Purpose) -> Floats | None:
        """Each run's, if it has features."""
        return None

    @property
    def starts_anywhere(self) -> bool:
        return False

    @property
    def needs_ratios(self) -> bool:
        """Whether, off-policy, μ must take every action that π does."""
        return True

    @property
    def level(self) -> float | None:
        """The value that every entry starts from, or None if they differ."""
        return 0.0

    def read(self, memory: Memory, purpose: Purpose) -> Learned:
        """Each run's values and visits by entry, and its average reward if it has one."""
        gain = memory["objective.gain"] if purpose.average else None
        return memory["values.weights"], memory["values.visits"], gain

    def bounds(self, extent: Extent, memory: Memory, purpose: Purpose) -> tuple[Any, Any]:
        """The least and the most that each run's values may be, with a wide margin."""
        return -np.inf, np.inf

    def divergence_cause(self, purpose: Purpose) -> str:
        if purpose.gamma == 1:
            return "gamma=1 with rewards that never stop. Lower gamma, or lower alpha."
        return "a step size that is too large, or rewards too large to add up. Lower alpha."

    def check(self, memory: Memory, purpose: Purpose) -> None:
        """Refuse values that are within their bounds and yet cannot be trusted."""

    def _only_in_train(self, purpose: Purpose, what: str = "") -> None:
        if purpose.predicting:
            raise TabrlError(
                f"{what or type(self).__name__} improves a policy, so it belongs in train. "
                "In predict, use TD, MonteCarlo, Sarsa, ExpectedSarsa or one-step QLearning."
            )


def unbounded_ratios(importance: str) -> str | None:
    if importance in ("per-decision", "ordinary"):
        return f'importance="{importance}", whose ratios multiply without bound. Use the default.'
    return None


def given_policy(purpose: Purpose) -> list[Part]:
    return [purpose.given_part(given.GivenPolicy, given.Asked), rate_part("exploration", 0.0)]


@dataclass(frozen=True, kw_only=True, repr=False)
class Incremental(Algorithm):
    """A rule that moves each value towards its target by a step size.

    Args:
        alpha: the step size: a number from 0 to 1, a schedule such as `Inverse(0.7)`, or a function of the entry's
            count of updates.
        initial: what values start from: a number, an array of Q or of V in table order, or an earlier result.
        beta: the step size of the gain under `gamma="average"`. By default it is α / 10.
    """

    alpha: Rate = Inverse(power=0.8, scale=6)
    initial: Any = 0
    beta: float | None = None

    def __post_init__(self) -> None:
        check_rate("alpha", self.alpha)
        if isinstance(self.initial, numbers.Number | str | None):
            checks.number("initial", self.initial)
        else:
            object.__setattr__(self, "initial", InitialValues.of(self.initial))
        if self.beta is not None:
            checks.number("beta", self.beta, 0, 1)

    def settled(self, purpose: Purpose) -> Self:
        initial = self.initial.by_position(purpose.layout) if self.level is None else self.initial
        return replace(self, alpha=spanning(self.alpha, purpose.span), initial=initial)

    def parts(self, purpose: Purpose) -> list[Part]:
        objective = Objective()
        if purpose.average:
            objective = targets.AverageReward(beta=self.beta or 0, beta_per_alpha=0.1 if self.beta is None else 0)
        elif self.beta is not None:
            raise TabrlError('beta is the step size of the average reward. Give gamma="average", or leave beta out.')
        parts = [*self.rule(purpose), objective, rate_part("alpha", self.alpha)]
        return [*parts, *(given_policy(purpose) if purpose.predicting else self.acting()), self.representation(purpose)]

    def representation(self, purpose: Purpose) -> Part:
        if purpose.predicting:
            return tables.Table(initial=self.start(purpose))
        values = {"initial": self.start(purpose), "level": self.level or 0}
        if purpose.width and not self.moves_rows:
            return tables.NarrowTable(**values, all_tied=2**purpose.width - 1)
        kind = tables.TracedTable if self.moves_rows else tables.RankedTable
        return kind(**values, all_tied=-np.diff(purpose.indptr))

    def rule(self, purpose: Purpose) -> list[Part]:
        """The credit, the target and the correction."""
        raise NotImplementedError

    def acting(self) -> list[Part]:
        """The policy, and its rate."""
        raise TabrlError(
            f"{type(self).__name__} learns the values of a given policy. Use it in predict, or train Sarsa."
        )

    @property
    def moves_rows(self) -> bool:
        """Whether a step changes rows that it does not write to, by their traces."""
        return False

    @property
    def level(self) -> float | None:
        return None if isinstance(self.initial, InitialValues) else self.initial

    def start(self, purpose: Purpose) -> float | Floats:
        """`initial`, as a number or as one for each entry."""
        return self.initial.of_entries(self.entries(purpose), purpose) if self.level is None else self.level

    def bounds(self, extent: Extent, memory: Memory, purpose: Purpose) -> tuple[Any, Any]:
        gain, loss, horizon = extent.largest_gain, extent.largest_loss, extent.horizon
        with np.errstate(over="ignore", divide="ignore"):
            if purpose.average:  # rewards count from their average
                gain = loss = gain + loss
            else:
                horizon = np.minimum(horizon, 1 / (1 - purpose.discount**extent.shortest_duration))
            margin = 20 * ((self.initial.largest if self.level is None else abs(self.level)) + extent.largest_reward)
            return -10 * loss * horizon - margin, 10 * gain * horizon + margin


@dataclass(frozen=True, kw_only=True, repr=False)
class Acting(Incremental):
    """A rule that can choose its own actions. With neither `epsilon` nor `explore`, ε starts at 1 and falls.

    Args:
        epsilon: how often to act at random: a number from 0 to 1, a schedule such as `Linear(1, 0.1)`, or a function
            of the state's count of visits.
        explore: in place of `epsilon`: `Softmax(0.5)`, `UCB(2)` or an `ExplorationRule`.
    """

    epsilon: Rate | None = None
    explore: Exploration | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epsilon is not None:
            check_rate("epsilon", self.epsilon)
        if not isinstance(self.explore, Exploration | None):
            raise TabrlError(
                f"explore must be Softmax(temperature), UCB(c) or an ExplorationRule, not {self.explore!r}."
            )
        if self.epsilon is not None and self.explore is not None:
            raise TabrlError("epsilon and explore are two ways to explore. Give one of them.")

    def settled(self, purpose: Purpose) -> Self:
        settled = super().settled(purpose)
        if purpose.predicting:  # the policy given acts
            return replace(settled, epsilon=None, explore=None)
        if self.explore is not None:
            return replace(settled, explore=self.explore.spanning(purpose.span))
        epsilon = self.default_epsilon(purpose) if self.epsilon is None else self.epsilon
        return replace(settled, epsilon=spanning(epsilon, purpose.span))

    def default_epsilon(self, purpose: Purpose) -> Rate | None:
        if purpose.replaying:
            return 0.1
        if purpose.in_slots:
            return Linear(0.2, 0) if purpose.span else 0.1
        # A budget of episodes sets no bound on how long a random walk can take, so there ε falls with a state's visits.
        return Linear(1, 0.1) if purpose.span and purpose.span[1] == "step" else Inverse(power=0.5, scale=100)

    def acting(self) -> list[Part]:
        if self.explore is not None:
            return self.explore.parts()
        return [exploration.EpsilonGreedy(), rate_part("exploration", self.epsilon)]
