"""The simulator's generator, against SplitMix64 written in Python's own whole numbers."""

import decimal
import inspect
import itertools
import math

import numpy as np
import pytest

import tabrl
from tabrl.jit.simulators.abi import RAISED, REWARD, STREAM
from tabrl.jit.simulators.generator import PythonGenerator
from tabrl.jit.user_code.checks.distributions import VALID_ARGUMENTS

GOLDEN, MODULUS = 0x9E3779B97F4A7C15, 2**64


def mix(x):
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % MODULUS
    x = (x ^ x >> 27) * 0x94D049BB133111EB % MODULUS
    return x ^ x >> 31


def spread(j):
    primes = [n for n in range(2, 200) if n != 5 and all(n % divisor for divisor in range(2, n))]
    with decimal.localcontext(prec=50):
        return [GOLDEN, *(int(decimal.Decimal(p).sqrt() % 1 * MODULUS) | 1 for p in primes)][j - 1]


def double(key, k, j):
    bits = mix((key + j * GOLDEN) % MODULUS)
    if k:
        bits = mix((bits + k * GOLDEN) % MODULUS) if j > 32 else (bits + k * spread(j)) % MODULUS
    return (bits >> 11) / 2**53


def jth_draw(state, j, rng):
    draw = 0.0
    for _ in range(j):
        draw = rng.random()
    return 0, math.log(draw) if j == 39 and draw < 0.5 else draw / (j != 39), False


@pytest.fixture(scope="module")
def task():
    return tabrl.Simulator(lambda rng: 0, jth_draw, 1, 40).task()


@pytest.mark.parametrize("key, k", [(0, 0), (12345, 1), (-7, 1000)])
@pytest.mark.parametrize("j", [1, 2, 4, 32, 33])
def test_the_words_of_the_stream_and_of_an_evenly_spread_sequence(task, key, k, j):
    memory, stream = np.zeros(task.dynamics.code.memory_layout.words), 99
    memory.view(np.uint64)[STREAM] = stream
    in_python = memory.copy()
    task.dynamics.code.simulate(memory.ctypes.data, j, key, k)
    task.dynamics.code.python.step(in_python, j, key, k)
    assert memory[REWARD] == double(key if k else stream, k, j)
    assert memory.view(np.uint64)[STREAM] == (stream if k else (stream + j * GOLDEN) % MODULUS)
    assert in_python.tobytes() == memory.tobytes()


def test_a_fault_is_explained_with_its_key_and_rank(task):
    memory = np.zeros(task.dynamics.code.memory_layout.words)
    for k in range(1, 9):
        fails = double(5, k, 39) >= 0.5
        assert (task.dynamics.code.simulate(memory.ctypes.data, 39, 5, k) == RAISED) == fails
        assert isinstance(task.dynamics.repeat_in_python(39, memory, 5, k), ZeroDivisionError) == fails


def test_spread_draws_fill_a_square_more_evenly_than_chance():
    points = np.array([PythonGenerator(3, k).random(2) for k in range(1, 1601)])
    counts = np.histogram2d(*points.T, bins=4, range=[(0, 1), (0, 1)])[0]
    assert counts.std() < 4  # by chance it is 9.7


@pytest.mark.parametrize(
    "draw, mean, deviation",
    [
        (lambda rng: (rng.random(100) < 0.5).sum() >= 60, 0.028444, 0.167),  # more words than there are spreads
        (lambda rng: rng.normal(size=10).sum() ** 2, 10, 14.2),  # the ziggurat goes by low bits
    ],
)
def test_spread_draws_have_the_right_joint_distribution(draw, mean, deviation):
    rng, n = PythonGenerator(0), 40_000
    for key in range(3):
        total = 0
        for k in range(1, n + 1):
            rng.words[:] = key, k, 0
            total += draw(rng)
        assert abs(total / n - mean) < 3.5 * deviation / math.sqrt(n)


@pytest.mark.parametrize("method", VALID_ARGUMENTS)
def test_parameters_that_pass_the_check_are_those_that_numpy_takes(method):
    is_valid, draw = VALID_ARGUMENTS[method], getattr(np.random.default_rng(0), method)
    names = list(inspect.signature(is_valid).parameters)
    for values in itertools.product([-1, 0, 0.5, 1, 3], repeat=len(names)):
        try:
            draw(**dict(zip(names, values, strict=True)))
        except ValueError:
            assert not is_valid(*values), values
        else:
            assert is_valid(*values), values
