"""Sutton and Barto, figure 12.11: three kinds of trace for Sarsa(λ = 0.9) on MountainCar, in the first 20 episodes."""

import numpy as np
from figure_10_2_mountain_car import car
from pictures import panels, save

import tabrl


def run(runs=100):
    rule = tabrl.Sarsa(lam=0.9, epsilon=0, features=tabrl.Tiles(8, 8))
    settings = tabrl.grid(rule, trace=["dutch", "replacing", "accumulating"], alpha=np.arange(1, 10) * 0.2 / 8)
    return tabrl.sweep(car(), settings, gamma=1, episodes=20, max_steps=5000, runs=runs, seed=0)


def draw(study):
    ax = study.plot_sensitivity("alpha", panels())
    ax.set(xlabel="α", ylim=(-550, -150))
    ax.legend(loc="lower right")
    return ax


if __name__ == "__main__":
    save(draw(run()), __file__)
