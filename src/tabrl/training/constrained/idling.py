"""Stops the tabular default where the best policy is to do nothing, as it often is under multipliers that are far off.

Its tolerance is a share of the policy's rewards. If those are all 0, it would go on to its limit of about a minute.
"""

from ...evaluation.constraints import Constraints
from ...evaluation.rollouts import rollout
from ...results.result import Result
from ...results.stored_policies import ListedPolicy
from ...sources.task import FEW_STATES, Task

FEWEST_STEPS = 2**22  # of learning
ROLLOUT_STEPS = 2**14


class IdlingCheck:
    """A callback on a penalised task. It also stops if the task `is_too_large` for callbacks to be cheap."""

    def __init__(self, task: Task, constraints: Constraints) -> None:
        self.task = task
        self.constraints = constraints
        self.is_too_large = False
        self._n_states = 0

    def __call__(self, so_far: Result) -> bool:
        self.is_too_large = not isinstance(so_far.stored_policy, ListedPolicy) or len(so_far.layout.states) > FEW_STATES
        if self.is_too_large:
            return True
        is_closed = len(so_far.layout.states) == self._n_states
        self._n_states = len(so_far.layout.states)
        q = so_far.value_function.table().q
        if not is_closed or so_far.steps < FEWEST_STEPS or q is None or not q.any():  # it may not have found a reward
            return False
        task = self.task.renamed(self.task.name, so_far.origin.max_steps)
        played = rollout(task, so_far, so_far.gamma, so_far.seed, ROLLOUT_STEPS)
        # With no penalty, a policy that meets the bounds is the answer, and so it gets all the usual work.
        is_answer = not (any(task.dynamics.simulator.multipliers.values()) or self.constraints.violation(played))
        return bool(len(played.returns)) and not (played.returns.any() or is_answer)
