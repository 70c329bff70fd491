"""A NumPy `Generator` for compiled simulators, whose whole state is one word of the run's memory.

So a thousand runs need no thousand Python objects, and a saved run resumes exactly. It also accepts the everyday
spellings that Numba's own lacks: `integers(n)` and `choice`.
"""

import functools
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic, overload, overload_method, register_model
from numba.np.random.generator_core import NumPyRandomGeneratorTypeModel, next_uint64

from .compiling import inlined
from .rng import STRIDE, below, mix, uniform


class RunGenerator(types.NumPyRandomGeneratorType):
    def __init__(self, name: str = "RunGenerator") -> None:
        types.Type.__init__(self, name)


register_model(RunGenerator)(NumPyRandomGeneratorTypeModel)
GENERATOR, _NUMBA_GENERATOR = RunGenerator(), types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")


@inlined
def _draw(counter: Any) -> Any:
    counter[0] += STRIDE
    return mix(counter[0])


@functools.cache
def _sources() -> dict[str, Any]:
    counter = types.CPointer(types.uint64)
    return {
        "fnptr_next_uint64": numba.cfunc(types.uint64(counter))(lambda at: _draw(at)),
        "fnptr_next_uint32": numba.cfunc(types.uint32(counter))(lambda at: _draw(at) >> np.uint64(32)),
        "fnptr_next_double": numba.cfunc(types.float64(counter))(lambda at: uniform(_draw(at))),
    }


@intrinsic
def generator_at(typing_context: Any, pointer: Any) -> Any:
    """A generator whose counter is the word at `pointer`."""
    sources = _sources()

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = cgutils.create_struct_proxy(types.NumPyRandomBitGeneratorType("bit_generator"))(context, builder)
        bits.state = builder.ptrtoint(arguments[0], cgutils.intp_t)
        for name, source in sources.items():
            setattr(bits, name, context.get_constant(types.uintp, source.address))
        generator = cgutils.create_struct_proxy(GENERATOR)(context, builder)
        generator.bit_generator = bits._getvalue()
        return generator._getvalue()

    return GENERATOR(pointer), build


@intrinsic
def _as_numba(typing_context: Any, generator: Any) -> Any:
    return _NUMBA_GENERATOR(generator), lambda context, builder, signature, arguments: arguments[0]


@inlined
def _whole_below(rng: Any, n: Any) -> Any:
    if 0 < n <= 2**12:  # small enough for `below` to be fair to six places; it skips the array that Numba allocates
        return below(next_uint64(rng.bit_generator), n)
    return _as_numba(rng).integers(0, n)


@overload_method(RunGenerator, "integers", strict=False)
def _integers(rng: Any, low: Any, high: Any = None, size: Any = None, endpoint: Any = False) -> Any:
    def bounded(rng: Any, low: Any, high: Any = None, size: Any = None, endpoint: Any = False) -> Any:
        if high is None:
            start, stop = 0, low + endpoint
        else:
            start, stop = low, high + endpoint
        if size is None:
            return start + _whole_below(rng, stop - start)
        return _as_numba(rng).integers(start, stop, size)

    return bounded


@overload_method(RunGenerator, "choice", strict=False)
def _choice(rng: Any, a: Any, p: Any = None) -> Any:
    if isinstance(a, types.Integer):
        return lambda rng, a, p=None: _position(rng, a, p)
    return lambda rng, a, p=None: a[_position(rng, len(a), p)]


@inlined
def _position(rng: Any, n: Any, p: Any) -> Any:
    if p is None:
        return _whole_below(rng, n)
    if len(p) != n:
        raise ValueError("a and p must have the same size")
    point, total, position = rng.random(), 0.0, 0
    for k in range(n):
        if not p[k] >= 0:
            raise ValueError("probabilities are not non-negative")
        total += p[k]
        position += total <= point
    if abs(total - 1) > 1e-6:
        raise ValueError("probabilities do not sum to 1")
    return min(position, n - 1)


@overload(np.clip, strict=False)
def _clip_one_number(a: Any, a_min: Any, a_max: Any) -> Any:
    return (lambda a, a_min, a_max: min(max(a, a_min), a_max)) if isinstance(a, types.Number) else None
