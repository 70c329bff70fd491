"""Sutton and Barto, figure 5.4: ordinary importance sampling can have infinite variance. The true value is 1."""

import numpy as np
from pictures import panels, save

import tabrl


def estimate(result):
    return result.value(0)


def run(episodes=100_000_000, importance="ordinary"):
    return tabrl.sweep(
        "infinite_variance",
        tabrl.MonteCarlo(importance=importance),
        policy={0: 0},  # always go left
        behavior="uniform",
        measure=estimate,
        checkpoints=np.geomspace(1, episodes, 300).round(),
        keep=10,
        gamma=1,
        episodes=episodes,
        runs=10,
        seed=0,
    )


def draw(study):
    ax = panels()
    ax.plot(study.checkpoints, study.kept[0].T, linewidth=0.8)
    ax.axhline(1, color="black", linestyle=":")
    ax.set(xscale="log", ylim=(0, 3), xlabel="episode", ylabel="estimate", title="Ten runs of ordinary sampling")
    return ax


if __name__ == "__main__":
    save(draw(run()), __file__)
