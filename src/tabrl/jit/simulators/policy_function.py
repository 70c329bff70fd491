"""A policy that is a function, as C functions beside a compiled simulator's.

Each is called as the simulator is, but with the address of some floats in place of the action. It reads the observation
from the simulator's memory, and gives an action's position, or NONE. If the compiled one gives NONE, Python is asked.
"""

import contextlib
import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numba
import numpy as np
from numba import types

from ...core.codes import NONE, Floats
from ..mode import is_interpreted
from ..numba_internals import CALLEE
from ..user_code import c_functions
from ..user_code.c_functions import Compilation, pointer_to
from ..user_code.snapshot import Snapshot
from ..user_code.unsupported import Unsupported
from . import differential_test
from .abi import IS_LEGAL, RESET, SIMULATE
from .compiler import SimulatorCode
from .key_functions import Address, key_reader
from .state_layout import StateLayout

type Choose = Callable[[Any, Any], int]  # (observation, floats) -> position


def compile_policy(code: SimulatorCode, choose: Choose, takes_tuples: bool, samples: Sequence[Floats]) -> Address:
    """Raises `Unsupported` unless `choose` compiles, and agrees with Python under each of the `samples` of its floats.

    With `takes_tuples`, it gets a tuple for each list or array in the observation.
    """
    snapshot = Snapshot(choose, pure=True)
    if is_interpreted():
        raise Unsupported("nothing is compiled")
    assert code.memory_layout.key is not None
    key = _as_tuples(code.memory_layout.key) if takes_tuples else code.memory_layout.key
    offset = 8 * code.memory_layout.key_at
    name = c_functions.name_of(snapshot, "policy", repr(key), offset, len(samples[0]))

    def compile_and_test(frozen: Choose) -> Compilation[None]:
        compilation = _compile(name, frozen, key, offset)
        with contextlib.redirect_stdout(io.StringIO()):
            _compare_with_python(SIMULATE(compilation.function.address), choose, code, key, samples)
        return compilation

    function = c_functions.cached(name, snapshot, compile_and_test).function
    return Address.of(function, function.address)


def _as_tuples(layout: StateLayout) -> StateLayout:
    return (
        layout
        if layout.container is None
        else replace(layout, container=tuple, parts=tuple(map(_as_tuples, layout.parts)))
    )


def _compile(name: str, choose: Choose, key: StateLayout, offset: int) -> Compilation[None]:
    read = key_reader(key)

    @numba.njit(**CALLEE)
    def position(address: int, floats: int) -> int:
        return choose(read(address + offset), pointer_to(floats, types.float64))

    def act(address: int, floats: int, unused: int, also_unused: int) -> int:
        try:
            return position(address, floats)
        except Exception:
            return NONE

    return Compilation(c_functions.c_function(act, name), None)


def _compare_with_python(
    act: Callable[..., int], choose: Choose, code: SimulatorCode, key: StateLayout, samples: Sequence[Floats]
) -> None:
    """It follows the policy, so that it meets the states that a rollout would."""
    memory = np.zeros(code.memory_layout.words)
    address = memory.ctypes.data
    left_to_python = 0
    for floats in samples:
        action = RESET
        for _ in range(differential_test.STEPS // len(samples)):
            if code.simulate(address, action, 0, 0) < 0:
                action = RESET
                continue
            seen = key.as_written(np.frombuffer(memory, key.dtype, 1, 8 * code.memory_layout.key_at).item())
            try:
                action = choose(seen, floats.tolist())
            except Exception:
                action = NONE
            compiled = act(address, floats.ctypes.data, 0, 0)
            if compiled not in (action, NONE):
                raise Unsupported(f"it gives another action for {seen!r} when compiled")
            left_to_python += compiled != action
            if action == NONE or code.simulate(address, IS_LEGAL - action, 0, 0) != 1:
                action = RESET
    if left_to_python > differential_test.STEPS / 2:
        raise Unsupported("most of its calls need Python")
