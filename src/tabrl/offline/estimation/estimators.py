"""Point estimates of a policy's value from weighted episodes (Precup, Sutton and Singh, 2000)."""

import math

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ..data.weights import Weights
from ..models.empirical import Model


def ordinary(weights: Weights) -> float:
    return float(np.mean(weights.final * weights.episodes.returns))


def weighted(weights: Weights) -> float:
    """NaN if no episode has any weight."""
    total = weights.final.sum()
    return float(weights.final @ weights.episodes.returns / total) if total else math.nan


def per_decision(weights: Weights, normalised: bool) -> float:
    """Each reward is weighted only by the actions that came before it."""
    shares = _shares(weights, normalised)
    return float(shares @ (weights.episodes.discounts[weights.episodes.time] * weights.episodes.reward))


def doubly_robust(weights: Weights, guesses: tuple[Floats, Floats], normalised: bool) -> float:
    """A model's values, corrected by its weighted errors (Jiang and Li, 2016; Thomas and Brunskill, 2016)."""
    episodes = weights.episodes
    v, q = guesses
    shares = _shares(weights, normalised)
    terms = shares * (episodes.reward - q)
    terms += episodes.before(shares, 1 / len(episodes)) * v
    return float(terms @ episodes.discounts[episodes.time])


def cross_fitted(weights: Weights, seed: int) -> tuple[Floats, Floats]:
    """V and Q at each step, from a model of the other half of the episodes, so that they share no noise with it."""
    episodes = weights.episodes

    def guess(half: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        model = Model(episodes.only(~half))
        forecast = model.forecast(model.followed(weights.policy.probability), episodes.state[half], episodes.time[half])
        del model
        return forecast.values, forecast.values + forecast.advantage[episodes.pair[half]]

    first = episodes.halves(seed)
    guessed = [(half, guess(half)) for half in (first, ~first)] if first.any() else []
    v, q = np.zeros((2, len(first)))
    for half, guesses in guessed:
        v[half], q[half] = guesses
    return v, q


def _shares(weights: Weights, normalised: bool) -> Floats:
    """Each step's weight, over the number of episodes or over all episodes' weights at its time."""
    episodes = weights.episodes
    if not normalised:
        return weights.so_far / len(episodes)
    finished = np.cumsum(np.bincount(episodes.lengths, weights.final))[:-1]  # an episode that is over keeps its weight
    totals = np.bincount(episodes.time, weights.so_far) + finished
    return weights.so_far / np.where(totals > 0, totals, 1)[episodes.time]
