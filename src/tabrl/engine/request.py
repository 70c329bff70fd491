"""The settings that `train`, `predict` and `sweep` share: checked, completed from a resumed result, and carried out."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..algorithms import Algorithm, Batch, compare, default_algorithm
from ..core import checks, progress
from ..core.errors import Interrupted, TabrlError
from ..jit.hashing.fingerprint import Match, warn_unchecked
from ..logs.log import Log
from ..results.result import Result
from ..results.timing import horizon_of, in_time
from ..sources.replay import ReplayTask
from ..sources.task import Task
from .budget import Budget
from .job import Job, build, checked, suited
from .resolve import open_task
from .runner import Runs

STAGES = 100  # of a budget
MOST_RUNS = 10**9


@dataclass
class Request:
    algorithm: Any = None
    gamma: float | str | None = None
    seed: Any = None
    runs: int | None = None
    max_steps: int | None = None
    workers: int | None = None
    progress: bool | None = None
    resume: Result | None = None
    episodes: int | None = None
    steps: int | None = None
    passes: int | None = None
    horizon: int | None = None
    callback: Callable[[Result], Any] | None = None
    every: int | None = None  # of the budget's unit, between calls of the callback
    first_run: int = 0
    may_stop_itself: bool = True  # whether a learner that can may go without a budget

    def __post_init__(self) -> None:
        if self.resume is not None:
            self._follow(self.resume)
        if self.callback is not None and not callable(self.callback):
            raise TabrlError(f"callback must be a function of the result so far, not {self.callback!r}.")
        if self.every is not None and self.callback is None:
            raise TabrlError("every says how often to call the callback. Give callback, or leave every out.")
        self.every = None if self.every is None else checks.count("every", self.every)
        self.seed = checks.seed(self.seed)
        self.runs = None if self.runs is None else checks.count("runs", self.runs, 1, MOST_RUNS)
        self.workers = None if self.workers in (None, -1) else checks.count("workers", self.workers, 1, 4096)

    def _follow(self, earlier: Any) -> None:
        if not isinstance(earlier, Result) or not earlier.checkpoint:
            raise TabrlError("resume takes a result of train or predict that learned step by step.")
        for name in ("gamma", "seed", "runs"):
            if getattr(self, name) not in (None, getattr(earlier, name)):
                raise TabrlError(f"The result to resume has {name}={getattr(earlier, name)!r}. Leave {name} out.")
            setattr(self, name, getattr(earlier, name))
        self.algorithm = earlier.algorithm if self.algorithm is None else self.algorithm
        self.first_run, self.horizon = earlier.origin.first_run, self.horizon or earlier.origin.horizon
        self.max_steps = earlier.origin.max_steps if self.max_steps is None else self.max_steps

    def discount(self, policy: Any = None) -> Any:
        return checks.gamma(self.gamma, policy)

    def batch(self) -> Batch:
        """The algorithm for a log that is solved, not replayed."""
        for name in ("episodes", "steps", "passes", "runs", "max_steps", "horizon", "callback"):
            if getattr(self, name) is not None:
                raise TabrlError(
                    f"Batch solves the whole log at once, so {name} has no meaning. To replay it, use QLearning or TD."
                )
        return self.algorithm or Batch()

    def control(self, source: Any, behavior: Any = None) -> Job:
        if behavior is not None and not isinstance(source, Log):
            raise TabrlError("In train, behavior says how a log was made. Here the learner acts.")
        task = open_task(ReplayTask(source, False, behavior) if isinstance(source, Log) else source, self.horizon)
        task, algorithm = self._matched(task, predicting=False)
        return build(task, algorithm, self.discount(), self._budget(task, algorithm), self.max_steps)

    def predictions(
        self, source: Any, targets: list[Any], behavior: Any = None, actions: Iterable[Any] | None = None
    ) -> list[Job]:
        if actions is not None and not isinstance(source, Log):
            raise TabrlError('actions says what "uniform" spans in a log. Here it spans the legal actions.')
        self.horizon = self.horizon or horizon_of(*targets)
        task = open_task(
            ReplayTask(source, True, behavior, actions) if isinstance(source, Log) else source, self.horizon
        )
        task, algorithm = self._matched(task, predicting=True)
        acting = in_time(behavior, self.horizon)
        given = [task.policies(in_time(one, self.horizon), acting, algorithm.needs_ratios) for one in targets]
        budget = self._budget(task, algorithm)
        discounts = map(self.discount, targets)
        return [
            build(task, algorithm, gamma, budget, self.max_steps, one)
            for gamma, one in zip(discounts, given, strict=True)
        ]

    def _matched(self, task: Task, predicting: bool) -> tuple[Task, Algorithm]:
        algorithm = (
            default_algorithm(task.is_continuous, predicting) if self.algorithm is None else checked(self.algorithm)
        )
        return suited(task, algorithm, self.max_steps, predicting), algorithm

    @property
    def _has_budget(self) -> bool:
        return (self.episodes, self.steps, self.passes) != (None, None, None)

    @property
    def _was_interrupted(self) -> bool:
        """Whether the result to resume has a budget to finish."""
        return self.resume is not None and self.resume.origin.span is not None and "stopped" in self.resume.origin.notes

    def _budget(self, task: Task, algorithm: Algorithm) -> Budget:
        if self.may_stop_itself and algorithm.stops_itself and not (self._has_budget or self._was_interrupted):
            return Budget("steps", 0)
        budget = Budget.of(task, self.episodes, self.steps, self.passes, algorithm.cost)
        if self.resume is None or self.resume.origin.span is None:
            return budget
        amount, clock = self.resume.origin.span
        if not self._has_budget:
            budget = Budget(self.resume.origin.unit, amount // budget.scale, budget.scale)
        return replace(budget, first_span=(amount, clock))

    def carry_out(self, job: Job) -> Result:
        runs = self.begin(job)
        with self.keeping_work(runs):
            self.advance(runs)
        return runs.result(single=self.runs is None)

    def advance(self, runs: Runs) -> bool:
        """Do all that is allowed, pausing for the callback and the curve. Gives whether the callback stopped it."""
        job, first = runs.job, runs.spent().copy()
        if self.callback is None and not job.may_never_end:
            runs.advance(self.workers, self.progress)
            return False
        total = runs.memory[f"run.{job.budget.clock}_budget"].copy()
        most = int((total - first).max())
        stride = max(1, (self.every or 0) * job.budget.scale or -(-most // STAGES))
        # An environment is in one place at a time, so its runs take turns only if a callback must see them all.
        together = self.callback is not None or not job.task.in_python
        numbers, marked = np.arange(len(total)), len(runs.earnings)
        groups = [numbers >= 0] if together else (numbers == run for run in numbers)
        with progress.bar(job.task.name, lambda: float((runs.spent() - first).mean()) / max(1, most), self.progress):
            try:
                for group in groups:
                    for mark, done in enumerate(range(stride, most + stride, stride), marked):
                        last = self.callback is None and runs.memory["run.episodes"].any()
                        runs.allow(np.where(group, total if last else np.minimum(total, first + done), runs.spent()))
                        runs.advance(self.workers)
                        runs.mark_earnings(mark, group)
                        if last:
                            break
                        if self.is_called_off(runs):
                            return True
            finally:
                runs.allow(total)
        return False

    def is_called_off(self, runs: Runs) -> bool:
        if self.callback is None:
            return False
        result = runs.result(single=self.runs is None)
        result.checkpoint = {name: array.copy() for name, array in result.checkpoint.items()}
        if stop := checks.is_true(self.callback(result)):
            runs.notes["stopped"] = "by the callback; resume goes on from here"
        return stop

    def begin(self, job: Job) -> Runs:
        """The runs, restored if they are resumed, and allowed their budget."""
        runs = Runs(job, self.seed, range(self.first_run, self.first_run + (self.runs or 1)))
        if self.resume is not None:
            check_same_rule(job.algorithm, self.resume.algorithm)
            runs.restore(self.resume)
        if self.resume is None or self._has_budget or runs.memory.finished().all():
            runs.allow(runs.spent() + job.budget.amount * job.budget.scale)
        return runs

    @contextmanager
    def keeping_work(self, runs: Runs) -> Iterator[None]:
        """Whatever stops the work, Ctrl-C too, carries what has been learned."""
        try:
            yield
        except BaseException as error:
            if not (runs.intact and runs.steps.any()):
                raise
            runs.notes["stopped"] = "early; resume goes on from here"
            result = runs.result(single=self.runs is None, check=False)
            if isinstance(error, KeyboardInterrupt):
                raise Interrupted(result) from None
            error.result = result  # type: ignore[attr-defined]
            error.add_note("What tabrl had learned by then is in this exception's .result.")
            raise


def check_same_rule(algorithm: Any, saved: Any) -> None:
    match = compare(algorithm, saved)
    if match is Match.UNKNOWN:
        warn_unchecked(repr(saved))
    if match is not Match.CHANGED:
        return
    if repr(algorithm) == repr(saved):
        raise TabrlError(f"The code of {saved!r}, or something that it uses, has changed since this run began.")
    raise TabrlError(f"The result to resume was learned by {saved!r}. Give that algorithm, or leave algorithm out.")
