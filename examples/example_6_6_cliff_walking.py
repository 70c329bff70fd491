"""Sutton and Barto, example 6.6: Q-learning learns the path along the cliff, and Sarsa one on which it seldom falls."""

from pictures import panels, save

import tabrl

SETTINGS = tabrl.grid([tabrl.Sarsa, tabrl.QLearning, tabrl.ExpectedSarsa], alpha=0.5, epsilon=0.1)


def run():
    return tabrl.sweep("CliffWalking-v1", SETTINGS, gamma=1, episodes=500, runs=1000, seed=0)


def draw(study):
    figure = panels(width=14.5, height=7.2).figure
    figure.clear()
    curves, *maps = figure.subplot_mosaic("AB;AC", width_ratios=[3, 5]).values()
    for name, ax in zip(("Sarsa", "QLearning"), maps, strict=True):
        setting = SETTINGS[study.position(name)]
        result = tabrl.train("CliffWalking-v1", setting, gamma=1, episodes=500, runs=100, seed=0)
        tabrl.plots.value_map(result, ax).set_title(f"{name}: the commonest choice of 100 runs")
    maps[0].get_legend().remove()  # one key serves both
    study.plot(curves)
    curves.legend(loc="lower right", bbox_to_anchor=(1, 0.08))
    return curves


if __name__ == "__main__":
    save(draw(run()), __file__)
