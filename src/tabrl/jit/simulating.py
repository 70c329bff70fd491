"""Compiles a simulator into the one C function that `SimulatorWorld` calls.

Python has the last word. A step that raises in compiled code, for any reason, is taken again in Python on the same
random numbers. And the code is used only after a trial in which its steps equal Python's.
"""

import ctypes
import weakref
from collections import deque
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from ..core.codes import NONE
from ..core.layout import Layout
from . import native
from .containers import dtype_of
from .foreign import RAISED, REPORTED, RESET, REWARD, STATE, STREAM
from .generator import COUNTER, GENERATOR, new_generator
from .native import Native, pointer_to
from .plain_steps import PlainSteps, StateFormat
from .snapshot import Snapshot
from .trial import check_against_python
from .unsupported import Unsupported

_SIMULATE = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)
_recent: deque["Compiled"] = deque(maxlen=64)  # kept in use, to spare loading them again
_in_use: weakref.WeakValueDictionary[int, "Compiled"] = weakref.WeakValueDictionary()


class Compiled:
    """`address` is that of `row = simulate(memory, action, key, k)`. On RAISED, the memory is as it was."""

    def __init__(self, code: Native, begin: Any, move: Any) -> None:
        self._code, self.address = code, code.address
        self.simulate = _SIMULATE(self.address)
        self.plain = PlainSteps(begin, move, code.facts)
        self.state_type, self.words = code.facts.name, self.plain.words


@global_compiler_lock
def compile_simulator(begin: Any, move: Any, layout: Layout, max_steps: int | None) -> Compiled:
    """From `begin(rng) -> (state, row)` and `move(state, action, rng) -> (state, row, reward, terminated)`."""
    snapshot = Snapshot(begin, move, pure=True)
    name = native.name_of(snapshot, len(layout.actions), layout.n_pairs, max_steps)  # the trial depends on these

    def compile_and_try(*twins: Any) -> Native:
        code = _compile(name, *twins)
        trying = _in_use[_number(name)] = Compiled(code, begin, move)
        try:
            check_against_python(trying.simulate, trying.plain, layout, max_steps)
        finally:
            del _in_use[_number(name)]
        return code

    if (compiled := _in_use.get(_number(name))) is None:
        compiled = _in_use[_number(name)] = Compiled(native.kept(name, snapshot, compile_and_try), begin, move)
        _recent.append(compiled)
    compiled.plain.begin, compiled.plain.move = begin, move  # the earlier ones may have been edited since
    return compiled


def _compile(name: str, begin: Any, move: Any) -> Native:
    state, widened = None, _widened(_returned(begin, GENERATOR)[0])
    while state != widened:  # reset may give 0 where step gives 0.5
        state = widened
        widened = cpu_target.typing_context.unify_pairs(
            state, _widened(_returned(move, state, types.int64, GENERATOR)[0])
        )
        if widened is None:
            raise Unsupported("reset and step give states of different shapes")
    number = _number(name)

    @numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
    def advance(address: int, action: int, key: int, k: int) -> int:
        stream, kept = pointer_to(address + 8 * STREAM, types.uint64), pointer_to(address + 8 * STATE, state)
        rng, words = new_generator(np.uint64(key) if k else stream[0], np.uint64(k))
        if action == RESET:
            kept[0], row = begin(rng)
        else:
            kept[0], row, reward, terminated = move(kept[0], action, rng)
            numbers = pointer_to(address, types.float64)
            numbers[REWARD], numbers[REPORTED] = reward, row
            if terminated:
                row = NONE
        if not k:
            stream[0] = words[COUNTER]
        return row

    def simulate(address: int, action: int, key: int, k: int) -> int:
        try:
            return advance(address, action, key, k)
        except Exception:
            return _IN_PYTHON(number, address, action, key, k)

    return native.c_function(simulate, name, StateFormat(str(state), dtype_of(state)))


def _returned(function: Any, *arguments: Any) -> Any:
    function.compile(arguments)
    return function.overloads[arguments].signature.return_type


def _widened(kind: Any) -> Any:
    kind = types.unliteral(kind)
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types([_widened(part) for part in kind], kind.instance_class)
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types([_widened(part) for part in kind])
    if isinstance(kind, types.Integer | types.Float | types.Boolean):
        return kind
    raise Unsupported(f"its state holds {kind}, not only numbers")


def _number(name: str) -> int:
    """By which machine code, even from another process, finds its Python functions."""
    return int(name[:15], 16)


@ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)
def _step_in_python(number: int, address: int, action: int, key: int, k: int) -> int:
    try:
        plain = _in_use[number].plain
        plain.steps_taken += 1
        return plain.step(np.ctypeslib.as_array((ctypes.c_double * plain.words).from_address(address)), action, key, k)
    except BaseException:  # nothing can pass through C, so the caller repeats the step to see it
        return RAISED


llvmlite.binding.add_symbol("tabrl_step_in_python", ctypes.cast(_step_in_python, ctypes.c_void_p).value)
_IN_PYTHON = types.ExternalFunction("tabrl_step_in_python", types.int64(*[types.int64] * 5))
