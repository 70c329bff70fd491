"""Lists in a C function give what Python's do, and their memory is given back."""

import ctypes

import numpy as np
import psutil
import pytest

import tabrl
from tabrl.jit.numba_internals import CFunction, compiler_lock
from tabrl.jit.user_code.freezing import frozen_copies
from tabrl.jit.user_code.snapshot import Snapshot


def as_callable(code):
    return lambda n: ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(code.address)(n)


def grow_and_share(n):
    rows = [[k] for k in range(3)]
    shared = rows[n % 3]
    arrays = [np.empty(100)]
    for k in range(n):
        shared.append(k * k)
    rows[0] = rows.pop()
    rows.append(shared[::2])
    total = len(arrays[0]) + len(shared)
    for row in rows:
        for item in row:
            total = (31 * total + item) % 1_000_003
    return total


@compiler_lock()
def test_lists_grow_are_shared_and_are_freed():
    code = CFunction.compile(grow_and_share)
    assert "tabrl_list" in code._library.get_llvm_str()
    compiled = as_callable(code)
    sizes = [0, 1, 22, 23, 24, 25, 100, 5000]  # a list outgrows its first block at 25 items
    assert list(map(compiled, sizes)) == list(map(grow_and_share, sizes))
    before = psutil.Process().memory_info().rss
    for _ in range(40_000):  # the smallest leak, one block a call, would come to 10 MB
        compiled(100)
    assert psutil.Process().memory_info().rss - before < 3_000_000


def count_squares(n):
    squares = {0}
    for k in range(n):
        squares.add(k * k % 101)
    return len(squares)


def fill(items, n):
    if n == 0:
        return len(items)
    items.append(n)
    return fill(items, n - 1)


@compiler_lock()
def test_code_with_a_set_or_recursion_keeps_numbas_lists():
    """Numba's runtime would end the process on growing one of ours."""
    assert as_callable(CFunction.compile(count_squares))(101) == 51  # 0, and half of the other residues of a prime
    (frozen,) = frozen_copies(Snapshot(fill))
    assert as_callable(CFunction.compile(lambda n: frozen([0], n)))(100) == 101


def pop_first(rows):
    rows.pop(0)


def remove_first(rows):
    rows.remove(rows[0])


def delete_first(rows):
    del rows[0]


def replace_first_two(rows):
    rows[:2] = rows[1:2]


@pytest.mark.parametrize("shift", [pop_first, remove_first, delete_first, replace_first_two])
def test_shifting_a_list_of_lists_is_left_to_python(shift):
    """Numba leaves a stale pointer at the end of the list, and the next `append` frees an item that is still in use."""

    def reset(rng):
        rows = [[1], [2]]
        shift(rows)
        return len(rows)

    task = tabrl.Simulator(reset, lambda n, action, rng: (n, 0, False), n_actions=1).task()
    assert f"{shift.__name__} shifts the items of a list of lists" in task.dynamics.how


def write_then_read(state, at, rng):
    """The list moves when it outgrows its block, between a write and a read."""
    items = [1.5, 2.5, 3.5]
    items[at] = 10.0
    for _ in range(30):
        items.append(items[-3])
    return state, items[at] + items[1] + len(items), True


def test_an_index_counts_from_the_end_or_raises_as_in_python():
    simulator = tabrl.Simulator(lambda rng: 0, write_then_read, actions=range(-4, 4))
    assert simulator.task().dynamics.how.startswith("compiled")
    for at in range(-3, 3):
        assert tabrl.evaluate(simulator, {0: at}, episodes=2).value == write_then_read(0, at, None)[1]
    for at in (-4, 3):
        with pytest.raises(IndexError):
            tabrl.evaluate(simulator, {0: at}, episodes=2)
