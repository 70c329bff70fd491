"""Each rule with features equals its reference implementation, and with one-hot features equals the table."""

from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pytest
from hypothesis import given

import tabrl
from tabrl.engine.resolve import open_task
from tabrl.jit.mode import interpreted

from helpers import Experience, assert_same, assert_table, assert_values, feed, few_examples, seeds
from reference import linear, run
from reference.episodes import Step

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


def matrix_of(seed):
    rng = np.random.default_rng(seed)
    return rng.uniform(-1, 1, (4, 3)) * (rng.random((4, 3)) < 0.7) + np.eye(4, 3)


@pytest.mark.interpreted
@pytest.mark.parametrize("algorithm", CONTROL, ids=repr)
@few_examples
@given(seeds)
def test_control_with_a_matrix(algorithm, seed):
    seen = Experience(seed)
    matrix = matrix_of(seed)
    learn = partial(tabrl.train, seen.log, gamma=0.9, passes=1)
    result = learn(replace(algorithm, features=matrix))
    Q = run.linear_action_values(algorithm, seen.episodes, matrix, seen.legal, 0.9, seen.mu)
    assert_values(result, Q[:])
    np.testing.assert_allclose(result.weights, Q.weights, rtol=1e-9, atol=1e-9)
    assert_same(learn(replace(algorithm, features=np.eye(4), initial=1)), learn(replace(algorithm, initial=1)), 1e-9)


@pytest.mark.interpreted
@pytest.mark.parametrize(
    "algorithm, on_policy", [*((one, True) for one in PREDICTION), (PREDICTION[2], False)], ids=repr
)
@few_examples
@given(seeds)
def test_prediction_with_a_matrix(algorithm, on_policy, seed):
    seen = Experience(seed, on_policy=on_policy)
    matrix = matrix_of(seed)
    learn = partial(tabrl.predict, seen.log, seen.pi, gamma=0.9, passes=1)
    policies = () if on_policy else (seen.pi, seen.mu)
    V = run.linear_state_values(algorithm, seen.episodes, matrix, 0.9, *policies)
    assert_values(learn(replace(algorithm, features=matrix)), V)
    assert_same(learn(replace(algorithm, features=np.eye(4))), learn(algorithm), 1e-9)


LOW = (-1, 0)
HIGH = (1, 5)
TILES = tabrl.Tiles(3, 2, LOW, HIGH)
tile_features = partial(linear.tile_features, tilings=3, n=2, low=LOW, high=HIGH)


def values_with_tiles(algorithm, episodes, asked, actions=(0, 1)):
    """The reference implementation's value of each step in `asked`, by state or by state and action."""
    steps = [step for episode in [*episodes, asked] for step in episode]
    states = sorted({state for step in steps for state in (step.state, step.next_state)})
    row = {state: k for k, state in enumerate(states)}

    def numbered(step):
        return step._replace(state=row[step.state], action=actions.index(step.action), next_state=row[step.next_state])

    episodes = [list(map(numbered, episode)) for episode in episodes]
    if isinstance(algorithm, tabrl.TD):
        V = run.linear_state_values(algorithm, episodes, tile_features(states), 0.9)
        return {(step.state,): V[row[step.state]] for step in asked}
    legal = dict.fromkeys(row.values(), range(len(actions)))
    Q = run.linear_action_values(algorithm, episodes, tile_features(states), legal, 0.9)
    return {step[:2]: Q[numbered(step)[:2]] for step in asked}


def wandering(seed):
    """Episodes through states that never repeat, some of them a little out of bounds."""
    rng = np.random.default_rng(seed)
    episodes = []
    for _ in range(6):
        states = list(map(tuple, rng.uniform((-1.5, -1), (1.5, 6), (rng.integers(2, 16), 2)).tolist()))
        ends = [False] * (len(states) - 2) + [rng.random() < 0.6]
        steps = zip(states, states[1:], ends, strict=False)
        episodes.append([Step(s, int(rng.integers(2)), rng.normal(), to, end, 0.5) for s, to, end in steps])
    return episodes


@pytest.mark.interpreted
@pytest.mark.parametrize(
    "algorithm", [CONTROL[0], CONTROL[4], CONTROL[3], CONTROL[9], PREDICTION[2], CONTROL[10]], ids=repr
)
@few_examples
@given(seeds)
def test_an_agent_with_tiles(algorithm, seed):
    episodes = wandering(seed)
    agent = feed(tabrl.Agent(replace(algorithm, features=TILES), None, 2, gamma=0.9), episodes)
    expected = values_with_tiles(algorithm, episodes, wandering(seed + 1)[0])
    assert_table(agent, expected)
    assert_table(agent.result(), expected)


def test_a_compiled_agent_with_tiles():
    algorithm = CONTROL[0]
    episodes = wandering(0)
    agent = feed(tabrl.Agent(replace(algorithm, features=TILES), None, 2, gamma=0.9), episodes)
    assert_table(agent.result(), values_with_tiles(algorithm, episodes, wandering(1)[0]))


def drift(state, push, rng):
    """It draws nothing, so that it takes the same steps compiled and in Python."""
    x = (state[0] * 1.7 + 0.31 * push + 1) % 2 - 1
    y = (state[1] + 3) % 5
    return (x, y), x * push, x > 0.9, 1 + push / 2


@pytest.mark.parametrize(
    "algorithm",
    [CONTROL[4], *(pytest.param(CONTROL[k], marks=pytest.mark.interpreted) for k in (3, 10))],
    ids=repr,
)
def test_a_simulator_with_tiles(algorithm, tmp_path, monkeypatch):
    episodes = []
    episode = None

    def begin(rng):
        nonlocal episode  # a simulator that assigns to a variable outside itself is stepped from Python
        episode = []
        episodes.append(episode)
        return 0.2, 1

    def watched(state, push, rng):
        after, reward, ends, duration = drift(state, push, rng)
        episode.append(Step(state, push, reward, after, ends, 1, duration))
        return after, reward, ends, duration

    algorithm = replace(algorithm, features=TILES)
    settings = {"gamma": 0.9, "seed": 0, "max_steps": 12}
    monkeypatch.setattr("tabrl.sources.task.SAMPLED_STEPS", 50)  # the tiles have their own bounds
    with interpreted():
        stepped = tabrl.train(tabrl.Simulator(begin, watched, actions=[-1, 1]), algorithm, steps=400, **settings)
    source = tabrl.Simulator(lambda rng: (0.2, 1), drift, actions=[-1, 1])
    tabrl.train(source, algorithm, steps=151, **settings).save(tmp_path / "part.npz")
    compiled = tabrl.train(source, resume=tabrl.load(tmp_path / "part.npz"), steps=249)
    assert compiled.origin.how.startswith("compiled") and stepped.origin.how.startswith("stepped")
    learned = list(filter(None, episodes))[-(stepped.episodes + (stepped.lengths.sum() < 400)) :]
    expected = values_with_tiles(algorithm, learned, list(chain.from_iterable(learned)), (-1, 1))
    assert_table(compiled, expected)
    assert_table(stepped, expected)


@pytest.mark.interpreted
def test_tiles_over_listed_states_are_a_matrix():
    matrix = tile_features([(state, 0) for state in range(7)], low=(0, 0), high=(6, 1))
    learned = [
        tabrl.predict("random_walk", "uniform", tabrl.TD(alpha=0.1, features=features), episodes=50, seed=0)
        for features in (tabrl.Tiles(3, 2), matrix)
    ]
    assert_same(*learned, 1e-12)
    assert learned[0].v[1:6].all()


@pytest.mark.interpreted
@pytest.mark.parametrize(
    "rule, options",
    [
        (tabrl.TD, {}),
        (partial(tabrl.TD, lam=0.8), {"behavior": [[0.1, 0.9]] * 7}),
        (tabrl.MonteCarlo, {"behavior": [[0.3, 0.7]] * 7}),
        (tabrl.TD, {"source": "access_control", "gamma": "average"}),
    ],
)
def test_small_features_learn_the_same_values_by_default(rule, options):
    settings = {"source": "random_walk", "policy": "uniform", "gamma": 1, "steps": 500, "seed": 0} | options
    identity = np.eye(len(open_task(settings["source"]).layout.states))
    small, unit = (tabrl.predict(algorithm=rule(features=identity * size), **settings) for size in (0.01, 1))
    assert unit.v.any()
    np.testing.assert_allclose(small.v, unit.v, atol=1e-9)


@pytest.mark.interpreted
def test_small_features_take_a_large_step_size():
    for settings in ({}, {"alpha": 200}):
        rule = tabrl.TD(features=np.eye(7) / 100, **settings)
        result = tabrl.predict("random_walk", "uniform", rule, gamma=1, steps=5000, seed=0)
        assert result.v[3] == pytest.approx(0.5, abs=0.1)
    with pytest.raises(tabrl.TabrlError, match="alpha"):
        tabrl.TD(alpha=20_000, features=np.eye(7) / 100)
