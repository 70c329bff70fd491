"""What the compiler is told about a simulator."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ...core.layout import Layout


class SimulatorFunctions(NamedTuple):
    """A simulator's functions, wrapped to check what they return. The same code runs compiled and in Python.

    Attributes:
        reset: `(rng) -> state`.
        step: `(state, action, rng) -> (state, reward, terminated, the user's further items, duration, side, turn)`.
        locate: `(state) -> row`. If the states are not declared, it gives the observation in place of a row.
        last_row: `(state) -> row` for a terminal state, or -1 if it has none.
        is_legal: `(observation, action) -> bool`.
    """

    reset: Callable[..., Any]
    step: Callable[..., tuple[Any, ...]]
    locate: Callable[[Any], Any]
    last_row: Callable[[Any], int]
    is_legal: Callable[[Any, int], bool]


class SimulatorSpec(NamedTuple):
    """What is known of a simulator besides its functions."""

    layout: Layout | None  # None if the states are not declared, but indexed as they are reached
    n_actions: int
    max_steps: int | None
    is_game: bool

    @property
    def cache_key(self) -> tuple[object, ...]:
        return self.layout and self.layout.n_pairs, *self[1:]

    def legal_actions(self, row: int) -> list[int]:
        """The actions of a declared state."""
        assert self.layout is not None
        return self.layout.action[self.layout.indptr[row] : self.layout.indptr[row + 1]].tolist()
