"""The policies that a result can hold. Each is stored without code, and may stand for several runs."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..core.policies import Policy, TablePolicy
from ..core.records import as_columns
from .storage import Arrays
from .value_functions import ValueFunction, ValueTable, check_array, not_listed

NO_DEFAULT: Any = object()


class StoredPolicy:
    """A subclass is saved by `kind` and `pack`, and must be listed in `kinds.py` and `exporters.py`."""

    kind: ClassVar[str]
    values: ValueFunction
    params: dict[str, Any] | None = None  # of a rule that was tuned
    baseline: Any = None  # the `Baseline` on which it falls back

    def action(self, state: object, default: object, legal: Collection[Any] | None) -> Any:
        """By label. With several runs, a list."""
        raise NotImplementedError

    def for_acting(self) -> Policy:
        """It must stand for one run, with no axis of runs."""
        raise NotImplementedError

    def legal_in(self, state: object) -> Sequence[Any]:
        """The labels of the actions that it may take there. For most policies that is just the one that they take."""
        return [self.action(state, NO_DEFAULT, None)]

    def columns(self, state_columns: list[str] | None) -> dict[str, Any]:
        """Those of `policy_frame`."""
        raise NotImplementedError

    def listed(self) -> ListedPolicy:
        raise not_listed()

    def describe(self) -> dict[str, str]:
        """Lines for the summary."""
        return {}

    def text(self) -> str:
        """What `str` gives in place of the summary, if anything."""
        return ""

    def with_values(self, values: Any) -> StoredPolicy:
        """The same policy, beside a part of its values: one run's, or some states'."""
        return type(self)(values)  # type: ignore[call-arg]

    def of_run(self, run: int) -> StoredPolicy:
        return self.with_values(self.values.of_run(run))

    def pack(self) -> Arrays:
        return {}

    @classmethod
    def unpack(cls, values: Any, arrays: Arrays) -> StoredPolicy:
        return cls(values)  # type: ignore[call-arg]

    def _allowed(self, legal: Collection[Any] | None) -> NDArray[np.bool_]:
        """A mask of the actions."""
        allowed = np.full(len(self.values.layout.actions), legal is None)
        allowed[self._positions(() if legal is None else legal)] = True
        return allowed

    def _positions(self, legal: Collection[Any]) -> list[int]:
        return legal_positions(self.values.layout.actions, legal)


def legal_positions(actions: Labels, legal: Collection[Any]) -> list[int]:
    positions = []
    for action in legal:
        if (at := actions.find(action)) < 0:
            raise TabrlError(f"legal lists {action!r}, which is no action. Actions look like {actions[0]!r}.")
        positions.append(at)
    return positions


class ListedPolicy(StoredPolicy):
    """A policy on the states of a table."""

    values: ValueTable

    def __init__(self, values: ValueTable) -> None:
        self.values = values
        self.layout = values.layout

    def preferences(self) -> Floats:
        """Of each pair. A state's action is the first with the highest."""
        raise NotImplementedError

    def probability(self) -> Floats:
        """Of each pair, for each run."""
        raise NotImplementedError

    def is_informed(self, pairs: slice) -> Any:
        """For each run, whether its choice among a state's pairs rests on anything."""
        return True

    @cached_property
    def chosen(self) -> NDArray[np.int64]:
        """Each state's action as a pair, or -1 if it has none."""
        return np.broadcast_to(self.layout.best_pair(self.preferences()), self.values.v.shape)

    def listed(self) -> ListedPolicy:
        return self

    def legal_in(self, state: object) -> Sequence[Any]:
        return self.layout.legal(self.values.row(state))

    def for_acting(self) -> TablePolicy:
        return TablePolicy(self.layout, self.probability(), self.values.q)

    def action(self, state: object, default: object, legal: Collection[Any] | None) -> Any:
        layout = self.layout
        if default is not NO_DEFAULT and layout.states.find(state) < 0:
            return default
        row = self.values.row(state)
        pairs = slice(*layout.indptr[row : row + 2])
        chosen = self.chosen[..., row] if legal is None else self._best_allowed(pairs, self._allowed(legal))
        if (chosen < 0).any():
            if default is NO_DEFAULT:
                which = "No action" if legal is None else "None of the legal actions"
                raise TabrlError(f"{which} is known in state {state!r}. Give default= for such states.")
            return default
        columns = layout.action[chosen]
        informed = np.broadcast_to(default is NO_DEFAULT or self.is_informed(pairs), columns.shape)
        found = [layout.actions[at] if ok else default for at, ok in zip(columns.flat, informed.flat, strict=True)]
        return found if columns.ndim else found[0]

    def _best_allowed(self, pairs: slice, allowed: NDArray[np.bool_]) -> NDArray[np.int64]:
        candidates = pairs.start + np.flatnonzero(allowed[self.layout.action[pairs]])
        if not len(candidates):
            return np.array(-1)
        shape = (*self.values.v.shape[:-1], len(candidates))
        preferences = np.broadcast_to(self.preferences()[..., candidates], shape)
        q = 0.0 if self.values.q is None else np.nan_to_num(self.values.q[..., candidates], nan=-np.inf)
        # Where the policy would take none of them, their values decide.
        has_preference = (preferences != 0).any(axis=-1, keepdims=True)
        return candidates[np.where(has_preference, preferences, q).argmax(axis=-1)]

    def columns(self, state_columns: list[str] | None) -> dict[str, Any]:
        layout = self.layout
        visits = self.values.state_visits()
        numbers = {"value": self.values.v} if visits is None else {"value": self.values.v, "visits": visits}
        runs, rows = np.nonzero(np.atleast_2d(layout.counts > 0 if visits is None else visits > 0))
        parts = as_columns([layout.states[row] for row in rows.tolist()], state_columns)
        columns: dict[str, Any] = {} if self.values.runs is None else {"run": runs}
        columns |= {f"state_{name}" if name in ("run", "action", *numbers) else name: x for name, x in parts.items()}
        actions = np.atleast_2d(layout.action_of(self.chosen))[runs, rows]
        columns["action"] = [layout.actions[at] for at in actions.tolist()]
        return columns | {name: np.atleast_2d(array)[runs, rows] for name, array in numbers.items()}


class GreedyOnTable(ListedPolicy):
    kind = "greedy"

    @classmethod
    def unpack(cls, values: ValueTable, arrays: Arrays) -> GreedyOnTable:
        check_array("q", values.q, (values.runs, values.layout.n_pairs), "f")
        return cls(values)

    def preferences(self) -> Floats:
        assert self.values.q is not None
        return self.values.q

    def probability(self) -> Floats:
        return (self.chosen[..., self.layout.state] == np.arange(self.layout.n_pairs)).astype(float)

    def is_informed(self, pairs: slice) -> Any:
        assert self.values.visits is not None
        return self.values.visits[..., pairs].any(axis=-1)


class FixedTable(ListedPolicy):
    """Probabilities that all runs share: a policy that was predicted, solved for, or chosen from a log."""

    kind = "fixed"

    def __init__(self, values: ValueTable, by_pair: Floats) -> None:
        super().__init__(values)
        self.by_pair = by_pair

    def preferences(self) -> Floats:
        return self.by_pair

    def probability(self) -> Floats:
        return np.broadcast_to(self.by_pair, (*self.values.v.shape[:-1], len(self.by_pair)))

    def with_values(self, values: ValueTable) -> FixedTable:
        return FixedTable(values, self.by_pair[_kept_pairs(self.layout, values.layout)])

    def pack(self) -> Arrays:
        return {"target": self.by_pair}

    @classmethod
    def unpack(cls, values: ValueTable, arrays: Arrays) -> FixedTable:
        check_array("target", arrays["target"], (values.layout.n_pairs,), "f")
        return cls(values, arrays["target"])


class SoftmaxTable(ListedPolicy):
    """Probabilities that each run has learned for itself."""

    kind = "softmax"

    def __init__(self, values: ValueTable, by_pair: Floats) -> None:
        super().__init__(values)
        self.by_pair = by_pair

    @classmethod
    def of_preferences(cls, values: ValueTable, preferences: Floats) -> SoftmaxTable:
        layout = values.layout
        weights = np.exp(preferences - layout.reduce(np.maximum, preferences)[..., layout.state])
        return cls(values, layout.shares(weights))

    def preferences(self) -> Floats:
        return self.by_pair

    def probability(self) -> Floats:
        return self.by_pair

    def is_informed(self, pairs: slice) -> Any:
        assert self.values.visits is not None
        return self.values.visits[..., self.layout.state[pairs.start]] > 0

    def of_run(self, run: int) -> SoftmaxTable:
        return SoftmaxTable(self.values.of_run(run), self.by_pair[run])

    def with_values(self, values: ValueTable) -> SoftmaxTable:
        return SoftmaxTable(values, self.by_pair[..., _kept_pairs(self.layout, values.layout)])

    def pack(self) -> Arrays:
        return {"probability": np.atleast_2d(self.by_pair)}

    @classmethod
    def unpack(cls, values: ValueTable, arrays: Arrays) -> SoftmaxTable:
        check_array("probability", arrays["probability"], (values.runs, values.layout.n_pairs), "f")
        return cls(values, arrays["probability"])


def _kept_pairs(layout: Layout, part: Layout) -> Any:
    """An index of the pairs of those states that `part` has too."""
    return slice(None) if part is layout else (part.states.find_all(layout.states) >= 0)[layout.state]


class NoPolicy(StoredPolicy):
    """A prediction on continuous states cannot list its policy."""

    kind = "none"

    def __init__(self, values: ValueFunction) -> None:
        self.values = values

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TabrlError("This result holds the values of a policy, and not the policy. Use the one that was given.")

    action = for_acting = columns = _refuse
