"""How near `tabrl.train` comes to the optimum with no options, on the Gymnasium tables and on unseen tasks."""

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from timing import header, row

import tabrl

SEEDS = range(1000, 1005)
GYMNASIUM = ["FrozenLake-v1", "FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1", "CliffWalkingSlippery-v1"]


def lakes(size):
    return [gymnasium.make("FrozenLake-v1", desc=generate_random_map(size, seed=seed)) for seed in SEEDS]


def random_mdps(*shape):
    return [tabrl.envs.random_mdp(*shape, seed=seed) for seed in SEEDS]


def queue(places, unit):
    """Faster service costs more, and so does each customer who waits."""

    def outcomes(waiting, rate):
        cost, moves = unit * (0.1 * waiting + 5 * rate**2), [(0.35, 1), (rate, -1), (0.65 - rate, 0)]
        return [(p, min(max(waiting + move, 0), places), -cost, False) for p, move in moves]

    return tabrl.MDP([[outcomes(waiting, rate) for rate in (0.1, 0.3, 0.45, 0.6)] for waiting in range(places + 1)])


def machine(stages):
    """Run it, and risk a breakdown that grows with its wear, or replace it."""

    def run(wear):
        risk, pay = 0.001 + 0.05 * wear / stages, 1 - 0.5 * wear / stages
        worn = min(wear + 1, stages - 1)
        return [(risk, 0, -30, False), ((1 - risk) / 2, wear, pay, False), ((1 - risk) / 2, worn, pay, False)]

    return tabrl.MDP([[run(wear), [(1, 0, -5, False)]] for wear in range(stages)])


def shortfall(task, result):
    return abs(1 - tabrl.solve(task, policy=result).start_value / tabrl.solve(task).start_value)


FAMILIES = {
    "The six Gymnasium tables, 3 seeds each": [*GYMNASIUM, gymnasium.make("Taxi-v4", is_rainy=True)] * 3,
    **{f"Random slippery lakes, {size} × {size}": lakes(size) for size in (8, 12, 16)},
    **{f"Random MDPs, {n:,} states and {m} actions": random_mdps(n, m) for n, m in [(50, 4), (500, 6), (2000, 5)]},
    "Queues of 10 to 90 places, with costs from 10⁻⁶ to 10⁶": [queue(10 + 20 * k, 1000.0 ** (k - 2)) for k in range(5)],
    "Machines that wear out in 20 to 100 stages": [machine(20 * k) for k in range(1, 6)],
    "A random MDP, 20,000 states and 5 actions": [tabrl.envs.random_mdp(20_000, 5, seed=SEEDS[0])],
}

if __name__ == "__main__":
    tabrl.train("FrozenLake-v1")  # to compile
    header("Tasks", "Within 1%", "Say converged", "Worst", "Slowest")
    for name, tasks in FAMILIES.items():
        results = [tabrl.train(task, seed=seed, progress=False) for seed, task in enumerate(tasks)]
        short = np.array([shortfall(task, result) for task, result in zip(tasks, results, strict=True)])
        counts = f"{(short < 0.01).sum()} of {len(tasks)}", str(sum(result.converged for result in results))
        slowest = f"{max(result.seconds for result in results):.1f} s"
        row(name, *counts, f"{short.max():.2%}", slowest)
