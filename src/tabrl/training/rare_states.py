"""Chooses the states in which a table is trusted, and gives it sensible actions in the rest."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.layout import Labels
from ..evaluation.rollouts import measuring_steps
from ..evaluation.selection import Selection
from ..evaluation.visits import visits
from ..results.nearest_neighbour import GreedyOrNearest
from ..results.result import Result
from ..results.stored_policies import StoredPolicy
from ..results.trusted_table import numbers_of, support
from ..results.value_functions import ValueTable
from ..sources.task import Task

THRESHOLD_RATIO = 6  # between the numbers of visits that are tried as enough
MOST_THRESHOLDS = 6
LEARNING_SHARE = 0.02  # of its steps, for each policy that plays


def most_cautious(
    values: ValueTable, trusting: Callable[[NDArray[np.bool_]], StoredPolicy], selection: Selection[Any], steps: int
) -> StoredPolicy:
    """The policy that trusts the fewest states, unless one that trusts more clearly beats it.

    Visits alone cannot tell which those are: near the edge of what it has found, a model is wrong however often it has
    been there. So it also tries trusting only the states that the policy itself goes to.
    """
    visited = support(values)
    thresholds = {max(1, int(visited.max()) // THRESHOLD_RATIO**power) for power in range(1, MOST_THRESHOLDS + 1)}
    masks = [visited >= threshold for threshold in sorted(thresholds | {1}, reverse=True)]

    def best_of(masks: list[NDArray[np.bool_]]) -> NDArray[np.bool_]:
        return masks[selection.first_unless_beaten([trusting(mask).for_acting() for mask in masks], steps)]

    best = best_of(masks)
    reached = visits(selection.task, trusting(best).for_acting(), selection.gamma, 0)
    on_policy = best & (Labels([visit.state for visit in reached]).find_all(values.layout.states) >= 0)
    return trusting(best_of([on_policy, best]) if on_policy.any() else best)


def with_nearest_neighbours(result: Result, task: Task) -> Result:
    """A table that has tried every state stays as it is. One that has converged changes only where it knows nothing."""
    values = result.value_function.table()
    layout = values.layout
    is_tried = support(values) >= 1
    if (is_tried | (layout.counts == 0)).all() or numbers_of([layout.states[0]]) is None:
        return result
    if result.runs is not None or result.converged is not False or result.origin.stopped_early:
        return result.revised(GreedyOrNearest(values, is_tried))
    task = task.renamed(task.name, result.origin.max_steps)
    selection = Selection[Any](task, result.gamma, result.seed, result.origin.first_run, settling_work=0)
    steps = measuring_steps(task, int(LEARNING_SHARE * result.steps))
    best = most_cautious(values, lambda mask: GreedyOrNearest(values, mask), selection, steps)
    estimate = selection.measure(best.for_acting(), steps).estimate(result.gamma)
    return result.revised(best, [replace(result.reports[0], estimate=estimate)])
