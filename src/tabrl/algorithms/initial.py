"""`initial` as an array, or as an earlier result."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Layout
from ..core.policies import HasPolicy
from .hash_by_content import HashByContent
from .problem import Entries, ListedPolicies, ProblemSpec


@dataclass(frozen=True, eq=False, repr=False)
class InitialValues(HashByContent):
    """`q` is `(states, actions)` and `v` is `(states,)`. They go by the labels of `layout`, or else by position."""

    q: Floats | None
    v: Floats | None
    layout: Layout | None = None

    @classmethod
    def of(cls, given: object) -> InitialValues:
        if isinstance(given, cls):
            return given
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
            raise TabrlError(f"initial must be a finite number, an array of Q or of V, or a result, not {given!r:.80}.")
        return cls(array, None) if array.ndim == 2 else cls(None, array)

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

    def by_position(self, layout: Layout) -> InitialValues:
        """In the table order of `layout`. What a result does not know starts from 0."""
        if self.layout is None or self.v is None:
            return self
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
                raise TabrlError(f"initial has the shape {array.shape}. Give {shape} for Q, or {shape[:1]} for V.")
        q = np.zeros(problem.indptr[-1])
        v = self.v
        q[problem.places] = v[layout.state] if self.q is None else self.q[layout.state, layout.action]  # type: ignore[index]
        if v is None and isinstance(problem.policies, ListedPolicies):
            v = layout.reduce(np.add, q[problem.places] * problem.policies.policy.probability)
        values = entries.join(q, np.zeros(shape[0]) if v is None else v)
        if not np.isfinite(values).all():
            raise TabrlError("initial must be finite for every state and every legal action.")
        return values


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)
