"""A simulator's task without its table of states, for a policy that goes by the numbers in a state."""

import copy
from dataclasses import replace

from .task import Task


def with_undeclared_states(task: Task) -> Task:
    """Any other task stays as it is."""
    if not (task.can_look_ahead and task.states.is_declared):
        return task
    simulator = copy.copy(task.dynamics.simulator)
    simulator.n_states = None
    return replace(simulator.task(), name=task.name, clock=task.clock)
