"""Sutton and Barto, example 12.1: with traces, one reward strengthens every action on the path that led to it."""

from pictures import panels, save

import tabrl

GRID = tabrl.envs.gridworld([".....", ".#.G.", "S#..."], step_reward=0, rewards={"G": 1})
PATH = {(2, 0): "up", (1, 0): "up", (0, 0): "right", (0, 1): "right", (0, 2): "down", (1, 2): "down"}
PATH |= {(2, 2): "right", (2, 3): "right", (2, 4): "up", (1, 4): "left"}


def run():
    """Both pictures come from one recorded episode."""
    policy = {(row, column): "up" for row in range(3) for column in range(5)} | PATH
    log = tabrl.record(GRID, policy, episodes=1, seed=0)
    return log, tabrl.explain(log, tabrl.Sarsa(alpha=1, lam=0.9), gamma=1, steps=log.n_steps, seed=0)


def draw(found):
    (log, updates), (left, right) = found, panels(2, height=3.8)
    tabrl.plots.trajectory_map(GRID, log, left)
    ax = tabrl.plots.trace_map(GRID, updates, right)
    ax.set_title("The traces of Sarsa(λ = 0.9) at the goal")
    return ax


if __name__ == "__main__":
    save(draw(run()), __file__)
