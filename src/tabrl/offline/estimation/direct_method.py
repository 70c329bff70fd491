"""A policy's value in the empirical model. It needs no overlap between whole episodes, but needs Markov states."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ...core.policies import Policy
from ...logs.categorical import crossed
from ..data.episodes import Episodes
from ..models.empirical import Model
from ..stats.association import p_value
from .intervals import Bounds, Range, budget, design_effect, effective_units

SURPRISING = 4.0  # standard deviations
FEWEST_STATES = 5  # in which an action must be seen to do the same, before it is taken to do so everywhere


class ModelValue:
    def __init__(self, episodes: Episodes, policy: Policy) -> None:
        self.episodes = episodes
        self.policy = policy
        self.model = Model(episodes, borrowed=_resets(episodes, policy))
        self.followed = self.model.followed(policy.probability)
        openings = episodes.state[episodes.starts]
        self.forecast = self.model.forecast(self.followed, openings, np.zeros(len(episodes), np.int32))
        self.value = float(self.forecast.values.mean())

    def looks_markov(self) -> bool:
        """Whether what follows a pair seems to depend on neither the time nor the step before. This is no proof."""
        episodes = self.episodes
        if episodes.longest == 1:
            return True
        histories = [episodes.time, episodes.before(episodes.pair, episodes.layout.n_pairs)]
        if episodes.stretch is not None:
            histories.append(episodes.stretch)
        return not any(_depends_on(history, self._errors[0], self.model) for history in histories)

    def bounds(self, tail: float, allowed: Range, baseline: ModelValue | None = None) -> Bounds:
        """By the delta method, each end missed with probability `tail`. The gain is over `baseline`, or the log."""
        episodes = self.episodes
        least, most = allowed
        errors, spread = self._errors

        def variance(per_step: Floats, influence: Floats, at_start: Floats) -> float:
            # Count each pair as if it had also shown both extremes, which a few steps may miss.
            steps = influence @ influence + per_step @ per_step * spread**2 / 2
            together = design_effect(episodes, episodes.total(influence) + at_start / len(episodes))
            return float(steps + at_start.var() / len(episodes)) * together

        def margin(variance: float) -> float:
            return math.sqrt(2 * budget(tail, effective_units(episodes)) * variance) + self._doubt(allowed)

        influence = self._per_step[episodes.pair] * errors
        own = variance(self._per_step, influence, self.forecast.values)
        half = margin(own)
        value = max(self.value - half, least), min(self.value + half, most)
        if baseline is None:
            # The two errors come from the same rewards and partly cancel, so to add their variances is cautious.
            returns = episodes.returns
            other = float(returns.mean())
            reach = margin(own + returns.var() * design_effect(episodes, returns) / len(returns))
        else:
            influence -= baseline._per_step[episodes.pair] * baseline._errors[0]
            paired = variance(
                self._per_step - baseline._per_step, influence, self.forecast.values - baseline.forecast.values
            )
            other = baseline.value
            reach = margin(paired) + baseline._doubt(allowed)
        gain = self.value - other
        return Bounds(value, (max(gain - reach, least - most), min(gain + reach, most - least)), allowed)

    @cached_property
    def _occupancy(self) -> Floats:
        """How often an episode visits each state. Cuts act as a further discount, which keeps its discounted length."""
        episodes = self.episodes
        cuts = episodes.discounts[episodes.lengths[episodes.cut] - 1].sum() / episodes.discounts[episodes.time].sum()
        start = np.bincount(episodes.state[episodes.starts], minlength=len(self.model.known)) / len(episodes)
        return self.model.chain(self.followed).visits(start, episodes.gamma * (1 - cuts))

    @cached_property
    def _per_step(self) -> Floats:
        """How much one step of each pair counts towards the value."""
        visits = self.model.visits
        return self._occupancy[self.model.layout.state] * self.followed * (visits > 0) / np.maximum(visits, 1)

    def _doubt(self, allowed: Range) -> float:
        """An episode that leaves the model may return anything, and a borrowed pair do whatever its action has done."""
        episodes = self.episodes
        model = self.model
        layout = self.episodes.layout
        covered = layout.reduce(np.add, np.where(model.modelled, self.policy.probability, 0))
        leaving = self._occupancy @ np.maximum(1 - covered, 0) + self._per_step[episodes.pair[model.lost]].sum()
        doubt = min(float(leaving), 1.0) * (allowed[1] - allowed[0])
        if model.borrowed is not None:
            targets = self._errors[0] + model.q(self.forecast.at_start)[episodes.pair]
            used = np.bincount(layout.action, self._occupancy[layout.state] * self.followed * model.borrowed)
            taken = layout.action[episodes.pair]
            doubt += sum(float(used[action] * np.ptp(targets[taken == action])) for action in np.flatnonzero(used))
        return doubt

    @cached_property
    def _errors(self) -> tuple[Floats, float]:
        """How far each step's reward and next value are from its pair's mean, and how widely that may range."""
        episodes = self.episodes
        model = self.model
        v = self.forecast.at_start
        beyond = np.where(model.lost, model.unknown, episodes.alive * v[episodes.next_row])
        errors = episodes.reward + episodes.gamma * beyond
        size = np.abs(errors).max()
        errors -= model.q(v)[episodes.pair]
        errors[np.abs(errors) < 1e-9 * size] = 0
        return errors, float(max(np.ptp(errors), np.ptp(episodes.reward)))


def _resets(episodes: Episodes, policy: Policy) -> NDArray[np.bool_] | None:
    """The pairs with no steps whose action leads to the same few states wherever it is taken, as a replacement does."""
    layout = episodes.layout
    wanted = (episodes.visits == 0) & (policy.probability > 0)
    if episodes.longest == 1 or not wanted.any():
        return None
    taken = layout.action[episodes.pair]
    arrived = np.where(episodes.alive, episodes.next_row + 1, 0)
    width = len(layout.actions)
    steps = np.bincount(taken, minlength=width)
    states = np.bincount(layout.action, episodes.visits > 0)
    outcomes = np.bincount(crossed(taken, arrived)[0], minlength=width)
    alike = (np.bincount(layout.action, wanted) > 0) & (states >= FEWEST_STATES) & (2 * outcomes <= states)
    alike &= 4 * outcomes <= steps
    for action in np.flatnonzero(alike):
        alike[action] = p_value(arrived[taken == action], episodes.state[taken == action]) > 0.001
    borrowed = wanted & alike[layout.action] & (layout.reduce(np.add, episodes.visits) > 0)[layout.state]
    return borrowed if borrowed.any() else None


def _depends_on(history: NDArray[Any], error: Floats, model: Model) -> bool:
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
    pair_of, _, group = crossed(pair, history[noisy])
    count = np.bincount(group)
    freedom = len(count) - np.count_nonzero(variance)
    statistic = float(np.sum(np.bincount(group, standard) ** 2 / count))
    spread = math.sqrt(2 * freedom + np.sum(np.maximum(kurtosis[pair_of] - 3, 0) / count))
    return bool(freedom > 0 and statistic > freedom + SURPRISING * (spread + 2))
