"""Gymnasium environments: compiled where the table can be trusted, and stepped from Python where not."""

import sys
from dataclasses import replace
from types import FunctionType, ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.envs import classic_control, toy_text

from ...algorithms.defaults import MOST_DIMENSIONS
from ...core.backend import Backend
from ...core.codes import Floats
from ...core.grids import CLIFF
from ...core.layout import Layout
from ...core.records import as_numbers
from ..binning import Discretized
from ..dynamics.python_env import DeclaredRowFinder, PythonEnvDynamics
from ..exported import EXPORTED_ID, SimulatorEnv, TableEnv
from ..mdp import MDP
from ..registry import make
from ..state_spaces import DeclaredStates
from ..task import LONGEST_SAMPLED, Task
from . import classic_control as equations
from . import masks
from .blackjack import DECK, blackjack
from .spaces import MOST_NUMBERS, actions_of, bounds_of, labels_of

PROBED_STEPS = 1000
FEW_FRACTIONS = 32

_HARMLESS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
_MOVES = {
    toy_text.FrozenLakeEnv: [(0, -1), (1, 0), (0, 1), (-1, 0)],
    toy_text.CliffWalkingEnv: [(-1, 0), (0, 1), (1, 0), (0, -1)],
}
_TOY_TEXT = (*_MOVES, toy_text.TaxiEnv, toy_text.BlackjackEnv)
_EQUATIONS = {  # with the number of dimensions and of actions that each has
    classic_control.MountainCarEnv: (equations.mountain_car, 2, 3),
    classic_control.CartPoleEnv: (equations.cart_pole, 4, 2),
    classic_control.AcrobotEnv: (equations.acrobot, 6, 3),
    classic_control.PendulumEnv: (equations.pendulum, 3, None),
}
_KNOWN = (*_TOY_TEXT, *_EQUATIONS)
_EXPORTED = (TableEnv, SimulatorEnv)
_BLACKJACK_SPACES = spaces.Tuple([spaces.Discrete(n) for n in (32, 11, 2)]), spaces.Discrete(2)
_TASKS_BY_ID: dict[str, tuple[object, Task]] = {}  # making an environment costs more than a short run on it


def task_of_id(name: str) -> Task:
    key = _cache_key(name)
    if name in _TASKS_BY_ID and _TASKS_BY_ID[name][0] == key:
        return _TASKS_BY_ID[name][1]
    task = task_of_env(make(name))
    if key is not None and task.table is not None:
        _TASKS_BY_ID[name] = key, task
    return task


def _cache_key(name: str) -> object:
    """All that decides what the id makes: its spec, and the code and data behind it. None if that cannot be known."""
    spec = gymnasium.registry.get(name)
    kind = next((kind for kind in _TOY_TEXT if spec and spec.entry_point == f"{kind.__module__}:{kind.__name__}"), None)
    if spec is None or kind is None or not all(isinstance(value, str | int | float) for value in spec.kwargs.values()):
        return None
    owners = sys.modules[kind.__module__], kind, gymnasium.Env, gymnasium.Wrapper, *_HARMLESS
    members = (member for owner in owners for key, member in vars(owner).items() if key != "__builtins__")
    # Data goes by its content, and code by its identity: it is held here, so that its id is not used again.
    return repr(spec), [member if callable(member) else repr(member) for member in members]


def task_of_env(env: Any) -> Task:
    base = env
    layers = []
    while isinstance(base, gymnasium.Wrapper):
        layers.append(base)
        base = base.env
    if isinstance(base, _EXPORTED):
        base.follow_source()
        name = EXPORTED_ID  # without the cost of its spec
    else:
        name = base.spec.id if base.spec else type(base).__name__
    limit = min((layer._max_episode_steps for layer in layers if isinstance(layer, wrappers.TimeLimit)), default=None)
    reason = _why_not_compiled(env, base, layers)
    if reason is None and type(base) not in _EQUATIONS:
        return _compiled(base, name, limit)
    task = _from_equations(env, base, name) if reason is None else _in_python(env, base, layers, name, reason)
    notes = {}
    if _has_float_actions(env):
        values = (str([round(x, 6) for x in action]) for action in task.layout.actions)
        notes["actions"] = "cut from a Box into " + ", ".join(values)
    is_binned = any(isinstance(layer, Discretized) for layer in layers)
    return replace(task.renamed(name, limit), partially_observable=is_binned, notes=notes)


def _from_equations(env: Any, base: Any, name: str) -> Task:
    simulator = _EQUATIONS[type(base)][0](base, list(labels_of(env)[1]))
    simulator.name = name
    task: Any = simulator.task()
    dynamics = task.dynamics if task.in_python else replace(task.dynamics, backend=Backend.EQUATIONS)
    return replace(task, dynamics=dynamics, states=replace(task.states, bounds=bounds_of(env.observation_space)))


def _in_python(env: Any, base: Any, layers: list[Any], name: str, reason: str) -> Task:
    states, labels = labels_of(env)
    actions = actions_of(env.action_space, labels)
    masked = _masked(env, base, layers)
    dynamics = PythonEnvDynamics(name, reason, env, actions)
    if masked is not None:
        dynamics = replace(dynamics, env=masked, read_mask=masks.mask_reader(env.action_space))
    elif _may_have_info_mask(env, base, layers):
        dynamics = replace(dynamics, read_late_mask=masks.mask_reader(env.action_space))
    if masked is None and states is not None:
        dynamics = replace(dynamics, row_finder=DeclaredRowFinder(name, states))
        return Task(name, dynamics, DeclaredStates(Layout.full(states, labels)))
    bounds = bounds_of(env.observation_space)
    if bounds is not None and _floats_are_discrete(dynamics, bounds):
        bounds = None
    return Task(name, dynamics, dynamics.hashed_states(labels, states, bounds))


def _masked(env: Any, base: Any, layers: list[Any]) -> Any:
    """`env` with a mask in each `info`, or None if every action is always legal."""
    if _has_float_actions(env):
        return None
    if isinstance(base, _EXPORTED):
        return env if base.layout.n_pairs < len(base.layout.states) * len(base.layout.actions) else None
    return masks.with_mask_in_info(env, [*layers, base], _may_have_info_mask(env, base, layers))


def _may_have_info_mask(env: Any, base: Any, layers: list[Any]) -> bool:
    is_gymnasiums = type(base) in _KNOWN and all(type(layer).__module__.startswith("gymnasium.") for layer in layers)
    # Taxi's own mask marks the actions that change nothing, which are legal all the same.
    return not (is_gymnasiums or isinstance(base, (toy_text.TaxiEnv, *_EXPORTED)) or _has_float_actions(env))


def _has_float_actions(env: Any) -> bool:
    return isinstance(env.action_space, spaces.Box) and env.action_space.dtype.kind == "f"  # type: ignore[union-attr]


def _floats_are_discrete(dynamics: PythonEnvDynamics, bounds: Floats) -> bool:
    """Whether each number in an observation is whole, or one of a few, as on a board that was made for a network.

    Where tiles would do, they are kept for all but flags, since they generalise.
    """
    n_numbers = bounds.shape[1]
    tiles_would_do = n_numbers <= MOST_DIMENSIONS and not dynamics.has_masks
    if n_numbers > MOST_NUMBERS or (tiles_would_do and (bounds[1] > bounds[0] + 2).any()):
        return False
    fractions: set[float] = set()
    try:
        for observation in dynamics.random_states(PROBED_STEPS, LONGEST_SAMPLED):
            numbers = as_numbers(observation)
            fractions.update(numbers[numbers != np.round(numbers)].tolist())
            if len(fractions) > (0 if tiles_would_do else FEW_FRACTIONS):
                return False
    except Exception:  # the run will meet it again, and explain it
        return False
    return True


def _why_not_compiled(env: Any, base: Any, layers: list[Any]) -> str | None:
    """Why the environment's own table, or tabrl's copy of its rules, may not be what it does."""
    if type(base) not in (*_KNOWN, *_EXPORTED):
        return f"{type(base).__name__} is not a type whose rules are known to be right"
    for layer in layers:
        if type(layer) not in _HARMLESS:
            return f"the wrapper {type(layer).__name__} may change what happens"
    for layer in (base, *layers):
        if hasattr(layer, masks.METHOD):
            return f"{type(layer).__name__} has been given {masks.METHOD}"
        if replaced := _replaced(layer):
            return f"{type(layer).__name__}'s {replaced} has been replaced"
    if type(base) in _EQUATIONS:
        _, dimensions, n_actions = _EQUATIONS[type(base)]
        fits = env.action_space == spaces.Discrete(n_actions) if n_actions else env.action_space.shape == (1,)
        fits = fits and isinstance(env.observation_space, spaces.Box) and env.observation_space.shape == (dimensions,)
        return None if fits else "its spaces are not those of its equations"
    if (env.observation_space, env.action_space) != _spaces_of_table(base):
        return "its spaces are not those of its table"
    if isinstance(base, toy_text.BlackjackEnv) and sorted(toy_text.blackjack.deck) != DECK:
        return "its deck has been changed"
    if getattr(base, "fickle_passenger", False):
        return "a fickle passenger is not in its table"
    return None


def _replaced(layer: gymnasium.Env[Any, Any]) -> str | None:
    """The name of `step` or `reset`, or of a function that they call, if it is not the one that was installed."""
    classes = type(layer).__mro__
    names = ["step", "reset"]
    modules = [sys.modules[type(layer).__module__]] if type(layer) in _KNOWN else []  # and then those that it calls
    for name in names:  # which grows, as the functions name others
        found = [(f"{kind.__name__}.{name}", vars(kind)[name]) for kind in classes if name in vars(kind)]
        if callable(vars(layer).get(name)) and found:
            return name
        found += [(name, vars(module).get(name)) for module in modules]
        for full_name, member in found:
            if isinstance(member, ModuleType) and member.__name__.startswith("gymnasium.") and member not in modules:
                modules.append(member)
            if not callable(member) or isinstance(member, type) or member is getattr(np, name, None):
                continue
            if not _is_original(member, full_name):
                return name
            names += [used for used in member.__code__.co_names if used not in (*names, "render")]
    return None


def _is_original(function: object, full_name: str) -> bool:
    """Goes by the code, since a patch may have been made before tabrl was imported, and may copy a function's name."""
    return (
        type(function) is FunctionType
        and function.__code__.co_qualname == full_name
        and function.__globals__.get("__name__", "").startswith(("gymnasium.", "tabrl."))
    )


def _spaces_of_table(base: Any) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    if isinstance(base, _EXPORTED):
        return base.spaces_of_source()
    if isinstance(base, toy_text.BlackjackEnv):
        return _BLACKJACK_SPACES
    return spaces.Discrete(len(base.P)), spaces.Discrete(len(base.P[0]))


def _compiled(base: Any, name: str, limit: int | None) -> Task:
    if isinstance(base, _EXPORTED):
        return base.as_task(limit)
    if isinstance(base, toy_text.BlackjackEnv):
        return blackjack(sab=base.sab, natural=base.natural).task().renamed(name, limit)
    grid: Any = None
    if type(base) in _MOVES:
        grid = (*(base.shape if hasattr(base, "shape") else base.desc.shape), _MOVES[type(base)])
    task = MDP(base.P, base.initial_state_distrib, limit, name=name, grid=grid).task()
    if isinstance(base, toy_text.CliffWalkingEnv):  # its table sends a walker from the edge straight back to the start
        task = replace(task, endings=[*task.endings, *((cell, CLIFF) for cell in np.flatnonzero(base._cliff).tolist())])
    return task
