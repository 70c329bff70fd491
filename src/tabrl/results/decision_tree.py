"""A decision tree on the parts of a state, and the policy and value function that it makes."""

import json
import math
import operator
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property, reduce
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..core.bins import as_measurement, is_missing, number_text
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout, plain
from ..core.policies import Choice, Policy
from ..core.records import is_number, parts_of
from .labels import pack_labels, unpack_labels
from .origin import Origin
from .storage import Arrays
from .stored_policies import NO_DEFAULT, FixedTable, StoredPolicy
from .value_functions import ValueTable, check_array


@dataclass(frozen=True)
class Split:
    """Asks whether one part of a state is below `threshold` or, if that is None, whether it equals `label`."""

    part: int  # or, counting on past the parts, one of the tree's sums
    threshold: float | None
    label: Hashable = None  # None asks whether the part is missing
    missing_is_below: bool = False
    saw_missing: bool = False  # whether the rules need to say where a missing number goes
    yes: int = 0  # each is a later split, or else ~leaf
    no: int = 0

    def holds_for_numbers(self, values: Floats) -> NDArray[np.bool_]:
        if self.threshold is not None:
            return np.where(np.isnan(values), self.missing_is_below, values < self.threshold)
        return np.isnan(values) if self.label is None else values == self.label

    def condition(self, name: str, answer: bool) -> str:
        if self.threshold is None and self.label is None:
            return f"{name} is {'missing' if answer else 'known'}"
        if self.threshold is None:
            return f"{name} {'==' if answer else '!='} {self.label!r}"
        text = f"{name} {'<' if answer else '>='} {number_text(self.threshold)}"
        return f"({text} or missing)" if self.saw_missing and self.missing_is_below == answer else text


class Sum(NamedTuple):
    """Of some parts of a state, such as an inventory position."""

    name: str
    parts: tuple[int, ...]


class UpTo(NamedTuple):
    """A leaf whose action is `level` minus a part or a sum, as in "order up to 23"."""

    level: float
    part: int


@dataclass(frozen=True, eq=False)
class DecisionTree:
    names: tuple[str, ...]  # of the parts of a state
    splits: tuple[Split, ...]  # the root is first, and a tree of one leaf has none
    actions: Labels
    probabilities: Floats  # (leaves, actions)
    sums: tuple[Sum, ...] = ()
    up_to: tuple[UpTo | None, ...] = ()  # if there are any: for each leaf, what takes the place of its probabilities

    def leaf(self, state: object) -> int:
        return self._leaf(self._quantities(state))

    def _leaf(self, parts: Sequence[object]) -> int:
        node = 0 if self.splits else ~0
        while node >= 0:
            split = self.splits[node]
            node = split.yes if self.answer(split, parts[split.part]) else split.no
        return ~node

    def choice(self, state: object) -> Choice:
        shares = self.probabilities[self.leaf(state)].tolist()
        return {action: share for action, share in zip(self.actions, shares, strict=True) if share}

    def logits(self, state: object) -> NDArray[np.float32]:
        """Of a tree that draws nothing: minus each action's distance from the leaf's own.

        `sources/parts/tree_actors.py` finds them in compiled code.
        """
        parts = self._quantities(state)
        leaf = self._leaf(parts)
        amounts, farthest = self.scale
        if self.up_to and (rule := self.up_to[leaf]):
            wanted = rule.level - self._number(rule.part, parts[rule.part])
            wanted = np.fmin(np.fmax(wanted, amounts.min()), amounts.max())
        else:
            wanted = amounts[self.probabilities[leaf].argmax()]
        return -np.minimum(np.abs(amounts - wanted), farthest).astype(np.float32)

    @cached_property
    def scale(self) -> tuple[Floats, float]:
        return action_scale(self.actions)

    @cached_property
    def titles(self) -> tuple[str, ...]:
        """Of the parts, and then of the sums."""
        return (*self.names, *(one.name for one in self.sums))

    def answer(self, split: Split, value: object) -> bool:
        if split.threshold is None:
            return is_missing(value) if split.label is None else not is_missing(value) and value == split.label
        number = self._number(split.part, value)
        return split.missing_is_below if math.isnan(number) else number < split.threshold

    def _number(self, part: int, value: Any) -> float:
        try:
            return float(value) if type(value) in (int, float) else as_measurement(value)
        except TypeError, ValueError:
            raise TabrlError(f"{self.titles[part]} must be a number, not {value!r}.") from None

    def leaves(self, n: int, answers: Callable[[Split], NDArray[np.bool_]]) -> NDArray[np.int64]:
        """The leaf of each of `n` states, given their `answers` to any split."""
        node = np.full(n, 0 if self.splits else ~0)
        for at, split in enumerate(self.splits):
            node = np.where(node == at, np.where(answers(split), split.yes, split.no), node)
        return ~node

    def _parts(self, state: Any) -> Sequence[object]:
        if isinstance(state, Mapping) and state.keys() >= set(self.names):
            return [state[name] for name in self.names]
        state = plain(np.asarray(state) if hasattr(state, "__array__") else state)
        # A label in a log may itself be a tuple, and then counts as one part.
        for parts in ([part for _, part in parts_of(state)], state, [state]):
            if isinstance(parts, tuple | list) and len(parts) == len(self.names):
                return parts
        raise TabrlError(f"This tree is for states of ({', '.join(self.names)}), and {state!r} is not one.")

    def _quantities(self, state: object) -> list[object]:
        """The parts, and then the sums. Those are added in order, as compiled code adds them."""
        parts = self._parts(state)
        terms = ([self._number(at, parts[at]) for at in one.parts] for one in self.sums)
        return [*parts, *(reduce(operator.add, numbers) for numbers in terms)]

    @cached_property
    def conditions(self) -> list[str]:
        """What holds in each leaf. A bound is left out where a later one implies it."""
        found = {}

        def visit(node: int, path: dict[Hashable, str]) -> None:
            if node < 0:
                found[~node] = " and ".join(path.values()) or "always"
                return
            split = self.splits[node]
            for answer, child in ((True, split.yes), (False, split.no)):
                is_bound = split.threshold is not None and not split.saw_missing
                key = (split.part, answer) if is_bound else node
                visit(child, path | {key: split.condition(self.titles[split.part], answer)})

        visit(0 if self.splits else ~0, {})
        return [found[leaf] for leaf in range(len(found))]

    def rules(self) -> list[str]:
        """A line for each leaf."""

        def choice(leaf: int) -> str:
            if self.up_to and (rule := self.up_to[leaf]):
                title = self.titles[rule.part]
                return f"{number_text(rule.level)} - " + (f"({title})" if " + " in title else title)
            shares = self.probabilities[leaf]
            if shares.max() == 1:
                return repr(self.actions[int(shares.argmax())])
            return ", ".join(f"{self.actions[at]!r} {shares[at]:.0%}" for at in np.flatnonzero(shares))

        prefix = "if " if self.splits else ""
        return [f"{prefix}{text}: {choice(leaf)}" for leaf, text in enumerate(self.conditions)]

    def __str__(self) -> str:
        return "\n".join(self.rules())

    def to_text(self) -> str:
        fields = {
            "names": self.names,
            "splits": pack_labels(Labels([astuple(split) for split in self.splits])),
            "actions": pack_labels(self.actions),
            "probabilities": self.probabilities.tolist(),
        }
        return json.dumps(fields | {name: added for name in ("sums", "up_to") if (added := getattr(self, name))})

    @classmethod
    def from_text(cls, text: str | bytes) -> Self:
        """Raises `ValueError` if the parts do not form a tree."""
        fields = json.loads(text)
        splits = tuple(Split(*packed) for packed in unpack_labels(fields["splits"]))
        tree = cls(
            tuple(fields["names"]),
            splits,
            unpack_labels(fields["actions"]),
            np.array(fields["probabilities"]),
            tuple(Sum(name, tuple(parts)) for name, parts in fields.get("sums", ())),
            tuple(rule and UpTo(*rule) for rule in fields.get("up_to", ())),
        )
        check_array("tree", tree.probabilities, (len(splits) + 1, len(tree.actions)), "f")
        children = sorted(child for split in splits for child in (split.yes, split.no))
        ordered = all(child < 0 or child > at for at, split in enumerate(splits) for child in (split.yes, split.no))
        whole = not splits or children == [*range(~len(splits), 0), *range(1, len(splits))]
        read = [split.part for split in splits] + [rule.part for rule in tree.up_to if rule]
        if not (ordered and whole and set(read) <= set(range(len(tree.titles)))):
            raise ValueError("its splits do not form a tree")
        has_sums = all(one.parts and set(one.parts) <= set(range(len(tree.names))) for one in tree.sums)
        if not has_sums or len(tree.up_to) not in (0, len(splits) + 1):  # compiled code trusts their positions
            raise ValueError("its sums or its leaves do not match its tree")
        return tree


def action_scale(actions: Labels) -> tuple[Floats, float]:
    """A number for each action, and the most that two can be apart. Unless all are numbers, any two are 1 apart."""
    if all(is_number(action) and math.isfinite(action) for action in actions):
        return np.array(list(actions), float), math.inf
    return np.arange(len(actions), dtype=float), 1.0


@dataclass(frozen=True, kw_only=True, eq=False)
class LeafValues(ValueTable):
    """A table with a row for each leaf of a tree, for states that cannot be listed."""

    kind: ClassVar[str] = "leaves"
    tree: DecisionTree | None = None

    def row(self, state: object) -> int:
        assert self.tree is not None
        if isinstance(state, str) and state in self.tree.conditions:
            return self.tree.conditions.index(state)
        return self.tree.leaf(state)

    def describe_states(self, reached_only: bool) -> str:
        assert self.tree is not None
        return f"{len(self.tree.names):,} covariates"

    @classmethod
    def unpack(cls, arrays: Arrays, layout: Layout, origin: Origin) -> Self:
        return replace(super().unpack(arrays, layout, origin), tree=DecisionTree.from_text(arrays["tree"].tobytes()))


class TreePolicy(StoredPolicy, Policy):
    """Acts in any state. As a table, it has the rows of its values: some listed states, or its own leaves."""

    kind = "tree"

    def __init__(self, values: Any, tree: DecisionTree) -> None:
        self.values = values
        self.tree = tree

    def action(self, state: object, default: object, legal: Collection[Any] | None) -> Any:
        allowed = self._allowed(legal)
        if not allowed.any():
            if default is NO_DEFAULT:
                raise TabrlError("legal must list at least one action.")
            return default
        preferences = self.tree.probabilities[self._leaf(state)]
        if not preferences[allowed].any():  # It would take none of them, so their values decide.
            values = [float(self.values.value(state, action)) for action in self.tree.actions]
            preferences = np.nan_to_num(values, nan=-math.inf)
        return self.tree.actions[int(np.flatnonzero(allowed)[preferences[allowed].argmax()])]

    def _leaf(self, state: object) -> int:
        return self.values.row(state) if isinstance(self.values, LeafValues) else self.tree.leaf(state)

    def for_acting(self) -> TreePolicy:
        return self

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        return self.tree.choice(state)

    def definition(self) -> str:
        return self.tree.to_text()

    def listed(self) -> FixedTable:
        layout = self.values.layout
        leaves = np.array([self._leaf(state) for state in layout.states])
        return FixedTable(self.values.table(), self.tree.probabilities[leaves[layout.state], layout.action])

    def pair_probabilities(self) -> tuple[Layout, Floats]:
        return self.values.layout, self.listed().by_pair

    def columns(self, state_columns: list[str] | None) -> dict[str, Any]:
        return self.listed().columns(state_columns)

    def describe(self) -> dict[str, str]:
        return {f"rule {number}": rule for number, rule in enumerate(self.tree.rules(), 1)}

    def with_values(self, values: Any) -> TreePolicy:
        return TreePolicy(values, self.tree)

    def pack(self) -> Arrays:
        return {"tree": np.frombuffer(self.tree.to_text().encode(), np.uint8)}

    @classmethod
    def unpack(cls, values: Any, arrays: Arrays) -> TreePolicy:
        tree = DecisionTree.from_text(arrays["tree"].tobytes())
        if tree.actions != values.layout.actions:
            raise ValueError("its tree has other actions than its values")
        return cls(values, tree)
