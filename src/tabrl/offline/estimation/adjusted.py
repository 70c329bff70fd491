"""Doubly robust evaluation with the nuisance models of raw covariates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.codes import Floats
from ..data.weights import ImportanceWeights
from ..models.adjustment import Adjustment
from .evaluator import PolicyEvaluator
from .intervals import ConfidenceBounds

MIN_MATCHED = 200  # the ESS over several steps that the scores need
MIN_MATCHED_SHARE = 0.05
POOR_ESS = 0.25  # overlap is poor if the ESS is below this share of what a randomised trial would give


@dataclass(frozen=True, kw_only=True)
class AdjustedEvaluator(PolicyEvaluator):
    """Its episodes are some of those of `adjustment`, so that a state is the number of a row."""

    adjustment: Adjustment

    model_fits = False  # there is no empirical MDP of single rows

    @cached_property
    def _default_method(self) -> str:
        return "dr" if self.weights.episodes.one_step else "wdr"

    @cached_property
    def _is_bandit(self) -> bool:
        return self.weights.episodes.one_step

    @cached_property
    def _policy(self) -> Floats:
        return self.adjustment.by_row(self.weights.policy.probability)

    @cached_property
    def _q(self) -> Floats:
        return self.adjustment.models.action_values(self.adjustment.episodes, self._policy)

    @cached_property
    def _control_variates(self) -> tuple[Floats, Floats]:
        weights = self.weights
        row = weights.episodes.state
        q = self._q.ravel()[weights.episodes.pair]
        # An action that the log lacks altogether is guessed to be an average one.
        v = (self._policy * self._q).sum(axis=1)[row] + weights.policy.unsupported_mass[row] * q.mean()
        return v if weights.unchanged is None else np.where(weights.unchanged[row], q, v), q

    def _value(self, method: str) -> float:
        if method == "model":
            return float(self._control_variates[0][self.weights.episodes.starts].mean())
        return super()._value(method)

    def _bounds_at(self, tail: float) -> ConfidenceBounds:
        by_scores = self._score_bounds(tail)
        if not self._is_bandit:
            # Where few episodes match a policy, its scores have heavy tails, which only the weights allow for.
            is_matched = all(_is_well_matched(each.weights) for each in self._evaluators)
            return by_scores if is_matched else self._weighted_bounds(tail).hull(by_scores)
        bias = self._bias_range
        other = self.baseline._bias_range if isinstance(self.baseline, AdjustedEvaluator) else np.zeros(2)
        width = np.ptp(self.possible)
        value = np.clip(by_scores.value + bias, *self.possible)
        gain = np.clip(by_scores.gain + bias - other[::-1], -width, width)
        return replace(by_scores, value=tuple(value.tolist()), gain=tuple(gain.tolist()))

    @cached_property
    def _bias_range(self) -> Floats:
        """How far the value moves if the unsupported actions have the lowest reward, or the highest."""
        row = self.weights.episodes.state
        changed = True if self.weights.unchanged is None else ~self.weights.unchanged[row]
        guessed = changed * (self._policy * self._q * self.adjustment.unsupported).sum(axis=1)[row]
        guessed += self.weights.policy.unsupported_mass[row] * self._control_variates[1].mean()
        return self.weights.unsupported * np.array(self.possible) - guessed.mean()

    def _notes(self) -> dict[str, bool]:
        weights = self.weights
        randomised = 1 / max(np.mean(self._policy**2 @ (1 / self.adjustment.models.shares)), 1)
        share = weights.ess / len(weights.episodes)
        absorbed = self.adjustment.models.absorbed
        return {
            f"adjusted for {', '.join(self.adjustment.names)}": True,
            f"with fixed effects for {', '.join(absorbed)}, so actions are compared within categories": bool(absorbed),
            f"poor overlap: {weights.unsupported:.1%} of the policy is on actions that are hardly ever taken in rows "
            "like those, and the interval allows them any return": weights.unsupported > 0,
            f"poor overlap: the actions depend so much on the covariates that the effective sample size is "
            f"{share:.1%} of the rows": self._is_bandit and share < POOR_ESS * randomised,
        }


def _is_well_matched(weights: ImportanceWeights) -> bool:
    return not weights.unsupported and weights.ess >= max(MIN_MATCHED, MIN_MATCHED_SHARE * len(weights.episodes))
