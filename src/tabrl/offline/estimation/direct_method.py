"""The direct method: a policy's value in the empirical MDP.

It needs no overlap between whole episodes, but assumes that the states are Markov.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ...core.pair_policies import PairPolicy
from ...logs.categorical import Integers, factorize_pairs
from ..data.episodes import LoggedEpisodes
from ..models.empirical import EmpiricalMDP
from ..stats.association import p_value
from .intervals import ConfidenceBounds, Range, design_effect, effective_units, likelihood_threshold

CRITICAL_Z = 4.0  # the z-score at which the Markov property is rejected
MIN_STATES_TO_IMPUTE = 5  # states in which an action must have the same outcomes before it is imputed elsewhere


class DirectMethod:
    """A policy's model-based value, with a confidence interval and a test of the Markov property."""

    def __init__(self, episodes: LoggedEpisodes, policy: PairPolicy) -> None:
        self.episodes = episodes
        self.policy = policy
        self.model = EmpiricalMDP(episodes, imputed=_imputable_pairs(episodes, policy))
        self.action_probability = self.model.restrict_policy(policy.probability)
        start_states = episodes.state[episodes.starts]
        self.model_values = self.model.time_limited_values(
            self.action_probability, start_states, np.zeros(len(episodes), np.int32)
        )
        self.value = float(self.model_values.values.mean())

    def looks_markov(self) -> bool:
        """Whether tests find no dependence of the TD errors on the time or the previous pair. Passing is no proof."""
        episodes = self.episodes
        if episodes.max_length == 1:
            return True
        histories = [episodes.time, episodes.previous(episodes.pair, episodes.layout.n_pairs)]
        if episodes.period is not None:
            histories.append(episodes.period)
        return not any(_depends_on(history, self._td_errors[0], self.model) for history in histories)

    def bounds(self, tail: float, allowed: Range, baseline: DirectMethod | None = None) -> ConfidenceBounds:
        """Return delta-method intervals whose ends fail with probability `tail`.

        The gain is over `baseline`, or by default over the logging policy.
        """
        episodes = self.episodes
        least, most = allowed
        errors, spread = self._td_errors

        def variance(step_weight: Floats, influence: Floats, at_start: Floats) -> float:
            # Add pseudo-observations at both extremes to each pair, since a small sample may miss them.
            steps = influence @ influence + step_weight @ step_weight * spread**2 / 2
            inflation = design_effect(episodes, episodes.episode_sums(influence) + at_start / len(episodes))
            return float(steps + at_start.var() / len(episodes)) * inflation

        def margin(variance: float) -> float:
            return math.sqrt(2 * likelihood_threshold(tail, effective_units(episodes)) * variance) + self._bias_bound(
                allowed
            )

        influence = self._step_weight[episodes.pair] * errors
        own = variance(self._step_weight, influence, self.model_values.values)
        half = margin(own)
        value = max(self.value - half, least), min(self.value + half, most)
        if baseline is None:
            # The two errors are positively correlated, so adding their variances is conservative.
            returns = episodes.returns
            other = float(returns.mean())
            half_width = margin(own + returns.var() * design_effect(episodes, returns) / len(returns))
        else:
            influence -= baseline._step_weight[episodes.pair] * baseline._td_errors[0]
            paired = variance(
                self._step_weight - baseline._step_weight,
                influence,
                self.model_values.values - baseline.model_values.values,
            )
            other = baseline.value
            half_width = margin(paired) + baseline._bias_bound(allowed)
        gain = self.value - other
        return ConfidenceBounds(
            value, (max(gain - half_width, least - most), min(gain + half_width, most - least)), allowed
        )

    @cached_property
    def _occupancy(self) -> Floats:
        """The discounted state occupancy. Truncation is modelled as extra discounting that keeps the mean length."""
        episodes = self.episodes
        discounts = episodes.step_discounts()
        cuts = discounts[episodes.alive & (episodes.time + 1 == episodes.horizon)].sum() / discounts.sum()
        start = np.bincount(episodes.state[episodes.starts], minlength=len(self.model.known)) / len(episodes)
        return self.model.chain(self.action_probability).visits(start, episodes.gamma * (1 - cuts))

    @cached_property
    def _step_weight(self) -> Floats:
        """The derivative of the value with respect to the reward of one logged step, for each pair."""
        visits = self.model.visits
        return self._occupancy[self.model.layout.state] * self.action_probability * (visits > 0) / np.maximum(visits, 1)

    def _bias_bound(self, allowed: Range) -> float:
        """Bound the bias from missing data.

        An episode that leaves the model may have any return, and an imputed pair any outcome seen for its action.
        """
        episodes = self.episodes
        model = self.model
        layout = self.episodes.layout
        covered = layout.reduce(np.add, np.where(model.modelled, self.policy.probability, 0))
        leaving = (
            self._occupancy @ np.maximum(1 - covered, 0) + self._step_weight[episodes.pair[model.leaves_model]].sum()
        )
        bias = min(float(leaving), 1.0) * (allowed[1] - allowed[0])
        if model.imputed is not None:
            targets = self._td_errors[0] + model.q(self.model_values.at_start)[episodes.pair]
            used = np.bincount(layout.action, self._occupancy[layout.state] * self.action_probability * model.imputed)
            taken = layout.action[episodes.pair]
            bias += sum(float(used[action] * np.ptp(targets[taken == action])) for action in np.flatnonzero(used))
        return bias

    @cached_property
    def _td_errors(self) -> tuple[Floats, float]:
        """Each step's TD error in the model, and the larger of the ranges of those errors and of the rewards."""
        episodes = self.episodes
        model = self.model
        v = self.model_values.at_start
        next_value = np.where(model.leaves_model, model.unknown_value, np.append(v, 0)[episodes.successor])
        errors = episodes.reward + episodes.gamma * next_value
        size = np.abs(errors).max()
        errors -= model.q(v)[episodes.pair]
        errors[np.abs(errors) < 1e-9 * size] = 0
        return errors, float(max(np.ptp(errors), np.ptp(episodes.reward)))


def _imputable_pairs(episodes: LoggedEpisodes, policy: PairPolicy) -> NDArray[np.bool_] | None:
    """Mark the unlogged pairs whose action has the same few outcomes in every state, as replacing a machine does."""
    layout = episodes.layout
    wanted = (episodes.visits == 0) & (policy.probability > 0)
    if episodes.max_length == 1 or not wanted.any():
        return None
    taken = layout.action[episodes.pair]
    arrived = episodes.successor + 1
    width = len(layout.actions)
    steps = np.bincount(taken, minlength=width)
    states = np.bincount(layout.action, episodes.visits > 0)
    outcomes = np.bincount(factorize_pairs(taken, arrived)[0], minlength=width)
    alike = (np.bincount(layout.action, wanted) > 0) & (states >= MIN_STATES_TO_IMPUTE) & (2 * outcomes <= states)
    alike &= 4 * outcomes <= steps
    for action in np.flatnonzero(alike):
        alike[action] = p_value(arrived[taken == action], episodes.state[taken == action]) > 0.001
    imputed = wanted & alike[layout.action] & (layout.reduce(np.add, episodes.visits) > 0)[layout.state]
    return imputed if imputed.any() else None


def _depends_on(history: Integers, error: Floats, model: EmpiricalMDP) -> bool:
    """Whether the mean error differs by `history` within pairs, by a chi-square test that allows for heavy tails."""
    noisy = np.flatnonzero((np.bincount(model.episodes.pair, error != 0) > 0)[model.episodes.pair])
    if not len(noisy):
        return False
    pair = model.episodes.pair[noisy]
    error = error[noisy]
    visits = np.maximum(model.visits, 2)
    variance = np.bincount(pair, error**2, len(visits)) / (visits - 1)
    standard = error / np.sqrt(variance[pair])
    kurtosis = np.bincount(pair, standard**4, len(visits)) / visits
    pair_of, _, group = factorize_pairs(pair, history[noisy])
    count = np.bincount(group)
    dof = len(count) - np.count_nonzero(variance)
    statistic = float(np.sum(np.bincount(group, standard) ** 2 / count))
    spread = math.sqrt(2 * dof + np.sum(np.maximum(kurtosis[pair_of] - 3, 0) / count))
    return bool(dof > 0 and statistic > dof + CRITICAL_Z * (spread + 2))
