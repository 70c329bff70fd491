"""`initial` as a dict by label, as an array, or as an earlier result."""

import hashlib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core import checks
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout, plain
from ..core.policies import HasPolicy
from .hash_by_content import HashByContent
from .problem import Entries, ListedPolicies, ProblemSpec

LONGEST_SHOWN = 60  # characters of a dict, in the label of a setting


@dataclass(frozen=True, eq=False, repr=False)
class InitialValues(HashByContent):
    """`q` is `(states, actions)` and `v` is `(states,)`. They go by the labels of `layout`, or else by position."""

    q: Floats | None
    v: Floats | None
    layout: Layout | None = None
    is_users_array: bool = False  # whether a user, and not `by_position`, chose the order

    @classmethod
    def of(cls, given: object) -> InitialValues:
        if isinstance(given, cls):
            return given
        if isinstance(given, Mapping):
            return ValuesByLabel.of(given)
        if isinstance(given, HasPolicy):
            result: Any = given
            if result.v.ndim > 1:
                raise TabrlError("initial takes one run of a result. Pick one: result[0].")
            return cls(result.q, result.v, result.layout)
        try:
            array = np.array(given, float)
        except TypeError, ValueError:
            array = np.zeros(())
        if array.ndim not in (1, 2):
            raise TabrlError(
                f"initial must be a finite number, a dict by state, an array of Q or V, or a result, not {given!r:.80}."
            )
        q, v = (array, None) if array.ndim == 2 else (None, array)
        return cls(q, v, is_users_array=True)

    @property
    def has_labels(self) -> bool:
        return self.layout is not None

    @cached_property
    def digest(self) -> str:
        labels = self.layout and (list(self.layout.states), list(self.layout.actions))
        arrays = [None if array is None else array.tolist() for array in (self.q, self.v)]
        return hashlib.sha256(repr((labels, arrays)).encode()).hexdigest()

    @property
    def largest(self) -> float:
        arrays = [array for array in (self.q, self.v) if array is not None]
        return max(float(np.abs(array[np.isfinite(array)]).max(initial=0)) for array in arrays)

    def __repr__(self) -> str:
        return f"<values {self.digest[:6]}>"

    def warn_of_order(self, layout: Layout) -> None:
        """For a log, whose table order no user has declared. It changes with the labels that happen to occur."""
        axes = {"states": layout.states} | ({} if self.q is None else {"actions": layout.actions})
        for name, labels in axes.items():
            if self.is_users_array and labels != Labels(range(len(labels))):
                first = ", ".join(repr(labels[at]) for at in range(min(3, len(labels)))) + ", …" * (len(labels) > 3)
                warnings.warn(
                    f"initial is an array, so it follows the order in which this log lists its {name}: {first}. "
                    "To go by label, give a dict: {state: value}, or {state: {action: value}}.",
                    stacklevel=2,
                )
                return

    def by_position(self, layout: Layout) -> InitialValues:
        """In the table order of `layout`. What a result does not know starts from 0."""
        if self.layout is None or self.v is None:
            return replace(self, is_users_array=False)
        rows, columns = self.layout.states.find_all(layout.states), self.layout.actions.find_all(layout.actions)
        if (rows < 0).all() or (columns < 0).all():
            raise TabrlError("initial is a result for another task: it shares no state and action with this one.")
        q = None if self.q is None else _finite(np.pad(self.q, (0, 1))[rows][:, columns])
        return InitialValues(q, _finite(np.append(self.v, 0)[rows]))

    def of_entries(self, entries: Entries, problem: ProblemSpec) -> Floats:
        """One for each of the loop's entries."""
        layout = problem.layout
        shape = len(layout.states), len(layout.actions)
        for array, wanted in ((self.q, shape), (self.v, shape[:1])):
            if array is not None and array.shape != wanted:
                raise TabrlError(
                    f"initial has the shape {array.shape}. Give {shape} for Q, or {shape[:1]} for V, "
                    "or a dict by state."
                )
        q = np.zeros(problem.indptr[-1])
        v = self.v
        q[problem.places] = v[layout.state] if self.q is None else self.q[layout.state, layout.action]  # type: ignore[index]
        if v is None and isinstance(problem.policies, ListedPolicies):
            v = layout.reduce(np.add, q[problem.places] * problem.policies.policy.probability)
        values = entries.join(q, np.zeros(shape[0]) if v is None else v)
        if not np.isfinite(values).all():
            raise TabrlError("initial must be finite for every state and every legal action.")
        return values


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ValuesByLabel(InitialValues):
    """Each state has a number, or a dict of them by action. What is left out starts from 0."""

    by_state: dict[Any, Any]

    @classmethod
    def of(cls, given: Any) -> InitialValues:
        def checked(state: object, row: object) -> Any:
            name = f"initial[{state!r}]"
            if not isinstance(row, Mapping):
                return checks.number(name, row)
            return {plain(action): checks.number(f"{name}[{action!r}]", value) for action, value in row.items()}

        return cls(None, None, by_state={plain(state): checked(state, row) for state, row in given.items()})

    @property
    def has_labels(self) -> bool:
        return True

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr(self.by_state).encode()).hexdigest()

    def __repr__(self) -> str:
        return text if len(text := repr(self.by_state)) <= LONGEST_SHOWN else super().__repr__()

    def by_position(self, layout: Layout) -> InitialValues:
        if not any(isinstance(row, dict) for row in self.by_state.values()):
            v = np.zeros(len(layout.states))
            for state, value in self.by_state.items():
                v[_position(layout.states, state, "state")] = value
            return InitialValues(None, v)
        q = np.zeros((len(layout.states), len(layout.actions)))
        for state, row in self.by_state.items():
            for action, value in (row if isinstance(row, dict) else dict.fromkeys(layout.actions, row)).items():
                q[_position(layout.states, state, "state"), _position(layout.actions, action, "action")] = value
        return InitialValues(q, None)


def _position(labels: Labels, label: object, what: str) -> int:
    if (position := labels.find(label)) < 0:
        raise TabrlError(f"initial names {label!r}, and there is no such {what}. They look like {labels[0]!r}.")
    return position


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)
