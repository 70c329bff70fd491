import dataclasses
import functools
import math
import random
import types

import numba
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tabrl
from tabrl import Simulator

from helpers import assert_same

Q = tabrl.QLearning(alpha=1, epsilon=0.5)
PRICES = [1, 2.5, 4]
MOVES = {0: (0, 1), 1: (1, 0), 2: (0, 0)}
WALLS = {(0, 2), (1, 1)}
SETTINGS = {"tax": 0.5, "size": 3}
GRID = [[row * 10 + column for column in range(10)] for row in range(10)]
PAY = np.array([1.0, 2.0])


@dataclasses.dataclass
class Shop:
    fee: float = 0.25

    def charge(self, amount):
        return amount - self.fee

    def step(self, state, action, rng):
        return 0, self.charge(action), True


SHOP, NEIGHBOUR = Shop(), types.ModuleType("neighbour")
NEIGHBOUR.RATE, NEIGHBOUR.double = 3, lambda x: 2 * x


def start(rng):
    return 0


def taxed(amount, rate=0.1):
    return amount * (1 - rate) * SETTINGS["tax"]


def everyday_step(state, action, rng):
    down, right = MOVES[action]
    blocked = (state + down, right) in WALLS
    extras = (
        GRID[action][3] + MOVES.get(7, (5, 5))[0] + NEIGHBOUR.double(NEIGHBOUR.RATE) + math.floor(np.clip(9.5, 0, 2))
    )
    return 0, SHOP.charge(taxed(PRICES[action])) + float(blocked) + extras + sum([p for p in PRICES]), True  # noqa: C416


def rewards(step, n_actions=3, compiled=True):
    result = tabrl.train(Simulator(start, step, 1, n_actions), Q, episodes=200, seed=0)
    assert result.origin.how.startswith("compiled") == compiled, result.origin.how
    return result.q[0].tolist()


def priced(state, action, rng, *, price):
    return 0, action * price, True


@pytest.mark.parametrize("step", [everyday_step, Shop(2).step, functools.partial(priced, price=3)])
def test_helpers_and_constants_as_people_write_them(step):
    assert rewards(step) == pytest.approx([step(0, action, None)[1] for action in range(3)])


def test_an_edit_never_gives_an_old_answer(monkeypatch):
    def step(state, action, rng):
        return 0, taxed(PAY[action]) + SHOP.fee, True

    simulator = Simulator(start, step, 1, 2)
    edits = [
        lambda: None,
        lambda: monkeypatch.setitem(SETTINGS, "tax", 0.75),
        lambda: monkeypatch.setattr(SHOP, "fee", 9.0),
        lambda: monkeypatch.setitem(globals(), "PAY", PAY.copy()) or PAY.fill(5),
        lambda: monkeypatch.setitem(globals(), "taxed", lambda amount: -amount),
    ]
    for edit in edits:
        edit()
        result = tabrl.train(simulator, Q, episodes=50, seed=0)
        assert (result.origin.how, result.value(0, 1)) == (
            "compiled from its functions",
            pytest.approx(step(0, 1, None)[1]),
        )


SEEN = []


def remembering(state, action, rng):
    SEEN.append(action)
    return 0, action, True


def halving(state, action, rng):
    return 0, 2**-action, True


@pytest.mark.parametrize(
    "step, reason",
    [(remembering, "append"), (halving, "power"), (lambda s, a, rng: (0, a + 0 * random.random(), True), "seed")],
)
def test_what_cannot_be_compiled_still_runs_and_says_why(step, reason):
    result = tabrl.train(Simulator(start, step, 1, 3), Q, episodes=200, seed=0)
    assert result.q[0].tolist() == [step(0, action, None)[1] for action in range(3)]
    assert result.origin.how.startswith("stepped from Python")
    assert reason in result.summary().splitlines()[0]


def draws(state, action, rng):
    if action == 0:
        return 0, rng.integers(4) + rng.integers(10, 13) + rng.choice(3), True
    if action == 1:
        return 0, rng.choice([0, 10], p=[0.3, 0.7]), True
    return 0, rng.poisson(3) + rng.normal(1, 0.5) + rng.random() + rng.binomial(10, 0.2), True


@pytest.mark.usefixtures("full_differential_tests")
def test_draws_have_the_right_means_and_resume_exactly():
    simulator, mean = Simulator(start, draws, 1, 3), tabrl.QLearning(alpha=tabrl.Inverse(), epsilon=1)
    whole = tabrl.train(simulator, mean, steps=300_000, runs=2, seed=0)
    np.testing.assert_allclose(whole.q[:, 0], [[13.5, 7, 6.5]] * 2, atol=0.06)
    assert not np.array_equal(*whole.q)
    assert_same(
        tabrl.train(simulator, resume=tabrl.train(simulator, mean, steps=100_000, runs=2, seed=0), steps=200_000), whole
    )


def test_a_step_under_numba_s_own_decorator_draws_the_same_numbers():
    def step(state, action, rng):
        return 0, action + rng.random(), True

    assert rewards(numba.njit(step)) == rewards(step)


def countdown():
    """The state is a hidden float and two digits. The first digit falls to 0, and bounds the action."""

    def step(state, action, rng):
        hidden, left, _ = state
        return (hidden + 0.5, left - 1, action), hidden + action, left == 1

    return Simulator(
        lambda rng: (0, 2, 0), step, (3, 3), 3, lambda state: state[1:], lambda row, action: action <= row[0]
    )


def test_hidden_tuple_states_and_legal_actions():
    result = tabrl.train(countdown(), Q, gamma=1, episodes=300, seed=0)
    assert result.origin.how.startswith("compiled")
    assert (result.value((2, 0)), result.action((2, 0)), result.value((1, 2), 2)) == (3.5, 2, -np.inf)
    assert tabrl.evaluate(countdown(), result).value == 3.5


@pytest.mark.parametrize("step", [halving, draws])
def test_observe_hides_the_state_whether_compiled_or_not(step):
    assert Simulator(start, step, 1, 3, lambda state: 0).task().partially_observable


def test_a_simulator_passes_check_env():
    env = countdown().to_gymnasium()
    check_env(env)
    assert env.reset()[1]["action_mask"].tolist() == [1, 1, 1]
    assert tabrl.train(env, Q, gamma=1, episodes=300, seed=0).value(6) == 3.5


def troubled(state, action, rng):
    if state < 3:
        return state + 1, 0.0, False
    return (7, -1, 4, 0, 0)[action], (0.0, 0.0, 0.0, math.inf, PAY[action * (action == 4)])[action], False


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    "action, error, message",
    [
        (0, tabrl.TabrlError, "state 7"),
        (1, tabrl.TabrlError, "state -1"),
        (2, tabrl.TabrlError, "4 has no legal action"),
        (3, tabrl.TabrlError, r"step\(3, 3\) gave the reward inf"),
        (4, IndexError, "out of bounds"),
    ],
)
def test_a_bad_step_is_named(action, error, message, compiled):
    reset = start if compiled else lambda rng: SEEN.clear() or 0
    simulator = Simulator(reset, troubled, 5, 5, legal=lambda row, allowed: row < 4 and allowed == action)
    with pytest.raises(error, match=message) as raised:
        tabrl.train(simulator, Q, steps=10)
    assert (raised.value.result.steps, raised.value.result.origin.how.startswith("compiled")) == (3, compiled)


def test_wrong_functions_are_named():
    with pytest.raises(tabrl.TabrlError, match=r"step\(state, action, rng\)"):
        Simulator(start, lambda state, action: None, 1, 1)
    with pytest.raises(tabrl.TabrlError, match=r"\(next_state, reward, terminated\)"):
        tabrl.train(Simulator(start, lambda state, action, rng: (0, 1), 1, 1), Q)


def test_a_large_table_asks_legal_compiled():
    def legal(state, order):
        stock, first, second = state
        return stock + first + second + order <= 40 or (stock * order == 1000 and 2**62 * stock % 3 == 2)

    layout = Simulator(start, troubled, (51, 25, 20), 21, legal=legal).layout()
    stock, first, second, order = np.indices((51, 25, 20, 21))
    expected = (stock + first + second + order <= 40) | ((stock == 50) & (order == 20))  # 2**62 * 50 leaves 2
    np.testing.assert_array_equal(layout.dense(np.ones(layout.n_pairs), 0), expected.reshape(-1, 21))


FLAGS = np.array([True, True])


@pytest.mark.parametrize(
    "legal",
    [
        lambda row, action: row % 2 == action,
        lambda row, action: all(x % 2 == action for x in [row]),  # cannot be compiled
        lambda row, action: row % 2 == action * (FLAGS[0] + FLAGS[1]),  # NumPy's sum is True, and Numba's is 2
    ],
)
def test_a_large_table_has_the_actions_that_python_allows(legal, monkeypatch):
    monkeypatch.setattr("tabrl.jit.simulators.legal_pairs.WORTH_COMPILING", 20_000)
    layout = Simulator(start, troubled, 10_000, 2, legal=legal).layout()
    np.testing.assert_array_equal(layout.action, np.arange(10_000) % 2)
