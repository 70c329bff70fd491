"""Which tree is the best, and whether a smaller one is as good."""

import math

from ...core.errors import InfiniteValueError
from ...core.policies import Policy
from ...evaluation.constraints import Constraints
from ...evaluation.exact import exact_solution
from ...evaluation.rollouts import Rollouts
from ...evaluation.selection import Selection
from ...sources.task import Task

COMPILED_STEPS = 2**21  # that each candidate plays, of a plain simulator
PYTHON_STEPS = 2**14
ROUNDING = 1e-6  # of an exact value


class ExactJudge:
    """Where the table is known. A value is that within the task's time limit, as in `evaluate`."""

    steps = 0

    def __init__(self, task: Task, gamma: float | str) -> None:
        self.task = task
        self.gamma = gamma
        self.best = -math.inf

    def is_best_so_far(self, policy: Policy) -> bool:
        value = self._value(policy)
        self.best = max(self.best, value)
        return value == self.best

    def is_as_good(self, policy: Policy) -> bool:
        return self._value(policy) > self.best - ROUNDING * (abs(self.best) or 1)

    def _value(self, policy: Policy) -> float:
        limit = None if self.gamma == "average" else self.task.clock.max_steps
        try:
            return exact_solution(self.task, self.gamma, policy, limit).start_value
        except InfiniteValueError:  # it never ends an episode
            return -math.inf


class RolloutJudge:
    """On common random numbers. The full policy's constraints come first, since breaking them raises the reward."""

    def __init__(self, task: Task, gamma: float | str, seed: int, constraints: Constraints) -> None:
        self.selection = Selection[Policy](task, gamma, seed, 0)
        self.constraints = constraints
        self.steps = 0
        self._steps_each = PYTHON_STEPS if task.in_python else task.steps_in_time_of(COMPILED_STEPS)
        self._best: Rollouts | None = None

    def is_best_so_far(self, policy: Policy) -> bool:
        played = self._play(policy)
        if self._matches_best(played, doubt=0):
            self._best = played
        return self._best is played

    def is_as_good(self, policy: Policy) -> bool:
        """By the rule of one standard error (Breiman and others, 1984)."""
        return self._matches_best(self._play(policy), doubt=1)

    def _play(self, policy: Policy) -> Rollouts:
        played = self.selection.play(policy, self._steps_each)
        self.constraints.check_known(played.metrics)
        self.steps += int(played.lengths.sum())
        return played

    def _matches_best(self, played: Rollouts, doubt: float) -> bool:
        """Unless it trails by `doubt` standard errors."""
        if self._best is None or not len(self._best.returns):
            return not doubt
        own, best = (self.constraints.violation(one, confidence=0.5) for one in (played, self._best))
        if own != best:
            return own < best
        lead = played.minus(self._best)
        return len(lead.returns) > 0 and lead.mean() + doubt * lead.standard_error() >= 0
