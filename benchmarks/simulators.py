"""What a simulator costs: its steps, its compiling, its start in a second process, and a large table's `legal`."""

import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
from timing import ALPHA, EPSILON, GAMMA, RATES, header, row, seconds, training

import tabrl

Q = tabrl.QLearning(**RATES)
EXAMPLE = Path(__file__).parents[1] / "examples" / "inventory.py"
# Each program defines `job`, which is timed in a new process.
INVENTORY = f"""
shop = runpy.run_path({str(EXAMPLE)!r})["shop"]
job = lambda: tabrl.train(shop, tabrl.QLearning(alpha=0.1, epsilon=0.1), steps=10)
"""
LARGE_DICT = """
prices = {7 * k: k / 2 for k in range(3000)}
job = tabrl.Simulator(lambda rng: 0, lambda s, a, rng: (0, prices[7 * rng.integers(3000)], False), 1, 1).task
"""
LEGAL = """
legal = lambda state, order: sum(state) + order <= 53
job = tabrl.Simulator(lambda rng: (0,) * 4, lambda s, a, rng: (s, 0, False), (54, 21, 21, 21), 21, legal=legal).layout
"""


def steps_a_second(steps=10_000_000):
    example = runpy.run_path(str(EXAMPLE))
    step, size = numba.njit(example["step"]), example["CAPACITY"] + 1

    @numba.njit
    def by_hand(rng):
        q, stock = np.zeros((size, size)), 0
        for _ in range(steps):
            order = int(rng.random() * (size - stock)) if rng.random() < EPSILON else q[stock, : size - stock].argmax()
            left, reward, _ = step(stock, order, rng)
            q[stock, order] += ALPHA * (reward + GAMMA * q[left, : size - left].max() - q[stock, order])
            stock = left

    hand, ours = seconds(lambda: by_hand(np.random.default_rng(0)), training(example["shop"], Q, steps))
    speed = f"{steps / ours / 1e6:.1f} M steps/s, {hand / ours:.2f}x a Numba loop written by hand"
    row("Q-learning on the inventory simulator", speed)


def left_to_python(steps=50_000):
    def step(t, action, rng):
        return t + 1, (t > 1000) * 2**40 * 2**40 % 7, False

    job = training(tabrl.Simulator(lambda rng: 0, step, 1, 1, lambda t: 0), Q, steps)
    row("A compiled step that Python takes again", f"{seconds(job)[0] / (steps - 1000) * 1e6:.0f} µs")


def starts(name, program):
    code = (
        f"import runpy, time, tabrl\n{program}\nbegan = time.perf_counter()\njob()\nprint(time.perf_counter() - began)"
    )
    with tempfile.TemporaryDirectory() as cache:
        inside = []

        def process():
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            inside.append(float(subprocess.check_output([sys.executable, "-c", code], env=environment)))

        whole = seconds(process, repeats=6)[0]
    row(name, f"{inside[0]:.1f} s the first time; then {min(inside):.2f} s, in a process of {whole:.2f} s")


if __name__ == "__main__":
    header("Job", "Measured")
    steps_a_second()
    left_to_python()
    starts("The first 10 steps of the inventory simulator", INVENTORY)
    starts("Compiling a step that reads a dict of 3,000 entries", LARGE_DICT)
    starts("`legal` over 10.5 million pairs", LEGAL)
