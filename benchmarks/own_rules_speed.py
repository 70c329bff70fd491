"""The rules of examples/own_rules.py, as a share of built-in Q-learning's speed."""

import runpy
from pathlib import Path
from statistics import geometric_mean

from timing import RATES, TASKS, header, row, seconds, training

import tabrl

STEPS = 20_000_000

if __name__ == "__main__":
    defined = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "own_rules.py"))
    header("Times Q-learning's speed", *TASKS, "Geometric mean")
    for name in ("MaxminQLearning", "SpeedyQLearning", "CountBonus"):
        # Speedy Q-learning diverges at a constant step size, so each rule is compared at its own default.
        rule = defined[name](**RATES | ({"alpha": tabrl.Inverse()} if name == "SpeedyQLearning" else {}))
        rules = tabrl.QLearning(alpha=rule.alpha, epsilon=rule.epsilon), rule
        times = [seconds(*(training(task, one, STEPS) for one in rules), repeats=3) for task in TASKS]
        ratios = [built_in / own for built_in, own in times]
        row(name, *(f"{ratio:.2f}" for ratio in [*ratios, geometric_mean(ratios)]))
