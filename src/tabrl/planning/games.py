"""Two players, zero-sum: the same counts, with a discount that is negative where the turn passes."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..exact.chain import Chain, PolicyValues
from ..exact.negamax import Game
from .answer import Answer

HASTE = 1 - 1e-4  # a slight discount on the choice, so that a player who can win does so, and never waits for ever


class GameAnswer(Answer):
    """Its `chain` says where play goes, whoever moves. Its values are for the player to move."""

    @cached_property
    def _game(self) -> Game:
        table, turn = self.model.table, self.model.turn
        assert turn is not None
        return Game(table, replace(table, probability=table.probability * turn))

    def _choice(self) -> NDArray[np.int64]:
        discount = min(self.discount, HASTE)
        return self.model.layout.best_pair(self._game.q(self._game.values(discount)[0], discount))

    def _values(self, chain: Chain) -> PolicyValues:
        v, settled = self._game.values(self.discount, self.probability)
        self.infinite = 0.0 if settled or self.discount < 1 else np.nan
        return PolicyValues(v, None)

    @cached_property
    def q(self) -> Floats:
        return self._game.q(self.values.v, self.discount)

    def size(self, weights: Floats) -> float:
        """A fair game is worth 0, so go by what is at stake."""
        return float(np.abs(self.values.v).max())

    def discounted_chain(self) -> Chain | None:
        return None
