"""Validates the tabular default's model against a measurement of its policy, and writes its report."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from ..algorithms.problem import ListedPolicies
from ..core.codes import Floats
from ..core.errors import InfiniteValueError
from ..core.policies import Policy, TablePolicy
from ..engine.job import Job
from ..engine.states.result_index import ResultIndex
from ..evaluation.exact import exact_solution, start_values
from ..evaluation.rollouts import Rollouts, measuring_steps
from ..evaluation.selection import Selection
from ..exact.chain import Chain
from ..exact.triple_double import PrecisionError
from ..exact.work import Meter, WorkLimitError, limited_work
from ..planning.convergence import ConvergenceCheck, StopReason
from ..planning.planner import MOST_SOLVER_WORK
from ..planning.solution import ModelSolution
from ..planning.truncation import Prediction, rate_between, value_within
from ..results.convergence import GO_ON, ConvergenceReport
from ..results.estimate import Estimate
from ..sources.task import Task
from .candidates import Greedy, best_of, model_free_policies

REJECTION_LEVEL = 1e-4  # of the test of the model against rollouts
START_Z = 4  # standard errors, at about that level
FEWEST_TEST_EPISODES = 10
NOTABLE_CUT = 0.1  # of a policy's value, lost to the time limit

REASONS = {
    StopReason.CONVERGED: "",
    StopReason.NO_REWARD: f"no reward has been seen. Check that the task pays one. {GO_ON}.",
    StopReason.DISCOVERING: f"new states are still being found. {GO_ON}, or make the state coarser.",
    StopReason.NOISY: f"the estimates are still too noisy. {GO_ON} or a looser tolerance.",
    StopReason.TIME_LIMIT: "the time limit keeps it from states that affect the value. "
    "If the limit is a real deadline, give it as horizon=. Otherwise raise max_steps.",
    StopReason.INFINITE_VALUE: "as far as the steps show, episodes never end and their rewards never stop. "
    f'{GO_ON}, a gamma below 1, or gamma="average".',
    StopReason.CONTRADICTED: "the measurement disagrees with the learned model, which has probably missed a rare "
    f"outcome. {GO_ON}.",
    StopReason.PARTIALLY_OBSERVABLE: "the state may not be Markov: it leaves out something that matters. "
    "Put more into the state, or try Sarsa(lam=0.9) or MonteCarlo().",
}


class FinalPlan(NamedTuple):
    """What is kept of a run's last solution, whose model may be large."""

    q: Floats
    value: float
    check: ConvergenceCheck
    chain: Chain | None  # of the policy in the model, if its steps are the task's
    discount: float
    start: Floats
    start_error: float  # the standard error of the value that comes from the frequencies of the start states
    return_range: float
    steps: int
    fewest_visits: int
    hides_state: bool  # whether one row is known or declared to stand for several states

    @classmethod
    def of(cls, solution: ModelSolution, check: ConvergenceCheck, hides_state: bool) -> Self:
        model = solution.model
        is_empty = not len(model.pairs)
        return cls(
            q=solution.full_q(),
            value=solution.value,
            check=check._replace(usage=None),
            chain=None if is_empty else solution.step_chain(),
            discount=solution.discount,
            start=model.table.start,
            start_error=0.0 if is_empty else solution.start_error(),
            return_range=0.0 if is_empty else solution.return_range(),
            steps=model.counts.steps,
            fewest_visits=0 if is_empty else int(model.visits.min()),
            hides_state=hides_state,
        )


_optima: WeakKeyDictionary[Task, dict[float | str, float]] = WeakKeyDictionary()  # by γ, for all of a task's runs


def _exact_optimum(task: Task, gamma: float | str) -> float:
    """Or minus infinity, if the table is too hard to solve."""
    known = _optima.setdefault(task, {})
    if gamma not in known:
        try:
            with limited_work(Meter(MOST_SOLVER_WORK)):
                known[gamma] = exact_solution(task, gamma).start_value
        except InfiniteValueError:
            known[gamma] = np.inf
        except PrecisionError, WorkLimitError:
            known[gamma] = -np.inf
    return known[gamma]


class Validation:
    """Of one run's plan. `reason` is its verdict once the policy has been measured."""

    def __init__(self, task: Task, job: Job, plan: FinalPlan, index: ResultIndex, seed: int, number: int) -> None:
        self.task = task
        self.job = job
        self.plan = plan
        self.index = index
        self.seed = seed
        self.number = number
        self.selection = Selection[Greedy](task, job.gamma, seed, number)
        # In an environment, only the behavior policy was to act.
        self.steps = 0 if job.problem.off_policy and task.in_python else measuring_steps(task, plan.steps)
        self.own = Greedy.of_loop_pairs(index, plan.q)
        self.policy = self._target_policy() or self.own
        self._predictions: dict[int, Prediction] = {}

    def _target_policy(self) -> Policy | None:
        policies = self.job.problem.policies
        if isinstance(policies, ListedPolicies):
            return TablePolicy(self.index.layout, policies.policy.probability)
        return None if policies is None else policies.target

    @cached_property
    def _played(self) -> Rollouts:
        return self.selection.measure(self.policy, self.steps)

    @cached_property
    def _exact_value(self) -> float:
        """With no time limit."""
        return float(start_values(self.task, self.job.gamma, self.policy.pair_probabilities()[1])[0])

    @cached_property
    def reason(self) -> StopReason:
        check = self.plan.check
        if check.reason not in (StopReason.CONVERGED, StopReason.NOISY):
            return check.reason
        discrepancy = self._discrepancy() - 2 * check.allowed_gap - START_Z * self.plan.start_error
        is_rejected = not discrepancy <= 2 * check.value_error
        if is_rejected and (self.plan.hides_state or self.task.in_python):
            return StopReason.PARTIALLY_OBSERVABLE
        if self.task.table is not None:  # an exact value is held to the tolerance alone
            is_rejected = not discrepancy <= 0
        if check.converged and (is_rejected or self._exact_regret() > 2 * check.allowed_gap):
            return StopReason.CONTRADICTED
        return check.reason

    def _discrepancy(self) -> float:
        """How far the model's value lies outside what the measurement allows."""
        if self.task.table is not None:
            return abs(self._exact_value - self.plan.value)
        played = self._played
        if len(played.returns) < FEWEST_TEST_EPISODES:
            return 0.0
        measured = self._widest_estimate()
        predicted = self._prediction(self._step_limit(played))
        return max(predicted.low - measured.high, measured.low - predicted.high) - self._unseen(REJECTION_LEVEL)

    def _widest_estimate(self) -> Estimate:
        return self._played._replace(trend=None).estimate(self.job.gamma, 1 - REJECTION_LEVEL)

    def _unseen(self, level: float) -> float:
        """What outcomes could add that are so rare that the rollouts miss them with this probability."""
        played = self._played
        sample_size = played.times.sum() if self.job.problem.average else len(played.returns)
        return float(-np.log(level) * self.plan.return_range / sample_size)

    def _exact_regret(self) -> float:
        """Where a table gives it. The learner never sees this, but its verdict must not contradict it."""
        if self.task.table is None or self.plan.hides_state or self.job.problem.predicting:
            return 0.0
        return _exact_optimum(self.task, self.job.gamma) - self._exact_value

    def _step_limit(self, played: Rollouts) -> int | None:
        """The length of the episodes, if the model says that they were too short to show the whole value."""
        if not self.job.problem.average:
            return played.step_limit
        if not len(played.returns):
            return None
        measured = self._widest_estimate()
        margin = self.plan.check.allowed_gap
        if measured.low - margin <= self.plan.value <= measured.high + margin:
            return None
        length = int(played.lengths.max())
        return length if abs(self._prediction(length).value - self.plan.value) > margin else None

    def _prediction(self, limit: int | None) -> Prediction:
        """The model's value for episodes that are cut at `limit`. For the average reward, that is after a warm-up."""
        plan = self.plan
        if limit is None or plan.chain is None:
            return Prediction(plan.value, plan.value, plan.value)
        if limit not in self._predictions:
            if self.job.problem.average:
                warm_up = limit - int(self._played.times.max())
                self._predictions[limit] = rate_between(plan.chain, plan.start, warm_up, limit)
            else:
                self._predictions[limit] = value_within(plan.chain, plan.discount, plan.start, limit)
        return self._predictions[limit]

    def conclude(self, earlier_q: list[Floats]) -> tuple[Floats, ConvergenceReport]:
        """The Q to report, by the loop's pairs, and the report. `earlier_q` are of the run's earlier solutions."""
        chosen = self._select(earlier_q) if self._may_select() else self.own
        if chosen is not self.own:
            self.policy = chosen
            self.reason = StopReason.PARTIALLY_OBSERVABLE
            for measurement in ("_played", "_exact_value"):
                vars(self).pop(measurement, None)
        return self.index.by_loop_pair(chosen.q), self._report()

    def _select(self, earlier_q: list[Floats]) -> Greedy:
        others = [Greedy.of_loop_pairs(self.index, q) for q in earlier_q]
        others += model_free_policies(self.task, self.job, self.index, self.seed, self.number)
        tolerance = self.plan.check.allowed_gap if self.reason is StopReason.CONVERGED else None
        return best_of(self.selection, self.own, others, self.steps, tolerance)

    def _may_select(self) -> bool:
        is_suspect = self.plan.hides_state or self.reason is StopReason.PARTIALLY_OBSERVABLE
        is_open_ended_control = not (self.job.budget.amount or self.job.problem.predicting)
        return is_suspect and is_open_ended_control and not self.task.clock.two_player

    def _report(self) -> ConvergenceReport:
        gamma = self.job.gamma
        plan = self.plan
        reason = self.reason
        if self.task.table is None:
            limit = self._step_limit(self._played)
            estimate = self._rollout_estimate(self._prediction(limit).value)
        else:
            limit = None if gamma == "average" else self.task.clock.max_steps
            estimate = self._exact_estimate(limit)
        limit_matters = limit is not None and (gamma == "average" or float(gamma) ** limit > 1e-3)
        if limit_matters:
            estimate = replace(estimate, notes=(f"within {limit:,} steps", *estimate.notes))
        model_value = self._prediction(limit).value
        is_cut = limit is not None and limit == self.task.clock.max_steps and gamma != "average"
        is_disproved = reason in (StopReason.CONTRADICTED, StopReason.PARTIALLY_OBSERVABLE)
        return ConvergenceReport(
            converged=reason is StopReason.CONVERGED,
            reason=REASONS[reason],
            estimate=estimate,
            gap=np.inf if is_disproved else plan.check.gap,
            model_value=model_value,
            step_limit=limit if limit_matters else None,
            uncut_value=plan.value
            if is_cut and abs(plan.value - model_value) > NOTABLE_CUT * abs(plan.value)
            else None,
            fewest_visits=plan.fewest_visits,
            hides_state=plan.hides_state,
        )

    def _rollout_estimate(self, predicted: float) -> Estimate:
        """Where the model knows of a rare outcome that the rollouts may have missed, the interval allows for it."""
        estimate = self._played.estimate(self.job.gamma)
        miss = max(predicted - estimate.high, estimate.low - predicted)
        if self.reason is not StopReason.CONVERGED or not miss > self.plan.check.allowed_gap:
            return estimate
        unseen = self._unseen(1 - estimate.confidence)
        return replace(estimate, low=estimate.low - unseen, high=estimate.high + unseen)

    def _exact_estimate(self, limit: int | None) -> Estimate:
        gamma = self.job.gamma
        value = self._exact_value if limit is None else exact_solution(self.task, gamma, self.policy, limit).start_value
        return Estimate(value=value, low=value, high=value, method="exact", gamma=gamma)
