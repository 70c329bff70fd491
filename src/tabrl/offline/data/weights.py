"""Importance weights π/μ of a target policy π against the logging policy μ, and measures of their overlap."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ...core.pair_policies import PairPolicy
from ...core.policies import TOLERANCE
from ...logs.log import Behavior
from .episodes import LoggedEpisodes

MAX_WEIGHT = 1e12  # prevents overflow; a correct weight exceeds it at most once in 1e12 episodes


class UnsupportedMass(NamedTuple):
    """The target policy's probability of taking actions that are not in the log."""

    structural: Floats  # per episode, on actions that μ never takes, which no weight accounts for
    unsampled: float  # in total, on actions that μ can take but did not, which the weights account for on average
    uncorrected: float  # the part of `unsampled` that the weights may fail to account for


@dataclass(frozen=True)
class ImportanceWeights:
    """The importance weights of one policy on a set of episodes."""

    episodes: LoggedEpisodes
    policy: PairPolicy
    behavior: Behavior
    unchanged: NDArray[np.bool_] | None = None  # the states in which the policy follows the logging policy

    @classmethod
    def of_behavior(cls, episodes: LoggedEpisodes, behavior: Behavior) -> ImportanceWeights:
        layout = episodes.layout
        n_states = len(episodes.layout.states)
        policy = PairPolicy(layout, behavior.baseline(layout), np.zeros(n_states), None)
        return cls(episodes, policy, behavior, np.ones(n_states, bool))

    @property
    def as_logged(self) -> ImportanceWeights:
        """The plain importance weights, where these are adaptive ones."""
        logged = self.episodes.logged_propensity
        return self if logged is None else replace(self, episodes=replace(self.episodes, propensity=logged))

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
        """The importance weight of each whole episode."""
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
        """Kish's effective sample size, in episodes."""
        scaled = self.final / (self.final.max() or 1)
        return float(scaled.sum() ** 2 / (scaled @ scaled)) if scaled.any() else 0.0

    @cached_property
    def unsupported_by_state(self) -> Floats:
        """For each period and state, the policy's probability of actions that have no known propensity."""
        behavior = self.behavior
        layout = self.episodes.layout
        tables = behavior.per_pair[None] if behavior.by_period is None else behavior.by_period
        unsupported_by_state = np.tile(self.policy.unsupported_mass, (len(tables), 1))
        if not tables.all():
            unsupported_by_state += layout.reduce(np.add, np.where(tables > 0, 0, self.policy.probability))
        return unsupported_by_state if self.unchanged is None else unsupported_by_state * ~self.unchanged

    @property
    def unsupported(self) -> float:
        table = self.unsupported_by_state
        return float(self._at_steps(table).mean()) if table.any() else 0.0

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
        # If μ excludes actions in one state, it may do so in any. Otherwise, distrust only the states in which the
        # unlogged actions would need a larger π/μ than any observed.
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
        """Return the largest weight to allow for in an unobserved episode.

        The exact bound grows exponentially with the episode length, and would make intervals needlessly wide. This
        heuristic takes the largest weight that changing one logged action could give, and multiplies it by n / ESS.
        """
        if self.unchanged is not None and self.on_policy:
            return 1.0
        episodes = self.episodes
        max_ratio = self._max_ratio
        bound = float(
            max(self.cumulative.max(), (episodes.previous(self.cumulative, 1) * max_ratio[episodes.state]).max())
        )
        bound = min(bound, MAX_WEIGHT)
        if episodes.max_length == 1 and self.behavior.tabular:
            return bound  # exact for one-step episodes
        return max(bound, 1) * len(episodes) / max(self.ess, 1)
