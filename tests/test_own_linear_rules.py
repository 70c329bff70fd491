"""Rules of a user's own can have features, the next action, whole episodes and vectors, and show their tables."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import tabrl

from helpers import Experience, assert_same, feed
from reference import linear_prediction
from reference.episodes import Clock

pytestmark = pytest.mark.interpreted
EXAMPLES = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "own_linear_rules.py"))
QSigma, OwnTDC, OwnReinforce = (EXAMPLES[name] for name in ("QSigma", "OwnTDC", "OwnReinforce"))
MATRIX = np.random.default_rng(0).uniform(0, 0.7, (4, 3))


@pytest.mark.parametrize("features", [None, MATRIX])
@pytest.mark.parametrize("steps", [{}, {"n": 3}])
def test_q_sigma_at_1_is_sarsa(features, steps):
    options = {"alpha": 0.1, "epsilon": 0.3, "features": features, **steps}
    learned = [
        tabrl.train(Experience(0).log, rule, passes=1) for rule in (QSigma(sigma=1, **options), tabrl.Sarsa(**options))
    ]
    assert_same(*learned, 1e-12)


def test_q_sigma_by_hand():
    """With ε = 1, π is a half. So B = Q(S′, A′) / 2 + (2 + 6) / 4, and c = 3/4."""
    initial = np.array([[0, 0], [2, 6.0]])
    agent = tabrl.Agent(QSigma(alpha=1, epsilon=1, n=2, initial=initial), 2, 2, gamma=1)
    agent.observe(0, 0, 1, 1, False)
    agent.observe(1, 1, 10, 0, True)
    assert agent.value(0, 0) == (1 + 6 / 2 + 2) + 0.75 * (10 - 6)


def test_own_tdc_and_its_vector_equal_the_reference(tmp_path):
    seen = Experience(2)
    tabrl.predict(seen.log, seen.pi, OwnTDC(alpha=0.1, features=MATRIX), gamma=0.9, passes=1).save(tmp_path / "tdc.npz")
    result = tabrl.load(tmp_path / "tdc.npz")
    w = np.zeros(3)
    v = linear_prediction.tdc(
        Clock().replay(seen.episodes, 0.9), w, MATRIX.__getitem__, lambda S, A: seen.pi[S][A] / seen.mu[S][A], 0.1, 0.05
    )
    np.testing.assert_allclose([result.weights, result.tables["v"]], [w, v])


@pytest.mark.parametrize("features", [None, MATRIX])
def test_own_reinforce_equals_the_built_in_rule(features):
    seen = Experience(3, cut=0)
    rules = OwnReinforce(alpha=0.1, features=features), tabrl.Reinforce(alpha=0.1, baseline=False, features=features)
    own, built_in = (feed(tabrl.Agent(rule, 4, 3, gamma=0.9), seen.episodes, seen.legal).result() for rule in rules)
    np.testing.assert_allclose(own.probabilities, built_in.probabilities)
    assert np.ptp(own.probabilities[0]) > 0.01


@pytest.mark.compiled
def test_a_whole_episode_on_tiles_compiles_and_agrees():
    rules = [kind(alpha=1e-4, features=tabrl.Tiles(2, 2)) for kind in (OwnReinforce, tabrl.Reinforce)]
    own = tabrl.train("CartPole-v1", rules[0], episodes=5, seed=0)
    with tabrl.jit.mode.interpreted():
        built_in = tabrl.train("CartPole-v1", tabrl.grid(rules[1], baseline=[False])[0], episodes=5, seed=0)
    np.testing.assert_allclose(own.weights[:, :2], built_in.weights[:, :2], atol=1e-12)


def test_each_example_is_short_and_passes_the_check(monkeypatch):
    monkeypatch.setattr("tabrl.api.rule_check._wrong_values", lambda algorithm: ())  # which needs compiled speed
    source = (Path(__file__).parents[1] / "examples" / "own_linear_rules.py").read_text()
    assert max(len(text.split("\n\n\n")[0].splitlines()) for text in source.split("\nclass ")[1:]) <= 25
    for kind in (QSigma, OwnTDC, OwnReinforce):
        tabrl.check_rule(kind(alpha=0.1, features=tabrl.Tiles()))


class Tally(tabrl.UpdateRule):
    needs_next_action = True
    steps = tabrl.variable(0)
    arrivals = tabrl.per("state", int)
    next_actions = tabrl.per("pair", int, width=2, fill=10)

    def update(self, step):
        self.steps += 1
        if not step.terminated:
            self.arrivals[step.next_state] += 1
            self.next_actions[step.pair, step.next_pair - self.rows.start(step.next_state)] += 1


def test_tables_follow_the_results_states_and_runs(tmp_path):
    """States are found from 3 down, and listed from 1 up. The only legal action is a state's parity."""
    countdown = tabrl.Simulator(
        lambda rng: 3, lambda n, _, rng: (n - 1, 0, n == 1), n_actions=2, legal=lambda n, action: action == n % 2
    )
    tabrl.train(countdown, Tally(), episodes=2, runs=2).save(tmp_path / "tally.npz")
    both = tabrl.load(tmp_path / "tally.npz")
    tables = both[1].tables
    assert both.tables["steps"].tolist() == [6, 6] and tables["steps"] == 6
    assert tables["arrivals"].tolist() == [2, 2, 0]
    assert tables["next_actions"].tolist() == [[[0, 0], [10, 10]], [[10, 12], [0, 0]], [[0, 0], [12, 10]]]


class Overreaching(tabrl.UpdateRule):
    def update_episode(self, length):
        self.step_at(length)


def test_refusals():
    with pytest.raises(tabrl.TabrlError, match=r'Tally\.arrivals has an item per state.*per\("weight"\)'):
        tabrl.train("MountainCar-v0", Tally(features=tabrl.Tiles()))
    with pytest.raises(tabrl.TabrlError, match="step_at takes"):
        tabrl.train("random_walk", Overreaching(), episodes=1)
    with pytest.raises(tabrl.TabrlError, match="softmax of its preferences"):
        OwnReinforce(epsilon=0.1)


def test_a_rules_own_default_step_size_stands_with_features():
    class Slow(OwnTDC):
        alpha: float = 0.001

    assert tabrl.Agent(Slow(features=MATRIX), 4, 3).algorithm.alpha == 0.001
