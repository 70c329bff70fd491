"""The part in which decision trees act on what a compiled simulator shows."""

import numpy as np

from ...jit.parts import shared
from .actors import LogitActor

# A quantity is the sum of the state's numbers at `terms[first:stop]`.
_QUANTITY = [("first", int), ("stop", int)]
# A split compares its quantity with its constant. A leaf, which has no children, takes the constant minus the quantity.
NODE = np.dtype([*_QUANTITY, ("constant", float), ("yes", int), ("no", int)])
TREE = np.dtype([("root", int), ("least", float), ("most", float), ("farthest", float)])


class TreeActor(LogitActor):
    """Each part of an action has a tree, whose logits are those of `DecisionTree.logits`."""

    trees = shared(TREE)
    nodes = shared(NODE)
    terms = shared(int)
    amounts = shared()  # of each choice

    def sizes(self) -> dict[str, int]:
        return {"dimension": len(self.settings["numbers"]), "unit": len(self.settings["amounts"])}

    def observe(self) -> None:
        """Unlike a network, a tree can take an infinity."""
        for k in range(len(self.numbers)):
            self.observation[k] = self.state_index.number(self.numbers[k])

    def write_logits(self) -> None:
        for k in range(len(self.trees)):
            tree = self.trees[k]
            wanted = self.wanted_amount(tree.root)
            wanted = min(wanted, tree.most) if wanted > tree.least else tree.least  # NaN is least
            part = self.parts[k]
            for at in range(part.first_choice, part.first_choice + part.n_choices):
                self.units[at] = -min(abs(self.amounts[at] - wanted), tree.farthest)

    def wanted_amount(self, at: int) -> float:
        while True:
            node = self.nodes[at]
            quantity = 0.0
            for k in range(node.first, node.stop):
                quantity += self.observation[self.terms[k]]
            if node.yes == 0:
                return node.constant - quantity
            at = node.yes if quantity < node.constant else node.no
