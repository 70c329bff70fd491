"""Parts: small classes whose fields are declared, and whose methods are compiled into one flat loop.

A part fills one *slot* of a run. Its fields are its own: in compiled code `self.n` is this part's `n`, and
`self.values.value(entry)` calls the part in the slot "values". Methods take positional arguments, and allocate nothing.
"""

import enum
import functools
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..core.errors import TabrlError

SIZES = {"run", "state", "pair", "entry", "weight", "weight and spare"}
SIZES |= {"word", "bucket", "pair bucket", "dimension", "unit"}


class Role(enum.Enum):
    SETTING = "given when the part is made, and shared by all runs"
    STATE = "what a run has become, and so what a checkpoint holds"
    CACHE = "can be worked out again, and so is never saved"


@dataclass(frozen=True)
class Field:
    """One number or array of a part, as declared by `setting`, `shared`, `variable`, `per` or `growing`."""

    role: Role
    dtype: np.dtype[Any]
    is_array: bool = False
    size: str | None = None  # of an array that each run has to itself; an array with none is handed in, or grows
    start: float | str = 0  # the first value, or the name of the setting that gives it
    width: int | str | None = None
    # For checking a checkpoint: what the field, or each named column of it, is a position in or a count of.
    positions: Mapping[str, str] = field(default_factory=dict)
    count_of: str | None = None


class Literal(int):
    """A class attribute whose value, and not just its type, is known when a method is typed."""


def setting[Number](kind: type[Number]) -> Number:
    """A number that is given when the part is made."""
    return Field(Role.SETTING, np.dtype(kind))  # type: ignore[return-value]


def shared(dtype: DTypeLike = float) -> NDArray[Any]:
    """An array that is given when the part is made."""
    return Field(Role.SETTING, np.dtype(dtype), is_array=True)  # type: ignore[return-value]


def variable(start: Any = 0.0, *, cache: bool = False, position: str = "", count_of: str | None = None) -> Any:
    """One number that each run has to itself. It is a whole number if `start` is one.

    Args:
        start: its first value, or the name of the option that gives it.
        cache: whether it can be left out of a saved run.
        position: "state" or "pair", if it holds one of those or -1. A saved value is checked against that.
        count_of: the same, if it holds a count of them.

    Example:
        class Timing(tabrl.UpdateRule):
            steps = tabrl.variable(0)
    """
    dtype = np.dtype(float if isinstance(start, str) else type(start))
    return Field(_role(cache), dtype, start=start, positions={"": position} if position else {}, count_of=count_of)


def per(
    size: str,
    dtype: DTypeLike = float,
    *,
    fill: float | str = 0,
    width: int | str | None = None,
    cache: bool = False,
    position: str = "",
    count_of: str | None = None,
) -> NDArray[Any]:
    """A table that each run has to itself. It is allocated, grown, saved and resumed with the run.

    Args:
        size: "state", "pair" or "weight": it has an item for each.
        dtype: float or int.
        fill: its first value, or the name of the option that gives it, such as "initial".
        width: for a table that is indexed as `[pair, k]`: the number of columns, or the option that gives it.
        cache: as for `variable`.
        position: as for `variable`.
        count_of: as for `variable`.

    Example:
        class Counting(tabrl.UpdateRule):
            tries = tabrl.per("pair", int)
    """
    if size not in SIZES:
        raise TabrlError(f'A table has an item per "state", per "pair" or per "weight", not per {size!r}.')
    positions = {"": position} if position else {}
    return Field(_role(cache), np.dtype(dtype), True, size, fill, width, positions, count_of)  # type: ignore[return-value]


def growing(dtype: DTypeLike, *, cache: bool = False, **positions: str) -> NDArray[Any]:
    """An array of records, for which Python makes room as the run goes on."""
    return Field(_role(cache), np.dtype(dtype), is_array=True, positions=positions)  # type: ignore[return-value]


def _role(cache: bool) -> Role:
    return Role.CACHE if cache else Role.STATE


@functools.lru_cache(maxsize=512)
def fields_of(part: type) -> dict[str, Field]:
    """The fields that a class declares or inherits, with those of its bases first."""
    names = dict.fromkeys(name for base in reversed(part.__mro__) for name in vars(base))
    return {name: member for name in names if isinstance(member := getattr(part, name, None), Field)}


@functools.lru_cache(maxsize=512)
def settings_of(part: type) -> frozenset[str]:
    """The names that the constructor takes: the setting fields, and those named as a first value or a width."""
    fields = fields_of(part)
    named = {text for one in fields.values() for text in (one.start, one.width) if isinstance(text, str)}
    return frozenset(named | {name for name, one in fields.items() if one.role is Role.SETTING})


class Part:
    """The base class of parts. An instance holds only the settings, and the fields live in a run's record."""

    slot: str

    def __init__(self, **settings: Any) -> None:
        kind: type = type(self)
        wanted = settings_of(kind)
        name = kind.__name__
        if unknown := settings.keys() - wanted:
            raise TabrlError(f"{name} has no setting {min(unknown)!r}. It takes {', '.join(sorted(wanted)) or 'none'}.")
        if missing := wanted - settings.keys():
            raise TabrlError(f"{name} needs the setting {min(missing)!r}.")
        self.settings = settings


@functools.lru_cache(maxsize=256)
def mixed_in(mixin: type, kind: type, prefix: str) -> Any:
    """A subclass of both. Compiled code has no `super()`, so the method `x` of `kind` is also there as `prefix_x`."""
    overridden = [name for name in dir(mixin) if name[0] != "_" and inspect.isfunction(getattr(kind, name, None))]
    members = {f"{prefix}_{name}": getattr(kind, name) for name in overridden}
    return type(mixin.__name__ + kind.__name__, (mixin, kind), members | {"__module__": mixin.__module__})


def required(method: Any) -> Any:
    """Marks a method of an interface that each part must write."""
    method.is_required = True
    return method


def out_of_line[Method](method: Method) -> Method:
    """Marks a large method that is called from many places. Inlining it in each would only slow the compiler."""
    method.is_out_of_line = True  # type: ignore[attr-defined]
    return method
