"""The states that a policy visits, and how often: exact where the table is known, and else by a walk from Python."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.codes import NONE
from ..core.errors import TabrlError
from ..core.layout import plain, state_label
from ..core.pair_policies import on_task
from ..core.policies import Policy
from ..core.records import by_value, column_names
from ..exact.chain import visit_weights
from ..results.actor_policy import ActorPolicy
from ..results.best_action import Legality
from ..sources.action_functions import legal_by_position
from ..sources.dynamics.checked_functions import no_legal_action
from ..sources.dynamics.python_env import PythonEnvDynamics
from ..sources.full_observability import in_python
from ..sources.task import Task
from .exact import table_dynamics

MOST_STEPS = 50_000  # of a walk
MOST_STATES = 5000  # in a walk. The policy is asked about each, which costs many steps.
RESTART_RATE = 1 / 2000  # the least, so that a policy that runs away does not fill the walk

type Mask = tuple[int, ...] | None  # the positions that an environment's `info` allows, if it says


@dataclass
class Visit:
    state: Any
    mask: Mask
    count: float = 0.0  # from a known table, only in proportion


def visits(task: Task, policy: Policy, gamma: float | str, seed: int) -> list[Visit]:
    """Later steps count less, by the discount."""
    return _walk(task, policy, gamma, seed) if task.table is None else _exact_visits(task, policy, gamma)


def _exact_visits(task: Task, policy: Policy, gamma: float | str) -> list[Visit]:
    dynamics = table_dynamics(task)
    probability = dynamics.by_table_pair(on_task(policy, task.layout, task.states.live).probability)
    # A time limit is taken as a discount with the same mean length.
    discount = 1.0 if isinstance(gamma, str) else gamma
    discount = min(discount, 1 - 1 / (task.clock.max_steps or 1 / RESTART_RATE))
    weights = visit_weights(dynamics.table, probability, discount) * dynamics.table.live
    counts = np.bincount(dynamics.rows_of(np.arange(len(weights))), weights)
    return [Visit(task.layout.states[row], None, counts[row]) for row in np.flatnonzero(counts > 0).tolist()]


def _walk(task: Task, policy: Policy, gamma: float | str, seed: int) -> list[Visit]:
    """A policy that draws takes its likeliest action."""
    dynamics = in_python(task).dynamics
    assert isinstance(dynamics, PythonEnvDynamics)
    act = acting(task, policy)
    rng = np.random.default_rng([seed, 1])
    restart_rate = max(RESTART_RATE, 0 if isinstance(gamma, str) else 1 - gamma)
    found: dict[Hashable, tuple[Visit, int]] = {}
    observation, info = dynamics.reset(seed)
    length = 0
    for is_cut in (rng.random(MOST_STEPS) < restart_rate).tolist():
        if dynamics.row_finder is None:
            state = plain(observation)
        else:
            state = task.layout.states[dynamics.row_finder.row_of(observation, info)]
        mask = tuple(dynamics.allowed(info)) if dynamics.has_masks else None
        try:
            visit, action = found[state, mask]
        except KeyError, TypeError:
            label = by_value(state_label(state))
            visit, action = found.setdefault((label, mask), (Visit(label, mask), act(state, mask)))
        visit.count += 1
        if len(found) >= MOST_STATES:
            break
        answer = dynamics.env.step(dynamics.actions[action])
        _, terminated, truncated = dynamics.read(answer)
        length = 0 if terminated or truncated or is_cut or length + 1 == task.clock.max_steps else length + 1
        observation, info = (answer[0], answer[4]) if length else dynamics.reset()
    return [visit for visit, _ in found.values()]


def legal_actions(task: Task) -> Callable[[Any, Mask], Sequence[int]]:
    """A function that gives their positions in a state."""
    if task.states.is_declared:
        layout = task.layout

        def listed(state: Any, mask: Mask) -> Sequence[int]:
            row = layout.states.find(state)
            return [] if row < 0 else layout.action[layout.indptr[row] : layout.indptr[row + 1]].tolist()

        return listed
    every = range(len(task.states.actions))
    simulator = task.dynamics.simulator
    if simulator is None or not simulator.restricts_actions:
        return lambda state, mask: every if mask is None else mask
    is_legal = legal_by_position(simulator)
    return lambda state, mask: [at for at in every if is_legal(state, at)]


def acting(task: Task, policy: Policy) -> Callable[[Any, Mask], int]:
    """A function that gives the position of the policy's likeliest action in a state."""
    actions = task.actions
    legal_in = legal_actions(task)
    legality = Legality.of(task.dynamics.simulator, actions.part_sizes)
    # An actor need not be told of each legal action, and a `Product` has too many.
    actor = policy if isinstance(policy, ActorPolicy) and policy.actions == actions else None

    def act(state: Any, mask: Mask) -> int:
        if actor is not None and mask is None and not task.states.is_declared:
            position = actor.position(state, legality)
        elif actions.too_many_to_list:
            raise TabrlError(f"The policy is not a network or a tree for the {len(actions):,} actions of {task.name}.")
        elif legal := legal_in(state, mask):
            position = int(np.argmax(policy.probabilities(state, actions, legal, strict=mask is None)))
        else:
            position = NONE
        if position == NONE:
            raise no_legal_action(plain(state))
        return position

    return act


def part_names(task: Task, state: Any) -> list[str]:
    """Of a state's parts. Where they have none, they go by what the simulator's `step` calls its state."""
    names = column_names([state], task.clock.horizon) or []
    simulator = task.dynamics.simulator
    is_unnamed = all(name.partition("_")[0] == "state" for name in names)
    if simulator is None or simulator.observe is not None or not is_unnamed or not inspect.isfunction(simulator.step):
        return names
    code = simulator.step.__code__
    title = code.co_varnames[0] if code.co_argcount else "state"
    return [title + name.removeprefix("state") for name in names]
