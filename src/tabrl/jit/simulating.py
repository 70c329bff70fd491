"""Compiles a simulator into the one C function that `SimulatorWorld` calls."""

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numba
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from ..core.codes import NONE
from .foreign import RAISED, REPORTED, RESET, REWARD, STATE, STREAM
from .generator import GENERATOR, generator_at
from .user_code import Snapshot, Unsupported

_KEPT = 64  # simulators whose code is remembered
_compiled: dict[Any, "Compiled | Unsupported"] = {}


@dataclass(frozen=True)
class Compiled:
    simulate: Any  # the C function, which reports an exception as RAISED and leaves the memory as it was
    raising: Any  # the same step, callable from Python, which raises it
    words: int
    state_type: str


@global_compiler_lock
def compile_simulator(begin: Any, move: Any) -> Compiled:
    """From `begin(rng) -> (state, row)` and `move(state, action, rng) -> (state, row, reward, terminated)`."""
    snapshot = Snapshot(begin, move)
    if snapshot.key not in _compiled:
        if len(_compiled) == _KEPT:
            del _compiled[next(iter(_compiled))]
        try:
            with warnings.catch_warnings(action="ignore"):
                compiled = _compile(*snapshot.twins)
            snapshot.check_powers()
            _compiled[snapshot.key] = compiled
        except Exception as error:  # Numba has no one class for "cannot compile this"
            _compiled[snapshot.key] = error if isinstance(error, Unsupported) else Unsupported(_one_line(error))
    if isinstance(found := _compiled[snapshot.key], Unsupported):
        raise Unsupported(*found.args)
    return found


def _compile(begin: Any, move: Any) -> Compiled:
    state, widened = None, _widened(_returned(begin, GENERATOR)[0])
    while state != widened:  # reset may give 0 where step gives 0.5
        state = widened
        widened = cpu_target.typing_context.unify_pairs(
            state, _widened(_returned(move, state, types.int64, GENERATOR)[0])
        )
        if widened is None:
            raise Unsupported("reset and step give states of different shapes")

    @numba.njit(types.int64(types.int64, types.int64), no_cfunc_wrapper=True)
    def advance(address: int, action: int) -> int:
        rng, kept = generator_at(_word(address, STREAM, types.uint64)), _word(address, STATE, state)
        if action == RESET:
            kept[0], row = begin(rng)
            return row
        kept[0], row, reward, terminated = move(kept[0], action, rng)
        numbers = _word(address, 0, types.float64)
        numbers[REWARD], numbers[REPORTED] = reward, row
        return NONE if terminated else row

    @numba.cfunc(types.int64(types.int64, types.int64))
    def simulate(address: int, action: int) -> int:
        counter = _word(address, STREAM, types.uint64)
        before = counter[0]
        try:
            return advance(address, action)
        except Exception:
            counter[0] = before
            return RAISED

    size = cpu_target.target_context.get_abi_sizeof(cpu_target.target_context.get_data_type(state))
    return Compiled(simulate, advance, STATE + (size + 7) // 8, str(state))


def _returned(function: Any, *arguments: Any) -> Any:
    function.compile(arguments)
    return function.overloads[arguments].signature.return_type


def _widened(kind: Any) -> Any:
    kind = types.unliteral(kind)
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types([_widened(part) for part in kind], kind.instance_class)
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types([_widened(part) for part in kind])
    if isinstance(kind, types.Integer | types.Float | types.Boolean):
        return kind
    raise Unsupported(f"its state holds {kind}, not only numbers")


@intrinsic
def _word(typing_context: Any, address: Any, index: Any, kind: Any) -> Any:
    """A pointer to a `kind`, at a word of the memory."""
    pointer = types.CPointer(kind.instance_type)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        offset = builder.mul(arguments[1], context.get_constant(types.int64, 8))
        return builder.inttoptr(builder.add(arguments[0], offset), context.get_value_type(pointer))

    return pointer(types.int64, types.int64, kind), build


def _one_line(error: Exception) -> str:
    """The first real complaint in Numba's long message, and the line of the user's code that it points at."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in")]
    what = " ".join(lines[:2] if lines and lines[0].endswith(":") else lines[:1]) or type(error).__name__
    what = re.sub(
        r"Module\(<module '([\w.]+)'.*?>\)",
        r"\1",
        re.sub(r"No implementation of function .* signature: >>>", "no compiled", what),
    )
    places = [place for place in re.findall(r'File "(?:.*[/\\])?(.+)", line (\d+)', text) if place[0] != "simulator.py"]
    return f"{what[:160]}" + (" ({}, line {})".format(*places[0]) if places else "")
