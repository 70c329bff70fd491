"""Keys for users' code, and the machine code that is kept under them."""

import os

import pytest

from tabrl.jit.hashing.fingerprint import fingerprint
from tabrl.jit.user_code.snapshot import Snapshot

from helpers import python

SOURCE = """
import collections, enum, functools, types
import numpy as np
from math import log

Pair = collections.namedtuple("Pair", "low high")
class Size(enum.Enum):
    SMALL = 1
def one(): return 1
def two(): return 2
def minus(a, b): return a - b
RATE, PAIR, NAMES, TABLE, ROWS = 0.5, Pair(1, 2), {"x", "y", "z"}, np.arange(3), [1, 2]
THIRD = one
class Rule:
    total: float
    def __post_init__(self): self.total = 7
    @property
    def fee(self): return RATE
    def update(self, scale=3):
        return one() + two() + THIRD() + minus(a=1, b=2) + log(PAIR.low) + TABLE[0] + len(NAMES) + len(ROWS) + (
            RULE.fee + Size.SMALL.value
        )
RULE = Rule()
"""
EDITS = [
    ("0.5", "0.25"),
    ("return 2", "return 2.0"),
    ("scale=3", "scale=4"),
    ("arange(3)", "arange(3.0)"),
    ("[1, 2]", "[1, True]"),
    ('"z"', '"w"'),
    ("SMALL = 1", "SMALL = 2"),
    ("THIRD = one", "THIRD = two"),
    ("minus(a, b): return a - b", "minus(b, a): return b - a"),
    ("from math import log", "from numpy import log"),
    ("low high", "high low"),
]


def keys(source):
    names = {"__name__": "notebook"}
    exec(source, names)
    return fingerprint(names["Rule"]), Snapshot(names["Rule"].update).key


@pytest.mark.parametrize("old, new", EDITS)
def test_an_edit_changes_both_keys(old, new):
    assert all(before != after for before, after in zip(keys(SOURCE), keys(SOURCE.replace(old, new)), strict=True))


@pytest.mark.parametrize("old, new", [("total: float", "total: int"), ("total = 7", "total = 8")])
def test_a_class_s_fingerprint_covers_its_fields_and_special_methods(old, new):
    assert keys(SOURCE)[0] != keys(SOURCE.replace(old, new))[0]


def test_the_keys_are_the_same_in_another_process_and_on_other_lines():
    imports = (
        "from tabrl.jit.hashing.fingerprint import fingerprint\nfrom tabrl.jit.user_code.snapshot import Snapshot\n"
    )
    printed = python(imports + SOURCE + "print(fingerprint(Rule), Snapshot(Rule.update).key)")
    assert tuple(printed.split()) == keys(SOURCE)


SIMULATOR = """
import numpy as np, tabrl
from numba.core import event
import prices
HISTORY = np.arange(200_000.0)

def step(t, action, rng):
    return t + 1, prices.price(action) + HISTORY[-1] + (t == 700) * 2**40 * 2**40 % 7, False

simulator = tabrl.Simulator(lambda rng: 0, step, 1, 1, lambda t: 0)
with event.install_recorder("numba:compile") as recorder:
    task = simulator.task()
memory = np.zeros(task.dynamics.code.memory_layout.words)
rewards = [(task.dynamics.code.simulate(memory.ctypes.data, 0, 0, 0), memory[1])[1] for t in range(701)]
print(task.dynamics.how, len(recorder.buffer) > 0, rewards[0], rewards[700])
"""


def test_a_second_process_loads_a_simulator_and_an_edit_compiles_it_again(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(price):
        (tmp_path / "prices.py").write_text(f"def price(action):\n    return {price}\n")
        return python(SIMULATOR, env=environment, cwd=tmp_path).removeprefix("compiled from its functions ")

    assert [run(1), run(1), run(2)] == ["True 200000.0 200004.0", "False 200000.0 200004.0", "True 200001.0 200005.0"]


def test_other_users_of_numba_see_no_change():
    code = """
import numba, numpy as np
def probe():
    for function in (lambda x: np.clip(x, 0, 1), lambda x: float(x > 0), lambda x: int(x * 1e30)):
        try:
            print(numba.njit(function)(2.0), end=",")
        except numba.TypingError:
            print("refused", end=",")
    print(end=";")
probe()
import tabrl.jit.simulators.compiler
probe()
"""
    before, after, _ = python(code).split(";")
    assert before == after


def test_a_rule_can_print_when_compiled_and_when_loaded(capsys):
    code = """
import tabrl
def show(pair):
    print("pair", pair)
class Chatty(tabrl.UpdateRule):
    def update(self, step):
        show(step.pair)
        print(step.reward, step.reward > 0)
tabrl.train(tabrl.MDP([[[(1, 0, 2.5, True)]]]), Chatty(), steps=1)
"""
    exec(code, {"__name__": "__main__"})
    assert capsys.readouterr().out.strip() == python(code) == "pair 0\n2.5 True"
