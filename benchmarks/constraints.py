"""Constrained learning against the exact optimum, and what metrics cost in speed.

python benchmarks/constraints.py inventory --seeds 5
python benchmarks/constraints.py speed
"""

import argparse
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog
from scipy.stats import poisson

import tabrl


class Problem(NamedTuple):
    """States are whole numbers from 0, which is the start. `move(state, action, draw)` is a step, given its draw."""

    move: Callable
    draw: Callable
    probabilities: np.ndarray  # of each draw
    n_states: int
    n_actions: int
    gamma: float | str
    at_most: dict
    at_least: dict
    legal: Callable = lambda state, action: True

    def simulator(self):
        move, draw = self.move, self.draw
        return tabrl.Simulator(
            lambda rng: 0, lambda s, a, rng: move(s, a, draw(rng)), n_actions=self.n_actions, legal=self.legal
        )


def restock(stock, order, demand):
    sold = min(stock + order, demand)
    left = stock + order - sold
    return left, -20 * (order > 0) - left, False, {"lost": demand - sold, "sold": sold}


def serve(queue, action, tick):
    """A server has three speeds, and may turn an arrival away. A job arrives at 6 ticks in 20."""
    speed = action % 3
    arrives = tick < 6
    refused = arrives and (action >= 3 or queue == 20)
    leaves = queue > 0 and 6 <= tick < 10 + 4 * speed
    return queue + arrives - refused - leaves, -(speed**2), False, {"queue": queue, "refused": refused}


def maintain(wear, action, tick):
    """A machine runs gently or hard, or is overhauled. The more worn it is, the likelier it is to fail."""
    if action == 2:
        return 0, -6.0, False, {"failures": False, "output": 0}
    if tick < wear * (1 + action):
        return 0, -8.0, False, {"failures": True, "output": 0}
    return min(wear + (tick >= 70 - 40 * action), 19), 2.0 + action, False, {"failures": False, "output": 2 + action}


INVENTORY = Problem(
    restock, lambda rng: rng.poisson(4), poisson.pmf(range(60), 4), 31, 31, "average", {"lost": 0.2}, {},
    lambda stock, order: stock + order <= 30,
)  # fmt: skip
PROBLEMS = {
    "inventory": INVENTORY,
    "sales": INVENTORY._replace(at_most={}, at_least={"sold": 3.8}),
    "server": Problem(
        serve, lambda rng: rng.integers(20), np.full(20, 0.05), 21, 6, "average", {"queue": 2.5, "refused": 0.01}, {}
    ),
    "machine": Problem(maintain, lambda rng: rng.integers(100), np.full(100, 0.01), 20, 3, 0.95, {"failures": 0.5}, {}),
}


def exactly(problem, policy=None):
    """The best value, its metrics and their prices, by the linear programme over occupancy measures (Altman, 1999).

    With a `policy`, they are its own, since it leaves the programme no choice.
    """
    signs = dict.fromkeys(problem.at_most, 1) | dict.fromkeys(problem.at_least, -1)
    pairs = [(s, a) for s in range(problem.n_states) for a in range(problem.n_actions) if problem.legal(s, a)]
    pairs = [(s, a) for s, a in pairs if policy is None or policy.action(s) == a]
    is_average = problem.gamma == "average"
    flow = np.zeros((problem.n_states + is_average, len(pairs)))
    rewards = np.zeros(len(pairs))
    metrics = np.zeros((len(signs), len(pairs)))
    for k, (state, action) in enumerate(pairs):
        flow[state, k] += 1
        for draw, probability in enumerate(problem.probabilities):
            after, reward, _, given = problem.move(state, action, draw)
            flow[after, k] -= probability * (1 if is_average else problem.gamma)
            rewards[k] += probability * reward
            metrics[:, k] += [probability * given[name] for name in signs]
    flow[problem.n_states :] = 1
    limits = np.array([*problem.at_most.values(), *problem.at_least.values()])
    sides = np.array(list(signs.values()))
    bounds = {} if policy else {"A_ub": sides[:, None] * metrics, "b_ub": sides * limits}
    solved = linprog(-rewards, A_eq=flow, b_eq=np.eye(len(flow))[-1 if is_average else 0], **bounds)
    return -solved.fun, metrics @ solved.x, -solved.ineqlin.marginals


def learn(problem, seeds):
    value, _, prices = exactly(problem)
    print(f"the best randomised policy is worth {value:.4f}, with shadow prices of {prices.round(3)}")
    bounds = {"at_most": problem.at_most, "at_least": problem.at_least}
    for seed in seeds:
        wall, cpu = time.perf_counter(), time.process_time()
        result = tabrl.train(problem.simulator(), gamma=problem.gamma, seed=seed, **bounds)
        took = f"{time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} s of CPU)"
        value, metrics, _ = exactly(problem, result)
        prices = np.array([result.estimate.metrics[name].shadow_price for name in problem.at_most | problem.at_least])
        print(f"seed {seed}: exactly {value:.4f} with {metrics.round(4)}; prices {prices.round(3)}; {took}")
        print(f"  {result.origin.notes['search']}")


def speed():
    """The same simulator with no metrics and with two, in nanoseconds of CPU time a step: the least of 5 tries."""

    def plain(stock, order, rng):
        left = max(stock + order - rng.poisson(4), 0)
        return left, -20 * (order > 0) - left, False

    steps = 2**21
    bare = tabrl.Simulator(lambda rng: 0, plain, n_actions=31, legal=INVENTORY.legal)
    for name, simulator in {"no metrics": bare, "two metrics": INVENTORY.simulator()}.items():
        task = simulator.task()
        calls = {
            "Q-learning": lambda task=task: tabrl.train(task, tabrl.QLearning(), steps=steps, seed=0),
            "evaluate": lambda task=task: tabrl.evaluate(task, "uniform", episodes=2, max_steps=steps // 2, gamma=1),
        }
        for what, call in calls.items():
            print(f"{name}, {what}: {min(_cpu_time(call) for _ in range(5)) / steps * 1e9:.1f} ns")


def _cpu_time(call):
    began = time.process_time()
    call()
    return time.process_time() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[*PROBLEMS, "speed"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.name == "speed":
        speed()
    else:
        learn(PROBLEMS[arguments.name], range(arguments.seeds))
