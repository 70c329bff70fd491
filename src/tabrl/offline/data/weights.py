"""Importance weights: how much likelier the policy is than the logging policy to do what the log shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ...core.policies import TOLERANCE, Policy
from ...logs.log import Behavior
from .episodes import LoggedEpisodes

MAX_WEIGHT = 1e12  # a true weight passes this once in 1e12 episodes, and far larger ones would overflow


class UnsupportedMass(NamedTuple):
    """The policy's probability of leaving the logged pairs."""

    structural: Floats  # per episode, for actions that the logging policy never takes: no weight counts this
    unsampled: float  # in all, for actions that it may take and happened not to: the weights count those that it does
    uncorrected: float  # the part of `unsampled` that the weights may not count


@dataclass(frozen=True)
class ImportanceWeights:
    episodes: LoggedEpisodes
    policy: Policy
    behavior: Behavior
    unchanged: NDArray[np.bool_] | None = None  # the states in which the policy is to do as the logging policy does

    @classmethod
    def of_behavior(cls, episodes: LoggedEpisodes, behavior: Behavior) -> ImportanceWeights:
        layout = episodes.layout
        n_states = len(episodes.layout.states)
        policy = Policy(layout, behavior.baseline(layout), np.zeros(n_states), None)
        return cls(episodes, policy, behavior, np.ones(n_states, bool))

    @cached_property
    def cumulative(self) -> Floats:
        """The product of π/μ over each step and those before it."""
        episodes = self.episodes
        if self.on_policy:
            return np.ones(len(episodes.pair))
        ratio = self.policy.probability[episodes.pair] / episodes.propensity
        if self.unchanged is not None:
            ratio[self.unchanged[episodes.state]] = 1
        if episodes.max_length == 1:
            return np.minimum(ratio, MAX_WEIGHT)
        possible = episodes.running_sum(ratio == 0) == 0
        logarithms = episodes.running_sum(np.log(ratio, out=ratio, where=ratio > 0))
        return np.exp(np.minimum(logarithms, np.log(MAX_WEIGHT), out=logarithms), out=logarithms) * possible

    @cached_property
    def final(self) -> Floats:
        return self.cumulative[self.episodes.last_steps]

    @cached_property
    def on_policy(self) -> bool:
        """Whether the policy is the logging policy, as far as these episodes show."""
        if self.unchanged is not None:
            return bool(self.unchanged.all())
        return bool(
            self.behavior.tabular and np.allclose(self.policy.probability, self.behavior.per_pair, rtol=1e-9, atol=0)
        )

    @property
    def ess(self) -> float:
        scaled = self.final / (self.final.max() or 1)
        return float(scaled.sum() ** 2 / (scaled @ scaled)) if scaled.any() else 0.0

    @cached_property
    def unsupported_by_state(self) -> Floats:
        """For each stretch of time and state, the policy's probability of actions whose chance the log cannot give."""
        behavior = self.behavior
        layout = self.episodes.layout
        tables = behavior.per_pair[None] if behavior.by_period is None else behavior.by_period
        unsupported_by_state = np.tile(self.policy.outside, (len(tables), 1))
        if not tables.all():
            unsupported_by_state += layout.reduce(np.add, np.where(tables > 0, 0, self.policy.probability))
        return unsupported_by_state if self.unchanged is None else unsupported_by_state * ~self.unchanged

    @property
    def unsupported(self) -> float:
        return float(self._at_steps(self.unsupported_by_state).mean())

    def _at_steps(self, table: Floats) -> Floats:
        episodes = self.episodes
        return table[0 if episodes.period is None else episodes.period, episodes.state]

    @cached_property
    def unsupported_mass(self) -> UnsupportedMass:
        episodes = self.episodes
        if not self.unsupported_by_state.any():
            return UnsupportedMass(np.zeros(len(episodes)), 0.0, 0.0)
        weight_before = episodes.previous(self.cumulative, 1)
        if self.behavior.estimated:
            return UnsupportedMass(
                episodes.episode_sums(weight_before * self._at_steps(self.unsupported_by_state)), 0.0, 0.0
            )
        (unsupported_by_state,) = self.unsupported_by_state
        leaving = (
            unsupported_by_state * np.bincount(episodes.state, weight_before, len(unsupported_by_state)) / len(episodes)
        )
        if not self.behavior.tabular:
            return UnsupportedMass(np.zeros(len(episodes)), float(leaving.sum()), float(leaving.sum()))
        unlogged = 1 - episodes.layout.reduce(np.add, self.behavior.per_pair)
        never = unlogged < TOLERANCE
        structural = episodes.episode_sums(weight_before * (unsupported_by_state * never)[episodes.state])
        # A logger that shuns actions in one state may do so in any. Otherwise, doubt a steeper ratio than any seen.
        uncorrected = ~never & (
            structural.any() | (unsupported_by_state > unlogged * self._max_ratio.max() + TOLERANCE)
        )
        return UnsupportedMass(structural, float(leaving[~never].sum()), float(leaving[uncorrected].sum()))

    @cached_property
    def _max_ratio(self) -> Floats:
        """Each state's largest π/μ among its logged actions."""
        propensity = self.behavior.per_pair
        ratio = np.divide(self.policy.probability, propensity, out=np.zeros(len(propensity)), where=propensity > 0)
        max_ratio = self.episodes.layout.reduce(np.maximum, ratio)
        return max_ratio if self.unchanged is None else np.where(self.unchanged, 1, max_ratio)

    def max_weight(self) -> float:
        """The largest weight to allow for in an episode that the log lacks.

        The true bound grows exponentially with the length, and would waste a log with good overlap. So take the most
        that one other action at any logged step would have given, and raise it as the effective sample shrinks.
        """
        episodes = self.episodes
        max_ratio = self._max_ratio
        bound = float(
            max(self.cumulative.max(), (episodes.previous(self.cumulative, 1) * max_ratio[episodes.state]).max())
        )
        bound = min(bound, MAX_WEIGHT)
        if episodes.max_length == 1 and self.behavior.tabular:
            return bound  # which is then the true bound
        return max(bound, 1) * len(episodes) / max(self.ess, 1)
