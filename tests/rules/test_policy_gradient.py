"""REINFORCE and actor-critic equal their references, and their results are stochastic policies."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabrl

from helpers import Experience, examples, feed, few_examples, fractions, seeds
from reference import linear, policy_gradient
from reference.episodes import Clock

pytestmark = pytest.mark.interpreted
RATES = {"alpha": 0.1, "critic_alpha": 0.2}


def compare(kind, reference, seed, gamma, **options):
    """With a table, with a matrix, and with the same matrix as a function of states that are not listed."""
    seen = Experience(seed, cut=1 if gamma == "average" else 0.4)
    matrix = np.random.default_rng(seed).uniform(-0.5, 0.5, (4, 3)) + np.eye(4, 3) if seed % 3 else np.eye(4)
    features, n_states = [(None, 4), (matrix, 4), (tabrl.FeatureVector(lambda s: matrix[s], 3), None)][seed % 3]
    agent = tabrl.Agent(kind(features=features, **RATES, **options), n_states, 3, gamma=gamma)
    result = feed(agent, seen.episodes, seen.legal).result()
    mask = np.array([[0 if action in seen.legal[state] else -np.inf for action in range(3)] for state in range(4)])
    h = linear.ActionValues(matrix, mask)
    w = np.zeros(matrix.shape[1])
    gain = reference(Clock().replay(seen.episodes, gamma), h, w, matrix.__getitem__)
    for state, legal in seen.legal.items():
        found = result.action_probabilities(state, legal)
        assert list(found.values()) == pytest.approx(policy_gradient.softmax(h, state)[legal], rel=1e-9, abs=1e-9)
        assert result.value(state) == agent.value(state) == pytest.approx(w @ matrix[state], rel=1e-9, abs=1e-9)
    assert result.gain == pytest.approx(gain)


@few_examples
@given(seeds, st.booleans())
def test_reinforce(seed, baseline):
    def reference(*given):
        policy_gradient.reinforce(*given, 0.9, **RATES, baseline=baseline)

    compare(tabrl.Reinforce, reference, seed, 0.9, baseline=baseline)


@examples
@given(seeds, fractions)
def test_actor_critic(seed, lam):
    compare(
        tabrl.ActorCritic, lambda *given: policy_gradient.actor_critic(*given, **RATES, lam=lam), seed, 0.9, lam=lam
    )


@examples
@given(seeds, fractions)
def test_continuing_actor_critic(seed, lam):
    def reference(*given):
        return policy_gradient.continuing_actor_critic(*given, **RATES, beta=0.05, lam=lam)

    compare(tabrl.ActorCritic, reference, seed, "average", lam=lam, beta=0.05)


def climb(n, action, rng):
    return n + 1, action * (n % 3 - 1) + rng.random(), n == 149


@pytest.mark.parametrize("rule", [tabrl.ActorCritic(lam=0.9, **RATES), tabrl.Reinforce(**RATES)], ids=repr)
def test_a_table_that_grows_within_an_episode_learns_what_a_declared_one_does(rule, tmp_path):
    def learn(n_states, steps, resume=None):
        source = tabrl.Simulator(lambda rng: 0, climb, n_states, 2)
        return tabrl.train(source, rule, gamma=1, steps=steps, seed=0, runs=2, resume=resume)

    learn(None, 100).save(tmp_path / "part.npz")
    grown = learn(None, 200, tabrl.load(tmp_path / "part.npz"))
    declared = learn(150, 300)
    np.testing.assert_allclose(grown.probabilities, declared.probabilities, atol=1e-12)
    np.testing.assert_allclose(grown[1].v, declared.v[1], atol=1e-12)
    assert declared.q is None and np.ptp(declared.probabilities) > 0.1


def corridor(state, action, rng):
    state = max(0, state + (1 if (action == 1) != (state == 1) else -1))
    return state, -1, state == 3


@pytest.mark.compiled
def test_reinforce_finds_the_short_corridors_probability_and_evaluate_draws_from_it(tmp_path):
    source = tabrl.Simulator(lambda rng: 0, corridor, n_actions=2)
    rule = tabrl.Reinforce(features=lambda state: (1.0,))
    result = tabrl.train(source, rule, gamma=1, steps=2_000_000, seed=0)
    assert result.action_probabilities(0)[1] == pytest.approx(2 - math.sqrt(2), abs=0.02)
    result.save(tmp_path / "policy.npz")
    estimate = tabrl.evaluate(
        source, tabrl.load(tmp_path / "policy.npz", rule), episodes=20_000, max_steps=1000, seed=0
    )
    assert estimate.value == pytest.approx(-(6 + 4 * math.sqrt(2)), abs=0.3)


@pytest.mark.parametrize("kind", [tabrl.Reinforce, tabrl.ActorCritic])
def test_the_default_learns_the_same_at_any_scale_of_reward(kind):
    def learn(scale):
        task = tabrl.MDP([[[(1, 1, 0, False)], [(1, 0, scale, True)]], [[(1, 0, 3 * scale, True)]]])
        return tabrl.train(task, kind(), steps=500, seed=0).probabilities

    np.testing.assert_allclose(learn(1e-6), learn(1e6))
    assert learn(1)[0, 0] > 0.8


@pytest.mark.parametrize("kind", [tabrl.Reinforce, tabrl.ActorCritic])
def test_it_goes_on_learning_in_a_discounted_task_that_never_ends(kind):
    """In one long episode, γᵗ would soon make every update 0."""
    endless = tabrl.MDP([[[(1, 0, 1, False)], [(1, 0, 0, False)]]])
    result = tabrl.train(endless, kind(alpha=0.1), gamma=0.5, steps=2000, seed=0)
    assert result.probabilities[0, 0] > 0.9 and set(result.lengths) == {14}


def test_a_listed_result_is_evaluated_as_its_probabilities():
    bandit = tabrl.MDP([[[(1, 0, 1, True)], [(1, 0, 0, True)]]])
    result = tabrl.train(bandit, tabrl.Reinforce(alpha=0, initial=[[math.log(3), 0]]), episodes=1)
    assert result.probabilities[0] == pytest.approx([0.75, 0.25]) and result.action(0) == 0
    assert tabrl.evaluate(bandit, result).value == pytest.approx(0.75)
    with pytest.raises(tabrl.TabrlError, match="only state values"):
        result.value(0, 1)


def test_explain_shows_the_preferences_and_the_baseline():
    """π is a half and G − V is 1, so the preferences move by ±α / 2."""
    bandit = tabrl.MDP([[[(1, 0, 1, True)]] * 2])
    for rule in (tabrl.Reinforce(**RATES), tabrl.ActorCritic(**RATES)):
        table = tabrl.explain(bandit, rule, steps=1, seed=0)
        taken = table["action"][0]
        expected = {0: 0.2, (0, taken): 0.05, (0, 1 - taken): -0.05}
        assert dict(zip(table["entry"], table["after"], strict=True)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: tabrl.predict("random_walk", "uniform", tabrl.Reinforce()), "belongs in train"),
        (lambda: tabrl.train(Experience(0).log, tabrl.ActorCritic()), "a log does not hold"),
        (lambda: tabrl.train("access_control", tabrl.Reinforce(), gamma="average"), "use ActorCritic"),
        (lambda: tabrl.ActorCritic(critic_alpha=2), "critic_alpha"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(tabrl.TabrlError, match=message):
        call()
