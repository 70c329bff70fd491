"""Opens the task for a rule, runs the search, and measures its winner on fresh episodes."""

import annotationlib
import inspect
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ...algorithms.defaults import ParameterSearch
from ...core import checks, progress
from ...core.errors import TabrlError
from ...core.parameters import Codes, Parameters
from ...evaluation.rollouts import Rollouts
from ...evaluation.selection import Selection
from ...results.estimate import Estimate
from ...results.origin import Origin
from ...results.result import Result
from ...results.rule import Rule
from ...sources.task import Task
from ...sources.undeclared import with_undeclared_states
from ..request import Request
from ..trainer import attaching_result
from .comparison import Comparer, Problem
from .search import FEWEST_STEPS, Search

USUAL_STEPS = 2**26  # of a plain simulator: the most that a search takes with no budget
USUAL_STEPS_IN_PYTHON = 2_000_000
MEASURING_SHARE = 0.05  # of the budget
MOST_CONFIRMED = 4  # candidates, whose constraints are tested on fresh episodes
CONFIRMING_LENGTH = 4  # so that the margin for noise is half that with which a candidate was chosen


class Tuner:
    def __init__(self, request: Request, task: Task, function: Callable[..., Any], parameters: Parameters) -> None:
        if task.clock.two_player:
            raise TabrlError(f"{task.name} is a game, where a rule has no value of its own. Put the opponent in step.")
        _check_signature(function, parameters)
        if request.max_steps is not None:
            task = task.renamed(task.name, checks.count("max_steps", request.max_steps))
        task = with_undeclared_states(task)
        request.constraints.check_known(task.dynamics.metric_names())
        gamma = request.discount()
        if gamma == "average":
            task.check_endless()
        self.request = request
        self.problem = Problem(task, Rule(function, parameters, _first_observation(task)), gamma, request.seed)
        self.comparer = Comparer(self.problem, request.constraints, request.workers)
        self.search = Search(parameters, self.comparer, self._budget(), request.seed)
        self.began = time.perf_counter()

    def _budget(self) -> int:
        if self.request.steps is not None:
            return checks.count("steps", self.request.steps)
        task = self.problem.task
        is_compiled = task.table is not None or self.problem.compiled
        return task.steps_in_time_of(USUAL_STEPS) if is_compiled else USUAL_STEPS_IN_PYTHON

    def tune(self) -> Result:
        bar = progress.bar(self.problem.task.name, lambda: self.search.spent, self.request.progress)
        with attaching_result(self._so_far), bar:
            best = self.search.best()
            if self.request.constraints:
                return self._confirmed(best)
            return self._result(best, self._fresh(best, 1).estimate(self.problem.gamma))

    def _fresh(self, candidate: Codes, length: int) -> Rollouts:
        """Episodes that had no part in the search, in `length` times the usual steps."""
        problem = self.problem
        steps = length * max(FEWEST_STEPS, self.search.steps, int(MEASURING_SHARE * self.search.budget))
        fresh = Selection[Any](problem.task, problem.gamma, problem.seed, 0).measure(problem.policy(candidate), steps)
        if problem.gamma == "average":
            problem.task.check_endless(fresh.n_truncated < len(fresh.returns))
        return fresh

    def _confirmed(self, best: Codes) -> Result:
        """The first to meet the constraints on fresh episodes, of `best` and the best feasible candidates near it."""
        constraints = self.request.constraints
        gamma = self.problem.gamma
        around = self.search.around(best)
        prices = constraints.shadow_prices(list(around.played.values()))
        safer = [one for one in around.ranked if one != best and around.is_feasible(one)]
        for candidate in [best, *safer][:MOST_CONFIRMED]:
            fresh = self._fresh(candidate, CONFIRMING_LENGTH)
            if not constraints.violation(fresh):
                return self._result(candidate, constraints.annotated(fresh.estimate(gamma), prices))
        raise constraints.none_found(self._fresh(best, 1).estimate(gamma), len(self.comparer.tried))

    def _so_far(self) -> Result | None:
        """The best candidate has played no fresh episode, so its value is unknown."""
        if (latest := self.comparer.latest) is None:
            return None
        unknown = Estimate(value=np.nan, low=-np.inf, high=np.inf, method="rollouts", gamma=self.problem.gamma)
        return self._result(latest.best, unknown).revised(stopped="early")

    def _result(self, best: Codes, estimate: Estimate) -> Result:
        problem = self.problem
        task = problem.task
        notes = {"search": f"{len(self.comparer.tried):,} candidates, on common random numbers"}
        if not task.in_python and task.table is None and not problem.compiled:
            notes["search"] += ". The rule does not compile, so Python was asked about each state"
            if problem.why_not_compiled:
                notes["search"] += f": {problem.why_not_compiled}"
        bounds = [
            f"{name} is at its {bound} bound"
            for (name, one), code in zip(problem.rule.parameters.items(), best, strict=True)
            if (bound := one.bound_at(code))
        ]
        if bounds:
            notes["bound"] = f"{', and '.join(bounds)}, so a wider range may do better"
        origin = Origin(
            source=task.name,
            how=task.dynamics.how,
            backend=task.dynamics.backend,
            algorithm=ParameterSearch(),
            gamma=problem.gamma,
            seed=problem.seed,
            max_steps=task.clock.max_steps,
            horizon=task.clock.horizon,
            seconds=time.perf_counter() - self.began,
            notes={**task.notes, **notes},
        )
        return Result.of_policy(origin, problem.policy(best), estimate, self.comparer.steps)


def _check_signature(function: Any, parameters: Parameters) -> None:
    call = f"rule(state, {', '.join(f'{name}=...' for name in parameters)})"
    try:
        signature = inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
        signature.bind(None, **dict.fromkeys(parameters))
    except TypeError as error:
        raise TabrlError(f"The rule must be a function that can be called as {call}: {error}.") from None
    except ValueError:  # a built-in with no signature
        pass


def _first_observation(task: Task) -> Any:
    """With its lists and arrays, as a simulator's own functions would get it."""
    if (simulator := task.dynamics.simulator) is None or task.dynamics.by_positions:
        return None
    state = simulator.reset(np.random.default_rng(0))
    return state if simulator.observe is None else simulator.observe(state)
