"""Every sampler that compiles, against NumPy's on the same random words, over ordinary and extreme arguments."""

import inspect
import itertools
import json
import math
import random
import subprocess
import sys
import warnings

import numpy as np
import pytest
from numba.extending import overload_method

import tabrl
from tabrl.jit.simulators.abi import RAISED, STATE, STREAM
from tabrl.jit.simulators.generator import COUNTER, PythonGenerator, RunGenerator
from tabrl.jit.user_code.checks.distributions import VALID_ARGUMENTS

ORDINARY = [0.25, 0.5, 0.9, 1.0, 2.0, 2.9, 12.0, 100.0]
EXTREME = [0.0, -0.0, -0.5, -3.0, 5e-324, 1e-300, 1e-17, 1e-15, 1e-9, 1e-3, 0.05, 1 - 1e-15, 1 + 1e-9, 1024.0, 1025.0]
EXTREME += [1e5, 1e9, 2.0**32, 6e9, 1e15, 6e18, 1e19, -6e18, 1e300, math.inf, -math.inf, math.nan]
DRAWS = [
    f"rng.{method}({', '.join('xyz'[: len(inspect.signature(is_valid).parameters)])})"
    for method, is_valid in VALID_ARGUMENTS.items()
]
DRAWS += [
    "rng.random()",
    "rng.standard_normal()",
    "rng.standard_exponential()",
    "rng.standard_cauchy()",
    "rng.binomial(p=y, n=x, size=2)[1]",
    "rng.poisson(COUNTS[int(x > 1)])",
    "rng.uniform(*(np.float32(0.1), np.float32(x)))",
    "rng.integers(x)",
    "rng.integers(x, y, endpoint=True) % 1009",
    "rng.integers(x, y, 3)[2] % 1009",
    "rng.choice(3, p=(x, 1 - x, 0.0))",
]
COUNTS = np.array([4, 200], np.uint8)


def step_of(draws):
    """An episode never sets `armed`, so the differential test passes. The draw is returned in the state."""
    lines = ["def step(state, action, rng):", "    armed, x, y, z = state", "    draw = 0.0"]
    lines += [f"    if armed and action == {k}: draw = float({text})" for k, text in enumerate(draws)]
    lines += ["    return (armed, draw if draw == draw else 0.0, float(draw != draw), 0.0), 0.0, False"]
    names = {"np": np, "COUNTS": COUNTS}
    exec("\n".join(lines), names)
    return names["step"]


def task_of(step, n_actions):
    return tabrl.Simulator(lambda rng: (0.0, 0.0, 0.0, 0.0), step, 1, n_actions, lambda state: 0).task()


def in_numpy(step, action, arguments, stream):
    rng = PythonGenerator(stream)
    try:
        state = step((1.0, *arguments), action, rng)[0]
    except Exception:
        return None
    return pytest.approx(state[1:3], rel=1e-8, abs=0), int(rng.words[COUNTER])


def when_compiled(task, action, arguments, stream):
    memory = np.zeros(task.dynamics.code.memory_layout.words)
    memory.view(np.uint64)[STREAM] = stream
    memory[STATE : STATE + 4] = 1.0, *arguments
    if task.dynamics.code.simulate(memory.ctypes.data, action, 0, 0) == RAISED:
        return None
    return tuple(memory[STATE + 1 : STATE + 3].tolist()), int(memory.view(np.uint64)[STREAM])


def faults_of(draws):
    step = step_of(draws)
    task = task_of(step, len(draws))
    assert task.dynamics.how.startswith("compiled"), task.dynamics.how
    chooser = random.Random(0)
    faults = {text: [] for text in draws}
    for action, text in enumerate(draws):
        pairs = list(itertools.product(ORDINARY + EXTREME, repeat=2))
        for x, y in pairs if "y" in text.partition("(")[2] else pairs[::4]:
            arguments = x, y, chooser.choice(ORDINARY + EXTREME)
            stream = chooser.getrandbits(63)
            expected = in_numpy(step, action, arguments, stream)
            before = task.dynamics.code.python.steps_taken
            if when_compiled(task, action, arguments, stream) != expected:
                faults[text].append(f"differs at {arguments}")
            if (
                expected
                and set(arguments) <= set(ORDINARY)
                and x <= 100 * y
                and task.dynamics.code.python.steps_taken > before
            ):
                faults[text].append(f"needs Python at {arguments}")
    return {text: found[:3] for text, found in faults.items() if found}


def test_draws_and_the_words_they_use_are_numpys():
    # In another process, since nothing can interrupt a compiled loop that rejects every draw.
    done = subprocess.run([sys.executable, __file__], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {}


def test_choice_never_takes_an_item_of_probability_zero():
    chances = np.array([0.5, 0.5 - 9e-7, 0], np.float32)
    task = task_of(lambda state, action, rng: ((0.0, float(rng.choice(3, p=chances)), 0.0, 0.0), 0.0, False), 1)
    draws = PythonGenerator(0).random(5_000_000)
    assert draws.max() > chances.sum(dtype=float)
    stream = int(draws.argmax()) * 0x9E3779B97F4A7C15 % 2**64
    assert when_compiled(task, 0, (0, 0, 0), stream)[0] == (1, 0)


@overload_method(RunGenerator, "vonmises")
def a_sampler_from_a_later_numba(rng, mu, kappa):
    return lambda rng, mu, kappa: mu


@pytest.mark.parametrize(
    "draw, reason",
    [
        ("rng.vonmises(x, y)", "rng.vonmises is not known to give NumPy's draws"),
        ("rng.standard_gamma(x, dtype=np.float32)", "rounds a float32 differently"),
        ("rng.choice(2, None, (x, y))", "choice"),  # NumPy takes the third argument for `replace`
        ("len(rng.choice('abc'))", "choice"),
    ],
)
def test_other_draws_are_stepped_from_python(draw, reason):
    how = task_of(step_of([draw]), 1).dynamics.how
    assert how.startswith("stepped from Python") and reason in how


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        print(json.dumps(faults_of(DRAWS)))
