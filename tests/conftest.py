import contextlib
import gc
import math
import os
import signal

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each core has a worker, and idle threads spin
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each subprocess would parse all of tabrl again

from tabrl.evaluation.rollouts import STEPS_A_SECOND
from tabrl.jit.mode import interpreted
from tabrl.jit.simulators import differential_test

gc.set_threshold(1_000_000)  # compiling makes millions of objects, and looking them over is a large share of its time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell has its background jobs ignore Ctrl-C


def pytest_sessionfinish():
    gc.freeze()  # or pytest and then Python would search all that the compiler has left for garbage, only to exit


@pytest.fixture(autouse=True, scope="session")
def short_differential_tests():
    """Gives the usual length. A test of the compiler whose simulator has many outcomes asks for that."""
    with pytest.MonkeyPatch.context() as patch:
        usual = differential_test.STEPS
        patch.setattr(differential_test, "STEPS", 200)
        yield usual


@pytest.fixture(autouse=True)
def compiled_kernels(monkeypatch):
    """Or a test would run a tiered kernel compiled or in Python, according to the tests that came before it."""
    monkeypatch.setattr("tabrl.jit.compiling.MAX_SECONDS_IN_PYTHON", 0)


@pytest.fixture
def full_differential_tests(short_differential_tests, monkeypatch):
    monkeypatch.setattr(differential_test, "STEPS", short_differential_tests)


@pytest.fixture(autouse=True)
def few_steps_to_find_types(monkeypatch):
    """An interpreted simulator takes the types of its states from random steps. Here they show early."""
    monkeypatch.setattr("tabrl.jit.simulators.interpreted._SAMPLED_STEPS", 100)


@pytest.fixture(autouse=True)
def quick_rollouts(monkeypatch):
    """A second for each call of `evaluate` would add up. The tests of that work ask for `full_work`."""
    monkeypatch.setattr("tabrl.evaluation.rollouts.USUAL_WORK", 2**15)


@pytest.fixture(autouse=True)
def little_fitting(monkeypatch):
    """With no budget, networks would be fitted for half a minute."""
    monkeypatch.setattr("tabrl.training.fitted.trainer.USUAL_WORK", 1e6)


@pytest.fixture
def few_iterations(monkeypatch):
    """Networks spread a small budget over hundreds of iterations, each with a fixed cost. Easy tasks need fewer."""
    monkeypatch.setattr("tabrl.training.fitted.run.FEWEST_CHAINS", 16)


@pytest.fixture
def full_work(quick_rollouts, monkeypatch):
    monkeypatch.setattr("tabrl.evaluation.rollouts.USUAL_WORK", STEPS_A_SECOND)


@pytest.fixture
def one_run_at_a_time(monkeypatch):
    """Interleaving runs compiles each loop a second time. It changes no number, as rules/test_shapes.py checks."""
    monkeypatch.setattr("tabrl.engine.threads.WORTH_INTERLEAVING", math.inf)


@pytest.fixture(autouse=True)
def interpreted_if_marked(request, monkeypatch):
    """A test's own `compiled` mark overrides its file's `interpreted` mark."""
    marks = {mark.name for mark in request.node.iter_markers()}
    is_interpreted = "interpreted" in marks and "compiled" not in marks
    if is_interpreted:  # the rollouts that measure a result, and the samples of states, are sized for compiled code
        monkeypatch.setattr("tabrl.evaluation.rollouts.FEWEST_MEASURING_STEPS", 2**10)
        monkeypatch.setattr("tabrl.sources.task.SAMPLED_STEPS", 400)
        monkeypatch.setattr("tabrl.sources.task.SAMPLED_INPUTS", 200)
    with interpreted() if is_interpreted else contextlib.nullcontext():
        yield
