"""Behaviour cloning: a first actor that acts as a given policy does."""

import numpy as np

from ..core.codes import NONE
from .chains import Acting, Chains
from .encoding import encoding_of
from .mlp import LEARNING_RATE, Perceptron, softmax

WALKS = 4
FITS = 12
SMOOTHING = 4  # the logit of the policy's choice, against 0 for each other that is legal


def imitation_of(policy: Acting, chains: Chains, rng: np.random.Generator) -> Perceptron:
    """The chains follow the policy, and are left in the states that it reaches."""
    simulation = chains.simulation
    parts = simulation.actions.parts
    numbers = []
    targets = []
    for _ in range(WALKS):
        visits = chains.walk(policy, 0)
        is_legal = visits.with_choice != NONE
        logits = np.where(is_legal, np.float32(SMOOTHING) * (visits.logits == 0), visits.logits)
        numbers.append(simulation.observations(visits.memory))
        targets.append(np.where(is_legal, softmax(logits, parts), np.float32(-1)))
    observations = np.concatenate(numbers)
    perceptron = Perceptron.random(encoding_of(observations, 0), int(parts[-1]), rng)
    for rate in np.linspace(LEARNING_RATE, 0, FITS, endpoint=False).tolist():
        perceptron.fit(observations, np.concatenate(targets), parts, rate, rng)
    return perceptron
