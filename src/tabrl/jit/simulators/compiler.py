"""Compiles a simulator into the one C function that `SimulatorWorld` calls.

Python has the last word. A step that raises in compiled code, for any reason, is taken again in Python on the same
random numbers. The code is used only after a differential test in which its steps equal Python's.
"""

import ctypes
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba import types

from ...core.codes import NONE
from ..mode import is_interpreted
from ..numba_internals import LEAN_CALLEE, compiler_lock
from ..user_code import c_functions
from ..user_code.c_functions import Compilation, pointer_to
from ..user_code.checks.promotion import check_state
from ..user_code.snapshot import Snapshot
from .abi import DURATION, IS_LEGAL, RAISED, REPORTED, RESET, REWARD, SIDE, SIMULATE, STATE, STREAM, TURN
from .differential_test import differential_test
from .generator import COUNTER, GENERATOR, new_generator
from .interpreted import InterpretedSimulator
from .metrics import metrics_writer, names_in_type
from .python_steps import MemoryLayout, PythonSteps
from .spec import SimulatorFunctions, SimulatorSpec
from .state_layout import StateLayout, inline_jit, reader, widened, writer

_recent: deque[CompiledSimulator] = deque(maxlen=64)  # holds them in `_in_use`, to spare loading them again
_in_use: weakref.WeakValueDictionary[int, CompiledSimulator] = weakref.WeakValueDictionary()


class CompiledSimulator:
    """A simulator as machine code.

    Attributes:
        address: of the C function that `abi` describes. If that returns RAISED, it has left the state as it was.
        simulate: the same function, for Python to call.
        memory_layout: where the state and the observation are in the function's memory.
        python: takes the same steps in Python.
    """

    def __init__(self, compilation: Compilation[MemoryLayout], functions: SimulatorFunctions) -> None:
        self._function = compilation.function  # keeps the machine code loaded
        self.address = compilation.function.address
        self.simulate = SIMULATE(self.address)
        self.memory_layout = compilation.metadata
        self.python = PythonSteps(functions, self.memory_layout)


type SimulatorCode = CompiledSimulator | InterpretedSimulator


def compile_simulator(functions: SimulatorFunctions, spec: SimulatorSpec) -> SimulatorCode:
    """Raises `Unsupported` if the simulator must be stepped from Python."""
    return InterpretedSimulator(functions, spec) if is_interpreted() else _compiled(functions, spec)


@compiler_lock()
def _compiled(functions: SimulatorFunctions, spec: SimulatorSpec) -> CompiledSimulator:
    snapshot = Snapshot(*functions, pure=True)
    name = c_functions.name_of(snapshot, spec.cache_key)
    simulator_id = _id_of(name)

    def compile_and_test(*frozen: Any) -> Compilation[MemoryLayout]:
        compilation = _compile(name, SimulatorFunctions(*frozen), functions, spec)
        candidate = _in_use[simulator_id] = CompiledSimulator(compilation, functions)
        try:
            differential_test(candidate.simulate, candidate.python, spec)
        finally:
            del _in_use[simulator_id]
        return compilation

    if (compiled := _in_use.get(simulator_id)) is None:
        compilation = c_functions.cached(name, snapshot, compile_and_test)
        compiled = _in_use[simulator_id] = CompiledSimulator(compilation, functions)
        _recent.append(compiled)
    compiled.python.functions = functions  # what the earlier ones read may have been edited since
    return compiled


def _compile(
    name: str, frozen: SimulatorFunctions, python: SimulatorFunctions, spec: SimulatorSpec
) -> Compilation[MemoryLayout]:
    reset, step, locate, last_row, _ = frozen
    state_type, gives_duration, metric_names = _infer_state_type(frozen)
    check_state(
        state_type,
        _overload(reset, GENERATOR),
        _overload(step, state_type, types.int64, GENERATOR),
        _overload(locate, state_type),
    )
    key_type = None if spec.layout else widened(_return_type(locate, state_type))
    layout = _memory_layout(state_type, key_type, python, spec.is_game or gives_duration, metric_names)
    read = reader(state_type, layout.state)
    write = writer(state_type, layout.state)
    row_of, is_legal = _by_row(locate) if key_type is None else _by_key(frozen, key_type, layout)
    write_metrics = metrics_writer(len(metric_names))
    metrics_at = layout.metrics_at
    end = layout.words
    is_clocked = layout.clocked
    simulator_id = _id_of(name)

    @numba.njit(**LEAN_CALLEE)
    def enter(address: int, state: Any) -> int:
        row = row_of(address, state)
        write(address + 8 * STATE, state, False)  # a dry run, so that an exception cannot leave half a state
        write(address + 8 * STATE, state, True)
        return row

    @numba.njit(**LEAN_CALLEE)
    def advance(address: int, action: int, key: int, k: int) -> int:
        if action <= IS_LEGAL:
            return is_legal(address, IS_LEGAL - action)
        stream = pointer_to(address + 8 * STREAM, types.uint64)
        memory = pointer_to(address, types.float64)
        rng, words = new_generator(np.uint64(key) if k else stream[0], np.uint64(k))
        if action == RESET:
            row = enter(address, reset(rng))
        else:
            state, reward, terminated, _, duration, side, turn, metrics = step(read(address + 8 * STATE), action, rng)
            penalty = write_metrics(address + 8 * metrics_at, metrics)
            row = NONE if terminated else enter(address, state)
            memory[REPORTED] = last_row(state) if terminated else row
            memory[REWARD] = reward - penalty
            if is_clocked:
                memory[end + DURATION] = duration
                memory[end + SIDE] = side
                memory[end + TURN] = turn
        if not k:
            stream[0] = words[COUNTER]
        return row

    def simulate(address: int, action: int, key: int, k: int) -> int:
        try:
            return advance(address, action, key, k)
        except Exception:
            return _IN_PYTHON(simulator_id, address, action, key, k)

    return Compilation(c_functions.c_function(simulate, name), layout)


def _infer_state_type(frozen: SimulatorFunctions) -> tuple[types.Type, bool, tuple[str, ...]]:
    """Widens the type that `reset` gives until it holds what `step` gives.

    Also gives whether `step` adds a duration, and the names of its metrics.
    """
    state_type = widened(_return_type(frozen.reset, GENERATOR))
    while True:
        next_state, _, _, further_items, *_, metrics = _return_type(frozen.step, state_type, types.int64, GENERATOR)
        wider = widened(state_type, next_state)
        if wider == state_type:
            return state_type, len(further_items) > 0, names_in_type(metrics)
        state_type = wider


def _memory_layout(
    state_type: types.Type,
    key_type: types.Type | None,
    python: SimulatorFunctions,
    clocked: bool,
    metrics: tuple[str, ...],
) -> MemoryLayout:
    """The length of a list is not in its type, so Python makes a first state to go by."""
    try:
        state = python.reset(np.random.default_rng(0))
        observation = None if key_type is None else python.locate(state)
    except Exception:  # the run will raise it too, and say where
        state = observation = None
    state_layout = StateLayout.of(state_type, state)
    key_layout = None if key_type is None else StateLayout.of(key_type, observation)
    return MemoryLayout(str(state_type), state_layout, key_layout, clocked, metrics)


def _by_row(locate: Callable[[Any], int]) -> tuple[Callable[..., int], Callable[..., int]]:
    """`row_of` and `is_legal` for declared states. Their legal actions are in a table, so the loop never asks."""
    return inline_jit(lambda address, state: locate(state)), inline_jit(lambda address, action: 1)


def _by_key(
    frozen: SimulatorFunctions, key_type: types.Type, layout: MemoryLayout
) -> tuple[Callable[..., int], Callable[..., int]]:
    """`row_of` and `is_legal` for undeclared states. The observation is written out as a key for the loop to hash."""
    assert layout.key is not None
    locate = frozen.locate
    is_legal = frozen.is_legal
    offset = 8 * layout.key_at
    read = reader(key_type, layout.key)
    write = writer(key_type, layout.key, key=True)

    def write_key(address: int, state: Any) -> int:
        write(address + offset, locate(state), True)
        return 0

    def is_legal_at_key(address: int, action: int) -> int:
        return 1 if is_legal(read(address + offset), action) else 0

    return inline_jit(write_key), inline_jit(is_legal_at_key)


def _return_type(dispatcher: Any, *arguments: types.Type) -> types.Type:
    return _overload(dispatcher, *arguments).signature.return_type


def _overload(dispatcher: Any, *arguments: types.Type) -> Any:
    dispatcher.compile(arguments)
    return dispatcher.overloads[arguments]


def _id_of(name: str) -> int:
    """The number by which machine code, even if another process made it, finds its Python functions."""
    return int(name[:15], 16)


@ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)
def _step_in_python(simulator_id: int, address: int, action: int, key: int, k: int) -> int:
    simulator = _in_use.get(simulator_id)
    return RAISED if simulator is None else simulator.python.step_at(address, action, key, k)


llvmlite.binding.add_symbol("tabrl_step_in_python", ctypes.cast(_step_in_python, ctypes.c_void_p).value)
_IN_PYTHON = types.ExternalFunction("tabrl_step_in_python", types.int64(*[types.int64] * 5))
