"""Compiled sums and comparisons equal Python's and NumPy's to the last bit, in states not met before."""

import math
import sys

import numpy as np
import pytest

import tabrl
from tabrl.jit.simulators.abi import RAISED, REWARD, STATE

NOISE = np.random.default_rng(0).normal(size=1100)
TENTHS = [0.1] * 10


def weighted(position):
    return NOISE[position] * 0.5


def at_most(x):
    best = sys.maxsize
    if x < best:
        best = x
    return best


NAMES = {
    "math": math,
    "np": np,
    "weighted": weighted,
    "at_most": at_most,
    "NOISE": NOISE,
    "SINGLES": NOISE.astype(np.float32),
    "GRID": NOISE.reshape(100, 11),
    "BLOCK": NOISE.reshape(50, 2, 11),
    "LONG": NOISE[:100].tolist(),
    "SCALARS": list(NOISE[:10]),
    "PRIZES": {2**53 + 1: 5.0, 3: 1.0},
}
SUMS = [
    "sum([0.1] * n) >= 1",
    "sum((x, 0.1, 0.2, 0.3), x)",
    "sum(LONG[:n])",
    "sum([float(NOISE[k]) for k in range(n)])",
    "sum([NOISE[k] * x for k in range(n)])",
    "sum([weighted(k) for k in range(n)])",
    "sum(SCALARS, x)",
    "sum(NOISE[:n])",
    "np.sum(NOISE[:n])",
    "NOISE[:n].mean()",
    "NOISE[:n].std()",
    "SINGLES[:n].sum()",
    "GRID[:n].sum()",
    "BLOCK[:n].sum(axis=n % 6 - 3)[-1, -1]",
]
IN_ANOTHER_ORDER = ["GRID[:n, 2] @ GRID[:n, 3]", "np.trace(GRID[n:])", "(GRID[n : n + 1] @ NOISE[:11])[0]"]
CONVERSIONS = [
    "n == x",
    "x < n",
    "n / 3",
    "7 / n",
    "n in (0.5, x)",
    "(n, 1) > (x, 1)",
    "[n] == [x]",
    "PRIZES.get(x, 0.0)",
    "max(n, x) % 2",
    "(n if x else 0.5) % 2",
    "[n, x][0] % 2",
    "math.floor(n) % 2",
    "at_most(x)",
]
EXPRESSIONS = SUMS + IN_ANOTHER_ORDER + CONVERSIONS


def step_of(expressions):
    lines = ["def step(state, action, rng):", "    armed, n, x = state"]
    lines += [f"    if armed and action == {k}: return state, float({e}), False" for k, e in enumerate(expressions)]
    names = dict(NAMES)
    exec("\n".join([*lines, "    return state, 0.0, False"]), names)
    return names["step"]


def task_of(expressions):
    return tabrl.Simulator(lambda rng: (0, 0, 0.0), step_of(expressions), 1, len(expressions), lambda state: 0).task()


@pytest.fixture(scope="module")
def task():
    task = task_of(EXPRESSIONS)
    assert task.dynamics.how.startswith("compiled"), task.dynamics.how
    return task


def steps_in_python(task, action, text, states):
    """Checks the reward in each state."""
    before = task.dynamics.code.python.steps_taken
    for n, x in states:
        memory = np.zeros(task.dynamics.code.memory_layout.words)
        memory.view(np.int64)[STATE : STATE + 2] = 1, n
        memory[STATE + 2] = x
        assert task.dynamics.code.simulate(memory.ctypes.data, action, 0, 0) != RAISED
        assert memory[REWARD] == float(eval(text, NAMES | {"n": n, "x": x})), (n, x)
    return task.dynamics.code.python.steps_taken - before


@pytest.mark.parametrize("text", SUMS)
def test_a_sum_is_the_same_without_pythons_help(task, text):
    states = [(n, NOISE[n].item()) for n in [*range(1, 40), 127, 128, 129, 255, 257, 520, 1000, 1099]]
    assert steps_in_python(task, EXPRESSIONS.index(text), text, states) == 0


@pytest.mark.parametrize("text", CONVERSIONS)
def test_a_whole_number_is_not_rounded_to_a_float(task, text):
    action = EXPRESSIONS.index(text)
    large = [sign * (2**power + offset) for sign in (1, -1) for power in (53, 60) for offset in (-1, 0, 1, 3, 129)]
    steps_in_python(task, action, text, [(n, float(n)) for n in large])
    assert steps_in_python(task, action, text, [(3, 3.0), (-7, 0.5), (10**15, 1e300)]) == 0


@pytest.mark.parametrize("text", IN_ANOTHER_ORDER)
def test_other_sums_are_left_to_python(task, text):
    assert steps_in_python(task, EXPRESSIONS.index(text), text, [(n, 0.0) for n in range(20, 40)]) == 20


@pytest.mark.parametrize("text", ["math.fsum((x, x))", "math.sumprod((x, x), (x, x))"])
def test_the_exact_sums_of_math_are_stepped_from_python(text):
    assert task_of([text]).dynamics.how.startswith("stepped from Python")


class Summing(tabrl.UpdateRule):
    def update(self, step):
        large = 2**53 + 1 + step.state
        target = sum(TENTHS) * (large >= 2.0**53) * (large / large)
        self.learn(step.state, step.pair, target - self.values.value(step.pair))


def test_an_update_rule_compensates_and_does_not_raise():
    result = tabrl.train(tabrl.MDP([[[(1, 0, 1, True)]]]), Summing(alpha=1), steps=1, seed=0)
    assert result.q[0, 0] == 1
