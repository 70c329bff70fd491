"""Each compiled rule equals its plain twin, on random episodes with repeats, cuts and varying rates."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabrl

from helpers import Experience, alphas, assert_table, epsilons, examples, feed, fractions, seeds
from reference import rules, sampled_rules

CREDITS = {
    "one step": st.just({}),
    "n steps": st.fixed_dictionaries({"n": st.sampled_from([2, 3, 5, 1000])}),
    "forward": st.fixed_dictionaries({"lam": fractions, "view": st.just("forward")}),
    "backward": st.fixed_dictionaries(
        {"lam": fractions, "trace": st.sampled_from([None, "accumulating", "replacing"])}
    ),
    "offline": st.fixed_dictionaries(
        {"lam": fractions, "view": st.just("offline"), "trace": st.sampled_from([None, "replacing"])}
    ),
}
gammas, initials = st.sampled_from([0.0, 0.6, 0.95, 1.0]), st.sampled_from([0.0, 1.5])
corrections = st.sampled_from(["retrace", "tree", "per-decision"])


@pytest.mark.parametrize("credit", CREDITS)
@pytest.mark.parametrize("kind", [tabrl.Sarsa, tabrl.ExpectedSarsa, tabrl.QLearning])
@examples
@given(seeds, alphas, epsilons, gammas, initials, corrections, st.data())
def test_control(kind, credit, seed, alpha, epsilon, gamma, initial, importance, data):
    options = data.draw(CREDITS[credit]) | ({"importance": importance} if kind is tabrl.ExpectedSarsa else {})
    algorithm, seen = kind(alpha=alpha, epsilon=epsilon, initial=initial, **options), Experience(seed)
    twin = rules.TemporalDifference(algorithm, seen.legal, gamma).learn(seen.episodes * 2)
    assert_table(tabrl.train(seen.log, algorithm, gamma=gamma, passes=2), twin.table)


@pytest.mark.parametrize("credit", ["one step", "backward"])
@examples
@given(
    seeds,
    alphas,
    st.sampled_from(
        [
            tabrl.Linear(0.002, 0.002, over=1),
            tabrl.Linear(0.5, 0.5, over=1),
            tabrl.Inverse(0.5),
            tabrl.Inverse(per="episode"),
        ]
    ),
    initials,
    st.data(),
)
def test_softmax(credit, seed, alpha, temperature, initial, data):
    options = data.draw(CREDITS[credit]) | {"importance": "tree", "explore": tabrl.Softmax(temperature)}
    algorithm, seen = tabrl.ExpectedSarsa(alpha=alpha, initial=initial, **options), Experience(seed)
    twin = rules.TemporalDifference(algorithm, seen.legal, 0.9).learn(seen.episodes * 2)
    assert_table(tabrl.train(seen.log, algorithm, gamma=0.9, passes=2), twin.table)


@pytest.mark.parametrize("credit", CREDITS)
@pytest.mark.parametrize("importance", [None, "v-trace", "per-decision"])
@examples
@given(seeds, alphas, gammas, initials, st.data())
def test_td(importance, credit, seed, alpha, gamma, initial, data):
    algorithm = tabrl.TD(alpha=alpha, initial=initial, importance=importance or "v-trace", **data.draw(CREDITS[credit]))
    seen = Experience(seed, on_policy=importance is None)
    twin = rules.TemporalDifference(algorithm, seen.legal, gamma, seen.pi, importance is not None).learn(seen.episodes)
    assert_table(tabrl.predict(seen.log, seen.pi, algorithm, gamma=gamma, passes=1), twin.table)


@examples
@given(seeds, alphas, gammas, st.sampled_from([None, 1, 3]))
def test_td_with_ordinary_importance_sampling(seed, alpha, gamma, n):
    algorithm, seen = tabrl.TD(alpha=alpha, n=n, importance="ordinary"), Experience(seed)
    twin = rules.TemporalDifference(algorithm, seen.legal, gamma, seen.pi, True).learn(seen.episodes)
    assert_table(tabrl.predict(seen.log, seen.pi, algorithm, gamma=gamma, passes=1), twin.table)


@pytest.mark.parametrize("credit", ["one step", "n steps", "backward"])
@pytest.mark.parametrize("kind", [tabrl.Sarsa, tabrl.ExpectedSarsa])
@examples
@given(seeds, alphas, gammas, corrections, st.data())
def test_prediction_of_q(kind, credit, seed, alpha, gamma, importance, data):
    options = data.draw(CREDITS[credit]) | ({"importance": importance} if kind is tabrl.ExpectedSarsa else {})
    algorithm, seen = kind(alpha=alpha, **options), Experience(seed, on_policy=kind is tabrl.Sarsa)
    twin = rules.TemporalDifference(algorithm, seen.legal, gamma, seen.pi).learn(seen.episodes)
    result = tabrl.predict(seen.log, seen.pi, algorithm, gamma=gamma, passes=1)
    assert_table(result, twin.table | {state: twin.expected(state) for state in seen.legal})


@examples
@given(seeds, alphas, gammas)
def test_q_learning_of_a_deterministic_target(seed, alpha, gamma):
    algorithm, seen = tabrl.QLearning(alpha=alpha), Experience(seed)
    pi = {state: {action: float(action == actions[-1]) for action in actions} for state, actions in seen.legal.items()}
    twin = rules.TemporalDifference(algorithm, seen.legal, gamma, pi).learn(seen.episodes)
    assert_table(tabrl.predict(seen.log, pi, algorithm, gamma=gamma, passes=1), twin.table)


visits, weightings = st.sampled_from(["first", "every"]), st.sampled_from(["weighted", "ordinary", "per-decision"])


@pytest.mark.parametrize("off_policy", [False, True])
@examples
@given(seeds, alphas, epsilons, gammas, initials, visits, weightings)
def test_monte_carlo_control(off_policy, seed, alpha, epsilon, gamma, initial, visit, importance):
    options = {"off_policy": True, "importance": importance} if off_policy else {}
    algorithm = tabrl.MonteCarlo(alpha=alpha, epsilon=epsilon, initial=initial, visit=visit, **options)
    seen = Experience(seed, longest=6, n_episodes=20)
    twin = rules.MonteCarlo(algorithm, seen.legal, gamma).learn(seen.episodes)
    assert_table(tabrl.train(seen.log, algorithm, gamma=gamma, passes=1), twin.table)


@pytest.mark.parametrize("off_policy", [False, True])
@examples
@given(seeds, alphas, gammas, initials, visits, weightings)
def test_monte_carlo_prediction(off_policy, seed, alpha, gamma, initial, visit, importance):
    algorithm = tabrl.MonteCarlo(alpha=alpha, initial=initial, visit=visit, importance=importance)
    seen = Experience(seed, on_policy=not off_policy, cut=0 if alpha == tabrl.Inverse() else 0.4)
    twin = rules.MonteCarlo(algorithm, seen.legal, gamma, seen.pi, off_policy).learn(seen.episodes)
    assert_table(tabrl.predict(seen.log, seen.pi, algorithm, gamma=gamma, passes=1), twin.table)


@pytest.mark.parametrize("pi", [0.999, 0.001])
def test_weights_beyond_the_range_of_a_double(pi):
    """Ratios of 100 or 1/10, 400 times over. The longest episode has all the weight, or none of it."""
    episodes = [
        [rules.Step(0, 0, float(t == length - 1) * length, 0, t == length - 1, 0.01) for t in range(length)]
        for length in (398, 400, 399)
    ]
    episodes.append([rules.Step(0, 1, 0.0, 0, True, 0.99)])
    policy, algorithm = {0: {0: pi, 1: 1 - pi}}, tabrl.MonteCarlo()
    twin = rules.MonteCarlo(algorithm, {0: [0, 1]}, 1, policy, True).learn(episodes)
    assert 398 < twin.table[0, 0] < 400
    agent = tabrl.Agent(algorithm, 1, 2, gamma=1, policy=policy, behavior={0: {0: 0.01, 1: 0.99}})
    assert_table(feed(agent, episodes).result(), twin.table)


@pytest.mark.parametrize("options", [{"lam": 0.9}, {"lam": 0.3, "trace": "accumulating"}, {"lam": 1}, {"n": 7}])
def test_long_episodes(options):
    """Long enough for traces to be rebased and dropped, and for the n-step window to slide."""
    algorithm = tabrl.Sarsa(alpha=tabrl.Inverse(0.6), epsilon=0.1, **options)
    seen = Experience(1, longest=6000, n_episodes=3)
    twin = rules.TemporalDifference(algorithm, seen.legal, 0.97).learn(seen.episodes)
    assert_table(tabrl.train(seen.log, algorithm, gamma=0.97, passes=1), twin.table)


@pytest.mark.parametrize(
    "kind, credit",
    [(tabrl.TD, "one step"), (tabrl.Sarsa, "n steps"), (tabrl.Sarsa, "backward"), (tabrl.QLearning, "one step")],
)
@examples
@given(seeds, alphas, st.sampled_from([None, 0.05]), st.data())
def test_average_reward(kind, credit, seed, alpha, beta, data):
    options = data.draw(CREDITS[credit]) | ({} if kind is tabrl.TD else {"epsilon": 0.1})
    algorithm, seen = kind(alpha=alpha, beta=beta, **options), Experience(seed, cut=1, on_policy=True)
    twin = rules.TemporalDifference(algorithm, seen.legal, "average", seen.pi if kind is tabrl.TD else None)
    twin.learn(seen.episodes)
    if kind is tabrl.TD:
        result = tabrl.predict(seen.log, seen.pi, algorithm, gamma="average", passes=1)
    else:
        result = tabrl.train(seen.log, algorithm, gamma="average", passes=1)
    assert_table(result, twin.table)
    assert result.gain == pytest.approx(twin.gain, abs=1e-9)


@pytest.mark.parametrize(
    "kind, options",
    [
        (tabrl.DoubleQLearning, {}),
        (tabrl.DynaQ, {"planning": 3}),
        (tabrl.DynaQ, {"planning": 3, "bonus": 0.01}),
        (tabrl.PrioritizedSweeping, {"planning": 4, "threshold": 0.01}),
    ],
)
@examples
@given(seeds, alphas, st.sampled_from([0.6, 0.95]), initials)
def test_rules_with_a_model_or_a_coin(kind, options, seed, alpha, gamma, initial):
    algorithm, seen = kind(alpha=alpha, initial=initial, **options), Experience(seed)
    twin = getattr(sampled_rules, kind.__name__)(algorithm, seen.legal, gamma, seed).learn(seen.episodes)
    assert_table(tabrl.train(seen.log, algorithm, gamma=gamma, passes=1, seed=seed), twin.table)


@examples
@given(st.floats(0, 10), st.floats(0.001, 1e6), st.integers(1, 10**15))
def test_inverse_is_exact_at_any_count(power, scale, k):
    from tabrl.rules.rates import anchors, inverse_power

    found = inverse_power(1 + (k - 1) / scale, power, anchors(power))
    np.testing.assert_allclose(found, rules.rate(tabrl.Inverse(power, scale), k, 0, 0), rtol=1e-10)
