"""Sutton and Barto, figure 5.1: the values of sticking on 20 in blackjack, by Monte Carlo prediction."""

from pictures import panels, save

import tabrl


def stick_on_20(state):
    return int(state[0] < 20)


def run():
    return [
        tabrl.predict("blackjack", stick_on_20, tabrl.MonteCarlo(), gamma=1, episodes=episodes, seed=0)
        for episodes in (10_000, 500_000)
    ]


def draw(results):
    for column, result in zip(panels(2, 2, width=5.4, height=4.2).T, results, strict=True):
        for flat, ace in zip(column, (1, 0), strict=True):
            ax = tabrl.plots.value_surface(result, at=(12, 1, ace), ax=flat)
            ax.set_title(f"{ax.get_title()}, {result.episodes:,} episodes")
    return ax


if __name__ == "__main__":
    save(draw(run()), __file__)
