"""Sutton and Barto, figure 8.2: the more Dyna-Q plans between steps, the sooner it learns a maze."""

from pictures import panels, save

import tabrl


def run():
    settings = tabrl.grid(tabrl.DynaQ, planning=[0, 5, 50], alpha=0.1, epsilon=0.1)
    return [tabrl.train("dyna_maze", setting, gamma=0.95, episodes=50, runs=30, seed=0) for setting in settings]


def draw(results):
    left, right = panels(2, width=7, height=5.2)
    for result in results:  # the first episode is a random walk for all of them
        left.plot(range(2, 51), result.lengths.mean(axis=0)[1:], label=f"planning={result.algorithm.planning}")
    left.set(xlabel="episode", ylabel="steps per episode", ylim=(0, None), title="dyna_maze")
    left.legend()
    right.set_title("One run with planning=50")
    return tabrl.plots.value_map(results[-1][0], right)


if __name__ == "__main__":
    save(draw(run()), __file__)
