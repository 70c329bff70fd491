"""A mistake gets an error that names it, before any work."""

import math
import sys

import gymnasium
import numpy as np
import pytest
from scipy import sparse

import tabrl
from tabrl import MDP, TD, Inverse, Linear, MonteCarlo, QLearning, Sarsa, predict, solve, train

from helpers import python

pytestmark = pytest.mark.interpreted

WALK = tabrl.envs.random_walk(5)
ENDS = [(1, 0, 0, True)]
LOG = tabrl.Log([0, 0], ["a", "a"], [1, 1], [0, 0], [True, True])

MISTAKES = [
    (lambda: Sarsa(alpha=-1), "alpha must be"),
    (lambda: Sarsa(alpha=math.nan), "alpha must be"),
    (lambda: Sarsa(alpha="0.1"), "alpha must be"),
    (lambda: Sarsa(epsilon=Linear(2, 0)), "epsilon's start"),
    (lambda: Sarsa(initial=math.inf), "initial must be"),
    (lambda: Sarsa(lam=1.1), "lam must be"),
    (lambda: Sarsa(n=2.5), "n must be a whole number"),
    (lambda: Sarsa(n=2, lam=0.5), "n and lam"),
    (lambda: Sarsa(trace="replacing"), "Give lam"),
    (lambda: Sarsa(lam=0.5, view="offline", trace="dutch"), "accumulating"),
    (lambda: Sarsa(epsilon=0.1, explore=tabrl.UCB()), "one of them"),
    (lambda: tabrl.Softmax(0), "temperature"),
    (lambda: TD(lam=0.5, importance="ordinary"), "per-decision"),
    (lambda: MonteCarlo(visit="last"), "'first', 'every'"),
    (lambda: MonteCarlo(exploring_starts=True, epsilon=0.1), "greedy"),
    (lambda: Inverse(per="hour"), "per must be"),
    (lambda: train(WALK, TD()), "predict"),
    (lambda: train(WALK, Sarsa), r"tabrl.Sarsa\(\)"),
    (lambda: train(WALK, tabrl.Batch()), "log"),
    (lambda: train(WALK, MonteCarlo(importance="ordinary")), "off_policy"),
    (lambda: train(WALK, gamma=1.5), "gamma"),
    (lambda: train(WALK, gamma="average"), "never end"),
    (lambda: train(WALK, episodes=0), "episodes"),
    (lambda: train(WALK, steps=10**30), "steps"),
    (lambda: train(WALK, episodes=1, steps=1), "one of them"),
    (lambda: train(WALK, passes=1), "not one"),
    (lambda: train(WALK, seed=-1), "seed"),
    (lambda: train(WALK, runs=10**9), r"would need [\d,.]+ GB"),
    (lambda: train(LOG, QLearning(), steps=5), "passes"),
    (lambda: train(LOG, passes=5), "Batch"),
    (lambda: train("NoSuchTask-v0"), "NoSuchTask"),
    (lambda: train("CartPole-v1", tabrl.Sarsa()), "discretize"),
    (lambda: train(tabrl.envs.easy21), "Call it"),
    (lambda: train("missing.py:task"), "no file"),
    (lambda: solve(gymnasium.make("Taxi-v4", fickle_passenger=True)), "fickle"),
    (lambda: predict(WALK, [0] * 7, Sarsa(), behavior="uniform"), "ExpectedSarsa"),
    (lambda: predict(WALK, "uniform", MonteCarlo(), behavior=[0] * 7), "state 1, action 1"),
    (lambda: predict(WALK, "uniform", QLearning(n=2)), "one step"),
    (lambda: predict(WALK, "uniform", tabrl.DynaQ()), "train"),
    (lambda: predict(LOG, {0: "b"}, TD()), "state 0, action 'b'"),
    (lambda: predict(WALK, "greedy"), "uniform"),
    (lambda: predict(WALK, [0, 0]), "7 actions"),
    (lambda: predict(WALK, [0] * 8), r"shape \(8,\)"),
    (lambda: predict(WALK, np.ones((7, 1))), r"\(7, 2\) array"),
    (lambda: predict(WALK, [0] * 6 + [9]), "state 6, action 9"),
    (lambda: predict(WALK, solve(tabrl.envs.random_walk(9))), "another task"),
    (lambda: predict(WALK, [0, 0, 0, 2, 0, 0, 0]), "state 3, action 2"),
    (lambda: predict(WALK, [0, 0, 0, -1, 0, 0, 0]), "state 3, action -1"),
    (lambda: predict(WALK, np.full((7, 2), 0.4)), "sum to 0.8"),
    (lambda: predict(WALK, np.full((7, 2), np.nan)), "nan"),
    (lambda: predict(WALK, {3: 0}), "no action for state 1"),
    (lambda: predict("easy21", np.zeros(210)), "whole numbers"),
    (lambda: solve(WALK, policy=train(WALK, steps=5, runs=2)), r"result\[0\]"),
    (lambda: MDP([]), "empty"),
    (lambda: MDP([[]]), "empty"),
    (lambda: MDP([[[(0.9, 0, 0, True)]]]), "state 0, action 0: the probabilities sum to 0.9"),
    (lambda: MDP([[[(1.5, 0, 0, True), (-0.5, 0, 0, True)]]]), "-0.5"),
    (lambda: MDP([[[(1, 0, math.nan, True)]]]), "reward nan"),
    (lambda: MDP([[[(1, 7, 0, True)]]]), "unknown state, 7"),
    (lambda: MDP([[[(1, -1, 0, False)]]]), "unknown state, -1"),
    (lambda: MDP([[[(1, 0, 0)]]]), "terminated"),
    (lambda: MDP([[[(1, 1, 0, False)]], []]), "state 1, which has no legal action"),
    (lambda: MDP([[ENDS]], start=3), "start names 3"),
    (lambda: MDP([[ENDS], [ENDS]], start=[0.5, 0.2]), "sum to 0.7"),
    (lambda: MDP.from_arrays(np.ones((2, 1, 3)), np.ones((2, 1))), "shape"),
    (lambda: MDP.from_arrays(np.ones((1, 1, 1)), np.ones(4)), "r must have"),
    (lambda: MDP.from_arrays(np.ones((1, 1, 1)), np.ones((1, 1)), terminal=[1]), "terminal"),
    (lambda: MDP.from_arrays(sparse.eye(4, 2), np.ones((2, 2))), "sum to 0"),
    (lambda: tabrl.Agent(Sarsa(), 10**9, 10**4), r"would need [\d,.]+ GB"),
    (lambda: tabrl.Agent(Sarsa(epsilon=Linear(1, 0)), 2, 2), "over="),
    (lambda: tabrl.discretize("CartPole-v1", 5), "Dimension 1 .* unbounded"),
    (lambda: tabrl.envs.gridworld("S.\n."), "Row 2"),
]


@pytest.mark.parametrize("mistake, message", MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistake(mistake, message):
    with pytest.raises(tabrl.TabrlError, match=message):
        mistake()


@pytest.mark.skipif(sys.platform != "linux", reason="memory caps are Linux's")
def test_a_table_too_large_for_a_memory_cap():
    code = """
import resource, psutil, tabrl
task = tabrl.envs.random_mdp(1000, 10)
cap = psutil.Process().memory_info().vms + 10**9
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    tabrl.train(task, runs=5000)
except tabrl.TabrlError as error:
    print(error)
"""
    assert "5,000 runs with 10,010 table entries each would need" in python(code)


@pytest.mark.skipif(sys.platform != "linux", reason="memory caps are Linux's")
def test_a_huge_budget_stops_before_memory_runs_out_and_keeps_what_it_learned():
    code = """
import resource, psutil, tabrl
task, algorithm = tabrl.MDP([[[(1, 0, 1, True)]]]), tabrl.QLearning(alpha=0.5, epsilon=0.1)
repr(tabrl.train(task, algorithm, episodes=100))
cap = psutil.Process().memory_info().vms + 25 * 10**7
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    tabrl.train(task, algorithm, episodes=10**14)
except tabrl.TabrlError as error:
    print(error, error.result.value(0), error.result.returns.sum() == error.result.steps)
"""
    printed = python(code)
    assert printed.startswith("The returns of over")
    assert printed.endswith("1.0 True")
