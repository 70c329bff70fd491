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
    axes = panels(2, 2, width=3.8, height=3)
    for column, result in zip(axes.T, results, strict=True):
        for ax, ace in zip(column, (1, 0), strict=True):
            values = [[result.value((total, card, ace)) for card in range(1, 11)] for total in range(12, 22)]
            image = ax.imshow(values, origin="lower", extent=(0.5, 10.5, 11.5, 21.5), vmin=-1, vmax=1, cmap="RdBu")
            title = f"{'Usable' if ace else 'No usable'} ace, {result.episodes:,} episodes"
            ax.set(title=title, xlabel="dealer's card", ylabel="player's total")
    ax.figure.colorbar(image, ax=axes, label="value")
    return ax


if __name__ == "__main__":
    save(draw(run()), __file__)
