"""`sweep`."""

import itertools
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

import numpy as np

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
from .several import Studies
from .study import Study

_LISTS = list, tuple, dict, np.ndarray
USUAL_RUNS = 30
WORK_PER_SAVE = 20  # so that saving takes at most a twentieth of the time


class _Options(TypedDict, total=False):
    episodes: int | None
    steps: int | None
    runs: int | None
    seed: int | None
    max_steps: int | None
    horizon: int | None
    workers: int | None
    passes: int | None
    progress: bool | None
    policy: Any
    behavior: Any
    checkpoints: Any
    minimize: bool | None
    keep: int
    out: files.PathLike | None
    callback: Callable[[Study], Any] | None


@overload
def sweep(  # type: ignore[overload-overlap]
    source: list[Any] | dict[str, Any],
    algorithms: Any,
    *,
    gamma: Any = None,
    measure: Any = None,
    **options: Unpack[_Options],
) -> Studies: ...
@overload
def sweep(  # type: ignore[overload-overlap]
    source: Any, algorithms: Any, *, gamma: list[Any], measure: Any = None, **options: Unpack[_Options]
) -> Studies: ...
@overload
def sweep(  # type: ignore[overload-overlap]
    source: Any, algorithms: Any, *, gamma: Any = None, measure: list[Any], **options: Unpack[_Options]
) -> Studies: ...
@overload
def sweep(
    source: Any, algorithms: Any, *, gamma: Any = None, measure: Any = None, **options: Unpack[_Options]
) -> Study: ...
def sweep(
    source: Any,
    algorithms: Any,
    *,
    gamma: Any = None,
    episodes: int | None = None,
    steps: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
    max_steps: int | None = None,
    horizon: int | None = None,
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
    callback: Callable[[Study], Any] | None = None,
) -> Study | Studies:
    """Compare some settings on the same seeds.

    After Ctrl-C or an error, the exception's `result` is the study so far.

    Args:
        source: a task or a log, as for `train`; or a list of them, or a dict of them by name.
        algorithms: one, a list such as `grid` gives, or a dict of them by label.
        gamma: the discount, from 0 to 1, or "average"; or a list of those. By default 0.99.
        episodes: each run's budget.
        steps: each run's budget, in place of `episodes`. By default, one that suits the costliest setting.
        runs: how many seeds. By default 30.
        seed: a whole number. By default a fresh one, or that of `out`.
        max_steps: cuts each episode after this many steps, in place of the task's time limit.
        horizon: episodes end after this many steps, and a state is `(t, state)`.
        workers: how many threads. By default, one for each core.
        passes: the budget on a log.
        progress: whether to show a bar. By default, only for long work on a terminal or in a notebook.
        policy: a policy to predict. Without it, the settings learn to act.
        behavior: the policy that acts while another is predicted.
        measure: "return" (per episode while learning; the default), "reward" (per step; the default where no episode
            ends), "regret" (in all, against `solve`), "value" (the greedy policy's, exact), "rms" (the default with
            `policy`), or a function from a `Result` of several runs to one number for each; or a list of those.
        checkpoints: a number of evenly spaced ones, or a list, in the budget's unit. "value", "rms" and a function are
            measured at each, and a run's score is their mean.
        minimize: whether lower is better. By default, only for "rms" and "regret".
        keep: how many runs keep their own curves.
        out: a ".npz" file in which finished work is stored as it comes. The same call goes on from it. Several studies
            go to "name-1.npz", "name-2.npz" and so on.
        callback: gets the study so far after each batch of runs, and stops the sweep by returning True.

    Returns:
        A `Study`, or `Studies` if `source`, `gamma` or `measure` lists some.

    Example:
        study = tabrl.sweep("CliffWalking-v1", tabrl.grid(tabrl.Sarsa, alpha=[0.1, 0.5]), episodes=500, runs=1000)
    """
    labels, listed = settings.labelled(algorithms)
    combinations = list(itertools.product(*map(_each, ("source", "gamma", "measure"), (source, gamma, measure))))
    several = any(isinstance(given, _LISTS) for given in (source, gamma, measure))
    paths = [out if out is None or not several else _numbered(out, k) for k in range(len(combinations))]
    files.check_outputs(*((path, files.STUDY) for path in paths))
    stored = [None if path is None else _stored(path) for path in paths]
    seed = checks.seed(stored[0].design.seed if seed is None and stored[0] is not None else seed)
    budget, sweeps, keys = (episodes, steps, passes), [], []
    for ((name, one), (_, discount), (_, what)), path, earlier in zip(combinations, paths, stored, strict=True):
        request = Request(
            None,
            discount,
            seed,
            USUAL_RUNS if runs is None else runs,
            max_steps,
            workers,
            progress,
            None,
            *budget,
            horizon,
        )
        request.may_stop_itself = False  # settings are compared on one budget
        plan = Plan(open_source(one), listed, request, policy, behavior, what, checkpoints, minimize)
        sweeps.append(_Sweep(plan, _study(plan, labels, keep, what, path, earlier), path, callback))
        design = sweeps[-1].study.design
        keys.append((name or design.source, design.gamma, what if isinstance(what, str) else design.measure))
    if len(set(keys)) < len(keys):
        raise TabrlError(f"Two of these studies are both {max(keys, key=keys.count)}. Give sources as a dict, by name.")
    answer = Studies(keys, [one.study for one in sweeps]) if several else sweeps[0].study
    try:
        for one in sweeps:
            if not one.study.complete and one.carry_out():
                break
    except KeyboardInterrupt:
        raise Interrupted(answer) from None
    except Exception as error:
        error.result = answer  # type: ignore[attr-defined]
        raise
    return answer


def _each(name: str, given: Any) -> list[tuple[str, Any]]:
    """Each one that is listed, with its name if it has one."""
    if not isinstance(given, _LISTS):
        return [("", given)]
    if not len(given):
        raise TabrlError(f"{name} lists nothing.")
    return list(given.items()) if isinstance(given, dict) else [("", one) for one in given]


def _numbered(out: files.PathLike, k: int) -> Path:
    return Path(out).with_stem(f"{Path(out).stem}-{k + 1}")


def _study(plan: Plan, labels: list[str], keep: int, measure: Any, out: Any, stored: Study | None) -> Study:
    """A new one, or the `stored` one to go on from."""
    design = _design(plan, labels, keep)
    if out is not None:
        from .fingerprint import fingerprint

        design = replace(design, fingerprint=fingerprint(plan.job(0), measure if callable(measure) else None))
    if stored is not None and (difference := design.difference_from(stored.design)):
        raise TabrlError(f"{out} holds a different sweep: {difference}. Choose another name, or remove that file.")
    return Study(design) if stored is None else Study(design, stored.tally, stored.seconds)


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


class _CalledOff(Exception):
    pass


class _Sweep:
    """Does what a study still lacks: each setting's runs, and then the best one's fresh runs."""

    def __init__(self, plan: Plan, study: Study, out: files.PathLike | None, callback: Any) -> None:
        self.plan, self.study, self.tally, self.out, self.watch = plan, study, study.tally, out, Watch()
        self.callback, self._save_at = callback, 0.0

    def carry_out(self) -> bool:
        """Gives whether the callback stopped it."""
        self._began = time.perf_counter() - self.study.seconds
        try:
            with bar(self.study.design.source, self._fraction_done, self.plan.request.progress):
                self._complete()
        except _CalledOff:
            return True
        return False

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
                if (
                    self.callback is not None
                    and isinstance(stop := self.callback(self.study), bool | np.bool_)
                    and stop
                ):
                    raise _CalledOff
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
