"""The trainer of the default for continuous states. It learns in stages, and keeps the policy that earns most."""

import time
from dataclasses import replace

import numpy as np

from ..engine.job import Job
from ..evaluation.selection import Selection
from ..results.convergence import GO_ON, ConvergenceReport
from ..results.result import Result
from ..sources.task import Task
from .online import OnlineTrainer
from .request import Request

STAGES = 20
LATE_STAGES = 5  # in which it should have stopped improving
ROLLOUT_SHARE = 0.1  # of a stage's steps
NOTABLE_GAIN = 0.05  # as a share of the whole gain over acting at random
Z = 2  # standard errors, past which a gain is not chance


class KeepBestTrainer(OnlineTrainer):
    def __init__(self, request: Request, job: Job, task: Task) -> None:
        super().__init__(request, job, task)
        limited = task.renamed(task.name, job.max_steps)
        self.selections = [Selection[Result](limited, job.gamma, request.seed, run) for run in self.runs.numbers]
        self.first = self.runs.spent().copy()
        self.total = self.runs.budget().copy()
        self.stage = 0

    def advance(self) -> None:
        runs = self.runs
        before = runs.steps.copy()
        self.stage += 1
        try:
            runs.set_budget(self.first + (self.total - self.first) * self.stage // STAGES)
            runs.advance(self.request.workers, self.request.progress)
        finally:
            runs.set_budget(self.total)  # what is left, should the work be resumed
        least = 4 * min(self.job.max_steps or 1000, 1000)
        self.rollout_steps = np.maximum(least, (ROLLOUT_SHARE * (runs.steps - before)).astype(int)).tolist()

    def assess(self) -> bool:
        began = time.perf_counter()
        result = self.runs.result(single=self.request.runs is None)
        for run, selection in enumerate(self.selections):
            if self.stage == 1 and self.request.resume is not None:
                selection.add(self.request.resume[run], self.rollout_steps[run])
            selection.add(result[run], self.rollout_steps[run])
        self.runs.seconds += time.perf_counter() - began
        return self.call_back() or self.stage == STAGES

    def finish(self) -> Result:
        with self.attaching_partial_result():
            reports = list(map(_report, self.selections, self.rollout_steps, strict=True))
        last = self.runs.result(single=self.request.runs is None)
        weights = np.array([selection.best.weights for selection in self.selections])
        best = last.stored_policy.with_values(replace(last.value_function, runs=len(weights), weights=weights))
        result = Result(last.origin, best, last.counters, last.history, last.checkpoint, reports)
        if not self.request.has_budget:
            self.warn_unless_converged(result)
        return result


def _report(selection: Selection[Result], steps: int) -> ConvergenceReport:
    estimate = selection.measure(selection.best, 2 * steps).estimate(selection.gamma)
    whole_gain = selection.lead_over(selection.play("uniform", steps))
    earlier = selection.played[:-LATE_STAGES] or selection.played
    late_gain = min(map(selection.lead_over, earlier), key=lambda lead: (lead.mean(), lead.standard_error()))
    is_improving = late_gain.mean() > max(Z * late_gain.standard_error(), NOTABLE_GAIN * whole_gain.mean())
    beats_random = whole_gain.mean() > Z * whole_gain.standard_error()
    has_levelled_off = len(selection.played) > LATE_STAGES and not is_improving
    reason = "" if has_levelled_off else f"it was still improving. {GO_ON}."
    if not beats_random:
        reason = f"it does no better than acting at random. Check that the task pays a reward. {GO_ON}."
    return ConvergenceReport(converged=beats_random and has_levelled_off, reason=reason, estimate=estimate)
