"""The trainer of the tabular default. `assess` is where it decides to stop, which never depends on the clock.

It counts, plans on the counts, checks the plan's gap, and measures its policy. If the gap is too large or the
measurement disagrees, it takes more steps, up to a cap.
"""

import time
from typing import Any

import numpy as np

from ..algorithms import CountAndPlan
from ..algorithms.problem import Learned
from ..core.codes import Floats
from ..core.errors import InfiniteValueError
from ..engine.job import Job
from ..engine.memory import bytes_per_run
from ..planning import frontier
from ..planning.convergence import ConvergenceCheck, StopReason, check_convergence
from ..planning.empirical import EmpiricalModel
from ..planning.solution import ModelSolution
from ..planning.solver import solve_model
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
FIRST_CHECK = 2**22  # steps
DISCOVERY_GROWTH = 1.25  # of the steps, between looks at a model that is not yet worth solving
MOST_WORK = 3 * 10**9  # in steps of a small table: about a minute
SOLVE_WORK = 15  # of solving a model, for each of its outcomes
MOST_OUTCOMES = 2**23  # about 2 GB, with the planning
CHEAP_OUTCOMES = 2**17  # a model of more is not solved while it is growing
MOST_TABLE_BYTES = 8 * 10**8  # of a table that grows as states are found
STEPS_TO_GIVE_UP = 2**26  # after which no reward, or no ending, is taken to mean that there is none
PYTHON_FIRST_CHECK = 118_750  # steps, where they go through Python
PYTHON_MOST_STEPS = 475_000  # which leaves 25,000 for rollouts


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
        self.planning_work = np.zeros(len(runs.numbers))
        self.schedules = [StartSchedule(runs.memory, run) for run in range(len(runs.numbers))]
        self.final_plans: dict[int, FinalPlan] = {}  # of the runs that have stopped
        self.validations: dict[int, Validation] = {}  # of those that have been measured too
        self.earlier_q: list[list[Floats]] = [[] for _ in runs.numbers]
        first_check = PYTHON_FIRST_CHECK if task.in_python else task.steps_in_time_of(FIRST_CHECK)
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
        due = np.minimum(
            np.maximum(first_check, 2 * runs.steps), self._cap(0, outcomes=0) + self.first_steps - self.first_steps[0]
        )
        runs.set_budget(np.where(runs.memory.finished() | (runs.steps == 0), due, runs.budget()))

    def advance(self) -> None:
        if self.open_ended:
            self.runs.advance(self.request.workers, self.request.progress)
            self.call_back()
        else:
            super().advance()

    def assess(self) -> bool:
        began = time.perf_counter()
        for run in range(len(self.runs.numbers)):
            if run not in self.final_plans:
                self._assess_run(run)
        self.runs.seconds += time.perf_counter() - began
        return len(self.final_plans) == len(self.runs.numbers)

    def _assess_run(self, run: int) -> None:
        """Either record the run's final plan, or give it more steps."""
        runs = self.runs
        problem = self.job.problem
        schedule = self.schedules[run]
        if problem.average:
            self.task.check_endless(bool(runs.memory.of(CountBasedExploration).is_episodic[run]))
        steps = int(runs.steps[run])
        outcomes = int(self.counting.n_outcomes[run])
        cap = self._cap(run, outcomes)
        is_at_cap = steps >= 0.9 * cap or outcomes > MOST_OUTCOMES or run in runs.index.over_limit
        must_stop = is_at_cap or runs.stopped_early or not self.open_ended

        counts = self.algorithm.counts(runs.memory, problem, run)
        if not (must_stop or counts.is_capped):
            if outcomes > CHEAP_OUTCOMES and frontier.is_growing(counts):
                runs.budget()[run] = min(cap, DISCOVERY_GROWTH * steps)
                return
            if steps < (fair_steps := schedule.steps_for_fair_share()):
                runs.budget()[run] = min(cap, max(fair_steps, DISCOVERY_GROWTH * steps))
                return
        gamma: Any = problem.gamma
        model = EmpiricalModel(counts, gamma)
        is_open = frontier.is_open(model)
        if not must_stop and is_open and (schedule.widen() if counts.is_capped else frontier.is_growing(counts)):
            runs.budget()[run] = min(cap, 2 * steps)
            return
        if not must_stop and (more := schedule.search_for_rare_outcomes(model)):
            runs.budget()[run] = min(cap, steps + more)
            return

        solution, check = self._plan(run, model, is_open, must_stop)
        if check.reason is StopReason.INFINITE_VALUE:
            self._refuse_if_infinite(solution, steps, must_stop)
        plan = FinalPlan.of(solution, check, self._hides_state(run))
        if must_stop or self._is_final(run, plan):
            self.final_plans[run] = plan
            return
        if plan.hides_state or self.task.in_python:
            self.earlier_q[run].append(plan.q)
        runs.budget()[run] = min(cap, steps + (self._growth(check) - 1) * schedule.comparable_steps(steps))
        schedule.set_quotas(solution, check.usage, int(runs.budget()[run]) - steps)

    def _plan(
        self, run: int, model: EmpiricalModel, is_open: bool, must_stop: bool
    ) -> tuple[ModelSolution, ConvergenceCheck]:
        """The model's best policy, unless that is to be the answer while noise still matters."""
        seed = [self.request.seed, self.runs.numbers[run], model.counts.steps]
        gamma: Any = self.job.gamma
        for pessimistic in (False, True):
            solution = solve_model(model, gamma, pessimistic)
            check = check_convergence(solution, self.algorithm.tolerance, seed, is_open)
            self.planning_work[run] += SOLVE_WORK * len(model.outcome_count) * (1 + check.n_solves)
            if (
                check.converged
                or solution.is_prediction
                or not (must_stop or check.reason is StopReason.NOISY and solution.infinite_value)
            ):
                break
        return solution, check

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

    def _cap(self, run: int, outcomes: int) -> int:
        """The run's last step. A step costs more in a simulator, and more as the counts outgrow the caches."""
        if self.task.in_python:
            return int(self.first_steps[run]) + PYTHON_MOST_STEPS
        step_cost = self.task.dynamics.step_cost + min(10, outcomes / 150_000)
        return int(self.first_steps[run] + (MOST_WORK - self.planning_work[run]) / step_cost)

    def _growth(self, check: ConvergenceCheck) -> float:
        """By how much to multiply the steps. A check costs as much as some millions of them."""
        if self.task.in_python or not check.allowed_gap or check.converged:
            return 2
        return float(np.clip(1.2 * check.gap / check.allowed_gap, 1.5, 3))

    def finish(self) -> Result:
        runs = self.runs
        plans = [self.final_plans[run] for run in range(len(runs.numbers))]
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
            runs.notes["returns"] = "are those of the first episodes; later steps only explored"
        learned = Learned(np.array(q), self.counting.visits, gain)
        result = runs.result(single=self.request.runs is None, check=False, learned=learned, reports=reports)
        if self.open_ended:
            self.warn_unless_converged(result)
        return result
