"""Many keys of a compiled simulator at once, as rows of words. A key's `dtype` has a field for each of its parts."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...jit.rng import STRIDE, mix

type Keys = NDArray[np.int64]


def unique_keys(keys: Keys, dtype: np.dtype[Any]) -> tuple[Keys, NDArray[np.int64]]:
    """The distinct ones, in the order of their states, and the position there of each of `keys`."""
    order = np.lexsort(list(_columns(_records(keys, dtype)))[::-1])
    in_order = keys[order]
    is_first = np.ones(len(keys), bool)
    is_first[1:] = (in_order[1:] != in_order[:-1]).any(axis=1)
    positions = np.empty(len(keys), np.int64)
    positions[order] = np.cumsum(is_first) - 1
    return in_order[is_first], positions


def keys_of_states(states: Sequence[Any], dtype: np.dtype[Any]) -> Keys | None:
    """None unless each state is exactly what its key would be read as."""
    states = list(states)
    with contextlib.suppress(TypeError, ValueError, OverflowError), np.errstate(all="ignore"):
        given = np.array(states, dtype)
        if given.ndim == 1 and given.tolist() == states:
            keys = np.zeros((len(states), (dtype.itemsize + 7) // 8), np.int64)
            for column, numbers in zip(_columns(_records(keys, dtype)), _columns(given), strict=True):
                column[:] = numbers  # which leaves the padding 0
            return keys
    return None


def key_hashes(keys: Keys) -> NDArray[np.uint64]:
    """What `KeyReader.key_hash` gives for each."""
    places = np.arange(1, keys.shape[1] + 1, dtype=np.uint64)
    return mix(keys.view(np.uint64) + places * STRIDE).sum(axis=1)


def _records(keys: Keys, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.ndarray(len(keys), dtype, keys, strides=keys.strides[:1])


def _columns(records: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """A view of each number, in the order in which tuples are compared."""
    if records.dtype.names is None:
        yield records
    for name in records.dtype.names or ():
        yield from _columns(records[name])
