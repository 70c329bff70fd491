"""The pieces that fit a network: its gradient, its inputs, and the critic's LSTD."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabrl.core.network import WIDTH
from tabrl.fitting import mlp
from tabrl.fitting.critic import Critic
from tabrl.fitting.encoding import MOST_RAMPS, encoding_of
from tabrl.fitting.mlp import SQUARED_ERROR, Perceptron

seeds = st.integers(0, 2**32 - 1)
quickly = settings(max_examples=10, deadline=None, derandomize=True)


def perceptron_on(numbers, n_outputs, rng):
    perceptron = Perceptron.random(encoding_of(numbers), n_outputs, rng)
    perceptron.network.last[:] = rng.normal(size=(WIDTH, n_outputs)) / 8
    return perceptron


def squared_error(outputs, targets):
    return ((outputs - targets) ** 2).sum() / 2


def cross_entropy(outputs, targets):
    """Of two parts, of 2 and 3 choices."""
    loss = 0
    for part in (slice(0, 2), slice(2, 5)):
        weights = np.exp(outputs[:, part]) * (targets[:, part] >= 0)
        shares = weights / weights.sum(axis=1, keepdims=True)
        loss -= (targets[:, part] * np.log(shares + (shares == 0))).sum()
    return loss


@pytest.mark.parametrize(("loss", "parts"), [(squared_error, SQUARED_ERROR), (cross_entropy, np.array([0, 2, 5]))])
def test_the_gradient_equals_finite_differences(loss, parts, monkeypatch):
    monkeypatch.setattr(mlp, "EPOCHS", 1)
    monkeypatch.setattr(mlp, "FEWEST_BATCHES", 1)
    monkeypatch.setattr(mlp.Layer, "refresh_bases", lambda layer: None)
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(8, 2))
    targets = np.tile(np.float32([0.3, 0.7, 0.6, -1, 0.4]), (8, 1))
    perceptron = perceptron_on(numbers, 5, rng)
    network = perceptron.frozen()
    network = network._make([network.encoding, *(layer.astype(float) for layer in network[1:])])
    perceptron.fit(numbers, targets, parts, 0.0, rng)
    for layer, weights, bias in zip(perceptron._layers, network[1::2], network[2::2], strict=True):
        gradient = layer.mean / (1 - mlp.MOMENTUM)
        for array, found in ((weights[1], gradient[1]), (bias, gradient[-1])):
            for k in range(5):
                before = loss(network(numbers), targets)
                array[k] += 1e-6
                assert found[k] == pytest.approx((loss(network(numbers), targets) - before) / 1e-6, abs=2e-3)


def test_it_fits_a_product_closely():
    """In as many steps, Adam alone leaves an error several times as large."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(2048, 3))
    targets = (numbers[:, :1] * numbers[:, 1:2]).astype(np.float32)
    perceptron = Perceptron.random(encoding_of(numbers), 1, rng)
    for rate in np.linspace(5e-3, 0, 40):
        perceptron.fit(numbers, targets, SQUARED_ERROR, rate, rng)
    assert np.std(perceptron.frozen()(numbers) - targets) < 0.02


@quickly
@given(seeds)
def test_the_kernels_equal_the_stored_network_and_a_new_encoding_keeps_its_outputs(seed):
    rng = np.random.default_rng(seed)
    numbers = rng.integers(100, size=(600, 3)) + np.array([0, 1e9, -50])
    perceptron = perceptron_on(numbers, 2, rng)
    expected = perceptron.frozen()(numbers)
    assert perceptron.outputs(numbers) == pytest.approx(expected, abs=1e-4)
    perceptron.change_encoding(encoding_of(numbers[:50] + 20), numbers)
    assert perceptron.outputs(numbers) == pytest.approx(expected, abs=1e-3)


def test_states_that_spread_do_not_saturate_the_units():
    rng = np.random.default_rng(0)
    numbers = rng.integers(100, size=(600, 3)).astype(float)
    perceptron = perceptron_on(numbers, 1, rng)
    expected = perceptron.outputs(100 * numbers)
    perceptron.change_encoding(encoding_of(100 * numbers), 100 * numbers)
    assert np.abs(perceptron.features(100 * numbers)).mean() < 2
    assert np.corrcoef(expected.ravel(), perceptron.outputs(100 * numbers).ravel())[0, 1] > 0.8


def test_each_kind_of_number_gets_its_knots():
    rng = np.random.default_rng(0)
    category = rng.integers(3, 7, size=5000)
    queue = rng.geometric(0.2, size=5000) - 1
    stock = rng.poisson(50, size=5000)
    price = np.linspace(0.5, 10.5, 5000)
    encoding = encoding_of(np.column_stack([category, queue, stock, price]))
    ramps = [list(encoding.high[encoding.column == column][1:]) for column in range(4)]
    assert ramps == [[4, 5], [1, 2, 4, 8], [], pytest.approx([2.5, 4.5, 6.5, 8.5])]
    assert encoding_of(np.full((9, 1), 7.5)).scale[0] > 0


def test_a_wide_state_has_few_ramps():
    numbers = np.random.default_rng(0).normal(size=(100, 200))
    assert 200 <= len(encoding_of(numbers).column) <= 200 + MOST_RAMPS


@pytest.mark.parametrize("is_average", [False, True])
def test_lstd_solves_a_small_chain_exactly(is_average):
    rng = np.random.default_rng(0)
    moves = np.array([[0.5, 0.5, 0], [0.25, 0.5, 0.25], [0, 0.5, 0.5]])
    rewards = np.array([0.0, 1.0, 6.0])
    durations = np.array([1.0, 2.0, 3.0])
    gamma = 1 if is_average else 0.9
    numbers = np.arange(3.0)[:, None]
    critic = Critic(Perceptron.random(encoding_of(numbers), 1, rng), is_average)
    critic.perceptron.fits = 1
    features = np.column_stack([critic.perceptron.features(numbers), np.ones(3)])
    products = features.T @ np.column_stack([features, gamma * moves @ features, durations, rewards])
    for _ in range(200):
        critic.solve_last_layer(products, 1 - gamma)
    v = critic.offset + critic.scale * critic.perceptron.outputs(numbers).ravel()
    if is_average:  # the chain spends 1/4, 1/2 and 1/4 of its steps in the states
        assert critic.gain == pytest.approx(2 / 2, abs=1e-3)
        assert v - v[0] == pytest.approx([0, 2, 8], abs=1e-2)
    else:
        assert v == pytest.approx(np.linalg.solve(np.eye(3) - gamma * moves, rewards), abs=1e-2)
