"""The bases of update rules that users write. They become parts of the same kinds as the built-in rules."""

from typing import Any, ClassVar

import numpy as np

from ..core.errors import TabrlError
from ..jit.parts import Part
from ..rules import targets
from ..rules.interfaces import Correction, DeferringUpdater, Target, ValueUpdater
from .incremental import Control
from .problem import Memory, ProblemSpec, RewardStats
from .temporal_difference import Bootstrapping
from .user_rule import UserRule


class _OwnRule(UserRule, Control):
    __repr__ = Control.__repr__

    def bounds(self, stats: RewardStats, memory: Memory, problem: ProblemSpec) -> tuple[Any, Any]:
        return -np.inf, np.inf  # a bonus may be of any size

    def divergence_cause(self, problem: ProblemSpec) -> str:
        return f"a slip in {type(self).__name__}, such as a division by 0. Try it with tabrl.check_rule."


class UpdateRule(_OwnRule):
    """The base of an update rule of your own. It takes `alpha`, `initial`, and `epsilon` or `explore`.

    Write `update(self, step)`, which is called after each step, and if need be `flush(self)`, which is called when an
    episode ends. Annotated fields are options; `tabrl.per` and `tabrl.variable` declare what each run keeps. The rule
    learns Q in `train`. With `learns = "v"` it learns V in `predict`.

    Example:
        class Cautious(tabrl.UpdateRule):
            fear: float = 0.5

            def update(self, step):
                error = step.reward + step.discount * self.target.next_value(step) - self.values.value(step.pair)
                self.learn(step.state, step.pair, error if error < 0 else (1 - self.fear) * error)
    """

    hooks: ClassVar[tuple[str, ...]] = ("update", "flush")

    def rule(self, problem: ProblemSpec) -> list[Part]:
        name = type(self).__name__
        if problem.average:
            raise TabrlError(f'{name} adds up rewards itself, so it has no gamma="average". A TargetRule has.')
        if problem.predicting != (self.learns == "v"):
            wanted = "learns V, so it belongs in predict" if self.learns == "v" else "learns Q, so it belongs in train"
            raise TabrlError(f'{name} {wanted}. A rule for predict says learns = "v".')
        target = targets.StateValueTarget() if problem.predicting else targets.QLearningTarget()
        correction = targets.Ratios() if problem.off_policy else Correction()
        interface = DeferringUpdater if hasattr(self, "flush") else ValueUpdater
        return [self.as_part(interface, initial=self.initial_entries(problem)), target, correction]


class TargetRule(_OwnRule, Bootstrapping):
    """The base of a target of your own, for `train`. It takes all the options of `QLearning`, with `n` and `lam`.

    Write `bootstrap(self, step)`: the value of `step.next_state`, for a step that did not terminate. Past one step,
    `trace_coefficient(self, state, pair, ratio)` says how much of that step's error reaches the one before: 1 unless
    you write it.

    Example:
        class Halfway(tabrl.TargetRule):
            def bootstrap(self, step):
                return (self.values.best(step.next_state) + self.policy.expected(step.next_state)) / 2
    """

    hooks: ClassVar[tuple[str, ...]] = ("bootstrap", "trace_coefficient")

    def rule(self, problem: ProblemSpec) -> list[Part]:
        self._only_in_train(problem)
        return [self.updater_part(problem), self.as_part(Target, initial=self.initial_entries(problem)), Correction()]
