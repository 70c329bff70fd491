"""`sweep`."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..core import checks, files
from ..core.errors import Interrupted, TabrlError
from ..core.progress import bar, deferred_interrupt
from ..engine.request import Request
from ..engine.resolve import open_source
from ..results import storage
from . import settings
from .batches import Share, Watch
from .design import Design
from .plan import Plan
from .study import Study

USUAL_RUNS = 30
WORK_PER_SAVE = 20  # so that saving takes at most a twentieth of the time


def sweep(
    source: Any,
    algorithms: Any,
    *,
    gamma: float | str | None = None,
    episodes: int | None = None,
    steps: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
    max_steps: int | None = None,
    workers: int | None = None,
    passes: int | None = None,
    progress: bool | None = None,
    policy: Any = None,
    behavior: Any = None,
    measure: Any = None,
    checkpoints: Any = None,
    minimize: bool | None = None,
    keep: int = 0,
    out: files.PathLike | None = None,
) -> Study:
    """Compare `algorithms`, a list or a dict by label, on the same `runs` seeds. With `policy`, they predict.

    `measure` is "return" (per episode while learning; the default), "value" (the greedy policy's, exact), "rms" (the
    default with `policy`), or a function from a `Result` of several runs to one number for each. Higher is better,
    except for "rms" or with `minimize`. `checkpoints` is a number of evenly spaced ones, or a list, in the budget's
    unit; a table is measured at each, and a run's score is their mean. The first `keep` runs keep their own curves.

    With `out`, finished work is stored there as it comes, and the same call goes on from it. After Ctrl-C or an
    error, the exception's `result` is the study so far. Other settings are as in `train`, but `runs` defaults to 30.
    """
    labels, listed = settings.labelled(algorithms)
    files.check_outputs((out, files.STUDY))
    stored = None if out is None else _stored(out)
    seed = stored.design.seed if seed is None and stored is not None else seed
    runs = USUAL_RUNS if runs is None else runs
    request = Request(None, gamma, seed, runs, max_steps, workers, progress, None, episodes, steps, passes)
    request.may_stop_itself = False  # settings are compared on one budget
    plan = Plan(open_source(source), listed, request, policy, behavior, measure, checkpoints, minimize)
    design = _design(plan, labels, keep)
    if out is not None:
        from .fingerprint import fingerprint

        design = replace(design, fingerprint=fingerprint(plan.job(0), measure if callable(measure) else None))
    if stored is not None and (difference := design.difference_from(stored.design)):
        raise TabrlError(f"{out} holds a different sweep: {difference}. Choose another name, or remove that file.")
    study = Study(design) if stored is None else Study(design, stored.tally, stored.seconds)
    if not study.complete:
        _Sweep(plan, study, out).carry_out()
    return study


def _stored(out: files.PathLike) -> Study | None:
    if not files.has_content(out):
        return None
    stored: Study = storage.load(out, lambda kind: Study)
    if not stored.design.fingerprint:
        raise TabrlError(f"{out} holds something other than the work of a sweep with out=. Choose another name.")
    return stored


def _design(plan: Plan, labels: list[str], keep: int) -> Design:
    job, request, measure = plan.job(0), plan.request, plan.measure
    assert request.runs is not None
    return Design(
        source=job.task.name,
        how=job.task.how,
        labels=labels,
        algorithms=plan.algorithms,
        gamma=job.gamma,
        unit=job.budget.unit,
        budget=job.budget.amount,
        max_steps=job.max_steps,
        runs=request.runs,
        seed=request.seed,
        measure=measure.name,
        minimize=measure.minimize,
        checkpoints=measure.checkpoints,
        keep=min(checks.count("keep", keep, 0), request.runs),
    )


class _Sweep:
    """Does what a study still lacks: each setting's runs, and then the best one's fresh runs."""

    def __init__(self, plan: Plan, study: Study, out: files.PathLike | None) -> None:
        self.plan, self.study, self.tally, self.out, self.watch = plan, study, study.tally, out, Watch()
        self._began, self._save_at = time.perf_counter() - study.seconds, 0.0

    def carry_out(self) -> None:
        try:
            with bar(self.study.design.source, self._fraction_done, self.plan.request.progress):
                self._complete()
        except KeyboardInterrupt:
            raise Interrupted(self.study) from None
        except Exception as error:
            error.result = self.study  # type: ignore[attr-defined]
            raise

    def _complete(self) -> None:
        n_settings = len(self.study.labels)
        try:
            self._fill({row: row for row in range(n_settings)}, 0)
            if not self.study.complete:
                self._fill({n_settings: self.study.ranking()[0]}, self.tally.runs)
        finally:
            try:
                self._save()
            finally:
                self.watch.stop_all()

    def _fill(self, setting_of_row: dict[int, int], first_number: int) -> None:
        from . import workers

        size = self.plan.batch_size(self.tally.runs, len(setting_of_row))
        outcomes = workers.outcomes(self.plan, self._batches(setting_of_row, first_number, size), self.watch)
        try:
            for outcome in outcomes:
                with deferred_interrupt():
                    self.watch.under_way.pop((outcome.row, outcome.first), None)
                    self.tally.add(outcome)
                if time.perf_counter() > self._save_at:
                    self._save()
        except BaseException:
            self.watch.stop.set()
            with warnings.catch_warnings(action="ignore"):  # joblib points out that work is being dropped
                outcomes.close()
            raise

    def _batches(self, setting_of_row: dict[int, int], first_number: int, size: int) -> Iterator[Share]:
        numbers = range(first_number, first_number + self.tally.runs)
        for row, setting in setting_of_row.items():
            for first in range(self.tally.done[row], len(numbers), size):
                if self.tally.finished(row):
                    break
                yield Share(row, setting, numbers[first : first + size], first, max(0, self.study.design.keep - first))

    def _save(self) -> None:
        now = time.perf_counter()
        self.study.seconds = now - self._began
        if self.out is not None and (self.tally.steps.any() or self.study.complete):
            self.study.save(self.out)
            self._save_at = now + WORK_PER_SAVE * (time.perf_counter() - now)

    def _fraction_done(self) -> float:
        tally, n_settings = self.tally, len(self.study.labels)
        done = tally.done.sum() + tally.runs * sum(map(bool, tally.notes)) + sum(self.watch.under_way.copy().values())
        return done / (tally.runs * (n_settings + (n_settings > 1)))
