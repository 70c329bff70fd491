"""Each rule equals its reference implementation where steps take time and players take turns."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from own_rules import MaxminQLearning, SpeedyQLearning

import tabrl
from tabrl.jit.mode import interpreted

from helpers import Experience, assert_table, assert_values, few_examples, seeds
from reference import run
from reference.episodes import Step

RATES = {"alpha": 0.2, "epsilon": 0.2}
CONTROL = [
    tabrl.QLearning(**RATES),
    tabrl.QLearning(lam=0.8, **RATES),
    tabrl.Sarsa(**RATES),
    tabrl.Sarsa(n=3, **RATES),
    tabrl.Sarsa(lam=0.8, **RATES),
    tabrl.Sarsa(lam=0.8, view="offline", **RATES),
    tabrl.ExpectedSarsa(lam=0.8, view="forward", importance="tree", **RATES),
    tabrl.MonteCarlo(**RATES),
    tabrl.MonteCarlo(off_policy=True, **RATES),
    tabrl.DoubleQLearning(**RATES),
    tabrl.DynaQ(planning=3, bonus=0.01, **RATES),
    tabrl.PrioritizedSweeping(planning=4, threshold=0.01, **RATES),
    MaxminQLearning(**RATES),
    SpeedyQLearning(**RATES),
]
PREDICTION = [
    tabrl.TD(alpha=0.2, lam=0.8),
    tabrl.TD(alpha=0.2, n=2, importance="ordinary"),
    tabrl.MonteCarlo(alpha=0.2),
]
AVERAGE = [CONTROL[0], CONTROL[3], CONTROL[4], CONTROL[10]]


def recording(legal, *, game=True):
    """A random task on four states, and the list in which it records its episodes. Only a game terminates."""
    episodes = []
    episode = None

    def player(state):
        return state // 2 if game else 0

    def begin(rng):
        nonlocal episode  # a simulator that assigns to a variable outside itself is stepped from Python
        episode = []
        episodes.append(episode)
        return int(rng.integers(4))

    def step(state, action, rng):
        after = int(rng.integers(4))
        reward = rng.normal()
        terminated = game and rng.random() < 0.15
        duration = [0, 0.5, 1, 3.2][rng.integers(4)]
        turn = 1 if player(after) == player(state) else -1
        episode.append(Step(state, action, reward, after, terminated, 1, duration, turn))
        return after, reward, terminated, duration

    options = {"legal": lambda state, action: action in legal[state], "player": player if game else None}
    return tabrl.Simulator(begin, step, 4, 3, **options), episodes


@pytest.mark.interpreted
@pytest.mark.parametrize("algorithm", CONTROL, ids=repr)
@few_examples
@given(seeds, st.sampled_from([0.6, 0.95]))
def test_control(algorithm, seed, gamma):
    legal = Experience(seed).legal
    task, episodes = recording(legal)
    result = tabrl.train(task, algorithm, gamma=gamma, steps=50, max_steps=6, seed=seed)
    assert_values(result, run.action_values(algorithm, filter(None, episodes), legal, gamma, seed=seed))


@pytest.mark.interpreted
@pytest.mark.parametrize("algorithm", PREDICTION, ids=repr)
@few_examples
@given(seeds, st.sampled_from([0.6, 1.0]))
def test_prediction_off_policy(algorithm, seed, gamma):
    seen = Experience(seed)
    task, episodes = recording(seen.legal)
    result = tabrl.predict(task, seen.pi, algorithm, behavior=seen.mu, gamma=gamma, steps=60, max_steps=12, seed=seed)
    episodes = list(filter(None, episodes))
    assert_values(result, run.state_values(algorithm, episodes, 4, gamma, seen.pi, seen.mu))
    if isinstance(algorithm, tabrl.MonteCarlo):
        assert_values(result, run.action_values(algorithm, episodes, seen.legal, gamma, seen.pi, seen.mu))


@pytest.mark.interpreted
@pytest.mark.parametrize("algorithm", AVERAGE, ids=repr)
@few_examples
@given(seeds)
def test_reward_per_unit_of_time(algorithm, seed):
    legal = Experience(seed).legal
    task, episodes = recording(legal, game=False)
    result = tabrl.train(task, algorithm, gamma="average", steps=56, max_steps=12, seed=seed)
    Q, gain = run.differential_values(algorithm, filter(None, episodes), legal, seed)
    assert_values(result, Q)
    assert result.gain == pytest.approx(gain, abs=1e-9)


def scripted(t, action, rng):
    """A game that draws nothing, so that it takes the same steps compiled and in Python."""
    after = (t * 7 + 3 + action) % 23
    return after, (t % 5 - 2) * (action - 0.3), after == 4, t % 3 * 0.75


@pytest.mark.parametrize("n_states", [23, None])
def test_a_simulator_hands_over_its_durations_and_turns(n_states):
    algorithm = tabrl.Sarsa(lam=0.8, **RATES)
    episodes = []
    episode = None

    def player(t):
        return t // 2 % 2

    def begin(rng):
        nonlocal episode  # a simulator that assigns to a variable outside itself is stepped from Python
        episode = []
        episodes.append(episode)
        return 0

    def watched(t, action, rng):
        after, reward, ends, duration = scripted(t, action, rng)
        episode.append(Step(t, action, reward, after, ends, 1, duration, 1 - 2 * (player(t) ^ player(after))))
        return after, reward, ends, duration

    def learn(*functions):
        source = tabrl.Simulator(*functions, n_states, 2, player=player)
        return tabrl.train(source, algorithm, gamma=0.9, steps=500, seed=0)

    compiled = learn(lambda rng: 0, scripted)
    with interpreted():
        stepped = learn(begin, watched)
    assert "compiled" in compiled.origin.how and "stepped" in stepped.origin.how
    assert sum(map(len, episodes)) == 500
    Q = run.action_values(algorithm, filter(None, episodes), dict.fromkeys(range(23), (0, 1)), 0.9)
    visited = {step.state for episode in episodes for step in episode}
    expected = {(state, action): Q[state, action] for state in visited for action in (0, 1)}
    assert_table(compiled, expected)
    assert_table(stepped, expected)
