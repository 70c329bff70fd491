"""A simulator that is never compiled, yet has a compiled one's memory and random numbers, and so its results."""

import bdb
import contextlib
import copy
import ctypes
import functools
from typing import Any

import numba
import numpy as np
from numba import types

from ..user_code.containers import without_annotations
from ..user_code.snapshot import Snapshot
from ..user_code.unsupported import Unsupported
from .abi import SIMULATE
from .python_steps import MemoryLayout, PythonSteps
from .spec import SimulatorFunctions, SimulatorSpec
from .state_layout import StateLayout, widened

_SAMPLED_STEPS = 1000
_LONGEST_EPISODE = 250


class InterpretedSimulator:
    """Takes the place of a `CompiledSimulator`, and has the same attributes."""

    def __init__(self, functions: SimulatorFunctions, spec: SimulatorSpec) -> None:
        Snapshot(*functions, pure=True)  # refuses what the compiler would, such as a change to a global
        self.memory_layout = _sampled_layout(functions, spec)
        self.python = PythonSteps(functions, self.memory_layout)
        self.simulate = SIMULATE(self.python.step_at)
        self.address = ctypes.cast(self.simulate, ctypes.c_void_p).value or 0


def _sampled_layout(functions: SimulatorFunctions, spec: SimulatorSpec) -> MemoryLayout:
    """With no compiler to infer the types of a state, they are taken from some random steps."""
    rng = np.random.default_rng(0)
    longest = min(spec.max_steps or _LONGEST_EPISODE, _LONGEST_EPISODE)
    state_type = key_type = first = first_key = metric_names = None
    clocked = spec.is_game
    state = None
    age = 0
    seen = set()
    for _ in range(_SAMPLED_STEPS):
        try:
            if age == 0:
                state = functions.reset(rng)
            located = functions.locate(state)
            if (classes := _classes_in((state, located))) not in seen:  # finding Numba's types is slow
                state_type = _widened(state_type, state)
                key_type = None if spec.layout else _widened(key_type, located)
                seen.add(classes)
            if first is None:
                first, first_key = copy.deepcopy((state, located))  # a step may change a list in place
            legal = _legal_actions(functions, spec, located, rng)
            action = int(legal[int(rng.random() * len(legal))])
            state, _, terminated, rest, *_, metrics = functions.step(state, action, rng)
            metric_names = tuple(metrics) if metric_names is None else metric_names
            clocked |= bool(rest)
            age = 0 if terminated else (age + 1) % longest
        except Unsupported, bdb.BdbQuit:
            raise
        except Exception:  # a run that comes here raises it too, and says where
            age = 0
    if state_type is None:
        raise Unsupported("its first state is an error")
    key = None if key_type is None else StateLayout.of(key_type, first_key)
    return MemoryLayout(str(state_type), StateLayout.of(state_type, first), key, clocked, metric_names or ())


def _classes_in(value: object) -> object:
    if isinstance(value, list | tuple):
        return type(value), *map(_classes_in, value)
    return (value.dtype, value.ndim) if isinstance(value, np.ndarray) else type(value)


def _legal_actions(
    functions: SimulatorFunctions, spec: SimulatorSpec, located: Any, rng: np.random.Generator
) -> list[int]:
    if spec.layout is None:
        return spec.some_legal_actions(functools.partial(functions.is_legal, located), rng)
    return spec.legal_actions(located)


def _widened(known: types.Type | None, value: object) -> types.Type:
    kind = _type_of(value)
    return known if kind == known else widened(kind, known)


def _type_of(value: object) -> types.Type:
    """Numba's `typeof`, which takes a list's type from its first item alone."""
    if isinstance(value, list) and value:
        return types.List(functools.reduce(_widened, value, None))
    if isinstance(value, tuple):
        named = without_annotations(type(value)) if hasattr(value, "_fields") else None
        return types.BaseTuple.from_types([_type_of(item) for item in value], named)
    if isinstance(value, int | float | np.generic | np.ndarray):
        with contextlib.suppress(ValueError, numba.NumbaError):
            return numba.typeof(value)
    raise Unsupported(f"its state holds {value!r:.40}, not only numbers")
