"""The disk cache, tried in other processes on a copy of the package."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tabrl

from helpers import python

LEARN = """
import tabrl
task = tabrl.MDP([[[(1, 0, 1, True)]]])
print(tabrl.train(task, tabrl.{}(alpha=0.5, epsilon=0), episodes=1).value(0))
"""


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(Path(tabrl.__file__).parent, tmp_path / "tabrl", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path, os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}


def entries(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.nbc")}


def test_the_cache_is_shared_by_processes_and_never_stale(copy):
    folder, environment = copy
    with ThreadPoolExecutor() as pool:
        first = list(
            pool.map(lambda kind: python(LEARN.format(kind), env=environment), ["QLearning", "DoubleQLearning"])
        )
    stored = entries(folder)
    again = [python(LEARN.format(kind), env=environment) for kind in ("QLearning", "DoubleQLearning")]
    assert [text.split()[-1] for text in first + again] == ["0.5", "0.25"] * 2
    assert stored and entries(folder) == stored

    for k, path in enumerate(stored):  # empty, cut short, and with a byte changed
        whole = path.read_bytes()
        path.write_bytes([b"", whole[: len(whole) // 2], whole[:-99] + bytes([whole[-99] ^ 1]) + whole[-98:]][k % 3])
    assert python(LEARN.format("QLearning"), env=environment) == "0.5"

    rule = folder / "tabrl" / "rules" / "interfaces.py"  # not the file of the function that is cached
    rule.write_text(rule.read_text("utf-8").replace("entry, alpha * error)", "entry, -alpha * error)"), "utf-8")
    assert python(LEARN.format("QLearning"), env=environment).split()[-1] == "-0.5"


def test_nowhere_to_write_a_cache(copy):
    folder, environment = copy
    (folder / "cache").write_text("a file where a folder is wanted stops even an administrator")
    assert python(LEARN.format("QLearning"), env=environment).split()[-1] == "0.5"


def test_bounds_checks_catch_a_bad_index(copy):
    """So a test run with them on means something."""
    code = """
import tabrl
agent = tabrl.Agent(tabrl.QLearning(alpha=1, epsilon=0), 2, 2)
try:
    agent._act(agent._address, 2)
except IndexError:
    print("caught")
"""
    assert python(code, env=copy[1] | {"NUMBA_BOUNDSCHECK": "1"}).split()[-1] == "caught"


def test_importing_loads_nothing_heavy():
    code = "import sys, tabrl; print([m for m in ('numba', 'scipy', 'pandas', 'matplotlib') if m in sys.modules])"
    assert python(code) == "[]"
