"""Networks as the arrays of a file. Each run has its own, since their encodings differ in length."""

from collections.abc import Sequence

import numpy as np

from ..core.network import Encoding, Network
from .storage import Arrays
from .value_functions import check_array

_LAYERS = Network._fields[1:]


def pack_networks(role: str, networks: Sequence[Network]) -> Arrays:
    arrays: Arrays = {}
    for run, (encoding, *layers) in enumerate(networks):
        named = zip(Encoding._fields + _LAYERS, [*encoding, *layers], strict=True)
        arrays |= {f"{role}.{run}.{name}": array for name, array in named}
    return arrays


def unpack_networks(role: str, arrays: Arrays, runs: int, n_numbers: int, n_outputs: int) -> tuple[Network, ...]:
    """Raises `ValueError` if the arrays do not fit, since compiled code trusts their sizes."""
    return tuple(_unpack_network(f"{role}.{run}.", arrays, n_numbers, n_outputs) for run in range(runs))


def _unpack_network(prefix: str, arrays: Arrays, n_numbers: int, n_outputs: int) -> Network:
    column = arrays[prefix + "column"]
    n_inputs = column.size
    width = arrays[prefix + "first_bias"].size
    check_array(prefix + "column", column, (n_inputs,), "i")
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(Encoding._fields[1:], (n_inputs,))
    shapes |= {"first": (n_inputs, width), "second": (width, width), "last": (width, n_outputs)}
    shapes |= {"first_bias": (width,), "second_bias": (width,), "last_bias": (n_outputs,)}
    for name, shape in shapes.items():
        array = arrays[prefix + name]
        check_array(prefix + name, array, shape, "f")
        if (np.isnan(array) if name in ("low", "high") else ~np.isfinite(array)).any():
            raise ValueError(f"its array {prefix}{name} holds a number that is not finite")
    encoding = Encoding(*(arrays[prefix + name] for name in Encoding._fields))
    if (column >= n_numbers).any() or not encoding.scale.all():
        raise ValueError(f"its encoding {prefix[:-1]} does not match its states")
    return Network(encoding, *(arrays[prefix + name] for name in _LAYERS))
