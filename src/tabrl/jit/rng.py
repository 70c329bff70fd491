"""Random numbers: SplitMix64 (Steele, Lea and Flood, 2014). A stream's whole state is one counter."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .compiling import inlined

STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(0xFFFFFFFF)


@inlined
def mix(counter: Any) -> Any:
    """Hashes a counter to 64 random bits. `below` uses the high half and `low_half` the rest, so they can share."""
    bits = (counter ^ (counter >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return bits ^ (bits >> np.uint64(31))


@inlined
def below(bits: Any, n: int) -> int:
    """A uniform whole number from 0 to n - 1."""
    return int(np.int64(((bits >> _HALF) * np.uint64(n)) >> _HALF))


@inlined
def low_half(bits: Any) -> int:
    """A uniform whole number from 0 to 2**32 - 1."""
    return int(np.int64(bits & _LOW_HALF))


@inlined
def uniform(bits: Any) -> float:
    """A uniform float in [0, 1)."""
    return int(np.int64(bits >> np.uint64(11))) * 2.0**-53


@inlined
def qmc_bits(key: Any, k: Any, n: Any) -> Any:
    """The k-th point of a quasi-Monte Carlo sequence: the golden-ratio Weyl sequence, shifted by `key`.

    It takes the place of random bits in a draw from an alias table of `n` slots. `below` gives the slot that the point
    is in, and `low_half` how far along that slot it is.
    """
    point = (key + np.uint64(k) * STRIDE) >> _HALF
    return (point << _HALF) | ((point * np.uint64(n)) & _LOW_HALF)


def stream_starts(seed: int, runs: range, n_streams: int) -> NDArray[np.uint64]:
    """`(n_streams, runs)` counters. Each depends on the seed, the run's number and the stream's number alone."""
    of_run = mix(mix(np.array([seed], np.uint64) + STRIDE) + np.arange(runs.start, runs.stop, dtype=np.uint64) * STRIDE)
    return mix(of_run + np.arange(1, n_streams + 1, dtype=np.uint64)[:, None] * STRIDE)
