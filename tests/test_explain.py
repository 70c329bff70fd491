"""`explain` shows what the real run does."""

import numpy as np
import pytest
from own_rules import SpeedyQLearning

import tabrl

pytestmark = pytest.mark.interpreted

# a → b → a → end, paying 1, 2 and 4
LOG = tabrl.Log(["a", "b", "a"], ["go"] * 3, [1, 2, 4], ["b", "a", None], [False, False, True])
NUMBERS = ["step", "entry", "target", "delta", "alpha", "before", "after"]


def rows(algorithm, columns=NUMBERS):
    return tabrl.explain(LOG, algorithm, gamma=0.5, steps=3)[columns].to_numpy().tolist()


def test_td_by_hand():
    assert rows(tabrl.TD(alpha=0.5)) == [
        [1, "a", 1, 1, 0.5, 0, 0.5],
        [2, "b", 2.25, 2.25, 0.5, 0, 1.125],
        [3, "a", 4, 3.5, 0.5, 0.5, 2.25],
    ]
    assert rows(tabrl.TD(), ["state", "action", "reward", "next_state"])[1:] == [
        ["b", "go", 2, "a"],
        ["a", "go", 4, None],
    ]


def test_accumulating_traces_by_hand():
    assert rows(tabrl.TD(alpha=0.5, lam=1, trace="accumulating"), ["step", "entry", "delta", "trace", "after"]) == [
        [1, "a", 1, 1, 0.5],
        [2, "a", 2.25, 0.5, 1.0625],
        [2, "b", 2.25, 1, 1.125],
        [3, "a", 2.9375, 1.25, 1.0625 + 0.5 * 2.9375 * 1.25],
        [3, "b", 2.9375, 0.5, 1.125 + 0.5 * 2.9375 * 0.5],
    ]


def test_monte_carlo_waits_for_the_end_and_shows_each_visit():
    assert rows(tabrl.MonteCarlo(visit="every")) == [
        [3, ("a", "go"), 3, 3, 1, 0, 3],
        [3, ("b", "go"), 4, 4, 1, 0, 4],
        [3, ("a", "go"), 4, 1, 0.5, 3, 3.5],
    ]


RATES = {"alpha": 0.3, "epsilon": 0.5, "initial": 1}
RULES = [
    tabrl.Sarsa(lam=0.9, **RATES),
    tabrl.Sarsa(lam=0.5, view="offline", **RATES),
    tabrl.QLearning(n=3, **RATES),
    tabrl.DoubleQLearning(**RATES),
    tabrl.DynaQ(**RATES),
    SpeedyQLearning(**RATES),
]
hops = tabrl.Simulator(
    lambda rng: 0, lambda x, a, rng: (x + a * rng.integers(40), a, rng.random() < 0.2), actions=[-1, 1], max_steps=1000
)


@pytest.mark.parametrize("algorithm", RULES, ids=repr)
def test_the_rows_add_up_to_the_table_that_train_learns(algorithm):
    first, result = (tabrl.train(hops, algorithm, episodes=episodes, seed=1) for episodes in (3, 40))
    steps = {"steps": first.steps, "seed": 1}, {"steps": result.steps - first.steps, "resume": first}
    values = {}
    for table in (tabrl.explain(hops, algorithm, **settings) for settings in steps):
        for row in table.itertuples():
            assert row.before == pytest.approx(values.get(row.entry, 1))
            values[row.entry] = row.after
    assert (table["step"].iloc[-1], table["episode"].iloc[-1]) == (result.steps, 40) and len(result.states) > 64
    for state in result.states:
        assert [result.value(state, a) for a in (-1, 1)] == pytest.approx([values.get((state, a), 1) for a in (-1, 1)])


def test_weights():
    table = tabrl.explain("MountainCar-v0", tabrl.QLearning(alpha=0.1, features=tabrl.Tiles(4, 4)), steps=1, seed=0)
    assert len(set(table["entry"])) == 4
    np.testing.assert_allclose(table[["delta", "trace", "before", "after"]], [[-1, 1, 0, -0.1]] * 4)


def test_the_default_learner_has_nothing_to_show():
    with pytest.raises(tabrl.TabrlError, match="step size"):
        tabrl.explain("Taxi-v4", tabrl.CountAndPlan())
