"""The value functions that a result can hold. Their arrays have a leading axis of runs if `runs` is not None."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from .origin import Origin
from .own_tables import OwnTable, pack_tables, unpack_tables
from .storage import Arrays


def read_only(array: object) -> Any:
    """An edit would show in one array, and not in what was worked out from it."""
    if not isinstance(array, np.ndarray):
        return array
    view = array.view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True, kw_only=True, eq=False)
class ValueFunction:
    kind: ClassVar[str]  # in a file
    layout: Layout  # the actions, and the states if they are listed
    runs: int | None = None
    weights: Floats | None = None  # (features, actions), or (features,) for V
    tables: dict[str, OwnTable] = field(default_factory=dict)

    def value(self, state: object, action: object) -> NDArray[np.float64]:
        """V(state) if `action` is None, and otherwise Q(state, action), for each run."""
        raise NotImplementedError

    def table(self) -> ValueTable:
        raise NotImplementedError

    def arrays(self) -> Arrays:
        """By their names as fields, which are their names in a file."""
        return {} if self.weights is None else {"weights": self.weights}

    def describe_states(self, reached_only: bool) -> str:
        raise NotImplementedError

    def of_run(self, run: int) -> Self:
        tables = {name: table._replace(array=table.array[run, ...]) for name, table in self.tables.items()}
        return replace(self, runs=None, tables=tables, **{name: array[run] for name, array in self.arrays().items()})

    def pack(self) -> Arrays:
        arrays = {name: array[None] if self.runs is None else array for name, array in self.arrays().items()}
        return arrays | pack_tables(self.tables, self.runs is not None)

    @classmethod
    def unpack(cls, arrays: Arrays, layout: Layout, origin: Origin) -> Self:
        """With an axis of runs. Raises `ValueError` if the arrays do not fit."""
        raise NotImplementedError

    def _column(self, action: object, has_q: bool) -> int:
        if not has_q:
            raise TabrlError("This rule learns only state values. Leave out the action, or predict with Sarsa.")
        if (column := self.layout.actions.find(action)) < 0:
            raise TabrlError(f"There is no action {action!r}. Actions look like {self.layout.actions[0]!r}.")
        return column


@dataclass(frozen=True, kw_only=True, eq=False)
class NoValues(ValueFunction):
    """Beside a policy that rollouts chose."""

    kind: ClassVar[str] = "none"

    @classmethod
    def of(cls, actions: Labels) -> Self:
        return cls(layout=Layout.full(Labels([]), actions))

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TabrlError("This result holds a policy, and no values. See its .action(state) and its .estimate.")

    value = table = _refuse

    def describe_states(self, reached_only: bool) -> str:
        return "any state"

    @classmethod
    def unpack(cls, arrays: Arrays, layout: Layout, origin: Origin) -> Self:
        return cls(layout=layout, runs=1)


@dataclass(frozen=True, kw_only=True, eq=False)
class ValueTable(ValueFunction):
    kind: ClassVar[str] = "table"
    v: Floats
    q: Floats | None = None  # of each pair; None for a rule that learns only V
    visits: NDArray[np.int64] | None = None  # of each pair, or else of each state
    missing: float = -np.inf  # Q where there is no pair

    def value(self, state: object, action: object) -> NDArray[np.float64]:
        row = self.row(state)
        if action is None:
            return self.v[..., row]
        column = self._column(action, self.q is not None)
        assert self.q is not None
        start, stop = self.layout.indptr[row : row + 2]
        at = np.flatnonzero(self.layout.action[start:stop] == column)
        return self.q[..., start + at[0]] if len(at) else np.full(self.v.shape[:-1], self.missing)

    def row(self, state: object) -> int:
        if (row := self.layout.states.find(state)) < 0:
            example = f" States look like {self.layout.states[0]!r}." if len(self.layout.states) else ""
            raise TabrlError(f"There is no state {state!r}.{example}")
        return row

    def table(self) -> Self:
        return self

    def arrays(self) -> Arrays:
        listed = {"v": self.v, "q": self.q, "visits": self.visits}
        return super().arrays() | {name: array for name, array in listed.items() if array is not None}

    def state_visits(self) -> NDArray[np.int64] | None:
        return self.visits if self.visits is None or self.q is None else self.layout.reduce(np.add, self.visits)

    def describe_states(self, reached_only: bool) -> str:
        return f"{len(self.layout.states):,} {'states found' if reached_only else 'states'}"

    def of_states(self, kept: NDArray[np.bool_]) -> Self:
        kept_pairs = kept[self.layout.state]
        assert self.visits is not None
        return replace(
            self,
            layout=self.layout.of_states(kept),
            tables={name: table.of_states(self.layout, kept) for name, table in self.tables.items()},
            v=self.v[..., kept],
            q=None if self.q is None else self.q[..., kept_pairs],
            visits=self.visits[..., kept if self.q is None else kept_pairs],
        )

    @classmethod
    def unpack(cls, arrays: Arrays, layout: Layout, origin: Origin) -> Self:
        runs = origin.runs or 1
        q = arrays.get("q")
        weights = arrays.get("weights")
        by_pair = (runs, layout.n_pairs)
        by_state = (runs, len(layout.states))
        check_array("v", arrays["v"], by_state, "f")
        check_array("visits", arrays["visits"], by_state if q is None else by_pair, "i")
        if q is not None:
            check_array("q", q, by_pair, "f")
        if weights is not None:
            check_array("weights", weights, (runs, *weights.shape[1:]), "f")
        missing = np.nan if origin.from_log else -np.inf
        return cls(
            layout=layout,
            runs=runs,
            v=arrays["v"],
            q=q,
            visits=arrays["visits"],
            weights=weights,
            tables=unpack_tables(arrays, layout, runs),
            missing=missing,
        )


def not_listed() -> TabrlError:
    return TabrlError(
        "States that are continuous, or known only by their features, cannot be listed. "
        "Use .value(state), .action(state), .weights or .policy_frame()."
    )


def check_array(name: str, array: Any, shape: tuple[Any, ...], kind: str) -> None:
    """Whole numbers in a result are counts, so none is negative."""
    if array is None or array.shape != shape or array.dtype.kind != kind or (kind == "i" and (array < 0).any()):
        raise ValueError(f"its array {name} does not match the others")
