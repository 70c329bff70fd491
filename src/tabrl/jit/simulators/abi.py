"""The calling convention between the loop and a simulator.

A simulator is one C function, `row = simulate(memory, action, key, k)`, so the loop is compiled once for all of them.
`memory` is an array of 64-bit words:

    STREAM                  the counter of the simulator's random numbers
    REWARD                  the reward of the last step
    REPORTED                the row that it reached, even if that ended the episode
    STATE, and on           the user's state
    after the state         if the states are not declared, the observation as a key to hash. The row is then 0.
    after that              the metrics of the last step, if it gives any
    after the metrics       a multiplier for each. REWARD is the user's reward less each metric times its multiplier.
    DURATION, SIDE, TURN    the last three words, in a semi-Markov task or a game

If the states are not declared, the function also answers two queries about the key in memory, with 1, 0 or RAISED.
Neither changes the memory.

    IS_LEGAL - a                whether the action a is legal, by the simulator's `legal` and that of its `Product`
    IS_LEGAL - (n_actions + c)  whether the `legal` of its `Product`, if it has one, allows the choice c

Choices are numbered across the parts of an action laid end to end, from 0 to `sum(part_sizes) - 1`.
"""

import ctypes
from typing import Any

from llvmlite import ir
from numba import types

from ..numba_internals import Builder, Context, Definition, Signature, Value, Values, lowers

STREAM, REWARD, REPORTED, STATE = range(4)
DURATION, SIDE, TURN = range(-3, 0)
RESET = -1  # the action that starts an episode
IS_LEGAL = -2  # this action and those below it are queries
RAISED = -2  # the row that reports an exception

SIMULATE = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)


def call_simulator(address: int, memory: Any, action: int, key: int, k: int) -> int:
    """With `k` above 0, the step's random numbers are the k-th point of the quasi-Monte Carlo sequence of `key`."""
    return SIMULATE(address)(ctypes.addressof(memory), action, key, k)


@lowers(call_simulator)
def _call_simulator(
    address: types.Type, memory: types.Type, action: types.Type, key: types.Type, k: types.Type
) -> Definition:
    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        data = builder.extract_value(arguments[1], 0)
        whole = ir.IntType(64)
        function = builder.inttoptr(arguments[0], ir.FunctionType(whole, [data.type, *[whole] * 3]).as_pointer())
        return builder.call(function, [data, *arguments[2:]])

    return types.int64(types.int64, memory, types.int64, types.int64, types.int64), build
