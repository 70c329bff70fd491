"""How often the default says "converged" on deceptive tasks, and how often it is then over 1% short.

    python benchmarks/convergence.py routes 1000 2000 0.2

The arguments are a generator, a range of seeds, and a share of the usual cap on work, since the tasks that reach the
cap take most of the time. Every third task is a simulator.

With a table, the verdict also has the exact optimum to go by. The last column counts the tables on which that alone
overruled the stopping rule.
"""

import sys
import time
import warnings
from collections import Counter
from unittest import mock

import deceptive
from timing import header, row

import tabrl
from tabrl.training import count_and_plan
from tabrl.training.validation import Validation

COLUMNS = "Tasks", "Converged", "Converged but over 1% short", "Not converged and over 1% short", "Overruled"


def judge(blueprint, is_simulator, seed):
    """One count for each of the columns."""
    exact_regret = Validation._exact_regret
    overruled = []

    def watched(validation):
        regret = exact_regret(validation)
        overruled.append(regret > 2 * validation.plan.check.allowed_gap)
        return regret

    source = blueprint.simulator() if is_simulator else blueprint.table()
    with mock.patch.object(Validation, "_exact_regret", watched):
        result = tabrl.train(source, gamma=blueprint.gamma, seed=seed, progress=False)
    is_short = blueprint.shortfall(result) > 0.01
    counts = 1, result.converged, result.converged and is_short, is_short and not result.converged, any(overruled)
    return dict(zip(COLUMNS, map(int, counts), strict=True))


if __name__ == "__main__":
    warnings.simplefilter("ignore", tabrl.ConvergenceWarning)
    generator = getattr(deceptive, sys.argv[1])
    count_and_plan.MOST_WORK *= float(sys.argv[4])
    totals = {"Tables": Counter(), "Simulators": Counter()}
    for seed in range(int(sys.argv[2]), int(sys.argv[3])):
        began = time.process_time()
        blueprint = generator(seed)
        kind = "Tables" if seed % 3 else "Simulators"
        counts = judge(blueprint, kind == "Simulators", seed)
        totals[kind].update(counts)
        seconds = f"{time.process_time() - began:.1f} s"
        print(seed, kind, *counts.values(), seconds, blueprint.gamma, sorted(blueprint.traits), file=sys.stderr)
    header("", *COLUMNS)
    for kind, total in totals.items():
        row(kind, *(str(total[column]) for column in COLUMNS))
