"""What `train` does with no options on simulators that are too large for a table.

python large_simulators.py long|short|criss-cross|networks|others|fields [SEED] [TEXT IN THE NAME]...
"""

import resource
import sys
import time
import warnings

from large import fields, finance, inventory, queues
from timing import header, row

import tabrl

EPISODES = 32  # under "average"


def named(*makers):
    return ((make.__name__, make()) for make in makers)


GROUPS = {
    "long": inventory.long_lost_sales,
    "short": inventory.short_lost_sales,
    "criss-cross": queues.criss_cross,
    "networks": queues.six_class_family,
    "others": lambda: named(
        *(inventory.backorders, inventory.dual_sourcing, inventory.perishable, queues.one_server),
        *(finance.put, finance.max_call, finance.battery),
    ),
    "fields": lambda: named(fields.heating, fields.maintenance, fields.transplants, fields.research, fields.sensors),
}


def measure(name, case, seed):
    case.simulator.task()  # which compiles it
    began = time.perf_counter(), time.process_time()
    result = tabrl.train(case.simulator, gamma=case.gamma, seed=seed, progress=False)
    seconds = time.perf_counter() - began[0], time.process_time() - began[1]
    lengths = {"episodes": EPISODES, "max_steps": case.steps // EPISODES}
    budget = lengths if case.gamma == "average" else {"episodes": case.steps}
    estimate = tabrl.evaluate(case.simulator, result, seed=seed + 1000, progress=False, **budget)
    row(
        name,
        f"{estimate.value:.3f} ± {(estimate.high - estimate.low) / 2:.3f}",
        f"{case.best:.3f}",
        f"{(case.best - estimate.value) / abs(case.best):.2%}",
        "" if case.heuristic is None else f"{case.heuristic:.3f}",
        type(result.algorithm).__name__,
        "yes" if result.converged else "no",
        *(f"{one:.0f}" for one in seconds),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", tabrl.ConvergenceWarning)
    group, *rest = sys.argv[1:]
    header("Task", "Value", "Best known", "Short by", "Heuristic", "Method", "Converged", "Seconds", "CPU seconds")
    for name, case in GROUPS[group]():
        if not rest[1:] or any(text in name for text in rest[1:]):
            measure(name, case, int(rest[0]) if rest else 0)
    print(f"\nAt most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB.")
