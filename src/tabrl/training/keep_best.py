"""The trainer of the default for continuous states.

It learns in rounds. Each starts afresh with more steps, on finer tiles that are fitted to all the experience so far.
The result is the policy that earns most, and it has converged if the last round only confirms the earlier ones.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..algorithms.defaults import EXPLORING, REFINING, TILES, KeepBest, RoundSettings
from ..core.box import Box
from ..core.codes import Floats
from ..engine.job import Job
from ..engine.retiling import retile, states_met, truncate_episodes
from ..evaluation.selection import Selection
from ..results.convergence import ConvergenceReport
from ..results.feature_policies import GreedyOnFeatures
from ..results.result import Result
from ..sources.dynamics.python_env import PythonEnvDynamics
from ..sources.task import Task
from .agreement import why_not_converged
from .online import OnlineTrainer
from .request import Request

STAGES = 20  # equal parts of the budget, after each of which the policy plays
ROUND_ENDS = 1, 5, STAGES
LATE_STAGES = 5  # in which the policy should have settled
LEAST_GROWTH = 3  # a round takes at least so many times the work that came before it
ROLLOUT_SHARE = 0.1 / STAGES  # of the budget, for the policy of each stage
PLAYOFF_SHARE = 0.02  # for the best policy of each round
JUDGING_SHARE = 0.03  # for each of the three policies that are judged at the end


class Round(NamedTuple):
    algorithm: KeepBest
    settings: RoundSettings
    selections: list[Selection[GreedyOnFeatures]]  # of each run

    @property
    def has_played(self) -> bool:
        return bool(self.selections[-1].played)

    def lead_over(self, other: Round) -> float:
        """Of all runs together, since a result has one set of tiles."""
        pairs = zip(self.selections, other.selections, strict=True)
        return sum(own.lead_over(theirs.best_rollouts).mean() for own, theirs in pairs)

    def best_weights(self) -> Floats:
        return np.array([selection.best.values.weights for selection in self.selections])


class KeepBestTrainer(OnlineTrainer):
    def __init__(self, request: Request, job: Job, task: Task) -> None:
        super().__init__(request, job, task.renamed(task.name, job.max_steps))
        self.first = self.runs.spent().copy()
        self.total = self.runs.budget().copy()
        self.stage = 0
        # A resumed run whose new budget is too small for a round goes on with the one that it was in.
        ends = [end for end in ROUND_ENDS if self._goal(end).max() >= (1 + LEAST_GROWTH) * self.first.max()]
        self.round_ends = dict(zip([0, *ends], ends, strict=False))  # by the stage at which each round begins
        self.earlier: Round | None = None  # the best of the rounds before the latest
        self.latest = self._new_round(REFINING)
        self.highest_return = 0.0  # or 0, which is optimistic enough where all are lower

    def _goal(self, stage: int) -> Any:
        """How much each run will have spent."""
        return self.first + (self.total - self.first) * stage // STAGES

    def _new_round(self, settings: RoundSettings) -> Round:
        assert isinstance(self.job.algorithm, KeepBest)
        new = partial(Selection[GreedyOnFeatures], self.task, self.job.gamma, self.request.seed)
        return Round(self.job.algorithm, settings, list(map(new, self.runs.numbers)))

    def advance(self) -> None:
        runs = self.runs
        if self.stage == 0 and self.request.resume is not None:
            self._add_candidates(self.request.resume)
        if self.stage in self.round_ends:
            self._begin_round(max(1, int(self._goal(self.round_ends[self.stage]).max())))
        if isinstance(dynamics := self.task.dynamics, PythonEnvDynamics):  # rollouts have moved it, and seeded it
            truncate_episodes(runs)
            dynamics.reset(int(np.random.SeedSequence([runs.seed, int(runs.steps.sum())]).generate_state(1)[0]))
        self.stage += 1
        try:
            runs.set_budget(self._goal(self.stage))
            runs.advance(self.request.workers, self.request.progress)
        finally:
            runs.set_budget(self.total)  # what is left, should the work be resumed

    def _begin_round(self, end: int) -> None:
        box = self.task.box()
        met = states_met(self.runs)
        tiles = TILES.fitted(Box(box.bounds, lambda: met) if len(met) else box, int(end * self._steps_per_unit()))
        settings = self._next_settings()
        self._note_highest_return()
        if self.latest.has_played:
            self.earlier = self._best_round()
        retile(self.runs, KeepBest.for_round(settings, tiles, self.highest_return, (end, self.job.budget.counter)))
        self.latest = self._new_round(settings)

    def _next_settings(self) -> RoundSettings:
        """Each kind has its turn, and then the better one has another."""
        if not self.latest.has_played:
            return EXPLORING
        return REFINING if self.earlier is None else self._best_round().settings

    def _steps_per_unit(self) -> float:
        return max(1, int(self.runs.steps.sum()) / max(1, int(self.runs.spent().sum())))

    def _note_highest_return(self) -> None:
        selections = self.latest.selections
        played = [one for selection in selections for one in selection.played]
        for one in played or [selections[0].play("uniform", self._rollout_steps(ROLLOUT_SHARE))]:
            self.highest_return = float(one.returns.max(initial=self.highest_return))

    def _rollout_steps(self, share: float) -> int:
        least = 4 * min(self.job.max_steps or 1000, 1000)
        return max(least, int(share * (self.total - self.first).max() * self._steps_per_unit()))

    def assess(self) -> bool:
        self._add_candidates(self.runs.result())
        if self.stage in self.round_ends.values():
            for selection in self.latest.selections:
                selection.replay_best(self._rollout_steps(PLAYOFF_SHARE))
        return self.call_back() or self.stage == STAGES

    def _add_candidates(self, result: Result) -> None:
        began = time.perf_counter()
        for run, selection in enumerate(self.latest.selections):
            selection.add(_policy_of(result, run), self._rollout_steps(ROLLOUT_SHARE))
        self.runs.seconds += time.perf_counter() - began

    def _best_round(self) -> Round:
        if self.earlier is None or (self.latest.has_played and self.latest.lead_over(self.earlier) >= 0):
            return self.latest
        return self.earlier

    def _return_to_best_round(self) -> None:
        """So that a result is read, and resumed, on the tiles of its policy."""
        if (best := self._best_round()) is not self.latest:
            retile(self.runs, best.algorithm, best.best_weights())

    @contextmanager
    def attaching_partial_result(self) -> Iterator[None]:
        with super().attaching_partial_result():
            try:
                yield
            except BaseException:
                self._return_to_best_round()
                raise

    def finish(self) -> Result:
        with self.attaching_partial_result():
            reports = [self._report(run) for run in range(len(self.total))]
        self._return_to_best_round()
        last = self.runs.result(single=self.request.runs is None)
        weights = self._best_round().best_weights()
        best = last.stored_policy.with_values(replace(last.value_function, runs=len(weights), weights=weights))
        return Result(last.origin, best, last.counters, last.history, last.checkpoint, reports)

    def _report(self, run: int) -> ConvergenceReport:
        selection = self.latest.selections[run]
        steps = self._rollout_steps(JUDGING_SHARE)
        best = latest = selection.judge(selection.best, steps)
        gain = None
        if (policy := self._policy_to_confirm(run)) is not None:
            earlier = selection.judge(policy, steps)
            best = latest if self._best_round() is self.latest else earlier
            gain = latest.minus(earlier)
        swing = float(np.median([selection.lead_over(one).mean() for one in selection.played[-LATE_STAGES:]]))
        reason = why_not_converged(best, selection.judge("uniform", steps), gain, swing, selection.gamma)
        if not reason and self.stage < STAGES:
            reason = "it was stopped before its last round ended"
        more = f"{self.job.budget.unit}={LEAST_GROWTH * int(self.runs.spent().max()):_}"
        return ConvergenceReport(
            converged=not reason,
            reason=reason and f"{reason}. For another round, go on with resume= and {more}.",
            estimate=best.estimate(selection.gamma),
        )

    def _policy_to_confirm(self, run: int) -> GreedyOnFeatures | None:
        """The best of the coarser rounds, or else a resumed one that had already been compared with those."""
        if self.earlier is not None:
            return self.earlier.selections[run].best
        resumed = self.request.resume
        has_converged = resumed is not None and resumed.reports and resumed.reports[run].converged
        return _policy_of(resumed, run) if has_converged else None


def _policy_of(result: Any, run: int) -> GreedyOnFeatures:
    """With a copy of its weights, since a view would keep those of all runs in memory."""
    values = result.value_function if result.runs is None else result.value_function.of_run(run)
    return GreedyOnFeatures(replace(values, weights=values.weights.copy()))
