"""Gymnasium environments: compiled where the table can be trusted, and stepped from Python where not."""

import copy
from typing import Any

import gymnasium
from gymnasium import wrappers
from gymnasium.envs import toy_text

from ..core.layout import Layout
from .blackjack import blackjack
from .exported import Exported
from .mdp import MDP
from .spaces import labels_of, make, member
from .stepped import SteppedTask
from .task import Task

_HARMLESS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
_MOVES = {
    toy_text.FrozenLakeEnv: [(0, -1), (1, 0), (0, 1), (-1, 0)],
    toy_text.CliffWalkingEnv: [(-1, 0), (0, 1), (1, 0), (0, -1)],
}
_COMPILED_IDS: dict[str, tuple[Any, Task]] = {}  # making an environment costs more than a short run on it


def task_of_id(name: str) -> Task:
    known = _COMPILED_IDS.get(name)
    if known is not None and known[0] == gymnasium.registry.get(name):
        return known[1]
    env = make(name)
    task = task_of_env(env)
    if task.table is not None and name in gymnasium.registry:
        _COMPILED_IDS[name] = copy.deepcopy(gymnasium.registry[name]), task
    return task


def task_of_env(env: Any) -> Task:
    base, layers = env, []
    while isinstance(base, gymnasium.Wrapper):
        layers.append(base)
        base = base.env
    name = base.spec.id if base.spec else type(base).__name__
    limit = min((layer._max_episode_steps for layer in layers if isinstance(layer, wrappers.TimeLimit)), default=None)
    doubt = _doubt(base, layers)
    if doubt is None:
        return _compiled(base, name, limit)
    layout = Layout.full(*labels_of(env))
    actions = [member(env.action_space, action) for action in layout.actions]
    return SteppedTask(name, f"stepped from Python: {doubt}", env, layout, actions, limit)


def _doubt(base: Any, layers: list[Any]) -> str | None:
    """Why the environment's own table, or tabrl's copy of its rules, may not be what it does."""
    if type(base) not in (*_MOVES, toy_text.TaxiEnv, toy_text.BlackjackEnv) and not isinstance(base, Exported):
        return f"{type(base).__name__} is not a type whose table is known to be right"
    for layer in layers:
        if type(layer) not in _HARMLESS:
            return f"the wrapper {type(layer).__name__} may change what happens"
    if any("step" in vars(layer) or "reset" in vars(layer) for layer in (base, *layers)):
        return "its step or reset has been replaced"
    if isinstance(base, Exported) and type(base).__module__ != Exported.__module__:
        return f"{type(base).__name__} may change what happens"
    if getattr(base, "fickle_passenger", False):
        return "a fickle passenger is not in its table"
    return None


def _compiled(base: Any, name: str, limit: int | None) -> Task:
    if isinstance(base, Exported):
        return base.as_task(limit)
    if isinstance(base, toy_text.BlackjackEnv):
        return blackjack(sab=base.sab, natural=base.natural).task().renamed(name, limit)
    grid: Any = None
    if type(base) in _MOVES:
        grid = (*(base.shape if hasattr(base, "shape") else base.desc.shape), _MOVES[type(base)])
    return MDP(base.P, base.initial_state_distrib, limit, name=name, grid=grid).task()
