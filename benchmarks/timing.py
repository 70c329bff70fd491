"""What the benchmarks share: the settings, the clock, and the C baseline, which needs a C compiler."""

import ctypes
import functools
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import tabrl
from tabrl.engine.resolve import open_task

ALPHA, EPSILON, GAMMA = 0.1, 0.1, 0.99
RATES = {"alpha": ALPHA, "epsilon": EPSILON}
TASKS = ("FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1")
OUTCOME = np.dtype([("upto", "f8"), ("reward", "f8"), ("next", "i4"), ("terminated", "i4")])


def seconds(*jobs, repeats=5):
    """The best time of each job. They take turns, so that a busy moment does not favour one."""
    best = np.full(len(jobs), np.inf)
    for _ in range(repeats):
        for k, job in enumerate(jobs):
            began = time.perf_counter()
            job()
            best[k] = min(best[k], time.perf_counter() - began)
    return best


def row(name, *cells):
    print(
        "| " + " | ".join([name, *(cell if isinstance(cell, str) else f"{cell:.3g}" for cell in cells)]) + " |",
        flush=True,
    )


def header(*names):
    print()
    row(*names)
    print("|---" * len(names) + "|")


def training(source, algorithm, steps):
    return lambda: tabrl.train(source, algorithm, gamma=GAMMA, steps=steps, seed=0, progress=False)


@functools.cache
def c_library(name):
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name(f"{name}.c"), f"{folder}/{name}.so"
        subprocess.run(["cc", "-O3", "-march=native", "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
        return ctypes.CDLL(library)


def _c_function():
    learn = c_library("baseline").learn
    learn.argtypes = [*[ctypes.c_void_p] * 3, ctypes.c_int64, *[ctypes.c_double] * 3]
    return learn


def _outcomes(first, probability, *columns):
    cumulative = np.cumsum(probability)
    upto = cumulative - np.repeat(np.append(0, cumulative)[first[:-1]], np.diff(first))
    return np.rec.fromarrays(np.broadcast_arrays(upto, *columns), OUTCOME)


def baseline(source, steps):
    """A job that runs the C baseline, and gives its table."""
    task, learn = open_task(source), _c_function()
    table, starts = task.table, np.flatnonzero(task.table.start)
    arrays = (
        table.indptr,
        _outcomes(table.indptr, table.probability, table.reward, table.next_state, table.terminated),
        _outcomes(np.array([0, len(starts)]), table.start[starts], 0, starts, 0),
    )
    shape = len(task.layout.states), len(task.layout.actions)

    def job():
        fields = np.array(
            [*(array.ctypes.data for array in arrays), len(starts), shape[1], task.clock.max_steps or steps]
        )
        q, returns = np.zeros(shape), np.empty(steps)
        learn(fields.ctypes.data, q.ctypes.data, returns.ctypes.data, steps, ALPHA, EPSILON, GAMMA)
        return q

    return job


def gymnasium_loop(name, steps):
    """A job that runs Q-learning as people write it by hand."""
    import gymnasium

    def job():
        env, rng = gymnasium.make(name), np.random.default_rng(0)
        q, (state, _) = np.zeros((env.observation_space.n, env.action_space.n)), env.reset(seed=0)
        for _ in range(steps):
            options = range(q.shape[1]) if rng.random() < EPSILON else np.flatnonzero(q[state] == q[state].max())
            action = options[int(rng.random() * len(options))]
            after, reward, terminated, truncated, _ = env.step(action)
            q[state, action] += ALPHA * (reward + (0 if terminated else GAMMA * q[after].max()) - q[state, action])
            state = env.reset()[0] if terminated or truncated else after

    return job
