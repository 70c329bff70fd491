"""`solve`: picks the method that suits the discount and the horizon, and names what is infinite."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core import checks, policies
from ..core.errors import InfiniteValueError, TabrlError
from ..engine.resolve import open_task
from ..exact.linear import Chain, Floats, continuing
from ..exact.optimal import best_policy, soft
from ..exact.table import TransitionTable
from ..results.solution import Solution
from ..results.values import Values
from ..sources.table import HiddenTableTask
from ..sources.task import Task


def solve(
    source: Any, *, gamma: float | str | None = None, policy: Any = None, horizon: int | None = None, epsilon: float = 0
) -> Solution:
    """The exact values of `policy`, or of the best policy, from a known table.

    The task's time limit is ignored: give it as `horizon` to respect it. With `epsilon`, the policy takes a uniformly
    random action that often. An infinite value at the start is an error; other states may show one.
    """
    task = open_task(source)
    problem = _Problem(task, checks.gamma(gamma, policy), checks.number("epsilon", epsilon, 0, 1))
    if horizon is None:
        solution = problem.endless(None if policy is None else problem.place(policy))
    else:
        solution = problem.finite(policy, checks.count("horizon", horizon, 1, 10**7))
    if not np.isfinite(solution.start_value):
        state = solution.layout.states[np.argmax((problem.table.start > 0) & ~np.isfinite(solution.v))]
        whose = "every policy" if policy is None else "this policy"
        raise InfiniteValueError(
            f"At gamma=1 the value of state {state!r} is infinite: under {whose}, an episode from there may never end, "
            "and its rewards never stop. Give a gamma below 1, or a horizon."
        )
    return _as_observed(solution, task, problem) if isinstance(task, HiddenTableTask) else solution


def start_values(task: Task, result: Values) -> Floats:
    """The exact start value, or gain, of each run's policy, with no time limit. It may be infinite."""
    problem, known = _Problem(task, result.gamma, 0.0), {}
    probabilities = np.atleast_2d(result.probability_of_pairs())
    for probability in probabilities:
        if (key := probability.tobytes()) not in known:
            known[key] = problem.endless(problem.lift(probability)).start_value
    return np.array([known[probability.tobytes()] for probability in probabilities])


def known_table(task: Task) -> TransitionTable:
    if task.table is None:
        raise TabrlError(
            f"Exact values need a transition table that can be trusted, and {task.name} is {task.how}. "
            "Estimate a policy's value with evaluate, or write the task as an MDP."
        )
    return task.table


class _Problem:
    def __init__(self, task: Task, gamma: float | str, epsilon: float) -> None:
        self.task, self.table, self.gamma, self.epsilon = task, known_table(task), gamma, epsilon
        self.layout, self.moves = self.table.layout, continuing(self.table)
        self.discount = 1.0 if isinstance(gamma, str) else gamma

    def place(self, policy: Any) -> Floats:
        probability = self.lift(policies.on_task(policy, self.task.layout, self.task.live).probability)
        return (1 - self.epsilon) * probability + self.epsilon / self.layout.counts[self.layout.state]

    def lift(self, probability: Floats) -> Floats:
        """From the pairs that a learner sees to the table's own."""
        return probability[self.task.seen_pair] if isinstance(self.task, HiddenTableTask) else probability

    def back_up(self, v: Floats) -> Floats:
        if np.isfinite(v).all():
            return self.table.mean_reward + self.discount * (self.moves @ v)
        with np.errstate(invalid="ignore"):  # a step that terminates must not meet the infinity beyond it
            return self.table.mean_reward + self.table.per_pair(
                np.where(self.table.terminated, 0, v[self.table.next_state])
            )

    def endless(self, probability: Floats | None) -> Solution:
        optimal = probability is None
        if self.gamma == "average":
            return self._average(probability)
        if probability is None:
            chosen, v = best_policy(self.table, self.discount, self.epsilon)
            probability = soft(self.layout, chosen, self.epsilon)
        else:
            v = Chain(self.table, self.moves, probability).values(self.discount)
        return self._solution(self.back_up(v), v, probability, optimal)

    def finite(self, policy: Any, horizon: int) -> Solution:
        """Backward induction."""
        if self.gamma == "average":
            raise TabrlError('gamma="average" is for tasks that never end. With a horizon, use gamma=1.')
        layout, v, epsilon = self.layout, np.zeros(len(self.layout.states)), self.epsilon
        plan = policy.plan if isinstance(policy, Solution) else None
        if policy is None:
            checks.fits_in_memory(f"A policy for each of {horizon:,} steps", 16.0 * horizon * len(v))
            plan = np.empty((horizon, len(v)), np.int64)
        elif plan is None:
            probability = self.place(policy)
        elif len(plan) < horizon or policy.layout != layout:
            raise TabrlError(
                f"This solution plans {len(plan):,} steps of {policy.source}, and cannot be followed here."
            )
        else:
            epsilon = 1 - (1 - epsilon) * (1 - policy.epsilon)
        for step in reversed(range(horizon)):
            q, later = self.back_up(v), v
            if plan is not None:
                if policy is None:
                    plan[step] = layout.best_pair(q)
                probability = soft(layout, plan[step], epsilon)
            v = layout.reduce(np.add, probability * q)
            if plan is None and np.array_equal(v, later):
                break
        return replace(self._solution(q, v, probability, policy is None), horizon=horizon, plan=plan)

    def _average(self, given: Floats | None) -> Solution:
        """Relative value iteration, with half steps so that a periodic task converges too."""
        layout, live = self.layout, self.table.live
        self.task.check_endless()
        v = earlier = np.zeros(len(live))
        tolerance = 1e-12 * np.abs(self.table.mean_reward).max()
        for sweep in range(100_000):
            q = self.back_up(v)
            probability = soft(layout, layout.best_pair(q), self.epsilon) if given is None else given
            gains = (layout.reduce(np.add, probability * q) - v) * live
            gain = float(self.table.start @ gains)
            # The best gain lies between the states' own. A given policy's may really differ from state to state.
            spread = np.ptp(gains[live]) if given is None else np.abs(gains - earlier).max() + (sweep == 0)
            if spread <= tolerance + 1e-14 * np.abs(v).max():
                return replace(self._solution(q - gain, v, probability, given is None), gain=gain, start_value=gain)
            v, earlier = v + (gains - gain * live) / 2, gains
        raise TabrlError("The average reward did not settle: it may differ from state to state. Use a gamma below 1.")

    def _solution(self, q: Floats, v: Floats, probability: Floats, optimal: bool) -> Solution:
        starts, task = self.table.start > 0, self.task
        with np.errstate(invalid="ignore"):
            start_value = float(self.table.start[starts] @ v[starts])
        return Solution(
            self.layout, q, v, probability, start_value, task.name, self.gamma, optimal, self.epsilon, grid=task.grid
        )


def _as_observed(solution: Solution, task: HiddenTableTask, problem: _Problem) -> Solution:
    """Each observation's value is the mean over its hidden states, weighted by how often the policy visits them."""
    hidden, layout = solution.layout, task.layout
    visits = Chain(problem.table, problem.moves, solution.pair_probability).visits(1.0)
    weight = (np.maximum(visits, 0) + 1e-30)[hidden.state]
    total = np.bincount(task.seen_pair, weight)
    q = np.bincount(task.seen_pair, weight * solution.pair_values) / total
    probability = np.bincount(task.seen_pair, weight * solution.pair_probability) / total
    if solution.optimal:
        probability = soft(layout, layout.best_pair(probability), solution.epsilon)
        lifted = problem.lift(probability)
        if solution.plan is not None or not np.isclose(problem.endless(lifted).start_value, solution.start_value):
            raise TabrlError(
                f"The best policy of {task.name} depends on more than what is observed, so it cannot be a table. "
                "Give solve a policy, or build the MDP without observe."
            )
    v = layout.reduce(np.add, np.where(probability > 0, q, 0) * probability)
    return replace(solution, layout=layout, pair_values=q, v=v, pair_probability=probability)
