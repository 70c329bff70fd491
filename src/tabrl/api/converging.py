"""Runs the default learner until its answer is good enough, or to a cap. The stop never depends on the clock."""

import time
import warnings
from dataclasses import dataclass, field

import numpy as np

from ..algorithms import CountAndPlan
from ..core.codes import Floats
from ..core.errors import ConvergenceWarning, InfiniteValueError
from ..engine.job import Job
from ..engine.memory import bytes_per_run
from ..engine.request import Request
from ..planning.convergence import ConvergenceCheck, StopReason, check_convergence, is_discovering
from ..results.result import Result
from ..rules.interfaces import UNLIMITED
from ..sources.task import Task
from .judging import Findings, judge

ORDINARY_STEPS, FIRST_REVIEW = 2**19, 2**22
MOST_WORK = 3 * 10**9  # in steps of a small table: about a minute
MOST_OUTCOMES = 8_000_000  # about 2 GB, with the planning
MOST_TABLE_BYTES = 6 * 10**8  # of a table that grows as states are found
STEPS_FOR_NOTHING = 2**26  # after which no reward, or no ending, is taken to mean that there is none
IN_PYTHON_FIRST_REVIEW, IN_PYTHON_MOST_STEPS = 118_750, 475_000  # which leaves 25,000 to measure the answer


@dataclass
class Learning:
    """One request for `CountAndPlan`, carried out in two parts: `count`, and then `result`."""

    request: Request
    first_job: Job
    findings: dict[int, Findings] = field(default_factory=dict)

    @property
    def job(self) -> Job:
        return self.runs.job

    def count(self) -> Learning:
        self.runs = runs = self.request.begin(self.first_job)
        self.open_ended, self.began = not self.job.budget.amount, runs.steps.copy()
        self._set_draws()
        self._earlier: list[list[Floats]] = [[] for _ in runs.numbers]
        if self.open_ended:
            most = MOST_TABLE_BYTES * self.job.sizes["state"] // bytes_per_run(self.job)
            runs.states.most = max(most // 2, 2 * runs.states.n_found())
            due = np.minimum(np.maximum(self._first_review, 2 * runs.steps), self.began + self._most_steps(0))
            runs.allow(np.where(runs.memory.finished() | (runs.steps == 0), due, runs.memory["run.step_budget"]))
        with self.request.keeping_work(runs):
            while len(self.findings) < len(runs.numbers):
                if self.open_ended:
                    runs.advance(self.request.workers, self.request.progress)
                self.called_off = self.request.is_called_off(runs) if self.open_ended else self.request.advance(runs)
                began = time.perf_counter()
                for run in set(range(len(runs.numbers))) - self.findings.keys():
                    self._review(run)
                runs.seconds += time.perf_counter() - began
        return self

    def result(self, task: Task) -> Result:
        """`task` is the one on which to play fresh episodes."""
        runs, findings = self.runs, [self.findings[run] for run in range(len(self.runs.numbers))]
        with self.request.keeping_work(runs):
            settings = task, self.job, self.request.seed, self.open_ended
            judged = [judge(one, runs.states.listing([run]), *settings) for run, one in enumerate(findings)]
        q, gain, verdicts = zip(*judged, strict=True)
        learned = np.array(q), runs.memory["credit.tries"], np.array(gain) if self.job.purpose.average else None
        if (runs.steps > runs.memory["credit.ordinary_steps"]).any():
            runs.notes["returns"] = "are those of the first episodes; later ones used evenly spread draws"
        result = runs.result(single=self.request.runs is None, check=False, learned=learned).judged_by(list(verdicts))
        if self.open_ended and not self.called_off and not np.all(result.converged):
            warnings.warn(f"{task.name}: {result.facts()['verdict']}", ConvergenceWarning, stacklevel=5)
        return result

    @property
    def _first_review(self) -> int:
        return IN_PYTHON_FIRST_REVIEW if self.job.task.in_python else self.job.task.in_time_of(FIRST_REVIEW)

    def _set_draws(self) -> None:
        """Only a call with no budget leaves episodes out of its log. An environment's draws are its own affair."""
        memory, job = self.runs.memory, self.job
        if job.budget.unit == "episodes":
            memory["credit.ordinary_steps"][:] = UNLIMITED
        elif self.open_ended and (job.purpose.predicting or not job.task.in_python):
            ordinary = self._first_review // 4 if job.task.in_python else ORDINARY_STEPS
            memory["credit.ordinary_steps"][:] = ordinary

    def _most_steps(self, outcomes: int) -> int:
        """A step costs more in a simulator, and more as the counts outgrow the processor's caches."""
        if self.job.task.in_python:
            return IN_PYTHON_MOST_STEPS
        return int(MOST_WORK / (self.job.task.step_cost + min(10, outcomes / 150_000)))

    def _review(self, run: int) -> None:
        """Either record the run's findings, or allow it more steps."""
        memory, algorithm, purpose = self.runs.memory, self.job.algorithm, self.job.purpose
        assert isinstance(algorithm, CountAndPlan)
        if purpose.average:
            self.job.task.check_endless(bool(memory["policy.ends"][run]))
        counted, steps = algorithm.counted(memory, purpose, run), int(self.runs.steps[run])
        outcomes = int(memory["credit.n_outcomes"][run])
        cap = self.began[run] + self._most_steps(outcomes)
        last = not self.open_ended or steps >= 0.9 * cap or outcomes > MOST_OUTCOMES / 2
        last = last or self.called_off or run in self.runs.states.stopped
        if not last and is_discovering(counted, algorithm.tolerance):
            memory["run.step_budget"][run] = min(cap, 2 * steps)
            return
        answer = algorithm.answer(counted, purpose)
        seed = [self.request.seed, self.runs.numbers[run], steps]
        found = check_convergence(answer, algorithm.tolerance, seed, early_exit=not last)
        if found.reason is StopReason.INFINITE_VALUE and (
            answer.infinite_value > 0 or (self.open_ended and (last or steps >= STEPS_FOR_NOTHING))
        ):
            raise InfiniteValueError(
                f"At gamma=1 the value of {self.job.task.name} is infinite: as far as {steps:,} steps show, episodes "
                "never end and their rewards never stop. A time limit only cuts them. Give a gamma below 1, "
                'gamma="average" for the reward per step, or horizon= for a fixed number of steps.'
            )
        if last or found.converged or (found.reason is StopReason.NO_REWARD and steps >= STEPS_FOR_NOTHING):
            self.findings[run] = Findings.of(answer, found, self._earlier[run], self.runs.numbers[run])
            return
        self._earlier[run].append(answer.full_q())
        memory["run.step_budget"][run] = min(cap, int(steps * _growth(found, self.job.task)))


def _growth(found: ConvergenceCheck, task: Task) -> float:
    """By how much to multiply the steps. A review costs as much as some millions of them."""
    if task.in_python:
        return 2
    return float(np.clip(1.2 * found.gap / found.allowed_gap, 1.5, 3)) if found.allowed_gap else 2
