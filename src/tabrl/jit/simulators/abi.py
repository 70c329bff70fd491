"""How the loop calls a compiled simulator."""

import ctypes
from typing import Any

from llvmlite import ir
from numba import types

from ..numba_internals import lowers

# A simulator is one C function, `row = simulate(memory, action, key, k)`, so the loop is compiled once for all of them.
# These are the words of its memory. The user's own state follows them, and then, where states are found as they are
# reached, its key: what the learner sees of it. The row is then 0.
STREAM, REWARD, REPORTED, STATE = range(4)
DURATION, SIDE, TURN = range(-3, 0)  # the last words, where steps take time or players take turns
RESET = -1  # the action that starts an episode
IS_LEGAL = -2  # in place of an action, this less a asks whether a is legal in the state of the key: 1 or 0
RAISED = -2  # the row that reports an exception

SIMULATE = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)


def call_simulator(address: int, memory: Any, action: int, key: int, k: int) -> int:
    """With `k` above 0, the step's random numbers are the k-th point of the quasi-Monte Carlo sequence of `key`."""
    return SIMULATE(address)(ctypes.addressof(memory), action, key, k)


@lowers(call_simulator)
def _call_simulator(address: types.Type, memory: types.Type, action: types.Type, key: types.Type, k: types.Type) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, whole = builder.extract_value(arguments[1], 0), ir.IntType(64)
        function = builder.inttoptr(arguments[0], ir.FunctionType(whole, [data.type, *[whole] * 3]).as_pointer())
        return builder.call(function, [data, *arguments[2:]])

    return types.int64(types.int64, memory, types.int64, types.int64, types.int64), build
