"""Point estimates of a policy's value from weighted episodes (Precup, Sutton and Singh, 2000)."""

import math

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ..data.weights import ImportanceWeights
from ..models.empirical import EmpiricalMDP


def ordinary(weights: ImportanceWeights) -> float:
    return float(np.mean(weights.final * weights.episodes.returns))


def weighted(weights: ImportanceWeights) -> float:
    """NaN if no episode has any weight."""
    total = weights.final.sum()
    return float(weights.final @ weights.episodes.returns / total) if total else math.nan


def per_decision(weights: ImportanceWeights, normalised: bool) -> float:
    """Each reward is weighted only by the actions that came before it."""
    step_weights = _step_weights(weights, normalised)
    return float(step_weights @ (weights.episodes.discounts[weights.episodes.time] * weights.episodes.reward))


def doubly_robust(weights: ImportanceWeights, control_variates: tuple[Floats, Floats], normalised: bool) -> float:
    """A model's values, corrected by its weighted errors (Jiang and Li, 2016; Thomas and Brunskill, 2016)."""
    episodes = weights.episodes
    v, q = control_variates
    step_weights = _step_weights(weights, normalised)
    terms = step_weights * (episodes.reward - q)
    terms += episodes.previous(step_weights, 1 / len(episodes)) * v
    return float(terms @ episodes.discounts[episodes.time])


def cross_fitted_values(weights: ImportanceWeights, seed: int) -> tuple[Floats, Floats]:
    """V and Q at each step, from a model of the other half of the episodes, so that they share no noise with it."""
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
    """Each step's weight, over the number of episodes or over all episodes' weights at its time."""
    episodes = weights.episodes
    if not normalised:
        return weights.cumulative / len(episodes)
    finished = np.cumsum(np.bincount(episodes.lengths, weights.final))[:-1]  # an episode that is over keeps its weight
    totals = np.bincount(episodes.time, weights.cumulative) + finished
    return weights.cumulative / np.where(totals > 0, totals, 1)[episodes.time]
