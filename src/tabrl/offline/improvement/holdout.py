"""Holdout evaluation: a policy is evaluated only on the episodes that it was not fitted on."""

import copy
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ...core.errors import TabrlError
from ...core.layout import Labels, Layout
from ...core.pair_policies import PairPolicy
from ...logs.log import Behavior, Log
from ...results.estimate import Estimate
from ..alignment import AlignedPolicy, align_policy, align_with_rows, policy_by_row, takes_raw_states
from ..data.assignment import prepare_log
from ..data.episodes import LoggedEpisodes
from ..estimation.adjusted import AdjustedEvaluator
from ..estimation.evaluator import PolicyEvaluator, return_ranges
from ..estimation.intervals import Range
from ..models.adjustment import Adjustment

POOR_OVERLAP = 0.25  # the ESS, as a share of the episodes, below which the direct method is also tried
MODEL_ALPHA_DIVISOR = 10  # the direct method assumes more, so its significance level is divided by this


@dataclass(frozen=True)
class HoldoutEvaluator:
    """Evaluates policies on a log. One that was fitted on a random half is evaluated on the other half."""

    episodes: LoggedEpisodes
    behavior: Behavior
    seed: int
    confidence: float = 0.95
    return_range: Range | None = None
    adjustment: Adjustment | None = None  # if the log has covariates
    lists_states: bool = True

    @classmethod
    def of(
        cls,
        log: Log,
        gamma: float,
        behavior: object,
        actions: Iterable[Hashable] | None,
        seed: int,
        all_actions: bool = False,
    ) -> HoldoutEvaluator:
        if not log.covariates:
            return cls(*prepare_log(log, gamma, behavior, actions, all_actions), seed)
        if takes_raw_states(behavior):
            log = _with_probabilities_of(log, behavior)
            behavior = None
        episodes, logging_policy = prepare_log(log, gamma, behavior, actions, all_actions)
        adjustment = Adjustment.of(log, episodes, logging_policy)
        if episodes.one_step or adjustment.is_confounded_within(episodes.state):
            episodes = replace(episodes, propensity=adjustment.behavior.per_step, needs_reweighting=True)
        return cls(episodes, logging_policy, seed, adjustment=adjustment, lists_states=log.lists_states)

    def align(self, policy: object, actions: Iterable[Hashable] | None = None) -> AlignedPolicy:
        """Align a policy with the log's states, or with its rows if the states would hide what it sees."""
        is_stateless = policy is None or isinstance(policy, str)
        if self.adjustment is not None and (takes_raw_states(policy) or not (self.lists_states or is_stateless)):
            return align_with_rows(self.adjustment, policy)
        aligned = align_policy(self.episodes.layout, self.behavior, policy, actions)
        if self.adjustment is None or not (self.episodes.one_step and aligned.policy.unsupported_example):
            return aligned
        # The nuisance models may know an action in a state whose own rows lack it.
        widened, pair = self.episodes.with_all_actions()
        table = np.zeros(widened.layout.n_pairs)
        table[pair] = self.behavior.per_pair
        return self.by_row(align_policy(widened.layout, replace(self.behavior, per_pair=table), policy, actions))

    def by_row(self, aligned: AlignedPolicy) -> AlignedPolicy:
        assert self.adjustment is not None
        if aligned.policy.layout is self.adjustment.episodes.layout:
            return aligned
        return aligned.by_row(self.adjustment, self.episodes.state)

    def by_state(self, aligned: AlignedPolicy) -> AlignedPolicy | None:
        """Return the policy as a table of the log's states, or None if it tells apart the rows of some state."""
        layout = self.episodes.layout
        if self.adjustment is None or aligned.policy.layout is layout:
            return aligned
        by_row = self.adjustment.by_row(aligned.policy.probability)
        table = np.zeros((len(layout.states), len(layout.actions)))
        table[self.episodes.state] = by_row
        if not np.array_equal(table[self.episodes.state], by_row):
            return None
        probability = table[layout.state, layout.action]
        unsupported = np.where(layout.counts > 0, 1 - layout.reduce(np.add, probability), 0).round(9)
        example = aligned.policy.unsupported_example
        return replace(aligned, policy=PairPolicy(layout, probability, unsupported, example))

    @cached_property
    def _ranges(self) -> tuple[Range, Range]:
        return return_ranges(self.episodes, self.return_range)

    def for_policy(self, aligned: AlignedPolicy, baseline: AlignedPolicy | None = None) -> PolicyEvaluator:
        sides = [aligned] if baseline is None else [aligned, baseline]
        if self.behavior.adaptive and baseline is None and (aligned.unchanged is None or not aligned.unchanged.all()):
            # The logged mean is weighted unlike the policy's value, so compare with the actions' overall frequencies.
            sides.append(replace(self.align(None), unchanged=None))
        adjustment = self.adjustment
        # Over several steps a table has a model of its own, which is sound if the actions depend only on its states.
        tables = [] if self.episodes.needs_reweighting else list(filter(None, map(self.by_state, sides)))
        if adjustment is None or len(tables) == len(sides):
            return self._evaluator(PolicyEvaluator, self.episodes, self.behavior, tables or sides)
        kind = partial(AdjustedEvaluator, adjustment=adjustment)
        return self._evaluator(kind, adjustment.episodes, adjustment.behavior, list(map(self.by_row, sides)))

    def _evaluator(
        self,
        kind: Callable[..., PolicyEvaluator],
        episodes: LoggedEpisodes,
        behavior: Behavior,
        sides: list[AlignedPolicy],
    ) -> PolicyEvaluator:
        if seeds := {side.split_seed for side in sides if side.split_seed is not None}:
            episodes = episodes.subset(~np.logical_or.reduce([episodes.random_half(seed) for seed in seeds]))
        if not len(episodes):
            raise TabrlError("Between them, the two policies were fitted on every episode. Compare them on a new log.")
        settings = *self._ranges, self.confidence, self.seed
        other = kind(sides[1].weights(episodes, behavior), *settings) if sides[1:] else None
        return kind(sides[0].weights(episodes, behavior), *settings, other, sides[0].n_candidates)


def _with_probabilities_of(log: Log, behavior: object) -> Log:
    """Return the log with a probability column from a `behavior` that reads the raw covariates."""
    rows = Layout.full(Labels(range(log.n_steps)), log.layout.actions)
    given = policy_by_row(log.covariates, rows, behavior, "behavior").probability
    stated = copy.copy(log)
    stated.probability = given[rows.indptr[:-1] + log.layout.action[log.pair]]
    if not stated.probability.all():
        row = np.argmin(stated.probability)
        raise TabrlError(f"The behavior cannot have made this log: it never takes the action of row {row} (from 0).")
    return stated


def holdout_estimate(evaluation: PolicyEvaluator, method: str | None = None, markov: bool = False) -> Estimate:
    """Return the estimate for a policy that was fitted on the other half of the episodes.

    Over long episodes, a changed policy matches almost no logged episode, so importance sampling has no power. The
    default then uses the direct method, if that shows a clear gain and agrees with the importance-sampling interval.
    """
    weights = evaluation.weights
    poor_overlap = weights.episodes.max_length > 1 and weights.ess < POOR_OVERLAP * len(weights.episodes)
    if (
        method is None
        and poor_overlap
        and not evaluation.shows_gain()
        and evaluation.model_shows_gain(MODEL_ALPHA_DIVISOR)
    ):
        markov = True
    return evaluation.estimate(method, markov)


def shows_gain(estimate: Estimate) -> bool:
    return estimate.gain is not None and estimate.gain.low > 0
