"""Values and policies laid out in space: a grid's map, and blackjack's strategy card."""

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import TabrlError
from ..core.records import as_columns
from .canvas import axes, literal
from .drawn import Valued

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ARROWS, MOST_NUMBERS = 2500, 450
ENDINGS = {"G": "darkgreen", "H": "firebrick"}
DEALER = range(1, 11)
HANDS = [(total, 0) for total in range(11, 22)] + [(total, 1) for total in range(12, 22)]


def value_map(values: Valued, ax: Axes | None = None, **style: Any) -> Axes:
    """V in colour and in numbers, with the policy. Several runs are averaged.

    A grid has arrows for the likeliest actions, G on its goals and H on its holes. Cells in which nothing was learned
    are grey. Numbers are shown for up to 450 cells.

    Args:
        values: a result or a solution whose states are the cells of a grid, or have two parts.
        ax: where to draw. By default, a new pyplot figure.
        **style: for Matplotlib's `imshow`, as in `cmap="magma"`.

    Example:
        tabrl.plots.value_map(tabrl.solve("FrozenLake-v1"))
    """
    n_states = len(values.layout.states)
    cell, shape, names = _on_a_grid(values) if values.grid is not None else _by_two_parts(values)
    ax, v = axes(ax), values.v.reshape(-1, n_states).mean(axis=0)
    shown = ~_unlearned(values, n_states) & np.isfinite(v)
    shown[[state for state, _ in values.endings]] = False
    picture = np.ma.masked_all(shape)
    picture[tuple(cell[:, shown])] = v[shown]
    usual: dict[str, Any] = {} if names is None else {"origin": "lower", "aspect": "auto"}
    image = ax.imshow(picture, **usual | style)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.03, 1)), label="value")
    ax.set(xticks=[], yticks=[], facecolor="lightgray")
    shares = values.probabilities.reshape(-1, n_states, len(values.actions)).mean(axis=0)
    numbered, size = picture.size <= MOST_NUMBERS, float(np.clip(90 / max(shape), 4.5, 10))
    if names is not None:
        _label_axes(ax, names)
    elif picture.size <= MOST_ARROWS:
        _arrows(
            ax, cell, np.isclose(shares, shares.max(axis=1, keepdims=True)) & shown[:, None], values.grid[2], numbered
        )
        for state, mark in values.endings:
            ax.text(
                cell[1, state],
                cell[0, state],
                mark,
                ha="center",
                va="center",
                weight="bold",
                color=ENDINGS[mark],
                size=1.4 * size,
            )
    for state in np.flatnonzero(shown & numbered):
        (row, column), text = cell[:, state], f"{v[state]:.3g}" if abs(v[state]) < 1000 else f"{v[state]:.0f}"
        text = f"{v[state]:.2f}" if abs(v[shown]).max() <= 1 else text
        colour = "white" if np.dot(image.to_rgba(v[state])[:3], (0.3, 0.59, 0.11)) < 0.5 else "black"
        if names is None:
            row += 0.3
        elif len(values.actions) > 1:
            text += "\n" + literal(values.actions[shares[state].argmax()])
        ax.text(column, row, text, ha="center", va="center", color=colour, size=size)
    return ax


def _on_a_grid(values: Valued) -> tuple[Any, tuple[int, int], None]:
    """Each state's row and column, their numbers, and no labels."""
    rows, columns, _ = values.grid
    return np.array(np.divmod(np.arange(rows * columns), columns)), (rows, columns), None


def _by_two_parts(values: Valued) -> tuple[Any, tuple[int, int], dict[str, list[Any]]]:
    """The first part goes up, and the second across."""
    parts = as_columns(list(values.layout.states), values.part_names())
    if len(parts) != 2:
        raise TabrlError(
            "A map needs states of two parts, or the cells of a grid. Give an MDP grid=(rows, columns, moves), or for "
            "continuous states use value_surface."
        )
    names = {name: sorted(set(column), key=_numbers_first) for name, column in parts.items()}
    cell = np.array([list(map({x: at for at, x in enumerate(names[name])}.get, parts[name])) for name in parts])
    return cell, (cell[0].max() + 1, cell[1].max() + 1), names


def _numbers_first(label: Any) -> tuple[bool, Any]:
    return (False, label) if isinstance(label, numbers.Real) else (True, str(label))


def _label_axes(ax: Axes, names: dict[str, list[Any]]) -> None:
    for axis, (name, ticks) in zip((ax.yaxis, ax.xaxis), names.items(), strict=True):
        every = 1 + len(ticks) // 16
        axis.set_ticks(range(0, len(ticks), every), list(map(literal, ticks[::every])))
        axis.set_label_text(literal(name))


def _arrows(ax: Axes, cell: Any, likeliest: Any, moves: Any, above_a_number: bool) -> None:
    state, action = np.nonzero(likeliest)
    alone = likeliest.sum(axis=1)[state] == 1  # one arrow is centred, and several fan out from the middle
    down, right = np.array(moves)[action].T * np.where(alone, 0.6, 0.4) * (0.7 if above_a_number else 1)
    x, y = cell[1, state] - alone * right / 2, cell[0, state] - alone * down / 2 - 0.16 * above_a_number
    look: Any = {"color": "white", "edgecolor": "black", "linewidth": 0.4, "width": 0.06, "headwidth": 3.5}
    ax.quiver(x, y, right, down, angles="xy", units="xy", scale=1, headlength=3, headaxislength=2.7, **look)


def _unlearned(values: Any, n_cells: int) -> Any:
    if hasattr(values, "visits"):
        return ~values.visits.reshape(len(values), n_cells, -1).any(axis=(0, 2))
    return ~values.layout.reduce(np.logical_or, values.pair_values != 0)


def strategy_card(values: Valued, ax: Axes | None = None, **style: Any) -> Axes:
    """Blackjack's policy: hit or stick, for each hand and dealer's card. Of several runs, the commoner choice.

    Args:
        values: a result or a solution for blackjack.
        ax: where to draw. By default, a new pyplot figure.
        **style: for Matplotlib's `imshow`.

    Example:
        tabrl.plots.strategy_card(tabrl.solve("blackjack", gamma=1))
    """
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
