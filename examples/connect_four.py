"""Connect Four by self-play, with TD(0) on afterstates and an n-tuple network.

A board is a list of 42 cells, column by column from the bottom. A cell is 0 if it is empty, 1 or 2 if it holds a disc
of the first or the second player, and 3 if it is the next to be filled in its column.
"""

import numpy as np

import tabrl

COLUMNS, ROWS = 7, 6
EMPTY, NEXT = 0, 3
MIRROR = [(COLUMNS - 1 - column) * ROWS + row for column in range(COLUMNS) for row in range(ROWS)]


def player(board):
    return (board.count(1) + board.count(2)) % 2


def run_length(board, column, row, across, up):
    """How many discs like the one in this cell follow it in a line."""
    disc = board[column * ROWS + row]
    length = 0
    column, row = column + across, row + up
    while 0 <= column < COLUMNS and 0 <= row < ROWS and board[column * ROWS + row] == disc:
        length += 1
        column, row = column + across, row + up
    return length


def drop(board, column):
    """The afterstate, and 1 if the move wins."""
    row = 0
    while board[column * ROWS + row] != NEXT:
        row += 1
    board[column * ROWS + row] = player(board) + 1
    if row + 1 < ROWS:
        board[column * ROWS + row + 1] = NEXT
    for across, up in ((0, 1), (1, 0), (1, 1), (1, -1)):
        if run_length(board, column, row, across, up) + run_length(board, column, row, -across, -up) >= 3:
            return board, 1
    return board, 0


def step(board, column, rng):
    board, reward = drop(board, column)
    return board, reward, reward == 1 or NEXT not in board


def has_room(board, column):
    return board[column * ROWS + ROWS - 1] in (EMPTY, NEXT)


def reset(rng):
    return [NEXT if cell % ROWS == 0 else EMPTY for cell in range(COLUMNS * ROWS)]


def random_walk(rng, length):
    """Some cells, each of which was reached from a neighbour."""
    place = rng.integers((COLUMNS, ROWS))
    cells = set()
    while len(cells) < length:
        cells.add(int(place[0] * ROWS + place[1]))
        place = np.clip(place + rng.integers(-1, 2, 2), 0, (COLUMNS - 1, ROWS - 1))
    return sorted(cells)


def network(tuples=70, length=8, seed=0):
    rng = np.random.default_rng(seed)
    return tabrl.NTuples([random_walk(rng, length) for _ in range(tuples)], 4, symmetries=[MIRROR])


game = tabrl.Simulator(
    reset, step, n_actions=COLUMNS, legal=has_room, player=player, afterstate=drop, name="Connect Four"
)

if __name__ == "__main__":
    result = tabrl.train(game, tabrl.TD(features=network()), gamma=1, steps=1_000_000, seed=0)
    print(result, tabrl.evaluate(game, result, opponent="uniform", episodes=200, seed=1), sep="\n")
