"""A policy's value from a log: a point estimate by the method chosen, inside an interval that can be believed."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.codes import Floats
from ...results.estimate import Estimate
from ..data.episodes import Episodes
from ..data.weights import Weights
from ..models.shrinkage import ShrunkRewards
from . import bandit, estimators
from .direct_method import ModelValue
from .intervals import RISK_SPENT, Bounds, Range, possible_returns, weighted_bounds, weighted_gain

METHODS = ("is", "wis", "pdis", "wpdis", "dr", "wdr", "model")
THIN = 0.01  # the share of the policy on actions that the log missed by chance, past which the model is biased


@dataclass(frozen=True)
class Evaluation:
    """One policy on one set of episodes. The methods share the work that they have in common."""

    weights: Weights
    observed: Range  # the range of returns to start from
    possible: Range  # and how far it may be stretched
    confidence: float
    seed: int
    baseline: Evaluation | None = None  # what the gain is over, on the same episodes; by default the logging policy
    rivals: int = 1  # how many policies these episodes chose it from

    def estimate(self, method: str | None = None, markov: bool = False) -> Estimate:
        """With `markov`, the interval is the model's own, unless the log speaks against the model."""
        if method == "all":
            return replace(self.estimate(None, markov), methods={name: self.estimate(name, markov) for name in METHODS})
        episodes = self.weights.episodes
        trusted = markov and self._bounded and all(side.model_fits for side in self._sides)
        bounds = self._model_bounds(self._tail) if trusted else self._bounds
        if trusted and bounds.is_wider_than(self._bounds):
            bounds = self._bounds
            trusted = False
        method = method or ("model" if trusted else self._default)
        value = self._value(method)
        logged = float(episodes.returns.mean())
        other = logged if self.baseline is None else self.baseline._value(method)

        def around(value: float, interval: Range) -> Estimate:
            low = float(np.fmin(interval[0], value))
            high = float(np.fmax(interval[1], value))
            return Estimate(
                value=value, low=low, high=high, confidence=self.confidence, method=method, gamma=episodes.gamma
            )

        notes = {
            "there is no interval: all returns are equal, and the log cannot say what else may be": not self._bounded,
            "the log says little about this policy: go by the interval, not the value": (
                self._bounded and np.ptp(bounds.value) > np.ptp(self.observed) / 2
            ),
            "the logging probabilities cannot be right: the log defies them": bounds.misfits,
            "the policy would have produced none of the logged episodes": not self.weights.final.any(),
            "this interval holds only if the state says all that matters about the future": trusted,
            "the log shows that the state leaves something out, so the interval does not rely on it": (
                markov and not self.model_fits
            ),
            f"{episodes.cut.sum():,} episodes were cut, and the value counts no reward past a cut": episodes.cut.any(),
        }
        return replace(
            around(value, bounds.value),
            episodes=len(episodes),
            ess=self.weights.ess,
            unsupported=self.weights.unsupported,
            logged=logged,
            gain=around(0.0, (0.0, 0.0)) if self._no_gain else around(value - other, bounds.gain),
            baseline=None if self.baseline is None else other,
            return_range=bounds.returns if self._bounded else None,
            behavior=self.weights.behavior.origin,
            notes=tuple(note for note, applies in notes.items() if applies),
        )

    def shows_gain(self, risk: float = 1.0) -> bool:
        """Whether the gain's interval is above 0, and so is one that errs that way with probability `risk`."""
        if self._no_gain or not self._bounded:
            return False
        return (self._bounds if risk >= self._tail else self._bounds_at(risk)).gain[0] > 0

    def model_shows_gain(self, stricter: float) -> bool:
        """The same by the model, at so many times less than the interval's risk."""
        fits = self._bounded and all(side.model_fits for side in self._sides)
        return fits and self._model_bounds(self._tail / stricter).gain[0] > 0

    @cached_property
    def model(self) -> ModelValue:
        return ModelValue(self.weights.episodes, self.weights.policy)

    @cached_property
    def model_fits(self) -> bool:
        """False if the logger saw more than the state, the past matters, or the weights rule out the model's value."""
        low, high = self._bounds.value
        return not self.weights.episodes.uneven and low <= self.model.value <= high and self.model.looks_markov()

    @cached_property
    def _default(self) -> str:
        """The model has the least error wherever it fits, and weighted doubly robust has it elsewhere."""
        if self._compared and (self.weights.behavior.shared or self.weights.episodes.uneven):
            return "dr"
        if not self.weights.on_policy and self.weights.strayed.by_chance < THIN and self.model_fits:
            return "model"
        vars(self).pop("model", None)  # frees the memory for the two models that come next
        return "wdr"

    @property
    def _bounded(self) -> bool:
        return self.observed[0] < self.observed[1]

    @property
    def _sides(self) -> list[Evaluation]:
        return [self] if self.baseline is None else [self, self.baseline]

    @cached_property
    def _no_gain(self) -> bool:
        if self.baseline is None:
            return self.weights.on_policy
        ours = self.weights
        theirs = self.baseline.weights
        return not ours.outside.any() and np.array_equal(ours.policy.probability, theirs.policy.probability)

    @cached_property
    def _compared(self) -> bool:
        """Whether the intervals are those of `comparison`."""
        changed = not all(side.weights.on_policy for side in self._sides)
        return changed and all(bandit.applies(side.weights) for side in self._sides)

    @property
    def _tail(self) -> float:
        """The risk that each end of an interval is built for."""
        return (bandit.RISK_SPENT if self._compared else RISK_SPENT) * (1 - self.confidence) / 2

    @cached_property
    def _bounds(self) -> Bounds:
        if not self._bounded:
            anything = -math.inf, math.inf
            return Bounds(anything, anything, anything)
        bounds = self._bounds_at(self._tail)
        # The best of several looks better than it is.
        return bounds if self.rivals == 1 else replace(bounds, value=self._bounds_at(self._tail / self.rivals).value)

    def _bounds_at(self, tail: float) -> Bounds:
        weights = self.weights
        if self._compared:
            return self._comparison.bounds(tail)
        bounds = weighted_bounds(weights, tail, self.observed, self.possible)
        if self.baseline is None:
            return bounds
        ranges = (*bounds.returns, *self.baseline._bounds.returns)
        return replace(bounds, gain=weighted_gain(weights, self.baseline.weights, tail, (min(ranges), max(ranges))))

    def _model_bounds(self, tail: float) -> Bounds:
        return self.model.bounds(tail, self.possible, None if self.baseline is None else self.baseline.model)

    @cached_property
    def _comparison(self) -> bandit.Comparison:
        weights = self.weights
        other = self.baseline.weights if self.baseline else Weights.of_logger(weights.episodes, weights.behavior)
        return bandit.Comparison(weights, other, self._shrunk, self.possible)

    @cached_property
    def _shrunk(self) -> ShrunkRewards:
        return ShrunkRewards(self.weights.episodes)

    @cached_property
    def _guesses(self) -> tuple[Floats, Floats]:
        if self._compared:
            return bandit.guesses(self.weights, self._shrunk)
        return estimators.cross_fitted(self.weights, self.seed)

    def _value(self, method: str) -> float:
        if method == "model":
            return self.model.value
        if self.weights.on_policy:
            return float(self.weights.episodes.returns.mean())
        if method in ("is", "wis"):
            return estimators.ordinary(self.weights) if method == "is" else estimators.weighted(self.weights)
        if method in ("pdis", "wpdis"):
            return estimators.per_decision(self.weights, normalised=method == "wpdis")
        value = estimators.doubly_robust(self.weights, self._guesses, normalised=method == "wdr")
        return float(np.clip(value, *self._bounds.returns)) if method == "wdr" else value


def return_ranges(episodes: Episodes, given: Range | None = None) -> tuple[Range, Range]:
    """The `observed` and `possible` ranges of an `Evaluation`."""
    if given is not None:
        return given, given
    least = float(episodes.returns.min())
    most = float(episodes.returns.max())
    if most - least <= 1e-12 * abs(most):  # the same rewards, added in another order
        most = least
    low, high = possible_returns(episodes)
    return (least, most), (min(low, least), max(high, most))
