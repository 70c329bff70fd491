"""The parts for narrow rows of one width give the same numbers as the general parts."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabrl
from tabrl.training.jobs import control_job
from tabrl.training.request import Request

from helpers import examples, seeds


def tied_task(seed, n_actions, *, general=False):
    """Three states whose rewards are few and whole, so that values tie.

    With `general`, a fourth state that is never reached has one more action, so that the rows differ in width.
    """
    rng = np.random.default_rng(seed)
    outcomes = [(0.5, rng.integers(3), rng.integers(-1, 2), rng.random() < 0.2) for _ in range(6 * n_actions)]
    pairs = list(zip(outcomes[::2], outcomes[1::2], strict=True))
    rows = [pairs[state::3] for state in range(3)]
    if general:
        rows.append([[(1, 0, 0, True)]] * (n_actions + 1))
    return tabrl.MDP(rows, start=0, max_steps=20)


def assert_same_in_the_three_states(general, narrow):
    np.testing.assert_array_equal(general.q[:3, :-1], narrow.q)
    np.testing.assert_array_equal(general.visits[:3, :-1], narrow.visits)


@pytest.mark.parametrize("n_actions", range(1, 9))
@examples
@given(seeds, st.sampled_from([1, 0.5, 0.1]), st.sampled_from([0, 0.5]), st.sampled_from([30, 8000]), st.booleans())
def test_every_width(n_actions, seed, alpha, gamma, steps, from_table):
    table = np.random.default_rng(seed).integers(2, size=(4, n_actions + 1))

    def learn(task, initial):
        algorithm = tabrl.QLearning(alpha=alpha, epsilon=0.3, initial=initial if from_table else 0)
        first = tabrl.train(task, algorithm, gamma=gamma, steps=steps, seed=seed)
        return tabrl.train(task, resume=first, steps=30)

    general = learn(tied_task(seed, n_actions, general=True), table)
    narrow = learn(tied_task(seed, n_actions), table[:3, :-1])
    assert_same_in_the_three_states(general, narrow)


@pytest.mark.interpreted
@pytest.mark.parametrize(
    "algorithm",
    [
        tabrl.ExpectedSarsa(alpha=0.5, explore=tabrl.Softmax(0.5), initial=1),
        tabrl.Sarsa(alpha=0.5, epsilon=0.3, lam=0.5),
        tabrl.MonteCarlo(alpha=0.5, epsilon=0.3, off_policy=True),
        tabrl.DoubleQLearning(alpha=0.5, epsilon=0.3),
        tabrl.QLearning(alpha=0.1, epsilon=0.3, lam=0.5, view="offline"),
        tabrl.DynaQ(alpha=0.5, epsilon=0.3, planning=1),
    ],
    ids=repr,
)
def test_every_way_of_reading_a_row(algorithm):
    tasks = tied_task(0, 4, general=True), tied_task(0, 4)
    assert_same_in_the_three_states(*(tabrl.train(task, algorithm, gamma=0.5, steps=1500, seed=0) for task in tasks))


@pytest.mark.parametrize(
    "algorithm", [tabrl.QLearning(alpha=0.5, epsilon=0.3), tabrl.MonteCarlo(alpha=0.5, epsilon=0.3, off_policy=True)]
)
@examples
@given(seeds, st.sampled_from(["steps", "episodes"]), st.integers(1, 1000), st.integers(2, 80), st.integers(1, 2))
def test_two_runs_at_once(algorithm, seed, unit, amount, runs, workers):
    def learn(worth_pairing):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("tabrl.engine.threads.WORTH_INTERLEAVING", worth_pairing)
            first = tabrl.train(tied_task(seed, 4), algorithm, runs=runs, workers=workers, seed=seed, **{unit: amount})
            return tabrl.train(tied_task(seed, 4), resume=first, workers=workers, **{unit: 7})

    one_by_one = learn(math.inf)
    in_twos = learn(0)
    for name in ("q", "steps", "returns", "lengths"):
        np.testing.assert_array_equal(getattr(one_by_one, name), getattr(in_twos, name))


@pytest.mark.interpreted
@pytest.mark.parametrize(
    "algorithm, options",
    [
        (tabrl.Sarsa(alpha=0.5, epsilon=0.3), {}),
        (tabrl.ExpectedSarsa(alpha=0.5, epsilon=0.3), {}),
        (tabrl.DoubleQLearning(alpha=0.5, epsilon=0.3), {}),
        (tabrl.Sarsa(alpha=0.5, epsilon=0.3, lam=0.5), {}),
        (tabrl.Sarsa(alpha=0.1, epsilon=0.3, lam=0.5, features=np.tri(3)), {}),
        (tabrl.TD(alpha=0.5), {"policy": "uniform"}),
        (tabrl.TD(alpha=0.5, n=2), {"policy": "uniform"}),
        (tabrl.TD(alpha=0.5, lam=0.5), {"policy": "uniform"}),
        (tabrl.MonteCarlo(alpha=0.5), {"policy": "uniform"}),
        (tabrl.MonteCarlo(alpha=0.5, importance="ordinary"), {"policy": [0, 1, 2], "behavior": "uniform"}),
    ],
    ids=repr,
)
def test_two_runs_at_once_by_other_rules(algorithm, options, monkeypatch):
    def learn(worth_pairing):
        monkeypatch.setattr("tabrl.engine.threads.WORTH_INTERLEAVING", worth_pairing)
        call = tabrl.predict if options else tabrl.train
        return call(tied_task(0, 4), algorithm=algorithm, episodes=20, runs=5, workers=1, seed=0, **options)

    one_by_one = learn(math.inf)
    in_twos = learn(0)
    assert in_twos.v.any()
    for name in ("v", "visits", "steps", "returns", "lengths"):
        np.testing.assert_array_equal(getattr(one_by_one, name), getattr(in_twos, name))


@pytest.mark.parametrize(
    "source, algorithm, parts",
    [
        ("Taxi-v4", tabrl.QLearning(), ["FixedWidthRows6", "SimdTable"]),
        ("FrozenLake-v1", tabrl.Sarsa(lam=0.5), ["FixedWidthRows4", "TracedTable"]),
        ("Taxi-v4", tabrl.CountAndPlan(), ["RaggedRows"]),  # one compilation for all tables
        (tied_task(0, 4), tabrl.QLearning(), ["FixedWidthRows4", "SimdTable"]),
        (tied_task(0, 4, general=True), tabrl.QLearning(), ["RaggedRows", "CachedMaxTable"]),
        (tabrl.envs.random_mdp(5, 9, 2), tabrl.QLearning(), ["RaggedRows", "CachedMaxTable"]),
    ],
)
def test_which_parts_are_chosen(source, algorithm, parts):
    chosen = control_job(Request(algorithm=algorithm, steps=1), source).composition.parts
    assert [chosen[slot].__name__ for slot in ("rows", "values") if slot in chosen] == parts


class Astray(tabrl.UpdateRule):
    shift: int = 0
    value: float = 1.0

    def update(self, step):
        self.values.assign(step.state + self.shift, step.pair, self.value)


@pytest.mark.parametrize("options, message", [({"shift": -1}, "outside"), ({"shift": 1}, "outside"), ({}, "diverged")])
def test_a_slip_in_a_rule_stays_within_the_row(options, message):
    with pytest.raises(tabrl.TabrlError, match=message):
        tabrl.train("FrozenLake-v1", Astray(**options or {"value": np.nan}), steps=1000, seed=0)
