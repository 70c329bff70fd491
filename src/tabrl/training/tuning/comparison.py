"""Plays candidates on common random numbers, on all the workers, and ranks them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ...core.layout import Labels, Layout
from ...core.parameters import Codes
from ...engine.workers import Workers
from ...evaluation.rollouts import Rollouts
from ...evaluation.selection import Selection
from ...jit.simulators.policy_function import Address
from ...results.rule import Rule
from ...results.rule_policy import RulePolicy, compiled_rule
from ...results.value_functions import NoValues
from ...sources.task import Task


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
    def compiled(self) -> Address:
        return compiled_rule(self.rule, self.task)

    def policy(self, candidate: Codes) -> RulePolicy:
        return RulePolicy(NoValues(layout=Layout.full(Labels([]), self.task.states.actions)), self.rule, candidate)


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
        ranked: the best is first. Of equals, that which was entered first.
    """

    def __init__(self, played: dict[Codes, Rollouts]) -> None:
        self.played = played
        # Candidates may finish different numbers of episodes, and only those that both played make a fair pair.
        reference = max(played.values(), key=lambda one: len(one.returns))
        self.scores = {
            candidate: reference.mean() + one.minus(reference).mean() if len(one.returns) else -math.inf
            for candidate, one in played.items()
        }
        self.ranked = sorted(played, key=lambda candidate: -self.scores[candidate])

    @property
    def best(self) -> Codes:
        return self.ranked[0]

    @property
    def median(self) -> Codes:
        return self.ranked[len(self.ranked) // 2]

    def lead_over(self, candidate: Codes) -> Rollouts:
        """The paired differences between the best and another."""
        return self.played[self.best].minus(self.played[candidate])


class Comparer:
    """Each comparison has random numbers of its own, so that no candidate stays ahead by luck."""

    def __init__(self, problem: Problem, workers: int | None) -> None:
        self.workers = Workers(problem, workers, problem.task.in_python)
        self.n_streams = 1  # the first measures the winner
        self.steps = 0  # that all candidates have been given
        self.tried: set[Codes] = set()
        self.latest: Comparison | None = None

    def compare(self, candidates: Iterable[Codes], steps: int) -> Comparison:
        distinct = list(dict.fromkeys(candidates))
        played = dict(self.workers.map(play, [Trial(candidate, steps, self.n_streams) for candidate in distinct]))
        self.n_streams += 1
        self.steps += steps * len(distinct)
        self.tried.update(distinct)
        self.latest = Comparison({candidate: played[candidate] for candidate in distinct})
        return self.latest
