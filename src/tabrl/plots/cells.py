"""Where each state is drawn: on its grid, by its two parts, as a hand of cards, or in one row."""

import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.bins import as_measurement
from ..core.errors import TabrlError
from ..core.grids import MOVE_NAMES
from ..core.layout import Labels, Layout
from ..core.records import as_columns

LONGEST_ROW = 60
MOST_CELLS = 4_000_000
DEALER_CARDS = range(1, 11)
CARD_ACTIONS = ["stick", "hit"]
HARD_HANDS = [(total, 0) for total in range(11, 22)]
SOFT_HANDS = [(total, 1) for total in range(12, 22)]
EASY21_STATES = list(itertools.product(range(1, 22), DEALER_CARDS))


class Side(NamedTuple):
    name: str
    labels: Sequence[Any]


class Cells(NamedTuple):
    state: NDArray[np.int64]  # (rows, columns): the position of each cell's state, or -1
    across: Side
    up: Side
    actions: Sequence[Any]  # as they are to be written
    moves: Sequence[Sequence[int]] | None = None  # of a grid: each action's (down, right)
    marks: Sequence[tuple[int, str]] = ()  # of a grid: see core/grids.py

    @property
    def is_grid(self) -> bool:
        return self.moves is not None

    @property
    def is_square(self) -> bool:
        """Whether cells are drawn as squares. Otherwise they stretch to fill the axes."""
        return self.is_grid or len(self.state) == 1

    def spread(self, by_state: NDArray[Any]) -> Any:
        """`(states, ...)` as a masked `(rows, columns, ...)`. What is not finite, or is marked, is masked."""
        padded = np.concatenate([by_state, np.full((1, *by_state.shape[1:]), np.nan)])
        padded[[cell for cell, _ in self.marks]] = np.nan
        return np.ma.masked_invalid(padded[self.state])

    def places(self, states: NDArray[np.int64]) -> NDArray[np.float64]:
        """The (x, y) of each of these states' cells, or NaN for one that has none."""
        row, column = np.nonzero(self.state >= 0)
        place = np.full((max(self.state.max(), states.max(initial=0)) + 2, 2), np.nan)
        place[self.state[row, column]] = np.column_stack([column, row])
        return place[states]


def cells_of(layout: Layout, grid: Any = None, marks: Any = (), names: list[str] | None = None) -> Cells:
    """`names` are those of a state's parts."""
    states = layout.states
    actions = layout.actions.listed()
    if grid is not None:
        rows, columns, moves = grid
        words = [MOVE_NAMES.get(tuple(move), action) for move, action in zip(moves, actions, strict=False)]
        state = np.arange(rows * columns).reshape(rows, columns)
        return Cells(state, Side("column", range(columns)), Side("row", range(rows)), words, moves, marks)
    if is_blackjack(layout):
        return blackjack_cells(states, HARD_HANDS + SOFT_HANDS)
    if actions == [0, 1] and states == Labels(EASY21_STATES):
        state = np.arange(len(states)).reshape(-1, len(DEALER_CARDS))
        return Cells(state, Side("dealer's card", DEALER_CARDS), Side("player's total", range(1, 22)), CARD_ACTIONS)
    parts = as_columns(list(states), names)
    if len(parts) not in (1, 2) or (len(parts) == 1 and len(states) > LONGEST_ROW):
        raise TabrlError(
            f"A map shows the cells of a grid, states of two parts, or a row of up to {LONGEST_ROW} states, and these "
            f"are {len(states):,} states of {len(parts)} part{'s' * (len(parts) != 1)}. Give an MDP grid=(rows, "
            "columns, moves), draw the policy over two parts with policy_map, or read the values with to_frame()."
        )
    columns = [("", [""] * len(states))] * (len(parts) == 1) + list(parts.items())
    up, across = (Side(name, sorted(set(labels), key=numbers_first)) for name, labels in columns)
    if len(up.labels) * len(across.labels) > MOST_CELLS:
        raise TabrlError(f"These states have too many different values for a map of {MOST_CELLS:,} cells. Bin them.")
    state = np.full((len(up.labels), len(across.labels)), -1)
    state[_positions(columns[0][1], up), _positions(columns[1][1], across)] = np.arange(len(states))
    return Cells(state, across, up, actions)


def is_blackjack(layout: Layout) -> bool:
    """By its states, so that a log of it, a saved result and Gymnasium's environment are all recognised."""
    hands = set(itertools.product(range(32), range(11), (0, 1)))
    has_hands = all(state in hands for state in layout.states) and layout.states.find((20, 10, 0)) >= 0
    return has_hands and layout.actions == Labels([0, 1])


def blackjack_cells(states: Labels, hands: list[tuple[int, int]]) -> Cells:
    """A row for each hand: a total, and whether it has a usable ace."""
    state = np.array([[states.find((total, card, soft)) for card in DEALER_CARDS] for total, soft in hands])
    if len({soft for _, soft in hands}) == 1:
        up = Side("player's total", [total for total, _ in hands])
    else:
        up = Side("player's hand", [f"{'soft' if soft else 'hard'} {total}" for total, soft in hands])
    return Cells(state, Side("dealer's card", ["A", *DEALER_CARDS[1:]]), up, CARD_ACTIONS)


def _positions(labels: Iterable[Hashable], side: Side) -> list[int]:
    position = {label: index for index, label in enumerate(side.labels)}
    return [position[label] for label in labels]


def numbers_first(label: Hashable) -> tuple[bool, float, str]:
    """A sort key that puts numbers and bins first, by value, and then other labels, by their text."""
    with suppress(TypeError, ValueError):
        if not math.isnan(number := as_measurement(label)):
            return False, number, str(label)
    return True, 0.0, str(label)
