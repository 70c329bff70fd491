"""How near `tabrl.train` comes to the optimum with no options, on the Gymnasium tables and on unseen tasks."""

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from timing import header, row

import tabrl

SEEDS = range(1000, 1010)
GYMNASIUM = ["FrozenLake-v1", "FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1", "CliffWalkingSlippery-v1"]


def lakes(size):
    return [gymnasium.make("FrozenLake-v1", desc=generate_random_map(size, seed=seed)) for seed in SEEDS]


def random_mdps(*shape):
    return [tabrl.envs.random_mdp(*shape, seed=seed) for seed in SEEDS]


FAMILIES = {
    "The six Gymnasium tables, 3 seeds each": [*GYMNASIUM, gymnasium.make("Taxi-v4", is_rainy=True)] * 3,
    **{f"Random slippery lakes, {size} × {size}": lakes(size) for size in (6, 8, 12)},
    **{
        f"Random MDPs, {n:,} states and {m} actions": random_mdps(n, m)
        for n, m in [(50, 4), (200, 5), (500, 6), (2000, 5)]
    },
}

if __name__ == "__main__":
    header("Tasks", "Within 1%", "Median shortfall", "Worst", "Slowest")
    for name, tasks in FAMILIES.items():
        results = [tabrl.train(task, seed=seed, progress=False) for seed, task in enumerate(tasks)]
        best = np.array([tabrl.solve(task).start_value for task in tasks])
        found = [tabrl.solve(task, policy=result).start_value for task, result in zip(tasks, results, strict=True)]
        short = np.abs((best - found) / best)
        slowest = f"{max(result.seconds for result in results):.1f} s"
        row(name, f"{(short < 0.01).sum()} of {len(tasks)}", f"{np.median(short):.2%}", f"{short.max():.2%}", slowest)
