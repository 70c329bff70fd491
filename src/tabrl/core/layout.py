"""How labelled states and actions map to positions in a table.

A table has one entry per *pair*: a state with one of its legal actions. The pairs of a state, its *row*, lie side
by side, so an illegal action takes no memory and can never win a max.
"""

import itertools
import math
import numbers
import operator
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import checks
from .bins import Bins, with_missing_named
from .errors import TabrlError
from .records import PLAIN_DICTS, FrozenDict, as_record, holds_record, parts_of

MOST_PAIRS = 2**31 - 2  # kernels keep positions in 32 bits


def plain(label: object) -> Any:
    """A label without NumPy's types, so that it hashes, prints and saves as people would write it.

    A list or an array goes by its tuple.
    """
    if type(label) is int:
        return label
    if isinstance(label, np.generic):
        return label.item()
    if isinstance(label, np.ndarray):
        return plain(label.tolist())
    if isinstance(label, list) or type(label) is tuple:
        return tuple(plain(part) for part in label)
    if isinstance(label, tuple) and hasattr(label, "_make"):
        return label._make(map(plain, label))
    if isinstance(label, PLAIN_DICTS):
        return FrozenDict((key, plain(label[key])) for key in sorted(label, key=str))
    return label


class Labels:
    """The names of a task's states, or of its actions, in table order."""

    def __init__(self, names: Sequence[Hashable]) -> None:
        self.names = names

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.names)

    def __getitem__(self, position: Any) -> Any:
        return self.names[position]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Labels) or len(self) != len(other):
            return False
        return self.names == other.names or all(map(operator.eq, self, other, strict=True))

    @cached_property
    def part_sizes(self) -> tuple[int, ...]:
        """The size of each part, if the labels are the tuples of an `itertools.product`. Otherwise their number."""
        names: Sequence[Any] = self.names
        if names and all(isinstance(name, tuple) and 0 < len(name) == len(names[0]) for name in names):
            parts = [dict.fromkeys(column) for column in zip(*names, strict=True)]
            sizes = tuple(map(len, parts))
            if math.prod(sizes) == len(names) and list(itertools.product(*parts)) == list(names):
                return sizes
        return (len(names),)

    @property
    def too_many_to_list(self) -> bool:
        """Whether these are the actions of a `Product` that is too large for a table."""
        return False

    def listed(self) -> Any:
        """As a list for users, or as the `Product` itself if that is too large."""
        return self.names if self.too_many_to_list else list(self.names)

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: position for position, name in enumerate(self.names)}

    def find(self, label: object) -> int:
        """The position of `label`, or of the bins that hold its measurements, or -1."""
        if not isinstance(self.names, range):
            try:
                return self._positions[label]
            except KeyError, TypeError:
                pass
        label = plain(label)
        if isinstance(self.names, range):
            whole = isinstance(label, numbers.Real) and label % 1 == 0 and int(label) in self.names  # type: ignore[call-overload]
            return int(label) - self.names.start if whole else -1
        position = self._positions.get(label, -1) if isinstance(label, Hashable) else -1
        if position < 0 and self.has_records and isinstance(label, Hashable):
            return self._positions.get(as_record(label), -1)
        if position < 0 and isinstance(label, Hashable):
            label = with_missing_named(label if self.bins is None else self.bins.label(label))
            return self._positions.get(label, -1)
        return position

    @cached_property
    def has_records(self) -> bool:
        """Whether some labels have come from a file, and stand in for objects of a user's classes."""
        return any(map(holds_record, self.names))

    @cached_property
    def bins(self) -> Bins | None:
        return Bins.of(self.names)

    def find_all(self, others: Labels) -> NDArray[np.int64]:
        """The position here of each of `others`, or -1."""
        if self == others:
            return np.arange(len(self))
        return np.fromiter(map(self.find, others), np.int64, len(others))

    @cached_property
    def numbers(self) -> NDArray[np.int64] | None:
        """The labels as an array, if they are all whole numbers."""
        if isinstance(self.names, range):
            return np.arange(self.names.start, self.names.stop)
        whole = all(isinstance(name, int) and abs(name) < 2**63 for name in self.names)
        return np.array(self.names, np.int64) if whole else None


@dataclass(frozen=True, eq=False)
class Layout:
    """State s owns pairs `indptr[s]` to `indptr[s + 1] - 1`, in rising order of their `action`."""

    states: Labels
    actions: Labels
    indptr: NDArray[np.int64]
    action: NDArray[np.int32]

    @classmethod
    def full(cls, states: Labels, actions: Labels) -> Layout:
        """Every action is legal in every state."""
        if not len(states):
            return cls(states, actions, np.zeros(1, np.int64), np.zeros(0, np.int32))
        check_listable(actions)
        check_size(len(states), len(actions))
        indptr = np.arange(len(states) + 1) * len(actions)
        return cls(states, actions, indptr, np.tile(np.arange(len(actions), dtype=np.int32), len(states)))

    @classmethod
    def of_pairs(cls, states: Labels, actions: Labels, state: NDArray[Any], action: NDArray[Any]) -> Layout:
        """From the positions of distinct pairs, sorted by state and then action."""
        return cls(states, actions, np.searchsorted(state, np.arange(len(states) + 1)), action.astype(np.int32))

    def of_states(self, kept: NDArray[np.bool_]) -> Layout:
        states = Labels(list(itertools.compress(self.states, kept.tolist())))
        return Layout(states, self.actions, np.append(0, np.cumsum(self.counts[kept])), self.action[kept[self.state]])

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Layout)
            and (self.states, self.actions) == (other.states, other.actions)
            and np.array_equal(self.indptr, other.indptr)
            and np.array_equal(self.action, other.action)
        )

    @property
    def n_pairs(self) -> int:
        return len(self.action)

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """How many pairs each state has."""
        return np.diff(self.indptr)

    @cached_property
    def state(self) -> NDArray[np.int32]:
        """The state of each pair."""
        return np.repeat(np.arange(len(self.states), dtype=np.int32), self.counts)

    def find(self, state: NDArray[Any], action: NDArray[Any]) -> NDArray[np.int64]:
        """The pair at each (state, action) position, or -1 where there is none or a position is -1."""
        width = len(self.actions)
        wanted = np.asarray(state, np.int64) * width + action
        if self.n_pairs == len(self.states) * width:
            return np.where((state >= 0) & (action >= 0), wanted, -1)
        keys = self.state.astype(np.int64) * width + self.action
        found = np.minimum(np.searchsorted(keys, wanted), self.n_pairs - 1)
        return np.where((keys[found] == wanted) & (state >= 0) & (action >= 0), found, -1)

    def legal(self, row: int) -> list[Any]:
        """The labels of a state's actions."""
        return [self.actions[at] for at in self.action[self.indptr[row] : self.indptr[row + 1]].tolist()]

    def describe(self, pair: Any) -> str:
        return f"state {self.states[self.state[pair]]!r}, action {self.actions[self.action[pair]]!r}"

    def dense(self, per_pair: NDArray[Any], fill: float) -> NDArray[Any]:
        """`(..., pairs)` spread to `(..., states, actions)`, with `fill` where there is no pair."""
        shape = (*per_pair.shape[:-1], len(self.states), len(self.actions))
        if self.n_pairs == shape[-2] * shape[-1]:
            return per_pair.reshape(shape)
        checks.fits_in_memory(f"A dense table of shape {shape}", np.prod(shape, dtype=float) * per_pair.itemsize)
        table = np.full(shape, fill, per_pair.dtype)
        table[..., self.state, self.action] = per_pair
        return table

    def reduce(self, operation: np.ufunc, per_pair: NDArray[Any], empty: float = 0) -> NDArray[Any]:
        """`operation` (such as `np.add`) over each row of `(..., pairs)`; `empty` for a state with no pairs."""
        filled = self.counts > 0
        per_state = np.full((*per_pair.shape[:-1], len(self.states)), empty, per_pair.dtype)
        if self.n_pairs:
            per_state[..., filled] = operation.reduceat(per_pair, self.indptr[:-1][filled], axis=-1)
        return per_state

    def shares(self, per_pair: NDArray[Any]) -> NDArray[np.float64]:
        """Scaled so that each row sums to 1."""
        return per_pair / np.repeat(self.reduce(np.add, per_pair), self.counts, axis=-1)

    def soft(self, chosen: NDArray[np.int64], epsilon: float) -> NDArray[np.float64]:
        """Each pair's probability, when each state takes its `chosen` pair, or with probability ε any of its pairs."""
        probability = epsilon / self.counts[self.state] if epsilon else np.zeros(self.n_pairs)
        probability[chosen[chosen >= 0]] += 1 - epsilon
        return probability

    def best_pair(self, per_pair: NDArray[Any]) -> NDArray[np.int64]:
        """Each row's first largest pair, or -1 for a state with no pairs."""
        beaten = per_pair < np.repeat(self.reduce(np.maximum, per_pair), self.counts, axis=-1)
        return self.reduce(np.minimum, np.where(beaten, self.n_pairs, np.arange(self.n_pairs)), empty=-1)

    def action_of(self, pair: NDArray[Any]) -> NDArray[np.int64]:
        """The action position of each pair, keeping -1."""
        return np.append(self.action, -1)[pair].astype(np.int64)


def check_listable(actions: Labels) -> None:
    if actions.too_many_to_list:
        raise TabrlError(
            f"A Product of {len(actions):,} actions is too large for a table, which has an entry for each. "
            "Learn with FittedPolicyIteration(), whose cost follows the sum of the parts' sizes."
        )


def check_size(n_states: int, n_actions: int) -> None:
    what = f"A table of {n_states:,} states and {n_actions:,} actions"
    checks.fits_in_memory(what, n_states * (32.0 + 24.0 * n_actions))
    if n_states * n_actions > MOST_PAIRS:
        raise TabrlError(f"{what} is past the limit of {MOST_PAIRS:,} pairs.")


def action_labels_in(given: Iterable[Any], name: str) -> list[Any]:
    """The labels that a user lists, checked. A set has no order of its own, so it is sorted."""
    labels = list(map(state_label, sorted(given, key=repr) if isinstance(given, set | frozenset) else given))
    if not labels or len(set(labels)) < len(labels):
        raise TabrlError(f"{name} must list one action or more, each once, not {labels!r:.200}.")
    return labels


def state_label(state: object) -> Hashable:
    """The label of a state that has been found, if it could ever be recognised again."""
    label = plain(state)
    try:
        hash(label)
    except TypeError:
        raise TabrlError(
            f"The state {state!r} is not hashable. Use a tuple, a list, a number, text or a frozen dataclass."
        ) from None
    for _, part in parts_of(label):
        if part != part:
            raise TabrlError(f"The state {state!r} holds NaN, so it could never be recognised again.")
    return label
