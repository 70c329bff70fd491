"""Values that can be read by label or as arrays: what a result and a solution have in common."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import TabrlError
from ..core.layout import Layout
from ..core.policies import HasPolicy
from ..core.records import as_columns
from ..core.text import html_facts, tabulated

if TYPE_CHECKING:
    import pandas

PUBLIC = {
    *("states", "actions", "value", "action", "q", "v", "policy", "probabilities", "weights", "visits", "gain"),
    *("returns", "lengths", "episodes", "steps", "truncations", "curve", "plot", "seconds"),
    *("converged", "gap", "estimate", "improved", "start_value", "optimal"),
    *("algorithm", "gamma", "seed", "runs", "origin", "source", "epsilon", "horizon"),
    *("summary", "save", "to_frame", "policy_frame"),
}
_NO_DEFAULT: Any = object()


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """An edit would show in one array, and not in what was worked out from it."""
    view = array.view()
    view.flags.writeable = False
    return view


class Values(HasPolicy):
    """The arrays here have one item per pair or per state, after a leading axis of runs if there are several."""

    layout: Layout
    pair_values: NDArray[np.float64] | None  # None for a rule that learns only V
    v: NDArray[np.float64]
    gamma: float | str
    missing = -np.inf  # what `q` shows where there is no pair
    grid: Any = None  # (rows, columns, moves), if the states are the cells of a grid
    endings: Any = ()  # of a grid: each cell in which episodes end, with "G" for a goal or "H" for a hole

    def __dir__(self) -> list[str]:
        """What completion offers: only what the manual describes."""
        return [name for name in super().__dir__() if name in PUBLIC]

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, read_only(value) if isinstance(value, np.ndarray) else value)

    def probability_of_pairs(self) -> NDArray[np.float64]:
        """The policy that this stands for."""
        raise NotImplementedError

    def chosen_pairs(self) -> NDArray[np.int64]:
        """Each state's action, as a pair, or -1 if it has none."""
        return self.layout.best_pair(self.probability_of_pairs())

    def facts(self) -> dict[str, str]:
        """The lines of the summary."""
        raise NotImplementedError

    def pair_probabilities(self) -> tuple[Layout, NDArray[np.float64]]:
        self._check_one_run()
        return self.layout, self.probability_of_pairs().ravel()

    def _check_one_run(self) -> None:
        if self.v.ndim > 1 and len(self.v) > 1:
            raise TabrlError(
                f"This result holds {len(self.v):,} runs, and only one can be a policy. Pick one: result[0]."
            )

    @cached_property
    def states(self) -> list[Any]:
        return list(self.layout.states)

    @cached_property
    def actions(self) -> list[Any]:
        return list(self.layout.actions)

    @cached_property
    def q(self) -> Any:
        """`(states, actions)`, or None for a rule that learns only V."""
        return None if self.pair_values is None else read_only(self.layout.dense(self.pair_values, self.missing))

    @cached_property
    def policy(self) -> NDArray[np.int64]:
        """Each state's action, as a position in `actions`, or -1 in a state that has none."""
        return read_only(self.layout.action_of(self._chosen))

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """The policy as `(states, actions)` probabilities."""
        return read_only(self.layout.dense(self.probability_of_pairs(), 0.0))

    @cached_property
    def _chosen(self) -> NDArray[np.int64]:
        return self.chosen_pairs()

    def value(self, state: Any, action: Any = None) -> Any:
        """V(state), or Q(state, action), by label. With several runs, an array of one value for each."""
        row = self._row(state)
        if action is None:
            found = self.v[..., row]
        else:
            column = self._column(action)
            assert self.pair_values is not None
            start, stop = self.layout.indptr[row : row + 2]
            at = np.flatnonzero(self.layout.action[start:stop] == column)
            found = self.pair_values[..., start + at[0]] if len(at) else np.full(self.v.shape[:-1], self.missing)
        return found if found.ndim else float(found)

    def _column(self, action: Any) -> int:
        if self.pair_values is None:
            raise TabrlError("This rule learns only state values. Leave out the action, or predict with Sarsa.")
        if (column := self.layout.actions.find(action)) < 0:
            raise TabrlError(f"There is no action {action!r}. Actions look like {self.layout.actions[0]!r}.")
        return column

    def action(self, state: Any, default: Any = _NO_DEFAULT) -> Any:
        """The action for `state`, by label, or `default` if it has none or was never visited.

        With several runs, a list.
        """
        if default is not _NO_DEFAULT and self.layout.states.find(state) < 0:
            return default
        row = self._row(state)
        if self.layout.counts[row] == 0:
            if default is _NO_DEFAULT:
                raise TabrlError(f"No action is known in state {state!r}. Give default= for such states.")
            return default
        columns = self.layout.action[self._chosen[..., row]]
        known = np.broadcast_to(default is _NO_DEFAULT or self._knows(row), columns.shape)
        found = [self.layout.actions[at] if ok else default for at, ok in zip(columns.flat, known.flat, strict=True)]
        return found if columns.ndim else found[0]

    def _knows(self, row: int) -> Any:
        """Whether its action in this state rests on anything, for each run."""
        return True

    def to_frame(self) -> pandas.DataFrame:
        """A row for each pair, or for each state if only V was learned. Several runs add a `run` column."""
        import pandas

        by_pair = self.pair_values is not None
        labels = {"state": (self.layout.states, self.layout.state if by_pair else np.arange(len(self.layout.states)))}
        if by_pair:
            labels["action"] = self.layout.actions, self.layout.action
        n_runs, n_rows = len(self.v) if self.v.ndim > 1 else 1, len(labels["state"][1])
        columns = {"run": np.repeat(np.arange(n_runs), n_rows)} if self.v.ndim > 1 else {}
        for name, (names, positions) in labels.items():
            columns[name] = pandas.Series(list(names)).to_numpy()[np.tile(positions, n_runs)]
        return pandas.DataFrame(columns | {name: column.ravel() for name, column in self._columns().items()})

    def policy_frame(self) -> pandas.DataFrame:
        """A row for each state in which the policy has acted: the state's parts, then `action` and `value`.

        A result adds `visits`. Several runs add a `run` column.

        Example:
            result.policy_frame().to_csv("policy.csv", index=False)
        """
        import pandas

        return pandas.DataFrame(self.policy_columns())

    def policy_columns(self) -> dict[str, Any]:
        layout, (shown, more) = self.layout, self._acted()
        runs, rows = np.nonzero(np.atleast_2d(shown))
        taken = ("run", "action", "value", *more)
        parts = as_columns([layout.states[row] for row in rows.tolist()], self.part_names())
        columns: dict[str, Any] = {"run": runs} if self.v.ndim > 1 else {}
        columns |= {f"state_{name}" if name in taken else name: column for name, column in parts.items()}
        actions = np.atleast_2d(layout.action_of(self._chosen))[runs, rows]
        numbers = {name: np.atleast_2d(array)[runs, rows] for name, array in ({"value": self.v} | more).items()}
        return columns | {"action": [layout.actions[at] for at in actions.tolist()]} | numbers

    def _acted(self) -> tuple[NDArray[np.bool_], dict[str, NDArray[Any]]]:
        """The states that `policy_frame` shows, and its further columns."""
        return self.layout.counts > 0, {}

    def part_names(self) -> list[str] | None:
        return None

    def _columns(self) -> dict[str, NDArray[Any]]:
        if self.pair_values is None:
            return {"value": self.v}
        probability = np.broadcast_to(self.probability_of_pairs(), self.pair_values.shape)
        return {"value": self.pair_values, "probability": probability}

    def summary(self) -> str:
        return tabulated(self.facts())

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return html_facts(self.facts())

    def _row(self, state: Any) -> int:
        if (row := self.layout.states.find(state)) < 0:
            example = f" States look like {self.layout.states[0]!r}." if len(self.layout.states) else ""
            raise TabrlError(f"There is no state {state!r}.{example}")
        return row
