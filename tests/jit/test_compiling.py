"""The disk cache. Edits to the source are tried in other processes, on a copy of the package."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numba.core import event

import tabrl
from tabrl.jit import cache, compiling

from helpers import python

LEARN = """
import tabrl
for kind in {}:
    agent = tabrl.Agent(getattr(tabrl, kind)(alpha=0.5, epsilon=0), 1, 1)
    agent.observe(0, 0, 1.0, 0, True)
    print(agent.value(0))
"""


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(Path(tabrl.__file__).parent, tmp_path / "tabrl")  # with its bytecode, to spare parsing it
    return tmp_path, os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}


def entries(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.nbc")}


def test_the_cache_is_shared_by_processes_and_never_stale(copy):
    folder, environment = copy

    def learn(*kinds):
        return python(LEARN.format(kinds), env=environment).split()

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(learn, ["QLearning", "DoubleQLearning"])) == [["0.5"], ["0.25"]]
    stored = entries(folder)
    assert learn("QLearning", "DoubleQLearning") == ["0.5", "0.25"]
    assert stored and entries(folder) == stored

    rule = folder / "tabrl" / "rules" / "interfaces.py"  # not the file of the function that is cached
    rule.write_text(rule.read_text("utf-8").replace("entry, alpha * error)", "entry, -alpha * error)"), "utf-8")
    assert learn("QLearning") == ["-0.5"]


@pytest.mark.parametrize("file", ["rules/deep/down.py", "jit/user_code/checks/sums.py", "core/codes.py"])
def test_the_key_covers_every_file_that_compiled_code_may_call(file, tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "_PACKAGE", tmp_path)
    for path in (tmp_path / file, tmp_path / "core" / "codes.py"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("X = 1")
    before = compiling.source_digest.__wrapped__()
    (tmp_path / file).write_text("X = 2")
    assert compiling.source_digest.__wrapped__() != before


def successor(x):
    return x + 1


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Calls a kernel as a new process would, and says whether that compiled it."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(compiling, "compiled", compiling.compiled.__wrapped__)

    def call():
        with event.install_recorder("numba:compile") as recorder:
            assert compiling.kernel(successor)(41) == 42
        return bool(recorder.buffer)

    return call


DAMAGE = {
    "empty": lambda whole: b"",
    "cut short": lambda whole: whole[: len(whole) // 2],
    "a bit changed": lambda whole: whole[:-99] + bytes([whole[-99] ^ 1]) + whole[-98:],
}


@pytest.mark.parametrize("damaged", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_entry_is_compiled_again(compiles, damaged, tmp_path):
    assert [compiles(), compiles()] == [True, False]
    [path] = entries(tmp_path)
    path.write_bytes(damaged(path.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_nowhere_to_write_a_cache(compiles, tmp_path):
    (tmp_path / "cache").write_text("a file where a folder is wanted stops even an administrator")
    assert [compiles(), compiles()] == [True, True]


def test_a_full_cache_drops_its_oldest_entries(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_ENTRIES", 2)
    for age, name in enumerate("cab"):
        cache.store(name, name)
        os.utime(next(tmp_path.rglob(f"{name}.nbc")), (age, age))
    assert [cache.load(name) for name in "cab"] == [None, "a", "b"]


def test_a_full_cache_makes_room_for_a_tenth_more(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_ENTRIES", 20)
    sizes = []
    for k in range(23):
        cache.store(str(k), k)
        sizes.append(len(entries(tmp_path)))
    assert sizes[-4:] == [20, 18, 19, 20]


def test_bounds_checks_catch_a_bad_index():
    """So a test run with them on means something."""
    code = """
import tabrl
agent = tabrl.Agent(tabrl.QLearning(alpha=1, epsilon=0), 2, 2)
try:
    agent._act(agent._address, 2)
except IndexError:
    print("caught")
"""
    assert python(code, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}).split()[-1] == "caught"


def test_importing_loads_nothing_heavy():
    code = "import sys, tabrl; print([m for m in ('numba', 'scipy', 'pandas', 'matplotlib') if m in sys.modules])"
    assert python(code) == "[]"
