"""Values and policies laid out in space: a grid's map, and blackjack's strategy card."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import TabrlError
from .canvas import axes
from .drawn import Valued

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ARROWS = 2500
DEALER = range(1, 11)
HANDS = [(total, 0) for total in range(11, 22)] + [(total, 1) for total in range(12, 22)]


def value_map(values: Valued, ax: "Axes | None" = None, **style: Any) -> "Axes":
    """A result's or a solution's V on its grid, with arrows for its policy's likeliest actions.

    Cells in which nothing was learned are grey: walls, goals and the unvisited. Several runs are averaged.
    `style` goes to `imshow`, as in `cmap="magma"`.
    """
    if values.grid is None:
        raise TabrlError("These states are not the cells of a grid. Give the MDP grid=(rows, columns, moves).")
    rows, columns, moves = values.grid
    ax, n_cells = axes(ax), rows * columns
    v = values.v.reshape(-1, n_cells).mean(axis=0)
    blank = _unlearned(values, n_cells) | ~np.isfinite(v)
    image = ax.imshow(np.ma.array(v, mask=blank).reshape(rows, columns), **style)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.03, 1)), label="value")
    ax.set(xticks=[], yticks=[], facecolor="lightgray")
    if n_cells <= MOST_ARROWS:
        shares = values.probabilities.reshape(-1, n_cells, len(moves)).mean(axis=0)
        likeliest = np.isclose(shares, shares.max(axis=1, keepdims=True)) & ~blank[:, None]
        cell, action = np.nonzero(likeliest)
        alone = likeliest.sum(axis=1)[cell] == 1  # one arrow is centred, and several fan out from the middle
        down, right = np.array(moves)[action].T * np.where(alone, 0.6, 0.4)
        x, y = cell % columns - alone * right / 2, cell // columns - alone * down / 2
        look = {"color": "white", "edgecolor": "black", "linewidth": 0.4, "width": 0.08, "headwidth": 3.5}
        ax.quiver(x, y, right, down, angles="xy", units="xy", scale=1, headlength=3, headaxislength=2.7, **look)  # type: ignore[arg-type]
    return ax


def _unlearned(values: Any, n_cells: int) -> Any:
    if hasattr(values, "visits"):
        return ~values.visits.reshape(len(values), n_cells, -1).any(axis=(0, 2))
    return ~values.q.any(axis=1)


def strategy_card(values: Valued, ax: "Axes | None" = None, **style: Any) -> "Axes":
    """Blackjack's policy: hit or stick, for each hand and dealer's card. Of several runs, the commoner choice."""
    rows = np.array([[values.layout.states.find((total, card, soft)) for card in DEALER] for total, soft in HANDS])
    if (rows < 0).any() or values.actions != [0, 1]:
        raise TabrlError(
            "A strategy card needs blackjack: states of (total, dealer's card, usable ace), and 2 actions."
        )
    ax = axes(ax)
    hits = values.probabilities[..., rows, 1].reshape(-1, *rows.shape).mean(axis=0)
    usual: dict[str, Any] = {"cmap": "coolwarm", "vmin": -0.5, "vmax": 1.5, "aspect": "auto", "origin": "lower"}
    ax.imshow(hits, **usual | style)
    for (row, column), share in np.ndenumerate(hits):
        ax.text(column, row, "H" if share > 0.5 else "S", ha="center", va="center", fontsize="small")
    ax.axhline(HANDS.index((12, 1)) - 0.5, color="white", linewidth=3)
    ax.set_xticks(range(len(DEALER)), ["A", *map(str, DEALER[1:])])
    ax.set_yticks(range(len(HANDS)), [f"{'soft' if soft else 'hard'} {total}" for total, soft in HANDS], size="small")
    ax.set(xlabel="dealer's card", title="H: hit, S: stick")
    return ax
