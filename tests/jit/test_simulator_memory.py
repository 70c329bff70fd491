"""What a compiled simulator leaves in its memory, and the table of legal pairs."""

import collections
import pickle

import numba
import numpy as np
import pytest

import tabrl
from tabrl.jit.simulators import legal_pairs
from tabrl.jit.simulators.abi import RESET, REWARD
from tabrl.jit.simulators.state_layout import StateLayout

FLAGS = np.array([True, True])


def deal(state, action, rng):
    """Only after 600 steps, where the differential test never comes, does the hand grow."""
    t, hand = state
    if t == 600:
        hand.append(1)
    return (t + 1, hand), float(t), False


def test_a_state_that_does_not_fit_is_not_half_written():
    task = tabrl.Simulator(lambda rng: (0, [5]), deal, 1, 1, lambda state: 0).task()
    memory = np.zeros(task.dynamics.code.memory_layout.words)
    for action in [RESET] + [0] * 600:
        task.dynamics.code.simulate(memory.ctypes.data, action, 0, 0)
    assert memory[REWARD] == 599
    task.dynamics.code.simulate(memory.ctypes.data, 0, 0, 0)
    assert task.dynamics.code.python.read(memory) == (600, [5])
    assert "(601, [5, 1]) does not fit" in str(task.dynamics.repeat_in_python(0, memory))


def test_minus_zero_has_the_same_key_as_zero():
    task = tabrl.Simulator(lambda rng: 0.0, lambda x, action, rng: (-x, 0.0, False), n_actions=1).task()
    memory = np.zeros(task.dynamics.code.memory_layout.words)
    for action in (RESET, 0):
        task.dynamics.code.simulate(memory.ctypes.data, action, 0, 0)
    assert np.signbit(task.dynamics.code.python.read(memory))
    assert not np.signbit(task.dynamics.code.python.read_key(memory))


@pytest.mark.parametrize(
    "legal, expected",
    [
        (lambda state, action: action <= state, [[1, 0], [1, 1], [1, 1]]),
        (lambda state, action: (state * 2**62 * 2 + action) % 3 == 0, [[1, 0], [0, 1], [0, 0]]),  # 2**63 % 3 is 2
        (lambda state, action: FLAGS[0] + FLAGS[1] == action, [[0, 1]] * 3),  # compiled, the sum is 2
    ],
    ids=["compiled", "past 64 bits", "another answer when compiled"],
)
def test_the_legal_pairs_are_pythons(legal, expected, monkeypatch):
    monkeypatch.setattr(legal_pairs, "WORTH_COMPILING", 6)
    assert legal_pairs.legal_pairs(legal, range(3), 3, 2).tolist() == expected


def test_states_with_names_can_be_pickled():
    layout = StateLayout.of(numba.typeof(point := collections.namedtuple("Point", "x y")(1, 2)), point)
    copy = pickle.loads(pickle.dumps(layout.as_label((3, 4))))
    assert (copy.x, copy.y) == (3, 4)
