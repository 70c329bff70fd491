"""LSTD, TDC, emphatic TD and temporal coherence equal their references, and behave as published."""

import numpy as np
import pytest
from hypothesis import given

import tabrl

from helpers import Experience, assert_same, examples, feed, few_examples, fractions, seeds
from reference import linear_prediction
from reference.episodes import Clock

pytestmark = pytest.mark.interpreted
GAMMA = 0.9
either = pytest.mark.parametrize("on_policy", [True, False])


def features_of(seed):
    """A table for every third seed."""
    rng = np.random.default_rng(seed)
    return rng.uniform(-0.5, 0.5, (4, 3)) * (rng.random((4, 3)) < 0.7) + np.eye(4, 3) if seed % 3 else None


def compare(kind, reference, seed, on_policy, tolerance=1e-9, **options):
    seen = Experience(seed, on_policy=on_policy)
    features = features_of(seed)
    matrix = np.eye(4) if features is None else features
    result = tabrl.predict(seen.log, seen.pi, kind(features=features, **options), gamma=GAMMA, passes=1)
    w = np.zeros(matrix.shape[1])
    reference(Clock().replay(seen.episodes, GAMMA), w, matrix.__getitem__, lambda S, A: seen.pi[S][A] / seen.mu[S][A])
    assert w.any()
    np.testing.assert_allclose([result.value(S) for S in range(4)], matrix @ w, rtol=tolerance, atol=tolerance)


@either
@examples
@given(seeds, fractions)
def test_lstd(on_policy, seed, lam):
    def reference(episodes, w, x, rho):
        w[:] = linear_prediction.lstd(episodes, x, rho, lam, 0.01)

    compare(tabrl.LSTD, reference, seed, on_policy, lam=lam, ridge=0.01)


@either
@few_examples
@given(seeds)
def test_tdc(on_policy, seed):
    compare(tabrl.TDC, lambda *given: linear_prediction.tdc(*given, 0.05, 0.1), seed, on_policy, alpha=0.05, beta=0.1)
    compare(tabrl.TDC, lambda *given: linear_prediction.tdc(*given, 0.05, 0.05), seed, on_policy, alpha=0.05)


@either
@examples
@given(seeds, fractions)
def test_emphatic_td(on_policy, seed, lam):
    def reference(*given):
        linear_prediction.emphatic_td(*given, 0.01, lam)

    compare(tabrl.EmphaticTD, reference, seed, on_policy, alpha=0.01, lam=lam)


@few_examples
@given(seeds)
def test_temporal_coherence(seed):
    def reference(episodes, w, x, rho):
        linear_prediction.coherent_td(episodes, w, x, 0.3)

    compare(tabrl.TD, reference, seed, True, alpha=tabrl.TemporalCoherence(0.3))


def test_temporal_coherence_by_hand():
    """The errors are 4, −2 and 1. The first two steps are whole, and the third is |4 − 2| / (4 + 2) of its error."""
    agent = tabrl.Agent(tabrl.QLearning(alpha=tabrl.TemporalCoherence()), 1, 1)
    for reward in (4, 2, 3):
        agent.observe(0, 0, reward, 0, True)
    assert agent.value(0) == pytest.approx(2 + 1 / 3)


RULES = [
    tabrl.LSTD(0.5),
    tabrl.TDC(alpha=0.05),
    tabrl.EmphaticTD(alpha=0.01, lam=0.5),
    tabrl.TD(alpha=tabrl.TemporalCoherence(0.5)),
]


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_a_saved_run_goes_on_exactly_and_a_sweep_takes_it(rule, tmp_path):
    settings = {"behavior": [[0.4, 0.6]] * 7, "gamma": 1, "seed": 0}
    whole = tabrl.predict("random_walk", "uniform", rule, steps=200, **settings)
    tabrl.predict("random_walk", "uniform", rule, steps=77, **settings).save(tmp_path / "part.npz")
    resumed = tabrl.predict("random_walk", "uniform", resume=tabrl.load(tmp_path / "part.npz"), steps=123, **settings)
    assert_same(whole, resumed)
    study = tabrl.sweep("random_walk", [rule], policy="uniform", steps=200, runs=1, measure="rms", **settings)
    assert study.scores[0, 0] == pytest.approx(np.sqrt(np.mean((whole.v[1:6] - np.arange(1, 6) / 6) ** 2)))


def test_an_agent_solves_lstd_when_it_is_asked():
    seen = Experience(1, on_policy=True)
    agent = feed(tabrl.Agent(tabrl.LSTD(0.5), 4, 3, gamma=GAMMA), seen.episodes)
    w = linear_prediction.lstd(Clock().replay(seen.episodes, GAMMA), np.eye(4).__getitem__, lambda *_: 1, 0.5, 1e-6)
    assert [agent.value(state) for state in range(4)] == pytest.approx(w)


def test_lstd_keeps_its_sums_as_the_table_grows():
    count = tabrl.Simulator(lambda rng: 0, lambda n, _, rng: (n + 1, 1, n == 149), n_actions=1)
    result = tabrl.predict(count, "uniform", tabrl.LSTD(ridge=1e-12), gamma=1, episodes=1)
    np.testing.assert_allclose(result.v, np.arange(150, 0, -1))


@pytest.mark.compiled
def test_lstd_on_boyans_chain():
    """From state s, it steps down by 1 or 2 for a reward of −3, or from state 1 for −2. So V(s) = −2s."""
    rows = [[[(0.5, s - jump, -3, s == jump) for jump in (1, 2)]] for s in range(2, 13)]
    chain = tabrl.MDP([[[(1, 0, 0, True)]], [[(1, 0, -2, True)]], *rows], start=12)
    features = np.maximum(0, 1 - abs(np.arange(13)[:, None] - [12, 8, 4, 0]) / 4)
    for lam in (0, 0.7):
        rule = tabrl.LSTD(lam, features=features)
        weights = tabrl.predict(chain, "uniform", rule, gamma=1, episodes=200_000, seed=0).weights
        np.testing.assert_allclose(weights, [-24, -16, -8, 0], atol=0.05)


@pytest.mark.compiled
def test_emphatic_td_on_bairds_example_follows_figure_11_6():
    """The figure is of expected updates, since samples vary too much. So the mean of ours is compared with those."""
    features = np.column_stack([np.diag([2] * 6 + [1]), [1] * 6 + [2]])
    first = np.array([1, 1, 1, 1, 1, 1, 10, 1.0])

    def expected(alpha, steps):
        w = first.copy()
        emphasis = np.full(7, 1 / 7)  # E[F; S = s]
        for _ in range(steps):
            values = features @ w
            w += alpha * (emphasis * (0.99 * values[6] - values)) @ features
            emphasis = 1 / 7 + 0.99 * emphasis.sum() * (np.arange(7) == 6)
        return w

    assert abs(features @ expected(0.03, 1000)).max() < 0.01
    rows = [[(1 / 6, state, 0, False) for state in range(6)], [(1, 6, 0, False)]]
    task = tabrl.MDP([rows] * 7, start=np.full(7, 1 / 7))
    rule = tabrl.EmphaticTD(alpha=1e-8, features=features, initial=first)
    behavior = np.tile([6 / 7, 1 / 7], (7, 1))
    weights = tabrl.predict(task, [1] * 7, rule, behavior=behavior, gamma=0.99, steps=3, runs=20_000, seed=0).weights
    errors = weights.std(axis=0) / np.sqrt(len(weights))
    assert (abs(weights.mean(axis=0) - expected(1e-8, 3)) < 4 * errors).all()


def test_explain_shows_the_emphasis_as_the_step_size():
    line = tabrl.MDP([[[(1, 1, 1, False)]], [[(1, 2, 1, False)]], [[(1, 0, 1, True)]]])
    table = tabrl.explain(line, tabrl.EmphaticTD(alpha=0.1), gamma=0.5, steps=4)
    assert table["alpha"].tolist() == pytest.approx([0.1, 0.15, 0.175, 0.1])
    corrected = tabrl.explain(line, tabrl.TDC(alpha=0.1), gamma=0.5, steps=1)
    assert corrected["entry"].tolist() == [0, 1] and corrected["after"].tolist() == pytest.approx([0.1, 0])


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: tabrl.train("random_walk", tabrl.LSTD()), "Use it in predict"),
        (lambda: tabrl.train("random_walk", tabrl.TDC()), "Use it in predict"),
        (lambda: tabrl.predict("access_control", "uniform", tabrl.TDC(beta=0.1), gamma="average"), "needs a discount"),
        (lambda: tabrl.predict("access_control", "uniform", tabrl.LSTD(), gamma="average"), "needs a discount"),
        (lambda: tabrl.predict("CartPole-v1", "uniform", tabrl.LSTD(features=tabrl.Tiles())), "up to 16,384"),
        (lambda: tabrl.explain("random_walk", tabrl.LSTD()), "no updates"),
        (lambda: tabrl.Sarsa(alpha=tabrl.TemporalCoherence(), lam=0.5), "no backward traces"),
        (lambda: tabrl.DoubleQLearning(alpha=tabrl.TemporalCoherence()), "TemporalCoherence is for"),
        (lambda: tabrl.QLearning(epsilon=tabrl.TemporalCoherence()), "epsilon"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(tabrl.TabrlError, match=message):
        call()
