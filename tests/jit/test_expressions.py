"""Simulators made of random everyday expressions give what Python gives, in states not met before."""

import math
import random
import warnings

import numpy as np
import pytest

import tabrl
from tabrl.jit.simulators.abi import RAISED, REWARD, STATE, STREAM
from tabrl.jit.simulators.generator import PythonGenerator

NAMES = {
    "math": math,
    "np": np,
    "DECK": [1 + k % 10 for k in range(70)],
    "PRICES": [1, 2.5, 4],
    "MOVES": {0: (0, 1), 1: (1, 0), 2: (-1, 0)},
    "WALLS": {(0, 1), (2, 2), (-1, 3)},
    "SQUARES": {k: k * k for k in range(-200, 200)},
    "HEIGHTS": np.array([3, 1, 200, 255], np.uint8),
    "WEIGHTS": np.array([0.5, -1.5, 0.0]),
}
# I stands for a whole number, F for a float and B for a flag.
FORMS = {
    "I": "{I} + {I}; {I} - {I}; {I} * {I}; {I} // {I}; {I} % {I}; -{I}; abs({I}); {I} ** 2; {I} << {I}; {I} >> {I}; "
    "{I} & {I}; {I} ^ {I}; ~{I}; min({I}, {I}); max({I}, {I}, 0); int({F}); round({F}); math.floor({F}); "
    "math.ceil({F}); {I} if {B} else {I}; {I} * {B}; int({B}); {I} or {I}; DECK[{I}]; len(DECK[{I}:]); "
    "sum(DECK[:{I}]); MOVES[{I}][0]; SQUARES[{I}]; SQUARES.get({I}, 0); int(HEIGHTS[{I}]); "
    "int(HEIGHTS[i] + HEIGHTS[1] + HEIGHTS[j]); [{I}, {I}][{I}]; "
    "sum([{I}, {I}]); divmod({I}, {I})[1]; ({I}, {I})[j]; int(rng.integers({I})); int(rng.integers({I}, {I})); "
    "rng.poisson({F}); rng.binomial(10, {F}); rng.geometric({F}); int(rng.choice(DECK)); "
    "int(rng.choice(2, p=[x, 1 - x]))",
    "F": "{F} + {F}; {F} - {I}; {F} * {F}; {I} / {I}; {F} / {F}; {F} // {F}; {F} % {F}; {F} ** 2; abs({F}) ** {F}; "
    "2.0 ** {I}; abs({F}); float({I}); float({B}); min({F}, {F}); max({F}, {I}); round({F}, 1); math.log({F}); "
    "math.sqrt({F}); math.exp({F}); math.acos({F}); math.hypot({F}, {F}); float(np.clip({F}, 0, 1)); PRICES[{I}]; "
    "float(WEIGHTS[{I}]); {F} if {B} else {I}; rng.random(); rng.normal({F}, {F}); rng.uniform({F}, {F}); "
    "rng.exponential({F})",
    "B": "{I} < {I}; {I} == {I}; {F} >= {I}; 0 <= {I} < 3; not {I}; {B} and {B}; {B} or {B}; ({I}, {I}) in WALLS; "
    "{I} in DECK; {I} in SQUARES; {I} in (1, 2); bool({F}); rng.random() < {F}",
}
LEAVES = {"I": ["i", "j", "i", "j", "2", "-3", "7"], "F": ["x", "x", "0.5", "-2.0"], "B": ["i > 0", "x < 0.5"]}
WHOLE = [0, 1, 2, 3, -1, -2, 0, 1, 2, 5, 64, 100, 10**9, 2**62, -(2**63)]
FLOATS = [0.0, 0.25, 0.35, 0.5, 0.9, 1.0, 1.2, 2.5, -0.7, -1.0, 800.0, 1e30]
ACTIONS = 12


class Grammar:
    """A mapping for `str.format_map`, whose every look-up makes a new expression."""

    def __init__(self, chooser, depth):
        self.chooser, self.depth = chooser, depth

    def __getitem__(self, kind):
        if self.depth == 0 or self.chooser.random() < 0.15:
            return f"({self.chooser.choice(LEAVES[kind])})"
        form = self.chooser.choice(FORMS[kind].split("; "))
        return f"({form.format_map(Grammar(self.chooser, self.depth - 1))})"


def step_of(expressions):
    """An episode never sets `armed`, so the differential test passes, and only the compiled checks are tested."""
    lines = ["def step(state, action, rng):", "    armed, i, j, x = state"]
    lines += [f"    if armed and action == {k}: return state, {text}, False" for k, text in enumerate(expressions)]
    names = dict(NAMES)
    exec("\n".join([*lines, "    return state, 0.0, False"]), names)
    return names["step"]


def in_python(step, state, action, stream):
    try:
        reward = float(step(state, action, PythonGenerator(stream))[1])
    except Exception as error:
        return type(error)
    return pytest.approx(reward, rel=1e-9) if math.isfinite(reward) else tabrl.TabrlError


def when_compiled(task, state, action, stream):
    memory = np.zeros(task.dynamics.code.memory_layout.words)
    memory.view(np.int64)[[STREAM, STATE, STATE + 1, STATE + 2]] = stream, *state[:3]
    memory[STATE + 3] = state[3]
    if task.dynamics.code.simulate(memory.ctypes.data, action, 0, 0) == RAISED:
        return type(task.dynamics.repeat_in_python(action, memory))
    return memory[REWARD]


def compare(seed):
    chooser = random.Random(seed)
    expressions = [Grammar(chooser, chooser.choice([1, 2, 2, 3]))[chooser.choice("IIF")] for _ in range(ACTIONS)]
    step = step_of(expressions)
    task = tabrl.Simulator(lambda rng: (0, 0, 0, 0.0), step, 1, ACTIONS, lambda state: 0).task()
    assert task.dynamics.how.startswith("compiled"), (task.dynamics.how, expressions)
    left_to_python, cases = task.dynamics.code.python.steps_taken, 100 * ACTIONS
    for stream in range(cases):
        action = stream % ACTIONS
        # Python would take for ever to shift by a huge count.
        whole = [n for n in WHOLE if abs(n) < 10] if "<<" in expressions[action] else WHOLE
        state = 1, chooser.choice(whole), chooser.choice(whole), chooser.choice(FLOATS)
        if "<<" in expressions[action] and abs(state[3]) > 10:
            continue
        expected = in_python(step, state, action, stream)
        assert when_compiled(task, state, action, stream) == expected, (expressions[action], state)
    assert task.dynamics.code.python.steps_taken - left_to_python < 0.75 * cases


@pytest.mark.parametrize("seed", range(4))
def test_compiled_code_equals_python_or_raises_as_it_does(seed):
    with warnings.catch_warnings(action="ignore"):
        compare(seed)
