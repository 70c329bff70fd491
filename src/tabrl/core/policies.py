"""Every way of writing a policy, turned into one probability per pair."""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import checks
from .errors import TabrlError
from .layout import Labels, Layout

TOLERANCE = 1e-6  # single-precision and printed probabilities miss 1 by about this much
Choice = dict[Any, float]  # the probability of each action, in one state


class HasPolicy(ABC):
    """A result or a solution: something that can be given wherever a policy is wanted."""

    @abstractmethod
    def pair_probabilities(self) -> tuple[Layout, NDArray[np.float64]]:
        """Its own layout, and the probability of each pair there."""


class Asked(ABC):
    """A policy that is asked about one state at a time."""

    @abstractmethod
    def choice(self, state: Any, legal: Sequence[Any]) -> Choice:
        """`legal` lists the labels of the state's actions."""

    @abstractmethod
    def sources(self) -> Any:
        """All that decides its answers."""


@dataclass(frozen=True)
class Policy:
    """A policy on one layout."""

    layout: Layout
    probability: NDArray[np.float64]  # of each pair
    outside: NDArray[np.float64]  # of each state: the probability of actions that are not in its row
    stray: str | None  # one state and action counted in `outside`, for messages


@dataclass(frozen=True)
class _Entries:
    """A policy as a list: in the state at `row`, the action at `column` of `actions` has `probability`."""

    row: NDArray[Any]
    column: NDArray[Any]
    probability: NDArray[np.float64]
    actions: Labels


def epsilon_greedy(q: ArrayLike, epsilon: float) -> NDArray[np.float64]:
    """The probabilities of acting ε-greedily on `q`. Ties share equally; `-inf` and NaN entries are never chosen.

    Args:
        q: values, with the actions along the last axis.
        epsilon: how often to act at random, from 0 to 1.

    Example:
        policy = tabrl.epsilon_greedy(tabrl.solve("FrozenLake-v1").q, 0.1)
    """
    epsilon = checks.number("epsilon", epsilon, 0, 1)
    values = np.asarray(q, float)
    if values.ndim == 0 or values.size == 0:
        raise TabrlError(f"q must have one value per action along its last axis, not the shape {values.shape}.")
    legal = values > -np.inf
    best = legal & (values == np.max(values, axis=-1, keepdims=True, where=legal, initial=-np.inf))
    return epsilon * _shared_equally(legal) + (1 - epsilon) * _shared_equally(best)


def _shared_equally(chosen: NDArray[np.bool_]) -> NDArray[np.float64]:
    return chosen / np.maximum(chosen.sum(axis=-1, keepdims=True), 1)


def on_task(policy: Any, layout: Layout, needed: NDArray[np.bool_] | None = None, name: str = "policy") -> Policy:
    """`policy` where the layout holds the legal actions, so that any other action is a mistake.

    Outside the `needed` states a policy may be silent or wrong, and is then uniform.
    """
    needed = layout.counts > 0 if needed is None else needed
    uniform = 1 / layout.counts[layout.state]
    if isinstance(policy, str) and policy == "uniform":
        return Policy(layout, uniform, np.zeros(len(layout.states)), None)
    _check_fit(policy, layout, name)
    placed = _place(policy, layout, needed, name)
    if placed.stray:
        raise TabrlError(f"The {name} takes an action that is not legal: {placed.stray}.")
    complete = np.abs(layout.reduce(np.add, placed.probability) - 1) < TOLERANCE
    return Policy(layout, np.where(complete[layout.state], placed.probability, uniform), placed.outside, None)


def _check_fit(policy: Any, layout: Layout, name: str) -> None:
    """A log shows part of a task, so a policy may know more than it does. On a task, that is a policy for another."""
    states, actions = layout.states.numbers, layout.actions.numbers
    if isinstance(policy, HasPolicy) and not isinstance(policy, Asked):
        own = policy.pair_probabilities()[0]
        if (foreign := (layout.states.find_all(own.states) < 0) & (own.counts > 0)).any():
            raise TabrlError(
                f"The {name} is for another task: here there is no state {own.states[np.argmax(foreign)]!r}."
            )
    elif isinstance(policy, np.ndarray | list | tuple) and states is not None and actions is not None:
        array, shape = as_array(policy, name), (int(states.max()) + 1, int(actions.max()) + 1)
        if array.shape not in (shape, shape[:1]):
            raise TabrlError(_wrong_shape(name, array, states, actions))
        if array.ndim == 1 and states.min() >= 0 and (unknown := ~np.isin(array[states], [*actions, -1])).any():
            state = states[np.argmax(unknown)]
            raise TabrlError(f"The {name} takes an action that does not exist: state {state}, action {array[state]:g}.")


def as_array(policy: Any, name: str) -> NDArray[np.float64]:
    try:
        return np.asarray(policy, float)
    except TypeError, ValueError:
        raise TabrlError(f"The {name} is not an array of numbers. For labelled actions, give a dict.") from None


def _wrong_shape(name: str, array: NDArray[Any], states: NDArray[Any], actions: NDArray[Any]) -> str:
    return (
        f"The {name} has the shape {array.shape}. Give {states.max() + 1} actions, one for each state, or a "
        f"({states.max() + 1}, {actions.max() + 1}) array of probabilities."
    )


def spanned(actions: Iterable[Any] | None) -> list[Any] | dict[Any, list[Any]] | None:
    """The `actions=` of a call, safe to read twice: a list, a dict of lists by state, or None."""
    if isinstance(actions, Mapping):
        return {state: list(offered) for state, offered in actions.items()}
    return None if actions is None else list(actions)


def on_log(policy: Any, layout: Layout, actions: Iterable[Any] | None = None, name: str = "policy") -> Policy:
    """`policy` where the layout holds only the logged pairs. "uniform" spans `actions`, or all the log's actions.

    `actions` may be a dict by state, and a state that it leaves out offers all the log's actions.
    """
    acted = layout.counts > 0
    if not (isinstance(policy, str) and policy == "uniform"):
        return _place(policy, layout, acted, name)
    if isinstance(actions, Mapping):
        offers = {state: dict.fromkeys(actions.get(state, layout.actions)) for state in layout.states}
        uniform = {state: {action: 1 / len(here) for action in here} for state, here in offers.items()}
        return _place(uniform, layout, acted, name)
    offered = layout.actions if actions is None else Labels(list(dict.fromkeys(actions)))
    if not len(offered):
        raise TabrlError("actions must list at least one action.")
    inside = (offered.find_all(layout.actions) >= 0)[layout.action]
    missing = np.where(acted, len(offered) - layout.reduce(np.add, inside.astype(np.int64)), 0)
    stray = None
    if missing.any():
        row = int(np.argmax(missing > 0))
        shown = set(layout.legal(row))
        stray = f"state {layout.states[row]!r}, action {next(a for a in offered if a not in shown)!r}"
    return Policy(layout, inside / len(offered), missing / len(offered), stray)


def _place(policy: Any, layout: Layout, needed: NDArray[np.bool_], name: str) -> Policy:
    entries = _entries(policy, layout, needed, name)
    row, share, n_states = entries.row, entries.probability, len(layout.states)
    bad = ~(share >= 0) | np.isinf(share)
    if (bad & needed[row]).any():
        at = np.argmax(bad & needed[row])
        raise TabrlError(f"The {name} gives the probability {share[at]} in state {layout.states[row[at]]!r}.")
    share = np.where(bad, 0.0, share)
    total = np.bincount(row, share, n_states)
    wrong = needed & (np.abs(total - 1) > TOLERANCE)
    if wrong.any():
        at = np.argmax(wrong)
        if total[at] == 0:
            raise TabrlError(f"The {name} gives no action for state {layout.states[at]!r}.")
        raise TabrlError(f"The {name}'s probabilities in state {layout.states[at]!r} sum to {total[at]:.7g}, not 1.")
    share = share / np.where(total > 0, total, 1)[row]
    pair = layout.find(row, layout.actions.find_all(entries.actions)[entries.column])
    lost = (pair < 0) & (share > 0) & needed[row]
    stray = None
    if lost.any():
        at = np.argmax(lost)
        stray = f"state {layout.states[row[at]]!r}, action {entries.actions[entries.column[at]]!r}"
    probability = np.bincount(pair[pair >= 0], share[pair >= 0], layout.n_pairs).astype(float)
    return Policy(layout, probability, np.bincount(row[lost], share[lost], n_states).astype(float), stray)


def _entries(policy: Any, layout: Layout, needed: NDArray[np.bool_], name: str) -> _Entries:
    if isinstance(policy, HasPolicy) and not isinstance(policy, Asked):
        own, probability = policy.pair_probabilities()
        row = layout.states.find_all(own.states)[own.state]
        kept = (row >= 0) & (probability > 0)
        return _Entries(row[kept], own.action[kept], probability[kept], own.actions)
    if isinstance(policy, Asked):
        rows = ((row, policy.choice(layout.states[row], layout.legal(row))) for row in np.flatnonzero(needed).tolist())
        return _from_choices(rows)
    if isinstance(policy, Mapping):
        rows = ((layout.states.find(state), answer) for state, answer in policy.items())
        return _from_choices((row, choice_of(answer, layout.states[row], name)) for row, answer in rows if row >= 0)
    if callable(policy):
        return _from_choices(_ask(policy, layout, needed, name))
    if isinstance(policy, str) or policy is None:
        raise not_a_policy(policy, name)
    return _from_array(policy, layout, needed, name)


def not_a_policy(policy: Any, name: str) -> TabrlError:
    return TabrlError(
        f'The {name} must be "uniform", an array, a dict, a function, a result or a solution, not {policy!r}.'
    )


def _ask(
    policy: Callable[[Any], Any], layout: Layout, needed: NDArray[np.bool_], name: str
) -> list[tuple[int, Choice]]:
    choices = []
    for row in np.flatnonzero(layout.counts).tolist():
        state = layout.states[row]
        try:
            answer = policy(state)
        except Exception:
            if needed[row]:  # a function need not know the states that no episode reaches
                raise
        else:
            choices.append((row, choice_of(answer, state, name)))
    check_steady(policy, [(layout.states[row], choice) for row, choice in choices if needed[row]], name)
    return choices


def check_steady(
    policy: Callable[[Any], Any], choices: list[tuple[Any, Choice]], name: str, times: int = 10_000
) -> None:
    """A function's answers are kept as a table, so one that draws at random would be taken for a single draw.

    Ask 20 more times in each state, and `times` in all. A slow function is asked once more in each, and 32 in all.
    """
    least, most = max(len(choices), 32), max(20 * len(choices), times)
    deadline = time.perf_counter() + 0.5
    for asked, (state, first) in enumerate(itertools.islice(itertools.cycle(choices), most)):
        if asked >= least and time.perf_counter() > deadline:
            return
        again = choice_of(policy(state), state, name)
        if again != first and any(abs(again.get(a, 0) - first.get(a, 0)) > TOLERANCE for a in again | first):
            raise TabrlError(
                f"The {name} gives different answers in state {state!r} when asked again, so it draws at random or has "
                "a memory. Return the probabilities of the actions, as in {0: 0.5, 1: 0.5}, and tabrl will draw."
            )


def choice_of(answer: Any, state: Any, name: str) -> Choice:
    try:
        if isinstance(answer, int | str):
            return {answer: 1.0}
        if isinstance(answer, Mapping):
            return {action: float(share) for action, share in answer.items()}
        if isinstance(answer, list | np.ndarray) and np.ndim(answer) == 1:
            return dict(enumerate(map(float, answer)))
        return {answer.item() if isinstance(answer, np.ndarray) else answer: 1.0}
    except TypeError, ValueError:
        raise TabrlError(
            f"In state {state!r} the {name} gives {answer!r}. "
            "Give an action, or a dict of actions and their probabilities."
        ) from None


def _from_choices(choices: Iterable[tuple[int, Choice]]) -> _Entries:
    rows, columns, shares = [], [], []
    seen: dict[Any, int] = {}
    for row, choice in choices:
        for action, share in choice.items():
            rows.append(row)
            columns.append(seen.setdefault(action, len(seen)))
            shares.append(share)
    return _Entries(np.array(rows, np.int64), np.array(columns, np.int64), np.array(shares), Labels(list(seen)))


def _from_array(policy: Any, layout: Layout, needed: NDArray[np.bool_], name: str) -> _Entries:
    array = as_array(policy, name)
    states, actions = layout.states.numbers, layout.actions.numbers
    if states is None or actions is None or states.min() < 0:
        raise TabrlError(
            f"An array can be the {name} only where states and actions are whole numbers from 0 up, and here they "
            f"look like {layout.states[0]!r} and {layout.actions[0]!r}. Give a dict, a function or a result."
        )
    rows = np.flatnonzero((layout.counts > 0) & (states < (len(array) if array.ndim else 0)))
    if array.ndim not in (1, 2) or states[needed].max(initial=-1) >= len(array):
        raise TabrlError(_wrong_shape(name, array, states, actions))
    array = array[states[rows]]
    if array.ndim == 2:
        at, column = np.nonzero(array)
        return _Entries(rows[at], column, array[at, column], Labels(range(array.shape[1])))
    taken, column = np.unique(array, return_inverse=True)
    labels = Labels([int(action) if action % 1 == 0 else action for action in taken.tolist()])
    return _Entries(rows, column, np.ones(len(rows)), labels)
