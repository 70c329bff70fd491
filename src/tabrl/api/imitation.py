"""`result.tree`: a few rules that imitate a policy, and what they lose."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..algorithms.imitation import TreeImitation
from ..core import checks
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..core.policies import Policy, as_policy
from ..engine.resolve import open_task
from ..evaluation.constraints import Constraints
from ..evaluation.exact import exact_solution
from ..evaluation.visits import visits
from ..results.decision_tree import DecisionTree
from ..results.estimate import Estimate
from ..results.horizons import in_time
from ..results.imitation_policy import ImitationPolicy
from ..results.origin import Origin
from ..results.result import Result
from ..results.value_functions import NoValues, ValueFunction
from ..results.values import Values
from ..sources.task import Task
from ..training.imitation.examples import Examples
from ..training.imitation.judges import ExactJudge, RolloutJudge
from ..training.imitation.teacher import Teacher
from .evaluation import evaluate

ROUNDS = 4  # of visits: under the full policy, and then under each tree in turn
SIZES = 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 64, 128  # the smaller trees that are tried


def imitate(algorithm: TreeImitation, full: Values, source: Any, seed: int | None) -> Result:
    """DAgger (Ross, Gordon and Bagnell, 2011) gives a tree in each round. The best is kept, and then cut back."""
    began = time.perf_counter()
    seed = checks.seed(seed)
    gamma = full.gamma
    policy = as_policy(in_time(full, full.timed_horizon))
    task = open_task(source, full.timed_horizon)
    _check_task(task, full)
    constraints = _constraints_of(full) if task.table is None else Constraints()  # a table has no metrics
    policy_of = _policy_maker(task, full)
    examples = Examples(task, Teacher(task, policy, _values_of(task, full, policy)))
    judge = RolloutJudge(task, gamma, seed, constraints) if task.table is None else ExactJudge(task, gamma)

    acting = policy
    for number in range(ROUNDS):
        examples.add(visits(task, acting, gamma, seed + number))
        # Learned values may be wrong about the actions that were seldom taken, so some trees do without them.
        for uses_regrets in (False, True) if number % 2 else (True,):
            trees = examples.trees(algorithm.leaves, uses_regrets)
            acting = policy_of([by_size[-1] for by_size in trees])
            if judge.is_best_so_far(acting):
                best_trees = trees
                best = acting
    sizes = [size for size in SIZES if size < max(map(len, best_trees))]
    smaller = (policy_of([by_size[:size][-1] for by_size in best_trees]) for size in sizes)
    best = next(filter(judge.is_as_good, smaller), best)

    estimate = _with_bounds(evaluate(task, best, baseline=policy, gamma=gamma, seed=seed), constraints)
    origin = Origin(
        source=task.name,
        how=task.dynamics.how,
        backend=task.dynamics.backend,
        algorithm=algorithm,
        gamma=gamma,
        seed=seed,
        max_steps=task.clock.max_steps,
        horizon=task.clock.horizon,
        seconds=time.perf_counter() - began,
        semi_markov=getattr(full, "origin", full).semi_markov,  # type: ignore[union-attr]
        state_columns=examples.names,
        notes={"policy": _describe(best)},
    )
    return Result.of_policy(origin, best, estimate, judge.steps)


def _check_task(task: Task, full: Values) -> None:
    if task.dynamics.logged_steps is not None:
        raise TabrlError("tree needs a task in which to act, and a log is not one. train learns rules from a log.")
    if task.clock.two_player:
        raise TabrlError(f"tree needs a task of one player, and {task.name} is a game.")
    own = full.layout.actions
    actions = task.actions
    if own != actions and (own.too_many_to_list or (actions.find_all(own) < 0).any()):
        raise TabrlError(
            f"The policy is for another task: it has {len(own):,} actions, such as {own[len(own) - 1]!r}, and "
            f"{task.name} has {len(actions):,}, such as {actions[len(actions) - 1]!r}."
        )


def _is_plan(full: Values) -> bool:
    """Whether it acts on `(t, state)`, while its values and its layout know no time."""
    return bool(full.timed_horizon) and not isinstance(full, Result)


def _values_of(task: Task, full: Values, policy: Policy) -> ValueFunction:
    if task.table is not None:
        return exact_solution(task, full.gamma, policy).value_function
    return NoValues(layout=full.layout) if _is_plan(full) else full.only_policy().values


def _policy_maker(task: Task, full: Values) -> Callable[[list[DecisionTree]], ImitationPolicy]:
    """The policy lists the states whose legal actions the task or the full policy lists, for when it is saved."""
    if task.states.is_declared:
        layout = task.layout
        restricts = bool(((layout.counts > 0) & (layout.counts < len(layout.actions))).any())
        return lambda trees: ImitationPolicy(NoValues(layout=layout), trees, restricts)
    restricts = task.states.restricts_actions
    from_log = isinstance(full, Result) and full.origin.from_log  # which lists only the actions that were logged
    knows_legal = restricts and full.layout.actions == task.states.actions and not (from_log or _is_plan(full))
    layout = full.layout if knows_legal else Layout.full(Labels([]), task.states.actions)
    return lambda trees: ImitationPolicy(NoValues(layout=layout), trees, restricts, task.dynamics.simulator)


def _constraints_of(full: Values) -> Constraints:
    """Those that it was trained under."""
    metrics = full.reports[0].estimate.metrics if isinstance(full, Result) and full.reports else {}
    return Constraints.of(
        {name: metric.at_most for name, metric in metrics.items() if metric.at_most is not None},
        {name: metric.at_least for name, metric in metrics.items() if metric.at_least is not None},
    )


def _with_bounds(estimate: Estimate, constraints: Constraints) -> Estimate:
    metrics = dict(estimate.metrics)
    for bound in constraints.bounds:
        metric = metrics[bound.name]
        metrics[bound.name] = (
            replace(metric, at_most=bound.limit) if bound.sign > 0 else replace(metric, at_least=bound.limit)
        )
        if bound.sign * (metric.value - bound.limit) > 0:
            message = f"The tree does not keep {bound}: it has {metric.with_interval()}. Allow it more leaves."
            warnings.warn(message, stacklevel=4)
    return replace(estimate, metrics=metrics)


def _describe(policy: ImitationPolicy) -> str:
    text = "rules that imitate the full policy, which is the baseline"
    if not (policy.restricts_actions or any(tree.up_to for tree in policy.trees)):
        return text
    which = "nearest" if any(math.isinf(tree.scale[1]) for tree in policy.trees) else "first"
    return f"{text}; where an action is not allowed, they take the {which} that is"
