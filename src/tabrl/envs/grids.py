"""Tasks on a grid. A state is `row * columns + column`, from the top left. Examples are those of Sutton and Barto."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from ..core import checks
from ..core.errors import TabrlError
from ..core.grids import WALL
from ..sources.mdp import MDP
from .outcome import Outcome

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

    States are numbered row by row, and actions 0 to 3 are up, right, down and left. Wherever one is asked for,
    `(row, column)` and "up" will do too.

    Args:
        text: the rows, as lines or a list.
        step_reward: what a step pays.
        rewards: what it pays instead on entering a cell with some letter. Any other letter here ends the episode too.
        slip: the chance that a move veers to one side or the other, from 0 to 1.
        wind: for each column, by how many cells it pushes up.
        kings: whether the diagonals follow, as four more actions.
        max_steps: cuts each episode after this many steps.
        name: for summaries.

    Returns:
        The task, as an `MDP`.

    Raises:
        TabrlError: if the map is malformed, as when it has no "S", or an argument is out of range.

    Example:
        tabrl.train(tabrl.envs.gridworld(["S.H", "..G"], rewards={"H": -10}, slip=0.1))
    """
    rows = text.splitlines() if isinstance(text, str) else text
    lines = [line for row in rows if (line := "".join("".join(row).split()))]
    rewards = dict(rewards or {})
    slip = checks.number("slip", slip, 0, 1)
    terminal_marks = {"G", "H", *rewards} - set("S#.F")
    _check_map(lines, terminal_marks)
    cells = {(row, column): cell for row, line in enumerate(lines) for column, cell in enumerate(line)}
    width = len(lines[0])
    moves = MOVES + DIAGONALS * kings
    if wind is not None and len(wind) != width:
        raise TabrlError(f"wind must have one number for each of the {width} columns, not {len(wind)}.")

    def outcome(probability: float, row: int, column: int, down: int, right: int) -> Outcome[int]:
        lift = 0 if wind is None else wind[column]
        next_row = min(max(row + down - lift, 0), len(lines) - 1)
        next_column = min(max(column + right, 0), width - 1)
        to = (row, column) if cells[next_row, next_column] == "#" else (next_row, next_column)
        return probability, to[0] * width + to[1], rewards.get(cells[to], step_reward), cells[to] in terminal_marks

    def outcomes(row: int, column: int, down: int, right: int) -> list[Outcome[int]]:
        if cells[row, column] in terminal_marks or cells[row, column] == "#":
            return [(1, row * width + column, 0, True)]
        slips = [(1 - slip, (down, right)), (slip / 2, (right, -down)), (slip / 2, (-right, down))]
        return [outcome(probability, row, column, *move) for probability, move in slips if probability]

    starts = [row * width + column for (row, column), cell in cells.items() if cell == "S"]
    transitions = [[outcomes(*cell, *move) for move in moves] for cell in cells]
    mdp = MDP(
        transitions, dict.fromkeys(starts, 1 / len(starts)), max_steps, name=name, grid=(len(lines), width, moves)
    )
    endings = [(cell, mark) for cell, mark in enumerate("".join(lines)) if mark in {*terminal_marks, WALL}]
    return MDP.of_task(replace(mdp.task(), endings=endings))


def _check_map(lines: list[str], terminal_marks: set[str]) -> None:
    for number, line in enumerate(lines, 1):
        if len(line) != len(lines[0]):
            raise TabrlError(f"Row {number} of the map has {len(line)} cells, and row 1 has {len(lines[0])}.")
        if unknown := set(line) - terminal_marks - set("S#.F"):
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

    Returns:
        The task, as an `MDP`.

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

    Returns:
        The task, as an `MDP`.

    Example:
        tabrl.train(tabrl.envs.dyna_maze())
    """
    return _maze("dyna_maze", [".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", "........."])


def _maze_with_wall(name: str, wall: str) -> MDP:
    return _maze(name, ["........G", "." * 9, "." * 9, wall, "." * 9, "...S....."])


@lru_cache(maxsize=4)
def blocking_maze(changed: bool = False) -> MDP:
    """The gap in a wall moves from the right to the left. Resume a result on the `changed` maze (example 8.2).

    Args:
        changed: whether the gap has moved.

    Returns:
        The task, as an `MDP`.

    Example:
        tabrl.train(tabrl.envs.blocking_maze())
    """
    return _maze_with_wall("blocking_maze", ".########" if changed else "########.")


@lru_cache(maxsize=4)
def shortcut_maze(changed: bool = False) -> MDP:
    """A second, nearer gap opens in a wall. Resume a result on the `changed` maze (example 8.3).

    Args:
        changed: whether the second gap has opened.

    Returns:
        The task, as an `MDP`.

    Example:
        tabrl.train(tabrl.envs.shortcut_maze())
    """
    return _maze_with_wall("shortcut_maze", ".#######." if changed else ".########")
