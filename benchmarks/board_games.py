"""Afterstates with n-tuple networks, on one core.

python board_games.py 2048|connect-four STEPS
"""

import resource
import sys
import time
from pathlib import Path

import numba
import numpy as np
from timing import header, row

import tabrl

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import connect_four
import game_2048

GOAL = 68_000
WINDOW = 1000  # games
DEPTH = 4
GAMES = 400


def trained(game, features, steps):
    rule = tabrl.TD(features=features)
    tabrl.train(game, rule, gamma=1, steps=1, progress=False)  # which compiles it
    began = time.process_time()
    result = tabrl.train(game, rule, gamma=1, steps=steps, seed=0, progress=False)
    seconds = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{steps:,} moves, {result.episodes:,} games, {seconds:.0f} CPU seconds, at most {peak:.2f} GB")
    return result, seconds


def play_2048(steps):
    """Times are in proportion to the moves made. Scores are the mean of the latest games of training."""
    result, seconds = trained(game_2048.game, game_2048.NETWORK, steps)
    scores = np.convolve(result.returns, np.ones(WINDOW) / WINDOW)[: result.episodes]
    moves = np.cumsum(result.lengths)
    marks = np.searchsorted(moves, [seconds_in * steps / seconds for seconds_in in (30, 60, 120, 300)])
    header("Games", "Million moves", "CPU seconds", "Mean score")
    for at in sorted({*marks[marks < len(moves)], *np.flatnonzero(scores >= GOAL)[:1], len(moves) - 1}):
        row(f"{at + 1:,}", f"{moves[at] / 1e6:.0f}", f"{seconds * moves[at] / steps:.0f}", f"{scores[at]:,.0f}")
    print(tabrl.evaluate(game_2048.game, result, episodes=WINDOW, seed=1, progress=False))


@numba.njit
def has_four(discs):
    """On a bitboard with seven bits for each column."""
    for shift in (1, 6, 7, 8):
        pairs = discs & (discs >> shift)
        if pairs & (pairs >> 2 * shift):
            return True
    return False


@numba.njit
def move_value(own, both, column, depth, low, high):
    """Alpha-beta search: above 0 if the move forces a win within `depth` plies, and more for a quicker one."""
    disc = (both + (1 << 7 * column)) & (63 << 7 * column)
    if has_four(own | disc):
        return depth
    reply = -DEPTH - 1
    for other in range(7 if depth > 1 else 0):
        if not (both | disc) & (32 << 7 * other):
            reply = max(reply, move_value(both ^ own, both | disc, other, depth - 1, max(-high, reply), -low))
            if reply >= -low:
                break
    return 0 if reply < -DEPTH else -reply


def search(board, rng):
    """Each move gets a full window, so that ties are true ties."""
    bits = [1 << cell + cell // 6 for cell in range(42)]
    own = sum(bit for bit, cell in zip(bits, board, strict=True) if cell == connect_four.player(board) + 1)
    both = sum(bit for bit, cell in zip(bits, board, strict=True) if cell in (1, 2))
    columns = [column for column in range(7) if connect_four.has_room(board, column)]
    values = np.array([move_value(own, both, column, DEPTH, -DEPTH - 1, DEPTH + 1) for column in columns])
    return columns[rng.choice(np.flatnonzero(values == values.max()))]


def outcome(players, rng):
    """For the first player: 1, 0 or -1."""
    board = connect_four.reset(rng)
    while True:
        mover = connect_four.player(board)
        board, reward, is_over = connect_four.step(board, players[mover](board), rng)
        if is_over:
            return reward * (1 - 2 * mover)


def play_connect_four(steps):
    result, _ = trained(connect_four.game, connect_four.network(), steps)
    rng = np.random.default_rng(0)
    players = {"network": result.action, "search": lambda board: search(board, rng)}
    players["random"] = lambda board: rng.choice([at for at in range(7) if connect_four.has_room(board, at)])
    header(f"First player against second, {GAMES} games", "Won", "Drawn", "Lost")
    for names in [("network", "search"), ("search", "network"), ("search", "random")]:
        outcomes = np.array([outcome([players[name] for name in names], rng) for _ in range(GAMES)])
        row(" against ".join(names), *(f"{(outcomes == one).mean():.1%}" for one in (1, 0, -1)))


if __name__ == "__main__":
    {"2048": play_2048, "connect-four": play_connect_four}[sys.argv[1]](int(float(sys.argv[2])))
