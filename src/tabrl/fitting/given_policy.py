"""Any policy, in the form that chains follow. It is one to predict, or a baseline to imitate."""

import numpy as np

from ..core.layout import Labels
from ..core.network import Singles
from ..core.policies import Policy
from .mlp import ILLEGAL
from .simulation import Simulation, Wholes


class GivenPolicy:
    def __init__(self, policy: Policy, actions: Labels, simulation: Simulation, rng: np.random.Generator) -> None:
        self.policy = policy
        self.actions = actions
        self.simulation = simulation
        self.rng = rng

    def logits(self, memory: Wholes) -> Singles:
        """An action is drawn here, and only its choices are left open."""
        space = self.simulation.actions
        points = self.rng.random(len(memory))
        drawn = np.array([self._draw(row, point) for row, point in zip(memory, points, strict=True)])
        choices = space.parts[:-1] + drawn[:, None] // space.strides % np.diff(space.parts)
        logits = np.full((len(memory), space.parts[-1]), ILLEGAL)
        np.put_along_axis(logits, choices, 0, axis=1)
        return logits

    def _draw(self, row: Wholes, point: float) -> int:
        legal = self.simulation.legal_actions(row)
        shares = np.cumsum(self.policy.probabilities(self.simulation.label(row), self.actions, legal))
        return int(np.searchsorted(shares, point * shares[-1], side="right"))
