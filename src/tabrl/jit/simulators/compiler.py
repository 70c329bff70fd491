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

from ...core.codes import NONE
from ..mode import is_interpreted
from ..user_code import c_functions
from ..user_code.c_functions import CFunction, pointer_to
from ..user_code.snapshot import Snapshot
from .abi import DURATION, IS_LEGAL, RAISED, REPORTED, RESET, REWARD, SIDE, SIMULATE, STATE, STREAM, TURN
from .differential_test import differential_test
from .generator import COUNTER, GENERATOR, new_generator
from .interpreted import InterpretedSimulator
from .python_steps import MemoryLayout, PythonSteps
from .spec import SimulatorFunctions, SimulatorSpec
from .state_layout import StateLayout, inline_jit, reader, widened, writer

_recent: deque[CompiledSimulator] = deque(maxlen=64)  # kept in use, to spare loading them again
_in_use: weakref.WeakValueDictionary[int, CompiledSimulator] = weakref.WeakValueDictionary()


class CompiledSimulator:
    """`address` is that of `row = simulate(memory, action, key, k)`. On RAISED, the state is as it was."""

    def __init__(self, code: CFunction, functions: SimulatorFunctions) -> None:
        self._code, self.address = code, code.address
        self.simulate = SIMULATE(self.address)
        self.memory_layout: MemoryLayout = code.facts
        self.python = PythonSteps(functions, self.memory_layout)


type SimulatorCode = CompiledSimulator | InterpretedSimulator


def compile_simulator(functions: SimulatorFunctions, spec: SimulatorSpec) -> SimulatorCode:
    """Raises `Unsupported` if the simulator must be stepped from Python."""
    return InterpretedSimulator(functions, spec) if is_interpreted() else _compiled(functions, spec)


@global_compiler_lock
def _compiled(functions: SimulatorFunctions, spec: SimulatorSpec) -> CompiledSimulator:
    snapshot = Snapshot(*functions, pure=True)
    name = c_functions.name_of(snapshot, spec.cache_key)

    def compile_and_try(*twins: Any) -> CFunction:
        code = _compile(name, SimulatorFunctions(*twins), functions, spec)
        trying = _in_use[_number(name)] = CompiledSimulator(code, functions)
        try:
            differential_test(trying.simulate, trying.python, spec)
        finally:
            del _in_use[_number(name)]
        return code

    if (compiled := _in_use.get(_number(name))) is None:
        compiled = _in_use[_number(name)] = CompiledSimulator(
            c_functions.cached(name, snapshot, compile_and_try), functions
        )
        _recent.append(compiled)
    compiled.python.functions = functions  # the earlier ones may have been edited since
    return compiled


def _compile(name: str, twins: SimulatorFunctions, python: SimulatorFunctions, spec: SimulatorSpec) -> CFunction:
    begin, move, locate, last_row, _ = twins
    kind, wider = None, widened(_returned(begin, GENERATOR))
    while kind != wider:
        kind, moved = wider, _returned(move, wider, types.int64, GENERATOR)
        wider = widened(kind, moved[0])
    seen = None if spec.layout else widened(_returned(locate, kind))
    form = _format(kind, seen, python, spec.is_game or len(moved[3]) > 0)
    read, write, number = reader(kind, form.state), writer(kind, form.state), _number(name)
    row_of, is_legal = _by_row(locate) if seen is None else _by_key(twins, seen, form)
    clock = form.words if form.clocked else 0

    @numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
    def enter(address: int, state: Any) -> int:
        row = row_of(address, state)
        write(address + 8 * STATE, state, False)
        write(address + 8 * STATE, state, True)
        return row

    @numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
    def advance(address: int, action: int, key: int, k: int) -> int:
        if action <= IS_LEGAL:
            return is_legal(address, IS_LEGAL - action)
        stream, numbers = pointer_to(address + 8 * STREAM, types.uint64), pointer_to(address, types.float64)
        rng, words = new_generator(np.uint64(key) if k else stream[0], np.uint64(k))
        if action == RESET:
            row = enter(address, begin(rng))
        else:
            state, reward, terminated, _, duration, side, turn = move(read(address + 8 * STATE), action, rng)
            row = NONE if terminated else enter(address, state)
            numbers[REWARD], numbers[REPORTED] = reward, last_row(state) if terminated else row
            if clock:
                numbers[clock + DURATION], numbers[clock + SIDE], numbers[clock + TURN] = duration, side, turn
        if not k:
            stream[0] = words[COUNTER]
        return row

    def simulate(address: int, action: int, key: int, k: int) -> int:
        try:
            return advance(address, action, key, k)
        except Exception:
            return _IN_PYTHON(number, address, action, key, k)

    return c_functions.c_function(simulate, name, form)


def _format(kind: Any, seen: Any, python: SimulatorFunctions, clocked: bool) -> MemoryLayout:
    """The length of a list is not in its type, so Python makes a first state to go by."""
    try:
        state = python.reset(np.random.default_rng(0))
        shown = None if seen is None else python.locate(state)
    except Exception:  # the run will raise it too, and say where
        state = shown = None
    return MemoryLayout(
        str(kind), StateLayout.of(kind, state), None if seen is None else StateLayout.of(seen, shown), clocked
    )


def _by_row(locate: Any) -> tuple[Any, Any]:
    return inline_jit(lambda address, state: locate(state)), inline_jit(lambda address, action: 1)


def _by_key(twins: SimulatorFunctions, seen: Any, form: MemoryLayout) -> tuple[Any, Any]:
    assert form.key is not None
    locate, allows, offset = twins.locate, twins.is_legal, 8 * form.key_at
    read, write = reader(seen, form.key), writer(seen, form.key, key=True)

    def write_key(address: int, state: Any) -> int:
        write(address + offset, locate(state), True)
        return 0

    return inline_jit(write_key), inline_jit(lambda address, action: 1 if allows(read(address + offset), action) else 0)


def _returned(function: Any, *arguments: Any) -> Any:
    function.compile(arguments)
    return function.overloads[arguments].signature.return_type


def _number(name: str) -> int:
    """By which machine code, even from another process, finds its Python functions."""
    return int(name[:15], 16)


@ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)
def _step_in_python(number: int, address: int, action: int, key: int, k: int) -> int:
    simulator = _in_use.get(number)
    return RAISED if simulator is None else simulator.python.step_at(address, action, key, k)


llvmlite.binding.add_symbol("tabrl_step_in_python", ctypes.cast(_step_in_python, ctypes.c_void_p).value)
_IN_PYTHON = types.ExternalFunction("tabrl_step_in_python", types.int64(*[types.int64] * 5))
