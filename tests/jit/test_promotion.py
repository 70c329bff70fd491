"""NumPy's flags and float32 have the same arithmetic in compiled code as in Python, in states not met before."""

import numpy as np
import pytest

import tabrl
from tabrl.jit.simulators.abi import RAISED, REWARD, STATE


def count(one, other):
    return one + other


def both(n):
    return FLAGS[n], n > 0


class Scorer:
    def score(self, price, n):
        return price + ((n > 0) + (n > 1))


FLAGS = np.array([True, True, False])
NAMES = {
    "np": np,
    "count": count,
    "both": both,
    "SCORER": Scorer(),
    "FLAGS": FLAGS,
    "SINGLES": np.array([0.7, 0.1, 0.3], np.float32),
    "DOUBLES": np.array([0.7, 0.1, 0.3]),
}
COMPILED = [
    "(n > 0) + (x > 0)",
    "count(n > 0, x > 0)",
    "both(n)[1] + (x > 0)",
    "SCORER.score(DOUBLES[n], n)",
    "sum(FLAGS[:n]) + FLAGS[0]",
    "int(SINGLES[n] * 10)",
    "SINGLES[n] > x",
    "np.abs(SINGLES[n] * 3) * x",
    "(SINGLES[n] * x + 0.3) / 7",
    "SINGLES[n] * DOUBLES[n]",
    "float(SINGLES[n]) * x",
]
WITH_PYTHONS_HELP = [
    "FLAGS[n] + FLAGS[0]",
    "(DOUBLES[n] > 0) + (x > 0)",
    "FLAGS[n] * FLAGS[0] + True",
    "(FLAGS[n] if x else 0) + FLAGS[0]",
    "count(FLAGS[n], FLAGS[0])",
    "both(n)[0] + True",
    "(SINGLES[n] if n else x) * 0.3",
    "count(SINGLES[n] * 3, x)",
    "SINGLES[n] in (x, 0.5)",
    "(SINGLES > 0.1)[n]",
    "(SINGLES > x)[n]",
]
REFUSED = ["FLAGS[n] - FLAGS[0]", "-FLAGS[n]"]
EXPRESSIONS = COMPILED + WITH_PYTHONS_HELP + REFUSED


@pytest.fixture(scope="module")
def code():
    """An episode never sets `armed`, so the differential test passes, and only the compiled checks are tested."""
    lines = ["def step(state, action, rng):", "    armed, n, x = state"]
    lines += [f"    if armed and action == {k}: return state, float({e}), False" for k, e in enumerate(EXPRESSIONS)]
    names = dict(NAMES)
    exec("\n".join([*lines, "    return state, 0.0, False"]), names)
    task = tabrl.Simulator(lambda rng: (0, 0, 0.0), names["step"], 1, len(EXPRESSIONS), lambda state: 0).task()
    assert task.dynamics.how.startswith("compiled"), task.dynamics.how
    return task.dynamics.code


def reward_of(code, text, n, x):
    memory = np.zeros(code.memory_layout.words)
    memory.view(np.int64)[STATE : STATE + 2] = 1, n
    memory[STATE + 2] = x
    return None if code.simulate(memory.ctypes.data, EXPRESSIONS.index(text), 0, 0) == RAISED else memory[REWARD]


@pytest.mark.parametrize("text", COMPILED + WITH_PYTHONS_HELP)
def test_the_answer_is_pythons(code, text):
    before = code.python.steps_taken
    for n in range(3):
        assert reward_of(code, text, n, 0.1) == float(eval(text, NAMES | {"n": n, "x": 0.1})), n
    assert text not in COMPILED or code.python.steps_taken == before


def test_python_takes_only_the_steps_that_could_differ(code):
    before = code.python.steps_taken
    assert reward_of(code, "FLAGS[n] + FLAGS[0]", 2, 0.1) == 1
    assert reward_of(code, "(SINGLES[n] if n else x) * 0.3", 0, 0.1) == 0.1 * 0.3
    assert reward_of(code, "(SINGLES > x)[n]", 0, 0.5) == 1
    assert code.python.steps_taken == before


@pytest.mark.parametrize("text", REFUSED)
def test_a_minus_sign_on_numpys_flags_raises(code, text):
    assert reward_of(code, text, 0, 0.1) is None
