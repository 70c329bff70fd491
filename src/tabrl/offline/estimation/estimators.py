"""Point estimates of a policy's value from weighted episodes (Precup, Sutton and Singh, 2000)."""

import math

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ..data.weights import ImportanceWeights
from ..models.empirical import EmpiricalMDP


def ordinary(weights: ImportanceWeights) -> float:
    """Ordinary importance sampling (IS)."""
    return float(np.mean(weights.final * weights.episodes.returns))


def weighted(weights: ImportanceWeights) -> float:
    """Weighted importance sampling (WIS). It is NaN if every weight is 0."""
    total = weights.final.sum()
    return float(weights.final @ weights.episodes.returns / total) if total else math.nan


def per_decision(weights: ImportanceWeights, normalised: bool) -> float:
    """Per-decision importance sampling (PDIS): each reward is weighted only by the actions up to its step."""
    step_weights = _step_weights(weights, normalised)
    return float(step_weights @ weights.episodes.payoffs())


def doubly_robust(weights: ImportanceWeights, control_variates: tuple[Floats, Floats], normalised: bool) -> float:
    """The doubly robust estimator (Jiang and Li, 2016), or its weighted form (Thomas and Brunskill, 2016).

    `control_variates` holds a model's V and Q at each step.
    """
    episodes = weights.episodes
    v, q = control_variates
    step_weights = _step_weights(weights, normalised)
    control = episodes.previous(step_weights, 1 / len(episodes)) * v
    control -= step_weights * q
    return float(step_weights @ episodes.payoffs() + control @ episodes.step_discounts())


def doubly_robust_scores(weights: ImportanceWeights, control_variates: tuple[Floats, Floats]) -> Floats:
    """Return each episode's term of the doubly robust estimate, which is their mean."""
    episodes = weights.episodes
    v, q = control_variates
    control = episodes.previous(weights.cumulative, 1) * v - weights.cumulative * q
    return episodes.episode_sums(weights.cumulative * episodes.payoffs() + control * episodes.step_discounts())


def cross_fitted_values(weights: ImportanceWeights, seed: int) -> tuple[Floats, Floats]:
    """Return V and Q at each step by two-fold cross-fitting: from a model of the other half of the episodes."""
    episodes = weights.episodes

    def predict(half: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        model = EmpiricalMDP(episodes.subset(~half))
        model_values = model.time_limited_values(
            model.restrict_policy(weights.policy.probability), episodes.state[half], episodes.time[half]
        )
        del model
        return model_values.values, model_values.values + model_values.advantage[episodes.pair[half]]

    first = episodes.random_half(seed)
    predictions = [(half, predict(half)) for half in (first, ~first)] if first.any() else []
    v, q = np.zeros((2, len(first)))
    for half, control_variates in predictions:
        v[half], q[half] = control_variates
    return v, q


def _step_weights(weights: ImportanceWeights, normalised: bool) -> Floats:
    """Return each step's weight over the number of episodes or, if `normalised`, over the total weight at its time."""
    episodes = weights.episodes
    if not normalised:
        return weights.cumulative / len(episodes)
    finished = np.cumsum(np.bincount(episodes.lengths, weights.final))[:-1]  # an episode that is over keeps its weight
    totals = np.bincount(episodes.time, weights.cumulative) + finished
    return weights.cumulative / np.where(totals > 0, totals, 1)[episodes.time]
