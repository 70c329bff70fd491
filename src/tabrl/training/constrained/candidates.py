"""The policies that a constrained search has found, with their rollouts on the task's true reward."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.codes import Floats
from ...engine.job import LONGEST_EPISODE
from ...evaluation.constraints import CONFIDENCE, Bound, Constraints
from ...evaluation.rollouts import FEWEST_EPISODES, Rollouts, measuring_steps
from ...evaluation.selection import Selection
from ...results.networks import NetworkPolicy
from ...results.result import Result
from ...results.stored_policies import ListedPolicy, StoredPolicy

NETWORK_SHARE = 0.01  # of the steps of learning so far, for a network's rollouts
FEWEST_STEPS = 10_000  # of a candidate's rollouts
CONFIRMING = 4  # times those steps
MOST_CONFIRMATIONS = 3  # of the candidates that are near a bound, and again of those that are clear of all
NEAR = 0.005  # of the best mixture's value: a shortfall that is not worth more work
NEGLIGIBLE_DISCOUNT = 1e-4


@dataclass(eq=False)
class Candidate:
    policy: StoredPolicy
    played: Rollouts
    learned: Result  # whose values it has
    prices: Floats  # the multiplier of each bound, under which those were learned
    is_refuted: bool = False  # by fresh episodes, which are then its `played`


class Candidates(list[Candidate]):
    def __init__(self, constraints: Constraints, selection: Selection[Any]) -> None:
        self.constraints = constraints
        self.selection = selection
        self.learning_steps = 0  # so far, by which rollouts are sized

    def played(self) -> list[Rollouts]:
        return [candidate.played for candidate in self]

    def add(self, policy: StoredPolicy, learned: Result, prices: Floats) -> Rollouts:
        """It plays on common random numbers, unless the same table already has."""
        for known in self:
            if _are_same_table(policy, known.policy):
                return known.played
        self.append(Candidate(policy, self._rollouts(self.selection.play, policy, 1), learned, prices))
        return self[-1].played

    def meeting(self, confidence: float = CONFIDENCE) -> list[Candidate]:
        """Those that meet the bounds, from the best down. One whose reward was still falling comes last."""
        meeting = [one for one in self if not (one.is_refuted or self.constraints.violation(one.played, confidence))]
        return sorted(meeting, key=lambda one: (one.played.trend == -1, -one.played.mean()))

    def bounds_met(self, candidate: Candidate) -> set[Bound]:
        return {bound for bound in self.constraints.bounds if bound.excess(candidate.played, CONFIDENCE) <= 0}

    def best_under(self, prices: Floats) -> Candidate:
        values = np.array([one.played.mean() for one in self]) - prices @ self.constraints.excesses(self.played())
        return self[int(values.argmax())]

    def best_mixture(self) -> tuple[float, list[Candidate]]:
        """Its value, and the candidates that it draws from."""
        mixture = self.constraints.best_mixture(self.played(), CONFIDENCE)
        return mixture.value, [one for one, weight in zip(self, mixture.weights, strict=True) if weight > 0]

    def is_near_mixture(self) -> bool:
        """Whether one that meets the bounds is worth nearly as much as the best mixture."""
        value, _ = self.best_mixture()
        return any(value - best.played.mean() <= NEAR * abs(value) for best in self.meeting()[:1])

    def leading_tables(self) -> list[Candidate]:
        """The tables among those of the best mixture and the best that meets the bounds."""
        leading = dict.fromkeys([*self.best_mixture()[1], *self.meeting()[:1]])
        return [one for one in leading if isinstance(one.policy, ListedPolicy)]

    def confirm(self) -> tuple[Candidate, Rollouts] | None:
        """The best that meets the bounds on fresh episodes too, with those episodes."""
        finalists = [*self.meeting(0.5)[:MOST_CONFIRMATIONS], *self.meeting()[:MOST_CONFIRMATIONS]]
        for candidate in dict.fromkeys(finalists):
            fresh = self._rollouts(self.selection.measure, candidate.policy, CONFIRMING)
            if not self.constraints.violation(fresh):
                return candidate, fresh
            candidate.played = fresh
            candidate.is_refuted = True
        return None

    def _rollouts(self, play: Callable[[object, int], Rollouts], policy: StoredPolicy, factor: int) -> Rollouts:
        task = self.selection.task
        share = NETWORK_SHARE if isinstance(policy, NetworkPolicy) and not task.in_python else 1
        steps = factor * max(FEWEST_STEPS, measuring_steps(task, int(share * self.learning_steps)) // 2)
        while self._is_too_short(played := play(policy.for_acting(), steps)):
            steps *= 4
        return played

    def _is_too_short(self, played: Rollouts) -> bool:
        """Few steps make `rollout` cut episodes early, which would hide a part of each metric."""
        gamma = self.selection.gamma
        if isinstance(gamma, str):
            return len(played.returns) < 2
        limit = played.step_limit
        if limit is not None and self.selection.task.clock.max_steps is None:
            if limit >= LONGEST_EPISODE:
                return False
            if gamma ** played.times[played.lengths == limit].min() > NEGLIGIBLE_DISCOUNT:
                return True
        return len(played.returns) < FEWEST_EPISODES


def _are_same_table(one: StoredPolicy, other: StoredPolicy) -> bool:
    if not (isinstance(one, ListedPolicy) and isinstance(other, ListedPolicy)):
        return False
    return one.layout == other.layout and np.array_equal(one.chosen, other.chosen)
