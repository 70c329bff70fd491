"""Where the state may hide something, the policies that compete with the tabular default's own."""

import contextlib
from collections.abc import Iterator
from typing import Self

from ..algorithms import QLearning, Sarsa
from ..algorithms.initial import InitialValues
from ..core.codes import Floats
from ..core.errors import DivergedError
from ..core.policies import TablePolicy
from ..engine.job import Job
from ..engine.states.result_index import ResultIndex
from ..evaluation.selection import Selection
from ..sources.task import Task
from .online import OnlineTrainer
from .request import Request

CANDIDATE_Z = 3  # standard errors by which another policy must beat one that had converged


class Greedy(TablePolicy):
    def __init__(self, index: ResultIndex, q: Floats) -> None:
        super().__init__(index.layout, index.layout.soft(index.layout.best_pair(q), 0), q)
        self.q = q

    @classmethod
    def of_loop_pairs(cls, index: ResultIndex, q: Floats) -> Self:
        return cls(index, index.by_pair(q[None])[0])


def model_free_policies(task: Task, job: Job, index: ResultIndex, seed: int, run: int) -> Iterator[Greedy]:
    """Those of two rules that lean less on the Markov property."""
    layout = index.layout
    settings = {"gamma": job.gamma, "max_steps": job.max_steps, "progress": False}
    for algorithm in (QLearning(), Sarsa(lam=0.9)):
        request = Request(algorithm=algorithm, seed=seed, first_run=run, **settings)  # type: ignore[arg-type]
        with contextlib.suppress(DivergedError):
            learned = InitialValues.of(OnlineTrainer.train(request, task, None)).by_position(layout).q
            assert learned is not None
            yield Greedy(index, learned[layout.state, layout.action])


def best_of(
    selection: Selection[Greedy], own: Greedy, others: list[Greedy], steps: int, tolerance: float | None
) -> Greedy:
    """The policy that earns most. If `own` had converged within a `tolerance`, another must beat it clearly."""
    for candidate in [own, *others]:
        selection.add(candidate, steps)
    lead = selection.lead_over(selection.played[0])
    margin = 0.0 if tolerance is None else CANDIDATE_Z * lead.standard_error() + tolerance
    return selection.best if lead.mean() > margin else own
