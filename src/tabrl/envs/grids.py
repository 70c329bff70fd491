"""Tasks on a grid. A state is `row * columns + column`, from the top left. Examples are those of Sutton and Barto."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from ..core import checks
from ..core.errors import TabrlError
from ..sources.mdp import MDP

MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1)]  # up, right, down, left
DIAGONALS = [(-1, 1), (1, 1), (1, -1), (-1, -1)]


def gridworld(
    text: str | Sequence[str],
    *,
    step_reward: float = -1,
    rewards: Mapping[str, float] | None = None,
    slip: float = 0,
    wind: Sequence[int] | None = None,
    kings: bool = False,
    max_steps: int | None = None,
    name: str = "gridworld",
) -> MDP:
    """A task drawn as text: "S" starts, "#" is a wall, "." or "F" is floor, and "G" or "H" ends the episode.

    Actions are up, right, down and left.

    Args:
        text: the rows, as lines or a list.
        step_reward: what a step pays.
        rewards: what it pays instead on entering a cell with some letter. Any other letter here ends the episode too.
        slip: the chance that a move veers to one side or the other, from 0 to 1.
        wind: for each column, by how many cells it pushes up.
        kings: whether the diagonals follow, as four more actions.
        max_steps: cuts each episode after this many steps.
        name: for summaries.

    Example:
        tabrl.train(tabrl.envs.gridworld(["S.H", "..G"], rewards={"H": -10}, slip=0.1))
    """
    rows = text.splitlines() if isinstance(text, str) else text
    lines = [line for row in rows if (line := "".join("".join(row).split()))]
    rewards, slip = dict(rewards or {}), checks.number("slip", slip, 0, 1)
    endings = {"G", "H", *rewards} - set("S#.F")
    _check_map(lines, endings)
    cells = {(row, column): cell for row, line in enumerate(lines) for column, cell in enumerate(line)}
    width, moves = len(lines[0]), MOVES + DIAGONALS * kings
    if wind is not None and len(wind) != width:
        raise TabrlError(f"wind must have one number for each of the {width} columns, not {len(wind)}.")

    def outcome(chance: float, row: int, column: int, down: int, right: int) -> tuple[float, int, float, bool]:
        lift = 0 if wind is None else wind[column]
        to = min(max(row + down - lift, 0), len(lines) - 1), min(max(column + right, 0), width - 1)
        to = (row, column) if cells[to] == "#" else to
        return chance, to[0] * width + to[1], rewards.get(cells[to], step_reward), cells[to] in endings

    def outcomes(row: int, column: int, down: int, right: int) -> list[Any]:
        if cells[row, column] in endings or cells[row, column] == "#":
            return [(1, row * width + column, 0, True)]
        ways = (1 - slip, down, right), (slip / 2, right, -down), (slip / 2, -right, down)
        return [outcome(chance, row, column, *way) for chance, *way in ways if chance]

    starts = [row * width + column for (row, column), cell in cells.items() if cell == "S"]
    transitions = [[outcomes(*place, *move) for move in moves] for place in cells]
    task = MDP(
        transitions, dict.fromkeys(starts, 1 / len(starts)), max_steps, name=name, grid=(len(lines), width, moves)
    )
    task.task().endings = [(cell, mark) for cell, mark in enumerate("".join(lines)) if mark in endings]
    return task


def _check_map(lines: list[str], endings: set[str]) -> None:
    for number, line in enumerate(lines, 1):
        if len(line) != len(lines[0]):
            raise TabrlError(f"Row {number} of the map has {len(line)} cells, and row 1 has {len(lines[0])}.")
        if unknown := set(line) - endings - set("S#.F"):
            raise TabrlError(
                f"Row {number} of the map has {min(unknown)!r}. Use S, G, H, # and ., or add it to rewards."
            )
    if not any("S" in line for line in lines):
        raise TabrlError("The map has no S to start from.")


@lru_cache(maxsize=4)
def windy_gridworld(kings: bool = False) -> MDP:
    """Cross a grid against an upward wind, at -1 a step (example 6.5).

    Args:
        kings: whether there are diagonal moves too.

    Example:
        tabrl.train(tabrl.envs.windy_gridworld(kings=True))
    """
    rows = ["." * 10] * 3 + ["S......G.."] + ["." * 10] * 3
    return gridworld(rows, wind=[0, 0, 0, 1, 1, 1, 2, 2, 1, 0], kings=kings, name="windy_gridworld")


def _maze(name: str, rows: list[str]) -> MDP:
    return gridworld(rows, step_reward=0, rewards={"G": 1}, name=name)


@lru_cache(maxsize=1)
def dyna_maze() -> MDP:
    """A maze that pays 1 at the goal. The book uses γ = 0.95 (example 8.1).

    Example:
        tabrl.train(tabrl.envs.dyna_maze())
    """
    return _maze("dyna_maze", [".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", "........."])


def _walled(name: str, wall: str) -> MDP:
    return _maze(name, ["........G", "." * 9, "." * 9, wall, "." * 9, "...S....."])


@lru_cache(maxsize=4)
def blocking_maze(changed: bool = False) -> MDP:
    """The gap in a wall moves from the right to the left. Resume a result on the `changed` maze (example 8.2).

    Args:
        changed: whether the gap has moved.

    Example:
        tabrl.train(tabrl.envs.blocking_maze())
    """
    return _walled("blocking_maze", ".########" if changed else "########.")


@lru_cache(maxsize=4)
def shortcut_maze(changed: bool = False) -> MDP:
    """A second, nearer gap opens in a wall. Resume a result on the `changed` maze (example 8.3).

    Args:
        changed: whether the second gap has opened.

    Example:
        tabrl.train(tabrl.envs.shortcut_maze())
    """
    return _walled("shortcut_maze", ".#######." if changed else ".########")
