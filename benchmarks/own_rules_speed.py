"""The rules of examples/own_rules.py and own_linear_rules.py, as a share of the nearest built-in rule's speed."""

import runpy
import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from timing import RATES, TASKS, header, row, seconds, training

import tabrl

STEPS = 20_000_000


def example(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / name))


def linear_rules():
    defined = example("own_linear_rules.py")
    tasks = {"Taxi-v4": None, "MountainCar-v0": tabrl.Tiles()}
    pairs = {
        "QSigma": (partial(tabrl.ExpectedSarsa, epsilon=0.1), partial(defined["QSigma"], epsilon=0.1)),
        "OwnTDC": (tabrl.TDC, defined["OwnTDC"]),
        "OwnReinforce": (partial(tabrl.Reinforce, baseline=False), defined["OwnReinforce"]),
    }

    def job(task, rule):
        if rule.learns != "v":
            return training(task, rule, STEPS // 10)
        return lambda: tabrl.predict(task, "uniform", rule, steps=STEPS // 10, seed=0, progress=False)

    header("Times the built-in rule's speed", "Taxi, a table", "MountainCar, tiles")
    for name, kinds in pairs.items():
        jobs = [[job(task, kind(alpha=1e-4, features=one)) for kind in kinds] for task, one in tasks.items()]
        row(name, *(f"{built_in / own:.2f}" for built_in, own in (seconds(*two, repeats=3) for two in jobs)))


def tabular_rules():
    defined = example("own_rules.py")
    header("Times Q-learning's speed", *TASKS, "Geometric mean")
    for name in ("MaxminQLearning", "SpeedyQLearning", "CountBonus"):
        # Speedy Q-learning diverges at a constant step size, so each rule is compared at its own default.
        rule = defined[name](**RATES | ({"alpha": tabrl.Inverse()} if name == "SpeedyQLearning" else {}))
        rules = tabrl.QLearning(alpha=rule.alpha, epsilon=rule.epsilon), rule
        times = [seconds(*(training(task, one, STEPS) for one in rules), repeats=3) for task in TASKS]
        ratios = [built_in / own for built_in, own in times]
        row(name, *(f"{ratio:.2f}" for ratio in [*ratios, geometric_mean(ratios)]))


if __name__ == "__main__":
    for part in (tabular_rules, linear_rules):
        if sys.argv[1:] in ([], [part.__name__]):
            part()
