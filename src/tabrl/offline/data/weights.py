"""Importance weights: how much likelier the policy is than the logging policy to do what the log shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ...core.policies import TOLERANCE, Policy
from ...logs.log import Behavior
from .episodes import Episodes

HEAVIEST = 1e12  # a true weight passes this once in 1e12 episodes, and far larger ones would overflow


class Strayed(NamedTuple):
    """The policy's probability of leaving the logged pairs."""

    surely: Floats  # per episode, for actions that the logging policy never takes: no weight counts this
    by_chance: float  # in all, for actions that it may take and happened not to: the weights count those that it does
    doubted: float  # the part of `by_chance` that the weights may not count


@dataclass(frozen=True)
class Weights:
    episodes: Episodes
    policy: Policy
    behavior: Behavior
    unchanged: NDArray[np.bool_] | None = None  # the states in which the policy is to do as the logging policy does

    @classmethod
    def of_logger(cls, episodes: Episodes, behavior: Behavior) -> Weights:
        layout = episodes.layout
        n_states = len(episodes.layout.states)
        policy = Policy(layout, behavior.baseline(layout), np.zeros(n_states), None)
        return cls(episodes, policy, behavior, np.ones(n_states, bool))

    @cached_property
    def so_far(self) -> Floats:
        """The product of π/μ over each step and those before it."""
        episodes = self.episodes
        if self.on_policy:
            return np.ones(len(episodes.pair))
        ratio = self.policy.probability[episodes.pair] / episodes.chance
        if self.unchanged is not None:
            ratio[self.unchanged[episodes.state]] = 1
        if episodes.longest == 1:
            return np.minimum(ratio, HEAVIEST)
        possible = episodes.running_sum(ratio == 0) == 0
        logarithms = episodes.running_sum(np.log(ratio, out=ratio, where=ratio > 0))
        return np.exp(np.minimum(logarithms, np.log(HEAVIEST), out=logarithms), out=logarithms) * possible

    @cached_property
    def final(self) -> Floats:
        return self.so_far[self.episodes.lasts]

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
    def outside(self) -> Floats:
        """For each stretch of time and state, the policy's probability of actions whose chance the log cannot give."""
        behavior = self.behavior
        layout = self.episodes.layout
        tables = behavior.per_pair[None] if behavior.by_stretch is None else behavior.by_stretch
        outside = np.tile(self.policy.outside, (len(tables), 1))
        if not tables.all():
            outside += layout.reduce(np.add, np.where(tables > 0, 0, self.policy.probability))
        return outside if self.unchanged is None else outside * ~self.unchanged

    @property
    def unsupported(self) -> float:
        return float(self._at_steps(self.outside).mean())

    def _at_steps(self, table: Floats) -> Floats:
        episodes = self.episodes
        return table[0 if episodes.stretch is None else episodes.stretch, episodes.state]

    @cached_property
    def strayed(self) -> Strayed:
        episodes = self.episodes
        if not self.outside.any():
            return Strayed(np.zeros(len(episodes)), 0.0, 0.0)
        arriving = episodes.before(self.so_far, 1)
        if self.behavior.counted:
            return Strayed(episodes.total(arriving * self._at_steps(self.outside)), 0.0, 0.0)
        (outside,) = self.outside
        leaving = outside * np.bincount(episodes.state, arriving, len(outside)) / len(episodes)
        if not self.behavior.tabular:
            return Strayed(np.zeros(len(episodes)), float(leaving.sum()), float(leaving.sum()))
        unlogged = 1 - episodes.layout.reduce(np.add, self.behavior.per_pair)
        never = unlogged < TOLERANCE
        surely = episodes.total(arriving * (outside * never)[episodes.state])
        # A logger that shuns actions in one state may do so in any. Otherwise, doubt a steeper ratio than any seen.
        doubted = ~never & (surely.any() | (outside > unlogged * self._steepest.max() + TOLERANCE))
        return Strayed(surely, float(leaving[~never].sum()), float(leaving[doubted].sum()))

    @cached_property
    def _steepest(self) -> Floats:
        """Each state's largest π/μ among its logged actions."""
        chance = self.behavior.per_pair
        ratio = np.divide(self.policy.probability, chance, out=np.zeros(len(chance)), where=chance > 0)
        steepest = self.episodes.layout.reduce(np.maximum, ratio)
        return steepest if self.unchanged is None else np.where(self.unchanged, 1, steepest)

    def heaviest(self) -> float:
        """The largest weight to allow for in an episode that the log lacks.

        The true bound grows exponentially with the length, and would waste a log with good overlap. So take the most
        that one other action at any logged step would have given, and raise it as the effective sample shrinks.
        """
        episodes = self.episodes
        steepest = self._steepest
        reach = float(max(self.so_far.max(), (episodes.before(self.so_far, 1) * steepest[episodes.state]).max()))
        reach = min(reach, HEAVIEST)
        if episodes.longest == 1 and self.behavior.tabular:
            return reach  # which is then the true bound
        return max(reach, 1) * len(episodes) / max(self.ess, 1)
