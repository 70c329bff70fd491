"""What a sweep of many short runs costs, beside one long run, and how much memory it takes at ten times the size.

Run it on a quiet machine:  python benchmarks/sweeps.py
"""

import argparse
import subprocess
import sys
import time

import numpy as np
import psutil

import tabrl

TASKS = ("FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1")
EPISODES, RUNS, LONG_RUN = 100, 1000, 50_000_000


def settings(n_alphas=10):
    return tabrl.grid(tabrl.QLearning, alpha=np.linspace(0.1, 0.9, n_alphas), epsilon=np.linspace(0.05, 0.15, 10))


def speed(call, task, each, **options):
    """Million steps per second, from call to return, over a call for `each` algorithm or list of them."""
    began = time.perf_counter()
    steps = sum(np.sum(call(task, one, seed=0, progress=False, **options).steps) for one in each)
    return steps / (time.perf_counter() - began) / 1e6


def speeds(task, cores):
    """Per core: one long run of the middle setting, the short runs by `train` alone, and the sweeps."""
    middle, short = tabrl.QLearning(alpha=0.5, epsilon=0.1), {"episodes": EPISODES, "runs": RUNS}
    tabrl.sweep(task, middle, episodes=1, runs=2)  # compiles, and imports
    return [
        speed(tabrl.train, task, [middle] * 3, steps=LONG_RUN),
        speed(tabrl.train, task, settings(), workers=1, **short),
        *(speed(tabrl.sweep, task, [settings()], workers=workers, **short) / workers for workers in cores),
    ]


def peak_megabytes(n_alphas, runs):
    """Of a fresh process, Python and its libraries included, sampled every 10 ms."""
    child, peak = psutil.Popen([sys.executable, __file__, "--only-sweep", str(n_alphas), str(runs)]), 0
    while child.poll() is None:
        peak = max(peak, child.memory_info().rss)
        time.sleep(0.01)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only-sweep", nargs=2, type=int, metavar=("ALPHAS", "RUNS"), help=argparse.SUPPRESS)
    parser.add_argument("--no-memory", action="store_true", help="skip the large sweeps")
    arguments = parser.parse_args()
    if arguments.only_sweep:
        n_alphas, runs = arguments.only_sweep
        tabrl.sweep(TASKS[-1], settings(n_alphas), episodes=EPISODES, runs=runs, seed=0, progress=False).to_frame()
        return
    from joblib import cpu_count

    cores = sorted({1, cpu_count()})
    print(f"Million steps per second per core: 100 settings × {RUNS:,} runs × {EPISODES} episodes of Q-learning\n")
    print(
        "| Task | One long run | Short runs, by train |",
        " | ".join(f"Sweep, workers={workers}" for workers in cores),
        "|",
    )
    print("|---" * (3 + len(cores)) + "|")
    for task in TASKS:
        long_run, *short = speeds(task, cores)
        print(f"| {task} | {long_run:.0f} |", " | ".join(f"{one:.0f} ({one / long_run:.2f}x)" for one in short), "|")
    if not arguments.no_memory:
        print(f"\n| Settings × runs, on {TASKS[-1]} | Peak memory |\n|---|---|")
        for n_alphas, runs in ((10, RUNS), (100, RUNS), (10, 10 * RUNS)):
            print(f"| {10 * n_alphas:,} × {runs:,} | {peak_megabytes(n_alphas, runs):.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
