"""The bases of update rules that users write. They become parts of the same kinds as the built-in rules."""

from typing import Any, ClassVar, Self

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..jit.composition import users_members
from ..jit.parts import Field, Part, Role, mixed_in
from ..rules import targets
from ..rules.interfaces import Correction, DeferringUpdater, Target, ValueUpdater
from ..rules.n_step import WholeEpisodes
from ..rules.policy_gradient import LogGradient
from ..rules.scheduled_options import SchedulingTarget, SchedulingUpdater
from .exploration import Softmax
from .incremental import Approximate, Control
from .policy_gradient import critic_parts
from .problem import Memory, ProblemSpec, RewardStats
from .scheduled_options import with_options_spanning, with_schedules
from .schedules import Rate
from .temporal_difference import Bootstrapping
from .user_rule import UserRule


class _OwnRule(UserRule, Approximate, Control):
    needs_next_action: ClassVar[bool] = False

    __repr__ = Control.__repr__

    def with_defaults(self, problem: ProblemSpec) -> Self:
        return with_options_spanning(super().with_defaults(problem), problem.span)

    def waiting_target(self) -> type[Target] | None:
        """The target that holds each step back until its next action is known, if the rule has a use for that."""
        if self.needs_next_action:  # it deals with a truncated episode itself
            return targets.SarsaTarget
        return targets.DrawingSarsaTarget if self.learns == "q" and self.reads("next_pair") else None

    def own_parts(self, interface: type[Part], scheduling: type, problem: ProblemSpec) -> list[Part]:
        for name, member in users_members(type(self)).items():
            is_by_state = isinstance(member, Field) and member.size in ("state", "pair") and member.role is Role.STATE
            if is_by_state and problem.is_continuous:
                raise TabrlError(
                    f"{type(self).__name__}.{name} has an item per {member.size}, and with these features no state "
                    'keeps its place in such a table. Use tabrl.per("weight"), or list the states.'
                )
        return with_schedules(self, self.as_part(interface, initial=self.initial_weights(problem)), scheduling)

    def bounds(self, stats: RewardStats, memory: Memory, problem: ProblemSpec) -> tuple[Any, Any]:
        return -np.inf, np.inf  # a bonus may be of any size

    def divergence_cause(self, problem: ProblemSpec) -> str:
        return f"a slip in {type(self).__name__}, such as a division by 0. Try it with tabrl.check_rule."


class UpdateRule(_OwnRule):
    """The base of an update rule of your own. It takes `alpha`, `initial`, `features`, and `epsilon` or `explore`.

    Write `update(self, step)`, which is called after each step, and if need be `flush(self)`, which is called when an
    episode ends. Or write `update_episode(self, length)`, and read the steps with `self.step_at(t)`. If the
    rule reads `step.next_pair`, or says `needs_next_action = True`, each step waits until that is known.

    Annotated fields are options, which take numbers or schedules. `tabrl.per` and `tabrl.variable` declare what each
    run keeps. The rule learns Q in `train`. With `learns = "v"` it learns V in `predict`, and indexes its values by
    `step.state` in place of `step.pair`. With `learns = "policy"` it learns action preferences.

    Example:
        class Cautious(tabrl.UpdateRule):
            fear: float = 0.5

            def update(self, step):
                error = step.reward + step.discount * self.target.next_value(step) - self.values.value(step.pair)
                self.learn(step.state, step.pair, error if error < 0 else (1 - self.fear) * error)
    """

    hooks: ClassVar[tuple[str, ...]] = ("update", "flush", "update_episode")

    def __post_init__(self) -> None:
        super().__post_init__()
        name = type(self).__name__
        checks.choice(f"{name}.learns", self.learns, ("q", "v", "policy"))
        if hasattr(self, "update_episode") and (hasattr(self, "update") or hasattr(self, "flush")):
            raise TabrlError(f"{name} has update_episode, which takes the place of update and flush. Remove those.")
        if self.needs_next_action and self.learns != "q":
            raise TabrlError(f"{name} does not learn Q, so it has no use for needs_next_action.")
        if self.learns == "policy" and (self.epsilon is not None or self.explore is not None):
            raise TabrlError(f"{name} acts by a softmax of its preferences. Leave out epsilon and explore.")

    @property
    def state_lookback(self) -> float:
        return np.inf if hasattr(self, "update_episode") else 1

    def default_epsilon(self, problem: ProblemSpec) -> Rate | None:
        return None if self.learns == "policy" else super().default_epsilon(problem)

    def policy_parts(self) -> list[Part]:
        return Softmax().parts() if self.learns == "policy" else super().policy_parts()

    def rule(self, problem: ProblemSpec) -> list[Part]:
        name = type(self).__name__
        if problem.average:
            raise TabrlError(f'{name} adds up rewards itself, so it has no gamma="average". A TargetRule has.')
        if problem.predicting != (self.learns == "v"):
            what, call = ("V", "predict") if self.learns == "v" else ("to act", "train")
            raise TabrlError(f'{name} learns {what}, so it belongs in {call}. A rule for predict says learns = "v".')
        interface: type = DeferringUpdater if hasattr(self, "flush") else ValueUpdater
        if hasattr(self, "update_episode"):
            interface = WholeEpisodes
        if self.learns == "policy":
            learner = self.own_parts(mixed_in(LogGradient, interface, "plain"), SchedulingUpdater, problem)
            return [*learner, *critic_parts(self, problem)]
        target = targets.StateValueTarget if problem.predicting else self.waiting_target() or targets.QLearningTarget
        correction = targets.Ratios() if problem.off_policy else Correction()
        return [*self.own_parts(interface, SchedulingUpdater, problem), target(), correction]


class TargetRule(_OwnRule, Bootstrapping):
    """The base of a target of your own, for `train`. It takes all the options of `QLearning`, with `n` and `lam`.

    Write `bootstrap(self, step)`: the value of `step.next_state`, for a step that did not terminate. Past one step,
    `trace_coefficient(self, state, pair, ratio)` says how much of that step's error reaches the one before: 1 unless
    you write it. If the rule reads `step.next_pair`, or says `needs_next_action = True`, each step waits until that
    is known. Annotated fields are options, which take numbers or schedules.

    Example:
        class Halfway(tabrl.TargetRule):
            def bootstrap(self, step):
                return (self.values.best(step.next_state) + self.policy.expected(step.next_state)) / 2
    """

    hooks: ClassVar[tuple[str, ...]] = ("bootstrap", "trace_coefficient")

    def rule(self, problem: ProblemSpec) -> list[Part]:
        self._only_in_train(problem)
        target = self.own_parts(self.waiting_target() or Target, SchedulingTarget, problem)
        return [self.updater_part(problem), *target, Correction()]
