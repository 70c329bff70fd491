"""The trainer of algorithms that learn step by step: advance, assess, and finish."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ..algorithms.problem import Learned
from ..core import checks, progress
from ..core.errors import TabrlError
from ..engine.job import Job
from ..logs.log import Log
from ..results.result import Result
from ..sources.dynamics.python_env import PythonEnvDynamics, RecordedEnv
from ..sources.task import Task
from .jobs import control_job, prediction_jobs, start_runs
from .request import Request
from .trainer import Trainer, attaching_result

PAUSES = 100  # in a budget, for the callback or the curve


class OnlineTrainer(Trainer):
    """This one spends a fixed budget. A subclass changes `advance`, `assess` and `finish`."""

    stops_itself: ClassVar[bool] = False  # whether it needs no budget

    @classmethod
    def train(cls, request: Request, source: Task | Log, behavior: object) -> Result:
        job = control_job(request, source, behavior, open_ended=cls.stops_itself)
        return cls._run_all(request, [job], job.task)[0]

    @classmethod
    def predict(
        cls,
        request: Request,
        source: Task | Log,
        target_policies: list[Any],
        behavior: object,
        actions: Iterable[Any] | None,
    ) -> list[Result]:
        if len(target_policies) > 1 and request.resume is not None:
            raise TabrlError("resume goes on from one result, so give it with that result's own policy.")
        if len(target_policies) > 1 and behavior is None and not isinstance(source, Log):
            raise TabrlError(
                'Several policies learn from one stream of steps. Say what acts, as in behavior="uniform".'
            )
        jobs = prediction_jobs(request, source, target_policies, behavior, actions, open_ended=cls.stops_itself)
        return cls._run_all(request, _sharing_steps(jobs), jobs[0].task)

    @classmethod
    def _run_all(cls, request: Request, jobs: list[Job], task: Task) -> list[Result]:
        """All the learning comes first, since the rollouts of `finish` would move an environment that jobs share."""
        trainers = [cls(request, job, task) for job in jobs]
        for trainer in trainers:
            trainer.learn()
        return [trainer.finish() for trainer in trainers]

    def __init__(self, request: Request, job: Job, task: Task) -> None:
        self.request = request
        self.task = task  # on which to play rollouts
        self.runs = start_runs(request, job)

    @property
    def job(self) -> Job:
        return self.runs.job

    def learn(self) -> None:
        with self.attaching_partial_result():
            self.advance()
            while not self.assess():
                self.advance()

    def advance(self) -> None:
        """Take the next steps. Here those are the whole budget."""
        if self.request.callback is None and not self._may_never_end:
            self.runs.advance(self.request.workers, self.request.progress)
        else:
            self._advance_with_pauses()

    def assess(self) -> bool:
        """Return True when learning is done. Otherwise extend the runs' budget, for the next `advance`."""
        return True

    def finish(self) -> Result:
        return self.runs.result(single=self.request.runs is None, is_last=True)

    def learned_so_far(self) -> Learned | None:
        """For a callback or an interruption. None leaves it to the algorithm to read."""
        return None

    def call_back(self) -> bool:
        """Give whether the callback asks to stop."""
        if self.request.callback is None:
            return False
        result = self.runs.result(single=self.request.runs is None, learned=self.learned_so_far())
        result.checkpoint = {name: array.copy() for name, array in result.checkpoint.items()}
        if checks.is_true(self.request.callback(result)):
            self.runs.note_early_stop("by the callback")
        return self.runs.stopped_early

    @property
    def _may_never_end(self) -> bool:
        """Whether a run may spend its budget in one episode. Its curve then needs marks of its cumulative reward."""
        job = self.job
        is_limited = job.max_steps is not None and job.max_steps < job.budget.amount
        return job.budget.unit == "steps" and not (is_limited or job.task.dynamics.terminates or self.stops_itself)

    def _advance_with_pauses(self) -> None:
        runs = self.runs
        request = self.request
        first = runs.spent().copy()
        total = runs.budget().copy()
        most = int((total - first).max())
        stride = max(1, (request.every or 0) * self.job.budget.scale or -(-most // PAUSES))
        # An environment is in one place at a time, so its runs take turns only if a callback must see them all.
        together = request.callback is not None or not self.job.task.in_python
        numbers = np.arange(len(total))
        n_marks = len(runs.cumulative_reward)
        groups = [numbers >= 0] if together else (numbers == run for run in numbers)
        with progress.bar(
            self.task.name, lambda: float((runs.spent() - first).mean()) / max(1, most), request.progress
        ):
            try:
                for group in groups:
                    for mark, done in enumerate(range(stride, most + stride, stride), n_marks):
                        is_last = request.callback is None and runs.memory.run.episodes.any()
                        goal = total if is_last else np.minimum(total, first + done)
                        runs.set_budget(np.where(group, goal, runs.spent()))
                        runs.advance(request.workers)
                        if self._may_never_end and not runs.memory.run.episodes.any():
                            runs.mark_cumulative_reward(mark, group)
                        if is_last:
                            break
                        if self.call_back():
                            return
            finally:
                runs.set_budget(total)

    def attaching_partial_result(self) -> AbstractContextManager[None]:
        return attaching_result(self._partial_result)

    def _partial_result(self) -> Result | None:
        runs = self.runs
        if not (runs.intact and runs.steps.any()):
            return None
        runs.note_early_stop("early")
        return runs.result(single=self.request.runs is None, check=False, learned=self.learned_so_far())


def _sharing_steps(jobs: list[Job]) -> list[Job]:
    """A compiled source repeats itself from the seed. An environment need not, and is slow, so it is recorded."""
    task = jobs[0].task
    if len(jobs) == 1 or not isinstance(task.dynamics, PythonEnvDynamics):
        return jobs
    recorded = RecordedEnv(task.dynamics.env)
    return [replace(job, task=replace(task, dynamics=replace(task.dynamics, env=recorded.replay()))) for job in jobs]
