"""The tabular parts of David Silver's Easy21 assignment: Monte Carlo control, and Sarsa(λ) after 1,000 episodes.

The assignment takes Monte Carlo's values for the truth. Here the truth is exact.
"""

import numpy as np
from pictures import panels, save

import tabrl

RATES = {"alpha": tabrl.Inverse(), "epsilon": tabrl.Inverse(scale=100)}  # 1 / N(s, a), and 100 / (100 + N(s))


def run():
    learned = tabrl.train("easy21", tabrl.MonteCarlo(visit="every", **RATES), gamma=1, episodes=5_000_000, seed=0)
    exact = tabrl.solve("easy21", gamma=1).q

    def mean_squared_error(result):
        return ((result.q - exact) ** 2).mean(axis=(1, 2))

    settings = tabrl.grid(tabrl.Sarsa, lam=np.arange(11) / 10, trace="accumulating", **RATES)
    common = {"measure": mean_squared_error, "minimize": True, "gamma": 1, "episodes": 1000, "runs": 100, "seed": 0}
    final = tabrl.sweep("easy21", settings, **common)
    return learned, final, tabrl.sweep("easy21", settings[::10], checkpoints=50, **common)


def draw(found):
    learned, final, curves = found
    left, middle, right = panels(3, width=3.8)
    image = left.imshow(learned.v.reshape(21, 10), origin="lower", extent=(0.5, 10.5, 0.5, 21.5), aspect="auto")
    left.set(xlabel="dealer's card", ylabel="player's total", yticks=range(1, 22, 4), title="Monte Carlo control")
    left.figure.colorbar(image, label="value")
    final.plot_sensitivity("lam", middle).set_title("Sarsa(λ) after 1,000 episodes")
    curves.plot(right).set_title("Sarsa(λ)")
    return right


if __name__ == "__main__":
    save(draw(run()), __file__)
