"""Small tasks that each illustrate one effect. Example numbers refer to Sutton and Barto."""

from functools import lru_cache
from statistics import NormalDist, pstdev

from ..core import checks
from ..sources.mdp import MDP


@lru_cache(maxsize=32)
def random_walk(n: int = 5, left: float | None = None) -> MDP:
    """A walk on states 1 to n from the middle, which ends at 0 or n + 1 (examples 6.2 and 7.1). 0 goes left, 1 right.

    The right end pays 1.

    Args:
        n: how many states lie between the ends.
        left: what the left end pays. As in the book it is 0 by default, but -1 on walks of 19 states or more.

    Returns:
        The task, as an `MDP`.

    Raises:
        TabrlError: if an argument is out of range.

    Example:
        tabrl.solve(tabrl.envs.random_walk(19), gamma=1, policy="uniform")
    """
    n = checks.count("n", n, 1, 10**6)
    end_rewards = {0: -float(n >= 19) if left is None else left, n + 1: 1.0}
    transitions = [
        [
            [(1, state, 0, True)] if state in end_rewards else [(1, to, end_rewards.get(to, 0), to in end_rewards)]
            for to in (state - 1, state + 1)
        ]
        for state in range(n + 2)
    ]
    return MDP(transitions, start=(n + 1) // 2, name="random_walk")


@lru_cache(maxsize=32)
def maximization_bias(n_actions: int = 10) -> MDP:
    """From "A", action 1 (right) ends with nothing, and 0 (left) leads to "B", whose actions pay N(-0.1, 1) (6.7).

    So that the table is known, the normal is 1,000 equally likely values with exactly that mean and variance.

    Args:
        n_actions: how many "B" has.

    Returns:
        The task, as an `MDP`.

    Raises:
        TabrlError: if an argument is out of range.

    Example:
        tabrl.train(tabrl.envs.maximization_bias())
    """
    quantiles = [NormalDist().inv_cdf((k + 0.5) / 1000) for k in range(1000)]
    std = pstdev(quantiles)
    normal_outcomes = [(1 / 1000, "end", z / std - 0.1, True) for z in quantiles]
    transitions = {
        "A": [[(1, "B", 0, False)], [(1, "end", 0, True)]],
        "B": [normal_outcomes] * checks.count("n_actions", n_actions, 1, 1000),
    }
    return MDP(transitions, start="A", name="maximization_bias")


@lru_cache(maxsize=1)
def infinite_variance() -> MDP:
    """One state. Action 0 (left) returns to it, or one time in ten ends with 1. Action 1 ends with 0 (example 5.5).

    Returns:
        The task, as an `MDP`.

    Example:
        tabrl.solve(tabrl.envs.infinite_variance(), gamma=1)
    """
    return MDP([[[(0.9, 0, 0, False), (0.1, 0, 1, True)], [(1, 0, 0, True)]]], name="infinite_variance")
