"""How actions are chosen. Shares are checked to four standard errors."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabrl

from helpers import examples, seeds

DRAWS = 20_000


def assert_shares(agent, expected, state=0, legal=None):
    shares = np.bincount([agent.act(state, legal) for _ in range(DRAWS)], minlength=len(expected)) / DRAWS
    expected = np.array(expected)
    assert (np.abs(shares - expected) <= 4 * np.sqrt(expected * (1 - expected) / DRAWS)).all(), shares


def agent_with(values, kind=tabrl.QLearning, **options):
    agent = tabrl.Agent(kind(alpha=1, **options), 2, len(values), gamma=1, seed=0)
    for action, value in enumerate(values):
        agent.observe(0, action, value, 0, True)
    return agent


@pytest.mark.interpreted
@pytest.mark.parametrize(
    "values, epsilon, expected",
    [
        ([0, 0, 0, 0], 0, [0.25] * 4),
        ([1, 3, 3, 2], 0, [0, 0.5, 0.5, 0]),
        ([-1, 0, 0, 0], 0, [0, 1 / 3, 1 / 3, 1 / 3]),
        ([1, 3, 3, 2], 0.2, [0.05, 0.45, 0.45, 0.05]),
        ([1, 2, 3, 4], 1, [0.25] * 4),
    ],
)
def test_epsilon_greedy_shares_ties(values, epsilon, expected):
    assert_shares(agent_with(values, epsilon=epsilon), expected)
    np.testing.assert_allclose(tabrl.epsilon_greedy([values], epsilon), [expected])


@pytest.mark.interpreted
def test_each_state_explores_only_its_own_actions():
    task = tabrl.MDP({"a": {"x": [(1, "b", 0, False)]}, "b": {k: [(1, "a", 0, False)] for k in "xyz"}}, "a")
    visits = tabrl.train(task, tabrl.QLearning(alpha=0.1, epsilon=1), steps=60_000, seed=0).visits
    assert visits[0].tolist() == [30_000, 0, 0]
    np.testing.assert_allclose(visits[1], 10_000, atol=4 * math.sqrt(30_000 * 2 / 9))
    np.testing.assert_allclose(tabrl.epsilon_greedy([[-1, -np.inf, np.nan]], 0.5), [[1, 0, 0]])


@pytest.mark.interpreted
def test_softmax_is_over_the_legal_actions():
    assert_shares(agent_with([5, 5, 5], explore=tabrl.Softmax(1)), [0.5, 0, 0.5], legal=[0, 2])
    weights = np.exp(np.array([0, 1, 2]) / 2)
    assert_shares(agent_with([1e6, 1e6 + 1, 1e6 + 2], explore=tabrl.Softmax(2)), weights / weights.sum())


@pytest.mark.interpreted
def test_expected_sarsa_averages_under_softmax():
    agent = agent_with([0, 1, 2], tabrl.ExpectedSarsa, explore=tabrl.Softmax(2))
    agent.observe(1, 0, 0, 0, False)
    weights = np.exp(np.array([0, 1, 2]) / 2)
    assert agent.result().value(1, 0) == pytest.approx(weights @ [0, 1, 2] / weights.sum())


@pytest.mark.interpreted
def test_ucb_follows_its_formula():
    rng = np.random.default_rng(0)
    agent = tabrl.Agent(tabrl.QLearning(alpha=0.3, explore=tabrl.UCB(0.7)), 1, 4, seed=0)
    q = np.zeros(4)
    tries = np.zeros(4)
    for t in range(1, 300):
        action = agent.act(0)
        reward = rng.normal()
        assert tries[action] == 0 if t <= 4 else action == np.argmax(q + 0.7 * np.sqrt(math.log(t) / tries))
        agent.observe(0, action, reward, 0, True)
        q[action] += 0.3 * (reward - q[action])
        tries[action] += 1


@pytest.mark.interpreted
@pytest.mark.parametrize("lead, action", [(0.3070, 1), (0.3071, 0)])
def test_ucb_takes_the_logarithm_of_this_very_visit(lead, action):
    """At visit 4, action 0 has had 2 tries and action 1 one. So 0 needs a lead of √(ln 4) (1 − √½) c: 0.30705."""
    agent = tabrl.Agent(tabrl.QLearning(alpha=1, explore=tabrl.UCB(0.30705 / 0.3448555)), 1, 2)
    for taken, reward in ((0, lead), (0, lead), (1, 0)):
        agent.observe(0, taken, reward, 0, True)
    assert agent.act(0) == action


@pytest.mark.interpreted
def test_exploring_starts_are_uniform_over_live_pairs():
    task = tabrl.MDP(
        [[[(1, 1, 1, True)], [(0.5, 1, 0, False), (0.5, 3, 0, True)]], [[(1, 3, 1, True)]], [[(1, 3, 1, True)]], []]
    )
    result = tabrl.train(task, tabrl.MonteCarlo(exploring_starts=True), episodes=8000, seed=0)
    np.testing.assert_allclose(result.visits[0], 2000, atol=4 * math.sqrt(8000 * 3 / 16))
    assert result.visits[2].sum() == 0  # no episode can reach it


def test_glie_explores_one_time_in_k():
    bandit = tabrl.MDP([[[(0.5, 0, 1, True), (0.5, 0, 2, True)], [(1, 0, -1, True)]]])
    wrong = (tabrl.train(bandit, tabrl.GLIE(), episodes=10, runs=20_000, seed=0).returns < 0).mean(axis=0)
    np.testing.assert_allclose(wrong, 0.5 / np.arange(1, 11), atol=0.015)


def test_q_learning_of_a_random_target_finds_its_values():
    task = tabrl.envs.random_mdp(4, 3, termination=0.3)
    target = np.random.default_rng(0).dirichlet(np.ones(3), 5)
    result = tabrl.predict(task, target, tabrl.QLearning(), behavior="uniform", steps=2e6, seed=0)
    np.testing.assert_allclose(result.q, tabrl.solve(task, policy=target).q, atol=0.03)


@pytest.mark.interpreted
@examples
@given(seeds, st.integers(1, 40), st.integers(0, 5))
def test_alias_tables_have_the_probabilities_given(seed, n_outcomes, padding):
    from tabrl.rules.alias import alias_table

    rng = np.random.default_rng(seed)
    probability = rng.dirichlet(np.full(n_outcomes, 0.3)) * np.append(1, rng.random(n_outcomes - 1) < 0.8)
    probability /= probability.sum()
    aliases = alias_table(np.array([0, n_outcomes]), probability, width=n_outcomes + padding)
    odds = aliases["odds"][::2] / 2**32
    found = np.bincount(aliases["outcome"], np.column_stack([odds, 1 - odds]).ravel(), n_outcomes) / len(odds)
    np.testing.assert_allclose(found, probability, atol=1e-9)
    assert not found[probability == 0].any()
