"""How often the 95% intervals of `tabrl.evaluate` hold the exact value, on slow queues and on rare losses.

Usage: python benchmarks/evaluate_coverage.py [seeds]
"""

import sys
import time

import numpy as np
from timing import header, row

import tabrl


def simulator(start, step):
    return tabrl.Simulator(lambda rng: start, step, n_actions=1)


def birth_and_death(up, top, start=0):
    """It costs its length. By detailed balance, a length's probability is proportional to a power of the load."""

    def step(length, action, rng):
        return min(length + 1, top) if rng.random() < up else max(length - 1, 0), -length, False

    lengths = np.arange(top + 1)
    return simulator(start, step), "average", -np.average(lengths, weights=(up / (1 - up)) ** lengths)


def mm1(load, start=0):
    return birth_and_death(load / (1 + load), 10_000, start)


def md1(load):
    """The waiting time, by Lindley's recursion. Its mean is the Pollaczek-Khinchine formula's."""

    def step(wait, action, rng):
        return max(0.0, wait + 1 - rng.exponential(1 / load)), -wait, False

    task = tabrl.Simulator(lambda rng: 0.0, step, observe=lambda wait: 0, n_actions=1)
    return task, "average", -load / (2 * (1 - load))


def tandem(load):
    """Two stations in a row, in continuous time. By Burke's theorem, each is an M/M/1 queue."""

    def step(queues, action, rng):
        first, second = queues
        duration = rng.exponential(1 / (load + 2))
        cost = (first + second) * duration
        event = rng.random() * (load + 2)
        if event < load:
            first += 1
        elif event < load + 1 and first:
            first -= 1
            second += 1
        elif event >= load + 1 and second:
            second -= 1
        return (first, second), -cost, False, duration

    task = tabrl.Simulator(lambda rng: (0, 0), step, observe=lambda queues: 0, n_actions=1)
    return task, "average", -2 * load / (1 - load)


def rare_loss(probability, length=1, noise=0.0):
    """An episode pays 1, and loses as much on average in its last step."""

    def step(t, action, rng):
        if t + 1 < length:
            return t + 1, 0.0, False
        return t, 1 + noise * rng.normal() - (rng.random() < probability) / probability, True

    return simulator(0, step), 1, 0.0


def endless_rare_loss(probability, gamma):
    return simulator(0, lambda state, action, rng: (0, 1 - (rng.random() < probability) / probability, False)), gamma, 0


TASKS = {
    "A fair walk on 0 to 300": birth_and_death(0.5, 300),
    "A fair walk on 0 to 1,000": birth_and_death(0.5, 1000),
    "M/M/1 at load 0.95, starting with 2,000 waiting": mm1(0.95, 2000),
    "M/M/1 at load 0.99": mm1(0.99),
    "M/D/1 waiting times at load 0.995": md1(0.995),
    "Two queues in tandem at load 0.98, with durations": tandem(0.98),
    "A loss in 1 episode of 10,000": rare_loss(1e-4),
    "A loss in 1 episode of 100,000": rare_loss(1e-5),
    "The same in episodes of 50 steps, with noise": rare_loss(1e-5, 50, 1.0),
    "A loss in 1 step of 100,000, at γ = 0.99": endless_rare_loss(1e-5, 0.99),
    'The same under `"average"`': endless_rare_loss(1e-5, "average"),
}

if __name__ == "__main__":
    n_seeds = int(sys.argv[1]) if sys.argv[1:] else 40
    header("Task", "Exact", "Covered", "Open intervals", "Median width", "CPU seconds")
    for name, (task, gamma, exact) in TASKS.items():
        tabrl.evaluate(task, "uniform", gamma=gamma, episodes=2, max_steps=100)  # to compile
        began = time.process_time()
        found = [tabrl.evaluate(task, "uniform", gamma=gamma, seed=seed, progress=False) for seed in range(n_seeds)]
        seconds = (time.process_time() - began) / n_seeds
        covered = sum(one.low <= exact <= one.high for one in found)
        widths = [one.high - one.low for one in found]
        row(name, f"{exact:.4g}", f"{covered} of {n_seeds}", np.isinf(widths).sum(), np.median(widths), seconds)
