"""Trains a `Network` by SOAP (Vyas and others, 2025), which is Adam in the eigenbases of the gradient's covariances.

A policy rests on small differences between large values, which plain Adam fits far more slowly. The kernels call BLAS,
and release the GIL.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..core.network import WIDTH, Encoding, Network, Singles
from ..jit.compiling import jitable, kernel

BATCH = 256  # rows, which stay in the processor's cache
FEWEST_BATCHES = 4  # in a pass
EPOCHS = 2
LEARNING_RATE = 3e-3
DISTILLING_FITS = 24
SQUARED_ERROR = np.zeros(0, np.int64)  # as the parts of a loss
LARGEST_INPUT = 1.5  # of a unit in the first layer, as a root mean square
ILLEGAL = np.float32(-1e9)  # the logit of a choice that is not allowed
SMALLEST_LOGIT = np.float32(-30)  # below the greatest. Smaller ones give denormal numbers, which are slow.
MOMENTUM = 0.9
SQUARES_MOMENTUM = 0.97
SAMPLED_STEPS = 4  # between those whose gradients enter the covariances
REFRESH = 4  # fits, between changes of the bases
_ONE = np.float32(1)
_HALF = np.float32(0.5)


class Layer(NamedTuple):
    """A layer's weights, with its biases as the last row, and the optimiser's state for them."""

    weights: Singles
    mean: Singles  # Adam's two moments, in the bases
    squares: Singles
    left: Singles  # the bases: eigenvectors of the two covariances of the gradient
    right: Singles
    left_covariance: Singles
    right_covariance: Singles
    steps: NDArray[np.int64]  # their number, as one item

    @classmethod
    def of(cls, weights: Floats) -> Layer:
        left, right = (np.eye(n, dtype=np.float32) for n in weights.shape)
        singles = weights.astype(np.float32, order="C")
        return cls(singles, 0 * singles, 0 * singles, left, right, 0 * left, 0 * right, np.zeros(1, np.int64))

    def refresh_bases(self) -> None:
        left, right = (np.linalg.eigh(one)[1] for one in (self.left_covariance, self.right_covariance))
        to_left = left.T @ self.left
        to_right = self.right.T @ right
        self.mean[:] = to_left @ self.mean @ to_right
        self.squares[:] = to_left**2 @ self.squares @ to_right**2
        self.left[:] = left
        self.right[:] = right


class Perceptron:
    """A network that learns. Its outputs start at 0."""

    def __init__(self, encoding: Encoding, layers: list[Layer]) -> None:
        self._assemble(encoding, layers)
        self.fits = 0

    def _assemble(self, encoding: Encoding, layers: list[Layer]) -> None:
        self._layers = tuple(layers)
        views = (view for layer in layers for view in (layer.weights[:-1], layer.weights[-1]))
        self.network = Network(encoding, *views)

    @classmethod
    def random(cls, encoding: Encoding, n_outputs: int, rng: np.random.Generator) -> Perceptron:
        def hidden(n_inputs: int) -> Layer:
            weights = rng.normal(size=(n_inputs, WIDTH)) / math.sqrt(n_inputs)
            return Layer.of(np.vstack([weights, 0.3 * rng.normal(size=WIDTH)]))

        last = Layer.of(np.zeros((WIDTH + 1, n_outputs)))
        return cls(encoding, [hidden(len(encoding.column)), hidden(WIDTH), last])

    @classmethod
    def of(cls, network: Network) -> Perceptron:
        layers = zip(network[1::2], network[2::2], strict=True)
        return cls(network.encoding, [Layer.of(np.vstack(layer)) for layer in layers])

    @classmethod
    def distilled(cls, encoding: Encoding, numbers: Floats, outputs: Singles, rng: np.random.Generator) -> Perceptron:
        """A new one that gives about these outputs."""
        perceptron = cls.random(encoding, outputs.shape[1], rng)
        for rate in np.linspace(2 * LEARNING_RATE, 0, DISTILLING_FITS, endpoint=False).tolist():
            perceptron.fit(numbers, outputs, SQUARED_ERROR, rate, rng)
        return perceptron

    def frozen(self) -> Network:
        layers: Any = self.network[1:]
        return Network(self.network.encoding, *(layer.copy() for layer in layers))

    def change_encoding(self, encoding: Encoding, numbers: Floats) -> None:
        """The first layer is refitted by least squares, so that the outputs in these states stay as they were."""
        old = self.network
        before = _inputs(old.encoding, numbers) @ old.first + old.first_bias
        inputs = np.column_stack([_inputs(encoding, numbers), np.ones(len(numbers))])
        ridge = 1e-6 * len(numbers) * np.eye(inputs.shape[1])
        first = np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ before)
        # States that have spread would leave the units with huge inputs, from which they hardly learn. Squareplus is
        # nearly proportional to such inputs, so the last layer can make up for smaller ones.
        excess = max(1, np.sqrt(np.mean(before**2)) / LARGEST_INPUT)
        first /= excess
        old.second_bias[:] /= excess
        old.last[:] *= excess
        layer, *later = self._layers
        if np.array_equal(encoding.column, old.encoding.column):
            layer.weights[:] = first
        else:
            layer = Layer.of(first)
        self._assemble(encoding, [layer, *later])

    def features(self, numbers: Floats) -> Singles:
        """The last hidden layer."""
        return _features(self.network, numbers)

    def outputs(self, numbers: Floats) -> Singles:
        return self.features(numbers) @ self.network.last + self.network.last_bias

    def mean_features(self, numbers: Floats, weights: Floats, owners: NDArray[np.int64], n_owners: int) -> Singles:
        """`(owners, columns, features)`: the sums over each owner's states, under each column of `weights`."""
        sums = np.zeros((n_owners, weights.shape[1], WIDTH), np.float32)
        _add_features(self.network, numbers, weights, owners, sums)
        return sums

    def fit(
        self, numbers: Floats, targets: Singles, parts: NDArray[np.int64], rate: float, rng: np.random.Generator
    ) -> None:
        """Takes some passes over the rows, in batches.

        With no `parts` the loss is the squared error. Otherwise it is the cross-entropy of a softmax over each part,
        whose bounds those are, and a target below 0 marks an illegal choice.
        """
        inputs = _inputs(self.network.encoding, numbers)
        order = np.concatenate([rng.permutation(len(numbers)) for _ in range(EPOCHS)])
        batches = order.reshape(-1, min(BATCH, len(numbers) // FEWEST_BATCHES))
        _fit(self.network, self._layers, inputs, targets, parts, batches, rate)
        if self.fits % REFRESH == 0:
            for layer in self._layers:
                layer.refresh_bases()
        self.fits += 1


def softmax(logits: Singles, parts: NDArray[np.int64]) -> Singles:
    """Of each part in each row."""
    probabilities = logits.copy()
    _softmax_in_place(probabilities, parts)
    return probabilities


@jitable
def _encode(encoding: Encoding, numbers: Floats) -> Singles:
    column, low, high, center, scale = encoding
    inputs = np.empty((len(numbers), len(column)), np.float32)
    factor = 1 / scale
    picked = np.empty(len(column))
    for i in range(len(numbers)):
        for j in range(len(column)):  # apart, so that the next loop is vectorised
            picked[j] = numbers[i, np.uint64(column[j])]
        for j in range(len(column)):
            inputs[i, j] = (min(max(picked[j], low[j]), high[j]) - center[j]) * factor[j]
    return inputs


@jitable
def _layer(inputs: Singles, weights: Singles, bias: Singles) -> Singles:
    hidden = np.dot(inputs, weights)
    for i in range(len(hidden)):
        for j in range(len(bias)):
            z = hidden[i, j] + bias[j]
            hidden[i, j] = _HALF * (z + np.sqrt(z * z + _ONE))
    return hidden


@jitable
def _last_hidden(network: Network, numbers: Floats) -> Singles:
    hidden = _layer(_encode(network.encoding, numbers), network.first, network.first_bias)
    return _layer(hidden, network.second, network.second_bias)


@jitable
def _softmax(logits: Singles, parts: NDArray[np.int64]) -> None:
    for i in range(len(logits)):
        for part in range(len(parts) - 1):
            highest = ILLEGAL
            for j in range(parts[part], parts[part + 1]):
                highest = max(highest, logits[i, j])
            total = np.float32(0)
            for j in range(parts[part], parts[part + 1]):
                logits[i, j] = np.exp(max(logits[i, j] - highest, SMALLEST_LOGIT))
                total += logits[i, j]
            for j in range(parts[part], parts[part + 1]):
                logits[i, j] /= total


@kernel
def _inputs(encoding: Encoding, numbers: Floats) -> Singles:
    return _encode(encoding, numbers)


@kernel
def _features(network: Network, numbers: Floats) -> Singles:
    return _last_hidden(network, numbers)


@kernel
def _softmax_in_place(logits: Singles, parts: NDArray[np.int64]) -> None:
    _softmax(logits, parts)


@kernel
def _add_features(network: Network, numbers: Floats, weights: Floats, owners: Any, sums: Singles) -> None:
    for first in range(0, len(numbers), BATCH):
        features = _last_hidden(network, numbers[first : first + BATCH])
        for i in range(len(features)):
            owner = owners[first + i]
            for column in range(weights.shape[1]):
                weight = np.float32(weights[first + i, column])
                if weight:
                    for j in range(features.shape[1]):
                        sums[owner, column, j] += weight * features[i, j]


@jitable
def _gradient(inputs: Singles, errors: Singles) -> Singles:
    gradient = np.zeros((inputs.shape[1] + 1, errors.shape[1]), np.float32)
    np.dot(inputs.T, errors, gradient[:-1])
    bias = gradient[-1]
    for i in range(len(errors)):
        for j in range(len(bias)):
            bias[j] += errors[i, j]
    return gradient


@jitable
def _backpropagate(errors: Singles, weights: Singles, hidden: Singles) -> Singles:
    """Where squareplus gives h, its slope is h² / (h² + 1/4)."""
    earlier = np.dot(errors, weights.T)
    for i in range(len(hidden)):
        for j in range(hidden.shape[1]):
            square = hidden[i, j] * hidden[i, j]
            earlier[i, j] *= square / (square + _HALF * _HALF)
    return earlier


@jitable
def _blend(mean: Singles, sample: Singles, share: float) -> None:
    for i in range(mean.shape[0]):
        for j in range(mean.shape[1]):
            mean[i, j] += np.float32(share) * (sample[i, j] - mean[i, j])


@jitable
def _descend(layer: Layer, gradient: Singles, rate: float) -> None:
    weights, mean, squares, left, right, left_covariance, right_covariance, steps = layer
    steps[0] += 1
    if steps[0] % SAMPLED_STEPS == 0:
        _blend(left_covariance, np.dot(gradient, gradient.T), 1 - SQUARES_MOMENTUM)
        _blend(right_covariance, np.dot(gradient.T, gradient), 1 - SQUARES_MOMENTUM)
    step = np.dot(np.dot(left.T, gradient), right)
    size = np.float32(rate * math.sqrt(1 - SQUARES_MOMENTUM ** steps[0]) / (1 - MOMENTUM ** steps[0]))
    for i in range(step.shape[0]):
        for j in range(step.shape[1]):
            slope = step[i, j] + np.float32(1e-12)  # which keeps the moments from becoming denormal
            mean[i, j] += np.float32(1 - MOMENTUM) * (slope - mean[i, j])
            squares[i, j] += np.float32(1 - SQUARES_MOMENTUM) * (slope * slope - squares[i, j])
            step[i, j] = size * mean[i, j] / (np.sqrt(squares[i, j]) + np.float32(1e-6))
    step = np.dot(np.dot(left, step), right.T)
    for i in range(step.shape[0]):
        for j in range(step.shape[1]):
            weights[i, j] -= step[i, j]


@kernel
def _fit(
    network: Network,
    layers: tuple[Layer, ...],
    all_inputs: Singles,
    targets: Singles,
    parts: NDArray[np.int64],
    batches: NDArray[np.int64],
    rate: float,
) -> None:
    inputs = np.empty((batches.shape[1], all_inputs.shape[1]), np.float32)
    for rows in batches:
        for i in range(len(rows)):
            for j in range(inputs.shape[1]):
                inputs[i, j] = all_inputs[rows[i], j]
        first = _layer(inputs, network.first, network.first_bias)
        second = _layer(first, network.second, network.second_bias)
        errors = np.dot(second, network.last)
        for i in range(len(rows)):
            for j in range(errors.shape[1]):
                is_illegal = len(parts) > 0 and targets[rows[i], j] < 0
                errors[i, j] = ILLEGAL if is_illegal else errors[i, j] + network.last_bias[j]
        _softmax(errors, parts)
        for i in range(len(rows)):
            for j in range(errors.shape[1]):
                errors[i, j] = 0 if len(parts) > 0 and targets[rows[i], j] < 0 else errors[i, j] - targets[rows[i], j]

        second_errors = _backpropagate(errors, network.last, second)
        first_errors = _backpropagate(second_errors, network.second, first)
        _descend(layers[0], _gradient(inputs, first_errors), rate)
        _descend(layers[1], _gradient(first, second_errors), rate)
        _descend(layers[2], _gradient(second, errors), rate)
