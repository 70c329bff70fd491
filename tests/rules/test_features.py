"""Each rule with features equals its plain twin, and with one-hot features equals the table."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given

import tabrl

from helpers import Experience, assert_same, assert_table, examples, feed, sampled, seeds
from reference import linear_rules, rules

RATES = {"alpha": 0.1, "epsilon": 0.2}
CONTROL = [
    tabrl.QLearning(**RATES),
    tabrl.QLearning(lam=0.8, **RATES),
    tabrl.Sarsa(**RATES),
    tabrl.Sarsa(n=3, **RATES),
    tabrl.Sarsa(lam=0.8, **RATES),
    tabrl.Sarsa(lam=0.8, trace="accumulating", **RATES),
    tabrl.Sarsa(lam=0.8, trace="replacing", **RATES),
    tabrl.Sarsa(lam=0.8, view="offline", **RATES),
    tabrl.ExpectedSarsa(lam=0.8, view="forward", **RATES),
    tabrl.ExpectedSarsa(alpha=0.1, explore=tabrl.Softmax(0.5), lam=0.8, importance="tree"),
    tabrl.MonteCarlo(visit="every", **RATES),
]
PREDICTION = [tabrl.TD(alpha=0.1), tabrl.TD(alpha=0.1, n=3), tabrl.TD(alpha=0.1, lam=0.8), tabrl.MonteCarlo(alpha=0.1)]


def twin_of(algorithm, *arguments):
    kind = linear_rules.MonteCarlo if isinstance(algorithm, tabrl.MonteCarlo) else linear_rules.TemporalDifference
    return kind(algorithm, *arguments)


def matrix_of(seed):
    rng = np.random.default_rng(seed)
    matrix = rng.uniform(-1, 1, (4, 3)) * (rng.random((4, 3)) < 0.7) + np.eye(4, 3)
    return matrix, lambda state: {k: x for k, x in enumerate(matrix[state]) if x}


@pytest.mark.parametrize("algorithm", sampled(CONTROL), ids=repr)
@examples
@given(seeds)
def test_control_with_a_matrix(algorithm, seed):
    seen, (matrix, features) = Experience(seed), matrix_of(seed)
    learn = partial(tabrl.train, seen.log, gamma=0.9, passes=1)
    result, twin = learn(replace(algorithm, features=matrix)), twin_of(algorithm, seen.legal, 0.9).using(features)
    twin.learn(seen.episodes)
    assert_table(result, {(s, a): twin.table[s, a] for s, actions in seen.legal.items() for a in actions})
    np.testing.assert_allclose(result.weights, [[twin.table.w[k, a] for a in range(3)] for k in range(3)], atol=1e-9)
    assert_same(learn(replace(algorithm, features=np.eye(4), initial=1)), learn(replace(algorithm, initial=1)), 1e-9)


@pytest.mark.parametrize(
    "algorithm, on_policy", [*((one, True) for one in PREDICTION), (PREDICTION[2], False)], ids=repr
)
@examples
@given(seeds)
def test_prediction_with_a_matrix(algorithm, on_policy, seed):
    seen, (matrix, features) = Experience(seed, on_policy=on_policy), matrix_of(seed)
    learn = partial(tabrl.predict, seen.log, seen.pi, gamma=0.9, passes=1)
    twin = twin_of(algorithm, seen.legal, 0.9, seen.pi, not on_policy).using(features).learn(seen.episodes)
    assert_table(learn(replace(algorithm, features=matrix)), {state: twin.table[state] for state in range(4)})
    assert_same(learn(replace(algorithm, features=np.eye(4))), learn(algorithm), 1e-9)


LOW, HIGH = (-1, 0), (1, 5)
TILES = tabrl.Tiles(3, 2, LOW, HIGH)
plain_tiles = partial(linear_rules.tiles, tilings=3, n=2, low=LOW, high=HIGH)


def is_pair(entry):
    return isinstance(entry[0], tuple)


def wandering(seed):
    """Episodes through states that never repeat, some of them a little out of bounds."""
    rng, episodes = np.random.default_rng(seed), []
    for _ in range(6):
        states = list(map(tuple, rng.uniform((-1.5, -1), (1.5, 6), (rng.integers(2, 16), 2)).tolist()))
        ends = [False] * (len(states) - 2) + [rng.random() < 0.6]
        steps = zip(states, states[1:], ends, strict=False)
        episodes.append([rules.Step(s, int(rng.integers(2)), rng.normal(), to, end, 0.5) for s, to, end in steps])
    return episodes


@pytest.mark.parametrize(
    "algorithm", sampled([CONTROL[0], CONTROL[4], CONTROL[3], CONTROL[9], PREDICTION[2], CONTROL[10]]), ids=repr
)
@examples
@given(seeds)
def test_an_agent_with_tiles(algorithm, seed):
    episodes, predicts = wandering(seed), isinstance(algorithm, tabrl.TD)
    agent = feed(tabrl.Agent(replace(algorithm, features=TILES), None, 2, gamma=0.9), episodes)
    policy = [defaultdict(lambda: (0.5, 0.5))] * predicts
    twin = twin_of(algorithm, defaultdict(lambda: (0, 1)), 0.9, *policy).using(plain_tiles, is_pair).learn(episodes)
    for step in wandering(seed + 1)[0]:
        entry = step.state if predicts else step[:2]
        found = [learned.value(*step[: 2 - predicts]) for learned in (agent, agent.result())]
        assert found == pytest.approx([twin.table[entry]] * 2, abs=1e-9)


def drift(state, push, rng):
    """It draws nothing, so that it takes the same steps compiled and in Python."""
    x, y = (state[0] * 1.7 + 0.31 * push + 1) % 2 - 1, (state[1] + 3) % 5
    return (x, y), x * push, x > 0.9


@pytest.mark.parametrize("algorithm", sampled([CONTROL[4], CONTROL[3], CONTROL[10]]), ids=repr)
def test_a_simulator_with_tiles(algorithm, tmp_path):
    episodes = []

    def begin(rng):
        episodes.append([])
        return 0.2, 1

    def watched(state, push, rng):
        after, reward, ends = drift(state, push, rng)
        episodes[-1].append(rules.Step(state, push, reward, after, ends, 1))
        return after, reward, ends

    algorithm, settings = replace(algorithm, features=TILES), {"gamma": 0.9, "seed": 0, "max_steps": 12}
    stepped = tabrl.train(tabrl.Simulator(begin, watched, actions=[-1, 1]), algorithm, steps=400, **settings)
    source = tabrl.Simulator(lambda rng: (0.2, 1), drift, actions=[-1, 1])
    tabrl.train(source, algorithm, steps=151, **settings).save(tmp_path / "part.npz")
    compiled = tabrl.train(source, resume=tabrl.load(tmp_path / "part.npz"), steps=249)
    assert compiled.origin.how.startswith("compiled") and stepped.origin.how.startswith("stepped")
    learned = [episode for episode in episodes if episode][-(stepped.episodes + (stepped.lengths.sum() < 400)) :]
    twin = twin_of(algorithm, defaultdict(lambda: (-1, 1)), 0.9).using(plain_tiles, is_pair).learn(learned)
    for result in (compiled, stepped):
        assert_table(result, {step[:2]: twin.table[step[:2]] for episode in learned for step in episode})


def test_tiles_over_listed_states_are_a_matrix():
    grid = [plain_tiles((state, 0), low=(0, 0), high=(6, 1)) for state in range(7)]
    columns = sorted({tile for row in grid for tile in row})
    matrix = [[tile in row for tile in columns] for row in grid]
    learned = [
        tabrl.predict("random_walk", "uniform", tabrl.TD(alpha=0.1, features=features), episodes=50, seed=0)
        for features in (tabrl.Tiles(3, 2), matrix)
    ]
    assert_same(*learned, 1e-12)
    assert learned[0].v[1:6].all()
