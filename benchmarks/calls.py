"""The calls around learning, small and large, from Python and the command line. Name some to run those."""

import collections
import os
import subprocess
import sys
import tempfile
import warnings

import numpy as np
from timing import RATES, header, row, seconds

import tabrl
from tabrl.policy_table import read_policy, write_policy

Q = tabrl.QLearning(**RATES)
Stock = collections.namedtuple("Stock", "shelf backroom")
TASKS = """
import tabrl
small, large = (tabrl.envs.random_mdp(n, 4, 3, seed=7) for n in (50, 100_000))
"""


def shop(size):
    def step(stock, order, rng):
        sold = min(stock.shelf, rng.integers(size // 4 + 2))
        moved = min(stock.backroom, size - 1 - stock.shelf + sold)
        return Stock(stock.shelf - sold + moved, rng.integers(size)), sold - 0.1 * order, False

    return tabrl.Simulator(lambda rng: Stock(rng.integers(size), 0), step, actions=[0, 5, 20], max_steps=5)


def learned(size):
    return tabrl.train(shop(size), Q, steps=20 * size**2, seed=0, progress=False)


def grid(size):
    return tabrl.envs.gridworld(["S" + "." * (size - 1), *["." * size] * (size - 2), "." * (size - 1) + "G"])


def study(n_settings, **options):
    settings = tabrl.grid(tabrl.Sarsa, alpha=np.linspace(0.05, 0.9, n_settings), epsilon=0.1)
    return tabrl.sweep("FrozenLake8x8-v1", settings, episodes=200, runs=100, seed=0, progress=False, **options)


def explaining(steps):
    return lambda: tabrl.explain("Taxi-v4", tabrl.Sarsa(lam=0.9, **RATES), steps=steps, seed=0)


def writing(size):
    result = learned(size)
    return lambda: write_policy(result, "policy.csv")


def reading(size):
    write_policy(learned(size), "policy.csv")
    return lambda: tabrl.evaluate(shop(size), read_policy("policy.csv"), episodes=size**2, seed=0, progress=False)


def comparing(size):
    result = learned(size)
    return lambda: tabrl.evaluate(
        shop(size), result, baseline=lambda stock: 5, episodes=size**2, seed=0, progress=False
    )


def planning(horizon):
    return lambda: tabrl.train("FrozenLake8x8-v1", Q, horizon=horizon, steps=10**6, seed=0, progress=False)


def calling_back(calls):
    return lambda: tabrl.train("Taxi-v4", Q, steps=10**6, callback=len, every=10**6 // calls, seed=0, progress=False)


def mapping(size):
    solution = tabrl.solve(grid(size))
    return lambda: tabrl.plots.save(tabrl.plots.value_map(solution), "map.png")


def plotting(episodes):
    result = tabrl.train("FrozenLake-v1", Q, episodes=episodes, runs=10, seed=0, progress=False)
    return lambda: tabrl.plots.save(result.plot(), "curve.png")


def animating(episodes):
    return lambda: tabrl.animate("FrozenLake-v1", tabrl.solve("FrozenLake-v1"), "lake.gif", episodes=episodes, seed=0)


def measuring(measure):
    return lambda n_settings: lambda: study(n_settings, measure=measure)


def reporting(n_settings):
    done = study(n_settings)
    return lambda: (done.to_latex(), done.report("report.html"))


def command(line):
    words = [sys.executable, "-m", "tabrl"]
    return lambda size: lambda: subprocess.run([*words, *line.format(size).split()], check=True, capture_output=True)


RULE = "--algorithm q-learning --alpha 0.1 --epsilon 0.1 --seed 0"
JOBS = {  # what makes the job of a size, and the two sizes
    "`explain` of Sarsa(λ), steps": (explaining, 20, 10_000),
    "`write_policy`, found states on a side": (writing, 10, 500),
    "`read_policy` and `evaluate`, the same": (reading, 10, 500),
    "`evaluate` with a baseline, the same": (comparing, 10, 500),
    "`train` with a horizon of": (planning, 10, 5000),
    "`train` with a callback, calls": (calling_back, 10, 10_000),
    "`value_map`, cells on a side": (mapping, 10, 500),
    "A curve of ten runs, episodes": (plotting, 100, 1_000_000),
    "`animate`, episodes": (animating, 1, 10),
    "`sweep` by return, settings": (measuring("return"), 2, 100),
    "`sweep` by regret, settings": (measuring("regret"), 2, 100),
    "`sweep` by return, regret and value, settings": (measuring(["return", "regret", "value"]), 2, 100),
    "LaTeX and a report, settings": (reporting, 2, 1000),
    "`tabrl explain`, steps": (command("explain Taxi-v4 --algorithm sarsa --lam 0.9 --steps {}"), 20, 2000),
    "`tabrl train --out p.csv`": (command("train tasks.py:{0} --steps 2e6 --out {0}.csv " + RULE), "small", "large"),
    "`tabrl evaluate --policy p.csv`": (
        command("evaluate tasks.py:{0} --policy {0}.csv --baseline 0"),
        "small",
        "large",
    ),
    "`tabrl sweep --measure return,regret`, runs": (
        command("sweep Taxi-v4 --measure return,regret --episodes 200 --runs {} " + RULE),
        10,
        10_000,
    ),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with open("tasks.py", "w") as file:
            file.write(TASKS)
        header("Call", "Small", "Seconds", "Large", "Seconds")
        for name, (make, *sizes) in JOBS.items():
            if any(word in name for word in sys.argv[1:] or [""]):
                cells = [
                    (size if isinstance(size, str) else f"{size:,}", seconds(make(size), repeats=2)[0])
                    for size in sizes
                ]
                row(name, *cells[0], *cells[1])
