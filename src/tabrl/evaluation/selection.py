"""Selection by rollouts: candidates play on common random numbers, and fresh episodes measure the winner."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from ..sources.task import Task
from .rollouts import Rollouts, rollout

TRAILING_Z = 1.5  # standard errors


def trails(own: Rollouts, other: Rollouts, z: float = TRAILING_Z) -> bool:
    """Whether one policy earned clearly less than another, on common random numbers, or alone finished no episode."""
    if not (len(own.returns) and len(other.returns)):
        return len(own.returns) < len(other.returns)
    lead = own.minus(other)
    return lead.mean() + z * lead.standard_error() < 0


class Selection[Candidate]:
    """A candidate is any policy. Of two that earn the same, the later one wins."""

    best: Candidate
    best_rollouts: Rollouts

    def __init__(self, task: Task, gamma: float | str, seed: int, run: int, settling_work: float | None = None) -> None:
        """`settling_work` is as for `rollout`, in `play`."""
        self.settling_work = settling_work
        self.task = task
        self.gamma = gamma
        self.played: list[Rollouts] = []  # of each candidate, in order
        self._common_seed, self._fresh_seed = np.random.SeedSequence([seed, run]).generate_state(2).tolist()

    def add(self, candidate: Candidate, steps: int) -> None:
        played = self.play(candidate, steps)
        if not self.played or self._is_at_least_as_good(played):
            self.best = candidate
            self.best_rollouts = played
        self.played.append(played)

    def better_of(self, earlier: Candidate, later: Candidate, steps: int, pool: Executor) -> Candidate:
        """They play side by side, and the later one wins unless it clearly trails."""
        before, now = pool.map(self.play, [earlier, later], [steps, steps])
        return earlier if trails(now, before) else later

    def first_unless_beaten(self, policies: Sequence[object], steps: int) -> int:
        """The position of the best. Each must clearly beat the best of those before it."""
        played = [self.play(policy, steps) for policy in policies] if len(policies) > 1 else []
        best = 0
        for position in range(1, len(played)):
            if trails(played[best], played[position]):
                best = position
        return best

    def _is_at_least_as_good(self, played: Rollouts) -> bool:
        if not len(played.returns):  # it finished no episode, so nothing speaks for it
            return not len(self.best_rollouts.returns)
        return played.minus(self.best_rollouts).mean() >= 0

    def play(self, policy: object, steps: int) -> Rollouts:
        """On the common random numbers, without entering the policy as a candidate."""
        played = rollout(self.task, policy, self.gamma, self._common_seed, steps, True, self.settling_work)
        return played._replace(lengths=played.lengths.copy())  # a view would keep a page for a million episodes

    def replay_best(self, steps: int) -> None:
        """For longer, so that `lead_over` another policy that has played as long is more precise."""
        self.best_rollouts = self.play(self.best, steps)

    def lead_over(self, other: Rollouts) -> Rollouts:
        """The best candidate's paired differences from another policy's episodes."""
        return self.best_rollouts.minus(other)

    def measure(self, policy: object, steps: int) -> Rollouts:
        """On fresh episodes, since those that chose a policy would flatter it."""
        return rollout(self.task, policy, self.gamma, self._fresh_seed, steps)

    def judge(self, policy: object, steps: int) -> Rollouts:
        """On fresh episodes too, which are the same for each policy that is judged."""
        return rollout(self.task, policy, self.gamma, self._fresh_seed, steps, common_random_numbers=True)
