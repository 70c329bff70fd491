"""A function of features or afterstates, as C functions beside a compiled simulator's.

Each is called as `status = write(memory, action, out, 0)`. It reads the observation from the simulator's memory, and
writes `length` numbers to `out`, then a reward and a player. If the compiled one gives NONE, Python is asked.
"""

import contextlib
import ctypes
import io
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import overload

from ...core.codes import NONE, Floats
from ..mode import is_interpreted
from ..numba_internals import CALLEE, Implementation
from ..user_code import c_functions
from ..user_code.c_functions import Compilation, pointer_to
from ..user_code.snapshot import Snapshot
from ..user_code.unsupported import Unsupported
from . import differential_test
from .abi import IS_LEGAL, RESET, SIMULATE
from .compiler import SimulatorCode
from .key_functions import Address, callback, key_reader
from .python_steps import agree

LARGEST = 2.0**53  # in size. A float holds no larger whole number exactly.

_loaded: dict[str, Address] = {}


class InputFunction(NamedTuple):
    function: Callable[[Any, int], tuple[Any, float, int]]  # (observation, action) -> (numbers, reward, player)
    checked: Callable[[Any, int], Floats]  # all that is written for them, by Python
    length: int
    is_ragged: bool  # whether there may be fewer numbers, which NaN then follows
    n_actions: int


def in_python(code: SimulatorCode, inputs: InputFunction) -> Address:
    floats = ctypes.c_double * (inputs.length + 2)

    def write(seen: Any, action: int, out: int) -> int:
        np.frombuffer(floats.from_address(out))[:] = inputs.checked(seen, action)
        return 0

    return callback(code, write)


def compile_inputs(code: SimulatorCode, inputs: InputFunction) -> Address:
    """Raises `Unsupported` unless the function compiles, and agrees with Python."""
    snapshot = Snapshot(inputs.function, pure=True)
    if is_interpreted():
        raise Unsupported("nothing is compiled")
    layout = code.memory_layout
    name = c_functions.name_of(snapshot, "inputs", repr(layout.key), layout.key_at, inputs.length, inputs.is_ragged)

    def compile_and_test(frozen: Any) -> Compilation[None]:
        compilation = _compile(name, code, frozen, inputs)
        with contextlib.redirect_stdout(io.StringIO()):
            _compare_with_python(SIMULATE(compilation.function.address), code, inputs)
        return compilation

    if name not in _loaded:
        function = c_functions.cached(name, snapshot, compile_and_test).function
        _loaded[name] = Address.of(function, function.address)
    return _loaded[name]


def _compile(name: str, code: SimulatorCode, function: Any, inputs: InputFunction) -> Compilation[None]:
    assert code.memory_layout.key is not None
    read = key_reader(code.memory_layout.key)
    offset = 8 * code.memory_layout.key_at
    length = inputs.length
    fewest = 0 if inputs.is_ragged else length

    @numba.njit(**CALLEE)
    def write_all(address: int, action: int, out: int) -> int:
        numbers, reward, player = function(read(address + offset), action)
        floats = pointer_to(out, types.float64)
        count = _write(numbers, floats, 0, length)
        for k in range(count, length):
            floats[k] = math.nan
        _write((reward, player), floats, length, length + 2)
        return 0 if count >= fewest else NONE

    def write(address: int, action: int, out: int, unused: int) -> int:
        try:
            return write_all(address, action, out)
        except Exception:
            return NONE

    return Compilation(c_functions.c_function(write, name), None)


def _write(value: Any, floats: Any, at: int, stop: int) -> int:
    """Write the numbers in a value from `at` on, and give where they end."""
    raise NotImplementedError("for compiled code only")


@overload(_write, jit_options={"forceinline": True, **CALLEE}, strict=False)
def _compiled_write(value: types.Type, floats: types.Type, at: types.Type, stop: types.Type) -> Implementation:
    def number(value: Any, floats: Any, at: int, stop: int) -> int:
        if at >= stop or not abs(value * 1.0) < LARGEST:
            raise ValueError
        floats[at] = value
        return at + 1

    def each(value: Any, floats: Any, at: int, stop: int) -> int:
        for item in value:
            at = _write(item, floats, at, stop)
        return at

    if isinstance(value, types.Integer | types.Float | types.Boolean):
        return number
    if isinstance(value, types.BaseTuple) and not len(value):
        return lambda value, floats, at, stop: at
    if isinstance(value, types.Tuple | types.NamedTuple):  # its items differ in type, so there can be no loop
        return lambda value, floats, at, stop: _write(value[1:], floats, _write(value[0], floats, at, stop), stop)
    return each if isinstance(value, types.BaseTuple | types.List | types.Array | types.RangeType) else None


def _compare_with_python(write: Callable[..., int], code: SimulatorCode, inputs: InputFunction) -> None:
    chooser = np.random.default_rng(0)
    memory = np.zeros(code.memory_layout.words)
    address = memory.ctypes.data
    out = np.zeros(inputs.length + 2)
    left_to_python = 0
    action = RESET
    for _ in range(differential_test.STEPS):
        has_ended = code.simulate(address, action, 0, 0) < 0
        shuffled = [] if has_ended else chooser.permutation(inputs.n_actions).tolist()
        action = next((at for at in shuffled if code.simulate(address, IS_LEGAL - at, 0, 0) == 1), RESET)
        if action == RESET:
            continue
        seen = code.python.read_key(memory)
        expected = None
        with contextlib.suppress(Exception):  # a run that comes here raises it too, and says where
            expected = inputs.checked(seen, action)
        if write(address, action, out.ctypes.data, 0) == NONE:
            left_to_python += expected is not None
        elif not agree(expected, out):
            raise Unsupported(f"it gives other numbers for {seen!r} when compiled")
    if left_to_python > differential_test.STEPS / 2:
        raise Unsupported("most of its calls need Python")
