"""Grows a tree of least cost: best split first, with the whole tree refitted after each.

The refitting is tree alternating optimization (Carreira-Perpiñán and Tavallali, 2018).
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ...core.layout import Labels
from ...results.decision_tree import DecisionTree, Split, UpTo
from .leaves import LeafOptions
from .questions import Questions

NEGLIGIBLE = 1e-9  # as a share of the cost of a tree of one leaf
# Two splits at a time are tried where the states are few. The work of finding a split is counted in multiplications.
MOST_BREADTH = 64  # first questions, at each leaf
LOOKAHEAD_WORK = 50_000_000
ANSWER_WORK = 30  # to gather one

type Rows = NDArray[np.int64]
type Node = int | Branch  # a leaf is the number of its option


class Branch(NamedTuple):
    question: int
    yes: Node
    no: Node


def grown_trees(questions: Questions, choices: Labels, options: LeafOptions, leaves: int) -> list[DecisionTree]:
    """Item k is the best that was found with at most k + 1 leaves. They stop where no split would help.

    A sum of unrelated parts can make a good first split and yet a poor tree, so trees are also grown without sums.
    """
    on_parts = [at for at, split in enumerate(questions.splits) if split.part < len(questions.names)]
    found = []
    for asked in (on_parts, range(len(questions.splits)))[: 1 + bool(questions.sums)]:
        grower = _Grower(questions.answers[:, asked], options.costs)
        splits = [questions.splits[at] for at in asked]
        for root in grower.grow(leaves):
            cost = grower.cost(root, np.arange(len(options.costs))).sum()
            found.append((_size(root), cost, _as_tree(root, splits, questions, choices, options.options)))
    best: list[DecisionTree] = []
    least = math.inf
    for size, cost, tree in sorted(found, key=itemgetter(0)):
        if cost < least - grower.negligible:
            best += best[-1:] * (size - len(best))  # for the sizes that gained nothing
            best[size - 1 :] = [tree]
            least = cost
    return best


class _Grower:
    def __init__(self, answers: NDArray[np.bool_], costs: Floats) -> None:
        self.answers = answers
        self.costs = costs
        self.negligible = NEGLIGIBLE * costs.sum(axis=0).min()
        self.breadth = min(MOST_BREADTH, LOOKAHEAD_WORK // max(1, answers.size * (costs.shape[1] + ANSWER_WORK)))
        self._best_splits: dict[bytes, tuple[float, Node]] = {}

    def grow(self, leaves: int) -> Iterator[Node]:
        """Each tree on the way."""
        every = np.arange(len(self.costs))
        yield (root := self.refitted(0, every))
        for _ in range(2 * leaves):  # refitting may take a leaf away again
            if (room := leaves - _size(root)) == 0:
                return
            gain, grown = max(self.extensions(root, every, room), key=itemgetter(0))
            if gain <= self.negligible:
                return
            if _size(grown) > _size(root) + 1:  # so that the size between has a tree too
                yield self.refitted(max(self.extensions(root, every, 1), key=itemgetter(0))[1], every)
            yield (root := self.refitted(grown, every))

    def extensions(self, node: Node, rows: Rows, room: int) -> Iterator[tuple[float, Node]]:
        """Trees in which one leaf has become two or three, each with its gain for each leaf that it adds."""
        if isinstance(node, int):
            yield self.best_split(rows)
            yield from self.double_splits(rows) if room > 1 else ()
            return
        is_yes = self.answers[rows, node.question]
        yield from ((gain, node._replace(yes=yes)) for gain, yes in self.extensions(node.yes, rows[is_yes], room))
        yield from ((gain, node._replace(no=no)) for gain, no in self.extensions(node.no, rows[~is_yes], room))

    def double_splits(self, rows: Rows) -> Iterator[tuple[float, Node]]:
        """An exception in a corner takes two questions, of which neither gains anything alone."""
        if not self.breadth:
            return
        answers = self.answers[rows]
        dividing = np.flatnonzero(answers.any(axis=0) & ~answers.all(axis=0))
        for question in dividing[:: max(1, math.ceil(len(dividing) / self.breadth))].tolist():
            sides = rows[answers[:, question]], rows[~answers[:, question]]
            yes, no = (self.costs[side].sum(axis=0) for side in sides)
            gain = (yes + no).min() - yes.min() - no.min()
            (if_yes, split_yes), (if_no, split_no) = map(self.best_split, sides)
            yield (gain + if_yes) / 2, Branch(question, split_yes, self._cheapest(no))
            yield (gain + if_no) / 2, Branch(question, self._cheapest(yes), split_no)

    def best_split(self, rows: Rows) -> tuple[float, Node]:
        """Into two leaves, with its gain over one. It is one leaf if there is no gain."""
        if (key := rows.tobytes()) not in self._best_splits:
            costs = self.costs[rows]
            total = costs.sum(axis=0)
            if_yes = self.answers[rows].T.astype(float) @ costs
            if_no = total - if_yes
            gains = total.min() - if_yes.min(axis=1) - if_no.min(axis=1)
            self._best_splits[key] = 0.0, self._cheapest(total)
            if gains.max(initial=0) > self.negligible:
                at = self._cheapest(-gains)
                self._best_splits[key] = gains[at], Branch(at, self._cheapest(if_yes[at]), self._cheapest(if_no[at]))
        return self._best_splits[key]

    def _cheapest(self, costs: Floats) -> int:
        """The first, of those that only rounding parts. Plain leaves come before rules, and parts before sums."""
        return int(np.argmax(costs <= costs.min() + self.negligible / 4))

    def refitted(self, node: Node, rows: Rows) -> Node:
        """From the top down, each question becomes the best one for the subtrees below it. No cost rises."""
        if isinstance(node, int):
            return self._cheapest(self.costs[rows].sum(axis=0))
        if _size(node) == 2:
            return self.best_split(rows)[1]
        extra = (self.cost(node.yes, rows) - self.cost(node.no, rows)) @ self.answers[rows]
        question = node.question if extra[node.question] <= extra.min() + self.negligible else self._cheapest(extra)
        is_yes = self.answers[rows, question]
        if is_yes.all() or not is_yes.any():
            return self.refitted(node.yes if is_yes.all() else node.no, rows)
        yes, no = self.refitted(node.yes, rows[is_yes]), self.refitted(node.no, rows[~is_yes])
        return yes if yes == no else Branch(question, yes, no)

    def cost(self, node: Node, rows: Rows) -> Floats:
        """In each of those states."""
        if isinstance(node, int):
            return self.costs[rows, node]
        return np.where(self.answers[rows, node.question], self.cost(node.yes, rows), self.cost(node.no, rows))


def _size(node: Node) -> int:
    return 1 if isinstance(node, int) else _size(node.yes) + _size(node.no)


def _as_tree(
    root: Node, asked: list[Split], questions: Questions, choices: Labels, options: list[int | UpTo]
) -> DecisionTree:
    splits: list[Split] = []
    leaves: list[int | UpTo] = []

    def add(node: Node) -> int:
        if isinstance(node, int):
            leaves.append(options[node])
            return -len(leaves)
        at = len(splits)
        splits.append(asked[node.question])
        splits[at] = replace(splits[at], yes=add(node.yes), no=add(node.no))
        return at

    add(root)
    probabilities = np.array([np.arange(len(choices)) == (leaf if isinstance(leaf, int) else -1) for leaf in leaves])
    up_to = tuple(leaf if isinstance(leaf, UpTo) else None for leaf in leaves)
    return DecisionTree(
        questions.names,
        tuple(splits),
        choices,
        probabilities.astype(float),
        questions.sums,
        up_to if any(up_to) else (),
    )
