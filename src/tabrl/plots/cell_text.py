"""Text that fits its cell in a figure of any size. This module imports Matplotlib, so import it where it is used."""

from typing import Any

import numpy as np
from matplotlib.text import Text

CHARACTER_WIDTH = 0.62  # of a digit, as a share of the font size
SMALLEST = 6  # points


class CellText(Text):
    """It shrinks until `length` characters fit a box of `room` data units. If they would be illegible, it is left out.

    The texts of one picture are given the same `length`, so that they have the same size.
    """

    def __init__(self, x: float, y: float, text: str, room: tuple[float, float], length: int, **style: Any) -> None:
        super().__init__(x, y, text, ha="center", va="center_baseline", **style)
        self.room = room
        self.length = length
        self.largest = float(self.get_fontsize())
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        corners = self.get_transform().transform([(0, 0), self.room])
        width, height = np.abs(corners[1] - corners[0]) / renderer.points_to_pixels(1)
        n_lines = self.get_text().count("\n") + 1
        size = min(self.largest, width / (CHARACTER_WIDTH * self.length), height / (1.2 * n_lines - 0.2))
        self.get_fontproperties().set_size(max(size, 1))  # `set_fontsize` would ask for another drawing
        if size >= SMALLEST:
            super().draw(renderer)
