"""What is common to the C functions that read the observation from a compiled simulator's memory."""

import ctypes
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from ...core.codes import NONE
from .abi import SIMULATE
from .compiler import SimulatorCode
from .state_layout import Reader, StateLayout, reader


class Address(int):
    """That of a function or an array, which it keeps alive."""

    target: object

    @classmethod
    def of(cls, target: object, number: int | None) -> Address:
        address = cls(number or 0)
        address.target = target
        return address


def callback(code: SimulatorCode, ask: Callable[[Any, int, int], int]) -> Address:
    """Calls `ask` on the observation and the next two arguments.

    No exception can pass through C, so whoever gets NONE must ask again.
    """
    memory_type = ctypes.c_double * code.memory_layout.words

    @SIMULATE
    def call(address: int, first: int, second: int, unused: int) -> int:
        try:
            return ask(code.python.read_key(np.frombuffer(memory_type.from_address(address))), first, second)
        except BaseException:
            return NONE

    return Address.of(call, ctypes.cast(call, ctypes.c_void_p).value)


def key_reader(key: StateLayout) -> Reader:
    return reader(_type_of(key), key)


def _type_of(layout: StateLayout) -> types.Type:
    if layout.container is None:
        return numba.from_dtype(layout.dtype)
    if layout.container is np.ndarray:
        return types.Array(numba.from_dtype(layout.number), len(layout.shape), "C")
    if layout.container is list:
        return types.List(_type_of(layout.parts[0]))
    named = type(layout.as_written(np.zeros((), layout.dtype).item())) if layout.is_named else None
    return types.BaseTuple.from_types(list(map(_type_of, layout.parts)), named)
