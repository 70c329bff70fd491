"""For `explain`: subclasses of a rule's parts that also log each change. They hold no rule of their own."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..jit import ieee
from ..jit.parts import Part, mixed_in, shared, variable
from .features import LinearValues
from .interfaces import RunPart, Step
from .traces import Traces

CHANGE = np.dtype(
    [(name, int) for name in ("step", "episode", "state", "pair", "next_state", "weight")]
    + [(name, float) for name in ("reward", "target", "delta", "alpha", "trace", "after")]
)


class _Logging(RunPart):
    """`base_x` is the method x of the part that is being logged."""

    if TYPE_CHECKING:
        objective: Any

        def __getattr__(self, name: str) -> Any: ...


class ChangeLog(_Logging):
    """It keeps the log. Its first record is the one being filled in."""

    slot = "objective"
    changes = shared(CHANGE)
    n_changes = variable(0, cache=True)

    def learn(self, alpha: float, error: float) -> None:
        self.changes[0].alpha = alpha
        self.changes[0].delta = error
        self.base_learn(alpha, error)

    def clear(self) -> None:
        self.changes[0].target = self.changes[0].delta = self.changes[0].alpha = math.nan

    def log(self, weight: int, trace: float) -> None:
        self.n_changes += 1
        if self.n_changes < len(self.changes):
            self.changes[self.n_changes] = self.changes[0]
            change = self.changes[self.n_changes]
            change.weight = weight
            change.trace = trace
            change.after = self.learner.with_pending_update(weight, self.values.weights[weight])


class _Credit(_Logging):
    def update(self, step: Step) -> None:
        now = self.objective.changes[0]
        now.step = now.step + 1
        now.episode = self.run.episodes
        now.state = step.state
        now.pair = step.pair
        now.reward = step.reward
        now.next_state = step.next_state
        self.objective.clear()
        self.logged_update(step)

    def logged_update(self, step: Step) -> None:
        self.base_update(step)

    def flush(self) -> None:
        self.objective.clear()
        self.base_flush()

    def apply_error(self, state: int, entry: int, alpha: float, error: float) -> None:
        now = self.objective.changes[0]
        now.target = self.values.value(entry) + error
        now.delta = error
        now.alpha = alpha
        self.base_apply_error(state, entry, alpha, error)


class _Traces(_Credit):
    def logged_update(self, step: Step) -> None:
        now = self.objective.changes[0]
        value = self.values.value(self.target.entry(step))
        self.base_update(step)
        now.target = value + now.delta
        for k in range(self.n_live):  # the stored traces hold α
            self.objective.log(self.live[k], ieee.divide(self.trace[self.live[k]] * self.decay, now.alpha))


class _Table(_Logging):
    def assign(self, state: int, entry: int, value: float) -> None:
        self.base_assign(state, entry, value)
        self.objective.log(entry, math.nan)


class _Linear(_Logging):
    def add(self, state: int, entry: int, change: float) -> None:
        self.base_add(state, entry, change)
        for k in range(self.n_active(entry)):
            weight, x = self.active(entry, k)
            self.objective.log(weight, x)

    def add_to_weight(self, state: int, weight: int, change: float) -> None:
        self.base_add_to_weight(state, weight, change)
        self.objective.log(weight, math.nan)


def with_logging(part: Part, changes: Any) -> Part:
    """`part`, which also writes to `changes` if it has anything to tell."""
    kind: type = type(part)
    if part.slot == "objective":
        return mixed_in(ChangeLog, kind, "base")(changes=changes, **part.settings)
    loggers = {
        "learner": _Traces if isinstance(part, Traces) else _Credit,
        "values": _Linear if isinstance(part, LinearValues) else _Table,
    }
    return mixed_in(loggers[part.slot], kind, "base")(**part.settings) if part.slot in loggers else part
