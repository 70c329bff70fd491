"""Validates the tabular default's model against rollouts, and writes its report.

Where the state may hide something, the policy of Q-learning or Sarsa(λ) may be returned in place of the model's.
"""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ..algorithms import QLearning, Sarsa
from ..algorithms.initial import InitialValues
from ..algorithms.problem import ListedPolicies
from ..core.codes import Floats
from ..core.errors import DivergedError, InfiniteValueError
from ..core.policies import Policy, TablePolicy
from ..engine.job import Job
from ..engine.states.result_index import ResultIndex
from ..evaluation.exact import exact_solution, start_values
from ..evaluation.rollouts import Rollouts, measuring_steps
from ..evaluation.selection import Selection
from ..exact.chain import Chain
from ..planning.convergence import ConvergenceCheck, StopReason
from ..planning.solution import ModelSolution
from ..results.convergence import GO_ON, ConvergenceReport
from ..results.estimate import Estimate
from ..sources.task import Task
from .online import OnlineTrainer
from .request import Request

REJECTION_LEVEL = 1e-4  # of the test of the model against rollouts
FEWEST_TEST_EPISODES = 10
CANDIDATE_Z = 3  # standard errors by which another policy must beat one that had converged
MIXING_STEPS = 1000  # after which a chain has forgotten its start, or never will

REASONS = {
    StopReason.CONVERGED: "",
    StopReason.NO_REWARD: f"no reward has been seen. Check that the task pays one. {GO_ON}.",
    StopReason.DISCOVERING: f"states are still turning up. {GO_ON}, or make the state coarser.",
    StopReason.NOISY: f"the noise is still too large. {GO_ON} or a looser tolerance.",
    StopReason.INFINITE_VALUE: "as far as the steps show, episodes never end and their rewards never stop. "
    f'{GO_ON}, a gamma below 1, or gamma="average".',
    StopReason.PARTIALLY_OBSERVABLE: "the state hides something that matters, so counts of it mislead. "
    "Put more into the state, or try Sarsa(lam=0.9) or MonteCarlo().",
}


class FinalPlan(NamedTuple):
    """What is kept of a run's last solution, whose model may be large."""

    q: Floats
    value: float
    check: ConvergenceCheck
    chain: Chain | None  # of the policy in the model, with the discount in its transitions
    start: Floats
    value_range: float  # of the model's values and rewards
    steps: int
    earlier_q: list[Floats]  # of the solutions before it

    @classmethod
    def of(cls, solution: ModelSolution, check: ConvergenceCheck, earlier_q: list[Floats]) -> Self:
        model = solution.model
        chain = solution.discounted_chain() if len(model.pairs) else None
        value_range = 0.0 if chain is None else float(np.ptp(solution.values.v) + np.ptp(model.table.reward))
        start = model.table.start
        return cls(solution.full_q(), solution.value, check, chain, start, value_range, model.counts.steps, earlier_q)

    def model_value(self, gamma: float | str, limit: int | None) -> float:
        """The value that the model gives to episodes that are truncated at `limit`."""
        if limit is None or self.chain is None:
            return self.value
        v = np.zeros(len(self.start))
        for step in range(limit):
            before = v
            v = self.chain.reward + self.chain.transitions @ before
            if gamma == "average" and step == MIXING_STEPS:
                return float(self.start @ v + (limit - step - 1) * self.value) / limit
            if gamma != "average" and np.abs(v - before).max() <= 1e-9 * np.abs(v).max():
                break
        return float(self.start @ v) / (limit if gamma == "average" else 1)


class _Greedy(TablePolicy):
    def __init__(self, index: ResultIndex, q: Floats) -> None:
        super().__init__(index.layout, index.layout.soft(index.layout.best_pair(q), 0))
        self.q = q


class Validation:
    """Of one run. Where the state is suspect, it may put another policy in the place of the model's."""

    def __init__(self, task: Task, job: Job, plan: FinalPlan, index: ResultIndex, seed: int, number: int) -> None:
        self.task = task
        self.job = job
        self.plan = plan
        self.index = index
        self.seed = seed
        self.number = number
        self.selection = Selection[_Greedy](task, job.gamma, seed, number)
        self.model_value = functools.cache(functools.partial(plan.model_value, job.gamma))
        # In an environment, only the behavior policy was to act.
        self.steps = 0 if job.problem.off_policy and task.in_python else measuring_steps(task, plan.steps)

    def run(self) -> tuple[Floats, ConvergenceReport]:
        """The Q to report, by the loop's pairs, and the report."""
        task = self.task
        gap, _, reason = self.plan.check
        own = _Greedy(self.index, self.index.by_pair(self.plan.q[None])[0])
        chosen = own
        policy = self._target_policy() or own
        played = None
        if task.table is None or task.partially_observable:
            played = self.selection.measure(policy, self.steps)
            if reason in (StopReason.CONVERGED, StopReason.NOISY) and self._rollouts_reject_model(played):
                may_hide_state = task.partially_observable or task.in_python
                reason = StopReason.PARTIALLY_OBSERVABLE if may_hide_state else StopReason.NOISY
                gap = np.inf
            if self._may_select(reason) and (chosen := self._select(own, reason)) is not own:
                policy = chosen
                played = self.selection.measure(chosen, self.steps)
                reason = StopReason.PARTIALLY_OBSERVABLE
        gap = np.inf if reason is StopReason.PARTIALLY_OBSERVABLE else gap
        return self.index.by_loop_pair(chosen.q), self._report(policy, played, reason, gap)

    def _target_policy(self) -> Policy | None:
        policies = self.job.problem.policies
        if isinstance(policies, ListedPolicies):
            return TablePolicy(self.index.layout, policies.policy.probability)
        return None if policies is None else policies.target

    def _rollouts_reject_model(self, played: Rollouts) -> bool:
        """Whether they rule out the model's value, by more than the noise in either."""
        if len(played.returns) < FEWEST_TEST_EPISODES:
            return False
        gamma = self.job.gamma
        measured = played.estimate(gamma, 1 - REJECTION_LEVEL)
        sample_size = played.times.sum() if gamma == "average" else len(played.returns)
        unseen = 10 * self.plan.value_range / sample_size  # what outcomes too rare for the rollouts could add
        slack = 2 * self.plan.check.allowed_gap + 8 * self.plan.check.gap + unseen
        return not measured.low - slack <= self.model_value(played.step_limit) <= measured.high + slack

    def _may_select(self, reason: StopReason) -> bool:
        is_suspect = self.task.partially_observable or reason is StopReason.PARTIALLY_OBSERVABLE
        is_open_ended_control = not (self.job.budget.amount or self.job.problem.predicting)
        return is_suspect and is_open_ended_control and not self.task.clock.two_player

    def _select(self, own: _Greedy, reason: StopReason) -> _Greedy:
        """The candidate that earns most. To unseat a policy that had converged, it must beat that clearly."""
        selection = self.selection
        for candidate in [own, *self._other_candidates()]:
            selection.add(candidate, self.steps)
        lead = selection.lead_over(selection.played[0])
        margin = 0.0
        if reason is StopReason.CONVERGED:
            margin = CANDIDATE_Z * lead.standard_error() + self.plan.check.allowed_gap
        return selection.best if lead.mean() > margin else own

    def _other_candidates(self) -> Iterator[_Greedy]:
        """The earlier solutions, and the policies of two rules that lean less on the Markov property."""
        layout = self.index.layout
        for q in self.plan.earlier_q:
            yield _Greedy(self.index, self.index.by_pair(q[None])[0])
        settings = {"gamma": self.job.gamma, "max_steps": self.job.max_steps, "progress": False}
        for algorithm in (QLearning(), Sarsa(lam=0.9)):
            request = Request(algorithm=algorithm, seed=self.seed, first_run=self.number, **settings)  # type: ignore[arg-type]
            with contextlib.suppress(DivergedError):
                learned = InitialValues.of(OnlineTrainer.train(request, self.task, None)).by_position(layout).q
                assert learned is not None
                yield _Greedy(self.index, learned[layout.state, layout.action])

    def _report(self, policy: Policy, played: Rollouts | None, reason: StopReason, gap: float) -> ConvergenceReport:
        gamma = self.job.gamma
        if self.task.table is None:
            assert played is not None
            limit = played.step_limit
            estimate = played.estimate(gamma)
        else:
            limit = None if gamma == "average" else self.task.clock.max_steps
            estimate = self._exact_estimate(policy, limit)
        limit_matters = limit is not None and gamma != "average" and float(gamma) ** limit > 1e-3
        if limit_matters:
            estimate = replace(estimate, notes=(f"within {limit:,} steps", *estimate.notes))
        return ConvergenceReport(
            converged=reason is StopReason.CONVERGED,
            reason=REASONS[reason],
            estimate=estimate,
            gap=gap,
            model_value=self.model_value(limit),
            step_limit=limit if limit_matters else None,
        )

    def _exact_estimate(self, policy: Policy, limit: int | None) -> Estimate:
        gamma = self.job.gamma
        try:
            value = exact_solution(self.task, gamma, policy, limit).start_value
        except InfiniteValueError:
            value = float(start_values(self.task, gamma, policy.pair_probabilities()[1])[0])
        return Estimate(value=value, low=value, high=value, method="exact", gamma=gamma)
