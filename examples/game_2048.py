"""2048, learned by TD(0) on afterstates with an n-tuple network.

A board is a list of 16 cells, row by row. A cell holds 0 if it is empty, and otherwise n for the tile 2ⁿ.
"""

import tabrl

# For left, right, up and down: a cell on the wall, the stride away from it, and the stride along it.
MOVES = ((0, 1, 4), (3, -1, 4), (0, 4, 1), (12, -4, 1))
ROTATION = (12, 8, 4, 0, 13, 9, 5, 1, 14, 10, 6, 2, 15, 11, 7, 3)
REFLECTION = (3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12)
CELLS = [(0, 1, 2, 3, 4, 5), (4, 5, 6, 7, 8, 9), (0, 1, 2, 4, 5, 6), (4, 5, 6, 8, 9, 10)]
NETWORK = tabrl.NTuples(CELLS, 16, symmetries=[ROTATION, REFLECTION])


def slide(board, move):
    """The afterstate: the board before a new tile appears, and the sum of the tiles that merged."""
    corner, away, along = MOVES[move]
    after = [0] * 16
    score = 0
    for line in range(4):
        wall = free = corner + line * along
        last = 0  # the tile that the next one may merge with
        for k in range(4):
            tile = board[wall + k * away]
            if tile and tile == last:
                after[free - away] = tile + 1
                score += 2 << tile
                last = 0
            elif tile:
                after[free] = last = tile
                free += away
    return after, score


def legal(board, move):
    """Whether some tile has an empty cell or its own kind ahead of it."""
    corner, away, along = MOVES[move]
    for wall in range(corner, corner + 4 * along, along):
        for cell in range(wall + away, wall + 4 * away, away):
            if board[cell] and board[cell - away] in (0, board[cell]):
                return True
    return False


def with_new_tile(board, rng):
    empty = [cell for cell in range(16) if board[cell] == 0]
    board[empty[rng.integers(len(empty))]] = 1 if rng.random() < 0.9 else 2
    return board


def reset(rng):
    return with_new_tile(with_new_tile([0] * 16, rng), rng)


def step(board, move, rng):
    board, score = slide(board, move)
    board = with_new_tile(board, rng)
    return board, score, 0 not in board and not legal(board, 0) and not legal(board, 2)


game = tabrl.Simulator(reset, step, n_actions=4, legal=legal, afterstate=slide, name="2048")

if __name__ == "__main__":
    result = tabrl.train(game, tabrl.TD(features=NETWORK), gamma=1, steps=5_000_000, seed=0)
    print(result, tabrl.evaluate(game, result, episodes=200, seed=1), sep="\n")
