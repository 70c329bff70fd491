"""A compiled simulator equals Python, raises as Python does, or is stepped from Python."""

import collections
import functools
import math

import numpy as np
import pytest

import tabrl

Q = tabrl.QLearning(alpha=1, epsilon=1)
LATE = 600  # steps into an episode, which is further than the differential test goes
DECK = [1 + k % 10 for k in range(70)]
HEIGHTS = np.array([3, 1], np.uint8)
FLAGS = np.array([True, True])
ONE = np.int64(1)


def counting(step, n_actions=1, allowed=None):
    """A simulator whose hidden state starts at 0."""
    legal = None if allowed is None else lambda row, action: action == allowed
    return tabrl.Simulator(lambda rng: 0, step, 1, n_actions, lambda state: 0, legal)


def last_rewards(step, n_actions=1, steps=100):
    result = tabrl.train(counting(step, n_actions), Q, gamma=0, steps=steps, seed=0)
    return result.q[0].tolist(), result.origin.how


def countdown(n):
    return 0 if n == 0 else countdown(n - 2)


def fails_late(t, action, rng):
    over = max(t - LATE + 1, 0)
    if not over or action != 5:
        known = 1
    prices = [1.0, 2.0]
    if action == 0:
        return t + 1, rng.integers(1 - over), False
    if action == 1:
        return t + 1, rng.binomial(10, p=1 + 0.2 * over), False
    if action == 2:
        return t + 1, rng.poisson(-1.0 * over), False
    if action == 3:
        return t + 1, math.log(1.0 - over) > 0, False
    if action == 4:
        return t + 1, math.sqrt(-1.0 * over) > 0, False
    if action == 5:
        return t + 1, known, False
    if action == 6:
        return t + 1, countdown(4 + over), False
    if action == 7:
        return t + 1, math.exp(1000.0 * over) > 0, False
    if action == 8:
        return t + 1, prices[1 + over], False
    if action == 9:
        return t + 1, 0.0, 3 * over
    return t + 1 + over * 2**62 * 2, 0.0, False


@pytest.mark.parametrize(
    "action, error, message",
    [
        (0, ValueError, "high <= 0"),
        (1, ValueError, "p > 1"),
        (2, ValueError, "lam < 0"),
        (3, ValueError, "domain|positive"),
        (4, ValueError, "domain|nonnegative"),
        (5, UnboundLocalError, "known"),
        (6, RecursionError, "depth"),
        (7, OverflowError, "range"),
        (8, IndexError, "list index"),
        (9, tabrl.TabrlError, r"step\(600, 9\) gave 3 for terminated"),
        (10, OverflowError, f"{2**63 + LATE + 1} does not fit"),
    ],
)
@pytest.mark.usefixtures("full_differential_tests")
def test_a_late_fault_raises_as_in_python_and_keeps_what_was_learned(action, error, message):
    with pytest.raises(error, match=message) as raised:
        tabrl.train(counting(fails_late, 11, action), Q, steps=1000, seed=0)
    assert (raised.value.result.steps, raised.value.result.origin.how) == (LATE, "compiled from its functions")


def squared(n):
    return n * n


def outgrows_late(t, action, rng):
    late = t >= LATE
    if action == 0:
        return t + 1, late * 3**39 * 3**39 % 1001, False
    if action == 1:
        return t + 1, (late << 40 << 40) // 2**60, False
    if action == 2:
        return t + 1, int(1e30 * late) % 7, False
    if action == 3:
        return t + 1, round(0.285 + 0.06 * late, 2), False
    if action == 4:
        try:
            return t + 1, squared(late * 2**40) % 7, False
        except Exception:
            return t + 1, -1, False
    return t + 1, int(HEIGHTS[1]) - int(HEIGHTS[0]), False


def test_a_step_past_64_bits_is_taken_in_python_on_any_thread():
    result = tabrl.train(counting(outgrows_late, 6), Q, gamma=0, steps=LATE + 200, runs=4, workers=2, seed=0)
    assert result.origin.how == "compiled from its functions"
    expected = [3**78 % 1001, 2**20, int(1e30) % 7, round(0.285 + 0.06, 2), 2**80 % 7, -2]
    np.testing.assert_allclose(result.q[:, 0], [expected] * 4, rtol=1e-12)


Place = collections.namedtuple("Place", "t flags")


@pytest.mark.usefixtures("full_differential_tests")
def test_python_takes_over_a_nested_state_with_the_same_random_numbers():
    def walk(scale):
        def step(place, action, rng):
            draw = rng.random()
            rare = int(draw < 0.1) * scale * scale // scale // scale
            return Place(place.t + draw, (place.flags[1], rare == 1)), place.t + rare + place.flags[0], draw > 0.99

        simulator = tabrl.Simulator(lambda rng: Place(0.0, (False, False)), step, 1, 1, lambda place: 0)
        return tabrl.train(simulator, Q, episodes=10, seed=0)

    np.testing.assert_array_equal(walk(2**40).returns, walk(2).returns)


@functools.cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@pytest.mark.parametrize(
    "step, reward, reason",
    [
        (lambda t, action, rng: (t, max(DECK * 2), False), 10, "long list"),
        (lambda t, action, rng: (t, len(DECK + DECK), False), 140, "long list"),
        (lambda t, action, rng: (t, len(DECK[1:] + DECK[1:]), False), 138, "long list"),
        (lambda t, action, rng: (t, FLAGS[0] + FLAGS[1], False), 1, "most of its steps"),
        (lambda t, action, rng: (ONE, (t > 5) + (t > 5), False), 0, "its state holds NumPy's numbers"),
        (lambda t, action, rng: (2 * t + 1, t > 2.0**64, False), 1, f"gives the state {2**64 - 1}"),
        (lambda t, action, rng: (t, fibonacci(70), False), 190392490709135, "calls itself"),
    ],
)
def test_what_would_differ_is_stepped_from_python_and_says_where(step, reward, reason):
    rewards, how = last_rewards(step)
    assert rewards == [reward]
    assert how.startswith("stepped from Python") and reason in how


def test_recursion_without_end_raises():
    def deeper(n):
        return deeper(n + 1)

    with pytest.raises(RecursionError):
        last_rewards(lambda t, action, rng: (t, deeper(0), False))


def test_terminated_is_a_flag():
    with pytest.raises(tabrl.TabrlError, match=r"step\(0, 0\) gave 3.7 for terminated"):
        last_rewards(lambda t, action, rng: (t, 1.0, 3.7))


def test_large_collections_compile():
    prices = {7 * k % 3001: k / 2 for k in range(3000)}
    cells = {(row, column): (row + column, column / 4) for row in range(60) for column in range(50)}
    walls, points, words = set(cells) - {(1, 2)}, list(cells.values()), {f"w{k}": k for k in range(3000)}

    def step(t, action, rng):
        found = prices[14 * action] + prices.get(4000 + action, 0.5) + len(prices) + cells[59, action][1] + words["w9"]
        return t, found + 10 * ((1, action) in walls) + points[action + 50][0] + ((action, 0.5) in points), False

    assert last_rewards(step, 3) == ([step(0, action, None)[1] for action in range(3)], "compiled from its functions")


def test_a_step_that_prints_does_so_once(capsys):
    def step(t, action, rng):
        if t == 3:
            print("at", t)
        return t + 1, 1.0, False

    assert last_rewards(step) == ([1.0], "compiled from its functions")
    assert capsys.readouterr().out == "at 3\n"
