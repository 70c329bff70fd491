"""What keeps learning stable when a policy carries a chain far from the usual states."""

import numpy as np

import tabrl
from tabrl.core.layout import Labels
from tabrl.core.product import ProductLabels
from tabrl.fitting.actor import Actor
from tabrl.fitting.chains import Chains, Uniform
from tabrl.fitting.critic import Critic
from tabrl.fitting.encoding import encoding_of
from tabrl.fitting.mlp import Perceptron
from tabrl.fitting.ordinal import ordered_choices, smoothed
from tabrl.fitting.python_simulation import PythonSimulation


def chains_of(step, n=8):
    simulation = PythonSimulation(tabrl.Simulator(lambda rng: 0.0, step, n_actions=2), [])
    return Chains(simulation, n, 10**9, np.random.default_rng(0))


def test_a_chain_that_has_run_away_starts_again(monkeypatch):
    monkeypatch.setattr("tabrl.fitting.chains.OUTLIER_RESTARTS", 1)
    jumps = iter([1000.0])
    chains = chains_of(lambda x, a, rng: (x if x > 1 else next(jumps, rng.random()), 0, False), n=16)
    for _ in range(2):
        chains.walk(Uniform(chains.simulation), 0)
    chains.restart_outliers()
    assert chains.ages.tolist() == [0] + [64] * 15
    assert chains.simulation.observations(chains.memory).max() < 1


def test_a_perturbation_repeats_one_action(monkeypatch):
    monkeypatch.setattr("tabrl.fitting.chains.PERTURBED_SHARE", 1)
    chains = chains_of(lambda x, a, rng: (x + 2 * a - 1, 0, False))
    chains.perturb()
    assert np.abs(chains.simulation.observations(chains.memory)).ravel().tolist() == chains.ages.tolist()
    assert chains.ages.min() >= 2


def test_a_perturbation_ends_well_outside_the_usual_states(monkeypatch):
    """With deciles of -1 and 1, it ends past 3."""
    monkeypatch.setattr("tabrl.fitting.chains.PERTURBED_SHARE", 1)
    chains = chains_of(lambda x, a, rng: (x + 2 * a - 1, 0, False), n=64)
    monkeypatch.setattr(chains, "_spread", lambda: np.array([[-1], [0], [1]]))
    chains.perturb()
    assert np.abs(chains.simulation.observations(chains.memory)).max() == 4


def test_an_actor_that_is_sure_of_a_bad_choice_still_learns():
    chains = chains_of(lambda x, a, rng: (rng.random(), 0, False))
    rng = np.random.default_rng(0)
    actor = Actor(Perceptron.random(encoding_of(rng.random((9, 1))), 2, rng), chains.simulation, Labels(range(2)))
    actor.perceptron.network.last_bias[:] = 60, 0
    visits = chains.walk(actor, 0)
    trials = actor.trials(visits)
    numbers = chains.simulation.observations(visits.memory)
    actor.improve(numbers, visits, trials, trials.actions.astype(float), 0, 0.01, rng)
    assert np.diff(actor.perceptron.outputs(numbers)).min() > -55


def test_a_critic_with_huge_weights_hands_its_values_to_a_new_network():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(1024, 2))
    critic = Critic(Perceptron.random(encoding_of(1000 * numbers), 1, rng), is_average=False)
    network = critic.perceptron.network
    network.last[:] = 1000 * rng.normal(size=network.last.shape)
    network.last_bias[:] -= critic.perceptron.outputs(numbers).mean()
    network.last[:] /= (spread := critic.perceptron.outputs(numbers).std())
    network.last_bias[:] /= spread
    before = critic.perceptron.outputs(numbers)
    critic.change_encoding(encoding_of(numbers), numbers, rng)
    assert np.abs(critic.perceptron.network.last).max() < 1
    assert np.std(critic.perceptron.outputs(numbers) - before) < 0.1 * before.std()


def test_returns_that_are_all_the_same_and_a_far_outlier_leave_the_critic_finite():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(256, 1))
    critic = Critic(Perceptron.random(encoding_of(numbers), 1, rng), is_average=False)
    for _ in range(5):
        critic.fit(numbers, 1000 * numbers.ravel(), 0.01, rng)
        critic.fit(numbers, np.ones(256), 0.01, rng)
        critic.fit(np.vstack([numbers[1:], [1e30]]), np.ones(256), 0.01, rng)
    assert np.isfinite(critic.perceptron.outputs(numbers)).all()


def test_only_numbers_in_order_are_smoothed():
    actions = ProductLabels(tabrl.Product(range(5), list("abcde"), [0, 1], [3, 2, 4, 5, 6]))
    assert ordered_choices(actions).tolist() == [True] * 4 + [False] * 12
    assert ordered_choices(Labels([0, 0.5, 1, 2, 4])).all()
    shares = np.array([[0.0, 1.0, 0.0, 0.0]], np.float32)
    assert smoothed(shares, np.array([True, False, True]), 0.25).tolist() == [[0.25, 0.75, 0, 0]]
