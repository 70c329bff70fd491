"""Holdout evaluation of a log that has covariates, and the choice between that and the plain kind."""

import copy
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...core.errors import TabrlError
from ...core.layout import Labels, Layout
from ...core.pair_policies import PairPolicy
from ...logs.log import Log
from ..alignment import AlignedPolicy, align_policy
from ..data.assignment import prepare_log, with_all_actions
from ..estimation.adjusted import AdjustedEvaluator
from ..estimation.evaluator import PolicyEvaluator
from ..models.adjustment import Adjustment
from ..row_alignment import align_with_rows, policy_by_row, spread_over_rows, takes_raw_states
from .holdout import HoldoutEvaluator


def evaluator_for(
    log: Log, gamma: float, behavior: object, actions: Iterable[Hashable] | None, seed: int, all_actions: bool = False
) -> HoldoutEvaluator:
    if not log.covariates:
        return HoldoutEvaluator(*prepare_log(log, gamma, behavior, actions, all_actions), seed)
    if takes_raw_states(behavior):
        log = _with_probabilities_of(log, behavior)
        behavior = None
    episodes, logging_policy = prepare_log(log, gamma, behavior, actions, all_actions)
    adjustment = Adjustment.of(log, episodes, logging_policy)
    if episodes.one_step or adjustment.is_confounded_within(episodes.state):
        episodes = replace(episodes, propensity=adjustment.behavior.per_step, needs_reweighting=True)
    return AdjustedHoldout(episodes, logging_policy, seed, adjustment=adjustment, lists_states=log.lists_states)


@dataclass(frozen=True, kw_only=True)
class AdjustedHoldout(HoldoutEvaluator):
    """`episodes` go by the states that a table sees, and `adjustment` has the same steps by row."""

    adjustment: Adjustment
    lists_states: bool

    def align(self, policy: object, actions: Iterable[Hashable] | None = None) -> AlignedPolicy:
        """Align a policy with the log's states, or with its rows if the states would hide what it sees."""
        is_stateless = policy is None or isinstance(policy, str)
        if takes_raw_states(policy) or not (self.lists_states or is_stateless):
            return align_with_rows(self.adjustment, policy)
        aligned = super().align(policy, actions)
        if not (self.episodes.one_step and aligned.policy.unsupported_example):
            return aligned
        # The nuisance models may know an action in a state whose own rows lack it.
        widened, behavior = with_all_actions(self.episodes, self.behavior)
        return self.by_row(align_policy(widened.layout, behavior, policy, actions))

    def by_row(self, aligned: AlignedPolicy) -> AlignedPolicy:
        if aligned.policy.layout is self.adjustment.episodes.layout:
            return aligned
        return spread_over_rows(aligned, self.adjustment, self.episodes.state)

    def by_state(self, aligned: AlignedPolicy) -> AlignedPolicy | None:
        layout = self.episodes.layout
        if aligned.policy.layout is layout:
            return aligned
        by_row = self.adjustment.by_row(aligned.policy.probability)
        table = np.zeros((len(layout.states), len(layout.actions)))
        table[self.episodes.state] = by_row
        if not np.array_equal(table[self.episodes.state], by_row):
            return None
        probability = table[layout.state, layout.action]
        unsupported = np.where(layout.counts > 0, 1 - layout.reduce(np.add, probability), 0).round(9)
        policy = PairPolicy(layout, probability, unsupported, aligned.policy.unsupported_example)
        return replace(aligned, policy=policy, unchanged=None)

    def _compare(self, sides: list[AlignedPolicy]) -> PolicyEvaluator:
        # Over several steps a table has a model of its own, which is sound if the actions depend only on its states.
        tables = [] if self.episodes.needs_reweighting else list(filter(None, map(self.by_state, sides)))
        if len(tables) == len(sides):
            return super()._compare(tables)
        adjustment = self.adjustment
        kind = partial(AdjustedEvaluator, adjustment=adjustment)
        return self._on_held_out(kind, adjustment.episodes, adjustment.behavior, list(map(self.by_row, sides)))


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
