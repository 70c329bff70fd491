"""Sutton and Barto, figure 5.3: one blackjack state's value, from the games of a random player."""

import numpy as np
from figure_5_1_blackjack_values import stick_on_20
from pictures import panels, save

import tabrl

STATE = (13, 2, 1)  # a soft 13 against a 2


def run():
    task = tabrl.envs.blackjack(start=STATE)
    exact = tabrl.solve(task, gamma=1, policy=stick_on_20).start_value

    def squared_error(result):
        return (result.value(STATE) - exact) ** 2

    return tabrl.sweep(
        task,
        tabrl.grid(tabrl.MonteCarlo, importance=["ordinary", "weighted"]),
        policy=stick_on_20,
        behavior="uniform",
        measure=squared_error,
        minimize=True,
        checkpoints=np.geomspace(1, 10_000, 41).round(),
        gamma=1,
        episodes=10_000,
        runs=100,
        seed=0,
    )


def draw(study):
    ax = study.plot(panels())
    ax.set(xscale="log", ylim=(-0.1, 5))
    ax.legend(loc="upper right")
    return ax


if __name__ == "__main__":
    save(draw(run()), __file__)
