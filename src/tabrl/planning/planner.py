"""From counts to a checked solution, in bounded work. A model that is too hard is cut to its most visited states."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ..exact.chain import Gamma
from ..exact.triple_double import PrecisionError
from ..exact.work import Meter, WorkLimitError, limited_work
from . import frontier
from .convergence import ConvergenceCheck, StopReason, check_convergence
from .counts import TransitionCounts
from .empirical import EmpiricalModel
from .solution import ModelSolution
from .solver import solve_model

MOST_SOLVER_WORK = 8 * 10**9  # for one plan: about ten seconds
QUICK_SOLVER_WORK = 10**9
QUICK_OUTCOMES = 2**19
OPEN_OUTCOMES = 2**22  # a model with an open frontier proves nothing, so more of it is not worth solving
SHRINKAGE = 8


class Survey(NamedTuple):
    """What is known before solving, which costs far more."""

    model: EmpiricalModel
    is_open: bool  # said of the frontier


class Plan(NamedTuple):
    solution: ModelSolution
    check: ConvergenceCheck


class Planner:
    """For one run. It remembers how large a model it could solve, and adds up its `work`."""

    def __init__(self, gamma: Gamma, most_work: float = MOST_SOLVER_WORK, most_outcomes: float = float("inf")) -> None:
        self.gamma = gamma
        self.most_work = most_work
        self.most_outcomes = most_outcomes
        self.work = 0.0

    @classmethod
    def quick(cls, gamma: Gamma) -> Planner:
        """For a look at a run that is under way."""
        return cls(gamma, QUICK_SOLVER_WORK, QUICK_OUTCOMES)

    def solve(self, counts: TransitionCounts) -> ModelSolution:
        """The pessimistic solution, with no check."""
        while True:
            model = self._model_of(counts)
            with self._shrinking_if_too_hard(model):
                return solve_model(model, self.gamma, pessimistic=True)

    def survey(self, counts: TransitionCounts) -> Survey:
        """A frontier that is too hard to judge counts as open."""
        if counts.is_capped or frontier.is_growing(counts):
            counts = counts.most_visited(OPEN_OUTCOMES)
        model = self._model_of(counts)
        with suppress(WorkLimitError, PrecisionError), self._metered():
            return Survey(model, frontier.is_open(model))
        return Survey(model, is_open=True)

    def plan(self, survey: Survey, tolerance: float, seed: list[int], is_last: bool) -> Plan:
        """The model's best policy, unless it is to be the answer and has not converged. Then it is pessimistic."""
        while True:
            with self._shrinking_if_too_hard(survey.model):
                return self._checked(survey, tolerance, seed, is_last)
            survey = self.survey(survey.model.counts)

    def _checked(self, survey: Survey, tolerance: float, seed: list[int], is_last: bool) -> Plan:
        def attempt(pessimistic: bool) -> Plan:
            solution = solve_model(survey.model, self.gamma, pessimistic)
            return Plan(solution, check_convergence(solution, tolerance, seed, survey.is_open))

        if is_last and survey.is_open:
            return attempt(pessimistic=True)
        solution, check = greedy = attempt(pessimistic=False)
        has_lucky_loop = solution.infinite_value and check.reason is StopReason.NOISY
        if check.converged or solution.is_prediction or not (is_last or has_lucky_loop):
            return greedy
        return attempt(pessimistic=True)

    def _model_of(self, counts: TransitionCounts) -> EmpiricalModel:
        return EmpiricalModel(counts.most_visited(self.most_outcomes), self.gamma)

    @contextmanager
    def _shrinking_if_too_hard(self, model: EmpiricalModel) -> Iterator[None]:
        """Abandon a block that takes too much work, and make the next model smaller."""
        try:
            with self._metered():
                yield
        except WorkLimitError, PrecisionError:
            if len(model.states) <= 1:
                raise
            self.most_outcomes = len(model.outcome_count) // SHRINKAGE
            self.most_work = max(QUICK_SOLVER_WORK, self.most_work / 2)

    @contextmanager
    def _metered(self) -> Iterator[None]:
        meter = Meter(self.most_work)
        try:
            with limited_work(meter):
                yield
        finally:
            self.work += meter.spent
