"""Negamax value iteration for a zero-sum game in which two players take turns. Values are for the player to move."""

import numpy as np
from scipy import sparse

from ..core.codes import Floats
from .components import Components
from .table import TransitionTable

RTOL = 1e-8  # relative to the largest reward


class Game:
    """`turn_sign` is -1 for each outcome that passes the turn. `components` are those of the graph of all moves."""

    def __init__(self, table: TransitionTable, turn_sign: Floats, components: Components) -> None:
        self.layout = table.layout
        self.reward = table.mean_reward
        weight = table.probability * turn_sign
        if table.survival is not None:
            weight *= table.survival
        weight[table.terminated] = 0
        shape = self.layout.n_pairs, len(self.layout.states)
        indptr = table.indptr.astype(np.int32) if len(weight) < 2**31 else table.indptr  # or SciPy widens the rest
        self.signed_transitions = sparse.csr_array((weight, table.next_state, indptr), shape)
        self.components = components

    def q(self, v: Floats, gamma: float) -> Floats:
        return self.reward + gamma * (self.signed_transitions @ v)

    def values(
        self, gamma: float, probability: Floats | None = None, guess: Floats | None = None, rtol: float = RTOL
    ) -> tuple[Floats, bool]:
        """Return the values under best play, or when both sides follow `probability`, and whether they converged."""
        weights = self.signed_transitions
        policy = np.zeros(0) if probability is None else probability
        tolerance = rtol * np.abs(self.reward).max()
        max_sweeps = 1000 + 2**28 // (1 + weights.nnz)
        v = np.zeros(len(self.layout.states)) if guess is None else guess.copy()
        problem = weights, gamma, self.layout.indptr, self.reward, policy
        return v, self.components.solve(*problem, v, tolerance, max_sweeps)
