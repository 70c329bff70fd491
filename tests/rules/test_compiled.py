"""Each part, compiled, equals the reference implementation.

The other tests of the equations run as plain Python. Compiling a combination of parts takes over a second, so the
cases here are few, and most use a combination that the manual or the examples compile anyway. The simulators' parts
are compiled in test_durations_and_turns.py and test_features.py.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
from own_rules import MaxminQLearning

import tabrl
from tabrl import TD, ExpectedSarsa, MonteCarlo, QLearning, Sarsa
from tabrl.jit.mode import interpreted

from helpers import Experience, assert_values, feed
from reference import run
from reference.episodes import Step

N_STATES = 5
GAMMA = 0.9
BUDGET = {"steps": 700, "max_steps": 6, "seed": 3}
CONSTANT = {"alpha": 0.2, "epsilon": 0.4}
SCHEDULED = {"alpha": tabrl.Inverse(0.7), "epsilon": tabrl.Linear(1, 0.2, over=300)}


@dataclass(frozen=True)
class Ring:
    """A task that draws nothing, so that one seed takes the same steps from its table and from a Python function.

    The options change which parts the table gets.
    """

    n_actions: int = 4
    is_split: bool = False  # each outcome is listed as two halves, so that the table looks random
    is_ragged: bool = False  # the odd states lack the last action
    is_timed: bool = False
    is_hidden: bool = False
    is_large: bool = False  # by states that are never reached
    ends: bool = True

    @property
    def legal(self):
        return {state: range(self.n_actions - (self.is_ragged and state % 2)) for state in range(N_STATES)}

    def outcome(self, state, action):
        next_state = (state + 1 + action) % N_STATES
        terminated = self.ends and (state, action) == (3, 1)
        duration = 0.5 + action if self.is_timed else 1
        return next_state, math.sin(1 + state + 7 * action), terminated, duration

    def table(self):
        probabilities = [0.5, 0.5] if self.is_split else [1]
        n_columns = 4 if self.is_timed else 3
        rows = [
            [[(p, *self.outcome(state, action)[:n_columns]) for p in probabilities] for action in actions]
            for state, actions in self.legal.items()
        ]
        unreached = rows[:1] * 9000 if self.is_large else []
        return tabrl.MDP(rows + unreached, start=0, observe=(lambda state: state) if self.is_hidden else None)

    def episodes_of(self, learn):
        """The steps that `learn(source)` takes."""
        episodes = []
        episode = None

        def begin(rng):
            nonlocal episode  # a simulator that assigns to a variable outside itself is stepped from Python
            episode = []
            episodes.append(episode)
            return 0

        def step(state, action, rng):
            next_state, reward, terminated, duration = self.outcome(state, action)
            episode.append(Step(state, action, reward, next_state, terminated, 1, duration))
            return next_state, reward, terminated, duration

        with interpreted():
            learn(tabrl.Simulator(begin, step, N_STATES, self.n_actions, legal=lambda s, a: a in self.legal[s]))
        return list(filter(None, episodes))


class Boltzmann(tabrl.ExplorationRule):
    def weight(self, state, pair):
        return math.exp(self.values.value(pair) / 2)


CONTROL = [
    (Ring(), QLearning(**CONSTANT)),
    (Ring(), QLearning(**SCHEDULED)),
    (Ring(), QLearning(lam=0.8, **CONSTANT)),
    (Ring(), Sarsa(**CONSTANT)),
    (Ring(), Sarsa(lam=0.8, **CONSTANT)),
    (Ring(), Sarsa(lam=0.8, trace="replacing", **CONSTANT)),
    (Ring(6), Sarsa(n=4, **CONSTANT)),
    (Ring(), ExpectedSarsa(**CONSTANT)),
    (Ring(), MonteCarlo(alpha=tabrl.Inverse(0.7), epsilon=0.4)),
    (Ring(is_split=True), MonteCarlo(off_policy=True, **CONSTANT)),
    (Ring(), tabrl.DynaQ(planning=3, **CONSTANT)),
    (Ring(), tabrl.DynaQ(planning=3, bonus=0.01, **CONSTANT)),
    (Ring(is_split=True, is_ragged=True), QLearning(**CONSTANT)),
    (Ring(is_split=True, is_ragged=True), tabrl.DoubleQLearning(**CONSTANT)),
    (Ring(is_large=True), QLearning(alpha=0.2, lam=0.8, view="offline", explore=tabrl.UCB(1))),
    (Ring(is_timed=True, is_hidden=True), tabrl.PrioritizedSweeping(alpha=0.2, planning=4, explore=tabrl.Softmax(1))),
]


@pytest.mark.parametrize("ring, algorithm", CONTROL, ids=[repr(algorithm) for _, algorithm in CONTROL])
def test_control(ring, algorithm):
    def learn(source):
        return tabrl.train(source, algorithm, gamma=GAMMA, **BUDGET)

    Q = run.action_values(algorithm, ring.episodes_of(learn), ring.legal, GAMMA, seed=BUDGET["seed"])
    assert_values(learn(ring.table()), Q)


def test_a_users_update_exploration_and_schedule():
    algorithm = MaxminQLearning(alpha=lambda k: k**-0.7, explore=Boltzmann())
    ring = Ring()

    def learn(source):
        return tabrl.train(source, algorithm, gamma=GAMMA, **BUDGET)

    same = MaxminQLearning(alpha=tabrl.Inverse(0.7))
    Q = run.action_values(same, ring.episodes_of(learn), ring.legal, GAMMA, seed=BUDGET["seed"])
    assert_values(learn(ring.table()), Q)


def test_average_reward():
    algorithm = QLearning(**SCHEDULED)
    ring = Ring(2, is_timed=True, ends=False)

    def learn(source):
        return tabrl.train(source, algorithm, gamma="average", **BUDGET)

    Q, gain = run.differential_values(algorithm, ring.episodes_of(learn), ring.legal)
    result = learn(ring.table())
    assert_values(result, Q)
    assert result.gain == pytest.approx(gain, abs=1e-9)


@pytest.mark.parametrize("algorithm", [Sarsa(**CONSTANT), Sarsa(lam=0.8, **CONSTANT)], ids=repr)
def test_a_matrix_of_features(algorithm):
    matrix = np.random.default_rng(0).uniform(-1, 1, (N_STATES, 3))
    ring = Ring(2, is_split=True)

    def learn(source):
        return tabrl.train(source, replace(algorithm, features=matrix), gamma=GAMMA, **BUDGET)

    Q = run.linear_action_values(algorithm, ring.episodes_of(learn), matrix, ring.legal, GAMMA)
    assert_values(learn(ring.table()), Q[:])


PI = {state: {0: 0.3, 1: 0.7} for state in range(N_STATES)}
MU = {state: {0: 0.6, 1: 0.4} for state in range(N_STATES)}
PREDICTION = [
    (Ring(2), TD(alpha=0.2), None),
    (Ring(2), TD(alpha=0.2, n=3), None),
    (Ring(2), TD(alpha=0.2, lam=0.8), None),
    (Ring(2), TD(alpha=0.2, lam=0.8, view="forward"), None),
    (Ring(2), TD(alpha=0.2, lam=0.8, view="offline"), None),
    (Ring(2), MonteCarlo(alpha=0.2), None),
    (Ring(2, is_split=True), MonteCarlo(alpha=tabrl.Inverse(0.7), importance="weighted"), MU),
    (Ring(2, is_split=True), MonteCarlo(alpha=tabrl.Inverse(0.7), importance="ordinary"), MU),
    (Ring(2, is_hidden=True), MonteCarlo(alpha=tabrl.Inverse(0.7), importance="per-decision"), MU),
]


@pytest.mark.parametrize("ring, algorithm, mu", PREDICTION, ids=[repr(algorithm) for _, algorithm, _ in PREDICTION])
def test_prediction(ring, algorithm, mu):
    def learn(source):
        return tabrl.predict(source, PI, algorithm, behavior=mu, gamma=GAMMA, **BUDGET)

    episodes = ring.episodes_of(learn)
    result = learn(ring.table())
    assert_values(result, run.state_values(algorithm, episodes, N_STATES, GAMMA, PI, mu))
    if isinstance(algorithm, MonteCarlo):
        assert_values(result, run.action_values(algorithm, episodes, ring.legal, GAMMA, PI, mu))


def test_q_learning_of_a_given_policy():
    """An action drawn from a deterministic π gives Expected Sarsa's target."""
    alpha = tabrl.Inverse(0.7)
    pi = {state: {action: float(action == state % 3) for action in range(3)} for state in range(N_STATES)}
    ring = Ring(3, is_split=True)

    def learn(source):
        return tabrl.predict(source, pi, QLearning(alpha=alpha), behavior="uniform", gamma=GAMMA, **BUDGET)

    Q = run.action_values(ExpectedSarsa(alpha=alpha), ring.episodes_of(learn), ring.legal, GAMMA, pi)
    assert_values(learn(ring.table()), Q)


def test_a_log():
    algorithm = TD(alpha=0.1, n=3, importance="ordinary")
    seen = Experience(0)
    V = run.state_values(algorithm, seen.episodes, 4, GAMMA, seen.pi, seen.mu)
    assert_values(tabrl.predict(seen.log, seen.pi, algorithm, gamma=GAMMA, passes=1), V)


def test_an_agent():
    algorithm = QLearning(**CONSTANT)
    seen = Experience(0)
    result = feed(tabrl.Agent(algorithm, None, 3, gamma=GAMMA), seen.episodes, seen.legal).result()
    assert_values(result, run.action_values(algorithm, seen.episodes, seen.legal, GAMMA))
