"""Sutton and Barto, figure 9.1: gradient Monte Carlo on the 1,000-state walk, with ten groups of states."""

from long_walk import groups, walk
from pictures import panels, save

import tabrl


def run():
    task, rule = walk(), tabrl.MonteCarlo(alpha=2e-5, visit="every", features=groups(10))
    return tabrl.predict(task, "uniform", rule, gamma=1, episodes=100_000, seed=0), tabrl.solve(task, gamma=1)


def draw(found):
    (learned, exact), ax = found, panels()
    visits = learned.visits.sum(axis=1)
    share = ax.twinx()
    share.fill_between(range(len(visits)), visits / visits.sum(), color="gray", alpha=0.3, linewidth=0)
    share.set(ylabel="share of the visits", ylim=(0, 0.014))
    ax.plot(exact.v, label="true value")
    ax.plot(learned.v, label="gradient Monte Carlo")
    ax.set(xlabel="state", ylabel="value", ylim=(-1, 1))
    ax.legend(loc="upper left")
    return ax


if __name__ == "__main__":
    save(draw(run()), __file__)
