"""A task written down as its transition table."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core import checks
from ..core.errors import TabrlError
from ..core.grids import with_grid_names
from ..core.layout import Labels, Layout, plain
from ..core.policies import TOLERANCE
from ..exact.table import TransitionTable
from .arrays import as_floats, read_arrays
from .dynamics.table import HiddenTableDynamics, TableDynamics, table_task
from .task import Source, Task


class MDP(Source):
    """A task written down as its transition table.

    Args:
        transitions: `transitions[s][a]` lists `(probability, next_state, reward, terminated)`, in lists or in dicts of
            any labels. An action that a state lacks is illegal there. A fifth item is the step's duration.
        start: A state, a distribution over the states, or a dict of probabilities.
        max_steps: Sampled episodes are cut after this many steps.
        observe: A function of the state. Learners see only what it returns.
        name: For summaries.
        grid: `(rows, columns, moves)`, if the states are the cells of a grid, row by row, and action a moves by
            `moves[a] = (down, right)`. A state can then be given as `(row, column)`, and an action as "up" and so on.

    Raises:
        TabrlError: if the table is malformed, as when an action's probabilities do not sum to 1.

    Example:
        >>> MDP({"in": {"stay": [(2 / 3, "in", 4, False), (1 / 3, "out", 4, True)], "quit": [(1, "out", 10, True)]}})
        <MDP: 2 states, 2 actions>
    """

    def __init__(
        self,
        transitions: Any,
        start: Any = 0,
        max_steps: int | None = None,
        *,
        observe: Callable[[Any], Hashable] | None = None,
        name: str = "MDP",
        grid: tuple[int, int, Sequence[tuple[int, int]]] | None = None,
    ) -> None:
        table = _read_transitions(transitions, start, grid if observe is None else None)
        if observe is None:
            self._task = table_task(name, TableDynamics(table), _limit(max_steps), grid)
        else:  # what the learner sees is not the cells of a grid
            self._task = table_task(name, _observed(table, observe), _limit(max_steps))

    @classmethod
    def from_arrays(
        cls,
        p: Any,
        r: Any,
        start: Any = 0,
        terminal: ArrayLike = (),
        legal: ArrayLike | None = None,
        max_steps: int | None = None,
        *,
        name: str = "MDP",
    ) -> Self:
        """A task from arrays, whose states and actions are numbered from 0.

        Args:
            p: `p[s, a, s']`; or a list of SciPy sparse (S, S) matrices, one for each action; or one sparse matrix
                with state s and action a in row s·A + a.
            r: `r[s]`, `r[s, a]` or `r[s, a, s']`, or sparse like `p`. A reward of −∞ makes the action illegal.
            start: A state, a distribution over the states, or a dict of probabilities.
            terminal: The states, or a mask of bools. A step into one of them ends the episode.
            legal: `legal[s, a]` is False for an illegal action.
            max_steps: Sampled episodes are cut after this many steps.
            name: For summaries.

        Returns:
            An `MDP`.

        Raises:
            TabrlError: if the shapes do not agree, or an action's probabilities do not sum to 1.
        """
        layout, outcomes = read_arrays(p, r, terminal, legal)
        table = TransitionTable.checked(layout, *outcomes, _distribution(start, layout.states))  # type: ignore[call-arg]
        return cls.of_task(table_task(name, TableDynamics(table), _limit(max_steps)))

    @classmethod
    def of_task(cls, task: Task) -> Self:
        mdp = cls.__new__(cls)
        mdp._task = task
        return mdp

    def task(self) -> Task:
        return self._task

    def __getstate__(self) -> dict[str, Any]:
        """Users store this in the specs of exported environments, so its keys must not change."""
        task = self._task
        state = {"name": task.name, "table": task.table, "layout": task.layout, "max_steps": task.clock.max_steps}
        observed = task.dynamics.observed if isinstance(task.dynamics, HiddenTableDynamics) else None
        return state | {"observed": observed, "grid": task.grid, "endings": task.endings}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = vars(state["_task"]) if "_task" in state else state  # as release 0.2.0 stored it
        dynamics = TableDynamics(state["table"])
        if state.get("observed") is not None:
            dynamics = HiddenTableDynamics(state["table"], state["layout"], state["observed"])
        task = table_task(state["name"], dynamics, state["max_steps"], state.get("grid"))
        self._task = replace(task, endings=state.get("endings", task.endings))

    def to_gymnasium(self) -> Any:
        """This task as a Gymnasium environment. Observations and actions are positions in `states` and `actions`.

        Returns:
            A `gymnasium.Env`.
        """
        from .exported import TableEnv

        return TableEnv(self)

    @property
    def states(self) -> list[Any]:
        return list(self._task.layout.states)

    @property
    def actions(self) -> list[Any]:
        return list(self._task.layout.actions)

    @property
    def n_states(self) -> int:
        return len(self._task.layout.states)

    @property
    def n_actions(self) -> int:
        return len(self._task.layout.actions)

    @property
    def max_steps(self) -> int | None:
        return self._task.clock.max_steps

    def __repr__(self) -> str:
        return f"<{self._task.name}: {self.n_states:,} states, {self.n_actions:,} actions>"


def _limit(max_steps: Any) -> int | None:
    return None if max_steps is None else checks.count("max_steps", max_steps)


def _items(collection: Any, what: str) -> list[tuple[Any, Any]]:
    if isinstance(collection, Mapping):
        return [(plain(label), item) for label, item in collection.items()]
    if isinstance(collection, Sequence | np.ndarray) and not isinstance(collection, str):
        return list(enumerate(collection))
    raise TabrlError(f"{what} must be a list or a dict, not {collection!r}.")


def _labels(names: Iterable[Any]) -> Labels:
    """In order of first appearance, except that whole numbers are sorted."""
    distinct = list(dict.fromkeys(names))
    if not distinct or any(type(name) is not int for name in distinct):
        return Labels(distinct)
    low, high = min(distinct), max(distinct)
    return Labels(range(low, high + 1) if high - low + 1 == len(distinct) else sorted(distinct))


def _flag(terminated: Any) -> bool:
    if terminated and terminated != 1:  # such as a reward in the wrong place, or the text "False"
        raise ValueError
    return bool(terminated)


def _time(duration: Any = 1.0) -> float:
    if isinstance(duration, bool | np.bool_):  # such as Gymnasium's `truncated`
        raise ValueError
    return float(duration)


def _read_transitions(transitions: Any, start: Any, grid: Any) -> TransitionTable:
    rows = {state: _items(row, f"transitions[{state!r}]") for state, row in _items(transitions, "transitions")}
    pairs = []
    sizes = []
    outcomes = []
    endings: dict[Any, None] = {}  # states that only an episode's last step reaches need no row of their own
    for state, row in rows.items():
        for action, listed in row:
            try:
                read = [
                    (float(p), to, float(reward), _flag(ends), _time(*more)) for p, to, reward, ends, *more in listed
                ]
                unknown = [outcome for outcome in read if outcome[1] not in rows]
            except TypeError, ValueError:
                raise TabrlError(
                    f"transitions[{state!r}][{action!r}] must be a list of (probability, next_state, reward, "
                    f"terminated), where terminated is True or False and a duration may follow, not {listed!r}."
                ) from None
            for _, to, _, ends, _ in unknown:
                if not (ends and (to is None or isinstance(transitions, Mapping))):
                    raise TabrlError(
                        f"In the table, state {state!r}, action {action!r} leads to an unknown state, {to!r}."
                    )
                if to is not None:
                    endings[plain(to)] = None
            pairs.append((state, action))
            sizes.append(len(read))
            outcomes += read
    states = _labels([*rows, *endings])
    actions = _labels(action for _, action in pairs)
    row_of, column_of = ({label: at for at, label in enumerate(labels)} for labels in (states, actions))
    state = np.array([row_of[state] for state, _ in pairs], np.int64)
    action = np.array([column_of[action] for _, action in pairs], np.int64)
    order = np.lexsort((action, state))
    layout = with_grid_names(Layout.of_pairs(states, actions, state[order], action[order]), grid)
    pair = np.repeat(np.argsort(order), sizes)
    next_state = np.array([row_of.get(outcome[1], -1) for outcome in outcomes], np.int64)
    next_state = np.where(next_state < 0, layout.state[pair], next_state)
    probability, reward, duration = (np.array([outcome[at] for outcome in outcomes], float) for at in (0, 2, 4))
    columns = pair, probability, next_state, reward, np.array([outcome[3] for outcome in outcomes], bool)
    by_pair = np.argsort(pair, kind="stable")
    in_order = [column[by_pair] for column in columns]
    return TransitionTable.checked(layout, *in_order, _distribution(start, layout.states), duration[by_pair])  # type: ignore[call-arg, arg-type]


def _distribution(start: Any, states: Labels) -> NDArray[np.float64]:
    distribution = np.zeros(len(states))
    if not len(states):
        return distribution
    if isinstance(start, int) and start == 0 and states.find(0) < 0:
        start = states[0]
    if isinstance(start, list) or np.ndim(start) == 1 if not isinstance(start, tuple) else states.find(start) < 0:
        distribution = as_floats("start is not a state, so it", start)
        if distribution.shape != (len(states),):
            raise TabrlError(f"start is not a state, nor a distribution over the {len(states):,} states.")
    else:
        for state, probability in (start if isinstance(start, Mapping) else {plain(start): 1}).items():
            if (at := states.find(state)) < 0:
                raise TabrlError(f"start names {state!r}, which is not a state.")
            distribution[at] = checks.number(f"The probability of starting in {state!r}", probability, 0)
    if not ((distribution >= 0).all() and abs(distribution.sum() - 1) <= TOLERANCE):
        raise TabrlError(f"start's probabilities must be 0 or more and sum to 1. They sum to {distribution.sum():.7g}.")
    return distribution / distribution.sum()


def _observed(table: TransitionTable, observe: Callable[[Any], Hashable]) -> HiddenTableDynamics:
    hidden = table.layout
    seen = [plain(observe(state)) for state in hidden.states]
    states = _labels(seen)
    observed = states.find_all(Labels(seen))
    pairs = np.unique(np.column_stack([observed[hidden.state], hidden.action]), axis=0)
    layout = Layout.of_pairs(states, hidden.actions, *pairs.T)
    if (bad := (hidden.counts > 0) & (hidden.counts != layout.counts[observed])).any():
        raise TabrlError(f"The states observed as {seen[np.argmax(bad)]!r} must all have the same legal actions.")
    return HiddenTableDynamics(table, layout, observed)
