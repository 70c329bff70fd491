"""Directs one run's exploring starts: how many states they cover, and which pairs get more than their fair share."""

import numpy as np

from ..engine.memory import RunMemory
from ..planning.allocation import allocate, stratify
from ..planning.counts import Ints, TransitionCounts
from ..planning.empirical import EmpiricalModel
from ..planning.solution import ModelSolution, Usage
from ..rules.count_based import OPTIMISTIC
from ..rules.counting import Counting
from ..rules.exploring_starts import FIRST_SHARE, ExploringStarts
from ..rules.interfaces import UNLIMITED

FIRST_EXPANDED = 2**15  # states. More are explored only if some policy can reach them.
# The shares of the steps after a check. The rest go to the least-visited pairs.
NEYMAN_SHARE = 0.65
STRATIFIED_SHARE = 0.1
UNGUIDED_WORTH = 0.25  # of a step that no quota directed, as a share of one that a quota did
# What a check costs, in steps. Rounds that were much shorter would save nothing.
LEAST_CHECK_COST = 2**22
CHECK_COST_AN_OUTCOME = 7

# Before the first check, the search for rare outcomes takes these steps,
FIRST_STRATIFIED_STEPS = 3 * 2**20
# and each pair gets a share of these, within these bounds.
FAIR_STEPS = 3 * 2**22
MOST_FAIR_VISITS = 8192
MOST_FAIR_TABLE_VISITS = 2048  # an exact measurement will show what these miss


class StartSchedule:
    def __init__(self, memory: RunMemory, run: int) -> None:
        self.run = run
        self.most_fair_visits = MOST_FAIR_VISITS if memory.job.task.table is None else MOST_FAIR_TABLE_VISITS
        self.explorer = memory.of(ExploringStarts)
        self.counting = memory.of(Counting)
        self.stratified_steps = 0
        self.unguided_steps = 0
        self.tried_until = 0  # the step by which the latest new states had been tried

    @property
    def is_active(self) -> bool:
        return bool(self.explorer.uses_starts[self.run])

    def enable(self) -> None:
        """They begin once episodes are no longer logged, if the dynamics allow it."""
        self.explorer.max_expanded[self.run] = max(self.explorer.max_expanded[self.run], FIRST_EXPANDED)

    def widen(self) -> None:
        """Explore every state that is found."""
        self.explorer.max_expanded[self.run] = UNLIMITED

    def give_up(self) -> None:
        """For a task too large to cover. Episodes from its own start states then find what matters."""
        self.explorer.max_expanded[self.run] = 0

    def steps_for_fair_share(self) -> int:
        """Those after which every pair found so far has had enough visits to show a slow transition."""
        if not self.is_active:
            return 0
        n_pairs = int(np.count_nonzero(self.counting.visits[self.run]))
        fair_steps = int(np.clip(FAIR_STEPS, FIRST_SHARE * n_pairs, self.most_fair_visits * n_pairs))
        return fair_steps + self.stratified_steps

    def comparable_steps(self, steps: int) -> float:
        """How many steps with quotas would have taught as much. Those before the first quotas were spread thinly."""
        if not self.is_active:
            return steps
        self.unguided_steps = self.unguided_steps or steps
        check_cost = max(LEAST_CHECK_COST, CHECK_COST_AN_OUTCOME * int(self.counting.n_outcomes[self.run]))
        return max(min(steps, check_cost), steps - (1 - UNGUIDED_WORTH) * self.unguided_steps)

    def set_quotas(self, solution: ModelSolution, usage: Usage | None, steps: int) -> None:
        """Give most of the next steps to the pairs that matter to the gap."""
        if usage is None or not self.is_active:
            return
        model = solution.model
        neyman = allocate(solution, usage, int(NEYMAN_SHARE * steps))
        self._give(model.pairs, np.maximum(neyman, stratify(model, int(STRATIFIED_SHARE * steps))))
        if not solution.is_prediction:  # from which the next solution starts
            self.explorer.argmax[self.run, model.states, OPTIMISTIC] = model.pairs[solution.policy]

    def try_new_states(self, counts: TransitionCounts) -> int:
        """Gives the steps that they need. They would otherwise wait for the end of a pass, or of the next quotas.

        They may lead to ever more states, so it never asks twice running.
        """
        if counts.steps <= self.tried_until or not self.is_active:
            return 0
        is_due = counts.restorable if counts.left_out is None else counts.restorable & ~counts.left_out
        pairs = np.flatnonzero(is_due[counts.layout.state] & counts.legal & (counts.visits == 0))
        self._give(pairs, FIRST_SHARE)
        steps = 2 * FIRST_SHARE * len(pairs)  # some begin in real start states instead
        self.tried_until = counts.steps + steps
        return steps

    def search_for_rare_outcomes(self, model: EmpiricalModel) -> int:
        """Once, before the first check. Gives the steps that it needs."""
        if self.stratified_steps or not self.is_active:
            return 0
        self.stratified_steps = FIRST_STRATIFIED_STEPS
        self._give(model.pairs, stratify(model, self.stratified_steps))
        return self.stratified_steps

    def _give(self, pairs: Ints, quotas: Ints | int) -> None:
        """In place of all earlier quotas."""
        explorer = self.explorer
        explorer.quota[self.run] = 0
        explorer.quota[self.run, pairs] = quotas
        explorer.quota_state[self.run] = explorer.quota_pair[self.run] = 0
