"""What the compiler is told about a simulator."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core.layout import Layout

_ATTEMPTS = 30  # to draw a legal action of a `Product`


class SimulatorFunctions(NamedTuple):
    """A simulator's functions, wrapped to check what they return. The same code runs compiled and in Python.

    Attributes:
        reset: `(rng) -> state`.
        step: `(state, action, rng) -> (state, reward, terminated, rest, duration, side, turn, metrics)`, where `rest`
            has the user's further items but for the metrics.
        locate: `(state) -> row`. If the states are not declared, it gives the observation in place of a row.
        last_row: `(state) -> row` for a terminal state, or -1 if it has none.
        is_legal: `(observation, action) -> bool`. The action `n_actions + c` asks about choice c alone, as in `abi`.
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
    part_sizes: tuple[int, ...] = ()  # if its actions are a `Product`

    @property
    def cache_key(self) -> tuple[object, ...]:
        return self.layout and self.layout.n_pairs, *self[1:]

    def legal_actions(self, row: int) -> list[int]:
        """The actions of a declared state."""
        assert self.layout is not None
        return self.layout.action[self.layout.indptr[row] : self.layout.indptr[row + 1]].tolist()

    def some_legal_actions(self, is_legal: Callable[[int], bool], rng: np.random.Generator) -> list[int]:
        """Those of a state that is not declared. A `Product` is never listed, so it gives one at random, or none."""
        if not self.part_sizes:
            return list(filter(is_legal, range(self.n_actions)))
        for _ in range(_ATTEMPTS):
            action = 0
            first = self.n_actions
            for size in self.part_sizes:
                start = int(rng.integers(size))
                digits = (at % size for at in range(start, start + size))
                digit = next((digit for digit in digits if is_legal(first + digit)), None)
                if digit is None:
                    return []
                action = action * size + digit
                first += size
            if is_legal(action):
                return [action]
        return []
