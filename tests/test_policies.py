"""Policies that are written as functions."""

import itertools
import random

import numpy as np
import pytest

import tabrl
from tabrl.core import pair_policies
from tabrl.core.layout import Labels, Layout

pytestmark = pytest.mark.interpreted

ARMS = tabrl.MDP([[[(1, 0, 0, True)], [(1, 0, 1, True)]]])
SIMULATED_ARMS = tabrl.Simulator(lambda rng: 0, lambda s, a, rng: (0, float(a), True), n_states=1, n_actions=2)


def unsteady_policies():
    python, numpy, turns, row = random.Random(0), np.random.default_rng(0), itertools.count(), np.zeros(2)

    def one_hot_in_place(state):
        row[:] = np.eye(2)[python.randrange(2)]
        return row

    return {
        "a coin": lambda state: python.randrange(2),
        "seldom": lambda state: int(numpy.random() < 0.005),
        "in turn": lambda state: next(turns) % 2,
        "random probabilities": lambda state: numpy.dirichlet([1, 1]),
        "one array": one_hot_in_place,
    }


@pytest.mark.parametrize("name", unsteady_policies())
@pytest.mark.parametrize(
    "call",
    [
        lambda policy: tabrl.solve(ARMS, policy=policy),
        lambda policy: tabrl.evaluate(SIMULATED_ARMS, policy),
        lambda policy: tabrl.predict(ARMS, policy),
        lambda policy: tabrl.evaluate(tabrl.record(ARMS, "uniform", episodes=50, seed=0), policy),
    ],
    ids=["solve", "evaluate", "predict", "log"],
)
def test_a_function_that_draws_is_refused(call, name):
    with pytest.raises(tabrl.TabrlError, match="Return the probabilities"):
        call(unsteady_policies()[name])


def test_a_draw_in_one_state_of_many_is_seen():
    rng = random.Random(0)
    with pytest.raises(tabrl.TabrlError, match="state 700 when asked again"):
        tabrl.solve(tabrl.envs.random_mdp(1000), policy=lambda state: rng.randrange(2) if state == 700 else 0)


def test_probabilities_may_differ_by_rounding():
    rng = random.Random(0)
    noisy = tabrl.solve(ARMS, policy=lambda state: [0.5, 0.5 + 1e-9 * rng.random()])
    assert noisy.start_value == pytest.approx(0.5)


def test_uniform_over_each_states_own_actions():
    layout = Layout.full(Labels(["a", "b"]), Labels(["x", "y"]))
    placed = pair_policies.on_log("uniform", layout, pair_policies.spanned({"a": iter(["y", "z"])}))
    assert placed.probability.tolist() == [0, 0.5, 0.5, 0.5]
    assert placed.unsupported_mass.tolist() == [0.5, 0]
