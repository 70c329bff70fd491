"""What a result and a solution have in common: a policy and a value function, read by label or as arrays."""

from __future__ import annotations  # so that `inspect.signature` works without the imports that only types need

import pkgutil
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..algorithms.imitation import TreeImitation
from ..core import files
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..core.policies import HasPolicy, Policy
from ..core.text import html_facts, html_text, tabulated
from .stored_policies import NO_DEFAULT, StoredPolicy, legal_positions
from .value_functions import ValueFunction, read_only

if TYPE_CHECKING:
    import pandas

    from .standalone import Standalone

PUBLIC = {
    *("states", "actions", "value", "action", "q", "v", "policy", "probabilities", "weights", "visits", "gain"),
    *("returns", "lengths", "episodes", "steps", "truncations", "curve", "plot", "seconds"),
    *("converged", "gap", "estimate", "improved", "start_value", "optimal", "params", "shadow_prices"),
    *("algorithm", "gamma", "seed", "runs", "origin", "source", "epsilon", "horizon"),
    *("summary", "save", "export", "tree", "to_frame", "policy_frame", "tables", "action_probabilities"),
    *("v_for", "q_for"),
}
EXPORTED_FACTS = ("source", "settings", "value", "measured", "baseline", "verdict")


class Values(HasPolicy):
    layout: Layout
    stored_policy: StoredPolicy
    gamma: float | str
    grid: Any = None  # (rows, columns, moves), if the states are the cells of a grid
    endings: Any = ()  # of a grid: the cells in which no one acts, each with its mark. See core/grids.py.

    def __dir__(self) -> list[str]:
        """What completion offers: only what the manual describes."""
        return [name for name in super().__dir__() if name in PUBLIC]

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, read_only(value))

    @property
    def value_function(self) -> ValueFunction:
        return self.stored_policy.values

    def facts(self) -> dict[str, str]:
        """The lines of the summary."""
        raise NotImplementedError

    def state_columns(self) -> list[str] | None:
        """The names of a state's parts, if it has any."""
        return None

    @property
    def timed_horizon(self) -> int | None:
        """If the policy acts on `(t, state)`: the horizon for which it does."""
        return None

    def only_policy(self) -> StoredPolicy:
        """With no axis of runs."""
        policy = self.stored_policy
        if (runs := policy.values.runs) is None:
            return policy
        if runs > 1:
            raise TabrlError(f"This result holds {runs:,} runs, and only one can be a policy. Pick one: result[0].")
        return policy.of_run(0)

    def as_policy(self) -> Policy:
        return self.only_policy().for_acting()

    def standalone(self) -> Standalone:
        from .exporters import standalone

        return standalone(self.only_policy())

    def tree(self, source: Any, leaves: int = 8, *, seed: int | None = None) -> Any:
        """A decision tree that imitates the policy, as a `Result`. Its `str` is the rules.

        Its `estimate` comes from fresh episodes, or is exact where the table is known, and `estimate.gain` is its
        paired difference from the full policy. Where an action has several parts, each has a tree of its own.

        Args:
            source: the task in which the policy acts.
            leaves: the most that a tree may have. It has fewer if more would earn no more.
            seed: by default a fresh one, which the result shows.

        Returns:
            A `Result` whose policy is the tree.

        Raises:
            TabrlError: if the source is a log or a game, or has other actions than the policy.

        Example:
            print(result.tree("inventory", leaves=4))
        """
        algorithm = TreeImitation(leaves)
        return pkgutil.resolve_name(algorithm.trainer)(algorithm, self, source, seed)

    def export(self, path: files.PathLike) -> None:
        """Write the policy as a Python file that needs only NumPy. Its `action` gives what `action` here does.

        Args:
            path: a name that ends in ".py". It replaces only an earlier export that has not been edited.

        Raises:
            TabrlError: if this kind of policy cannot be exported, the result holds several runs, or the file cannot be
                written.

        Example:
            result.export("policy.py")
        """
        from .python_file import write_python

        facts = {name: fact for name, fact in self.facts().items() if name in EXPORTED_FACTS}
        if columns := self.state_columns():
            facts["state"] = ", ".join(map(str, columns))
        write_python(self.standalone(), tabulated(facts).split("\n"), path)

    @cached_property
    def states(self) -> list[Any]:
        """The labels of the states, in the order of the arrays' rows."""
        return list(self.layout.states)

    @cached_property
    def actions(self) -> list[Any]:
        """The labels of the actions, in the order of the arrays' columns."""
        return self.layout.actions.listed()

    @cached_property
    def q(self) -> Any:
        """The action values, as `(states, actions)`, or None for a rule that learns only V.

        An illegal action has the value `-inf`, and one that a log never shows has NaN.
        """
        table = self.value_function.table()
        return None if table.q is None else read_only(self.layout.dense(table.q, table.missing))

    @cached_property
    def policy(self) -> NDArray[np.int64]:
        """Each state's action, as a position in `actions`, or -1 in a state that has none."""
        return read_only(self.layout.action_of(self.stored_policy.listed().chosen))

    @cached_property
    def probabilities(self) -> Floats:
        """The policy as `(states, actions)` probabilities."""
        return read_only(self.layout.dense(self.stored_policy.listed().probability(), 0.0))

    @cached_property
    def tables(self) -> dict[str, Any]:
        """The tables and variables of a rule of your own, by name. Each has the shape of `q`, `v` or `weights`."""
        return {name: read_only(table.shown(self.layout)) for name, table in self.value_function.tables.items()}

    def action_probabilities(self, state: object, legal: Collection[Any] | None = None) -> dict[Any, float]:
        """The policy's probability of each legal action in `state`, by label.

        Args:
            state: the state, by its label.
            legal: the actions that are allowed now.

        Returns:
            A dict from each legal action to its probability.

        Raises:
            TabrlError: if the state is unknown, or the result holds several runs.
        """
        policy = self.only_policy()
        allowed = list(policy.legal_in(state) if legal is None else legal)
        actions = self.layout.actions
        positions = legal_positions(actions, allowed)
        shares = policy.for_acting().probabilities(state, actions, positions, strict=False)
        return {actions[at]: shares[at] for at in positions}

    def value(self, state: object, action: object = None) -> Any:
        """V(state), or Q(state, action), by label.

        Returns:
            A float or, with several runs, an array of one value for each.

        Raises:
            TabrlError: if the state or the action is unknown.
        """
        found = self.value_function.value(state, action)
        return read_only(found) if found.ndim else float(found)

    def action(self, state: object, default: object = NO_DEFAULT, *, legal: Collection[Any] | None = None) -> Any:
        """The policy's action in `state`. Of actions whose values tie, it is the first.

        Args:
            state: the state, by its label.
            default: what to give if the state has no action, or was never visited.
            legal: the actions that are allowed now. The best of those is given.

        Returns:
            The action's label or, with several runs, a list of labels.

        Raises:
            TabrlError: if the state is unknown or has no action, and there is no `default`.
        """
        return self.stored_policy.action(state, default, legal)

    def to_frame(self) -> pandas.DataFrame:
        """A row for each state-action pair, or for each state if only V was learned. Several runs add a `run` column.

        Returns:
            A pandas `DataFrame`.
        """
        import pandas

        table = self.value_function.table()
        layout = self.layout
        if table.q is None:
            labels: dict[str, tuple[Labels, NDArray[Any]]] = {"state": (layout.states, np.arange(len(layout.states)))}
            numbers: dict[str, NDArray[Any]] = {"value": table.v}
        else:
            labels = {"state": (layout.states, layout.state), "action": (layout.actions, layout.action)}
            numbers = {"value": table.q, "probability": self.stored_policy.listed().probability()}
        if table.visits is not None:
            numbers["visits"] = table.visits
        n_rows = len(labels["state"][1])
        columns = {} if table.runs is None else {"run": np.repeat(np.arange(table.runs), n_rows)}
        for name, (names, positions) in labels.items():
            columns[name] = pandas.Series(list(names)).to_numpy()[np.tile(positions, table.runs or 1)]
        return pandas.DataFrame(columns | {name: column.ravel() for name, column in numbers.items()})

    def policy_frame(self) -> pandas.DataFrame:
        """A row for each state in which the policy has acted: the state's parts, then `action` and `value`.

        A result adds `visits`. Several runs add a `run` column. To save it for a spreadsheet, use
        `tabrl.policy_table.write_policy`, which keeps a label such as "=1+1" from being run as a formula.

        Returns:
            A pandas `DataFrame`.

        Example:
            print(result.policy_frame().head())
        """
        import pandas

        return pandas.DataFrame(self.stored_policy.columns(self.state_columns()))

    def summary(self) -> str:
        """The source, the settings and the outcome, as lines of text."""
        return tabulated(self.facts())

    def __repr__(self) -> str:
        return self.summary()

    def __str__(self) -> str:
        return self.stored_policy.text() or self.summary()

    def _repr_html_(self) -> str:
        from ..plots.notebook import pictures_of

        rules = self.stored_policy.text()
        return html_facts(self.facts()) + (html_text(rules, "pre") if rules else pictures_of(self))
