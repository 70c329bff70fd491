"""What `result.tree` loses, and whether an exported policy acts as its result does.

python deploying.py trees|exports FOLDER [TEXT IN THE NAME]...

Each policy is trained once, and kept in the folder.
"""

import pickle
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from large import fields, finance, inventory
from timing import header, row

import tabrl

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from maintenance import machine

STATES = 10_000
WITHOUT_TABRL = """
import pickle, runpy, sys, time
sys.modules["tabrl"] = sys.modules["numba"] = None
action = runpy.run_path(sys.argv[1])["action"]
states = pickle.load(sys.stdin.buffer)
began = time.process_time()
pickle.dump(([action(state, None) for state in states], time.process_time() - began), sys.stdout.buffer)
"""


def lot_sizing():
    def step(stock, order, rng):
        balance = stock + order - rng.poisson(4)
        left = max(balance, 0)
        return left, -20 * (order > 0) - left, False, {"lost": left - balance}

    return tabrl.Simulator(lambda rng: 0, step, n_actions=31, legal=lambda stock, order: stock + order <= 30)


AVERAGE = {"gamma": "average"}
NETWORK = {"algorithm": tabrl.FittedPolicyIteration(), "workers": 1}
SARSA = {"algorithm": tabrl.Sarsa(alpha=0.06, lam=0.9, features=tabrl.Tiles(8, 8)), "episodes": 2000}
# The source, the most leaves, and the options of `train`.
TASKS = {
    "one machine": (machine, 8, AVERAGE),
    "eight machines": (fields.maintenance().simulator, 8, AVERAGE | NETWORK | {"steps": 60_000_000}),
    "lot sizing": (lot_sizing(), 8, AVERAGE | {"at_most": {"lost": 0.2}}),
    "lost sales": (inventory.lost_sales("Poisson", 4, 6), 16, AVERAGE | NETWORK),
    "perishable": (inventory.perishable().simulator, 8, AVERAGE),
    "dual sourcing": (inventory.dual_sourcing().simulator, 8, AVERAGE | NETWORK | {"steps": 30_000_000}),
    "put": (finance.put().simulator, 8, NETWORK | {"gamma": finance.put().gamma, "steps": 30_000_000}),
    "sensors": (fields.sensors().simulator, 8, AVERAGE | NETWORK),
    "MountainCar": ("MountainCar-v0", 8, SARSA),
}


def trained(name, folder):
    source, _, options = TASKS[name]
    if not (path := folder / f"{name}.npz").exists():
        tabrl.train(source, seed=0, progress=False, **options).save(path)
    return tabrl.load(path)


def trees(folder, texts):
    header("Task", "Full policy", "Leaves allowed", "Leaves", "Full value", "Tree's gain", "Loss", "CPU seconds")
    for name, (source, leaves, _) in TASKS.items():
        if texts and not any(text in name for text in texts):
            continue
        full = trained(name, folder)
        began = time.process_time()
        tree = full.tree(source, leaves, seed=0)
        seconds = time.process_time() - began
        tree.save(folder / f"{name} tree.npz")
        value, gain = tree.estimate.baseline, tree.estimate.gain
        sizes = " + ".join(str(len(one.probabilities)) for one in tree.stored_policy.trees)
        numbers = f"{value:.3f}", f"{gain.value:.3f} ± {gain.high - gain.value:.3f}", f"{-gain.value / abs(value):.2%}"
        row(name, full.value_function.kind, str(leaves), sizes, *numbers, f"{seconds:.0f}")


def each_kind(folder):
    """Results, each with random states. Some of those lie far from any that it was trained on."""
    rng = np.random.default_rng(0)
    pipelines = rng.poisson(rng.uniform(1, 9, (STATES, 1)), (STATES, 6)).tolist()
    cars = rng.uniform([-1.3, -0.08], [0.7, 0.08], (STATES, 2)).tolist()
    numbered = rng.integers(500, size=STATES).tolist()
    yield "table", trained("perishable", folder), rng.integers(7, size=(STATES, 4)).tolist()
    yield "solution", tabrl.solve("Taxi-v4"), numbered
    matrix = tabrl.Sarsa(alpha=0.01, features=rng.normal(size=(500, 8)))
    yield "feature matrix", tabrl.train("Taxi-v4", matrix, steps=100_000, seed=0), numbered
    yield "tiles", trained("MountainCar", folder), cars
    yield "quantile tiles", tabrl.train("MountainCar-v0", steps=100_000, seed=0), cars
    yield "network", trained("lost sales", folder), pipelines
    yield "network, Product", trained("eight machines", folder), rng.integers(15, size=(STATES, 8)).tolist()
    yield "tree", trained("lost sales", folder).tree(TASKS["lost sales"][0], 16, seed=0), pipelines
    age, ward, treated = rng.uniform(20, 90, STATES), rng.choice(["east", "west"], STATES), rng.integers(2, size=STATES)
    reward = rng.normal(treated * np.where((age > 60) & (ward == "east"), 1, -1))
    log = tabrl.read_log(
        {"age": age, "ward": ward, "action": treated, "reward": reward}, state=["age", "ward"], bandit=True
    )
    yield "tree from a log", tabrl.train(log, seed=0), list(zip(age.tolist(), ward.tolist(), strict=True))


def exports(folder, texts):
    header("Policy", "Same actions", "Microseconds a call", "Size in kB")
    for name, result, states in each_kind(folder):
        result.export(path := folder / "policy.py")
        command = [sys.executable, "-c", WITHOUT_TABRL, path]
        actions, seconds = pickle.loads(subprocess.check_output(command, input=pickle.dumps(states)))
        same = sum(action == result.action(state, None) for state, action in zip(states, actions, strict=True))
        row(name, f"{same:,} of {STATES:,}", f"{1e6 * seconds / STATES:.0f}", f"{path.stat().st_size / 1000:,.0f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", tabrl.ConvergenceWarning)
    {"trees": trees, "exports": exports}[sys.argv[1]](Path(sys.argv[2]), sys.argv[3:])
