"""The trainer for bounds on metrics: it gathers candidates, and fresh episodes confirm the best that meets them."""

import functools
import itertools
import time
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import checks
from ...core.codes import Floats
from ...core.errors import InfiniteValueError, TabrlError
from ...evaluation.constraints import Constraints
from ...evaluation.rollouts import Rollouts
from ...evaluation.selection import Selection
from ...evaluation.visits import visits
from ...logs.log import Log
from ...results.networks import NetworkPolicy
from ...results.result import Result
from ...results.stored_policies import ListedPolicy, StoredPolicy
from ...sources.task import Task
from ..request import Request
from ..trainer import Trainer, attaching_result
from .candidates import Candidate, Candidates
from .crossover import cross
from .multipliers import MultiplierSearch
from .neighbours import neighbours
from .relaxation import Relaxation

ROUNDS = 8  # of learning at most, and as many again for each bound
NETWORK_ROUNDS = 6
MOST_CROSSES = 6
RANDOM_STEPS = 10_000  # that show the size of a return
NOT_CONVERGED = "the learner had not converged on the penalised reward, so a better policy may meet the bounds"


class ConstrainedTrainer(Trainer):
    @classmethod
    def train(cls, request: Request, source: Task | Log, behavior: object) -> Result:
        trainer = cls(request, _checked(request, source), behavior)
        with attaching_result(trainer.best_so_far):
            result = trainer.learn()
        if result is None:
            nearest = min(trainer.candidates.played(), key=request.constraints.violation)
            raise request.constraints.none_found(nearest.estimate(trainer.gamma), len(trainer.candidates))
        return result

    def __init__(self, request: Request, task: Task, behavior: object) -> None:
        self.request = request
        self.constraints = request.constraints
        self.gamma = request.discount()
        self.relaxation = Relaxation(request, task, behavior)
        self.search = MultiplierSearch(self.constraints, self._size_of_random_return)
        self.task = task.renamed(task.name, request.max_steps or task.clock.max_steps)
        # The stream after the learner's own, whose episodes may have chosen its policy.
        self.selection = Selection[Any](self.task, self.gamma, request.seed, request.first_run + 1)
        self.candidates = Candidates(self.constraints, self.selection)
        self.rounds = 0
        self.is_stopped = False  # by the callback
        self.began = time.perf_counter()

    def learn(self) -> Result | None:
        """If fresh episodes refute every finalist, the search goes on with what they showed."""
        while self._take_round():
            while self._take_round():
                pass
            if not self.is_stopped:
                self._cross_tables()
                self._search_locally()
            if confirmed := self.candidates.confirm():
                return self._result(*confirmed, is_confirmed=True)
        return None

    def _take_round(self) -> bool:
        """Learns under the next multipliers, and gives whether there were any."""
        candidates = self.candidates
        if self.is_stopped or self.rounds >= self._most_rounds():
            return False
        if (prices := self.search.next(candidates.played())) is None and (prices := self._bisection()) is None:
            return False
        self.rounds += 1
        start = candidates.best_under(prices).learned if candidates else None
        try:
            learned = self.relaxation.learn(self.constraints.multipliers(prices), start)
        except InfiniteValueError:
            if not candidates:
                raise
            return False  # the multipliers pay more for never ending than the task charges
        candidates.learning_steps = self.relaxation.steps
        candidates.add(learned.stored_policy, learned, prices)
        if self.request.callback is not None and (best := self.best_so_far()) is not None:
            self.is_stopped = checks.is_true(self.request.callback(best))
        return True

    def _most_rounds(self) -> int:
        has_networks = any(isinstance(candidate.policy, NetworkPolicy) for candidate in self.candidates)
        return (NETWORK_ROUNDS if has_networks else ROUNDS) * (1 + len(self.constraints.bounds))

    def _bisection(self) -> Floats | None:
        """Only tables can be crossed. Other policies change smoothly with the multipliers, so it tries some between."""
        _, parents = self.candidates.best_mixture()
        are_tables = all(isinstance(parent.policy, ListedPolicy) for parent in parents)
        if are_tables or not self.candidates.meeting() or self.candidates.is_near_mixture():
            return None
        return np.mean([parent.prices for parent in parents], axis=0)

    def _size_of_random_return(self) -> float:
        if self.task.states.actions.too_many_to_list:
            return 0.0
        return abs(self.selection.play("uniform", RANDOM_STEPS).mean())

    def _cross_tables(self) -> None:
        met = {one: self.candidates.bounds_met(one) for one in self.candidates.leading_tables()}
        pairs = [(safe, bold) for safe, bold in itertools.permutations(met, 2) if met[safe] - met[bold]]
        for safe, bold in pairs[:MOST_CROSSES]:
            at_stake = Constraints(tuple(met[safe] - met[bold]))
            cross(safe.policy.listed(), bold.policy.listed(), functools.partial(self._keeps, at_stake, safe))

    def _keeps(self, at_stake: Constraints, parent: Candidate, policy: StoredPolicy) -> bool:
        return not at_stake.violation(self.candidates.add(policy, parent.learned, parent.prices))

    def _search_locally(self) -> None:
        for parent in [] if self.candidates.is_near_mixture() else self.candidates.leading_tables():
            visited = visits(self.task, parent.policy.for_acting(), self.gamma, self.request.seed)
            for policy in neighbours(parent.policy.listed(), visited):
                self.candidates.add(policy, parent.learned, parent.prices)

    def best_so_far(self) -> Result | None:
        meeting = self.candidates.meeting()
        return self._result(meeting[0], meeting[0].played, is_confirmed=False) if meeting else None

    def _result(self, candidate: Candidate, played: Rollouts, is_confirmed: bool) -> Result:
        """It keeps nothing of the learner's own report, history or checkpoint, which are of the penalised reward."""
        constraints = self.constraints
        every = self.candidates.played()
        estimate = constraints.annotated(played.estimate(self.gamma), constraints.shadow_prices(every))
        how = "on fresh episodes" if is_confirmed else "on the episodes that chose it, and not yet confirmed"
        limit = "" if played.step_limit is None else f", within {played.step_limit:,} steps"
        notes = {
            **self.task.notes,
            "constraints": f"{constraints}: met {how}{limit}",
            "search": f"rounds of learning: {self.rounds}; policies tried: {len(every)}; "
            f"the best random mixture of those is worth about {constraints.best_mixture(every).value:.4g}",
        }
        if penalty := [f"{x:.3g} × {name}" for name, x in constraints.multipliers(candidate.prices).items() if x]:
            notes["values"] = f".value, .v and .q are of the penalised reward: the reward less {' and '.join(penalty)}"
        if candidate.learned.converged is False:
            notes["learning"] = NOT_CONVERGED
        origin = replace(
            candidate.learned.origin,
            notes=notes,
            seconds=time.perf_counter() - self.began,
            stopped_early=self.is_stopped or not is_confirmed,
        )
        return Result.of_policy(origin, candidate.policy, estimate, self.relaxation.steps)


def _checked(request: Request, source: Task | Log) -> Task:
    if isinstance(source, Log):
        raise TabrlError("at_most and at_least bound the metrics that a Simulator's step names, and a log has none.")
    if source.clock.two_player:
        raise TabrlError("at_most and at_least are for a task with one player, and this is a game.")
    for name in ("runs", "resume", "every"):
        if getattr(request, name) is not None:
            raise TabrlError(f"at_most and at_least search for one policy, from the start. Leave out {name}.")
    request.constraints.check_known(source.dynamics.metric_names())
    return source
