"""Parts that do what others do, and note down each change as they go. They hold no rule of their own."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..jit import ieee
from ..jit.parts import Part, shared, variable
from .features import Linear
from .interfaces import RunPart, Step
from .traces import Traces

CHANGE = np.dtype(
    [(name, int) for name in ("step", "episode", "state", "pair", "next_state", "weight")]
    + [(name, float) for name in ("reward", "target", "delta", "alpha", "trace", "after")]
)


class _Noting(RunPart):
    """`plain_x` is the method x of the part that is being watched."""

    if TYPE_CHECKING:
        objective: Any

        def __getattr__(self, name: str) -> Any: ...


class _Objective(_Noting):
    """It keeps the notes. The first is the one being filled in."""

    changes = shared(CHANGE)
    n_changes = variable(0, cache=True)

    def learn(self, alpha: float, error: float) -> None:
        self.changes[0].alpha, self.changes[0].delta = alpha, error
        self.plain_learn(alpha, error)

    def forget(self) -> None:
        self.changes[0].target = self.changes[0].delta = self.changes[0].alpha = math.nan

    def note(self, weight: int, trace: float) -> None:
        self.n_changes += 1
        if self.n_changes < len(self.changes):
            self.changes[self.n_changes] = self.changes[0]
            change = self.changes[self.n_changes]
            change.weight, change.trace = weight, trace
            change.after = self.credit.current(weight, self.values.weights[weight])


class _Credit(_Noting):
    def update(self, step: Step) -> None:
        now = self.objective.changes[0]
        now.step, now.episode = now.step + 1, self.run.episodes
        now.state, now.pair, now.reward, now.next_state = step.state, step.pair, step.reward, step.next_state
        self.objective.forget()
        self.watched_update(step)

    def watched_update(self, step: Step) -> None:
        self.plain_update(step)

    def flush(self) -> None:
        self.objective.forget()
        self.plain_flush()

    def apply_error(self, state: int, entry: int, alpha: float, error: float) -> None:
        now = self.objective.changes[0]
        now.target, now.delta, now.alpha = self.values.value(entry) + error, error, alpha
        self.plain_apply_error(state, entry, alpha, error)


class _Traces(_Credit):
    def watched_update(self, step: Step) -> None:
        now, value = self.objective.changes[0], self.values.value(self.target.entry(step))
        self.plain_update(step)
        now.target = value + now.delta
        for k in range(self.n_live):  # the stored traces hold α
            self.objective.note(self.live[k], ieee.divide(self.trace[self.live[k]] * self.decay, now.alpha))


class _Table(_Noting):
    def assign(self, state: int, entry: int, value: float) -> None:
        self.plain_assign(state, entry, value)
        self.objective.note(entry, math.nan)


class _Linear(_Noting):
    def add(self, state: int, entry: int, change: float) -> None:
        self.plain_add(state, entry, change)
        for k in range(self.n_active(entry)):
            weight, x = self.active(entry, k)
            self.objective.note(weight, x)

    def add_to_weight(self, state: int, weight: int, change: float) -> None:
        self.plain_add_to_weight(state, weight, change)
        self.objective.note(weight, math.nan)


def noting(part: Part, changes: Any) -> Part:
    """`part`, which also writes to `changes` if it has anything to tell."""
    kind: type = type(part)
    if part.slot == "objective":
        return _watching(_Objective, kind)(changes=changes, **part.settings)
    watchers = {
        "credit": _Traces if isinstance(part, Traces) else _Credit,
        "values": _Linear if isinstance(part, Linear) else _Table,
    }
    return _watching(watchers[part.slot], kind)(**part.settings) if part.slot in watchers else part


@functools.lru_cache(maxsize=64)
def _watching(watcher: type, kind: type) -> type:
    watched = {name for base in watcher.__mro__ if issubclass(base, _Noting) for name in vars(base) if name[0] != "_"}
    plain = {f"plain_{name}": getattr(kind, name) for name in watched if hasattr(kind, name)}
    return type(f"Noting{kind.__name__}", (watcher, kind), plain | {"__module__": __name__})
