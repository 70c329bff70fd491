"""`tune` against published rules and SciPy, and `train(baseline=...)` against its own rule.

python rules_of_thumb.py lost-sales | criss-cross | reals | baselines [STEPS]...
"""

import functools
import sys
import time
import warnings

import numpy as np
from large import inventory, queues, rules
from scipy.optimize import differential_evolution
from timing import header, row

import tabrl

AVERAGE = {"gamma": "average", "progress": False}
JUDGING = {"episodes": 32, "seed": 1000, "progress": False}
LEAD_TIME = 9


def timed(call):
    """Gives its answer, its seconds and its CPU seconds."""
    began = time.perf_counter(), time.process_time()
    return call(), time.perf_counter() - began[0], time.process_time() - began[1]


def tuned(simulator, rule, params, seed=0):
    """The first call, on a tiny budget, compiles both."""
    tabrl.tune(simulator, rule, params, steps=1, seed=seed, **AVERAGE)
    return timed(lambda: tabrl.tune(simulator, rule, params, seed=seed, **AVERAGE))


def lost_sales():
    header("Task", "Level, cap", "Cost", "Published", "Over by", "Seconds", "CPU seconds")
    for seed, (name, case) in enumerate(inventory.long_lost_sales()):
        params = {"level": range(150), "cap": range(case.simulator.n_actions)}
        result, *seconds = tuned(case.simulator, rules.capped_base_stock, params, seed)
        estimate = tabrl.evaluate(case.simulator, result, max_steps=2**18, **JUDGING)
        cost = f"{-estimate.value:.3f} ± {estimate.high - estimate.value:.3f}"
        found = ", ".join(map(str, result.params.values()))
        row(name, found, cost, f"{-case.heuristic:.3f}", f"{estimate.value / case.heuristic - 1:.2%}", *seconds)


def criss_cross():
    header("Seed", "Threshold", "Value", "Seconds", "CPU seconds")
    simulator = dict(queues.criss_cross())["Criss-cross, 0.9, 1"].simulator
    costs = {}
    for seed in range(3):
        result, *seconds = tuned(simulator, rules.criss_cross_threshold, {"threshold": range(40)}, seed)
        threshold = result.params["threshold"]
        if threshold not in costs:
            costs[threshold] = tabrl.evaluate(simulator, result, max_steps=2**24, **JUDGING).with_interval()
        row(str(seed), threshold, costs[threshold], *seconds)


def linear_order(state, base, w0, w1, w2, w3, w4, w5, w6, w7, w8):
    """The order falls by a share of the stock, and of each order that is on its way."""
    weights = (w0, w1, w2, w3, w4, w5, w6, w7, w8)
    order = base
    for k in range(LEAD_TIME):
        order -= weights[k] * state[k]
    return int(min(max(order, 0), 15))


def reals():
    """Differential evolution has its defaults, and 20,000 steps on common random numbers for each candidate."""
    simulator = inventory.lost_sales("Poisson", 19, LEAD_TIME)
    bounds = {"base": (0.0, 40.0)} | {f"w{k}": (0.0, 1.0) for k in range(LEAD_TIME)}
    result, seconds, cpu_seconds = tuned(simulator, linear_order, bounds)

    def true_cost(values):
        policy = functools.partial(linear_order, **dict(zip(bounds, map(float, values), strict=True)))
        return -tabrl.evaluate(simulator, policy, gamma="average", max_steps=2**16, **JUDGING).value

    def sampled_cost(values):
        rng = np.random.default_rng(0)
        values = values.tolist()
        state = simulator.reset(rng)
        total = 0.0
        for _ in range(20_000):
            state, reward, _ = simulator.step(state, linear_order(state, *values), rng)
            total -= reward
        return total / 20_000

    target = true_cost(result.params.values())
    header("Method", "Cost", "Seconds", "CPU seconds")
    row("tune", f"{target:.3f}", seconds, cpu_seconds)
    began = time.perf_counter(), time.process_time()
    found, *taken = timed(
        lambda: differential_evolution(
            sampled_cost,
            list(bounds.values()),
            rng=0,
            polish=False,
            callback=lambda intermediate_result: time.process_time() - began[1] > 12 * cpu_seconds,
        )
    )
    row("differential evolution, stopped at 12 times those CPU seconds", f"{true_cost(found.x):.3f}", *taken)


def baselines(*budgets):
    """A budget of 0 is none. The gain is measured again, on other random numbers."""
    header("Task", "Steps", "Result", "Its own gain", "Gain again", "Clearly worse", "CPU seconds")
    for steps in map(int, map(float, budgets or (1e3, 1e5, 1e7, 0))):
        for seed, (name, case, rule) in enumerate(rules.thirteen()):
            call = {"gamma": case.gamma, "steps": steps or None, "seed": seed, "progress": False}
            result, _, seconds = timed(lambda: tabrl.train(case.simulator, baseline=rule, **call))  # noqa: B023
            lengths = {"max_steps": 2**17} if case.gamma == "average" else {"episodes": 100_000}
            gain = tabrl.evaluate(case.simulator, result, baseline=rule, **JUDGING | lengths).gain
            kind = "the rule" if "chosen" in result.facts() else type(result.algorithm).__name__
            cells = f"{result.estimate.gain.value:.3g}", gain.with_interval(), "yes" if gain.high < 0 else "no"
            row(name, f"{steps:,}" if steps else "no budget", kind, *cells, seconds)


if __name__ == "__main__":
    warnings.simplefilter("ignore", tabrl.ConvergenceWarning)
    part, *rest = sys.argv[1:]
    {"lost-sales": lost_sales, "criss-cross": criss_cross, "reals": reals, "baselines": baselines}[part](*rest)
