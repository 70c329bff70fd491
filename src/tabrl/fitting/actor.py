"""The policy: a network with a logit for each choice, improved by mirror descent with a floor on its entropy."""

from typing import NamedTuple

import numpy as np

from ..core.codes import NONE, Floats
from ..core.layout import Labels
from ..core.network import Singles
from .chains import Visits
from .mlp import ILLEGAL, Perceptron, softmax
from .ordinal import ordered_choices, smoothed
from .simulation import Simulation, Wholes

STEP = 0.4  # of mirror descent, for an advantage of the usual size
ORDERED_STEP = 2  # the same among ordered choices, where the best differs little from its neighbours
LARGEST_STEP = 3
SMOOTHING = 0.1  # times the floor on the entropy: the share that an ordered choice gives to each neighbour
FEWEST_CHOICES = 3  # of each part, that are tried in a state
MOST_CHOICES = 8
GREEDY = np.float32(1e4)  # the factor on logits, beside which Gumbel noise decides only ties
SAMPLE = slice(None, None, 15)  # of the states, on which entropy is measured
TEMPERING = 0.95 ** np.arange(24, dtype=np.float32)  # the factors by which logits may shrink, to keep their entropy


class Trials(NamedTuple):
    """The actions to try in each state: the one taken, and then for each part those with its next best choices."""

    actions: Wholes  # (states, trials), or NONE
    choices: list[Wholes]  # for each part: the choice taken, and then the others
    shares: list[Singles]  # for each part: the policy's probabilities, given that it takes one of those choices

    def mixture(self) -> Floats:
        """The weights of the actions in an estimate of the policy's mean, which takes the parts' effects to add up."""
        others = np.column_stack([shares[:, 1:] for shares in self.shares]).astype(float)
        others[self.actions[:, 1:] == NONE] = 0
        return np.column_stack([1 - others.sum(axis=1), others])


class Actor:
    def __init__(self, perceptron: Perceptron, simulation: Simulation, actions: Labels) -> None:
        self.perceptron = perceptron
        self.simulation = simulation
        self.parts = simulation.actions.parts
        self.has_next = ordered_choices(actions)
        is_ordered = np.append(self.has_next, False) | np.append(False, self.has_next)
        self.step_sizes = np.where(is_ordered, ORDERED_STEP, STEP)

    def logits(self, memory: Wholes) -> Singles:
        return self.perceptron.outputs(self.simulation.observations(memory))

    def trials(self, visits: Visits, most_choices: int | None = None) -> Trials:
        """By the Gumbel top-k trick, the choices are a sample from the policy without replacement.

        There are by default one more of each part than the policy's perplexity: the number among which it hesitates.
        """
        logits = np.where(visits.with_choice == NONE, ILLEGAL, visits.logits)
        perplexity = np.exp(self._entropy(logits[SAMPLE]) / (len(self.parts) - 1))
        most_choices = most_choices or int(np.clip(perplexity + 1, FEWEST_CHOICES, MOST_CHOICES))
        is_taken = visits.with_choice == visits.taken[:, None]
        ranks = np.where(is_taken, ILLEGAL, np.where(visits.with_choice == NONE, -ILLEGAL, -visits.scores))
        bounds = zip(self.parts[:-1], self.parts[1:], strict=True)
        choices = [first + np.argsort(ranks[:, first:stop], axis=1)[:, :most_choices] for first, stop in bounds]
        others = [np.take_along_axis(visits.with_choice, of_part[:, 1:], axis=1) for of_part in choices]
        shares = [softmax(np.take_along_axis(logits, one, axis=1), np.array([0, one.shape[1]])) for one in choices]
        return Trials(np.column_stack([visits.taken, *others]), choices, shares)

    def improve(
        self,
        observations: Floats,
        visits: Visits,
        trials: Trials,
        q: Floats,
        entropy: float,
        rate: float,
        rng: np.random.Generator,
    ) -> None:
        """`entropy` is the floor, as a share of the most that the legal choices allow."""
        is_legal = visits.with_choice != NONE
        logits = np.where(is_legal, visits.logits, ILLEGAL)
        advantages, size = self._advantages(trials, q)
        steps = np.clip(self.step_sizes * advantages / size, -LARGEST_STEP, LARGEST_STEP).astype(np.float32)
        # Far from the usual states logits are extreme, and a clearly better choice would have no gradient.
        highest = np.repeat(np.maximum.reduceat(logits, self.parts[:-1], axis=1), np.diff(self.parts), axis=1)
        lowest = np.where(is_legal & (steps == LARGEST_STEP), highest - LARGEST_STEP, ILLEGAL)
        logits = np.maximum(logits, lowest) + steps
        if self.has_next.any():
            is_linked = self.has_next & is_legal[:, :-1] & is_legal[:, 1:]
            shares = smoothed(softmax(logits, self.parts), is_linked, SMOOTHING * entropy)
            logits = np.where(is_legal, np.log(shares), ILLEGAL)
        sample = logits[SAMPLE]
        floor = entropy * self._entropy(np.where(is_legal[SAMPLE], np.float32(0), ILLEGAL))
        factor = next((one for one in TEMPERING if self._entropy(one * sample) >= floor), TEMPERING[-1])
        targets = np.where(is_legal, softmax(factor * logits, self.parts), np.float32(-1))
        self.perceptron.fit(observations, targets, self.parts, rate, rng)

    def _advantages(self, trials: Trials, q: Floats) -> tuple[Floats, float]:
        """Of each choice that was tried, over the policy's mean of those. Also gives their usual size."""
        advantages = np.zeros((len(q), self.parts[-1]))
        variances = np.zeros(len(q))
        gains = np.where(trials.actions == NONE, 0, q - q[:, :1])
        first = 1
        for choices, shares in zip(trials.choices, trials.shares, strict=True):
            n = choices.shape[1]
            of_part = gains[:, [0, *range(first, first + n - 1)]]
            first += n - 1
            of_part -= (shares * of_part).sum(axis=1, keepdims=True)
            variances += (shares * of_part**2).sum(axis=1)
            np.put_along_axis(advantages, choices, of_part, axis=1)
        return advantages, float(np.sqrt(np.minimum(variances, np.quantile(variances, 0.99)).mean())) + 1e-100

    def _entropy(self, logits: Singles) -> float:
        shares = softmax(logits, self.parts)
        return float(-(shares * np.log(shares)).sum() / len(logits))


class Greedy(NamedTuple):
    actor: Actor

    def logits(self, memory: Wholes) -> Singles:
        logits = self.actor.logits(memory)
        return np.maximum(GREEDY * (logits - logits.max(axis=1, keepdims=True)), ILLEGAL / 2)
