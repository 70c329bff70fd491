"""The value function: a network that is fitted to λ-returns, with its last layer corrected by LSTD."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.codes import Floats
from ..core.network import WIDTH, Encoding, Singles
from .mlp import SQUARED_ERROR, Perceptron
from .simulation import Simulation, Successors, Wholes

LAMBDA = 0.9
LEAST_DAMPING = 2e-3  # of LSTD, as a rate of decay for each step
RIDGE = 1e-7  # as a share of the features' total variance
LARGEST_WEIGHT = 10  # in the last layer, past which the network is replaced
OVERFLOW_WEIGHT = 100


class Backups(NamedTuple):
    """All that the expected one-step backups from some states need, whatever the weights of the last layer are."""

    features: Singles  # (states, features)
    next_features: Singles  # (states, actions, features): discounted means. The first action is the one taken.
    discounts: Floats  # (states, actions): means, in which a termination counts as 0
    rewards: Floats
    durations: Floats
    products: Floats  # LSTD's sums over the states


@dataclass
class Critic:
    """V is `offset + scale * network`, so the network's own outputs stay near 1 in size."""

    perceptron: Perceptron
    is_average: bool
    offset: float = 0.0
    scale: float = 1.0
    gain: float = 0.0  # the reward per unit of time under "average", and otherwise 0

    def backups(self, simulation: Simulation, memory: Wholes, successors: Successors, mixture: Floats) -> Backups:
        features = self.perceptron.features(simulation.states(memory))
        numbers = simulation.states(successors.memory)
        ahead = self.perceptron.mean_features(numbers, successors.weights, successors.owners, len(memory))
        discounts = np.column_stack([np.bincount(successors.owners, w, len(memory)) for w in successors.weights.T])
        instruments = np.column_stack([features, np.ones(len(memory))])
        means = [(mixture * one).sum(axis=1) for one in (discounts, successors.durations, successors.rewards)]
        mean_ahead = np.einsum("sa,saf->sf", mixture.astype(np.float32), ahead)
        products = instruments.T @ np.column_stack([instruments, mean_ahead, *means])
        return Backups(features, ahead, discounts, successors.rewards, successors.durations, products)

    def change_encoding(self, encoding: Encoding, numbers: Floats, rng: np.random.Generator) -> None:
        """Values that have shrunk leave huge weights in the last layer. A new network then takes them over."""
        if np.abs(self.perceptron.network.last).max() <= LARGEST_WEIGHT:
            self.perceptron.change_encoding(encoding, numbers)
        else:
            self.perceptron = Perceptron.distilled(encoding, numbers, self.perceptron.outputs(numbers), rng)

    def _last_layer(self) -> tuple[Floats, float]:
        """Its weights and bias, in units of value."""
        network = self.perceptron.network
        return self.scale * network.last[:, 0].astype(float), self.offset + self.scale * float(network.last_bias[0])

    def values(self, backups: Backups) -> tuple[Floats, Floats]:
        """V of each state, and Q of each action that was tried there."""
        weights = self.perceptron.network.last[:, 0]
        _, bias = self._last_layer()
        v = self.scale * (backups.features @ weights).astype(float) + bias
        ahead = (backups.next_features.reshape(-1, WIDTH) @ weights).reshape(backups.rewards.shape).astype(float)
        return v, backups.rewards - self.gain * backups.durations + self.scale * ahead + bias * backups.discounts

    def solve_last_layer(self, products: Floats, decay: float, step: float = 1) -> None:
        """A damped step of LSTD (Bradtke and Barto, 1996), which carries values across chains that mix slowly."""
        if not self.perceptron.fits:  # V has no scale yet, by which to limit the step
            return
        products = products / products[WIDTH, WIDTH]
        gram, ahead, (durations, rewards) = products[:, : WIDTH + 1], products[:, WIDTH + 1 : -2], products[:, -2:].T
        differences = gram - ahead
        errors = rewards - self.gain * durations - differences @ np.append(*self._last_layer())
        means = gram[WIDTH, :WIDTH]
        covariance = gram[:WIDTH, :WIDTH] - np.outer(means, means)
        if self.is_average:  # V's level is arbitrary, so the gain takes the bias's place as an unknown
            differences[:, WIDTH] = durations
        ridge = (RIDGE * np.trace(covariance) + 1e-9) * np.eye(WIDTH)
        differences[:WIDTH, :WIDTH] += max(decay, LEAST_DAMPING) * covariance + ridge
        change = np.linalg.solve(differences, errors)
        # Large weights on features that nearly cancel would make V too sensitive to the layers below.
        size = np.sqrt(change[:WIDTH] @ (covariance + np.eye(WIDTH)) @ change[:WIDTH])
        change *= step * self.scale / max(size, self.scale)
        self.perceptron.network.last[:, 0] += change[:WIDTH] / self.scale
        if self.is_average:
            self.gain += change[WIDTH]
        else:
            self.offset += change[WIDTH]

    def returns(self, v: Floats, q: Floats, durations: Floats, decays: Floats) -> Floats:
        """λ-returns from expected TD errors, which have little noise. `decays` is `(steps, chains)`."""
        errors = q - v
        if self.is_average:
            change = errors.sum() / durations.sum()
            self.gain += change
            errors -= change * durations
        errors = errors.reshape(decays.shape)
        for step in reversed(range(len(errors) - 1)):
            errors[step] += LAMBDA * decays[step] * errors[step + 1]
        return v + errors.ravel()

    def fit(self, numbers: Floats, returns: Floats, rate: float, rng: np.random.Generator) -> None:
        """The outputs are rescaled to the returns first, with no change to V (van Hasselt and others, 2016)."""
        weights, bias = self._last_layer()
        level = float(returns.mean())
        # Returns that happen to be all the same must not leave the last layer with weights that overflow.
        self.scale = max(float(returns.std()), np.abs(weights).max() / OVERFLOW_WEIGHT, 1e-12 * abs(level), 1e-30)
        self.perceptron.network.last[:, 0] = weights / self.scale
        self.perceptron.network.last_bias[0] = (bias - level) / self.scale
        self.offset = 0.0 if self.is_average else level
        targets = ((returns - level) / self.scale).astype(np.float32)[:, None]
        self.perceptron.fit(numbers, targets, SQUARED_ERROR, rate, rng)
