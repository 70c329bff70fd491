"""The trainer of the tabular default. `assess` is where it decides to stop, which never depends on the clock.

It counts, plans on the counts, checks the plan's gap, and measures its policy. If the gap is too large or the
measurement disagrees, it takes more steps, up to a cap.
"""

import time
from contextlib import suppress
from typing import Any

import numpy as np

from ..algorithms import CountAndPlan
from ..algorithms.problem import Learned
from ..core.codes import Floats
from ..core.errors import InfiniteValueError
from ..engine.job import Job
from ..engine.memory import bytes_per_run
from ..exact.work import pausing
from ..planning import frontier
from ..planning.convergence import ConvergenceCheck, StopReason
from ..planning.counts import TransitionCounts
from ..planning.planner import QUICK_OUTCOMES, Planner, Survey
from ..planning.solution import ModelSolution
from ..results.result import Result
from ..rules.count_based import CountBasedExploration
from ..rules.counting import Counting
from ..rules.interfaces import UNLIMITED
from ..sources.task import Task
from .online import OnlineTrainer
from .request import Request
from .start_schedule import StartSchedule
from .validation import FinalPlan, Validation

LOGGED_STEPS = 2**19  # after which it uses exploring starts and quasi-Monte Carlo
FIRST_LOOK = 2**21  # steps, after which exploring starts can be directed
FIRST_CHECK = 2**22  # steps, in a run without them
DISCOVERY_GROWTH = 1.25  # of the steps, between looks at a model that is not yet worth solving
LEAST_GROWTH = 1.5  # between checks
MOST_GROWTH = 3
MOST_WORK = 3 * 10**9  # in steps of a small table: about a minute
SOLVER_WORK_A_STEP = 20
MOST_COVERED_OUTCOMES = 7_000_000  # past which exploring starts give up
MOST_OUTCOMES = 12_000_000  # about 3 GB, with the planning
CALLBACK_STEPS = 2**24  # at most, between calls
CALLBACK_SOLVER_WORK = 5 * 10**8  # and while it plans
CHEAP_OUTCOMES = 2**17  # a model of more is not solved while it is growing
MOST_TABLE_BYTES = 8 * 10**8  # of a table that grows as states are found
STEPS_TO_GIVE_UP = 2**26  # after which no reward, or no ending, is taken to mean that there is none
PYTHON_FIRST_CHECK = 118_750  # steps, where they go through Python
PYTHON_MOST_STEPS = 475_000  # which leaves 25,000 for rollouts


class _StoppedError(Exception):
    """The callback has asked to stop while a plan was under way."""


class CountAndPlanTrainer(OnlineTrainer):
    stops_itself = True

    def __init__(self, request: Request, job: Job, task: Task) -> None:
        super().__init__(request, job, task)
        runs = self.runs
        assert isinstance(job.algorithm, CountAndPlan)
        self.algorithm = job.algorithm
        self.counting = runs.memory.of(Counting)
        self.open_ended = not job.budget.amount
        self.first_steps = runs.steps.copy()
        gamma: Any = job.gamma
        self.planners = [Planner(gamma) for _ in runs.numbers]
        self.schedules = [StartSchedule(runs.memory, run) for run in range(len(runs.numbers))]
        self.unfinished = set(range(len(runs.numbers)))
        self.plans: list[FinalPlan | None] = [None] * len(runs.numbers)  # the latest of each run
        self.validations: dict[int, Validation] = {}  # of the final plans that have been measured
        self.earlier_q: list[list[Floats]] = [[] for _ in runs.numbers]
        first_check = PYTHON_FIRST_CHECK if task.in_python else min(FIRST_LOOK, task.steps_in_time_of(FIRST_CHECK))
        if job.budget.counts_episodes:  # which must all be logged
            self.counting.logged_steps[:] = UNLIMITED
        if not self.open_ended:
            return
        if job.problem.predicting or not task.in_python:
            self.counting.logged_steps[:] = first_check // 4 if task.in_python else LOGGED_STEPS
        most_states = MOST_TABLE_BYTES * self.job.sizes["state"] // bytes_per_run(self.job)
        runs.index.max_states = max(most_states // 2, 2 * runs.index.n_found())
        if not job.problem.off_policy:
            for schedule in self.schedules:
                schedule.enable()
        due = np.minimum(np.maximum(first_check, 2 * runs.steps), list(map(self._cap, range(len(runs.numbers)))))
        runs.set_budget(np.where(runs.memory.finished() | (runs.steps == 0), due, runs.budget()))

    def advance(self) -> None:
        if not self.open_ended:
            super().advance()
            return
        runs = self.runs
        due = runs.budget().copy()
        stride = UNLIMITED if self.request.callback is None else self.task.steps_in_time_of(CALLBACK_STEPS)
        try:
            while not (runs.memory.finished().all() or runs.stopped_early):
                runs.set_budget(due, stride)
                runs.advance(self.request.workers, self.request.progress)
                due[list(runs.index.over_limit)] = 0
                runs.set_budget(due)
                self.call_back()
        finally:
            runs.set_budget(due)

    def learned_so_far(self) -> Learned:
        """A callback and Ctrl-C must not wait for a large model, so it has its last plan, or else a quick one."""
        gamma: Any = self.job.gamma
        q = np.zeros(self.counting.visits.shape)
        values = np.zeros(len(q))
        for run, plan in enumerate(self.plans):
            if plan is None or not self._is_large(run):
                solution = Planner.quick(gamma).solve(self.algorithm.counts(self.runs.memory, self.job.problem, run))
                q[run] = solution.full_q()
                values[run] = solution.value
            else:
                q[run, : len(plan.q)] = plan.q
                values[run] = plan.value
        return Learned(q, self.counting.visits, values if self.job.problem.average else None)

    def _is_large(self, run: int) -> bool:
        """Whether a quick plan would leave out a part of the model."""
        return bool(self.counting.n_outcomes[run] > QUICK_OUTCOMES)

    def assess(self) -> bool:
        began = time.perf_counter()
        with suppress(_StoppedError), pausing(CALLBACK_SOLVER_WORK, self._call_back_while_planning):
            for run in sorted(self.unfinished):
                if (more_steps := self._assess_run(run)) is None:
                    self.unfinished.remove(run)
                else:
                    self.runs.budget()[run] = min(self._cap(run), self.runs.steps[run] + more_steps)
        self.runs.seconds += time.perf_counter() - began
        return not self.unfinished

    def _call_back_while_planning(self) -> None:
        """If it asks to stop, the next `assess` makes do with the latest plan, or a quick one."""
        if not self.runs.stopped_early and self.call_back():
            raise _StoppedError

    def _assess_run(self, run: int) -> float | None:
        """Give how many more steps the run needs, or None if its latest plan is final."""
        runs = self.runs
        problem = self.job.problem
        schedule = self.schedules[run]
        if problem.average:
            self.task.check_endless(bool(runs.memory.of(CountBasedExploration).is_episodic[run]))
        if runs.stopped_early and self.plans[run] is not None and self._is_large(run):
            return None
        steps = int(runs.steps[run])
        is_at_cap = steps >= 0.9 * self._cap(run) or self.counting.n_outcomes[run] > MOST_OUTCOMES
        must_stop = is_at_cap or run in runs.index.over_limit or runs.stopped_early or not self.open_ended

        counts = self.algorithm.counts(runs.memory, problem, run)
        if not must_stop and (more_steps := self._steps_before_surveying(run, counts)):
            return more_steps
        if runs.stopped_early:
            self.planners[run] = Planner.quick(self.planners[run].gamma)
        survey = self.planners[run].survey(counts)
        if not must_stop and (more_steps := self._steps_before_planning(run, counts, survey)):
            return more_steps
        seed = [self.request.seed, runs.numbers[run], steps]
        solution, check = self.planners[run].plan(survey, self.algorithm.tolerance, seed, is_last=must_stop)
        if check.reason is StopReason.INFINITE_VALUE:
            self._refuse_if_infinite(solution, steps, must_stop)
        self.plans[run] = plan = FinalPlan.of(solution, check, self._hides_state(run))
        if must_stop or self._is_final(run, plan):
            return None

        if plan.hides_state or self.task.in_python:
            self.earlier_q[run].append(plan.q)
        more_steps = (self._growth(check) - 1) * schedule.comparable_steps(steps)
        schedule.set_quotas(solution, check.usage, int(min(more_steps, self._cap(run) - steps)))
        return more_steps

    def _steps_before_surveying(self, run: int, counts: TransitionCounts) -> float:
        """A large model is not even built while it is growing, nor any until each pair has had its share of steps."""
        schedule = self.schedules[run]
        outcomes = self.counting.n_outcomes[run]
        short_wait = (DISCOVERY_GROWTH - 1) * counts.steps
        if schedule.is_active and outcomes > MOST_COVERED_OUTCOMES:
            schedule.give_up()
            return short_wait
        new_state_steps = schedule.try_new_states(counts)
        if counts.is_capped:
            return 0
        if frontier.is_growing(counts):
            return short_wait if outcomes > CHEAP_OUTCOMES else 0
        return self._steps_for_fair_share(run, counts.steps) or new_state_steps

    def _steps_for_fair_share(self, run: int, steps: int) -> float:
        schedule = self.schedules[run]
        if schedule.is_active:
            return max(0, schedule.steps_for_fair_share() - steps)
        return 0 if self.task.in_python else max(0, self.task.steps_in_time_of(FIRST_CHECK) - steps)

    def _steps_before_planning(self, run: int, counts: TransitionCounts, survey: Survey) -> float:
        """A plan proves nothing while the model grows within reach, or before the search for rare outcomes."""
        schedule = self.schedules[run]
        if survey.is_open and counts.is_capped:
            schedule.widen()
            return (DISCOVERY_GROWTH - 1) * counts.steps
        if survey.is_open and frontier.is_growing(counts):
            return counts.steps
        if more_steps := self._steps_for_fair_share(run, counts.steps):
            return more_steps
        return schedule.search_for_rare_outcomes(survey.model)

    def _is_final(self, run: int, plan: FinalPlan) -> bool:
        """Whether more steps would not help. An environment is measured last, since rollouts would move it."""
        reason = plan.check.reason
        if reason is StopReason.NO_REWARD:
            return plan.steps >= STEPS_TO_GIVE_UP
        if reason is StopReason.TIME_LIMIT:
            return self.schedules[run].is_active
        if self.task.in_python or not (plan.check.converged or plan.hides_state):
            return plan.check.converged
        validation = self._validation(run, plan)
        if validation.reason not in (StopReason.CONVERGED, StopReason.PARTIALLY_OBSERVABLE):
            return False
        self.validations[run] = validation
        return True

    def _validation(self, run: int, plan: FinalPlan) -> Validation:
        runs = self.runs
        return Validation(self.task, self.job, plan, runs.index.result_index([run]), runs.seed, runs.numbers[run])

    def _hides_state(self, run: int) -> bool:
        """An `observe` that only renames the states hides nothing, which exploring starts can tell."""
        return self.task.partially_observable and not self.schedules[run].is_active

    def _refuse_if_infinite(self, solution: ModelSolution, steps: int, must_stop: bool) -> None:
        """An infinite loss may only mean that the way to the end has not been found yet."""
        if solution.infinite_value > 0 or (self.open_ended and (must_stop or steps >= STEPS_TO_GIVE_UP)):
            raise InfiniteValueError(
                f"At gamma=1 the value of {self.task.name} is infinite: as far as {steps:,} steps show, episodes "
                "never end and their rewards never stop. A time limit only cuts them. Give a gamma below 1, "
                'gamma="average" for the reward per step, or horizon= for a fixed number of steps.'
            )

    def _cap(self, run: int) -> int:
        """The run's last step. A step costs more in a simulator, and more as the counts outgrow the caches."""
        if self.task.in_python:
            return int(self.first_steps[run]) + PYTHON_MOST_STEPS
        most_cache_cost = 2 if self.schedules[run].is_active else 10
        step_cost = self.task.dynamics.step_cost + min(most_cache_cost, self.counting.n_outcomes[run] / 150_000)
        return int(self.first_steps[run] + (MOST_WORK - self.planners[run].work / SOLVER_WORK_A_STEP) / step_cost)

    def _growth(self, check: ConvergenceCheck) -> float:
        """By how much to multiply the steps. A check costs as much as some millions of them."""
        if self.task.in_python or not check.allowed_gap or check.converged:
            return 2
        return float(np.clip(1.2 * check.gap / check.allowed_gap, LEAST_GROWTH, MOST_GROWTH))

    def finish(self) -> Result:
        runs = self.runs
        plans = [plan for plan in self.plans if plan is not None]
        with self.attaching_partial_result():
            concluded = [
                (self.validations.get(run) or self._validation(run, plan)).conclude(self.earlier_q[run])
                for run, plan in enumerate(plans)
            ]
        q, reports = zip(*concluded, strict=True)
        gain = None
        if self.job.problem.average:
            gain = np.array([report.best_known_gain(plan.value) for report, plan in zip(reports, plans, strict=True)])
        if (runs.steps > self.counting.logged_steps).any():
            runs.logs_iid_episodes_only = True
            runs.notes["returns"] = "cover only the first episodes, since later steps were for exploration"
        learned = Learned(np.array(q), self.counting.visits, gain)
        return runs.result(single=self.request.runs is None, check=False, learned=learned, reports=reports)
