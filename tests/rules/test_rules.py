"""Each rule equals its reference implementation, on random episodes with repeats, truncations and varying rates."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabrl

from helpers import Experience, alphas, assert_values, epsilons, examples, feed, fractions, seeds
from reference import run
from reference.episodes import Step
from reference.policies import Fixed
from reference.schedules import rate

pytestmark = pytest.mark.interpreted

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
gammas = st.sampled_from([0.0, 0.6, 0.95, 1.0])
initials = st.sampled_from([0.0, 1.5])
corrections = st.sampled_from(["retrace", "tree", "per-decision"])


@pytest.mark.parametrize("credit", CREDITS)
@pytest.mark.parametrize("kind", [tabrl.Sarsa, tabrl.ExpectedSarsa, tabrl.QLearning])
@examples
@given(seeds, alphas, epsilons, gammas, initials, corrections, st.data())
def test_control(kind, credit, seed, alpha, epsilon, gamma, initial, importance, data):
    options = data.draw(CREDITS[credit]) | ({"importance": importance} if kind is tabrl.ExpectedSarsa else {})
    algorithm = kind(alpha=alpha, epsilon=epsilon, initial=initial, **options)
    seen = Experience(seed)
    Q = run.action_values(algorithm, seen.episodes * 2, seen.legal, gamma, mu=seen.mu)
    assert_values(tabrl.train(seen.log, algorithm, gamma=gamma, passes=2), Q)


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
    algorithm = tabrl.ExpectedSarsa(alpha=alpha, initial=initial, **options)
    seen = Experience(seed)
    Q = run.action_values(algorithm, seen.episodes * 2, seen.legal, 0.9)
    assert_values(tabrl.train(seen.log, algorithm, gamma=0.9, passes=2), Q)


@pytest.mark.parametrize("credit", CREDITS)
@pytest.mark.parametrize("importance", [None, "v-trace", "per-decision"])
@examples
@given(seeds, alphas, gammas, initials, st.data())
def test_td(importance, credit, seed, alpha, gamma, initial, data):
    algorithm = tabrl.TD(alpha=alpha, initial=initial, importance=importance or "v-trace", **data.draw(CREDITS[credit]))
    seen = Experience(seed, on_policy=importance is None)
    policies = () if importance is None else (seen.pi, seen.mu)
    V = run.state_values(algorithm, seen.episodes, 4, gamma, *policies)
    assert_values(tabrl.predict(seen.log, seen.pi, algorithm, gamma=gamma, passes=1), V)


@examples
@given(seeds, alphas, gammas, st.sampled_from([None, 1, 3]))
def test_td_with_ordinary_importance_sampling(seed, alpha, gamma, n):
    algorithm = tabrl.TD(alpha=alpha, n=n, importance="ordinary")
    seen = Experience(seed)
    V = run.state_values(algorithm, seen.episodes, 4, gamma, seen.pi, seen.mu)
    assert_values(tabrl.predict(seen.log, seen.pi, algorithm, gamma=gamma, passes=1), V)


@pytest.mark.parametrize("credit", ["one step", "n steps", "backward"])
@pytest.mark.parametrize("kind", [tabrl.Sarsa, tabrl.ExpectedSarsa])
@examples
@given(seeds, alphas, gammas, corrections, st.data())
def test_prediction_of_q(kind, credit, seed, alpha, gamma, importance, data):
    options = data.draw(CREDITS[credit]) | ({"importance": importance} if kind is tabrl.ExpectedSarsa else {})
    algorithm = kind(alpha=alpha, **options)
    seen = Experience(seed, on_policy=kind is tabrl.Sarsa)
    Q = run.action_values(algorithm, seen.episodes, seen.legal, gamma, seen.pi, seen.mu)
    result = tabrl.predict(seen.log, seen.pi, algorithm, gamma=gamma, passes=1)
    assert_values(result, Q)
    assert_values(result, np.array([Fixed(seen.pi).expectation(Q, state) for state in seen.legal]))


@examples
@given(seeds, alphas, gammas)
def test_q_learning_of_a_deterministic_target(seed, alpha, gamma):
    """An action drawn from a deterministic π gives Expected Sarsa's target."""
    algorithm = tabrl.QLearning(alpha=alpha)
    seen = Experience(seed)
    pi = {state: {action: float(action == actions[-1]) for action in actions} for state, actions in seen.legal.items()}
    Q = run.action_values(tabrl.ExpectedSarsa(alpha=alpha), seen.episodes, seen.legal, gamma, pi)
    assert_values(tabrl.predict(seen.log, pi, algorithm, gamma=gamma, passes=1), Q)


visits = st.sampled_from(["first", "every"])
weightings = st.sampled_from(["weighted", "ordinary", "per-decision"])


@pytest.mark.parametrize("off_policy", [False, True])
@examples
@given(seeds, alphas, epsilons, gammas, initials, visits, weightings)
def test_monte_carlo_control(off_policy, seed, alpha, epsilon, gamma, initial, visit, importance):
    options = {"off_policy": True, "importance": importance} if off_policy else {}
    algorithm = tabrl.MonteCarlo(alpha=alpha, epsilon=epsilon, initial=initial, visit=visit, **options)
    seen = Experience(seed, longest=6, n_episodes=20)
    Q = run.action_values(algorithm, seen.episodes, seen.legal, gamma, mu=seen.mu)
    assert_values(tabrl.train(seen.log, algorithm, gamma=gamma, passes=1), Q)


@pytest.mark.parametrize("off_policy", [False, True])
@examples
@given(seeds, alphas, gammas, initials, visits, weightings)
def test_monte_carlo_prediction(off_policy, seed, alpha, gamma, initial, visit, importance):
    algorithm = tabrl.MonteCarlo(alpha=alpha, initial=initial, visit=visit, importance=importance)
    seen = Experience(seed, on_policy=not off_policy, cut=0 if alpha == tabrl.Inverse() else 0.4)
    mu = seen.mu if off_policy else None
    result = tabrl.predict(seen.log, seen.pi, algorithm, gamma=gamma, passes=1)
    assert_values(result, run.state_values(algorithm, seen.episodes, 4, gamma, seen.pi, mu))
    assert_values(result, run.action_values(algorithm, seen.episodes, seen.legal, gamma, seen.pi, mu))


@pytest.mark.parametrize("pi", [0.999, 0.001])
def test_weights_beyond_the_range_of_a_double(pi):
    """Ratios of 100 or 1/10, 400 times over. The longest episode has all the weight, or none of it."""
    episodes = [
        [Step(0, 0, float(t == length - 1) * length, 0, t == length - 1, 0.01) for t in range(length)]
        for length in (398, 400, 399)
    ]
    episodes.append([Step(0, 1, 0.0, 0, True, 0.99)])
    policy = {0: {0: pi, 1: 1 - pi}}
    mu = {0: {0: 0.01, 1: 0.99}}
    algorithm = tabrl.MonteCarlo()
    Q = run.action_values(algorithm, episodes, {0: [0, 1]}, 1, policy, mu)
    assert 398 < Q[0, 0] < 400
    result = feed(tabrl.Agent(algorithm, 1, 2, gamma=1, policy=policy, behavior=mu), episodes).result()
    assert_values(result, Q)
    assert_values(result, run.state_values(algorithm, episodes, 1, 1, policy, mu))


@pytest.mark.parametrize("options", [{"lam": 0.9}, {"lam": 0.3, "trace": "accumulating"}, {"lam": 1}, {"n": 7}])
def test_long_episodes(options):
    """Long enough for traces to be rebased and dropped, and for the n-step window to slide."""
    algorithm = tabrl.Sarsa(alpha=tabrl.Inverse(0.6), epsilon=0.1, **options)
    seen = Experience(1, longest=1500, n_episodes=6)
    assert max(map(len, seen.episodes)) > 1000
    Q = run.action_values(algorithm, seen.episodes, seen.legal, 0.97)
    assert_values(tabrl.train(seen.log, algorithm, gamma=0.97, passes=1), Q)


@pytest.mark.parametrize(
    "kind, credit",
    [(tabrl.TD, "one step"), (tabrl.Sarsa, "n steps"), (tabrl.Sarsa, "backward"), (tabrl.QLearning, "one step")],
)
@examples
@given(seeds, alphas, st.sampled_from([None, 0.05]), st.data())
def test_average_reward(kind, credit, seed, alpha, beta, data):
    options = data.draw(CREDITS[credit]) | ({} if kind is tabrl.TD else {"epsilon": 0.1})
    algorithm = kind(alpha=alpha, beta=beta, **options)
    seen = Experience(seed, cut=1, on_policy=True)
    values, gain = run.differential_values(algorithm, seen.episodes, seen.legal)
    if kind is tabrl.TD:
        result = tabrl.predict(seen.log, seen.pi, algorithm, gamma="average", passes=1)
    else:
        result = tabrl.train(seen.log, algorithm, gamma="average", passes=1)
    assert_values(result, values)
    assert result.gain == pytest.approx(gain, abs=1e-9)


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
    algorithm = kind(alpha=alpha, initial=initial, **options)
    seen = Experience(seed)
    Q = run.action_values(algorithm, seen.episodes, seen.legal, gamma, seed=seed)
    assert_values(tabrl.train(seen.log, algorithm, gamma=gamma, passes=1, seed=seed), Q)


@examples
@given(st.floats(0, 10), st.floats(0.001, 1e6), st.integers(1, 10**15))
def test_inverse_is_exact_at_any_count(power, scale, k):
    from tabrl.rules.rates import anchors, inverse_power

    found = inverse_power(1 + (k - 1) / scale, power, anchors(power))
    np.testing.assert_allclose(found, rate(tabrl.Inverse(power, scale), visit=k), rtol=1e-10)
