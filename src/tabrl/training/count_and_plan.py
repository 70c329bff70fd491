"""The trainer of the tabular default. `assess` is where it decides to stop, which never depends on the clock.

It counts, plans on the counts, and checks the plan's gap. If that is too large, it takes more steps, up to a cap.
"""

import time

import numpy as np

from ..algorithms import CountAndPlan
from ..algorithms.problem import Learned
from ..core.codes import Floats
from ..core.errors import InfiniteValueError
from ..engine.job import Job
from ..engine.memory import bytes_per_run
from ..planning.convergence import ConvergenceCheck, StopReason, check_convergence, is_discovering
from ..planning.solution import ModelSolution
from ..results.result import Result
from ..rules.count_based import CountBasedExploration
from ..rules.counting import Counting
from ..rules.interfaces import UNLIMITED
from ..sources.task import Task
from .online import OnlineTrainer
from .request import Request
from .validation import FinalPlan, Validation

IID_STEPS = 2**19  # after which episodes use quasi-Monte Carlo
FIRST_CHECK = 2**22  # steps
MOST_WORK = 3 * 10**9  # in steps of a small table: about a minute
MOST_OUTCOMES = 8_000_000  # about 2 GB, with the planning
MOST_TABLE_BYTES = 6 * 10**8  # of a table that grows as states are found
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
        self.final_plans: dict[int, FinalPlan] = {}  # of the runs that have stopped
        self.earlier_q: list[list[Floats]] = [[] for _ in runs.numbers]
        first_check = PYTHON_FIRST_CHECK if task.in_python else task.steps_in_time_of(FIRST_CHECK)
        if job.budget.counts_episodes:  # which must all be logged
            self.counting.iid_steps[:] = UNLIMITED
        if not self.open_ended:
            return
        if job.problem.predicting or not task.in_python:
            self.counting.iid_steps[:] = first_check // 4 if task.in_python else IID_STEPS
        most_states = MOST_TABLE_BYTES * self.job.sizes["state"] // bytes_per_run(self.job)
        runs.index.max_states = max(most_states // 2, 2 * runs.index.n_found())
        due = np.minimum(np.maximum(first_check, 2 * runs.steps), self.first_steps + self._most_steps(0))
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
        if problem.average:
            self.task.check_endless(bool(runs.memory.of(CountBasedExploration).is_episodic[run]))
        steps = int(runs.steps[run])
        outcomes = int(self.counting.n_outcomes[run])
        cap = self.first_steps[run] + self._most_steps(outcomes)
        is_at_cap = steps >= 0.9 * cap or outcomes > MOST_OUTCOMES / 2 or run in runs.index.over_limit
        must_stop = is_at_cap or runs.stopped_early or not self.open_ended

        counts = self.algorithm.counts(runs.memory, problem, run)
        if not must_stop and is_discovering(counts, self.algorithm.tolerance):
            runs.budget()[run] = min(cap, 2 * steps)
            return
        solution = self.algorithm.plan(counts, problem)
        seed = [self.request.seed, runs.numbers[run], steps]
        check = check_convergence(solution, self.algorithm.tolerance, seed, early_exit=not must_stop)
        if check.reason is StopReason.INFINITE_VALUE:
            self._refuse_if_infinite(solution, steps, must_stop)
        has_no_reward = check.reason is StopReason.NO_REWARD and steps >= STEPS_TO_GIVE_UP
        if must_stop or check.converged or has_no_reward:
            self.final_plans[run] = FinalPlan.of(solution, check, self.earlier_q[run])
        else:
            self.earlier_q[run].append(solution.full_q())
            runs.budget()[run] = min(cap, int(steps * self._growth(check)))

    def _refuse_if_infinite(self, solution: ModelSolution, steps: int, must_stop: bool) -> None:
        """An infinite loss may only mean that the way to the end has not been found yet."""
        if solution.infinite_value > 0 or (self.open_ended and (must_stop or steps >= STEPS_TO_GIVE_UP)):
            raise InfiniteValueError(
                f"At gamma=1 the value of {self.task.name} is infinite: as far as {steps:,} steps show, episodes "
                "never end and their rewards never stop. A time limit only cuts them. Give a gamma below 1, "
                'gamma="average" for the reward per step, or horizon= for a fixed number of steps.'
            )

    def _most_steps(self, outcomes: int) -> int:
        """A step costs more in a simulator, and more as the counts outgrow the processor's caches."""
        if self.task.in_python:
            return PYTHON_MOST_STEPS
        return int(MOST_WORK / (self.task.dynamics.step_cost + min(10, outcomes / 150_000)))

    def _growth(self, check: ConvergenceCheck) -> float:
        """By how much to multiply the steps. A check costs as much as some millions of them."""
        if self.task.in_python or not check.allowed_gap:
            return 2
        return float(np.clip(1.2 * check.gap / check.allowed_gap, 1.5, 3))

    def finish(self) -> Result:
        runs = self.runs
        plans = [self.final_plans[run] for run in range(len(runs.numbers))]
        with self.attaching_partial_result():
            validated = [
                Validation(
                    self.task, self.job, plan, runs.index.result_index([run]), runs.seed, runs.numbers[run]
                ).run()
                for run, plan in enumerate(plans)
            ]
        q, reports = zip(*validated, strict=True)
        gain = np.array([plan.value for plan in plans]) if self.job.problem.average else None
        if (runs.steps > self.counting.iid_steps).any():
            runs.logs_iid_episodes_only = True
            runs.notes["returns"] = "are those of the first episodes; later ones used quasi-Monte Carlo"
        learned = Learned(np.array(q), self.counting.visits, gain)
        result = runs.result(single=self.request.runs is None, check=False, learned=learned, reports=reports)
        if self.open_ended:
            self.warn_unless_converged(result)
        return result
