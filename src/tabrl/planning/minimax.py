"""The solution of a two-player zero-sum game, whose counts have a negative discount where the turn passes."""

from functools import cached_property
from typing import override

import numpy as np

from ..core.codes import Floats
from ..exact.chain import Chain, PolicyValues
from ..exact.components import Components
from ..exact.negamax import RTOL, Game
from ..exact.table import TransitionTable
from .counts import Ints
from .solution import ModelSolution

TIE_BREAK_DISCOUNT = 1 - 1e-4  # makes a player who can win prefer to do so sooner, rather than wait for ever
CHALLENGE_RTOL = 1e-6  # the regret needs few digits


class MinimaxSolution(ModelSolution):
    """Values are for the player to move. `chain` gives the transitions between positions, whoever moves."""

    _guess: Floats | None = None  # of the values

    @cached_property
    def _components(self) -> Components:
        return Components(self.model.table.state_graph)

    @cached_property
    def _game(self) -> Game:
        return self._game_of(self.model.table)

    def _game_of(self, table: TransitionTable) -> Game:
        assert self.model.turn_sign is not None
        return Game(table, self.model.turn_sign, self._components)

    def _best_play(self, game: Game, rtol: float = RTOL) -> tuple[Floats, Floats]:
        """Return V and Q."""
        discount = min(self.discount, TIE_BREAK_DISCOUNT)
        v, _ = game.values(discount, guess=self._guess, rtol=rtol)
        return v, game.q(v, discount)

    @override
    def _choose_policy(self) -> Ints:
        self._guess, q = self._best_play(self._game)
        return self.model.layout.best_pair(q)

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
    def challenge(self, table: TransitionTable) -> tuple[float, Ints]:
        """The regret is what a player's moves lose against the best ones, over the positions that play reaches."""
        layout = self.model.layout
        v, q = self._best_play(self._game_of(table), CHALLENGE_RTOL)
        return float(self.own_usage.visits @ (v[layout.state] - q)) / 2, layout.best_pair(q)

    @override
    def value_scale(self) -> float:
        """A fair game is worth 0 at the start, so the scale is the largest value of any position."""
        return float(np.abs(self.values.v).max())

    @override
    def step_chain(self) -> Chain | None:
        return None
