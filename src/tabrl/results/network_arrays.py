"""Networks as the arrays of a file. Each run has its own, since their encodings differ in length."""

from collections.abc import Sequence
from typing import Any

from ..core.network import Encoding, Network
from .storage import Arrays
from .value_functions import check_array

_LAYERS = Network._fields[1:]


def pack_networks(role: str, networks: Sequence[Network]) -> Arrays:
    arrays: Arrays = {}
    for run, (encoding, *layers) in enumerate(networks):
        named: Any = zip(Encoding._fields + _LAYERS, [*encoding, *layers], strict=True)
        arrays |= {f"{role}.{run}.{name}": array for name, array in named}
    return arrays


def unpack_networks(role: str, arrays: Arrays, runs: int) -> tuple[Network, ...]:
    def of_run(prefix: str) -> Network:
        encoding = Encoding(*(arrays[prefix + name] for name in Encoding._fields))
        return Network(encoding, *(arrays[prefix + name] for name in _LAYERS))

    return tuple(of_run(f"{role}.{run}.") for run in range(runs))


def check_network(role: str, network: Network, n_numbers: int, n_outputs: int) -> None:
    """Raises `ValueError` if its arrays do not fit, since compiled code trusts their sizes."""
    column, *intervals = network.encoding
    n_inputs = column.size
    width = network.first_bias.size
    check_array(f"{role}.column", column, (n_inputs,), "i")
    if (column >= n_numbers).any():
        raise ValueError(f"its {role} reads a number that its states lack")
    for name, array in zip(Encoding._fields[1:], intervals, strict=True):
        check_array(f"{role}.{name}", array, (n_inputs,), "f")
    shapes = [(n_inputs, width), (width,), (width, width), (width,), (width, n_outputs), (n_outputs,)]
    for name, layer, shape in zip(_LAYERS, network[1:], shapes, strict=True):
        check_array(f"{role}.{name}", layer, shape, "f")
