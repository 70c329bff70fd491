"""Sutton and Barto, figure 6.3: three TD control rules on the cliff, early on and in the long run, against α."""

import numpy as np
from pictures import panels, save

import tabrl

SETTINGS = tabrl.grid([tabrl.Sarsa, tabrl.QLearning, tabrl.ExpectedSarsa], alpha=np.arange(1, 11) / 10, epsilon=0.1)


def run(episodes=100, runs=50_000):
    return tabrl.sweep("CliffWalking-v1", SETTINGS, gamma=1, episodes=episodes, runs=runs, seed=0)


def run_asymptotic():
    return run(episodes=100_000, runs=10)


def draw(*studies):
    axes = np.atleast_1d(panels(len(studies)))
    for ax, study in zip(axes, studies, strict=True):
        study.plot_sensitivity("alpha", ax)
        ax.legend(loc="lower center")
        ax.set(xlabel="α", ylim=(-160, 0))
        ax.set_title(f"The first {study.checkpoints[-1]:,} episodes, over {study.runs:,} runs")
    return ax


if __name__ == "__main__":
    save(draw(run(), run_asymptotic()), __file__)
