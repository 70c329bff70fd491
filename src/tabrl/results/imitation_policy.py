"""The policy of `result.tree`: a decision tree for each part of an action."""

import json
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..algorithms.rollout import ActorRollout
from ..core.codes import NONE, Floats
from ..core.errors import TabrlError
from ..core.layout import Layout, plain
from ..core.policies import Choice
from ..core.text import printable
from ..rules.interfaces import Learner
from ..sources.dynamics.checked_functions import no_legal_action
from ..sources.parts.tree_actors import NODE, TREE, TreeActor
from ..sources.task import Task
from .actor_policy import ActorPolicy
from .best_action import Legality, best_legal, best_listed
from .decision_tree import DecisionTree
from .standalone import TreeLogits
from .storage import Arrays
from .stored_policies import NO_DEFAULT, FixedTable, StoredPolicy
from .value_functions import NoValues, ValueTable, check_array

NODES_A_STEP = 4  # or choices, that it goes through in the time of a plain simulator's step


class ImitationPolicy(StoredPolicy, ActorPolicy):
    """The layout of its values lists the states whose legal actions are known. Elsewhere `simulator` tells, if any.

    That is code, so no file or pickle holds it.
    """

    kind = "imitation"
    values: NoValues

    def __init__(
        self, values: NoValues, trees: Sequence[DecisionTree], restricts_actions: bool, simulator: Any = None
    ) -> None:
        self.values = values
        self.trees = tuple(trees)
        self.actions = values.layout.actions
        self.restricts_actions = restricts_actions
        self.simulator = simulator
        legal_pairs = values.layout if restricts_actions else None
        self.standalone = TreeLogits(self.actions, restricts_actions, self.trees, legal_pairs)

    def __reduce__(self) -> Any:
        return type(self), (self.values, self.trees, self.restricts_actions)

    def action(self, state: object, default: object, legal: Collection[Any] | None) -> Any:
        if legal is not None or self.simulator is None:
            return self.standalone.action(state, default, legal)
        if (position := self.position(state, self._legality)) != NONE:
            return self.actions[position]
        if default is NO_DEFAULT:
            raise no_legal_action(plain(state))
        return default

    @cached_property
    def _legality(self) -> Legality:
        return Legality.of(self.simulator, self.actions.part_sizes)

    def for_acting(self) -> ImitationPolicy:
        return self

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        shared = [at for at in map(self.actions.find, legal) if at >= 0]
        if not shared:
            raise TabrlError(f"The {self.name} is for another task: its actions look like {self.actions[0]!r}.")
        return {self.actions[best_listed(self.standalone.logits(state), self.actions.part_sizes, shared)]: 1.0}

    def position(self, state: object, legality: Legality) -> int:
        return best_legal(self.standalone.logits(state), self.actions.part_sizes, legality, state)

    def rollout_on(self, task: Task, recorder: Learner) -> tuple[Task, ActorRollout] | None:
        reads_labels = any(split.threshold is None for tree in self.trees for split in tree.splits)
        return None if reads_labels and not task.in_python else super().rollout_on(task, recorder)

    def actor(self, task: Task, **settings: Any) -> TreeActor:
        names = self.trees[0].names
        if len(settings["numbers"]) != len(names):
            raise TabrlError(f"This tree is for states of ({', '.join(names)}), and {task.name}'s are not those.")
        nodes: list[tuple[Any, ...]] = []
        terms: list[int] = []
        roots = []
        for tree in self.trees:
            amounts, farthest = tree.scale
            roots.append((len(nodes), amounts.min(), amounts.max(), farthest))
            _add_nodes(tree, nodes, terms)
        return TreeActor(
            trees=np.array(roots, TREE),
            nodes=np.array(nodes, NODE),
            terms=np.array(terms, int),
            amounts=np.concatenate([tree.scale[0] for tree in self.trees]),
            logits_at=0,
            pass_work=(sum(self.actions.part_sizes) + np.log2(len(nodes)) * len(roots)) / NODES_A_STEP,
            **TreeActor.action_settings(self.actions.part_sizes),
            **settings,
        )

    def definition(self) -> str:
        return json.dumps([tree.to_text() for tree in self.trees])

    def listed(self) -> FixedTable:
        layout = self.values.layout
        if not len(layout.states):
            raise TabrlError("This tree acts in any state, so it lists none. Use .action(state), or print it.")
        chosen = self.on_layout(layout, layout.counts > 0)
        by_pair = np.zeros(layout.n_pairs)
        by_pair[layout.find(chosen.row, layout.actions.find_all(chosen.actions)[chosen.column])] = 1
        return FixedTable(ValueTable(layout=layout, v=np.full(len(layout.states), np.nan)), by_pair)

    def pair_probabilities(self) -> tuple[Layout, Floats]:
        return self.values.layout, self.listed().by_pair

    def columns(self, state_columns: list[str] | None) -> dict[str, Any]:
        return self.listed().columns(state_columns) | {"visits": None}

    def describe(self) -> dict[str, str]:
        return {f"rule {number}": rule for number, rule in enumerate(self.standalone.rules(), 1)}

    def text(self) -> str:
        return printable("\n".join(self.standalone.rules()))

    def with_values(self, values: NoValues) -> ImitationPolicy:
        return ImitationPolicy(values, self.trees, self.restricts_actions, self.simulator)

    def pack(self) -> Arrays:
        trees = np.frombuffer(self.definition().encode(), np.uint8)
        return {"trees": trees, "restricts_actions": np.array(self.restricts_actions)}

    @classmethod
    def unpack(cls, values: NoValues, arrays: Arrays) -> ImitationPolicy:
        check_array("restricts_actions", arrays["restricts_actions"], (), "b")
        trees = list(map(DecisionTree.from_text, json.loads(arrays["trees"].tobytes())))
        if tuple(len(tree.actions) for tree in trees) != values.layout.actions.part_sizes:
            raise ValueError("its trees do not match its actions")
        if len({tree.names for tree in trees}) != 1:
            raise ValueError("its trees are for different states")
        return cls(values, trees, bool(arrays["restricts_actions"]))


def _add_nodes(tree: DecisionTree, nodes: list[tuple[Any, ...]], terms: list[int]) -> None:
    """Its splits and then its leaves, as `NODE` records."""
    root = len(nodes)
    n_parts = len(tree.names)

    def quantity(part: int) -> tuple[int, int]:
        first = len(terms)
        terms.extend([part] if part < n_parts else tree.sums[part - n_parts].parts)
        return first, len(terms)

    for split in tree.splits:
        yes, no = (root + (child if child >= 0 else len(tree.splits) + ~child) for child in (split.yes, split.no))
        nodes.append((*quantity(split.part), split.threshold, yes, no))
    for leaf, shares in enumerate(tree.probabilities):
        rule = tree.up_to[leaf] if tree.up_to else None
        nodes.append((*quantity(rule.part), rule.level, 0, 0) if rule else (0, 0, tree.scale[0][shares.argmax()], 0, 0))
