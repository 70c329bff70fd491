"""Runs the default learner for continuous states: in stages, keeping the policy that real episodes favour."""

import copy
import time
import warnings

import numpy as np

from ..core.errors import ConvergenceWarning
from ..engine.job import Job
from ..engine.request import Request
from ..engine.rollouts import Played, play_for
from ..results.result import Result
from ..results.verdict import GO_ON, Verdict

STAGES = 20
LATE = 5  # stages, in which it should have stopped improving
SHARE_PLAYED = 0.1  # of the steps
NOTABLE = 0.05  # of the whole improvement


def keep_best(request: Request, job: Job) -> Result:
    runs = request.begin(job)
    first, total = runs.spent().copy(), runs.memory[f"run.{job.budget.clock}_budget"].copy()
    seeds = [np.random.SeedSequence([request.seed, run]).generate_state(2).tolist() for run in runs.numbers]
    trials = [_Trials(job, seed) for seed, _ in seeds]
    with request.keeping_work(runs):
        try:
            for stage in range(1, STAGES + 1):
                before = runs.steps.copy()
                runs.allow(first + (total - first) * stage // STAGES)
                runs.advance(request.workers, request.progress)
                began, result = time.perf_counter(), runs.result(single=request.runs is None)
                for run, trial in enumerate(trials):
                    steps = int(SHARE_PLAYED * (runs.steps[run] - before[run]))
                    if stage == 1 and request.resume is not None:
                        trial.play(request.resume[run], steps)
                    trial.play(result[run], steps)
                runs.seconds += time.perf_counter() - began
                if request.is_called_off(runs):
                    break
        finally:
            runs.allow(total)  # what is left, should the work be resumed
        verdicts = [trial.verdict(seed) for trial, (_, seed) in zip(trials, seeds, strict=True)]
    result = runs.result(single=request.runs is None)
    arrays = result.arrays | {"weights": np.array([trial.best.weights for trial in trials])}
    result = type(result)(result.layout, result.origin, arrays, result.history, None, result.checkpoint).judged_by(
        verdicts
    )
    if (
        (request.episodes, request.steps) == (None, None)
        and "stopped" not in runs.notes
        and not np.all(result.converged)
    ):
        warnings.warn(f"{job.task.name}: {result.facts()['verdict']}", ConvergenceWarning, stacklevel=4)
    return result


class _Trials:
    """One run's policies, each played on the same random numbers."""

    best: Result
    leader: Played  # its episodes

    def __init__(self, job: Job, seed: int) -> None:
        self.task, self.gamma, self.seed = copy.copy(job.task.source), job.gamma, seed
        self.task.max_steps = job.max_steps
        self.least_steps = 4 * min(job.max_steps or 1000, 1000)
        self.played: list[Played] = []

    def play(self, policy: Result, steps: int) -> None:
        self.steps = max(steps, self.least_steps)
        self.played.append(play_for(self.task, policy, self.gamma, self.seed, self.steps, reseeds=True))
        if len(self.played) == 1 or _lead(self.played[-1], self.leader)[0] >= 0:
            self.best, self.leader = policy, self.played[-1]

    def verdict(self, seed: int) -> Verdict:
        """From other episodes than chose the policy, since those would flatter it."""
        estimate = play_for(self.task, self.best, self.gamma, seed, 2 * self.steps).estimate(self.gamma)
        at_random = play_for(self.task, "uniform", self.gamma, self.seed, self.steps, reseeds=True)
        late_gain, error = min(_lead(self.leader, earlier) for earlier in self.played[:-LATE] or self.played)
        whole_gain, noise = _lead(self.leader, at_random)
        doubt = ""
        if not whole_gain > 2 * noise:
            doubt = f"it does no better than acting at random. Check that the task pays a reward. {GO_ON}."
        elif len(self.played) <= LATE or late_gain > max(2 * error, NOTABLE * whole_gain):
            doubt = f"it was still improving. {GO_ON}."
        return Verdict(doubt, np.inf, np.nan, estimate)


def _lead(one: Played, other: Played) -> tuple[float, float]:
    """The mean difference over the episodes that both played, and its standard error."""
    n = min(len(one.returns), len(other.returns))
    difference = one.returns[:n] - other.returns[:n]
    return (float(difference.mean()), float(difference.std() / np.sqrt(n))) if n else (0.0, np.inf)
