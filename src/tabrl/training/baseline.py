"""`train(baseline=...)`: what was learned falls back on the baseline, and replaces it only if it clearly earns more."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..core.errors import TabrlError
from ..core.policies import Policy, as_policy
from ..evaluation.constraints import Constraints
from ..evaluation.rollouts import Rollouts
from ..evaluation.selection import Selection, trails
from ..logs.log import Log
from ..results.actor_policy import ActorPolicy
from ..results.baseline import Baseline
from ..results.convergence import ConvergenceReport
from ..results.fallbacks import BaselineOnly, NetworkWithBaseline, TableWithBaseline
from ..results.horizons import in_time
from ..results.networks import NetworkPolicy
from ..results.result import Result
from ..results.rule_policy import RulePolicy, compiled_if_possible, compiled_rule
from ..results.stored_policies import GreedyOnTable, StoredPolicy
from ..results.trusted_table import support
from ..results.value_functions import ValueTable
from ..sources.task import Task
from .agreement import TOLERANCE
from .constrained import trainer_for
from .rare_states import most_cautious
from .request import Request
from .trainer import attaching_result

DEVIATIONS = (8, 3, 1000)  # within which a network is trusted. Another must clearly beat the first.
STREAM = 2  # of random numbers, after those that may have chosen the learned policy
CHECKING_STEPS = 2000
FEWEST_STEPS = 2**18  # of a plain simulator, for each policy that plays
MOST_STEPS = 2**25
LEARNING_SHARE = 0.1  # of its steps, between those
SLOW_STEPS = 20_000  # the fewest, where Python takes each step or is asked about each state
GROWTH = 4  # of the steps, while the gain is in doubt
GAIN_Z = 2.5  # standard errors by which a learned policy must beat the baseline


def train_with_baseline(request: Request, source: Task | Log, behavior: object, given: object) -> Result:
    task = _checked_task(request, source)
    policy = compiled_if_possible(as_policy(in_time(given, task.clock.horizon), "baseline"), task)
    selection = Selection[Any](task, request.discount(), request.seed, request.first_run + STREAM, settling_work=0)
    selection.play(policy, CHECKING_STEPS)  # so that a faulty baseline is refused before any long work
    learned = trainer_for(request)(replace(request, baseline=policy), source, behavior)
    with attaching_result(lambda: learned):
        return _PairedComparison(learned, policy, selection, request.constraints).result()


def _checked_task(request: Request, source: Task | Log) -> Task:
    if isinstance(source, Log):
        raise TabrlError(
            "On a log, train improves on the policy that made it, and takes no other baseline. "
            "To compare the result with one, use evaluate(log, result, baseline=...)."
        )
    if source.clock.two_player:
        raise TabrlError("A game has no baseline in train. Play the result against it with evaluate(opponent=...).")
    if request.runs is not None:
        raise TabrlError("baseline chooses one policy to use, so leave out runs. For several, give each call a seed.")
    if request.max_steps is None:
        return source
    return source.renamed(source.name, checks.count("max_steps", request.max_steps))


class _PairedComparison:
    """Of what was learned and the baseline, on common random numbers."""

    def __init__(self, learned: Result, policy: Policy, selection: Selection[Any], constraints: Constraints) -> None:
        self.learned = learned
        self.policy = policy
        self.selection = selection
        self.constraints = constraints
        task = selection.task
        self.baseline = Baseline(policy, learned.layout.actions, task.dynamics.simulator)
        if self._asks_python():
            self.steps = self.most_steps = int(np.clip(LEARNING_SHARE * learned.steps, SLOW_STEPS, GROWTH * SLOW_STEPS))
        else:
            self.steps = task.steps_in_time_of(FEWEST_STEPS)
            wanted = LEARNING_SHARE * learned.steps
            self.most_steps = int(np.clip(wanted, GROWTH**2 * self.steps, task.steps_in_time_of(MOST_STEPS)))

    def _asks_python(self) -> bool:
        """Whether a rollout may need Python at nearly every step."""
        task = self.selection.task
        policy = self.policy
        if task.in_python or task.states.is_declared:
            return task.in_python
        if isinstance(policy, RulePolicy):
            return not (policy.rule and compiled_rule(policy.rule, task))
        return not isinstance(policy, ActorPolicy) or isinstance(self.learned.value_function, ValueTable)

    def result(self) -> Result:
        """Its estimate is from fresh episodes, which had no part in the choice but could still overturn it."""
        candidate = self._best_candidate()
        own, baseline = self._compared(candidate)
        steps = max(self.steps, self.most_steps // GROWTH)
        fresh_baseline = self.selection.judge(self.policy, steps)
        if self.constraints.violation(fresh_baseline):
            return self._against_infeasible(fresh_baseline)
        if trails(baseline, own, GAIN_Z):
            fresh = self.selection.judge(candidate.for_acting(), steps)
            is_unstable = fresh.trend == -1 and fresh_baseline.trend != -1
            if not (trails(fresh, fresh_baseline, 0) or is_unstable or self.constraints.violation(fresh)):
                return self.learned.revised(candidate, [self._report(fresh, fresh_baseline)])
        report = self._allowing_for(own.minus(baseline), self._report(fresh_baseline, fresh_baseline))
        chosen = "the baseline itself, since nothing that was learned clearly beat it"
        return self.learned.revised(self._baseline_only(), [report], chosen=chosen)

    def _against_infeasible(self, baseline: Rollouts) -> Result:
        """The learned policy stays as it is, since it was confirmed to meet the constraints."""
        own = self.selection.judge(self.learned, self.most_steps)
        note = "the learned one alone, since the baseline was not shown to meet the constraints"
        estimate = own.compared(self.learned.estimate, baseline)
        return self.learned.revised(reports=[replace(self.learned.reports[0], estimate=estimate)], chosen=note)

    def _best_candidate(self) -> StoredPolicy:
        """The learned policy, with the baseline where it knows too little. Tiles cannot tell where that is."""
        learned = self.learned.stored_policy
        steps = max(self.steps, self.most_steps // GROWTH**2)
        if isinstance(learned, GreedyOnTable) and (self.learned.converged or self.constraints):
            return self._table(support(learned.values) >= 1)
        if isinstance(learned, GreedyOnTable):
            return most_cautious(learned.values, self._table, self.selection, steps)
        if isinstance(learned, NetworkPolicy):
            networks = [NetworkWithBaseline.within(learned, deviations, self.baseline) for deviations in DEVIATIONS]
            return networks[self.selection.first_unless_beaten(networks, steps)]
        return learned

    def _table(self, is_trusted: NDArray[np.bool_]) -> TableWithBaseline:
        return TableWithBaseline(self.learned.value_function.table(), is_trusted, self.baseline)

    def _baseline_only(self) -> StoredPolicy:
        if isinstance(self.learned.value_function, ValueTable):
            return self._table(np.zeros(len(self.learned.layout.states), bool))
        return BaselineOnly(self.learned.stored_policy, self.baseline)

    def _compared(self, candidate: StoredPolicy) -> tuple[Rollouts, Rollouts]:
        """Its rollouts and the baseline's, which grow longer until one clearly leads."""
        while True:
            own = self.selection.play(candidate.for_acting(), self.steps)
            baseline = self.selection.play(self.policy, self.steps)
            if trails(baseline, own, GAIN_Z) or trails(own, baseline, GAIN_Z) or self.steps == self.most_steps:
                return own, baseline
            self.steps = min(GROWTH * self.steps, self.most_steps)

    def _report(self, own: Rollouts, baseline: Rollouts) -> ConvergenceReport:
        learned = self.learned
        estimate = own.compared(own.estimate(learned.gamma), baseline)
        if self.constraints:
            estimate = self.constraints.annotated(estimate, learned.shadow_prices)
        if learned.converged:
            return replace(learned.reports[0], estimate=estimate)
        # A model's value is of the learned policy alone, which may now have little part in the result.
        reason = learned.reports[0].reason if learned.reports else ""
        return ConvergenceReport(converged=learned.converged, reason=reason, estimate=estimate)

    def _allowing_for(self, lead: Rollouts, report: ConvergenceReport) -> ConvergenceReport:
        """The learner's verdict holds for the baseline only if the learned policy's `lead` is known to be small.

        Rollouts may miss a rare reward that a model has seen, so the model's value counts too.
        """
        if not report.converged:
            return report
        most = lead.estimate(self.learned.gamma).high
        if report.model_value is not None:
            most = max(most, report.model_value - report.gap - report.estimate.high)
        if most <= TOLERANCE * abs(report.estimate.value):
            return replace(report, gap=report.gap + max(most, 0))
        reason = f"what was learned may be better than the baseline by {most:.3g}, but rollouts are too noisy to tell"
        return replace(report, converged=False, reason=reason, gap=report.gap + most)
