"""Nim: take any number from one heap, and whoever takes the last wins. `observe` lets both players share one table."""

import tabrl

HEAPS = [3, 5, 7, 9]
MOVES = [(heap, taken) for heap, size in enumerate(HEAPS) for taken in range(1, size + 1)]


def step(state, move, rng):
    heaps, player = state
    heaps[move[0]] -= move[1]
    return (heaps, 1 - player), int(sum(heaps) == 0), sum(heaps) == 0


game = tabrl.Simulator(
    lambda rng: (list(HEAPS), 0),
    step,
    actions=MOVES,
    observe=lambda state: state[0],
    legal=lambda heaps, move: move[1] <= heaps[move[0]],
    player=lambda state: state[1],
    name="Nim",
)

if __name__ == "__main__":
    result = tabrl.train(game, gamma=1, seed=0)
    print(result)
    print(f"from {HEAPS}, the heap and the number to take:", result.action(HEAPS))
