"""Every way of writing a policy, each as a class.

A policy can be asked about one state, with `choice`, or about all the states of a layout, with `on_layout`.
"""

import copy
import hashlib
import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .codes import Floats
from .errors import TabrlError
from .layout import Labels, Layout, plain

TOLERANCE = 1e-6  # single-precision and printed probabilities miss 1 by about this much
STATES_ASKED_AGAIN = 200  # of those met one at a time, to see whether a function draws at random
type Choice = dict[Any, float]  # the probability of each action, in one state


def likeliest(choice: Choice, legal: Iterable[Any]) -> Any:
    return max(legal, key=lambda action: choice.get(action, 0))


class HasPolicy(ABC):
    """A result or a solution: something that can be given wherever a policy is wanted."""

    @abstractmethod
    def as_policy(self) -> Policy: ...


def as_policy(given: object, name: str = "policy") -> Policy:
    """`name` is what messages call it."""
    if isinstance(given, HasPolicy):
        policy = copy.copy(given.as_policy())
    elif isinstance(given, Policy):
        policy = copy.copy(given)
    elif isinstance(given, str) and given == "uniform":
        policy = UniformPolicy()
    elif isinstance(given, str | None):
        kinds = '"uniform", an array, a dict, a function, a result or a solution'
        advice = "" if given is None else f" To take that action in every state, give lambda state: {given!r}."
        raise TabrlError(f"The {name} must be {kinds}, not {given!r}.{advice}")
    elif isinstance(given, Mapping):
        policy = DictPolicy(given)
    elif callable(given):
        policy = CallablePolicy(given)
    else:
        policy = ArrayPolicy(_as_array(given, name))
    policy.name = name
    return policy


class SparsePolicy(NamedTuple):
    """A policy as a list: in the state at `row`, the action at `column` of `actions` has `probability`."""

    row: NDArray[Any]
    column: NDArray[Any]
    probability: Floats
    actions: Labels

    @classmethod
    def of(cls, choices: Iterable[tuple[int, Choice]]) -> SparsePolicy:
        rows = []
        columns = []
        shares = []
        seen: dict[Hashable, int] = {}
        for row, choice in choices:
            for action, share in choice.items():
                rows.append(row)
                columns.append(seen.setdefault(action, len(seen)))
                shares.append(share)
        return cls(np.array(rows, np.int64), np.array(columns, np.int64), np.array(shares), Labels(list(seen)))


class Policy(ABC):
    name = "policy"

    @abstractmethod
    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        """`legal` lists the labels of the state's actions."""

    @abstractmethod
    def definition(self) -> Any:
        """All that decides its answers, for a fingerprint."""

    def on_layout(self, layout: Layout, needed: NDArray[np.bool_]) -> SparsePolicy:
        """Its choices in the `needed` states of a layout, and perhaps in others."""
        rows = np.flatnonzero(needed).tolist()
        return SparsePolicy.of((row, self.choice(layout.states[row], layout.legal(row))) for row in rows)

    def n_listed(self) -> int:
        """How many states it lists, if it is a table of any kind."""
        return 0

    def listed_actions(self, example: object, actions: Labels) -> tuple[Sequence[Any], NDArray[np.int64]]:
        """Its states of the same form as `example`, and for each the position of its action, or -1 if not certain."""
        return [], np.zeros(0, np.int64)

    def check_is_for(self, layout: Layout) -> None:
        """Refuse a policy that was clearly made for another task."""
        return

    def pair_probabilities(self) -> tuple[Layout, Floats]:
        """If it is a table: its own layout, and the probability of each pair there."""
        raise TabrlError(f"The {self.name} is not a table, so it lists no states.")

    def probabilities(self, state: object, actions: Labels, legal: Sequence[int], strict: bool = True) -> list[float]:
        """Of each action. Unless `strict`, the share of actions that are not legal now goes to those that are."""
        choice = self.choice(state, [actions[at] for at in legal])
        if not all(0 <= share < np.inf for share in choice.values()) or abs(sum(choice.values()) - 1) > TOLERANCE:
            raise TabrlError(
                f"The {self.name}'s probabilities in state {plain(state)!r} must be 0 or more and sum to 1: {choice}."
            )
        shares = [0.0] * len(actions)
        for action, share in choice.items():
            if (at := actions.find(action)) in legal:
                shares[at] = share
            elif share and (strict or at < 0):
                raise TabrlError(
                    f"The {self.name} takes an action that is not legal: {action!r}, in state {plain(state)!r}."
                )
        if not any(shares):
            shares[actions.find(self.fallback(state, [actions[at] for at in legal]))] = 1.0
        total = sum(shares)
        return [share / total for share in shares]

    def fallback(self, state: object, legal: Sequence[Any]) -> Any:
        """The action to take where a mask bars all that it would choose."""
        return legal[0]

    def no_action(self, state: object) -> TabrlError:
        return TabrlError(f"The {self.name} gives no action for state {plain(state)!r}.")

    def _choice_of(self, answer: object, state: object) -> Choice:
        """From an action, a dict of probabilities, or a row of them."""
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
                f"In state {state!r} the {self.name} gives {answer!r}. "
                "Give an action, or a dict of actions and their probabilities."
            ) from None


class UniformPolicy(Policy):
    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        return dict.fromkeys(legal, 1 / len(legal))

    def definition(self) -> str:
        return "uniform"


class TablePolicy(Policy):
    """A probability for each pair of a layout. In a state that is not there, it takes the first legal action.

    With `q`, the values of the pairs, it takes the best legal action wherever a mask bars its own.
    """

    def __init__(self, layout: Layout, probability: Floats, q: Floats | None = None) -> None:
        self.layout = layout
        self.probability = probability
        self._q = q

    def pair_probabilities(self) -> tuple[Layout, Floats]:
        return self.layout, self.probability

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        layout = self.layout
        row = layout.states.find(state)
        if row < 0 or not layout.counts[row]:
            self._check_shape(state)
            return {legal[0]: 1.0}
        pairs = slice(layout.indptr[row], layout.indptr[row + 1])
        listed = zip(layout.action[pairs].tolist(), self.probability[pairs].tolist(), strict=True)
        return {layout.actions[action]: share for action, share in listed if share}

    def fallback(self, state: object, legal: Sequence[Any]) -> Any:
        layout = self.layout
        if self._q is None or (row := layout.states.find(state)) < 0:
            return legal[0]
        values = dict(zip(layout.legal(row), self._q[layout.indptr[row] : layout.indptr[row + 1]], strict=True))
        return max(legal, key=lambda action: values.get(action, -np.inf))

    def on_layout(self, layout: Layout, needed: NDArray[np.bool_]) -> SparsePolicy:
        own = self.layout
        row = layout.states.find_all(own.states)[own.state]
        kept = (row >= 0) & (self.probability > 0)
        return SparsePolicy(row[kept], own.action[kept], self.probability[kept], own.actions)

    def n_listed(self) -> int:
        return len(self.layout.states)

    def listed_actions(self, example: object, actions: Labels) -> tuple[Sequence[Any], NDArray[np.int64]]:
        layout = self.layout
        has_one = layout.reduce(np.add, (self.probability != 0).astype(int)) == 1
        pairs = np.flatnonzero((self.probability == 1) & has_one[layout.state])
        positions = np.full(len(layout.states), -1)
        positions[layout.state[pairs]] = actions.find_all(layout.actions)[layout.action[pairs]]
        return layout.states.names, positions

    def check_is_for(self, layout: Layout) -> None:
        own = self.layout
        if (foreign := (layout.states.find_all(own.states) < 0) & (own.counts > 0)).any():
            raise TabrlError(
                f"The {self.name} is for another task: here there is no state {own.states[np.argmax(foreign)]!r}."
            )

    def _check_shape(self, state: object) -> None:
        if len(self._tuple_lengths) == 1 and _tuple_length(plain(state)) not in self._tuple_lengths:
            raise TabrlError(
                f"The {self.name} is for another task: its states look like {self.layout.states[0]!r}, and here "
                f"they look like {plain(state)!r}."
            )

    @cached_property
    def _tuple_lengths(self) -> set[int | None]:
        return set(map(_tuple_length, self.layout.states))

    def definition(self) -> str:
        return hashlib.sha256(self.probability.tobytes() + self.layout.action.tobytes()).hexdigest()


def _tuple_length(label: object) -> int | None:
    return len(label) if isinstance(label, tuple) else None


class DictPolicy(Policy):
    def __init__(self, answers: Mapping[Any, Any]) -> None:
        self.answers = answers

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        if (label := plain(state)) not in self.answers:
            raise self.no_action(state)
        return self._choice_of(self.answers[label], label)

    def on_layout(self, layout: Layout, needed: NDArray[np.bool_]) -> SparsePolicy:
        rows = ((layout.states.find(state), answer) for state, answer in self.answers.items())
        return SparsePolicy.of((row, self._choice_of(answer, layout.states[row])) for row, answer in rows if row >= 0)

    def n_listed(self) -> int:
        return len(self.answers)

    def listed_actions(self, example: object, actions: Labels) -> tuple[Sequence[Any], NDArray[np.int64]]:
        def position(answer: object) -> int:
            if isinstance(answer, dict) and list(answer.values()) == [1]:
                return actions.find(*answer)
            return actions.find(answer) if isinstance(answer, int | str | tuple) else -1

        return list(self.answers), np.fromiter(map(position, self.answers.values()), np.int64)

    def definition(self) -> Mapping[Any, Any]:
        return self.answers


class ArrayPolicy(Policy):
    """An action, or a row of probabilities, for each state from 0 up."""

    def __init__(self, array: Floats) -> None:
        self.array = array

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        if (row := Labels(range(len(self.array))).find(state)) < 0:
            raise self.no_action(state)
        return self._choice_of(self.array[row] if self.array.ndim > 1 else self.array[row].item(), state)

    def on_layout(self, layout: Layout, needed: NDArray[np.bool_]) -> SparsePolicy:
        array = self.array
        states = layout.states.numbers
        actions = layout.actions.numbers
        if states is None or actions is None or states.min() < 0:
            raise TabrlError(
                f"An array can be the {self.name} only where states and actions are whole numbers from 0 up, and here "
                f"they look like {layout.states[0]!r} and {layout.actions[0]!r}. Give a dict, a function or a result."
            )
        if array.ndim not in (1, 2) or states[needed].max(initial=-1) >= len(array):
            raise self._wrong_shape(states, actions)
        rows = np.flatnonzero((layout.counts > 0) & (states < len(array)))
        array = array[states[rows]]
        if array.ndim == 2:
            at, column = np.nonzero(array)
            return SparsePolicy(rows[at], column, array[at, column], Labels(range(array.shape[1])))
        taken, column = np.unique(array, return_inverse=True)
        labels = Labels([int(action) if action % 1 == 0 else action for action in taken.tolist()])
        return SparsePolicy(rows, column, np.ones(len(rows)), labels)

    def check_is_for(self, layout: Layout) -> None:
        array = self.array
        states = layout.states.numbers
        actions = layout.actions.numbers
        if states is None or actions is None:
            return
        shape = int(states.max()) + 1, int(actions.max()) + 1
        if array.shape not in (shape, shape[:1]):
            raise self._wrong_shape(states, actions)
        if array.ndim == 1 and states.min() >= 0 and (unknown := ~np.isin(array[states], [*actions, -1])).any():
            state = states[np.argmax(unknown)]
            raise TabrlError(
                f"The {self.name} takes an action that does not exist: state {state}, action {array[state]:g}."
            )

    def _wrong_shape(self, states: NDArray[Any], actions: NDArray[Any]) -> TabrlError:
        return TabrlError(
            f"The {self.name} has the shape {self.array.shape}. Give {states.max() + 1} actions, one for each state, "
            f"or a ({states.max() + 1}, {actions.max() + 1}) array of probabilities."
        )

    def definition(self) -> Floats:
        return self.array


def _as_array(policy: object, name: str) -> Floats:
    try:
        return np.asarray(policy, float)
    except TypeError, ValueError:
        raise TabrlError(f"The {name} is not an array of numbers. For labelled actions, give a dict.") from None


class CallablePolicy(Policy):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function
        self._n_asked = 0

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        choice = self._choice_of(self.function(state), state)
        self._n_asked += 1
        if self._n_asked <= STATES_ASKED_AGAIN:
            self._check_deterministic([(state, choice)], 32)
        return choice

    def on_layout(self, layout: Layout, needed: NDArray[np.bool_]) -> SparsePolicy:
        choices = []
        for row in np.flatnonzero(layout.counts).tolist():
            state = layout.states[row]
            try:
                answer = self.function(state)
            except Exception:
                if needed[row]:  # a function need not know the states that no episode reaches
                    raise
            else:
                choices.append((row, self._choice_of(answer, state)))
        self._check_deterministic([(layout.states[row], choice) for row, choice in choices if needed[row]], 10_000)
        return SparsePolicy.of(choices)

    def _check_deterministic(self, choices: list[tuple[Any, Choice]], times: int) -> None:
        """A function's answers are kept as a table, so one that draws at random would be taken for a single draw.

        Ask 20 more times in each state, and `times` in all. A slow function is asked once more in each, and 32 in all.
        """
        least = max(len(choices), 32)
        most = max(20 * len(choices), times)
        deadline = time.perf_counter() + 0.5
        for asked, (state, first) in enumerate(itertools.islice(itertools.cycle(choices), most)):
            if asked >= least and time.perf_counter() > deadline:
                return
            again = self._choice_of(self.function(state), state)
            if again != first and any(abs(again.get(a, 0) - first.get(a, 0)) > TOLERANCE for a in again | first):
                raise TabrlError(
                    f"The {self.name} gives different answers in state {state!r} when asked again, so it draws at "
                    "random or has a memory. Return the probabilities of the actions, as in {0: 0.5, 1: 0.5}, and "
                    "tabrl will draw."
                )

    def definition(self) -> Callable[[Any], Any]:
        return self.function


class SwitchingPolicy(Policy):
    """For states that are pairs `(key, state)`, such as a time or a player. `by_key(key)` is asked about the state."""

    def __init__(self, by_key: Callable[[Any], Policy], definition: object) -> None:
        self.by_key = by_key
        self._definition = definition

    def choice(self, state: Any, legal: Sequence[Any]) -> Choice:
        return self.by_key(state[0]).choice(state[1], legal)

    def fallback(self, state: Any, legal: Sequence[Any]) -> Any:
        return self.by_key(state[0]).fallback(state[1], legal)

    def definition(self) -> Any:
        return self._definition
