"""A NumPy `Generator` for compiled simulators, whose whole state is one word of the run's memory.

So a thousand runs need no thousand Python objects, and a saved run resumes exactly. It also accepts the everyday
spellings that Numba's own lacks: `integers(n)` and `choice`.
"""

import ctypes
import functools
import math
import threading
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, overload, overload_method, register_model

from ..compiling import inlined
from ..mode import is_interpreted
from ..numba_internals import (
    CALLEE,
    Builder,
    Context,
    Definition,
    Implementation,
    NumPyRandomGeneratorTypeModel,
    Signature,
    Value,
    Values,
    bounded_lemire_uint64,
    buffered_bounded_lemire_uint32,
    cgutils,
    emit_generator,
    next_uint32,
    next_uint64,
)
from ..rng import STRIDE, below, mix, uniform


class RunGenerator(types.NumPyRandomGeneratorType):
    """Numba's type for this generator. It is apart from Numba's own, so that our overloads affect nobody else."""

    def __init__(self, name: str = "RunGenerator") -> None:
        types.Type.__init__(self, name)


register_model(RunGenerator)(NumPyRandomGeneratorTypeModel)
GENERATOR = RunGenerator()


COUNTER, QMC_INDEX, DRAWN = range(3)  # the words of a generator's state
_LARGEST = 2**63 - 1
_SMALL_RANGE = 2**12  # up to here the bias of `below` is under 1 in a million
_PRIMES = [n for n in range(2, 320) if all(n % divisor for divisor in range(2, n))]
# Weyl sequences with these steps fill a cube evenly. The golden ratio is made of the root of 5, so 5 is left out.
_WEYL_STEPS = np.array([STRIDE, *(math.isqrt(p << 128) % 2**64 | 1 for p in _PRIMES if p != 5)][:64], np.uint64)
_QMC_WORDS = np.uint64(32)  # of a step, that are quasi-random
_HIGH = np.uint64(53)  # the bits that a double takes
_LOW = np.uint64(11)


@inlined
def _draw(state: Any) -> Any:
    """The next 64 bits: pseudo-random if the QMC index k is 0, and otherwise quasi-random.

    For k above 0, a step's j-th word is the k-th point of a randomly shifted Weyl sequence with the j-th step size. Its
    low bits, which choose a ziggurat's layer, would then repeat with a short period, so they have a step size of their
    own. Words that shared one would be correlated, so those past the last step size are pseudo-random.
    """
    position = state[DRAWN]
    qmc_index = state[QMC_INDEX]
    state[COUNTER] += STRIDE
    state[DRAWN] += np.uint64(1)
    bits = mix(state[COUNTER])
    if not qmc_index:
        return bits
    if position >= _QMC_WORDS:
        return mix(bits + qmc_index * STRIDE)
    high = bits + qmc_index * _WEYL_STEPS[position]
    low = (bits << _HIGH) + qmc_index * _WEYL_STEPS[_QMC_WORDS + position]
    return high >> _LOW << _LOW | low >> _HIGH


@functools.cache
def _sources() -> dict[str, Any]:
    """The C functions of a bit generator, in NumPy's order."""
    state = types.CPointer(types.uint64)
    return {
        "next_uint64": numba.cfunc(types.uint64(state))(lambda at: _draw(at)),
        "next_uint32": numba.cfunc(types.uint32(state))(lambda at: _draw(at) >> np.uint64(32)),
        "next_double": numba.cfunc(types.float64(state))(lambda at: uniform(_draw(at))),
    }


def _python_source(result: Any, convert: Callable[[Any], Any]) -> Any:
    """One of the C functions of a bit generator, as a callback into Python."""

    @ctypes.CFUNCTYPE(result, ctypes.c_void_p)
    def source(address: int) -> Any:
        with np.errstate(over="ignore"):
            return convert(_draw(np.frombuffer(_STATE.from_address(address), np.uint64)))

    return source


_STATE = ctypes.c_uint64 * 3
_PYTHON_SOURCES = {
    "next_uint64": _python_source(ctypes.c_uint64, int),
    "next_uint32": _python_source(ctypes.c_uint32, lambda bits: int(bits) >> 32),
    "next_double": _python_source(ctypes.c_double, uniform),
}


@functools.cache
def _source_addresses(interpreted: bool) -> dict[str, ctypes.c_void_p]:
    if interpreted:
        return {name: ctypes.cast(source, ctypes.c_void_p) for name, source in _PYTHON_SOURCES.items()}
    return {name: ctypes.c_void_p(source.address) for name, source in _sources().items()}


class PythonGenerator(np.random.Generator):
    """NumPy's own generator on the same words, so that Python can repeat a compiled step."""

    def __init__(self, counter: int, qmc_index: int = 0) -> None:
        self.words = np.array([counter % 2**64, qmc_index, 0], np.uint64)
        state = ctypes.c_void_p(self.words.ctypes.data)
        sources = _source_addresses(is_interpreted())
        self._next_word = functools.partial(_NEXT_WORD(sources["next_uint64"].value or 0), state)
        self._bitgen_t = (ctypes.c_void_p * 5)(state, *sources.values(), sources["next_uint64"])
        bits = SimpleNamespace(
            capsule=_NEW_CAPSULE(ctypes.addressof(self._bitgen_t), _CAPSULE_NAME, None),
            lock=threading.RLock(),
            ctypes=SimpleNamespace(state_address=state.value, state=state, **sources),  # for a user's own `njit`
        )
        super().__init__(bits)  # type: ignore[arg-type]

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: Any = False
    ) -> Any:  # type: ignore[override]
        if size is None and dtype is np.int64 and np.ndim(low) == np.ndim(high) == 0:
            start, stop = (0, int(low)) if high is None else (int(low), int(high))
            if 0 < (n := stop + endpoint - start) <= _SMALL_RANGE:
                return np.int64(start + below(np.uint64(self._next_word()), n))
        return super().integers(low, high, size, dtype, endpoint)


_NEXT_WORD = ctypes.PYFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p)
_NEW_CAPSULE = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_CAPSULE_NAME = b"BitGenerator"


@intrinsic
def new_generator(typing_context: object, counter: types.Type, qmc_index: types.Type) -> Definition:
    """A generator and a pointer to its words, which last until the calling function returns."""
    sources = _sources()

    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        words = cgutils.alloca_once(builder, arguments[0].type, 3)
        for position, word in enumerate([*arguments, arguments[0].type(0)]):
            builder.store(word, cgutils.gep(builder, words, position))
        generator = emit_generator(context, builder, GENERATOR, words, sources)
        return context.make_tuple(builder, signature.return_type, [generator, words])

    return types.Tuple([GENERATOR, types.CPointer(types.uint64)])(types.uint64, types.uint64), build


@inlined
def _integer_below(rng: Any, n: Any) -> Any:
    if n <= 0:
        raise ValueError("low >= high")
    if n <= _SMALL_RANGE:
        return below(next_uint64(rng.bit_generator), n)
    return _lemire(rng, n)


@inlined
def _lemire(rng: Any, n: int) -> Any:
    """NumPy's draw below n. Numba's `integers` allocates, and skips Lemire's rejection on a range past 32 bits."""
    if n == 1:
        return 0
    if n < 2**32:
        return np.int64(buffered_bounded_lemire_uint32(rng.bit_generator, n - 1))
    if n == 2**32:
        return np.int64(next_uint32(rng.bit_generator))
    return np.int64(bounded_lemire_uint64(rng.bit_generator, np.uint64(n - 1)))


@overload_method(RunGenerator, "integers", jit_options=CALLEE, strict=False)
def _integers(
    rng: types.Type,
    low: types.Type,
    high: types.Type = None,
    size: types.Type = None,
    dtype: types.Type = None,
    endpoint: types.Type = False,
) -> Implementation:
    def bounded(
        rng: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = None, endpoint: Any = False
    ) -> Any:
        if high is None:
            start = np.int64(0)
            stop = np.int64(low)
        else:
            start = np.int64(low)
            stop = np.int64(high)
        if stop > _LARGEST - endpoint + min(start, 0):
            raise OverflowError("the range has over 63 bits")
        stop += endpoint
        if stop <= start:
            raise ValueError("low >= high")
        if size is None:
            return start + _integer_below(rng, stop - start)
        draws = np.empty(size, np.int64)
        for position in range(draws.size):
            draws.flat[position] = start + _lemire(rng, stop - start)
        return draws

    return bounded if cgutils.is_nonelike(dtype) else None


@overload_method(RunGenerator, "choice", jit_options=CALLEE, strict=False)
def _choice(
    rng: types.Type, a: types.Type, size: types.Type = None, replace: types.Type = None, p: types.Type = None
) -> Implementation:
    if not (cgutils.is_nonelike(size) and cgutils.is_nonelike(replace)):
        return None
    if isinstance(a, types.Integer):
        return lambda rng, a, size=None, replace=None, p=None: _choice_index(rng, np.int64(a), p)
    if isinstance(a, types.Array | types.BaseTuple | types.List | types.RangeType):
        return lambda rng, a, size=None, replace=None, p=None: a[_choice_index(rng, len(a), p)]
    return None


@inlined
def _choice_index(rng: Any, n: int | np.int64, p: Any) -> Any:
    """An index below `n`, drawn with the probabilities `p`, or uniformly if that is None."""
    if p is None:
        return _integer_below(rng, n)
    if len(p) != n:
        raise ValueError("a and p must have the same size")
    point = rng.random()
    total = 0.0
    position = 0
    for k in range(n):
        if not p[k] >= 0:
            raise ValueError("probabilities are not non-negative")
        total += p[k]
        position += total <= point
    if not abs(total - 1) <= _tolerance(p):
        raise ValueError("probabilities do not sum to 1")
    if total == 1:
        return position
    position = 0
    cumulative = 0.0
    for k in range(n):  # NumPy scales the probabilities, so that none is left over for the last item
        cumulative += p[k]
        position += cumulative / total <= point
    return position


def _tolerance(p: Any) -> float:
    raise NotImplementedError("for compiled code only")


@overload(_tolerance, jit_options=CALLEE, strict=False)
def _compiled_tolerance(p: types.Type) -> Implementation:
    """How far probabilities may sum from 1. It is no more than NumPy allows, which depends on their precision."""
    tolerance = 1e-6 if getattr(p, "dtype", None) == types.float32 else 1e-8
    return lambda p: tolerance
