"""Does what some studies still lack: each setting's runs, and then the best one's fresh runs."""

import functools
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator

from ..core import checks, files
from ..core.progress import bar, deferred_interrupt
from . import batches
from .batches import Share, Watch
from .plan import Plan
from .study import Study

WORK_PER_SAVE = 20  # so that saving takes at most a twentieth of the time


class _CalledOff(Exception):
    pass


class Sweep:
    """It has a study, and a file or None, for each of the plan's measures. They are all read off the same runs."""

    def __init__(
        self,
        plan: Plan,
        studies: list[Study],
        outs: list[files.PathLike | None],
        callback: Callable[[Study], object] | None,
    ) -> None:
        self.plan = plan
        self.studies = studies
        self.outs = outs
        self.callback = callback
        self.watch = Watch()
        self.n_settings = len(plan.algorithms)
        self.n_runs = studies[0].runs
        self._save_at = 0.0

    def carry_out(self) -> bool:
        """Gives whether the callback stopped it."""
        self._unsaved = [(one, out) for one, out in zip(self.studies, self.outs, strict=True) if not one.complete]
        if not self._unsaved:
            return False
        self._timed_at = time.perf_counter()
        try:
            with bar(self.studies[0].design.source, self._fraction_done, self.plan.request.progress):
                self._complete()
        except _CalledOff:
            return True
        return False

    def _complete(self) -> None:
        try:
            self._fill([{row: row for row in range(self.n_settings)}] * len(self.studies), 0)
            winners = [{} if study.complete else {self.n_settings: study.ranking()[0]} for study in self.studies]
            if any(winners):
                self._fill(winners, self.n_runs)
        finally:
            try:
                self._save()
            finally:
                self.watch.stop_all()

    def _fill(self, wanted: list[dict[int, int]], first_number: int) -> None:
        """`wanted` has, for each study, the setting of each row."""
        from ..engine.workers import Workers

        workers = Workers(self.plan, self.plan.request.workers, self.plan.stepped)
        finished = workers.map(functools.partial(batches.run, watch=self.watch), self._batches(wanted, first_number))
        try:
            for outcomes in finished:
                with deferred_interrupt():
                    for outcome in outcomes:
                        self.watch.under_way.pop((outcome.row, outcome.first), None)
                        self.studies[outcome.measure].stats.add(outcome)
                for outcome in outcomes:
                    if self.callback is not None and checks.is_true(self.callback(self.studies[outcome.measure])):
                        raise _CalledOff
                if time.perf_counter() > self._save_at:
                    self._save()
        except BaseException:
            self.watch.stop.set()
            with warnings.catch_warnings(action="ignore"):  # joblib points out that work is being dropped
                finished.close()
            raise

    def _batches(self, wanted: list[dict[int, int]], first_number: int) -> Iterator[Share]:
        numbers = range(first_number, first_number + self.n_runs)
        keep = self.studies[0].design.keep
        online_size = self.plan.batch_size(self.n_runs, max(map(len, wanted)))
        sharing = defaultdict(list)
        for measure, setting_of_row in enumerate(wanted):
            for row, setting in setting_of_row.items():
                sharing[row, setting, int(self.studies[measure].stats.done[row])].append(measure)
        for (row, setting, done), measures in sharing.items():
            size = online_size if self.plan.is_online(setting) else 1
            for first in range(done, self.n_runs, size):
                if all(self.studies[measure].stats.finished(row) for measure in measures):
                    break
                yield Share(row, setting, numbers[first : first + size], first, max(0, keep - first), measures)

    def _save(self) -> None:
        now = time.perf_counter()
        for study, out in self._unsaved:
            study.seconds += now - self._timed_at
            if out is not None and (study.stats.steps.any() or study.complete):
                study.save(out)
                self._save_at = now + WORK_PER_SAVE * (time.perf_counter() - now)
        self._timed_at = now

    def _fraction_done(self) -> float:
        tallies = [study.stats for study in self.studies]
        done = min(stats.done.sum() + self.n_runs * sum(one is not None for one in stats.failures) for stats in tallies)
        under_way = sum(self.watch.under_way.copy().values())
        return (done + under_way) / (self.n_runs * (self.n_settings + (self.n_settings > 1)))
