"""Large constant arrays as linker symbols. Numba would embed their addresses, and such code cannot be cached."""

import hashlib
from typing import Any

import llvmlite.binding
from numpy.typing import NDArray

from ..numba_internals import Builder, Value, cgutils

LARGEST_EMBEDDED = 10**6  # bytes; Numba copies a smaller array into the code
_arrays: dict[str, NDArray[Any]] = {}  # for good, as machine code is never unloaded
_names: dict[int, str | None] = {}  # of their data, by address; None for the array objects, which code never needs


def linked(array: NDArray[Any]) -> NDArray[Any]:
    """An equal array that has a symbol. Each process must call this before it loads code that reads the array."""
    form = repr((array.dtype, array.shape, str(getattr(array, "item_type", ""))))
    name = "tabrl_array_" + hashlib.sha256(form.encode() + array.tobytes()).hexdigest()
    if name not in _arrays:
        _arrays[name] = array
        _names.update({array.ctypes.data: name, id(array): None})
        llvmlite.binding.add_symbol(name, array.ctypes.data)
    return _arrays[name]


def symbol_for(builder: Builder, address: int) -> Value | None:
    """A pointer by name, if `address` belongs to a linked array."""
    if address not in _names:
        return None
    if (name := _names[address]) is None:
        return cgutils.voidptr_t(None)
    return builder.module.globals.get(name) or cgutils.add_global_variable(builder.module, cgutils.int8_t, name)
