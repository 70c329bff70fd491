"""Sutton and Barto, figure 7.2: n-step TD on a walk of 19 states, with the error averaged over ten episodes."""

import numpy as np
from pictures import panels, save

import tabrl

ALPHAS = np.arange(31) ** 2 / 900  # closer together near 0, where the longest returns do best


def run(**options):
    settings = tabrl.grid(tabrl.TD, **options or {"n": 2 ** np.arange(10)}, alpha=ALPHAS)
    walk = tabrl.envs.random_walk(19)
    return tabrl.sweep(walk, settings, policy="uniform", gamma=1, episodes=10, checkpoints=10, runs=100, seed=0)


def draw(study):
    ax = study.plot_sensitivity("alpha", panels(width=8), marker="")
    ax.set(xlabel="α", ylim=(0.24, 0.56))
    return ax


if __name__ == "__main__":
    save(draw(run()), __file__)
