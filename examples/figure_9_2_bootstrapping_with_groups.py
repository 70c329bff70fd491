"""Sutton and Barto, figure 9.2: TD(0) on the 1,000-state walk with 10 groups, and n-step TD with 20."""

import numpy as np
from long_walk import groups, walk
from pictures import panels, save

import tabrl


def run(runs=100):
    task = walk()
    learned = tabrl.predict(
        task, "uniform", tabrl.TD(alpha=2e-4, features=groups(10)), gamma=1, episodes=100_000, seed=0
    )
    settings = tabrl.grid(tabrl.TD, n=[1, 2, 4, 8, 16, 64, 256], alpha=np.arange(11) / 10, features=groups(20))
    study = tabrl.sweep(task, settings, policy="uniform", gamma=1, episodes=10, checkpoints=10, runs=runs, seed=0)
    return learned, tabrl.solve(task, gamma=1), study


def draw(found):
    (learned, exact, study), (left, right) = found, panels(2)
    left.plot(exact.v, label="true value")
    left.plot(learned.v, label="TD(0)")
    left.set(xlabel="state", ylabel="value", ylim=(-1, 1))
    left.legend()
    study.plot_sensitivity("alpha", right).set(xlabel="α", ylim=(0.25, 0.56))
    return right


if __name__ == "__main__":
    save(draw(run()), __file__)
