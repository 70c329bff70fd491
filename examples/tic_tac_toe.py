"""Tic-tac-toe by self-play. A board is a list of nine cells: 0 if empty, and else the player's number plus 1."""

import tabrl

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def player(board):
    return (9 - board.count(0)) % 2


def step(board, cell, rng):
    mark = board[cell] = player(board) + 1
    for a, b, c in LINES:
        if board[a] == board[b] == board[c] == mark:
            return board, 1, True
    return board, 0, 0 not in board


def is_empty(board, cell):
    return board[cell] == 0


game = tabrl.Simulator(lambda rng: [0] * 9, step, actions=range(9), legal=is_empty, player=player, name="tic-tac-toe")

if __name__ == "__main__":
    result = tabrl.train(game, gamma=1, seed=0)
    print(result)
    for side in (0, 1):
        print(f"as player {side}:", tabrl.evaluate(game, result, opponent="uniform", side=side, seed=1))
