"""Holds the default learner's answer to real episodes, and words its verdict."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..algorithms import GivenPolicies, QLearning, Sarsa
from ..algorithms.initial import InitialValues
from ..core.codes import Floats
from ..core.errors import DivergedError, InfiniteValueError
from ..core.layout import Layout
from ..engine.job import Job
from ..engine.listing import Listing
from ..engine.request import Request
from ..engine.rollouts import Played, measuring_steps, play_for
from ..exact.chain import Chain
from ..planning.convergence import ConvergenceCheck, StopReason
from ..planning.solution import ModelSolution
from ..results.estimate import Estimate
from ..results.values import Values
from ..results.verdict import GO_ON, Verdict
from ..sources.task import Task
from .evaluation import evaluate
from .solving import start_values

EXPLANATION = {
    StopReason.NO_REWARD: "no reward has been seen",
    StopReason.DISCOVERING: "states are still turning up",
    StopReason.NOISY: "the noise is still too large",
    StopReason.INFINITE_VALUE: "as far as the steps show, episodes never end and their rewards never stop",
    StopReason.PARTIALLY_OBSERVABLE: "the state hides something that matters, so counts of it mislead",
}
ADVICE = {
    StopReason.NO_REWARD: f"Check that the task pays one. {GO_ON}",
    StopReason.DISCOVERING: f"{GO_ON}, or make the state coarser",
    StopReason.NOISY: f"{GO_ON} or a looser tolerance",
    StopReason.INFINITE_VALUE: f'{GO_ON}, a gamma below 1, or gamma="average"',
    StopReason.PARTIALLY_OBSERVABLE: "Put more into the state, or try Sarsa(lam=0.9) or MonteCarlo()",
}


class Findings(NamedTuple):
    """What is kept of a run's last answer, whose model may be large."""

    q: Floats
    value: float
    review: ConvergenceCheck
    chain: Chain | None  # of the policy in the model, with the discount in its moves
    start: Floats
    spread: float  # of the model's values and rewards
    steps: int
    earlier: list[Floats]  # the answers before it
    run: int

    @classmethod
    def of(cls, answer: ModelSolution, review: ConvergenceCheck, earlier: list[Floats], run: int) -> Self:
        table, chain, spread = answer.model.table, None, 0.0
        if len(answer.model.pairs):
            chain, spread = answer.discounted_chain(), float(np.ptp(answer.values.v) + np.ptp(table.reward))
        steps = answer.model.counts.steps
        return cls(answer.full_q(), answer.value, review, chain, table.start, spread, steps, earlier, run)

    def claimed(self, gamma: float | str, limit: int | None) -> float:
        """The value that the counts give to episodes that are cut at `limit`."""
        if limit is None or self.chain is None:
            return self.value
        v = np.zeros(len(self.start))
        for step in range(limit):
            v, before = self.chain.reward + self.chain.transitions @ v, v
            if gamma == "average" and step == 1000:  # by now the start has been forgotten, or never will be
                return float(self.start @ v + (limit - step - 1) * self.value) / limit
            if gamma != "average" and np.abs(v - before).max() <= 1e-9 * np.abs(v).max():
                break
        return float(self.start @ v) / (limit if gamma == "average" else 1)


class _Choice(Values):
    """A policy, before there is a result to hold it."""

    def __init__(self, layout: Layout, gamma: float | str, probability: Floats) -> None:
        self.layout, self.gamma, self.probability, self.v = layout, gamma, probability, np.zeros(len(layout.states))

    @classmethod
    def greedy(cls, layout: Layout, gamma: float | str, q: Floats) -> Self:
        return cls(layout, gamma, layout.soft(layout.best_pair(q), 0))

    def probability_of_pairs(self) -> Floats:
        return self.probability


def judge(
    found: Findings, listing: Listing, task: Task, job: Job, seed: int, open_ended: bool
) -> tuple[Floats, float, Verdict]:
    """The Q to report, its value, and the verdict."""
    gamma, layout, (gap, _, doubt), q = job.gamma, listing.layout, found.review, listing.pairs(found.q[None])[0]
    given = job.purpose.given
    if isinstance(given, GivenPolicies):
        policy: Any = _Choice(layout, gamma, given.policy.probability)
    else:
        policy = _Choice.greedy(layout, gamma, q) if given is None else given.target
    steps = measuring_steps(task, found.steps)
    if job.purpose.off_policy and task.in_python:  # another policy was to act there
        steps = 0
    seeds = np.random.SeedSequence([seed, found.run]).generate_state(2).tolist()
    played = None if task.table is not None and not task.hides_state else play_for(task, policy, gamma, seeds[0], steps)
    claimed = functools.cache(functools.partial(found.claimed, gamma))
    if (
        played is not None
        and doubt in (StopReason.CONVERGED, StopReason.NOISY)
        and _belies(played, found, gamma, claimed)
    ):
        doubt = StopReason.PARTIALLY_OBSERVABLE if task.hides_state or task.in_python else StopReason.NOISY
        gap = np.inf
    suspect = task.hides_state or doubt is StopReason.PARTIALLY_OBSERVABLE
    if played is not None and suspect and open_ended and given is None and not task.is_game:
        margin = 3 if doubt is StopReason.CONVERGED else 0
        better = _best_rival(
            _rivals(found, listing, task, job, seed), played, margin, task, layout, gamma, seeds[0], steps
        )
        if better is not None:
            q, doubt, policy = better, StopReason.PARTIALLY_OBSERVABLE, _Choice.greedy(layout, gamma, better)
            played = play_for(task, policy, gamma, seeds[1], steps)  # the episodes that chose it would flatter it
    if task.table is None:
        assert played is not None
        limit = int(played.lengths.max()) if played.cut else None
        estimate = played.estimate(gamma)
    else:
        limit, estimate = None if gamma == "average" else task.max_steps, _exactly(task, policy, gamma)
    if limit is not None and gamma != "average" and float(gamma) ** limit > 1e-3:
        estimate = replace(estimate, notes=(f"both within {limit:,} steps", *estimate.notes))
    reason = "" if doubt is StopReason.CONVERGED else f"{EXPLANATION[doubt]}. {ADVICE[doubt]}."
    verdict = Verdict(reason, np.inf if doubt is StopReason.PARTIALLY_OBSERVABLE else gap, claimed(limit), estimate)
    return listing.unlisted(q), found.value, verdict


def _exactly(task: Task, policy: _Choice, gamma: float | str) -> Estimate:
    try:
        return evaluate(task, policy, gamma=gamma)
    except InfiniteValueError:
        value = float(start_values(task, policy)[0])
        return Estimate(value=value, low=value, high=value, method="exact", gamma=gamma)


def _belies(played: Played, found: Findings, gamma: float | str, claim: Callable[[int | None], float]) -> bool:
    """Whether real episodes rule out the value that the counts give, by more than the noise in either."""
    if len(played.returns) < 10:
        return False
    measured = played.estimate(gamma, 1 - 1e-4)
    claimed = claim(int(played.lengths.max()) if played.cut else None)
    unseen = 10 * found.spread / (played.times.sum() if gamma == "average" else len(played.returns))
    slack = 2 * found.review.allowed_gap + 8 * found.review.gap + unseen
    return not measured.low - slack <= claimed <= measured.high + slack


def _rivals(found: Findings, listing: Listing, task: Task, job: Job, seed: int) -> Iterator[Floats]:
    """The earlier answers, and those of two rules that lean less on the state."""
    layout = listing.layout
    yield from (listing.pairs(q[None])[0] for q in found.earlier)
    for algorithm in (QLearning(), Sarsa(lam=0.9)):
        request = Request(algorithm, job.gamma, seed, max_steps=job.max_steps, progress=False, first_run=found.run)
        with contextlib.suppress(DivergedError):
            learned = InitialValues.of(request.carry_out(request.control(task))).by_position(layout)
            yield learned.q[layout.state, layout.action]  # type: ignore[index]


def _best_rival(
    rivals: Iterator[Floats],
    own: Played,
    margin: float,
    task: Task,
    layout: Layout,
    gamma: float | str,
    seed: int,
    steps: int,
) -> Floats | None:
    """The one that earns the most in real episodes, if that is `margin` standard errors above the answer's own."""
    best, most = None, _mean(own)
    for q in rivals:
        played = play_for(task, _Choice.greedy(layout, gamma, q), gamma, seed, steps)
        error = np.sqrt(sum(one.returns.var() / len(one.returns) for one in (own, played) if len(one.returns)))
        if _mean(played) > max(most, _mean(own) + margin * error):
            best, most = q, _mean(played)
    return best


def _mean(played: Played) -> float:
    return float(played.returns.mean()) if len(played.returns) else -np.inf
