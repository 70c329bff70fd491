"""Identities between the rules, which hold on any episodes."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabrl

from helpers import Experience, alphas, assert_same, assert_table, examples, few_examples, fractions, seeds
from reference.lambda_returns import online_lambda_return

pytestmark = pytest.mark.interpreted

on_policy_kinds = pytest.mark.parametrize("kind", [tabrl.TD, tabrl.Sarsa])
STEADY = tabrl.Linear(0.1, 0.1, over=1)
ALMOST_ZERO = 1e-30  # so that the trace code runs; an exact 0 picks the one-step code


def predict(seen, algorithm, gamma=0.9):
    return tabrl.predict(seen.log, seen.pi, algorithm, gamma=gamma, passes=1)


def learned(result, kind):
    return result.v if kind is tabrl.TD else result.q


@on_policy_kinds
@examples
@given(seeds, alphas, st.sampled_from(["dutch", "accumulating", "replacing"]))
def test_one_step_and_zero_lambda_are_the_one_step_rule(kind, seed, alpha, trace):
    seen = Experience(seed, on_policy=True)
    one_step = predict(seen, kind(alpha=alpha))
    for options in ({"n": 1}, {"lam": 0, "trace": trace}, {"lam": ALMOST_ZERO, "trace": trace}):
        assert_same(predict(seen, kind(alpha=alpha, **options)), one_step, 1e-10)


@on_policy_kinds
@examples
@given(seeds, st.sampled_from([STEADY, tabrl.Inverse(0.7)]), st.sampled_from([0, 0.4]))
def test_full_lambda_and_long_n_are_every_visit_monte_carlo(kind, seed, alpha, cut):
    seen = Experience(seed, on_policy=True, cut=cut)
    monte_carlo = learned(predict(seen, tabrl.MonteCarlo(alpha=alpha, visit="every")), kind)
    for options in [{"lam": 1, "view": "forward"}] + [{"n": 50}] * (cut == 0):
        np.testing.assert_allclose(learned(predict(seen, kind(alpha=alpha, **options)), kind), monte_carlo, atol=1e-10)


@examples
@given(seeds, fractions)
def test_offline_traces_sum_the_forward_view_changes(seed, lam):
    seen = Experience(seed, on_policy=True)
    table = defaultdict(float)
    for episode in seen.episodes:
        old = table.copy()
        goal = 0 if episode[-1].terminated else table[episode[-1].next_state]
        for step in reversed(episode):
            goal = step.reward + 0.9 * (0 if step.terminated else (1 - lam) * old[step.next_state] + lam * goal)
            table[step.state] += 0.1 * (goal - old[step.state])
    assert_table(predict(seen, tabrl.TD(alpha=STEADY, lam=lam, view="offline", trace="accumulating")), table)


@examples
@given(seeds, fractions)
def test_offline_equals_forward_when_no_state_repeats(seed, lam):
    seen = Experience(seed, on_policy=True, n_episodes=40, longest=4)
    seen.episodes = [episode for episode in seen.episodes if len({step.state for step in episode}) == len(episode)]
    views = (tabrl.TD(alpha=STEADY, lam=lam, view=view) for view in ("offline", "forward"))
    assert_same(*(tabrl.predict(seen.log, None, view, passes=1) for view in views), 1e-10)


@on_policy_kinds
@examples
@given(seeds, fractions)
def test_dutch_traces_are_the_online_lambda_return(kind, seed, lam):
    seen = Experience(seed, on_policy=True, cut=0)
    table = online_lambda_return(seen.episodes, 0.1, lam, 0.9, lambda s: s.state if kind is tabrl.TD else s[:2])
    assert_table(predict(seen, kind(alpha=STEADY, lam=lam)), table)


@few_examples
@given(seeds)
def test_corrections_vanish_as_mu_nears_pi(seed):
    """μ misses π by a hair, so that the off-policy code runs."""
    seen = Experience(seed, on_policy=True)
    near = Experience(seed, on_policy=True)
    near.episodes = [[step._replace(mu=step.mu * (1 - 1e-8)) for step in episode] for episode in near.episodes]
    algorithms = [tabrl.MonteCarlo(alpha=STEADY, importance=form) for form in ("weighted", "ordinary", "per-decision")]
    algorithms += [tabrl.TD(alpha=STEADY, n=3, importance=form) for form in ("v-trace", "ordinary", "per-decision")]
    algorithms += [tabrl.TD(alpha=STEADY, lam=0.7, trace="accumulating"), tabrl.ExpectedSarsa(alpha=STEADY, lam=0.7)]
    for algorithm in algorithms:
        assert_same(predict(near, algorithm), predict(seen, algorithm), 1e-6)


@examples
@given(seeds, alphas)
def test_greedy_expected_sarsa_is_q_learning(seed, alpha):
    log = Experience(seed).log
    kinds = (tabrl.ExpectedSarsa, tabrl.QLearning)
    assert_same(*(tabrl.train(log, kind(alpha=alpha, epsilon=0), passes=2) for kind in kinds), 1e-12)


@examples
@given(seeds, st.floats(-100, 100))
def test_the_incremental_mean_is_sum_over_count(seed, initial):
    seen = Experience(seed, on_policy=True, cut=0)
    returns = defaultdict(list)
    for episode in seen.episodes:
        for t, step in enumerate(episode):
            returns[step.state].append(sum(later.reward for later in episode[t:]))
    result = predict(seen, tabrl.MonteCarlo(visit="every", initial=initial), gamma=1)
    assert_table(result, {state: np.mean(sample) for state, sample in returns.items()})


@examples
@given(seeds, st.floats(0.01, 1))
def test_acting_epsilon_greedily_on_a_soft_policy_is_no_worse(seed, epsilon):
    task = tabrl.envs.random_mdp(6, 3, seed=seed)
    soft = epsilon / 3 + (1 - epsilon) * np.random.default_rng(seed).dirichlet(np.ones(3), 7)
    before = tabrl.solve(task, policy=soft)
    assert (tabrl.solve(task, policy=tabrl.epsilon_greedy(before.q, epsilon)).v >= before.v - 1e-10).all()
