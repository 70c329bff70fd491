"""The solution of a two-player zero-sum game, whose counts have a negative discount where the turn passes."""

from dataclasses import replace
from functools import cached_property
from typing import override

import numpy as np

from ..core.codes import Floats
from ..exact.chain import Chain, PolicyValues
from ..exact.negamax import Game
from ..exact.table import TransitionTable
from .counts import Ints
from .solution import ModelSolution

TIE_BREAK_DISCOUNT = 1 - 1e-4  # makes a player who can win prefer to do so sooner, rather than wait for ever


class MinimaxSolution(ModelSolution):
    """Values are for the player to move. `chain` gives the transitions between positions, whoever moves."""

    @cached_property
    def _game(self) -> Game:
        return self._game_of(self.model.table)

    def _game_of(self, table: TransitionTable) -> Game:
        assert self.model.turn_sign is not None
        return Game(table, replace(table, probability=table.probability * self.model.turn_sign))

    @override
    def _choose_policy(self) -> Ints:
        discount = min(self.discount, TIE_BREAK_DISCOUNT)
        v, _ = self._game.values(discount)
        return self.model.layout.best_pair(self._game.q(v, discount))

    @override
    def _evaluate(self) -> PolicyValues:
        v, converged = self._game.values(self.discount, self.probability)
        self.infinite_value = 0.0 if converged or self.discount < 1 else np.nan
        return PolicyValues(v, None)

    @cached_property
    @override
    def q(self) -> Floats:
        return self._game.q(self.values.v, self.discount)

    @override
    def _open_barely_visited_classes(self) -> None:
        """A game that goes round for ever is a draw."""

    @override
    def challenge(self, table: TransitionTable) -> tuple[float, Floats]:
        """The regret is what each player's moves lose against the best ones, over the positions that play reaches."""
        layout = self.model.layout
        game = self._game_of(table)
        discount = min(self.discount, TIE_BREAK_DISCOUNT)
        v, _ = game.values(discount)
        q = game.q(v, discount)
        regret = float(self.own_usage @ (v[layout.state] - q)) / 2
        probability = layout.soft(layout.best_pair(q), 0)
        return regret, self.usage(Chain.of(table, probability), probability)

    @override
    def value_scale(self) -> float:
        """A fair game is worth 0 at the start, so the scale is the largest value of any position."""
        return float(np.abs(self.values.v).max())

    @override
    def step_chain(self) -> Chain | None:
        return None
