"""David Silver's Easy21 assignment: Monte Carlo control, and Sarsa(λ) with a table and with features.

The assignment takes Monte Carlo's values for the truth. Here the truth is exact.
"""

import numpy as np
from pictures import panels, save

import tabrl

RATES = {"alpha": tabrl.Inverse(), "epsilon": tabrl.Inverse(scale=100)}  # 1 / N(s, a), and 100 / (100 + N(s))
DEALER, PLAYER = [(1, 4), (4, 7), (7, 10)], [(low, low + 5) for low in range(1, 17, 3)]


def coarse(total, card):
    return [a <= card <= b and c <= total <= d for a, b in DEALER for c, d in PLAYER]


def run():
    learned = tabrl.train("easy21", tabrl.MonteCarlo(visit="every", **RATES), gamma=1, episodes=5_000_000, seed=0)
    exact = tabrl.solve("easy21", gamma=1).q

    def mean_squared_error(result):
        return ((result.q - exact) ** 2).mean(axis=(1, 2))

    settings = tabrl.grid(tabrl.Sarsa, lam=np.arange(11) / 10, trace="accumulating", **RATES)
    common = {"measure": mean_squared_error, "minimize": True, "gamma": 1, "episodes": 1000, "runs": 100, "seed": 0}
    final = tabrl.sweep("easy21", settings, **common)
    features = np.array([coarse(*state) for state in learned.states])
    linear = tabrl.sweep("easy21", tabrl.grid(settings, alpha=0.01, epsilon=0.05, features=features), **common)
    return learned, final, tabrl.sweep("easy21", settings[::10], checkpoints=50, **common), linear


def draw(found):
    learned, final, curves, linear = found
    (left, middle), (right, last) = panels(2, 2, width=6, height=4.2)
    tabrl.plots.value_surface(learned, ax=left).set_title("Monte Carlo control")
    curves.plot(right).set_title("Sarsa(λ) with a table")
    right.legend(right.lines, ["λ = 0", "λ = 1"])
    for study, ax, kind in ((final, middle, "a table"), (linear, last, "features")):
        study.plot_sensitivity("lam", ax).set(xlabel="λ", title=f"Sarsa(λ) with {kind}, after 1,000 episodes")
        ax.get_legend().remove()
    return right


if __name__ == "__main__":
    save(draw(run()), __file__)
