"""The choice of an estimator and a confidence interval for a policy, combined into an `Estimate`."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.codes import Floats
from ...results.estimate import Estimate
from ..data.episodes import LoggedEpisodes
from ..data.weights import ImportanceWeights
from ..models.shrinkage import ShrinkageRewardModel
from . import bandit, estimators
from .direct_method import DirectMethod
from .intervals import (
    ALPHA_FRACTION,
    ConfidenceBounds,
    Range,
    possible_returns,
    score_interval,
    weighted_bounds,
    weighted_gain,
)

METHODS = ("is", "wis", "pdis", "wpdis", "dr", "wdr", "model")
MAX_UNSAMPLED_MASS = 0.01  # the policy's mass on unsampled actions above which the direct method is too biased


@dataclass(frozen=True)
class PolicyEvaluator:
    """Evaluates one policy on one set of episodes, caching the work that the estimators share."""

    weights: ImportanceWeights
    observed: Range  # the range of the logged returns
    possible: Range  # the widest range to assume for unobserved returns
    confidence: float
    seed: int
    baseline: PolicyEvaluator | None = None  # the comparison policy; by default the logging policy
    n_candidates: int = 1  # how many policies it was selected from, using these episodes

    def estimate(self, method: str | None = None, markov: bool = False) -> Estimate:
        """Return the estimate by `method`. With `markov`, use the direct method's interval if the model fits."""
        if method == "all":
            return replace(self.estimate(None, markov), methods={name: self.estimate(name, markov) for name in METHODS})
        episodes = self.weights.episodes
        use_model = markov and self._bounded and all(each.model_fits for each in self._evaluators)
        bounds = self._model_bounds(self._tail) if use_model else self._bounds
        if use_model and bounds.is_wider_than(self._bounds):
            bounds = self._bounds
            use_model = False
        method = method or ("model" if use_model else self._default_method)
        value = self._value(method)
        logged = float(episodes.returns.mean())
        other = logged if self.baseline is None else self.baseline._value(method)

        def around(value: float, interval: Range) -> Estimate:
            low = float(np.fmin(interval[0], value))
            high = float(np.fmax(interval[1], value))
            return Estimate(
                value=value, low=low, high=high, confidence=self.confidence, method=method, gamma=episodes.gamma
            )

        n_cut = episodes.truncated.sum()
        unknown = self.weights.policy.unknown_action
        notes = self._notes() | {
            f"the policy takes the action {unknown!r}, which is nowhere in the log: check its spelling": (
                unknown is not None
            ),
            "there is no interval: all returns are equal, and the log cannot say what else may be": not self._bounded,
            "the log says little about this policy: go by the interval, not the value": (
                self._bounded and np.ptp(bounds.value) > np.ptp(self.observed) / 2
            ),
            "the logging probabilities are inconsistent with the logged actions": bounds.weights_inconsistent,
            "the policy would have produced none of the logged episodes": not self.weights.final.any(),
            "this interval holds only if the states are Markov": use_model,
            "the states do not look Markov, so the interval does not assume that they are": (
                markov and not self.model_fits
            ),
            f"the value is for the first {episodes.horizon} steps, as {n_cut:,} episodes were truncated": n_cut > 0,
            "follow-up differs, so steps are weighted by the inverse of their probability of being uncensored": (
                episodes.censoring_weight is not None
            ),
        }
        return replace(
            around(value, bounds.value),
            episodes=len(episodes),
            ess=self.weights.as_logged.ess,
            unsupported=self.weights.unsupported,
            logged=logged,
            gain=around(0.0, (0.0, 0.0)) if self._no_gain else around(value - other, bounds.gain),
            baseline=None if self.baseline is None else other,
            return_range=bounds.returns if self._bounded else None,
            behavior=self.weights.behavior.origin,
            notes=tuple(note for note, applies in notes.items() if applies),
        )

    def _notes(self) -> dict[str, bool]:
        """Further notes, each with whether it applies."""
        return {}

    def shows_gain(self, alpha: float = 1.0) -> bool:
        """Whether the gain is significantly above 0, both at the confidence level and at the one-sided `alpha`."""
        if self._no_gain or not self._bounded:
            return False
        return (self._bounds if alpha >= self._tail else self._bounds_at(alpha)).gain[0] > 0

    def model_shows_gain(self, alpha_divisor: float) -> bool:
        """Whether the model fits and its gain is significant, at the usual level divided by `alpha_divisor`."""
        fits = self._bounded and all(each.model_fits for each in self._evaluators)
        return fits and self._model_bounds(self._tail / alpha_divisor).gain[0] > 0

    @cached_property
    def model(self) -> DirectMethod:
        return DirectMethod(self.weights.episodes, self.weights.policy)

    @cached_property
    def model_fits(self) -> bool:
        """Whether the direct method can be trusted.

        It cannot if the logging policy used more than the state, if its value is outside the importance-sampling
        interval, or if the states do not look Markov.
        """
        low, high = self._bounds.value
        return (
            not self.weights.episodes.needs_reweighting
            and low <= self.model.value <= high
            and self.model.looks_markov()
        )

    @cached_property
    def _default_method(self) -> str:
        """The estimator with the lowest error: usually the direct method if the model fits, and otherwise WDR."""
        if self._is_bandit and (self.weights.behavior.state_independent or self.weights.episodes.needs_reweighting):
            return "dr"
        if (
            not self.weights.on_policy
            and self.weights.unsupported_mass.unsampled < MAX_UNSAMPLED_MASS
            and self.model_fits
        ):
            return "model"
        vars(self).pop("model", None)  # frees the memory for the two models that come next
        return "wdr"

    @property
    def _bounded(self) -> bool:
        return self.observed[0] < self.observed[1]

    @property
    def _evaluators(self) -> list[PolicyEvaluator]:
        return [self] if self.baseline is None else [self, self.baseline]

    @cached_property
    def _no_gain(self) -> bool:
        if self.baseline is None:
            return self.weights.on_policy
        ours = self.weights
        theirs = self.baseline.weights
        return not ours.unsupported_by_state.any() and np.array_equal(
            ours.policy.probability, theirs.policy.probability
        )

    @cached_property
    def _is_bandit(self) -> bool:
        """Whether the intervals for one-step episodes apply."""
        changed = not all(each.weights.on_policy for each in self._evaluators)
        return changed and all(bandit.applies(each.weights) for each in self._evaluators)

    @property
    def _has_varying_propensities(self) -> bool:
        """Whether the log is of single decisions, whose stated probabilities differ within a pair."""
        return self.weights.episodes.one_step and not (self.weights.behavior.tabular or self.weights.behavior.estimated)

    @property
    def _tail(self) -> float:
        """The probability with which each end of an interval may fail."""
        return (bandit.ALPHA_FRACTION if self._is_bandit else ALPHA_FRACTION) * (1 - self.confidence) / 2

    @cached_property
    def _bounds(self) -> ConfidenceBounds:
        if not self._bounded:
            unbounded = -math.inf, math.inf
            return ConfidenceBounds(unbounded, unbounded, unbounded)
        bounds = self._bounds_at(self._tail)
        if self.n_candidates == 1:
            return bounds
        # A Bonferroni correction allows for the selection of the best of several policies.
        return replace(bounds, value=self._bounds_at(self._tail / self.n_candidates).value)

    def _bounds_at(self, tail: float) -> ConfidenceBounds:
        if self._is_bandit:
            return self._score_bounds(tail) if self.weights.behavior.adaptive else self._bandit_intervals.bounds(tail)
        bounds = self._weighted_bounds(tail)
        if self._has_varying_propensities:
            return bounds.hull(self._score_bounds(tail))  # which are centred on the doubly robust estimate
        return bounds

    def _score_bounds(self, tail: float) -> ConfidenceBounds:
        """Return intervals for the mean of the episodes' doubly robust scores."""
        episodes = self.weights.episodes
        weight = self.weights.final
        other = episodes.returns if self.baseline is None else self.baseline._scores
        other_weight = 1 if self.baseline is None else self.baseline.weights.final

        def interval(scores: Floats, weight: Floats) -> Range:
            if self.weights.behavior.adaptive:
                return bandit.adaptive_interval(episodes, scores, weight, self._control_variates[1], tail)
            return score_interval(episodes, scores, weight, tail, self.possible)

        gain = interval(self._scores - other, weight - other_weight)
        return ConfidenceBounds(interval(self._scores, weight), gain, self.possible)

    @cached_property
    def _scores(self) -> Floats:
        if self.weights.on_policy:
            return self.weights.episodes.returns
        return estimators.doubly_robust_scores(self.weights, self._control_variates)

    def _weighted_bounds(self, tail: float) -> ConfidenceBounds:
        weights = self.weights
        bounds = weighted_bounds(weights, tail, self.observed, self.possible)
        if self.baseline is None:
            return bounds
        ranges = (*bounds.returns, *self.baseline._bounds.returns)
        return replace(bounds, gain=weighted_gain(weights, self.baseline.weights, tail, (min(ranges), max(ranges))))

    def _model_bounds(self, tail: float) -> ConfidenceBounds:
        return self.model.bounds(tail, self.possible, None if self.baseline is None else self.baseline.model)

    @cached_property
    def _bandit_intervals(self) -> bandit.BanditIntervals:
        weights = self.weights
        other = (
            self.baseline.weights
            if self.baseline
            else ImportanceWeights.of_behavior(weights.episodes, weights.behavior)
        )
        return bandit.BanditIntervals(weights, other, self._reward_model, self.possible)

    @cached_property
    def _reward_model(self) -> ShrinkageRewardModel:
        return ShrinkageRewardModel(self.weights.episodes)

    @cached_property
    def _control_variates(self) -> tuple[Floats, Floats]:
        if self._is_bandit or self._has_varying_propensities:
            return bandit.control_variates(self.weights, self._reward_model)
        return estimators.cross_fitted_values(self.weights, self.seed)

    def _value(self, method: str) -> float:
        if method == "model":
            return self.model.value
        if self.weights.on_policy:
            return float(self.weights.episodes.returns.mean())
        if method in ("is", "wis"):
            return (estimators.ordinary if method == "is" else estimators.weighted)(self.weights.as_logged)
        if method in ("pdis", "wpdis"):
            return estimators.per_decision(self.weights.as_logged, normalised=method == "wpdis")
        value = estimators.doubly_robust(self.weights, self._control_variates, normalised=method == "wdr")
        return float(np.clip(value, *self._bounds.returns)) if method == "wdr" else value


def return_ranges(episodes: LoggedEpisodes, given: Range | None = None) -> tuple[Range, Range]:
    """Return the `observed` and `possible` ranges for a `PolicyEvaluator`."""
    least = float(episodes.returns.min())
    most = float(episodes.returns.max())
    if given is not None:
        if episodes.censoring_weight is not None:  # a weighted return may lie outside the range of real ones
            given = min(given[0], least), max(given[1], most)
        return given, given
    if most - least <= 1e-12 * abs(most):  # the same rewards, added in another order
        most = least
    low, high = possible_returns(episodes)
    return (least, most), (min(low, least), max(high, most))
