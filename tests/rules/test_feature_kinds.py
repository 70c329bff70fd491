"""Each kind of features learns what its matrix does, written out by hand, on listed states and on others."""

import functools
import itertools
import math
import runpy
from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import tabrl

from reference import linear

pytestmark = pytest.mark.interpreted
STATES = list(itertools.product(range(3), repeat=3))


def reset(rng):
    return 0, 1, 0


def step(state, action, rng):
    """It draws nothing, so that it takes the same steps compiled and in Python."""
    a, b, c = state
    return (b, c, (a + 2 * b + action + 1) % 3), math.sin(a + 3 * b + 9 * c + action), a == b == c == 2


def legal(state, action):
    return action != state[0]


def simulator(n_states=None, **options):
    return tabrl.Simulator(reset, step, n_states, 3, **{"legal": legal} | options)


def stepped():
    calls = 0

    def counting(state, action, rng):
        nonlocal calls  # so it is stepped from Python
        calls += 1
        return step(state, action, rng)

    return tabrl.Simulator(reset, counting, n_actions=3, legal=legal)


class Masked(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 2, (3,), float)
    action_space = gymnasium.spaces.Discrete(3)

    def shown(self):
        return np.array(self.state, float), {"action_mask": np.int8([legal(self.state, a) for a in range(3)])}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = reset(None)
        return self.shown()

    def step(self, action):
        self.state, reward, terminated = step(self.state, action, None)
        return self.shown()[0], reward, terminated, False, self.shown()[1]


def vector(state):
    return 1.0, state[0] / 2, state[1] * state[2] / 4


def indices(state):
    return [3 * k + int(state[k]) for k in range(3) if k or state[1]]


def tuples_by_hand(state):
    x = np.zeros(12)
    for a, b, _ in (state, state[::-1]):
        x[3 * a + b] += 1
        x[9 + a] += 1
    return x


def cosines_by_hand(state):
    return [math.cos(math.pi * np.dot(c, state) / 2) for c in itertools.product(range(3), repeat=3)]


KINDS = {
    "vector": (vector, [vector(state) for state in STATES]),
    "indices": (indices, [np.isin(range(9), indices(state)) for state in STATES]),
    "n-tuples": (tabrl.NTuples([(0, 1), (0,)], 3, [(2, 1, 0)]), list(map(tuples_by_hand, STATES))),
    "Fourier": (tabrl.Fourier(2, 0, 2), list(map(cosines_by_hand, STATES))),
    "tiles": (tabrl.Tiles(2, 2, 0, 2), linear.tile_features(STATES, tilings=2, n=2, low=[0] * 3, high=[2] * 3)),
}
RULE = tabrl.Sarsa(alpha=0.02, epsilon=1, lam=0.7)
SETTINGS = {"gamma": 0.9, "seed": 0, "max_steps": 20}


def learn(source, features, steps=150, **more):
    return tabrl.train(source, replace(RULE, features=features), steps=steps, **SETTINGS, **more)


def assert_alike(result, expected):
    for state in STATES:
        allowed = [action for action in range(3) if legal(state, action)]
        wanted = [expected.value(state, action) for action in allowed]
        assert [result.value(state, action) for action in allowed] == pytest.approx(wanted, rel=1e-9, abs=1e-9)
        assert expected.value(state, result.action(state, legal=allowed)) == pytest.approx(max(wanted))
    assert np.ptp(expected.v) > 0.01


@functools.cache
def by_matrix(kind):
    with tabrl.jit.mode.interpreted():
        return learn(simulator((3, 3, 3)), np.array(KINDS[kind][1], float))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("source", [lambda: simulator((3, 3, 3)), simulator, stepped, Masked])
def test_it_learns_what_its_matrix_does(kind, source):
    assert_alike(learn(source(), KINDS[kind][0]), by_matrix(kind))


@pytest.mark.compiled
@pytest.mark.parametrize("kind", ["indices", "Fourier"])
def test_compiled(kind):
    result = learn(simulator(), KINDS[kind][0])
    assert_alike(result, by_matrix(kind))
    assert "features" not in result.facts()


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_result_goes_on_and_acts_once_it_has_its_code(kind, tmp_path):
    features = KINDS[kind][0]
    rule = replace(RULE, features=features)
    learn(simulator(), features, 61).save(path := tmp_path / "part.npz")
    whole = learn(simulator(), features, 89, resume=tabrl.load(path))
    assert_alike(whole, by_matrix(kind))
    whole.save(path)
    with pytest.raises(tabrl.TabrlError, match="holds no code"):
        tabrl.load(path).action(STATES[0])
    opened = tabrl.load(path, rule if callable(features) else None, source=simulator())
    assert [opened.action(state) for state in STATES] == [whole.action(state) for state in STATES]
    assert all(legal(state, opened.action(state)) for state in STATES)
    assert opened.value((1, 0, 0), 1) == -np.inf
    played = [
        tabrl.evaluate(simulator(), one, gamma=0.9, episodes=2, max_steps=20).value for one in (opened, whole.action)
    ]
    assert played[0] == pytest.approx(played[1])


def test_a_file_lacks_the_function_and_another_is_refused(tmp_path):
    learn(simulator(), vector).save(path := tmp_path / "result.npz")
    with pytest.raises(tabrl.TabrlError, match="function vector, which a file does not hold"):
        tabrl.load(path).value(STATES[0], 1)
    with pytest.raises(tabrl.TabrlError, match="function vector, which a file does not hold"):
        tabrl.train(simulator(), resume=tabrl.load(path))
    with pytest.raises(tabrl.TabrlError, match="learned by"):
        tabrl.load(path, tabrl.Sarsa(features=indices))


def test_prediction_with_illegal_actions():
    rule = tabrl.TD(alpha=0.1, features=vector)
    listed, other = (
        tabrl.predict(source, lambda state: (state[0] + 1) % 3, rule, steps=100, **SETTINGS)
        for source in (simulator((3, 3, 3)), simulator())
    )
    np.testing.assert_allclose(other.weights, listed.weights)
    visited = tabrl.predict(simulator(), "uniform", rule, steps=300, **SETTINGS)
    assert visited.weights.all()


def test_a_gymnasium_box_reaches_the_function_as_an_array():
    rule = tabrl.TD(alpha=0.1, features=lambda state: state * 2)
    result = tabrl.predict("MountainCar-v0", "uniform", rule, steps=5, seed=0)
    assert result.value([1, 0]) == 2 * result.weights[0] != 0


@pytest.mark.parametrize("kind", ["Fourier", "tiles"])
def test_an_exported_policy_needs_the_legal_actions_and_then_agrees(kind, tmp_path):
    result = learn(simulator(), KINDS[kind][0])
    result.export(tmp_path / "policy.py")
    action = runpy.run_path(str(tmp_path / "policy.py"))["action"]
    assert [action(state, legal=[0, 2]) for state in STATES] == [result.action(one, legal=[0, 2]) for one in STATES]
    with pytest.raises(ValueError, match="illegal actions"):
        action(STATES[0])


def test_symmetries_are_composed_and_values_may_be_negative():
    rotation, reflection = (2, 0, 3, 1), (1, 0, 3, 2)
    network = tabrl.NTuples([(0, 1)], range(-1, 2), [rotation, reflection])
    agent = tabrl.Agent(tabrl.TD(alpha=1 / 8, features=network), None, 1)
    agent.observe((1, -1, 0, 0), 0, 1, None, True)
    same = [(1, -1, 0, 0), (-1, 1, 0, 0), (0, 1, 0, -1), (0, 0, -1, 1), (1, 0, -1, 0)]
    assert [agent.value(board) for board in same] == [10 / 8] * 5  # (0, 0) is on two of the eight edges, so xᵀx is 10


@pytest.mark.parametrize(
    "function, expected",
    [(lambda s: s // 2, 4), (lambda s: [s, 7 + s % 2], 9), (lambda s: [1, -s], 2), (lambda s: [s == 1, True], 2)],
)
def test_whole_numbers_are_indices_unless_they_cannot_be(function, expected):
    result = tabrl.predict("random_walk", "uniform", tabrl.TD(features=function), steps=5)
    assert len(result.weights) == expected


def rarely(usual, rare):
    """A task in which random steps never meet the last state, and a function that gives `rare` there."""
    source = tabrl.Simulator(lambda rng: 0, lambda n, action, rng: (n + 1, 1, False), n_actions=1)
    rule = tabrl.TD(features=lambda n: rare() if n == 600 else usual)
    return lambda: tabrl.predict(source, "uniform", rule, steps=700)


@pytest.mark.parametrize(
    "call, message",
    [
        (rarely([0, 1], lambda: [4]), "index 4 for the state 600.*from 0 to 3"),
        (rarely([0, 1], lambda: [-1]), "index -1"),
        (rarely([0, 1], lambda: [0] * 65), "65 numbers, and there is room for 64"),
        (rarely([0.0, 1.0], lambda: [1.0]), r"features\(600\) gave 1 numbers"),
        (rarely([0.0, 1.0], lambda: [1.0, math.nan]), "not made of finite numbers"),
        (lambda: learn(simulator(), lambda s: [1, s[0], s[1]]), "Say which you mean"),
        (lambda: learn(simulator(), lambda s: "high"), "finite numbers, not 'high'"),
        (lambda: learn(simulator(), tabrl.NTuples([(0, 1)], 2)), "from 0 to 1, and position . holds 2"),
        (lambda: learn(stepped(), tabrl.NTuples([(0, 1)], 2)), "from 0 to 1, and position . holds 2"),
        (lambda: learn(simulator(), tabrl.NTuples([(0, 3)], 3)), "position 3, and a state has 3"),
        (lambda: learn(simulator(), tabrl.Fourier(50)), "limit is 65,536"),
        (lambda: tabrl.NTuples([0, 1], 3), "list of tuples"),
        (lambda: tabrl.NTuples([(0, 1)], 3, [(0, 0)]), "positions"),
        (lambda: tabrl.NTuples([range(20)], 16), "number of weights"),
        (lambda: tabrl.Agent(tabrl.TD(features=vector), None, 2), "FeatureVector"),
        (lambda: tabrl.Agent(tabrl.TD(features=tabrl.FeatureVector(vector, 3)), None, 2), "default step size"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(tabrl.TabrlError, match=message):
        call()


def test_an_error_in_the_function_says_where_and_keeps_what_was_learned():
    with pytest.raises(ZeroDivisionError) as raised:
        rarely([1.0], lambda: 1 / 0)()
    assert "features(600)" in str(raised.value.__notes__) and raised.value.result.steps == 599


def test_an_agent_keeps_to_its_legal_actions_through_a_save(tmp_path):
    agent = tabrl.Agent(tabrl.QLearning(alpha=0.5, epsilon=1, features=tabrl.Fourier(1, [0], [1])), None, 3, gamma=1)
    assert {agent.act([0.0], legal=[1, 2]) for _ in range(30)} == {1, 2}
    with pytest.raises(tabrl.TabrlError, match="not legal"):
        agent.observe([0.0], 0, 1, [1.0], False)
    agent.observe([0.0], 1, 1, [1.0], False, next_legal=[0])
    agent.save(tmp_path / "agent.npz")
    agent = tabrl.load(tmp_path / "agent.npz")
    assert {agent.act([1.0]) for _ in range(30)} == {0}
    agent.observe([1.0], 0, 0, [0.0], False, next_legal=[0, 2])
    assert agent.value([1.0], 0) == 0 and agent.result().value([0.0], 1) == 1  # it did not bootstrap from action 1


class MaskedDrift(Masked):
    """Its observations never repeat."""

    observation_space = gymnasium.spaces.Box(0, 3, (3,), float)

    def shown(self):
        observation, info = super().shown()
        return observation + self.np_random.random(3) / 2, info

    def step(self, action):
        assert legal(self.state, action)
        return super().step(action)


def test_the_default_keeps_to_a_mask_on_continuous_observations():
    result = tabrl.train(MaskedDrift(), steps=400, **SETTINGS)
    assert result.weights.any() and result.action([0.2, 1.2, 0.2], legal=[1]) == 1


def test_an_agents_row_forgets_the_legal_actions_of_the_state_that_had_it_before():
    agent = tabrl.Agent(tabrl.QLearning(alpha=0.5, epsilon=1, features=tabrl.Fourier(1, [0], [1])), None, 2, seed=0)
    agent.observe([0.0], 0, 0, [1.0], False, truncated=True, next_legal=[0])
    agent.observe([0.0], 0, 0, [0.5], False)
    assert {agent.act([0.5]) for _ in range(30)} == {0, 1}


def test_a_callback_keeps_the_weights_that_it_was_given():
    kept = []
    result = learn(simulator(), vector, 20, callback=kept.append, every=10)
    np.testing.assert_array_equal(kept[0].weights, learn(simulator(), vector, 10).weights)
    assert (kept[0].weights != result.weights).any()
    one_step = tabrl.QLearning(alpha=0.1, features=vector)  # which has no pending updates, and so is read in place
    result = tabrl.train(simulator(), one_step, steps=20, callback=kept.append, every=10, seed=0)
    assert (kept[-2].weights != result.weights).any()
