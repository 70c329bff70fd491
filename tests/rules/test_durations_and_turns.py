"""Each rule equals its plain twin where steps take time and players take turns."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from own_rules import MaxminQLearning, SpeedyQLearning

import tabrl
from tabrl.engine.request import Request
from tabrl.engine.runner import Runs
from tabrl.jit.parts import shared
from tabrl.sources.clocks import Clocked
from tabrl.sources.worlds import ReplayWorld

from helpers import Experience, assert_table, examples, sampled, seeds
from reference import own_rules, rules, sampled_rules

RATES = {"alpha": 0.2, "epsilon": 0.2}
CONTROL = [
    tabrl.QLearning(**RATES),
    tabrl.QLearning(lam=0.8, **RATES),
    tabrl.Sarsa(**RATES),
    tabrl.Sarsa(n=3, **RATES),
    tabrl.Sarsa(lam=0.8, **RATES),
    tabrl.Sarsa(lam=0.8, view="offline", **RATES),
    tabrl.ExpectedSarsa(lam=0.8, view="forward", **RATES),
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


class ClockedReplay(Clocked, ReplayWorld):
    durations = shared()
    turns = shared()

    def duration(self):
        return self.durations[self.row - 1]

    def turn(self):
        return self.turns[self.row - 1]


def clocked(seen, seed, turns):
    rng = np.random.default_rng(seed)
    return [
        [step._replace(duration=rng.choice([0, 0.5, 1, 3.2]), turn=rng.choice(turns)) for step in episode]
        for episode in seen.episodes
    ]


def replayed(job, episodes, seed):
    steps = [step for episode in episodes for step in episode]
    clock = {"durations": [step.duration for step in steps], "turns": [step.turn for step in steps]}
    world = ClockedReplay(**clock, **job.task.values())
    runs = Runs(replace(job, adapted=lambda part: world if part.slot == "world" else part), seed, range(1))
    runs.allow(len(steps))
    runs.advance()
    return runs.result(single=True, check=False)


def twin_of(algorithm, legal, gamma, seed, *policy):
    name = type(algorithm).__name__
    if kind := getattr(sampled_rules, name, None) or getattr(own_rules, name, None):
        return kind(algorithm, legal, gamma, seed)
    return (rules.MonteCarlo if name == "MonteCarlo" else rules.TemporalDifference)(algorithm, legal, gamma, *policy)


@pytest.mark.parametrize("algorithm", sampled(CONTROL), ids=repr)
@examples
@given(seeds, st.sampled_from([0.6, 0.95]))
def test_control(algorithm, seed, gamma):
    episodes = clocked(seen := Experience(seed, longest=6), seed, [1, -1])
    result = replayed(Request(algorithm, gamma, passes=1).control(seen.log), episodes, seed)
    assert_table(result, twin_of(algorithm, seen.legal, gamma, seed).learn(episodes).table)


@pytest.mark.parametrize("algorithm", PREDICTION, ids=repr)
@examples
@given(seeds, st.sampled_from([0.6, 1.0]))
def test_prediction_off_policy(algorithm, seed, gamma):
    episodes = clocked(seen := Experience(seed), seed, [1, -1])
    result = replayed(Request(algorithm, gamma, passes=1).predictions(seen.log, [seen.pi])[0], episodes, seed)
    assert_table(result, twin_of(algorithm, seen.legal, gamma, seed, seen.pi, True).learn(episodes).table)


@pytest.mark.parametrize("algorithm", sampled(AVERAGE), ids=repr)
@examples
@given(seeds)
def test_reward_per_unit_of_time(algorithm, seed):
    episodes = clocked(seen := Experience(seed, cut=1), seed, [1])
    result = replayed(Request(algorithm, "average", passes=1).control(seen.log), episodes, seed)
    twin = twin_of(algorithm, seen.legal, "average", seed).learn(episodes)
    assert_table(result, twin.table)
    assert result.gain == pytest.approx(twin.gain, abs=1e-9)


def scripted(t, action, rng):
    """A game that draws nothing, so that it takes the same steps compiled and in Python."""
    after = (t * 7 + 3 + action) % 23
    return after, (t % 5 - 2) * (action - 0.3), after == 4, t % 3 * 0.75


@pytest.mark.parametrize("n_states", [23, None])
def test_a_simulator_hands_over_its_durations_and_turns(n_states):
    algorithm, episodes = tabrl.Sarsa(lam=0.8, **RATES), []

    def player(t):
        return t // 2 % 2

    def begin(rng):
        episodes.append([])
        return 0

    def watched(t, action, rng):
        after, reward, ends, duration = scripted(t, action, rng)
        episodes[-1].append(
            rules.Step(t, action, reward, after, ends, 1, duration, 1 - 2 * (player(t) ^ player(after)))
        )
        return after, reward, ends, duration

    compiled, stepped = (
        tabrl.train(tabrl.Simulator(*functions, n_states, 2, player=player), algorithm, gamma=0.9, steps=500, seed=0)
        for functions in [(lambda rng: 0, scripted), (begin, watched)]
    )
    assert "compiled" in compiled.origin.how and "stepped" in stepped.origin.how
    assert sum(map(len, episodes)) == 500
    twin = rules.TemporalDifference(algorithm, dict.fromkeys(range(23), (0, 1)), 0.9).learn(filter(None, episodes))
    assert_table(compiled, twin.table)
    assert_table(stepped, twin.table)
