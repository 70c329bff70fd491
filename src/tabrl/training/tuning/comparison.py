"""Plays candidates on common random numbers, on all the workers, and ranks them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ...core.parameters import Codes
from ...engine.workers import Workers
from ...evaluation.constraints import Constraints
from ...evaluation.rollouts import Rollouts
from ...evaluation.selection import Selection
from ...jit.simulators.key_functions import Address
from ...results.rule import Rule
from ...results.rule_policy import RulePolicy, compilation_of
from ...results.value_functions import NoValues
from ...sources.task import Task

BENEFIT_OF_DOUBT = 0.01  # as a confidence


@dataclass(frozen=True)
class Problem:
    """What a worker needs."""

    task: Task
    rule: Rule
    gamma: float | str
    seed: int

    def __reduce__(self) -> tuple[object, ...]:
        """Without its machine code."""
        return type(self), (self.task, self.rule, self.gamma, self.seed)

    @cached_property
    def _compilation(self) -> tuple[Address, str]:
        return compilation_of(self.rule, self.task)

    @property
    def compiled(self) -> Address:
        return self._compilation[0]

    @property
    def why_not_compiled(self) -> str:
        return self._compilation[1]

    def policy(self, candidate: Codes) -> RulePolicy:
        return RulePolicy(NoValues.of(self.task.actions), self.rule, candidate)


class Trial(NamedTuple):
    candidate: Codes
    steps: int
    stream: int  # of random numbers


def play(problem: Problem, trial: Trial) -> tuple[Codes, Rollouts]:
    """An unstable candidate gets no further steps in which to settle."""
    policy = problem.policy(trial.candidate)
    policy.compiled = problem.compiled
    selection = Selection[RulePolicy](problem.task, problem.gamma, problem.seed, trial.stream, settling_work=0)
    return trial.candidate, selection.play(policy, trial.steps)


class Comparison:
    """Of candidates that have played on the same random numbers.

    Attributes:
        ranked: by how far they are from surely meeting the constraints, then by value, and then as they were entered.
    """

    def __init__(self, played: dict[Codes, Rollouts], constraints: Constraints) -> None:
        self.played = played
        self.constraints = constraints
        # Candidates may finish different numbers of episodes, and only those that both played make a fair pair.
        reference = max(played.values(), key=lambda one: len(one.returns))
        self.scores = {
            candidate: reference.mean() + one.minus(reference).mean() if len(one.returns) else -math.inf
            for candidate, one in played.items()
        }
        self.ranked = sorted(played, key=lambda one: (constraints.violation(played[one]), -self.scores[one]))

    @property
    def best(self) -> Codes:
        return self.ranked[0]

    def is_feasible(self, candidate: Codes) -> bool:
        return not self.constraints.violation(self.played[candidate])

    def may_be_feasible(self) -> list[Codes]:
        """Those that do not clearly break a constraint, by value."""
        return sorted(
            (one for one in self.ranked if not self.constraints.violation(self.played[one], BENEFIT_OF_DOUBT)),
            key=lambda one: -self.scores[one],
        )

    def has_costly_margin(self, tolerance: float) -> bool:
        """Whether a better candidate is kept out only by the margin for noise on a constraint."""
        rivals = self.may_be_feasible()
        return bool(rivals) and self.scores[rivals[0]] - self.scores[self.best] > tolerance

    def lead_over(self, candidate: Codes) -> Rollouts:
        """The paired differences between the best and another."""
        return self.played[self.best].minus(self.played[candidate])


class Comparer:
    """Each comparison has random numbers of its own, so that no candidate stays ahead by luck."""

    def __init__(self, problem: Problem, constraints: Constraints, workers: int | None) -> None:
        self.constraints = constraints
        self.workers = Workers(problem, workers, problem.task.in_python)
        self.n_streams = 1  # the first measures the winner
        self.steps = 0  # that all candidates have been given
        self.tried: set[Codes] = set()
        self.latest: Comparison | None = None

    def compare(self, candidates: Iterable[Codes], steps: int) -> Comparison:
        distinct = list(dict.fromkeys(candidates))
        trials = [Trial(candidate, steps, self.n_streams) for candidate in distinct]
        played = dict(self.workers.map_all(play, trials))
        self.n_streams += 1
        self.steps += steps * len(distinct)
        self.tried.update(distinct)
        self.latest = Comparison({candidate: played[candidate] for candidate in distinct}, self.constraints)
        return self.latest
