"""Policies that need only NumPy. An exported file holds one, with a copy of the source of all that it calls.

So whatever these classes use must be imported by name, and may not reach a compiler or a user's code.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.codes import NONE, Floats
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..core.network import Network
from ..core.records import as_numbers, coded_numbers
from .best_action import Legality, best_legal, best_listed
from .decision_tree import DecisionTree
from .stored_policies import NO_DEFAULT, legal_positions

NONE_LEGAL = "legal must list at least one action."
UNKNOWN_LEGAL = (
    "This policy's task has illegal actions, and a file holds no code to tell which. "
    "List those that are allowed: action(state, legal=[...])."
)


class Standalone:
    """A subclass is a dataclass. Its fields are numbers, text, labels, arrays, or tuples and dataclasses of those."""

    def action(self, state: Any, default: object, legal: Collection[Any] | None) -> Any:
        raise NotImplementedError

    def rules(self) -> list[str]:
        """For people, at the top of the file."""
        return []


def default_or_error(default: object, reason: str) -> Any:
    if default is NO_DEFAULT:
        raise TabrlError(reason)
    return default


def checked_numbers(numbers: Any, length: int, state: object) -> Floats:
    """As an array of one row."""
    if len(numbers) != length or not all(map(math.isfinite, numbers)):
        raise TabrlError(f"This policy is for states of {length} finite numbers, and {state!r} is not one.")
    return np.array([numbers], float)


@dataclass(frozen=True, eq=False)
class RankedTable(Standalone):
    """State s has the actions at `ranking[indptr[s]:indptr[s + 1]]`, from the best to the worst."""

    states: Labels
    actions: Labels
    indptr: NDArray[np.integer]
    ranking: NDArray[np.integer]
    was_visited: NDArray[np.bool_]

    def action(self, state: Any, default: object, legal: Collection[Any] | None) -> Any:
        if (row := self.states.find(state)) < 0:
            example = f" States look like {self.states[0]!r}." if len(self.states) else ""
            return default_or_error(default, f"There is no state {state!r}.{example} Give default= for such states.")
        ranked = self.ranking[self.indptr[row] : self.indptr[row + 1]].tolist()
        if legal is not None:
            allowed = set(legal_positions(self.actions, legal))
            ranked = [at for at in ranked if at in allowed]
        if not ranked:
            which = "No action" if legal is None else "None of the legal actions"
            return default_or_error(default, f"{which} is known in state {state!r}. Give default= for such states.")
        return self.actions[ranked[0]] if default is NO_DEFAULT or self.was_visited[row] else default


@dataclass(frozen=True, eq=False)
class Plan(Standalone):
    """For `(t, state)`. A state alone is taken to be at the first step, whose values also rank the other actions."""

    first_step: RankedTable
    planned: NDArray[np.integer]  # (horizon, states): the position of each action, or -1

    def action(self, state: Any, default: object, legal: Collection[Any] | None) -> Any:
        table = self.first_step
        if table.states.find(state) >= 0 or not (isinstance(state, tuple | list) and len(state) == 2):
            return table.action(state, default, legal)
        t, state = state
        if t not in range(horizon := len(self.planned)):
            return default_or_error(default, f"This policy plans the steps from 0 to {horizon - 1}, and not {t!r}.")
        row = table.states.find(state)
        best = NONE if row < 0 else int(self.planned[int(t), row])
        if best != NONE and (legal is None or best in legal_positions(table.actions, legal := list(legal))):
            return table.actions[best]
        return table.action(state, default, legal)


@dataclass(frozen=True, eq=False)
class RankedTree(Standalone):
    """Takes the likeliest legal action of a leaf. Where the leaf would take none, their values decide."""

    tree: DecisionTree
    by_value: RankedTable
    lists_leaves: bool  # whether the states of that table are the conditions of the leaves

    def action(self, state: Any, default: object, legal: Collection[Any] | None) -> Any:
        actions = self.tree.actions
        allowed = range(len(actions)) if legal is None else sorted(legal_positions(actions, legal))
        if not allowed:
            return default_or_error(default, NONE_LEGAL)
        rows = self.by_value.states
        is_condition = self.lists_leaves and isinstance(state, str) and rows.find(state) >= 0
        leaf = rows.find(state) if is_condition else self.tree.leaf(state)
        shares = self.tree.probabilities[leaf]
        if shares[best := max(allowed, key=lambda at: shares[at])]:
            return actions[best]
        return self.by_value.action(rows[leaf] if self.lists_leaves else state, default, legal)

    def rules(self) -> list[str]:
        return self.tree.rules()


@dataclass(frozen=True, eq=False)
class ByLogits(Standalone):
    """Takes the legal action with the greatest sum of its choices' logits."""

    actions: Labels
    restricts_actions: bool  # whether its task has illegal actions

    def logits(self, state: Any) -> Any:
        raise NotImplementedError

    def action(self, state: Any, default: object, legal: Collection[Any] | None) -> Any:
        if legal is None and self.restricts_actions:
            raise TabrlError(UNKNOWN_LEGAL)
        if legal is None:
            best = best_legal(self.logits(state), self.actions.part_sizes, Legality(), state)
        else:
            best = best_listed(self.logits(state), self.actions.part_sizes, legal_positions(self.actions, legal))
        return default_or_error(default, NONE_LEGAL) if best == NONE else self.actions[best]


@dataclass(frozen=True, eq=False)
class TreeLogits(ByLogits):
    """Each part of an action has a tree. Where a leaf's action is not legal, it takes the nearest that is."""

    trees: tuple[DecisionTree, ...]
    legal_pairs: Layout | None = None  # in the states whose legal actions are known

    def logits(self, state: Any) -> Any:
        return np.concatenate([tree.logits(state) for tree in self.trees])

    def action(self, state: Any, default: object, legal: Collection[Any] | None) -> Any:
        known = self.legal_pairs
        if legal is None and known is not None and (row := known.states.find(state)) >= 0:
            legal = known.legal(row)
            if not legal:
                return default_or_error(default, f"No action is legal in state {state!r}. Give default= for it.")
        return super().action(state, default, legal)

    def rules(self) -> list[str]:
        if len(self.trees) == 1:
            return self.trees[0].rules()
        return [f"action[{part}] {rule}" for part, tree in enumerate(self.trees) for rule in tree.rules()]


@dataclass(frozen=True, eq=False)
class LinearPolicy(Standalone):
    """Takes the action whose weights give the greatest value to a state's features."""

    actions: Labels
    restricts_actions: bool  # whether its task has illegal actions
    dimensions: int
    features: Callable[..., Any]  # of some points and the `settings`: the indices of active tiles, or else floats
    settings: tuple[Any, ...]
    weights: Floats  # (features, actions)

    def action(self, state: Any, default: object, legal: Collection[Any] | None) -> Any:
        point = checked_numbers(as_numbers(state), self.dimensions, state)
        if legal is None and self.restricts_actions:
            raise TabrlError(UNKNOWN_LEGAL)
        allowed = list(range(len(self.actions))) if legal is None else sorted(legal_positions(self.actions, legal))
        if not allowed:
            return default_or_error(default, NONE_LEGAL)
        with np.errstate(over="ignore"):  # a hash wraps around
            (x,) = self.features(point, *self.settings)
        q = self.weights[x].sum(axis=0) if x.dtype.kind == "i" else x @ self.weights
        return self.actions[allowed[q[allowed].argmax()]]


@dataclass(frozen=True, eq=False)
class NetworkLogits(ByLogits):
    network: Network
    n_numbers: int  # in a state
    categories: Labels  # the parts of states that are not numbers

    def logits(self, state: Any) -> Any:
        numbers = checked_numbers(coded_numbers(state, self.categories), self.n_numbers, state)
        with np.errstate(all="ignore"):
            return self.network(numbers)[0]


def is_within(numbers: Floats, bounds: Floats) -> bool:
    return bool(((bounds[0] <= numbers) & (numbers <= bounds[1])).all())


@dataclass(frozen=True, eq=False)
class WithinBounds(Standalone):
    """A network that leaves the states beyond its `bounds` to a baseline, which the caller must supply."""

    network: NetworkLogits
    bounds: Floats  # (2, numbers)

    def action(self, state: Any, default: object, legal: Collection[Any] | None) -> Any:
        network = self.network
        if is_within(checked_numbers(coded_numbers(state, network.categories), network.n_numbers, state), self.bounds):
            return network.action(state, default, legal)
        return default_or_error(default, f"State {state!r} is left to the baseline. Give its action as default=.")
