"""The parts in which a table acts in the states that it has learned well, and something else in the rest."""

import math

import numpy as np

from ...core.codes import NONE
from ...jit.parts import shared
from .actors import FunctionActor, LogitActor


class TableLookup(LogitActor):
    keys = shared(float)  # the numbers of each listed state, end to end, in lexicographic order
    listed_actions = shared(int)

    def listed_action(self) -> int:
        """That of the `observation`, by binary search, or NONE."""
        width = len(self.numbers)
        low = 0
        high = len(self.listed_actions)
        while low < high:
            middle = (low + high) // 2
            k = 0
            while k < width and self.keys[middle * width + k] == self.observation[k]:
                k += 1
            if k == width:
                return self.listed_actions[middle]
            if self.keys[middle * width + k] < self.observation[k]:
                low = middle + 1
            else:
                high = middle
        return NONE

    def sizes(self) -> dict[str, int]:
        return {"dimension": len(self.settings["numbers"]), "unit": self.settings["n_actions"]}


class TableActorWithFallback(TableLookup, FunctionActor):
    def best_action(self) -> int:
        self.observe()
        action = self.listed_action()
        return self.function_action() if action == NONE else action


class NearestNeighbourActor(TableLookup):
    """In a state that is not listed, the logits are those of the nearest prototype."""

    scales = shared(float)  # by which the numbers are divided
    prototypes = shared(float)  # their scaled numbers, end to end
    prototype_logits = shared(np.float32)

    def best_action(self) -> int:
        self.observe()
        action = self.listed_action()
        return self.action_by_logits() if action == NONE else action

    def write_logits(self) -> None:
        width = len(self.numbers)
        for k in range(width):
            self.observation[k] /= self.scales[k]
        nearest = 0
        least = math.inf
        for prototype in range(len(self.prototypes) // width):
            distance = 0.0
            for k in range(width):
                difference = self.prototypes[prototype * width + k] - self.observation[k]
                distance += difference * difference
            if distance < least:
                nearest = prototype
                least = distance
        for action in range(self.n_actions):
            self.units[action] = self.prototype_logits[nearest * self.n_actions + action]
