"""Kernels that run as plain Python until compiling would pay."""

import math

import numpy as np
import pytest

import tabrl
from tabrl.jit import cache, compiling


def _is_compiled(array):
    """Compiled code widens int32 before it adds, and NumPy wraps round."""
    return array[0] + array[0] > 0


@pytest.fixture
def probe(monkeypatch, tmp_path):
    """Makes a tiered kernel. The cache is empty at first."""
    monkeypatch.setattr(compiling, "MAX_SECONDS_IN_PYTHON", math.inf)
    monkeypatch.setattr(cache, "_path", lambda name: tmp_path / f"{name}.nbc")

    def as_in_a_new_process():
        compiling._is_often_used.cache_clear()
        return compiling.tiered_kernel(_is_compiled)

    return as_in_a_new_process


def large_numbers(size):
    return np.full(size, 2**30, np.int32)


def test_a_kernel_is_compiled_for_a_large_array_and_stays_so(probe):
    kernel = probe()
    assert not kernel(large_numbers(compiling.MAX_ITEMS_IN_PYTHON))
    assert kernel(large_numbers(compiling.MAX_ITEMS_IN_PYTHON + 1))
    assert kernel(large_numbers(1))


def test_a_kernel_is_compiled_once_a_few_processes_have_used_it(probe):
    assert [probe()(large_numbers(1)) for _ in range(5)] == [False, False, False, True, True]


def test_a_kernel_is_compiled_once_its_time_in_python_is_spent(probe, monkeypatch):
    monkeypatch.setattr(compiling, "MAX_SECONDS_IN_PYTHON", 2.5)
    monkeypatch.setattr(compiling, "thread_time", iter(range(100)).__next__)
    kernel = probe()
    assert [kernel(large_numbers(1)) for _ in range(4)] == [False, False, False, True]


@pytest.mark.parametrize("gamma", [0.95, 1])
def test_python_and_compiled_kernels_give_the_same_numbers(gamma, monkeypatch):
    def numbers():
        solution = tabrl.solve("FrozenLake-v1", gamma=gamma)
        result = tabrl.train("FrozenLake-v1", gamma=0.95, seed=0)
        return solution.q.tobytes(), result.q.tobytes(), str(result.reports)

    compiled = numbers()
    monkeypatch.setattr(compiling, "MAX_SECONDS_IN_PYTHON", math.inf)
    monkeypatch.setattr(compiling, "_is_often_used", lambda function: False)
    assert numbers() == compiled
