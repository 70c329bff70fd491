"""Exact values on a task whose table is known. It picks the method that suits the discount and the horizon."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.codes import Floats
from ..core.errors import InfiniteValueError, TabrlError
from ..core.pair_policies import on_task
from ..exact import bellman
from ..exact.chain import Chain, Gamma, PolicyValues, policy_values, visit_weights
from ..exact.durations import Uniformized, discounted
from ..exact.horizon import best_plan, plan_values, steady_values
from ..exact.optimal import best_policy
from ..results.solution import Solution
from ..sources.dynamics.table import HiddenTableDynamics, TableDynamics
from ..sources.task import Task


def exact_solution(
    task: Task, gamma: float | str, policy: object = None, horizon: int | None = None, epsilon: float = 0.0
) -> Solution:
    """Of the best policy, or of a given one, in the states that a learner sees."""
    problem = _Problem(task, gamma, epsilon)
    solution = problem.solve(policy, horizon)
    dynamics = problem.dynamics
    return _as_observed(solution, dynamics, problem) if isinstance(dynamics, HiddenTableDynamics) else solution


def true_values(task: Task, gamma: float | str, policy: object) -> Solution:
    """As `exact_solution`, but in the table's own states, where `observe` hides them."""
    return _Problem(task, gamma, 0.0).solve(policy, None)


def start_values(task: Task, gamma: float | str, probabilities: Floats) -> Floats:
    """The exact start value, or gain, of each row of pair probabilities, with no time limit. It may be infinite."""
    problem = _Problem(task, gamma, 0.0)
    probabilities = np.atleast_2d(probabilities)
    known = {}
    for probability in probabilities:
        if (key := probability.tobytes()) not in known:
            known[key] = problem.start_value(problem.dynamics.by_table_pair(probability))
    return np.array([known[probability.tobytes()] for probability in probabilities])


def table_dynamics(task: Task) -> TableDynamics:
    if not isinstance(task.dynamics, TableDynamics):
        raise TabrlError(
            f"Exact values need a transition table that can be trusted, and {task.name} is {task.dynamics.how}. "
            "Estimate a policy's value with evaluate, or write the task as an MDP."
        )
    return task.dynamics


class _Problem:
    def __init__(self, task: Task, gamma: float | str, epsilon: float) -> None:
        self.task = task
        self.dynamics = table_dynamics(task)
        self.table = self.dynamics.table
        self.epsilon = epsilon
        self.gamma: Gamma = "average" if isinstance(gamma, str) else gamma
        self.layout = self.table.layout
        self.asked_gamma = gamma
        self.uniformized = None
        if (duration := self.table.duration) is None:
            return
        if self.gamma != "average":
            self.table, self.gamma = discounted(self.table, self.gamma**duration)
        elif epsilon:
            raise TabrlError('Where steps take time, gamma="average" takes no epsilon. Give a gamma below 1.')
        else:
            self.uniformized = Uniformized(self.table)
            self.table = self.uniformized.table

    def solve(self, policy: object, horizon: int | None) -> Solution:
        if horizon is None:
            solution = self.endless(None if policy is None else self.place(policy))
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                solution = self.finite(policy, horizon)
        if not np.isfinite(solution.start_value):
            raise InfiniteValueError(self._why_infinite(solution))
        return solution

    def place(self, policy: object) -> Floats:
        probability = self.dynamics.by_table_pair(on_task(policy, self.task.layout, self.task.states.live).probability)
        return (1 - self.epsilon) * probability + self.epsilon / self.layout.counts[self.layout.state]

    def start_value(self, probability: Floats) -> float:
        if self.gamma != "average":
            return self.endless(probability).start_value
        self.task.check_endless()
        chain = Chain.of(self.table, self._by_time(probability))
        return self._at_start(chain.gain.rounded)  # the differential values may overflow

    def _by_time(self, probability: Floats) -> Floats:
        return probability if self.uniformized is None else self.uniformized.by_time(probability)

    def endless(self, probability: Floats | None) -> Solution:
        table = self.table
        gamma = self.gamma
        optimal = probability is None
        if gamma == "average":
            self.task.check_endless()
        if probability is None:
            best = best_policy(table, gamma, self.epsilon)
            probability = self.layout.soft(best.chosen, self.epsilon)
            values = PolicyValues(best.v, best.gain)
        else:
            values = policy_values(table, self._by_time(probability), gamma)
        bellman.check(table, self._by_time(probability), values, gamma, self.epsilon if optimal else None)
        q = bellman.action_values(table, values, gamma)
        v = values.v
        if self.uniformized is not None:
            q, v = self.uniformized.values(q, v)
        solution = self._solution(q, v, probability, optimal)
        if values.gain is None:
            return solution
        gain = self._at_start(values.gain)
        return replace(solution, gain=gain, start_value=gain)

    def finite(self, policy: Any, horizon: int) -> Solution:
        table = self.table
        gamma = self.gamma
        if gamma == "average":
            raise TabrlError('gamma="average" is for tasks that never end. With a horizon, use gamma=1.')
        plan = policy.plan if isinstance(policy, Solution) else None
        epsilon = self.epsilon
        if policy is None:
            first_step, plan = best_plan(table, gamma, horizon, self.epsilon)
        elif plan is None:
            first_step = steady_values(table, gamma, horizon, self.place(policy))
        elif len(plan) < horizon or policy.layout != self.layout:
            raise TabrlError(
                f"This solution plans {len(plan):,} steps of {policy.source}, and cannot be followed here."
            )
        else:
            plan = plan[:horizon]
            epsilon = epsilon + (1 - epsilon) * policy.epsilon
            first_step = plan_values(table, gamma, plan, epsilon)
        return replace(self._solution(*first_step, policy is None), horizon=horizon, plan=plan, epsilon=epsilon)

    def _at_start(self, per_state: Floats) -> float:
        starts = self.table.start > 0
        with np.errstate(invalid="ignore"):
            return float(self.table.start[starts] @ per_state[starts])

    def _solution(self, q: Floats, v: Floats, probability: Floats, optimal: bool) -> Solution:
        task = self.task
        start_value = self._at_start(v)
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
            semi_markov=task.clock.semi_markov,
        )

    def _why_infinite(self, solution: Solution) -> str:
        at = np.argmax((self.table.start > 0) & ~np.isfinite(solution.v))
        state = self.layout.states[at]
        whose = "every policy" if solution.optimal else "this policy"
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


def _as_observed(solution: Solution, dynamics: HiddenTableDynamics, problem: _Problem) -> Solution:
    """Each observation's value is the mean over its hidden states, weighted by how often the policy visits them."""
    hidden = solution.layout
    layout = dynamics.layout
    if solution.optimal:
        seen = _over_hidden(dynamics, _pair_weights(dynamics, solution), solution.pair_probability)
        probability = dynamics.by_table_pair(layout.soft(layout.best_pair(seen), solution.epsilon))
        best = solution
        solution = replace(problem.endless(probability), optimal=True)
        if best.plan is not None or not math.isclose(solution.start_value, best.start_value):
            raise TabrlError(
                f"The best policy of {solution.source} depends on more than what is observed, so it cannot be a table. "
                "Give solve a policy, or build the MDP without observe."
            )
    weight = _pair_weights(dynamics, solution)
    per_pair = (solution.pair_values, solution.v[hidden.state])
    q, v, probability = (_over_hidden(dynamics, weight, each) for each in (*per_pair, solution.pair_probability))
    return replace(solution, layout=layout, pair_values=q, v=layout.reduce(np.fmax, v), pair_probability=probability)


def _pair_weights(dynamics: HiddenTableDynamics, solution: Solution) -> Floats:
    """The visits to each hidden pair's state. Where none of an observation's states is visited, all count alike."""
    gamma: Gamma = 1.0 if solution.gain is None else "average"
    visits = visit_weights(dynamics.table, solution.pair_probability, gamma)[solution.layout.state]
    return np.where(np.bincount(dynamics.observed_pair, visits)[dynamics.observed_pair] > 0, visits, 1.0)


def _over_hidden(dynamics: HiddenTableDynamics, weight: Floats, per_pair: Floats) -> Floats:
    return np.bincount(dynamics.observed_pair, np.where(weight > 0, per_pair, 0) * weight) / np.bincount(
        dynamics.observed_pair, weight
    )
