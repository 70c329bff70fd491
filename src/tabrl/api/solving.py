"""`solve`: picks the method that suits the discount and the horizon, and names what is infinite."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..core import checks, policies
from ..core.codes import Floats
from ..core.errors import InfiniteValueError, TabrlError
from ..engine.resolve import open_task
from ..exact import bellman
from ..exact.chain import Chain, Gamma, PolicyValues, policy_values, visit_weights
from ..exact.durations import Uniformized, discounted
from ..exact.horizon import best_plan, plan_values, steady_values
from ..exact.optimal import best_policy
from ..exact.table import TransitionTable
from ..results.solution import Solution
from ..results.timing import horizon_of
from ..results.values import Values
from ..sources.table import HiddenTableTask
from ..sources.task import Task


def solve(
    source: Any, *, gamma: float | str | None = None, policy: Any = None, horizon: int | None = None, epsilon: float = 0
) -> Solution:
    """The exact values of the best policy, or of a given one, from a known table.

    The best values satisfy v(s) = max over a of E[r + γ v(s')], and are checked against that in every state.
    An infinite value at the start is an error; other states may show one.

    Args:
        source: An `MDP`, a built-in task, or a Gymnasium environment or id whose table is known.
        gamma: The discount, from 0 to 1, or "average" for the reward per step. By default the policy's own, or 0.99.
            Where steps take time, both are per unit of time.
        policy: "uniform", an array, a dict, a function of the state, a result or a solution. By default, the best.
        horizon: Episodes end after this many steps. The task's own time limit is ignored unless it is given here.
        epsilon: The policy takes a uniformly random action this often.

    Example:
        >>> round(solve("FrozenLake-v1", gamma=1).start_value, 4)
        0.8235
    """
    learned_with = horizon_of(policy)
    task, horizon = open_task(source, learned_with), None if horizon == learned_with else horizon
    problem = _Problem(task, checks.gamma(gamma, policy), checks.number("epsilon", epsilon, 0, 1))
    solution = problem.solve(policy, None if horizon is None else checks.count("horizon", horizon, 1, 10**7))
    return _as_observed(solution, task, problem) if isinstance(task, HiddenTableTask) else solution


def true_values(task: Task, gamma: float | str, policy: Any) -> Solution:
    """As `solve`, but in the table's own states, where `observe` hides them."""
    return _Problem(task, gamma, 0.0).solve(policy, None)


def start_values(task: Task, result: Values) -> Floats:
    """The exact start value, or gain, of each run's policy, with no time limit. It may be infinite."""
    problem, known = _Problem(task, result.gamma, 0.0), {}
    probabilities = np.atleast_2d(result.probability_of_pairs())
    for probability in probabilities:
        if (key := probability.tobytes()) not in known:
            known[key] = problem.start_value(problem.lift(probability))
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
        self.task, self.table, self.epsilon = task, known_table(task), epsilon
        self.gamma: Gamma = "average" if isinstance(gamma, str) else gamma
        self.layout, self.asked_gamma, self.uniformized = self.table.layout, gamma, None
        if (duration := self.table.duration) is None:
            return
        if self.gamma != "average":
            self.table, self.gamma = discounted(self.table, self.gamma**duration)
        elif epsilon:
            raise TabrlError('Where steps take time, gamma="average" takes no epsilon. Give a gamma below 1.')
        else:
            self.uniformized = Uniformized(self.table)
            self.table = self.uniformized.table

    def solve(self, policy: Any, horizon: int | None) -> Solution:
        if horizon is None:
            solution = self.endless(None if policy is None else self.place(policy))
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                solution = self.finite(policy, horizon)
        if not np.isfinite(solution.start_value):
            raise InfiniteValueError(self._why_infinite(solution))
        return solution

    def place(self, policy: Any) -> Floats:
        probability = self.lift(policies.on_task(policy, self.task.layout, self.task.live).probability)
        return (1 - self.epsilon) * probability + self.epsilon / self.layout.counts[self.layout.state]

    def lift(self, probability: Floats) -> Floats:
        """From the pairs that a learner sees to the table's own."""
        return probability[self.task.seen_pair] if isinstance(self.task, HiddenTableTask) else probability

    def start_value(self, probability: Floats) -> float:
        if self.gamma != "average":
            return self.endless(probability).start_value
        self.task.check_endless()
        chain = Chain.of(self.table, self._by_time(probability))
        return self._at_start(chain.gain.rounded)  # the differential values may overflow

    def _by_time(self, probability: Floats) -> Floats:
        return probability if self.uniformized is None else self.uniformized.by_time(probability)

    def endless(self, probability: Floats | None) -> Solution:
        table, gamma, optimal = self.table, self.gamma, probability is None
        if gamma == "average":
            self.task.check_endless()
        if probability is None:
            best = best_policy(table, gamma, self.epsilon)
            probability, values = self.layout.soft(best.chosen, self.epsilon), PolicyValues(best.v, best.gain)
        else:
            values = policy_values(table, self._by_time(probability), gamma)
        bellman.check(table, self._by_time(probability), values, gamma, self.epsilon if optimal else None)
        q, v = bellman.action_values(table, values, gamma), values.v
        if self.uniformized is not None:
            q, v = self.uniformized.values(q, v)
        solution = self._solution(q, v, probability, optimal)
        if values.gain is None:
            return solution
        gain = self._at_start(values.gain)
        return replace(solution, gain=gain, start_value=gain)

    def finite(self, policy: Any, horizon: int) -> Solution:
        table, gamma = self.table, self.gamma
        if gamma == "average":
            raise TabrlError('gamma="average" is for tasks that never end. With a horizon, use gamma=1.')
        plan, epsilon = policy.plan if isinstance(policy, Solution) else None, self.epsilon
        if policy is None:
            first_step, plan = best_plan(table, gamma, horizon, self.epsilon)
        elif plan is None:
            first_step = steady_values(table, gamma, horizon, self.place(policy))
        elif len(plan) < horizon or policy.layout != self.layout:
            raise TabrlError(
                f"This solution plans {len(plan):,} steps of {policy.source}, and cannot be followed here."
            )
        else:
            plan, epsilon = plan[:horizon], epsilon + (1 - epsilon) * policy.epsilon
            first_step = plan_values(table, gamma, plan, epsilon)
        return replace(self._solution(*first_step, policy is None), horizon=horizon, plan=plan, epsilon=epsilon)

    def _at_start(self, per_state: Floats) -> float:
        starts = self.table.start > 0
        with np.errstate(invalid="ignore"):
            return float(self.table.start[starts] @ per_state[starts])

    def _solution(self, q: Floats, v: Floats, probability: Floats, optimal: bool) -> Solution:
        task, start_value = self.task, self._at_start(v)
        return Solution(
            self.layout,
            q,
            v,
            probability,
            start_value,
            task.name,
            self.asked_gamma,
            optimal,
            self.epsilon,
            grid=task.grid,
            endings=task.endings,
            timed=known_table(task).duration is not None,
        )

    def _why_infinite(self, solution: Solution) -> str:
        at = np.argmax((self.table.start > 0) & ~np.isfinite(solution.v))
        state, whose = self.layout.states[at], "every policy" if solution.optimal else "this policy"
        if solution.horizon is not None:
            return f"The value of state {state!r} passes 1e308. Scale the rewards down."
        if solution.optimal and solution.v[at] > 0:
            cause = f"the best value is infinite: from state {state!r}, rewards can be collected for ever"
        else:
            cause = (
                f"the value of state {state!r} is {'undefined' if np.isnan(solution.v[at]) else 'infinite'}: under "
                f"{whose}, an episode from there may never end, and its rewards never stop"
            )
        return f'At gamma=1 {cause}. Give a gamma below 1, a horizon, or gamma="average" if no episode ends.'


def _as_observed(solution: Solution, task: HiddenTableTask, problem: _Problem) -> Solution:
    """Each observation's value is the mean over its hidden states, weighted by how often the policy visits them."""
    hidden, layout = solution.layout, task.layout
    if solution.optimal:
        seen = _over_hidden(task, _pair_weights(task, solution), solution.pair_probability)
        probability = problem.lift(layout.soft(layout.best_pair(seen), solution.epsilon))
        best, solution = solution, replace(problem.endless(probability), optimal=True)
        if best.plan is not None or not math.isclose(solution.start_value, best.start_value):
            raise TabrlError(
                f"The best policy of {task.name} depends on more than what is observed, so it cannot be a table. "
                "Give solve a policy, or build the MDP without observe."
            )
    weight, per_pair = _pair_weights(task, solution), (solution.pair_values, solution.v[hidden.state])
    q, v, probability = (_over_hidden(task, weight, each) for each in (*per_pair, solution.pair_probability))
    return replace(solution, layout=layout, pair_values=q, v=layout.reduce(np.fmax, v), pair_probability=probability)


def _pair_weights(task: HiddenTableTask, solution: Solution) -> Floats:
    """The visits to each hidden pair's state. Where none of an observation's states is visited, all count alike."""
    gamma: Gamma = 1.0 if solution.gain is None else "average"
    visits = visit_weights(task.table, solution.pair_probability, gamma)[solution.layout.state]
    return np.where(np.bincount(task.seen_pair, visits)[task.seen_pair] > 0, visits, 1.0)


def _over_hidden(task: HiddenTableTask, weight: Floats, per_pair: Floats) -> Floats:
    return np.bincount(task.seen_pair, np.where(weight > 0, per_pair, 0) * weight) / np.bincount(task.seen_pair, weight)
