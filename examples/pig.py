"""The dice game Pig, to 100. With best play the first player wins 53.06% of games (Neller and Presser, 2004)."""

from typing import NamedTuple

import tabrl

GOAL = 100


class Position(NamedTuple):
    player: int
    mine: int  # the score of the player to move
    theirs: int
    at_stake: int


def step(now, action, rng):
    if action == "hold":
        return Position(1 - now.player, now.theirs, now.mine + now.at_stake, 0), 0, False
    die = rng.integers(1, 7)
    if die == 1:
        return Position(1 - now.player, now.theirs, now.mine, 0), 0, False
    wins = now.mine + now.at_stake + die >= GOAL
    return Position(now.player, now.mine, now.theirs, now.at_stake + die), int(wins), wins


start = Position(0, 0, 0, 0)
game = tabrl.Simulator(lambda rng: start, step, actions=["roll", "hold"], player=lambda now: now.player, name="Pig")

if __name__ == "__main__":
    result = tabrl.train(game, gamma=1, seed=0)
    print(result)
    print(f"the first player's chance of winning: {(1 + result.value(start)) / 2:.4f}")
