"""Sutton and Barto, example 6.5: Sarsa crosses a windy grid."""

from pictures import panels, save

import tabrl


def run():
    return tabrl.train("windy_gridworld", tabrl.Sarsa(alpha=0.5, epsilon=0.1), gamma=1, steps=8000, seed=0)


def draw(result):
    left, right = panels(2, width=7, height=5.2)
    left.plot(result.lengths.cumsum(), range(1, result.episodes + 1))
    left.set(xlabel="step", ylabel="episodes finished", xlim=(0, 8000))
    tabrl.plots.value_map(result, right).set_xticks(range(10), "0001112210")
    right.set_xlabel("strength of the upward wind")
    return right


if __name__ == "__main__":
    save(draw(run()), __file__)
