"""The value functions that a result can hold. Their arrays have a leading axis of runs if `runs` is not None."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from ..algorithms import Tiles
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..core.records import as_numbers
from .origin import Origin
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
        return replace(self, runs=None, **{name: array[run] for name, array in self.arrays().items()})

    def pack(self) -> Arrays:
        return {name: array[None] if self.runs is None else array for name, array in self.arrays().items()}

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
            layout=layout, runs=runs, v=arrays["v"], q=q, visits=arrays["visits"], weights=weights, missing=missing
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class TileValues(ValueFunction):
    """A linear function of continuous states. `weights` has a column for each action, one for V, or both."""

    kind: ClassVar[str] = "tiles"
    weights: Floats = field()
    tiles: Tiles
    is_optimal: bool  # whether a state's value is the largest of its actions'

    @property
    def has_q(self) -> bool:
        return self.weights.ndim > (1 if self.runs is None else 2)

    def value(self, state: object, action: object) -> NDArray[np.float64]:
        columns = self.columns_at([as_numbers(state)])[..., 0, :]
        return self.state_values(columns) if action is None else columns[..., self._column(action, self.has_q)]

    def columns_at(self, states: object) -> Floats:
        """`(states, columns)`, for each run."""
        points = np.asarray(states, float)
        self.check_dimensions(points.shape[1])
        if not np.isfinite(points).all():
            raise TabrlError(
                f"A state is made of finite numbers, and {points[~np.isfinite(points).all(axis=1)][0]} is not."
            )
        weights = self.weights if self.has_q else self.weights[..., None]
        return weights[..., self.tiles.active(points), :].sum(axis=-2)

    def state_values(self, columns: Floats) -> Floats:
        if self.is_optimal:
            return columns.max(axis=-1)
        if self.has_q and columns.shape[-1] == len(self.layout.actions):
            raise TabrlError("This rule learns only action values. Give an action, or predict with TD.")
        return columns[..., -1]

    def check_dimensions(self, dimensions: int) -> None:
        if dimensions != len(self.tiles.low):
            raise TabrlError(
                f"This result is for states of {len(self.tiles.low)} numbers, and here they have {dimensions}."
            )

    def table(self) -> ValueTable:
        raise not_listed()

    def describe_states(self, reached_only: bool) -> str:
        return f"{len(self.tiles.low)}-dimensional states"

    @classmethod
    def unpack(cls, arrays: Arrays, layout: Layout, origin: Origin) -> Self:
        runs = origin.runs or 1
        weights = arrays["weights"]
        tiles = origin.algorithm.representation.tiles
        check_array("weights", weights, (runs, tiles.n_features, *weights.shape[2:]), "f")
        return cls(layout=layout, runs=runs, weights=weights, tiles=tiles, is_optimal=not origin.is_prediction)


def not_listed() -> TabrlError:
    return TabrlError(
        "Continuous states cannot be listed. Use .value(state), .action(state), .weights or .policy_frame()."
    )


def check_array(name: str, array: Any, shape: tuple[Any, ...], kind: str) -> None:
    """Whole numbers in a result are counts, so none is negative."""
    if array is None or array.shape != shape or array.dtype.kind != kind or (kind == "i" and (array < 0).any()):
        raise ValueError(f"its array {name} does not match the others")
