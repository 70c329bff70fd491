"""Sutton and Barto, figure 5.2: blackjack's best policy, by Monte Carlo with exploring starts."""

from pictures import panels, save

import tabrl


def run(episodes=20_000_000):
    learned = tabrl.train("blackjack", tabrl.MonteCarlo(exploring_starts=True), gamma=1, episodes=episodes, seed=0)
    return {f"Learned in {episodes:,} episodes": learned, "Exact": tabrl.solve("blackjack", gamma=1)}


def draw(policies):
    for ax, (title, policy) in zip(panels(2, width=5.2, height=6.2), policies.items(), strict=True):
        tabrl.plots.strategy_card(policy, ax).set_title(title)
    ax.figure.suptitle("H: hit, S: stick")
    return ax


if __name__ == "__main__":
    save(draw(run()), __file__)
