"""Negamax value iteration for a zero-sum game in which two players take turns. Values are for the player to move."""

from dataclasses import replace

import numpy as np

from ..core.codes import Floats
from .components import Components
from .table import TransitionTable

RTOL = 1e-8  # relative to the largest reward


class Game:
    """`turn_sign` is -1 for each outcome that passes the turn. `components` are those of the graph of all moves."""

    def __init__(self, table: TransitionTable, turn_sign: Floats, components: Components) -> None:
        self.layout = table.layout
        self.reward = table.mean_reward
        self.signed_transitions = replace(table, probability=table.probability * turn_sign).transitions
        self.components = components

    def q(self, v: Floats, gamma: float) -> Floats:
        return self.reward + gamma * (self.signed_transitions @ v)

    def values(
        self, gamma: float, probability: Floats | None = None, guess: Floats | None = None, rtol: float = RTOL
    ) -> tuple[Floats, bool]:
        """Return the values under best play, or when both sides follow `probability`, and whether they converged."""
        weights = gamma * self.signed_transitions
        policy = np.zeros(0) if probability is None else probability
        tolerance = rtol * np.abs(self.reward).max()
        max_sweeps = 1000 + 2**28 // (1 + weights.nnz)
        v = np.zeros(len(self.layout.states)) if guess is None else guess.copy()
        converged = self.components.solve(weights, self.layout.indptr, self.reward, policy, v, tolerance, max_sweeps)
        return v, converged
