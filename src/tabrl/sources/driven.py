"""Worlds that live in Python and call the learner once a step: a Gymnasium environment, or a user's own loop."""

import numpy as np

from ..core.codes import NONE
from ..jit.parts import shared, variable
from ..rules.interfaces import World


class DrivenWorld(World):
    in_python = True
    unknown_rewards = True


class SteppedWorld(DrivenWorld):
    """An environment that tabrl steps from Python."""

    action = shared(np.int32)  # of each pair
    chosen = variable(NONE, position="pair")  # the pair that has been offered, and not yet taken
    landed = variable(0, cache=True)
    reseeded = variable(0, cache=True)  # whether each episode has a seed of its own

    def reseed(self) -> None:
        self.reseeded = 1

    def final_state(self) -> int:
        return self.landed
