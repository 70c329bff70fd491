"""Tasks on a grid, which `(rows, columns, moves)` describes: the names of cells and moves, and the marks on cells.

A task's `endings` list the cells in which no one acts, as `(cell, mark)`. A mark is `WALL`, `CLIFF`, or the letter of
a terminal state: "G" for a goal, "H" for a hole, or a user's own.
"""

import numbers
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from .layout import Labels, Layout, plain

WALL = "#"
CLIFF = "cliff"
MOVE_NAMES = {
    (-1, 0): "up",
    (0, 1): "right",
    (1, 0): "down",
    (0, -1): "left",
    (-1, 1): "up-right",
    (1, 1): "down-right",
    (1, -1): "down-left",
    (-1, -1): "up-left",
    (0, 0): "stay",
}


class CellLabels(Labels):
    """A grid's states. Each is also found by its `(row, column)`, from the top left."""

    def __init__(self, names: Sequence[Hashable], rows: int, columns: int) -> None:
        super().__init__(names)
        self.rows = rows
        self.columns = columns

    def find(self, label: object) -> int:
        if (position := super().find(label)) >= 0:
            return position
        match plain(label):
            case (numbers.Integral() as row, numbers.Integral() as column):
                if int(row) in range(self.rows) and int(column) in range(self.columns):
                    return int(row) * self.columns + int(column)
        return -1


class MoveLabels(Labels):
    """A grid's actions. Each is also found by the name of its move, such as "up"."""

    def __init__(self, names: Sequence[Hashable], moves: Sequence[Sequence[int]]) -> None:
        super().__init__(names)
        self.move_names = [MOVE_NAMES.get((down, right)) for down, right in moves]

    def find(self, label: object) -> int:
        position = super().find(label)
        is_name = position < 0 and isinstance(label, str) and label in self.move_names
        return self.move_names.index(str(label)) if is_name else position


def with_grid_names(layout: Layout, grid: Any) -> Layout:
    """The same layout, in which cells and moves can also be found by name. `grid` may be None."""
    if grid is None:
        return layout
    rows, columns, moves = grid
    if len(layout.states) < rows * columns or len(layout.actions) > len(moves):
        return layout
    states = CellLabels(layout.states.names, rows, columns)
    return replace(layout, states=states, actions=MoveLabels(layout.actions.names, moves[: len(layout.actions)]))
