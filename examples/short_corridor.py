"""The short corridor of Sutton and Barto's example 13.1. Its states look alike, and the second swaps the actions."""

import math

import numpy as np

import tabrl

LEFT, RIGHT = range(2)
BEST_SHARE = 2 - math.sqrt(2)  # of going right
BEST_VALUE = -(6 + 4 * math.sqrt(2))


def outcome(state, action):
    to = max(0, state + (1 if (action == RIGHT) != (state == 1) else -1))
    return [(1, min(to, 2), -1, to == 3)]


TASK = tabrl.MDP([[outcome(state, action) for action in (LEFT, RIGHT)] for state in range(3)], name="short corridor")


def reinforce(**options):
    """One feature serves all states. Its weights, for left, right and the baseline, start from mostly going left."""
    return tabrl.Reinforce(features=np.ones((3, 1)), initial=[[math.log(19), 0, 0]], **options)


def returns(settings, runs):
    return {
        name: tabrl.train(TASK, rule, gamma=1, episodes=1000, max_steps=1000, runs=runs, seed=0)
        for name, rule in settings.items()
    }


def draw_returns(ax, results):
    for name, result in results.items():
        ax.plot(np.arange(1, 1001), result.returns.mean(axis=0), label=name, linewidth=0.9)
    ax.axhline(BEST_VALUE, color="gray", linestyle="--", label="the best policy")
    ax.set(xlabel="episode", ylabel="return", ylim=(-90, -5))
    ax.legend(loc="lower right")
    return ax
